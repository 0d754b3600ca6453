"""The prior of the trend model's parameters, as a map from standard normal coordinates."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from ..._model.trend.channels import Channels
from ..._model.trend.parts import CYCLE, DISTURBANCE, DRIFT, GOAL, LEVEL, SLOPE, Layout, draw_type
from ..._numerics.arrays import Array
from .pilot import Pilot

# Log-normal: the median for a series of 16 steps, the power of the length that it grows by, and
# the spread of its log. Sizes are standard deviations, against one another unless a note says so.
_SIZES = {
    "level": (0.9, 0.0, 0.9),  # over one step
    "slope": (0.55, -0.6, 1.3),
    "slope_life": (2.6, 0.9, 0.8),  # in steps
    "goal_life": (5.0, 0.0, 1.5),  # in lives of the slope
    "drift": (0.4, -0.15, 1.0),
    "own_drift": (0.12, 0.1, 1.5),  # against the pilot's
    "disturbance": (0.85, 0.4, 1.1),
    "disturbance_life": (0.7, 0.7, 0.8),  # in steps
    "noise": (0.8, 0.9, 1.3),
    "cycle": (0.5, 0.9, 1.0),
    "cycle_period": (1.0, 0.0, 0.15),  # against the pilot's
    "cycle_life": (1.0, 0.1, 1.2),  # in periods
    "memory": (10.0, 1.0, 1.3),  # of the volatility, in rows beyond 4
    "dof": (5.0, 0.3, 0.9),  # beyond 2.5
    "controls": (1.0, 0.0, 0.7),  # against the pilot's
}
_EACH_SEASON = {
    "size": (1.2, 0.0, 0.7),  # against the pilot's
    "change": (0.24, 0.3, 1.2),  # over one period
    "smoothness": (1.9, 0.0, 0.5),  # the power of its number that a harmonic's variance falls by
    "change_smoothness": (1.0, 0.0, 0.5),
}
_N_CHOICES = 4


def n_coordinates(layout: Layout) -> int:
    return _N_CHOICES + len(_SIZES) + len(_EACH_SEASON) * len(layout.periods)


def draws_at(points: Array, channels: Channels, layout: Layout, pilot: Pilot, span: float) -> Array:
    """The draws (channels, draws) at ``points`` (channels, draws, coordinates)."""
    rows = [*_SIZES.values(), *[*_EACH_SEASON.values()] * len(layout.periods)]
    (medians, growths, spreads), length = np.transpose(rows), np.log(max(span / 16, 1))
    # The medians were set on series of up to some 300 rows. Longer ones only widen the prior.
    logs = growths * min(length, 3) + spreads * (1 + length / 10) * points[..., _N_CHOICES:]
    values = np.moveaxis(medians * np.exp(logs.clip(-15, 15)), -1, 0)
    sizes = dict(zip(_SIZES, values, strict=False))
    scale, cycle, jumps, steady = np.moveaxis(ndtr(points[..., :_N_CHOICES]), -1, 0)

    draws = np.zeros(points.shape[:2], draw_type(layout.n_states))
    draws["scale"] = np.digitize(scale, [0.15, 0.9]) * channels.positive[:, None]
    pilot = Pilot(*(part[np.arange(len(points))[:, None], draws["scale"]] for part in pilot))
    draws["unit"], draws["usual"] = pilot.unit, 1
    draws["discount"], draws["dof"] = 1 - 1 / (4 + sizes["memory"]), 2.5 + sizes["dof"]
    draws["jumps"] = np.where(jumps < 0.9, LEVEL, DISTURBANCE)
    sizes["cycle"] *= cycle > 0.55
    # A series that shows no trend may well have none at all.
    for name in "level", "slope", "drift", "own_drift":
        sizes[name] *= np.where(steady < (1 - pilot.trending) ** 4 / 2, 0.03, 1)

    _set_wandering(draws, sizes, pilot)
    for k, own in enumerate(values[len(_SIZES) :].reshape(-1, len(_EACH_SEASON), *draws.shape, 1)):
        _set_season(draws, layout, k, pilot.seasons[..., k, None], *own)
    effects = sizes["controls"][..., None] ** 2 * (pilot.controls**2 + 0.1)
    draws["start"][..., layout.seasonal.stop :] = effects
    return draws


def _set_wandering(draws: Array, sizes: dict[str, Array], pilot: Pilot) -> None:
    """The parts other than seasons and controls, scaled so that a step has variance 1."""
    # A cycle that lives long has its frequency at the very peak of the spectrum.
    period = pilot.cycle * sizes["cycle_period"] ** (1 / np.maximum(sizes["cycle_life"], 1))
    period = np.maximum(period, 2.2)
    # The limits keep the slope and its goal from cancelling to rounding error.
    slope_life = sizes["slope_life"].clip(0.1, 300)
    goal_life = slope_life * (1.2 + np.minimum(sizes["goal_life"], 100))
    lives = slope_life, goal_life, sizes["disturbance_life"], *[period * sizes["cycle_life"]] * 2
    draws["rates"], draws["frequency"] = 1 / np.stack(lives, -1), 2 * np.pi / period

    start, fast, slow = draws["start"], 1 / slope_life, 1 / goal_life
    coupling = -2 * (sizes["slope"] / (fast - slow)) ** 2
    start[..., SLOPE] = -coupling * (fast + slow) / (2 * fast)
    start[..., GOAL] = -coupling * (fast + slow) / (2 * slow)
    start[..., DISTURBANCE], start[..., DRIFT] = sizes["disturbance"] ** 2, sizes["drift"] ** 2
    start[..., CYCLE] = sizes["cycle"][..., None] ** 2
    lost = -np.expm1(-draws["rates"])
    step = sizes["level"] ** 2 + 2 * (
        sizes["noise"] ** 2
        + (start[..., SLOPE] + coupling) * lost[..., 0]
        + (start[..., GOAL] + coupling) * lost[..., 1]
        + start[..., DISTURBANCE] * lost[..., 2]
        + sizes["cycle"] ** 2 * (1 - (1 - lost[..., 3]) * np.cos(draws["frequency"]))
    )
    start /= step[..., None]
    start[..., DRIFT] += (sizes["own_drift"] * pilot.drift) ** 2
    draws["diffusion"][..., LEVEL] = sizes["level"] ** 2 / step
    draws["coupling"], draws["noise"] = coupling / step, sizes["noise"] ** 2 / step + 1e-8


def _set_season(draws: Array, layout: Layout, k: int, amplitude: Array, *own: Array) -> None:
    """A season that the pilot did not find changes as little as it is large."""
    size, change, *smoothness = own
    pairs, changing = layout.season == k, amplitude**2 / 10 + np.minimum(amplitude, 1) ** 2
    totals = (size * amplitude) ** 2, change**2 * changing / layout.periods[k]
    for name, total, power in zip(("start", "diffusion"), totals, smoothness, strict=True):
        spectrum = layout.shares[pairs] * layout.harmonic[pairs] ** -np.minimum(power, 8)
        spectrum *= total / spectrum.sum(-1, keepdims=True)
        draws[name][..., layout.groups == 1 + k] = spectrum.repeat(2, -1)
