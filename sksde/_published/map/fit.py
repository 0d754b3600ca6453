"""Ascent of the log posterior by Adam, on the paper's schedule."""

from __future__ import annotations

import numpy as np
from autograd import value_and_grad

from ..._fitting.evidence import Settings
from ..._fitting.methods import Outcome
from ..._fitting.progress import Progress
from ..._inference.grid import Grid
from ..._model.units import Units
from ..._numerics.adam import Adam
from ..._numerics.sequences import Sequences
from .posterior import Posterior
from .start import initial_model

_RATE, _DECAY, _ROUND = 0.001, 0.99, 20  # the rate falls by the factor after each round of steps
_PATIENCE = 10  # rounds over which the gain is measured


def fit_map(data: Sequences, settings: Settings, seed: int, progress: Progress) -> Outcome:
    """Climb until ten rounds gain under ``tol`` per ten observed values."""
    _check(settings)
    units, rng = Units.of(data), np.random.default_rng(seed)
    data, settings = units.standardise(data), settings.standardised(units)
    grid = Grid.of(data, np.inf)
    states = grid.guess(np.zeros(data.values.shape[1]))
    posterior = Posterior(
        initial_model(grid, states, settings, rng), data, states[data.offsets[:-1]]
    )
    flat = posterior.initial(posterior.draw_noise(rng))
    adam, ascent = Adam(flat.shape, 0.999, clip=False), value_and_grad(posterior)
    best, history, converged = flat, [-np.inf], False
    while len(history) <= settings.max_iter and not converged:
        progress("map")
        rate, values = _RATE * _DECAY ** (len(history) - 1), []
        for _ in range(_ROUND):
            with np.errstate(all="ignore"):
                value, gradient = ascent(flat, posterior.draw_noise(rng))
            flat = flat + rate * adam.direction(gradient)
            values.append(value)
        if np.mean(values) > history[-1]:
            best = flat
        history.append(max(history[-1], float(np.mean(values))))
        gain = history[-1] - history[max(0, len(history) - 1 - _PATIENCE)]
        converged = bool(gain < settings.tol * grid.counts.sum() / 10)
    value = np.mean([posterior(best, posterior.draw_noise(rng)) for _ in range(_ROUND)])
    model = posterior.model_at(best)
    return Outcome(model, units, "map", len(history) - 1, converged, log_posterior=float(value))


def _check(settings: Settings) -> None:
    extras = {
        f"kernel={settings.kernel!r}": settings.kernel != "rbf",
        "order=2": settings.order == 2,
        "a period": settings.period > 0,
        f"diffusion_type={settings.diffusion_type!r}": settings.diffusion_type in ("diag", "full"),
        "a likelihood other than Gaussian, or censoring": bool(settings.families),
        "circular columns": bool(settings.angles),
        "events": settings.events is not None,
    }
    for name, asked in extras.items():
        if asked:
            raise ValueError(
                "method='map' is a first-order model with the 'rbf' kernel, no period and a "
                f"'scalar' diffusion, so it cannot take {name}. Use method='auto'."
            )
