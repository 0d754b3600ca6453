"""A kernel for each output, with lengthscales of its own, where the evidence is for that."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._model.learned import with_force
from ..._numerics.basis import PotentialBasis
from .ascent import Ascent, Climb
from .lengthscales import BasisSearch
from .regression import Regression, kernel_posterior, regress, retune, with_best_signals
from .steps import Assessed, Stride

_MOST_OUTPUTS = 6  # the cost of a step grows with the square of their number
_BENT = 3.0  # weights of its kernel that the data must determine for some output
_ROUNDS = 3


def with_own_lengthscales(ascent: Ascent, climb: Climb) -> Climb:
    """``climb``, or one that got higher by half a unit for each lengthscale that it adds."""
    top, settings = climb.top, ascent.settings
    force = top.regression.process
    recipe, n_outputs = force.basis.kernels[0].recipe, len(force.weights)
    learned = recipe.free[:n_outputs].all() and not recipe.fill
    if not (learned and 1 < n_outputs <= _MOST_OUTPUTS) or isinstance(force.basis, PotentialBasis):
        return climb
    covariances = kernel_posterior(force, force.basis.parts[0])[1]
    determined = covariances.shape[1] - np.trace(covariances, axis1=1, axis2=2)
    if ascent.is_spent or determined.max() < _BENT:
        return climb
    bar = (n_outputs - 1) * len(recipe.free) / 2
    try:
        regression = _apart(top)
    except np.linalg.LinAlgError:
        return climb
    if regression.evidence < top.regression.evidence + bar:
        return climb
    model = with_force(top.estimate.model, regression.process)
    start = ascent.assess(replace(top.estimate, model=model))
    if start is None or not start.trusted_after(top):
        return climb
    own = ascent.restarted().climb(start, settings.max_iter, settings.tol, Stride())
    return own if own.top.evidence > top.evidence + bar and own.converged else climb


def _apart(top: Assessed) -> Regression:
    """From the shared scales' mean, since one output may have set a state aside for all."""
    force, here = top.regression.process, top.here
    (shared, *others), n_outputs = force.basis.kernels, len(force.weights)
    scales = (shared.log_scales + shared.log_scales.min()) / 2
    recipe = replace(shared.recipe, limit=max(shared.recipe.limit // n_outputs, 30))
    term = recipe.resolve(scales, here.pool, 1e-2)
    basis = replace(force.basis, kernels=(*[term] * n_outputs, *others))
    signals = np.diag(force.signals[:, 0].clip(1e-3)).repeat(term.size, 1)
    variances = np.hstack([signals, force.variances[:, shared.size :]])
    regression = with_best_signals(regress(here.expand(basis), basis, variances))
    search = BasisSearch()
    for _ in range(_ROUNDS):
        regression = search.improved(regression, here.expand, here, False)
    return retune(regression)
