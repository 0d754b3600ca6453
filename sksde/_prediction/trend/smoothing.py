"""What the trend model makes of rows given all of their sequence, in the user's units."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._inference.trend.filter_state import chance_of_jump, volatility
from ..._inference.trend.posterior import Posterior, resample
from ..._inference.trend.smoothing import Tracks, smooth
from ..._inference.trend.surprises import JUMP, SPIKE
from ..._model.trend.channels import POWERS
from ..._model.trend.parts import Rows
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from ..predictive import Draws, Moments, Weights
from .forecasts import observe
from .sampling import Simulation, Stretch, with_roots

_MOST_SLOTS = 8


class Components(NamedTuple):
    """Each (rows, columns), and together the data. A later part is what it adds to the earlier."""

    trend: Array
    seasons: tuple[Array, ...]  # one for each period
    controls: Array  # against each control's median
    rest: Array  # disturbance, cycle, noise and spikes; NaN where the value is missing


class Smoother:
    """A few equally weighted draws, the slots, stand for the posterior of each sequence.

    Arrays by row are (channels, slots, rows).
    """

    def __init__(self, model: Posterior, data: Sequences) -> None:
        self.model, self.data, self.rows = model, data, Rows.of(model.layout, data)
        belief, found, _ = model.advance(model.begin(data), data)
        n_slots = min(_MOST_SLOTS, model.draws.shape[1])
        slots = resample(model.weights_in(belief.filters), n_slots)
        channel = np.arange(len(slots))[:, None, None]
        self.draws, self.start = model.draws[channel, slots], model.start_of(data)[channel, slots]
        self.end = np.take_along_axis(belief.filters, slots, 2)
        self.final = volatility(self.draws["usual"], self.end["squares"], self.end["weight"])
        self.series = model.channels.split(data.values)
        self.unit = self._by_row(self.draws["unit"])
        self.power = self._by_row(POWERS[self.draws["scale"]])
        self.marks = np.take_along_axis(found.marks, self._by_row(slots), 1)

        # A row with no value has the volatility of the next, or else that at the end.
        n_rows, is_seen = len(data.times), ~np.isnan(self.series[:, None])
        backwards = np.where(is_seen, np.arange(n_rows), n_rows)[..., ::-1]
        following = np.minimum.accumulate(backwards, 2)[..., ::-1]
        is_past_end = following >= data.offsets[1:][data.owner]
        local = found.volatility[channel, self._by_row(slots), following.clip(max=n_rows - 1)]
        self.volatility = np.where(is_past_end, self._by_row(self.final), local)
        # Nothing bears out a surprise in the last value, so it is taken for what is likelier.
        is_last = is_seen & (np.roll(is_past_end, -1, 2) | (data.remaining == 0))
        self.marks[is_last & self._by_row(chance_of_jump(self.end) > 0.5)] = JUMP

    def weights(self) -> Weights:
        channels, unseen = self.model.channels, np.where(np.isnan(self.data.values), np.nan, 0)
        shares = ((self.marks != mark).mean(1) for mark in (SPIKE, JUMP))
        return Weights(*(channels.by_column(share, 1)[0] + unseen for share in shares))

    def moments(self, *, noisy: bool) -> Moments:
        means, variances = self._smooth()
        channels, noise = self.model.channels, self._by_row(self.draws["noise"])
        variances += noisy * noise * ~channels.is_indicator[:, None, None]
        nodes, weights = np.polynomial.hermite_e.hermegauss(7)
        spread = self.volatility * np.sqrt(variances)
        values = np.array([self._unwarp(means[:, :, 0, 0] + node * spread) for node in nodes])
        mean = np.average(values.mean(2), 0, weights)
        variance = np.average(((values - mean[:, None]) ** 2).mean(2), 0, weights)
        size, chance = channels.by_column(mean, 1)
        size_variance, chance_variance = channels.by_column(variance, 0)
        chance_variance = chance * (1 - chance) if noisy else chance_variance
        variance = (chance**2 + chance_variance) * size_variance + chance_variance * size**2
        return Moments(size * chance, np.sqrt(variance.clip(0)))

    def components(self) -> Components:
        n_parts = len(self.model.layout.periods) + 2
        totals = self._smooth(apart=True)[0][:, :, :, 0].cumsum(2)
        means = np.stack([self._unwarp(totals[:, :, k]).mean(1) for k in range(n_parts)], 1)
        totals = np.multiply(*self.model.channels.by_column(means, 1))
        trend, *seasons, controls = np.diff(totals, axis=0, prepend=0)
        return Components(trend, tuple(seasons), controls, self.data.values - totals[-1])

    def sample(self, leads: Array, n_paths: int, seed: int) -> Draws:
        """Durbin and Koopman's simulation smoother. ``leads`` is as in `Simulation`."""
        start, n_rows = self.end.copy(), len(leads)
        start["mean"], start["pending"], start["time"] = 0, 0, self.rows.ends.first[:, None]
        start["covariance"] = self.start["covariance"]
        n_copies = 2 * -(-n_paths // (2 * start.shape[2]))
        rng = np.random.default_rng(seed)
        simulation = Simulation(self.rows, leads, self.model.correlation, rng)
        signal, noise, normal = np.empty((3, len(start), n_rows, start.shape[2], n_copies))
        for part in simulation.run(self.draws, with_roots(start), 0, n_copies):
            signal[:, part.rows], noise[:, part.rows], normal[:, part.rows] = part[1:]
        means = self._smooth(copies=np.moveaxis(signal + noise, 1, 3))[0]
        means = np.moveaxis(means[:, :, 0], 3, 1)
        local = (self.volatility / self._by_row(self.final)).swapaxes(1, 2)[..., None]
        signal = means[..., :1] + local * (signal - means[..., 1:])
        # The smoother has used up the known rows' noise, so new observations there need their own.
        known = leads < 0
        normal[:, known] = simulation.normal(*normal[:, known].shape[1:])
        std = self._by_row(self.final * np.sqrt(self.draws["noise"])).swapaxes(1, 2)[..., None]
        noise[:, known] = (std * normal)[:, known]
        whole = Stretch(np.arange(n_rows), signal, local * noise, normal)
        paths, samples = observe(self.model.channels, self.draws, self.end, self.data.owner, whole)
        return Draws(paths[:n_paths], samples[:n_paths])

    def _by_row(self, values: Array) -> Array:
        return values.swapaxes(1, 2)[..., self.data.owner]

    def _unwarp(self, z: Array) -> Array:
        """Within what each channel can be."""
        channels = self.model.channels
        values = channels.unwarp(self.unit * z, self.power, self._by_row(self.end["peak"]))
        is_held = channels.support.nonnegative[channels.columns, None, None]
        is_held = is_held & self._by_row(self.end["trough"] >= 0)
        highest = np.where(channels.is_indicator, 1, np.inf)[:, None, None]
        return values.clip(np.where(is_held, 0, -np.inf), highest)

    def _smooth(self, *, apart: bool = False, copies: Array | None = None) -> tuple[Array, Array]:
        """Means (channels, slots, components, copies, rows) and variances. The data are copy 0."""
        channels, shape, n = self.model.channels, self.marks.shape, len(self.data)
        z = (channels.warp(self.series[:, None], self.power)[0] / self.unit)[:, :, None]
        z = z if copies is None else np.concatenate([z, copies], axis=2)
        draws, start = (part.swapaxes(1, 2).reshape(-1, n) for part in (self.draws, self.start))
        marks, z = self.marks.reshape(len(draws), -1), z.reshape(len(draws), -1, shape[2])
        tracks = Tracks(draws, start, ~channels.is_indicator.repeat(shape[1]), marks, z)
        means, variances = smooth(tracks, self.rows, self.model.layout.groups * apart)
        return means.reshape(*shape[:2], *means.shape[1:]), variances.reshape(shape)
