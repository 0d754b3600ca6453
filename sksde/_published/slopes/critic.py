"""AReS: a Wasserstein GAN whose generator has no weights but theta."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..._fitting.progress import Progress
from ..._numerics.arrays import Array
from .slope_matching import Samples

_CLIP = 0.01
_CRITIC_RATE, _THETA_RATE = 1e-3, 0.1
_CRITIC_STEPS = 5
_BATCH = 16
_ADVANCE = 0.25  # share of theta's later travel, past which it has not come to rest
_MEMORY = 0.9  # of RMSProp


class Critic:
    """A ReLU network with one output. Its weights and biases are views of one vector."""

    def __init__(self, sizes: Sequence[int], rng: np.random.Generator) -> None:
        shapes = [(n_in + 1, n_out) for n_in, n_out in pairwise([*sizes, 1])]
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        self.vector = (_CLIP * rng.standard_normal(ends[-1])).astype(np.float32)
        self.gradient, self._squares = np.zeros((2, ends[-1]), np.float32)
        self.layers, self._gradients = (
            [
                part.reshape(shape)
                for part, shape in zip(np.split(v, ends[:-1]), shapes, strict=True)
            ]
            for v in (self.vector, self.gradient)
        )
        for layer in self.layers:
            layer[-1] = 0

    def differentiate(self, inputs: Array, weights: Array) -> Array:
        """Set `gradient` to that of ``weights @ critic(inputs)``.

        Returns the gradient in the first layer's outputs.
        """
        activations = [inputs]
        for layer in self.layers[:-1]:
            activations.append(np.maximum(activations[-1] @ layer[:-1] + layer[-1], 0))
        back = weights[:, None]
        for depth in reversed(range(len(self.layers))):
            np.matmul(activations[depth].T, back, out=self._gradients[depth][:-1])
            self._gradients[depth][-1] = back.sum(0)
            if depth:
                back = back @ self.layers[depth][:-1].T * (activations[depth] > 0)
        return back

    def input_gradient(self, inputs: Array) -> Array:
        return self.differentiate(inputs, np.ones(len(inputs), np.float32)) @ self.layers[0][:-1].T

    def ascend(self, inputs: Array, weights: Array) -> None:
        """One RMSProp step, then the clipping that bounds the critic's slope."""
        self.differentiate(inputs, weights)
        self._squares *= _MEMORY
        self._squares += (1 - _MEMORY) * self.gradient**2 + 1e-24
        self.vector += _CRITIC_RATE * self.gradient / np.sqrt(self._squares)
        self.vector.clip(-_CLIP, _CLIP, out=self.vector)


def train_against_critic(
    samples: Samples,
    hidden_sizes: Sequence[int],
    n_rounds: int,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Array, int, bool]:
    """The two players circle their equilibrium, so the result is the mean of the later half."""
    parameters = samples.parameters
    # Steps mix the parameters, so clipping one that starts on its bound would mislead the others.
    room = np.minimum(samples.theta - parameters.lower, parameters.upper - samples.theta)
    axes = samples.natural_axes(room > 1e-4 * np.abs(samples.theta) + 1e-8 * parameters.size)
    # With its biases clipped, the critic can bend only near zero, so that is where the data go.
    centre = samples.data.mean(0)
    data, model, sensitivity = (
        (part / samples.misfit).astype(np.float32)
        for part in (
            samples.data - centre,
            samples.model - centre,
            np.tensordot(axes.T, samples.sensitivity, 1),
        )
    )
    critic = Critic([data.shape[1], *hidden_sizes], rng)
    signs = np.repeat(np.array([1, -1], np.float32), _BATCH) / _BATCH
    back = np.linalg.pinv(axes / parameters.size[:, None]) / parameters.size
    theta, size, history = samples.theta, 0.0, []
    for _ in range(n_rounds):
        progress("critic")
        rows = rng.integers(len(data), size=(_CRITIC_STEPS + 1, _BATCH))
        change = (back @ (theta - samples.theta)).astype(np.float32)
        generated = model + np.tensordot(change, sensitivity, 1)
        for batch in rows[1:]:
            critic.ascend(np.concatenate([data[batch], generated[batch]]), signs)
        gradient = np.tensordot(sensitivity[:, rows[0]], critic.input_gradient(generated[rows[0]]))
        size = max(_MEMORY * size, float(np.linalg.norm(gradient)), 1e-30)
        theta = parameters.clip(theta + _THETA_RATE * axes @ gradient / size)
        history.append(theta)
    later = np.array(history[n_rounds // 2 :])
    path = (later - samples.theta) @ back.T
    # Circling goes nowhere, while a theta that is still on its way keeps to one direction.
    advance, travel = (
        np.linalg.norm(path[-1] - path[0]),
        np.linalg.norm(np.diff(path, axis=0), axis=1).sum(),
    )
    return later.mean(0), n_rounds, len(later) > 1 and advance <= _ADVANCE * travel
