"""Where each kind of state lies in the state vector."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._numerics.arrays import Array


@dataclass(frozen=True)
class Layout:
    """Named blocks, in order. ``"position"`` comes first, and ``"velocity"`` next if at all.

    Any later blocks are random effects, which stay the same throughout a sequence.
    """

    sizes: dict[str, int]

    @classmethod
    def of(cls, **sizes: int) -> Layout:
        return cls({name: size for name, size in sizes.items() if size})

    def __contains__(self, name: str) -> bool:
        return name in self.sizes

    def __getitem__(self, name: str) -> slice:
        start = sum(list(self.sizes.values())[: list(self.sizes).index(name)])
        return slice(start, start + self.sizes[name])

    @property
    def size(self) -> int:
        return sum(self.sizes.values())

    @property
    def n_positions(self) -> int:
        return self.sizes["position"]

    @property
    def order(self) -> int:
        return 1 + ("velocity" in self)

    @property
    def forced(self) -> slice:
        """The highest derivative, on which the force and the diffusion act."""
        return self["velocity" if "velocity" in self else "position"]

    @property
    def by_column(self) -> Array:
        """The states that belong to each position, (positions, blocks)."""
        own = [self[name].start for name in ("position", "velocity", "level") if name in self]
        return np.add.outer(np.arange(self.n_positions), own)

    @property
    def n_moving(self) -> int:
        """How many states come before the random effects."""
        return self.forced.stop

    @property
    def is_moving(self) -> Array:
        """Flags of those states."""
        return np.arange(self.size) < self.n_moving
