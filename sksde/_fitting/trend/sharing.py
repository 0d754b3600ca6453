"""What the training sequences hand on to any sequence, before its first row."""

from __future__ import annotations

import numpy as np

from ..._inference.trend.filter_state import USUAL_ROWS, prior_filters
from ..._model.trend.channels import Channels
from ..._model.trend.parts import SHARED, Layout
from ..._numerics.arrays import Array
from ..._numerics.blocks import transpose


def shared_start(channels: Channels, layout: Layout, draws: Array, ends: Array) -> Array:
    """From the filters ``ends`` (channels, sequences, draws). Sets the draws' usual volatility."""
    squares, weight = (USUAL_ROWS + ends[name].sum(1) for name in ("all_squares", "all_weight"))
    draws["usual"] = squares / weight
    start = prior_filters(channels, draws)
    start["weight"] = np.minimum(weight, 1 / (1 - draws["discount"])) / 2
    start["squares"] = start["weight"] * draws["usual"]
    for name in "jumps", "span", "n_spikes":
        start[name] = ends[name].sum(1)
    if layout.n_states > SHARED.start:
        start["mean"][..., SHARED], start["covariance"][..., SHARED, SHARED] = _pool(
            layout, draws, ends
        )
    return start


def _pool(layout: Layout, draws: Array, ends: Array) -> tuple[Array, Array]:
    """Seasons and effects: the product of the sequences' posteriors, with the prior taken once.

    The seasons are then widened by how far they differ between sequences and change within one.
    """
    change = draws["diffusion"][..., SHARED] * ends["span"].mean(1)[..., None]
    std = np.sqrt(draws["start"][..., SHARED] + change)
    outer, identity = std[..., None] * std[..., None, :], np.eye(std.shape[-1])
    means = ends["mean"][..., SHARED] / std[:, None]
    levels, axes = np.linalg.eigh(ends["covariance"][..., SHARED, SHARED] / outer[:, None])
    precisions = axes / levels.clip(1e-12, 1)[..., None, :] @ transpose(axes)
    covariance = np.linalg.inv((precisions - identity).sum(1) + identity)
    mean = (covariance @ (precisions @ means[..., None]).sum(1))[..., 0]
    scatter = ((means - mean[:, None]) ** 2).mean(1) * std**2 / draws["usual"][..., None]
    scatter[..., 2 * len(layout.season) :] = 0
    covariance = (covariance + transpose(covariance)) / 2
    return mean * std, covariance * outer + identity * (scatter + change)[..., None]
