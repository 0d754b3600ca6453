"""Adam: gradient descent with momentum, and a step of like length in every coordinate."""

from __future__ import annotations

import numpy as np

from .arrays import Array

_MOMENTUM = 0.9
_CLIP = 3.0  # times the usual norm; long rollouts give the occasional huge gradient


class Adam:
    """Each row of the gradient belongs to a problem of its own."""

    def __init__(self, shape: tuple[int, ...], memory: float, *, clip: bool) -> None:
        self.mean, self.square = np.zeros(shape), np.zeros(shape)
        self.memory, self.clip, self.count = memory, clip, 0

    def direction(self, gradient: Array) -> Array:
        """What to subtract, per unit of learning rate. A gradient that overflowed counts as 0."""
        gradient = np.where(np.isfinite(gradient).all(-1, keepdims=True), gradient, 0.0)
        if self.clip and self.count:
            usual = np.sqrt(self.square.sum(-1, keepdims=True) / (1 - self.memory**self.count))
            norm = np.linalg.norm(gradient, axis=-1, keepdims=True)
            excess = np.divide(norm, _CLIP * usual, out=np.ones_like(norm), where=usual > 0)
            gradient = gradient / excess.clip(1)
        self.count += 1
        self.mean += (1 - _MOMENTUM) * (gradient - self.mean)
        self.square += (1 - self.memory) * (gradient**2 - self.square)
        size = np.sqrt(self.square / (1 - self.memory**self.count))
        return self.mean / (1 - _MOMENTUM**self.count) / (size + 1e-12)
