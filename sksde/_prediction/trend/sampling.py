"""Simulated paths of the trend model's states, with heavy tails, jumps and uncertain volatility."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, polygamma

from ..._inference.trend.filter_state import USUAL_ROWS, chance_of_jump, jump_law, volatility
from ..._model.trend.parts import FADING, GOAL, SLOPE, Rows, e_foldings, step_covariance
from ..._numerics.arrays import Array
from ..._numerics.blocks import diagonal, symmetric_root, transpose

WORKSPACE = 1_000_000  # numbers


class Stretch(NamedTuple):
    """Some rows, with arrays (channels, rows, slots, copies) in each draw's unit."""

    rows: Array
    signal: Array
    noise: Array
    normal: Array  # the standard normal variable behind the noise


def with_roots(filters: Array) -> Array:
    """A copy that holds a root of each covariance in its place."""
    filters = filters.copy()
    std = np.sqrt(diagonal(filters["covariance"]).clip(1e-200))[..., None]
    filters["covariance"] = std * symmetric_root(filters["covariance"] / std / transpose(std))
    return filters


class Simulation:
    """``leads`` is each row's time since the last known one; a known row's is negative.

    The step to a known row is Gaussian, as the smoother takes it. Copies come in antithetic pairs.
    """

    def __init__(
        self, rows: Rows, leads: Array, correlation: Array, rng: np.random.Generator
    ) -> None:
        self.rows, self.leads, self.mixing, self.rng = rows, leads, symmetric_root(correlation), rng

    def run(self, draws: Array, filters: Array, first: int, n_copies: int) -> Iterator[Stretch]:
        """From ``filters`` (channels, sequences from ``first`` on, slots), `with_roots`."""
        rng, rows = self.rng, self.rows
        now = volatility(draws["usual"], filters["squares"], filters["weight"])
        volatility_error = np.exp(
            self._shared(*filters.shape[1:], n_copies)
            / np.sqrt(2 * (USUAL_ROWS + filters["weight"]))[..., None]
        )
        x = filters["covariance"] @ self.normal(*filters["mean"].shape[1:], n_copies)
        x *= (now[..., None] * (volatility_error if self.leads.min(initial=0) >= 0 else 1))[
            ..., None, :
        ]
        x += filters["mean"][..., None]
        if filters["pending"].any():
            lasts = rng.random((*filters.shape, n_copies)) < chance_of_jump(filters)[..., None]
            x += _jumping(draws) * (lasts * filters["pending"][..., None])[..., None, :]

        bounds = rows.offsets[first : first + filters.shape[1] + 1]
        position, stop, time = bounds[:-1].copy(), bounds[1:], filters["time"].copy()
        while len(live := np.flatnonzero(position < stop)):
            own, state = draws[:, live], x[:, live]
            size = min(max(1, WORKSPACE // state.size), (stop - position).max())
            wanted = position[live, None] + np.arange(size)
            at = np.minimum(wanted, stop[live, None] - 1)
            times = np.broadcast_to(rows.times[at][:, None], (*own.shape, size))
            gaps = np.fmax(np.diff(times, prepend=time[:, live, :, None]), 0)
            leads = self.leads[at][:, None, :, None]
            scale = self._scale(own, filters[:, live], leads, volatility_error[:, live])
            decay = np.exp(-e_foldings(own, gaps))
            loadings = rows.loadings(at[:, None], own["frequency"])
            kicks, normal = self._kicks(own, gaps, decay, loadings, n_copies)
            kicks *= scale[..., None, :, :]
            if filters["jumps"].any():
                jumps = self._jumps(filters[:, live], gaps[..., None] * (leads >= 0), n_copies)
                jumps *= now[:, live, :, None, None]
                kicks += _jumping(own)[..., None] * jumps[..., None, :, :]
            for k in range(size):
                state[..., FADING, :] *= decay[..., k, None]
                state += kicks[..., k, :]
                kicks[..., k, :] = state
            x[:, live], time[:, live] = state, times[..., -1]
            position[live] += size

            signal = np.einsum("...mk,...mkr->...kr", loadings, kicks)
            parts = signal, normal * scale * np.sqrt(own["noise"])[..., None, None], normal
            yield Stretch(at[at == wanted], *(a.swapaxes(2, 3)[:, at == wanted] for a in parts))

    def normal(self, *shape: int) -> Array:
        """(channels, *shape), correlated over the channels and antithetic along the last axis."""
        half = self.mixing @ self.rng.standard_normal((len(self.mixing), np.prod(shape) // 2))
        return np.stack([half, -half], axis=-1).reshape(len(half), *shape)

    def _shared(self, *shape: int) -> Array:
        """Normal, and the same for all channels and both copies of a pair."""
        return self.rng.standard_normal((*shape[:-1], shape[-1] // 2)).repeat(2, -1)

    def _scale(self, draws: Array, filters: Array, leads: Array, volatility_error: Array) -> Array:
        """Of each step and its noise, (channels, sequences, slots, rows, copies)."""
        draws, filters = draws[..., None, None], filters[..., None, None]
        now = volatility(draws["usual"], filters["squares"], filters["weight"])
        kept = 1 - (1 - draws["discount"]) * USUAL_ROWS / (USUAL_ROWS + filters["weight"])
        expected = np.sqrt(draws["usual"] + (now**2 - draws["usual"]) * kept ** leads.clip(0))
        # Student's t, as a normal with a log-normal scale whose mean square is 1.
        tail = np.sqrt(polygamma(1, draws["dof"] / 2) / 4)
        shocks = np.exp(
            tail * (self._shared(*expected.shape[1:-1], volatility_error.shape[-1]) - tail)
        )
        return np.where(leads >= 0, expected * shocks * volatility_error[..., None, :], now)

    def _kicks(
        self, draws: Array, gaps: Array, decay: Array, loadings: Array, n_copies: int
    ) -> tuple[Array, Array]:
        """What each gap adds, (..., states, rows, copies), and the normal behind the noise."""
        variances, coupling = step_covariance(draws, gaps, decay)
        pull = coupling / variances[..., SLOPE, :].clip(1e-200)
        variances[..., GOAL, :] -= pull * coupling
        noise = np.broadcast_to(draws["noise"][..., None, None], gaps[..., None, :].shape)
        std = np.sqrt(np.concatenate([variances.clip(0), noise], axis=-2))
        kicks = self.normal(*std.shape[1:], n_copies)
        if len(draws) > 1:
            # One channel's step may be mostly noise and another's mostly level. It is the totals
            # that were seen to be correlated, so those are drawn anew, which changes no margin.
            seen = std.copy()
            seen[..., :-1, :] *= loadings
            seen[..., SLOPE, :] *= 1 + pull
            seen /= np.linalg.norm(seen, axis=-2, keepdims=True)
            totals = np.einsum("...mk,...mkr->...kr", seen, kicks)
            kicks += seen[..., None] * (self.normal(*totals.shape[1:]) - totals)[..., None, :, :]
        kicks[..., :-1, :, :] *= std[..., :-1, :, None]
        kicks[..., GOAL, :, :] += pull[..., None] * kicks[..., SLOPE, :, :]
        return kicks[..., :-1, :, :], kicks[..., -1, :, :]

    def _jumps(self, filters: Array, gaps: Array, n_copies: int) -> Array:
        rate, upwards, mean, spread = (part[..., None, None] for part in jump_law(filters))
        expected, pairs = rate * gaps, (*gaps.shape[:-1], n_copies // 2)
        sizes = np.exp(mean + spread * self.rng.standard_normal(pairs))
        sizes *= (self.rng.random(pairs) < expected) * np.sqrt(np.maximum(expected, 1))
        is_up = self.normal(*pairs[1:-1], n_copies) < ndtri(upwards)
        return np.where(is_up, 1, -1) * sizes.repeat(2, -1)


def _jumping(draws: Array) -> Array:
    """(..., states, 1), true at the state that jumps."""
    return (np.arange(draws["start"].shape[-1]) == draws["jumps"][..., None])[..., None]
