"""The rate of entropy production in a steady state, for states that time reversal leaves alone.

With ``D = G Gᵀ / 2`` and the force ``A = D⁻¹ (f - ∇·D)``, the rate is the mean of ``rᵀ D r``, where
``r = A - ∇ log p``. No current leaves any region in a steady state, so ``r`` is orthogonal to every
gradient, and the rate is how far the force is from the nearest one:

    σ = min over φ of ⟨(A - ∇φ)ᵀ D (A - ∇φ)⟩

That needs states drawn from ``p``, but neither ``p`` itself nor the data's noisy increments. It is
quadratic in the drift, so an error in the drift adds its own mean square, which is taken off again.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import orth

from ..._inference import conditioning
from ..._model.statespace import StateSpace
from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from ..._numerics.threads import on_one_thread
from ..equation import Equation
from .ensemble import NUDGE, Ensemble
from .gradients import VALUES_EACH, gradients

MAX_STATES = 30
_VALUES = 8000  # points times states, on which the forces are compared
_N_DRAWS = 128
_BATCHES = 16  # stretches of the data, whose differences show the error of a mean over them
_BLOCK = 1_000_000  # numbers in the diffusions of one block of points


@on_one_thread
def entropy_production(equation: Equation, data: Sequences, seed: int) -> tuple[float, float]:
    """The rate and its standard deviation, over the states of ``data``, whose controls hold."""
    estimate, data = Ensemble(equation), equation.units.standardise(data)
    x = _draw_states(equation.model, data, np.random.default_rng(seed))
    d, at = x.shape[1], (data.times[:1], data.controls[:1])
    diffusion = estimate.diffusion(estimate.at_rest(x[None]), *at)[0] / 2
    # A state that was drawn outside a known equation's domain has no diffusion.
    levels = np.linalg.eigvalsh(diffusion)
    sound = levels[:, 0] > 1e-12 * levels[:, -1]
    if 2 * sound.sum() < len(sound):
        raise ValueError(
            "The entropy production is infinite or undefined, because the model has no diffusion "
            "in some direction. It needs an SDE with noise on every state."
        )
    turns = equation.units.standard_turns
    if d == 1 and not turns:  # on a line every force is a gradient
        return 0.0, 0.0
    x, varies = x[sound], bool(np.ptp(diffusion, axis=0).any())
    duration = data.gaps().sum()
    if len(x) < 2 * (VALUES_EACH + d) or not duration:
        raise ValueError(f"X is too short to stand for a steady state: it has {len(x)} rows.")
    roots = blocks.transpose(np.linalg.cholesky(diffusion[sound]))
    span = orth((roots @ gradients(x, turns)).reshape(x.size, -1), 1e-7)

    def residuals(ensemble: Ensemble) -> Array:
        """``Lᵀ r`` for ``D = L Lᵀ``, as (members, values) whose squares add up to the rate."""
        forces = _forces(ensemble, x, *at, varies)
        white = np.einsum("nij,pnj->pni", roots, forces, optimize=True).reshape(-1, x.size)
        return (white - white @ span @ span.T) * np.sqrt(d / (x.size - span.shape[1]))

    drawn = residuals(Ensemble.draw(equation, seed, _N_DRAWS))
    rate, std = _summarise(residuals(estimate)[0], drawn - drawn.mean(0), duration)
    return rate * equation.units.rate, std * equation.units.rate


def _summarise(residual: Array, errors: Array, duration: float) -> tuple[float, float]:
    """From the estimate's ``residual``, and each draw's error in it."""
    square, overlaps = residual @ residual, errors @ errors.T / (_N_DRAWS - 1)
    # The posterior is given the terms that the fit chose, but a current is never known better
    # than a path of this duration shows it.
    variance = max(4 * (errors @ residual).var(ddof=1), 8 * square / duration)
    # That of the errors' own square, which so few draws would overstate.
    variance += 2 * max((overlaps**2).sum() - overlaps.trace() ** 2 / (_N_DRAWS - 1), 0)
    batches = np.array_split(residual**2 * len(residual), _BATCHES)
    variance += np.var([part.mean() for part in batches], ddof=1) / _BATCHES
    return float(max(square - overlaps.trace(), 0)), float(np.sqrt(variance))


def _draw_states(model: StateSpace, data: Sequences, rng: np.random.Generator) -> Array:
    """From the posterior at evenly chosen rows. Unlike the values, or the smoothed means, the
    draws are spread as the states were."""
    position, rows = model.layout["position"], np.flatnonzero(data.has_values)
    n = min(len(rows), _VALUES // position.stop)
    edges = np.arange(n + 1) * len(rows) // n
    chosen, parts, done = np.zeros(len(data.times), bool), [], 0
    chosen[rows[rng.integers(edges[:-1], edges[1:])]] = True
    for own, nodes in conditioning.posteriors(model, data):
        at, done = nodes[chosen[done : done + len(nodes)]], done + len(nodes)
        root = blocks.symmetric_root(own.covariance[at][:, position, position])
        parts.append(own.mean[at, position] + blocks.apply(root, rng.normal(size=root.shape[:2])))
    return np.concatenate(parts)


def _forces(ensemble: Ensemble, x: Array, t: Array, u: Array, varies: bool) -> Array:
    """``A``, (members, n, positions). A diffusion that never ``varies`` is worked out once."""
    (n, d), states, forces = x.shape, ensemble.at_rest(x[None]), []
    for own in np.array_split(states, -(-n * ensemble.size * d**2 // _BLOCK), axis=1):
        drift = ensemble.drift(own, t, u)[..., :d]
        diffusion = ensemble.diffusion(own if varies else own[:, :1], t, u) / 2
        for j, nudge in enumerate(NUDGE * np.eye(d * varies, states.shape[2])):
            drift -= (ensemble.diffusion(own + nudge, t, u)[..., j] / 2 - diffusion[..., j]) / NUDGE
        forces.append(np.einsum("pnij,pnj->pni", np.linalg.inv(diffusion), drift))
    return np.concatenate(forces, axis=1)
