"""After the fit, named terms get their chance to take over from the kernel and the monomials."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._model.learned import with_force
from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.basis import PotentialBasis
from ..._numerics.process import Process
from .ascent import Ascent, Climb
from .bases import MANY_STATES
from .candidates import built_in, of_the_user, ripples
from .likelihood import Expansion
from .regression import Regression, tune
from .screen import Screen
from .steps import Assessed, Stride
from .term_search import Law, TermSearch, looks_like_a_series, stepped
from .user_terms import named_terms, user_zeros

_VARIABLES = 3  # in which one output's terms are looked for
_BENDING = 0.02  # of the most that the output bends in any variable, under which one is left out


def with_named_terms(ascent: Ascent, climb: Climb) -> Climb:
    """``climb``, or one that got higher with named terms."""
    top, settings = climb.top, ascent.settings
    force = top.regression.process
    if len(force.weights) > MANY_STATES and not settings.terms:
        return climb
    if settings.terms is None or ascent.is_spent or isinstance(force.basis, PotentialBasis):
        return climb
    try:
        laws = {j: law for j in range(len(force.weights)) if (law := _search(top, j, ascent))}
        if not laws:
            return climb
        model = with_force(top.estimate.model, _together(top, laws).process)
    except np.linalg.LinAlgError:
        return climb
    start = ascent.assess(replace(top.estimate, model=model))
    if start is None or not start.trusted_after(top):
        return climb
    named = ascent.restarted().climb(start, settings.max_iter, settings.tol, Stride())
    better = named.top.evidence > top.evidence and named.converged >= climb.converged
    return named if better else climb


def _search(top: Assessed, output: int, ascent: Ascent) -> Law | None:
    force, local, settings = top.regression.process, top.here.held[0], ascent.settings
    inputs, candidates = local.model.drift.inputs, []
    if settings.terms:
        named = named_terms(settings.terms, settings.units, inputs, top.here.pool)
        candidates += [of_the_user(term) for term in named if term.size > 1]
    if inputs.plain_variables and looks_like_a_series(force, output):
        variables = _bending(force, top.here.pool, output, inputs.plain_variables)
        nodes, zeros = local.inputs[:, : len(local.grid)], user_zeros(settings.units, inputs)
        candidates += built_in(nodes, variables, zeros, _errors(local))
    hints = list(ripples(local, output))
    if not candidates and not hints:
        return None
    screen = Screen.of(local, output, ascent.joint)
    return TermSearch(screen, force, output, local.inputs).best(candidates, hints)


def _errors(local: Expansion) -> Array:
    """Of each input at each node, or on the link that leads to it if that is more."""
    inputs = local.model.drift.inputs
    at_nodes = blocks.diagonal(local.smoothed.covariance)[:, : inputs.n_states]
    variances = np.maximum(at_nodes, blocks.diagonal(local.blur)).clip(0)
    return np.pad(np.sqrt(variances.T), [(0, inputs.size - inputs.n_states), (0, 0)])


def _bending(force: Process, pool: Array, output: int, variables: list[int]) -> list[int]:
    """The few variables in which the output's slope varies most."""
    pool = pool[:, :: pool.shape[1] // 100 + 1]
    steps, here = 1e-3 * np.eye(len(pool))[variables, :, None], force(pool)[output]
    spreads = np.array([(force(pool + step)[output] - here).std() for step in steps])
    order = np.argsort(-spreads, kind="stable")[:_VARIABLES]
    return sorted(variables[i] for i in order if spreads[i] >= _BENDING * spreads.max())


def _together(top: Assessed, laws: dict[int, Law]) -> Regression:
    """Of all outputs on the exact expansion, each with its own terms."""
    plain = top.regression.process.basis
    terms = [term for law in laws.values() for term in law.terms]
    sizes = [term.size for term in terms]
    owners = np.repeat([j for j, law in laws.items() for _ in law.terms], sizes)
    rows = plain.size + np.arange(len(owners))
    variances = np.pad(top.regression.process.variances, [(0, 0), (0, len(rows))])
    for j, law in laws.items():
        variances[j, np.append(range(plain.size), rows[owners == j])] = law.variances
    for _ in range(2):
        basis = replace(plain, monomials=plain.monomials.with_terms(terms))
        regression = tune(top.here.expand(basis), basis, variances)
        variances = regression.process.variances.copy()
        terms, variances[owners, rows] = stepped(terms, regression.process.weights[owners, rows])
    return regression
