"""A Kalman filter with heavy tails and a changing volatility.

There is one filter for each channel, sequence and draw. It takes its values a block at a time, up
to the first surprise, which `surprises.settle` then decides on. So each decision rests on earlier
values alone, and no result depends on where the blocks or the calls begin.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from ..._model.trend.channels import POWERS, Channels
from ..._model.trend.parts import FADING, LEVEL, Rows
from ..._numerics.arrays import Array
from ..._numerics.blocks import diagonal, transpose
from .block import MOST_ROWS, Block, filters_at_once
from .filter_state import chance_of_jump, discounted, surprising, volatility
from .surprises import FIRST, Surprises, bears_out, settle

_GROSS = 0.003  # prior chance of a gross error


class Innovations(NamedTuple):
    """Each (channels, draws, rows), and zero where there is no value."""

    errors: Array  # in the draw's unit
    scores: Array  # the errors over their standard deviations
    volatility: Array
    log_densities: Array  # on the user's scale
    misses: Array  # about the errors on the user's scale of a forecast from the block's start
    marks: Array  # what each value was taken for


def run_filter(
    channels: Channels, draws: Array, filters: Array, rows: Rows, series: Array
) -> Innovations:
    """Move ``filters`` (channels, sequences, draws) past ``series`` (channels, rows), in place."""
    sweep = _Sweep(channels, draws, filters, rows, series)
    n_filters = filters_at_once(rows.layout.n_states, sweep.size)
    while len(active := np.flatnonzero(sweep.position < sweep.stop)):
        for part in np.array_split(active, -(-len(active) // n_filters)):
            sweep.advance(part)
    return sweep.innovations()


class _Sweep:
    """Values are held flat, without the missing ones, and each filter has its place among them."""

    def __init__(
        self, channels: Channels, draws: Array, filters: Array, rows: Rows, series: Array
    ) -> None:
        self.channels, self.draws, self.rows, self.series = channels, draws, rows, series
        self.filters = filters.reshape(-1)
        self.channel, sequence, self.draw = np.indices(filters.shape).reshape(3, -1)
        n_rows, seen = series.shape[1], np.flatnonzero(~np.isnan(series))
        self.row, self.values = seen % max(n_rows, 1), series.ravel()[seen]
        z, self.log_slope = channels.warp(series[:, None], POWERS[:, None])
        self.z = z.swapaxes(0, 1).reshape(len(POWERS), -1)[:, seen]
        bounds = self.channel * n_rows + rows.offsets[[sequence, sequence + 1]]
        self.begin, self.stop = np.searchsorted(seen, bounds)
        self.position, longest = self.begin.copy(), (self.stop - self.begin).max(initial=1)
        # Short blocks cost less arithmetic, and long ones fewer calls.
        size = MOST_ROWS if filters.size <= 32 or rows.layout.n_states > 32 else MOST_ROWS * 5 // 8
        self.size = -(-longest // -(-longest // size))
        self.out = np.zeros((5, *draws.shape, n_rows + 1))  # the spare row takes a block's padding
        self.marks = np.zeros(self.out.shape[1:], np.int8)
        self.base = (self.channel * draws.shape[1] + self.draw) * (n_rows + 1)
        self.filters["time"] = np.fmax(self.filters["time"], rows.ends.first[sequence])

    def advance(self, which: Array) -> None:
        """Take some filters to the end of a block, or past the first surprise in it."""
        channels, channel, each = self.channels, self.channel[which], np.arange(len(which))
        filters, draws = self.filters.take(which), self.draws[channel, self.draw[which]]
        position = self.position[which]
        done = (position - self.begin[which]) % self.size  # of a block that a surprise cut short
        stop = np.minimum(position - done + self.size, self.stop[which])
        wanted = position[:, None] + np.arange((stop - position).max())
        places = np.minimum(wanted, stop[:, None] - 1)
        is_real, rows, values = places == wanted, self.row[places], self.values[places]
        z = self.z[draws["scale"][:, None], places] / draws["unit"][:, None]
        times, loadings = self.rows.times[rows], self.rows.loadings(rows, draws["frequency"])
        is_measured, counts = ~channels.is_indicator[channel], is_real.copy()
        if len(fresh := np.flatnonzero((filters["count"] == 0) & is_measured)):
            _set_level(filters, fresh, z[fresh, 0], loadings[fresh, :, 0])
            counts[fresh, 0] = False
            self.marks.reshape(-1)[self.base[which[fresh]] + rows[fresh, 0]] = FIRST

        gaps = times - np.concatenate([filters["time"][:, None], times[:, :-1]], axis=1)
        block = Block(draws, filters["covariance"], loadings, gaps, draws["noise"][:, None])
        misses = z - (filters["mean"][:, None] @ block.u)[:, 0]
        solved = block.whiten(block.v, misses[:, None])
        gains, white = solved[:, :-1], solved[:, -1]
        squares, weight = discounted(filters, draws, white, counts)
        scale = volatility(draws["usual"][:, None], squares[:, :-1], weight[:, :-1])
        rounding = (channels.resolution / channels.width)[channel] / draws["unit"] / np.sqrt(12)
        errors, std = white * block.std, np.maximum(scale * block.std, rounding[:, None])
        scores = errors / std
        log_densities = _log_t(errors, std, draws["dof"][:, None])
        stops = (np.abs(scores) > surprising(draws["dof"])[:, None]) & counts & is_measured[:, None]

        follows = np.zeros(len(which), bool)
        if len(waiting := np.flatnonzero(filters["pending"])):
            own, error, chance = (
                filters[waiting],
                errors[waiting, 0],
                chance_of_jump(filters[waiting]),
            )
            shifted = _log_t(error - own["pending"], std[waiting, 0], draws["dof"][waiting])
            limit = channels.repeats_above[channel[waiting]]
            follows[waiting] = bears_out(own, error, values[waiting, 0], limit)[:, 0]
            shifted = np.where(follows[waiting], np.log(chance) + shifted, -np.inf)
            unshifted = np.log1p(-chance) + log_densities[waiting, 0]
            log_densities[waiting, 0] = np.logaddexp(unshifted, shifted)
            stops[:, 0] |= follows
        targets = self.base[which, None] + np.where(is_real, rows, self.series.shape[1])
        for out, part in zip(self.out, (errors, scores, scale, log_densities), strict=False):
            out.put(targets, part)
        self.out[-1].put(targets[done == 0], misses[done == 0])

        stopped = stops.any(1)
        n_taken = np.where(stopped, stops.argmax(1), is_real.sum(1))
        last, is_taken = n_taken - ~stopped, wanted < (position + n_taken)[:, None]
        decay, covariance = block.until(last)
        link = gains[each, :, last] * decay * block.std[each, last, None]
        solved *= is_taken[:, None]
        gains[:, FADING] *= decay[:, FADING, None]
        products = solved @ transpose(solved.copy())
        filters["mean"] = filters["mean"] * decay + products[:, -1, :-1]
        filters["covariance"] = covariance - products[:, :-1, :-1]
        filters["span"] += block.elapsed[each, last]
        filters["time"], filters["count"] = times[each, last], filters["count"] + last + 1
        filters["pending"] *= n_taken == 0
        filters["squares"], filters["weight"] = squares[each, n_taken], weight[each, n_taken]
        filters["all_squares"] += products[:, -1, -1]
        filters["all_weight"] += (counts & is_taken).sum(1)
        filters["peak"] = np.maximum(filters["peak"], values.max(1, where=is_taken, initial=0))
        filters["trough"] = np.minimum(filters["trough"], values.min(1, where=is_taken, initial=0))
        self.position[which] += last + 1

        if len(hit := np.flatnonzero(stopped)):
            found = (part[hit, last[hit]] for part in (values, errors, scores, scale, block.std))
            surprises = Surprises(follows[hit], link[hit], loadings[hit, :, last[hit]], *found)
            own, limit = filters[hit], channels.repeats_above[channel[hit]]
            self._mark(which[hit], settle(own, draws[hit], surprises, limit, self.rows.layout))
            filters[hit] = own
        self.filters.put(which, filters)

    def _mark(self, which: Array, marks: Array) -> None:
        """Mark the filters' latest values (filters, newest first), where a mark is not negative."""
        places = self.position[which, None] - 1 - np.arange(marks.shape[1])
        among, back = np.nonzero((marks >= 0) & (places >= self.begin[which, None]))
        self.marks.put(self.base[which[among]] + self.row[places[among, back]], marks[among, back])

    def innovations(self) -> Innovations:
        channels, draws, series = self.channels, self.draws, self.series
        errors, scores, scale, log_densities, misses = self.out[..., :-1]
        log_slope = self.log_slope[np.arange(len(draws))[:, None], draws["scale"]]
        misses *= draws["unit"][..., None] * np.exp(-np.nan_to_num(log_slope))
        log_densities += log_slope
        log_densities += np.log((1 - _GROSS) / draws["unit"][..., None])
        # All draws give a gross error the same density, so that it favours none of them.
        reach = 3 * channels.spread[:, None]
        distance = np.hypot(reach, series - channels.median[:, None])
        gross = np.log(_GROSS / np.pi * reach) - 2 * np.log(distance)
        log_densities = gross[:, None] + np.log1p(np.exp(log_densities - gross[:, None]))
        if (flags := channels.is_indicator).any():
            unit = (draws["unit"] * channels.width[:, None])[flags, :, None]
            miss = errors[flags] * unit * (2 * series[flags, None] - 1)
            log_densities[flags] = np.log((1 - miss).clip(_GROSS, 1 - _GROSS))
        marks = self.marks[..., :-1]
        log_densities[np.isnan(series)[:, None] | (marks == FIRST)] = 0
        return Innovations(errors, scores, scale, log_densities, misses, marks)


def _set_level(filters: Array, fresh: Array, z: Array, loadings: Array) -> None:
    """Let the level of the ``fresh`` filters be whatever their first value asks."""
    filters["mean"][fresh, LEVEL] += z - (filters["mean"][fresh] * loadings).sum(1)
    variance = (diagonal(filters["covariance"])[fresh] * loadings**2)[:, LEVEL + 1 :].sum(1)
    filters["covariance"][fresh, LEVEL, LEVEL] += 1e5 + 1e2 * variance


def _log_t(errors: Array, std: Array, dof: Array) -> Array:
    """Student's t, by its standard deviation. Far out it leaves all to the gross errors."""
    squares, constant = (errors / std) ** 2, betaln(dof / 2, 0.5) + np.log(dof - 2) / 2
    log_densities = -(dof + 1) / 2 * np.log1p(squares / (dof - 2)) - np.log(std) - constant
    log_densities[squares > 30**2] = -np.inf
    return log_densities
