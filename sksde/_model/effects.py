"""A level and a tempo for each sequence, as states that never change.

The columns are the positions plus their levels, and the drift is multiplied by ``exp(tempo)``.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._numerics.arrays import Array
from .layout import Layout
from .learned import LearnedModel
from .observation import Leading, Linear
from .start import Start
from .statespace import Events


def readout_of(layout: Layout) -> Leading | Linear:
    d = layout.n_positions
    if "level" not in layout:
        return Leading(d)
    return Linear(np.eye(d, layout.size) + np.eye(d, layout.size, layout["level"].start))


def with_effects(model: LearnedModel, variances: dict[str, Array]) -> LearnedModel:
    """With these more effects, each normal around zero."""
    layout = Layout(model.layout.sizes | {name: len(own) for name, own in variances.items()})
    added, start = np.concatenate([[], *variances.values()]), model.start

    def padded(part: Array) -> Array:
        return np.pad(part, [(0, 0)] * (part.ndim - 1) + [(0, len(added))])

    jumps = model.jumps and replace(
        model.jumps,
        chance=padded(np.broadcast_to(model.jumps.chance, model.layout.size)),
        sizes=padded(model.jumps.sizes),
    )
    return replace(
        model,
        layout=layout,
        drift=replace(model.drift, layout=layout),
        diffusion=replace(model.diffusion, layout=layout),
        observation=replace(model.observation, readout=readout_of(layout)),
        start=Start(
            padded(start.mean),
            np.append(start.variance, added),
            padded(start.forgetting),
            padded(start.flat),
            typical=start.typical,
        ),
        jumps=jumps,
        events=model.events and Events.adding(padded(model.events.added)),
    )
