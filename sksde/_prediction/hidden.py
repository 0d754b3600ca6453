"""Autoregressions on memories, and their average, as `Predictive` models."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._inference.memory_posterior import Posterior
from .._inference.spikes import FAR, standard_spikes_in
from .._model.memory import Member
from .._model.scale import Scale
from .._numerics.arrays import Array
from .._numerics.blocks import diagonal
from .._numerics.lattice import Lattice
from .._numerics.sequences import Sequences
from .._numerics.threads import on_one_thread
from .hidden_paths import Normal, Targets, simulate, starts, unsimulated
from .mixture import Mixture
from .predictive import Draws, Moments, Weights

_BLOCK = 2_000_000  # numbers in one block of paths
_TAIL = 1e-4  # the chance of a value that the Gaussian cannot account for


@dataclass(frozen=True)
class Frame:
    """The standard units, and the step between nodes in the user's time."""

    columns: Scale
    controls: Scale
    step: float

    def standardise(self, data: Sequences) -> Sequences:
        values = self.columns.standardise(data.values)
        return replace(data, values=values, controls=self.controls.standardise(data.controls))


@dataclass(frozen=True)
class Autoregressive:
    """The memory fades, so a belief is just the latest rows of each sequence."""

    member: Member
    frame: Frame
    stream: int = 0  # of random numbers, so that the members of an average do not share them

    @property
    def noise(self) -> Array:
        return self._user_std(self.member.white + self.member.scatter)

    def condition(self, data: Sequences, since: Sequences | None = None) -> Sequences:
        data = data if since is None else since.followed_by(data)[0]
        oldest = (
            data.times[_last_values(data)] - (self.member.mean.memory.reach + 0.3) * self.frame.step
        )
        return data.select(data.times >= oldest[data.owner])

    @on_one_thread
    def sample(self, start: Sequences, future: Sequences, n_paths: int, seed: int) -> Draws:
        joined, appended = start.followed_by(future.blanked())
        blocks = self._blocks(self.targets(joined, appended), n_paths, seed, shared=False)
        return self._user_draws(np.concatenate(list(blocks), axis=1))

    @on_one_thread
    def moments(self, start: Sequences, future: Sequences, n_paths: int, seed: int) -> Moments:
        joined, appended = start.followed_by(future.blanked())
        targets, scale = self.targets(joined, appended), self.frame.columns
        first, second = np.zeros((2, len(future.times), len(scale.mean)))
        for _, samples in self._blocks(targets, n_paths, seed, shared=True):
            values = samples @ scale.loading
            first += values.sum(0) / n_paths
            second += (values**2).sum(0) / n_paths
        rest = self._user_std(np.hypot(*unsimulated(self.member, targets)) ** 2)
        std = np.sqrt((second - first**2).clip(0) + rest**2)
        return Moments(scale.mean + first, std)

    @on_one_thread
    def sample_given(self, data: Sequences, future: Sequences, n_paths: int, seed: int) -> Draws:
        joined, appended = data.followed_by(future.blanked())
        later = np.arange(len(appended)) > _last_values(joined)[joined.owner]
        targets, rng = (
            self.targets(joined, later, joined.offsets[:-1]),
            np.random.default_rng([seed, self.stream]),
        )
        member, lattice = self.member, targets.lattice
        nodes, start = Posterior(member, lattice, targets.origins + 1).draw(n_paths, rng)
        paths = lattice.at_rows(nodes.reshape(len(nodes), -1)).reshape(-1, *nodes.shape[1:])
        draws = np.array([paths.transpose(2, 0, 1)] * 2)
        draws[1] += np.sqrt(member.white + member.scatter) * rng.standard_normal(draws[1].shape)
        draws[:, :, later] = simulate(member, targets, start, Normal(rng, n_paths))
        order = np.argsort(appended, kind="stable")
        return self._user_draws(draws[:, :, order])

    @on_one_thread
    def smooth(self, data: Sequences, *, noisy: bool = False) -> Moments:
        posterior = self._posterior(data)
        mean, variance = map(posterior.lattice.at_rows, posterior.path())
        values = self.frame.columns.restore(mean)
        return Moments(values, np.hypot(self._user_std(variance), noisy * self.noise))

    @on_one_thread
    def smooth_hidden(self, data: Sequences) -> Moments:
        """Of the hidden states at each row, in standard units."""
        posterior = self._posterior(data)
        hidden = 2 * len(self.member.white) + np.flatnonzero(self.member.mean.memory.is_hidden)
        mean, variance = (posterior.lattice.at_rows(own[:, hidden]) for own in posterior.states())
        return Moments(mean, np.sqrt(variance))

    @on_one_thread
    def log_densities(self, data: Sequences) -> Array:
        values, (mean, spread, _) = (
            self.frame.columns.standardise(data.values),
            self._posterior(data).ahead(),
        )
        seen = ~np.isnan(values)
        root = np.linalg.cholesky(
            np.where(seen[:, None] & seen[..., None], spread, np.eye(seen.shape[1]))
        )
        z = np.linalg.solve(root, np.nan_to_num(values - mean)[..., None])[..., 0]
        usual, rare = -(z**2 + np.log(2 * np.pi)) / 2, -np.log(np.pi * (1 + z**2))
        terms = np.logaddexp(usual + np.log1p(-_TAIL), rare + np.log(_TAIL))
        terms -= np.log(diagonal(root) * self.frame.columns.size)
        return (terms * seen).sum(1) * _has_a_past(data)

    @on_one_thread
    def residuals(self, data: Sequences) -> Array:
        return self._errors(data)[0]

    @on_one_thread
    def weights(self, data: Sequences) -> Weights:
        errors, gross = self._errors(data)
        weight = np.where(np.abs(errors) > FAR, 1 / np.fmax(errors**2, 1), 1)
        blank = np.where(np.isnan(data.values), np.nan, 0)
        return Weights(blank + np.where(gross, weight, 1), blank + np.where(gross, 1, weight))

    def targets(self, data: Sequences, asked: Array, anchors: Array | None = None) -> Targets:
        """From each sequence's last value, which by default lies on a node, to the rows asked."""
        last = _last_values(data)
        lattice = self._lattice(data, last if anchors is None else anchors)
        return Targets(lattice, lattice.node[last], np.flatnonzero(asked), data.owner[asked])

    def _blocks(
        self, targets: Targets, n_paths: int, seed: int, *, shared: bool
    ) -> Iterator[Array]:
        mean, root = Posterior(self.member, targets.lattice, targets.origins + 1).last()
        size = max(2, _BLOCK // (len(targets.rows) * len(self.member.white) + 8 * mean.size))
        for first in range(0, n_paths, size):
            rng = np.random.default_rng([seed, self.stream, first])
            normal = Normal(rng, min(size, n_paths - first), shared)
            yield simulate(self.member, targets, starts(mean, root, normal), normal)

    def _errors(self, data: Sequences) -> tuple[Array, Array]:
        """Standard scores in the user's columns, and flags of the values left out as gross."""
        (mean, spread, kept), scale = self._posterior(data).ahead(), self.frame.columns
        errors, gross = np.full(data.values.shape, np.nan), np.zeros(data.values.shape, bool)
        errors[:, scale.kept] = (scale.standardise(data.values) - mean) / np.sqrt(diagonal(spread))
        errors[np.isnan(data.values) | ~_has_a_past(data)[:, None]], gross[:, scale.kept] = (
            np.nan,
            ~kept,
        )
        return errors, gross

    def _posterior(self, data: Sequences) -> Posterior:
        return Posterior.whole(self.member, self._lattice(data, data.offsets[:-1]))

    def _lattice(self, data: Sequences, anchors: Array) -> Lattice:
        """Without the codes, such as -999, that would wreck a first pass of the filter."""
        data, seen = self.frame.standardise(data), self.member.extent
        codes = standard_spikes_in(data.values, data.position == 0)
        codes &= (data.values < 2 * seen.low) | (data.values > 2 * seen.high)
        data = replace(data, values=np.where(codes, np.nan, data.values))
        return Lattice.of(data, self.frame.step, anchors)

    def _user_std(self, variance: Array) -> Array:
        return np.sqrt(variance @ self.frame.columns.loading**2)

    def _user_draws(self, draws: Array) -> Draws:
        return Draws(*self.frame.columns.restore(draws, overwrite=True))


@dataclass(frozen=True)
class Hidden(Mixture):
    """Its hidden states are those of the first member, which has the largest share."""

    members: tuple[Autoregressive, ...]

    @property
    def n_hidden(self) -> int:
        return int(self.members[0].member.mean.memory.is_hidden.sum())

    def smooth_hidden(self, data: Sequences) -> Moments:
        """Each (rows, `n_hidden`), in standard units."""
        return self.members[0].smooth_hidden(data)


def _last_values(data: Sequences) -> Array:
    """Each sequence's last row with a value, or else its first row."""
    marks = np.where(data.has_values | (data.position == 0), np.arange(len(data.times)), 0)
    return np.maximum.accumulate(marks)[data.offsets[1:] - 1]


def _has_a_past(data: Sequences) -> Array:
    before = np.cumsum(data.has_values) - data.has_values
    return before > before[data.offsets[data.owner]]
