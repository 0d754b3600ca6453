"""The bases that the drift and the log-diffusion start from, and the far-off scales worth a try."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._model.inputs import Inputs
from ..._numerics.arrays import Array
from ..._numerics.basis import Basis, PotentialBasis, curl_free_coupling, divergence_free_coupling
from ..._numerics.harmonics import Harmonics
from ..._numerics.inducing import Recipe
from ..._numerics.kernels import Kernel, Matern, SquaredExponential
from ..._numerics.monomials import Monomials, extra, products
from ..._numerics.process import Process
from .settings import STRUCTURED, Settings
from .user_terms import named_terms

_AUTO_INDUCING = 100
_DIFFUSION_INDUCING = 24
MAX_MIXED = 5  # inputs, past which a fit starts with pure powers alone
MANY_STATES = 12  # past which a fit starts uncoupled, and leaves out its costly options
_TYPICAL = 1.5  # lengthscale for one input; distances grow with the root of their number


def initial_drift(settings: Settings, inputs: Inputs, n_outputs: int, pool: Array) -> Process:
    """Zero drift, with only the linear monomials switched on."""
    structured = settings.kernel in STRUCTURED
    limit = settings.n_inducing or _AUTO_INDUCING
    recipes = _recipes(
        Matern if settings.kernel == "matern" else SquaredExponential,
        inputs,
        settings.lengthscale,
        settings.time_lengthscale,
        limit,
        pool,
    )
    if not settings.n_inducing and n_outputs > MANY_STATES:
        # A hundred points cannot cover so many states, so they must prove their use first.
        first = max(limit * MAX_MIXED**2 // n_outputs**2, 4)
        recipes = [replace(recipe, limit=first, room=limit - first) for recipe in recipes]
    elif settings.n_inducing:
        first = limit // (2 * len(recipes) - 1)
        shares = [first, *np.diff(np.linspace(first, limit, len(recipes)).astype(int))]
        recipes = [
            replace(recipe, limit=max(1, int(share)), fill=True)
            for recipe, share in zip(recipes, shares, strict=True)
        ]
    if settings.kernel == "spectral_mixture":
        recipes = [_with_waves(recipe, inputs.n_states) for recipe in recipes]
    kernels = tuple(recipe.resolve(recipe.typical, pool, 1e-2) for recipe in recipes)

    variables = range(inputs.time_column)
    # A potential is differentiated once, so it needs one degree more for the same field.
    polynomial, harmonics = _candidates(inputs, 3 + structured, mixed=len(variables) <= MAX_MIXED)
    if structured and len(variables) > MAX_MIXED:
        polynomial = sorted({*polynomial, *products(variables, 2, mixed=True)}, key=len)
    seasons: list[tuple[int, ...]] = [(column,) for column in inputs.season_columns]
    if structured:
        seasons = [(state, *season) for season in seasons for state in range(n_outputs)]
    monomials = Monomials.of([(), *polynomial, *seasons], harmonics)
    if settings.terms:
        named = named_terms(settings.terms, settings.units, inputs, pool)
        monomials = monomials.with_terms([term for term in named if term.size == 1])

    basis, n_channels = Basis(kernels, monomials, inputs.n_states), n_outputs
    if structured:
        coupling = (
            curl_free_coupling(settings.state_scales)
            if settings.kernel == "curl_free"
            else divergence_free_coupling(n_outputs)
        )
        basis, n_channels = (
            PotentialBasis(kernels, monomials, n_outputs, coupling),
            coupling.shape[2],
        )
    variances = np.ones((n_channels, basis.size))
    variances[:, basis.parts[-1]] = monomials.degrees <= 1 + structured
    if len(variables) > MAX_MIXED:
        variances /= len(variables)
    if n_outputs > MANY_STATES and not structured:  # few of so many couplings will stay
        owners = np.where(monomials.degrees == 1, monomials.factors[:, 0] % n_outputs, -1)
        variances[:, basis.parts[-1]] = (owners == np.arange(n_outputs)[:, None]) | (
            monomials.degrees == 0
        )
    return Process(basis, np.zeros_like(variances), variances)


def initial_log_scale(settings: Settings, inputs: Inputs, n_outputs: int, pool: Array) -> Process:
    """Constant diffusion, in a basis that lets it vary."""
    scales = settings.diffusion_lengthscale
    recipes = _recipes(SquaredExponential, inputs, scales, None, _DIFFUSION_INDUCING, pool)
    kernels = tuple(recipe.resolve(recipe.typical, pool, 1e-2) for recipe in recipes)
    linear, harmonics = _candidates(inputs, 1, mixed=False)
    linear += products(inputs.season_columns[:2], 1, mixed=False)
    basis = Basis(kernels, Monomials.of([(), *linear], harmonics), inputs.n_states)
    variances = np.zeros((n_outputs, basis.size))
    variances[:, : basis.parts[-1].start + 1] = 0.1
    return Process(basis, np.zeros_like(variances), variances)


def _candidates(
    inputs: Inputs, degree: int, *, mixed: bool
) -> tuple[list[tuple[int, ...]], Harmonics | None]:
    """Monomials of the states and controls, with harmonics in place of the powers of an angle."""
    plain = products(inputs.plain_variables, degree, mixed=mixed)
    if not inputs.turns:
        return plain, None
    frequencies = np.array(
        [2 * np.pi / inputs.turns.get(j, np.inf) for j in range(inputs.n_states)]
    )
    # Oscillators are coupled through the differences of their phases.
    signs = (-1, 1) if mixed else (-1,) * (degree > 1 and len(inputs.turns) <= MANY_STATES)
    harmonics = Harmonics.of(frequencies, degree, signs)
    return plain + [
        (*factors, int(extra(row)))
        for row, own in enumerate(harmonics.degrees)
        for factors in [(), *plain * mixed]
        if own + len(factors) <= degree
    ], harmonics


def _recipes(
    family: type[Kernel],
    inputs: Inputs,
    lengthscale: Array | None,
    time_lengthscale: float | None,
    limit: int,
    pool: Array,
) -> list[Recipe]:
    """A kernel on states and controls; then, added to it, one with time and one with the season."""
    columns = np.arange(inputs.time_column)
    typical, free = np.full(len(columns), _TYPICAL * np.sqrt(len(columns))), columns >= 0
    if lengthscale is not None:
        typical[: inputs.n_states] = np.resize(lengthscale, inputs.n_states)
        free[: inputs.n_states] = False
    frequencies = {j: 2 * np.pi / turn for j, turn in inputs.turns.items()}
    static = Recipe(family, columns, columns, np.log(typical), free, limit, frequencies=frequencies)

    def extended(more: list[int], scale: float, learn: bool) -> Recipe:
        return replace(
            static,
            columns=np.append(columns, more),
            groups=np.append(columns, [len(columns)] * len(more)),
            typical=np.append(static.typical, np.log(scale)),
            free=np.append(free, learn),
        )

    recipes = [static]
    if inputs.timed:
        span = np.ptp(pool[inputs.time_column]) or 1.0
        recipes.append(
            extended([inputs.time_column], time_lengthscale or span / 4, time_lengthscale is None)
        )
    if inputs.frequency:
        recipes.append(extended(list(inputs.season_columns[:2]), _TYPICAL, True))
    return recipes


def _with_waves(recipe: Recipe, n_states: int) -> Recipe:
    return replace(
        recipe,
        groups=np.append(recipe.groups, len(recipe.typical) + np.arange(n_states)),
        typical=np.append(recipe.typical, np.zeros(n_states)),
        free=np.append(recipe.free, np.ones(n_states, bool)),
    )


def distant_scales(recipe: Recipe, n_variables: int) -> Iterator[Array]:
    """Ladders of log scales, which hold optima that a gradient would not lead to.

    Each is (rungs, scales), with NaN for a scale that stays as it is.
    """
    number = np.arange(len(recipe.typical))
    is_wave = number > recipe.groups[len(recipe.columns) - 1]
    is_time = (number >= n_variables) & ~is_wave
    spatial = (number < n_variables) & ~is_time.any() & ~is_wave.any()
    if is_time.any():  # first as a function of time alone: a forcing
        flat = (number < n_variables) & recipe.free
        yield np.where(flat, recipe.typical + 1.7, np.nan)[None]
    for chosen, ratio, count in ((spatial, 2.6, 3), (is_time, 3.0, 2), (is_wave, 1.4, 8)):
        moved = chosen & recipe.free
        if moved.any():
            rungs = recipe.typical - np.log(ratio) * np.arange(1, count + 1)[:, None]
            yield np.where(moved, rungs, np.nan)
