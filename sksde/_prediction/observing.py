"""From the readout, in standard units, to what would be observed in the user's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._model.families import Marginal
from .._model.observation import Observation
from .._model.scale import Scale
from .._numerics import blocks
from .._numerics.arrays import Array
from .predictive import Moments

_BLOCK = 1_000_000  # numbers drawn at once


@dataclass(frozen=True)
class Observer:
    """``misfit`` is a variance for each row and variable, beyond that of the noise."""

    observation: Observation
    scale: Scale

    def samples(self, predictor: Array, misfit: Array, rng: np.random.Generator) -> Array:
        """For a ``predictor`` shaped (paths, rows, variables)."""
        observation, (n_paths, n_rows, _) = self.observation, predictor.shape
        samples = np.empty((n_paths, n_rows, len(self.scale.mean)))
        size = max(1, _BLOCK // (n_paths * samples.shape[2]))
        for rows in (slice(start, start + size) for start in range(0, n_rows, size)):
            eta, variances = predictor[:, rows], observation.noise.variances + misfit[rows]
            noise = rng.standard_normal(eta.shape)
            if observation.noise.form == "full":
                noise = noise @ observation.noise.root.T / np.sqrt(observation.noise.variances)
            noise *= np.sqrt(variances)
            if observation.outliers.rate:
                # Evenly over the paths, or the few large ones would shake the mean of each row.
                ranks = rng.permuted(np.tile(np.arange(n_paths), (eta.shape[1], 1)), axis=1).T
                uniform = (ranks + rng.random(eta.shape[1])) / n_paths
                eta = eta + observation.outliers.draw(uniform)
            samples[:, rows] = self.scale.restore(eta + noise)
            for j, family in observation.families.items():
                samples[:, rows, self.scale.kept[j]] = family.sample(
                    eta[..., j], variances[:, j], rng
                )
        return samples

    def given(self, predictor: Array, misfit: Array) -> tuple[Array, Array]:
        """The mean of those samples given each predictor, and their mean variance at each row."""
        observation, kept = self.observation, self.scale.kept
        shift, spread = observation.outliers.moments
        mean = self.scale.linear(predictor + shift if np.any(shift) else predictor)
        variance = self.noise**2 + (misfit + spread) @ self.scale.loading**2
        for j, family in observation.families.items():
            noise = observation.noise.variances[j] + misfit[:, j]
            mean[..., kept[j]], own = family.moments(predictor[..., j], noise)
            variance[:, kept[j]] = own.mean(0)
        return mean, variance

    def moments(self, mean: Array, covariance: Array, *, noisy: bool) -> Moments:
        """Of the columns, or of their observations, for a Gaussian predictor at each row."""
        observation, scale = self.observation, self.scale
        centre, variance = scale.linear(mean), scale.std(covariance) ** 2
        if noisy:
            centre, noise = self.given(mean[None], np.zeros(mean.shape))
            centre, variance = centre[0], variance + noise
        for j, family in observation.families.items():
            eta, weights = family.nodes(
                Marginal(mean[:, j], blocks.diagonal(covariance)[:, j].clip(0))
            )
            values, noise = family.restore(eta), 0 * eta
            if noisy:
                values, noise = family.moments(eta, observation.noise.variances[j])
            centre[:, scale.kept[j]] = own = weights @ values
            variance[:, scale.kept[j]] = weights @ ((values - own) ** 2 + noise)
        return Moments(centre, np.sqrt(variance))

    @property
    def noise(self) -> Array:
        """The scale of each column's noise, which is relative for a count or a logged column."""
        noise = self.scale.std(self.observation.noise.matrix)
        for j, family in self.observation.families.items():
            noise[self.scale.kept[j]] = family.user_noise(self.observation.noise.variances[j])
        return noise
