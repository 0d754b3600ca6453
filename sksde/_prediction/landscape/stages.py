"""Paths that go on stage by stage until their question is answered, each with one equation."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..._inference.conditioning import States
from ..._model.statespace import StateSpace
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from ..sampling import sample_paths


class _Pinned:
    """A part of a model that is drawn from once, whichever seed the noise then has."""

    def __init__(self, part: Any, seed: int) -> None:
        self._part, self._seed = part, seed
        self._drawn: dict[tuple[str, int], Any] = {}

    def __getattr__(self, name: str) -> Any:
        own = getattr(self._part, name)

        def draw(n_paths: int, _: int, *rest: Any) -> Any:
            if (name, n_paths) not in self._drawn:
                self._drawn[name, n_paths] = own(n_paths, self._seed, *rest)
            return self._drawn[name, n_paths]

        return draw if name.startswith("draw") else own


class Stages:
    """``x`` is (paths, sequences, states) at the times ``t``, and ``u`` holds throughout."""

    def __init__(
        self, model: StateSpace, x: Array, t: Array, u: Array, rng: np.random.Generator
    ) -> None:
        seed = int(rng.integers(2**62))
        parts: Any = {name: _Pinned(getattr(model, name), seed) for name in ("drift", "diffusion")}
        self.model, self.x, self.t, self.u, self.rng = replace(model, **parts), x, t, u, rng

    def advance(self, times: Array, max_step: float) -> Array:
        """The states at ``times`` (sequences, k), as (paths, sequences, k, states)."""
        n_paths, n, size = self.x.shape
        model, seed = replace(self.model, max_step=max_step), int(self.rng.integers(2**62))
        start = States(self._rows(self.t[:, None]), self.x, np.zeros((n, size, size)))
        states: Array = np.empty((n_paths, times.size, size))
        for block in sample_paths(model, start, self._rows(times), n_paths, seed):
            states[block.paths, block.rows] = block.states
        states = states.reshape(n_paths, n, -1, size)
        self.x, self.t = states[:, :, -1], times[:, -1]
        return states

    def _rows(self, times: Array) -> Sequences:
        held, offsets = (
            self.u.repeat(times.size, axis=0),
            times.shape[1] * np.arange(len(times) + 1),
        )
        events = np.zeros((times.size, self.model.n_event_kinds))
        return Sequences(times.ravel(), held[:, :0], held, offsets, events)
