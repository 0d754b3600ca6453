"""The memories that are tried, and the training that each gets."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..._model.memory import Memory
from .record import Record


@dataclass(frozen=True)
class Plan:
    """What is tried, and how it is trained. A round is steps on single errors, then on trials."""

    sizes: tuple[tuple[int, int], ...]  # states for one column, and for one control
    poles: tuple[float, ...]
    n_kernels: int
    sharpness: float  # how many kernel widths the states' spread covers, under the prior
    trial: int  # steps in each trial of the training
    horizon: int  # and in each forecast that models are judged by
    rounds: tuple[tuple[int, int], ...]  # for all models, for the best, and on all the data

    def memories(self, record: Record, n_hidden: int | None) -> list[Memory]:
        """Those that the record can fill, and at least the smallest."""
        p, m = record.nodes.values.shape[1], record.nodes.controls.shape[1]
        poles = self.poles[:: 1 + (p > 2)]  # since each model then costs much more
        tried = [_memory(*size, p, m, pole, n_hidden) for size, pole in product(self.sizes, poles)]
        return [own for own in dict.fromkeys(tried) if record.fits(own)] or tried[:1]


# Controls hold a machine to its course, so long trials are smooth in the parameters. A signal that
# runs by itself may be chaotic, and needs more states and sharper kernels.
DRIVEN = Plan(
    sizes=((2, 3), (3, 6), (0, 10), (7, 10)),
    poles=(0.1, 0.4, 0.65, 0.82, 0.92),
    n_kernels=10,
    sharpness=0.7,
    trial=40,
    horizon=60,
    rounds=((20, 10), (0, 20), (0, 10)),
)
FREE = Plan(
    sizes=((3, 0), (6, 0), (10, 0), (18, 0), (32, 0)),
    poles=(0.1, 0.4, 0.65, 0.82),
    n_kernels=16,
    sharpness=1.5,
    trial=8,
    horizon=40,
    rounds=((20, 0), (50, 10), (10, 10)),
)


def _memory(
    columns: int, controls: int, p: int, m: int, pole: float, n_hidden: int | None
) -> Memory:
    """Several columns or controls each get fewer states. A given number is shared out."""
    wanted = np.repeat([columns / np.sqrt(p), controls / np.sqrt(max(m, 1))], [p, m])
    if n_hidden is None:
        sizes = np.where(wanted > 0, wanted.round().clip(2 if p + m < 9 else 1), 0)
    else:
        edges = np.round(n_hidden * np.cumsum(wanted) / wanted.sum())
        sizes = np.diff(edges, prepend=0) + (wanted > 0)
    counts = tuple(int(n) for n in sizes)
    return Memory(counts[:p], counts[p:], pole if max(counts) > 1 else 0.0)
