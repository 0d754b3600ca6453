"""The Ornstein–Uhlenbeck split of Abbati et al. (2019), which MaRS and AReS share.

The state is ``x = z + o`` with ``do = -rate o dt + G dW`` and ``o = 0`` at the start. Then ``z`` is
differentiable, with ``dz/dt = f(z + o) + rate o``, and gets a Gaussian process prior. The algebra
is dense, so long sequences are cut into windows. Vectors stack state by state.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import autograd.numpy as anp
import numpy as np
from autograd import make_vjp
from scipy.linalg.lapack import dpotrf, dpotri
from scipy.optimize import Bounds, minimize

from ..._fitting.progress import Progress
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from .diffusion import ConstantDiffusion
from .time_kernels import TimeKernel

_JITTER = 1e-8
_LONG_GAP = 1.5  # in standard time
_WINDOW_VALUES = 210
_TUNING_VALUES = 850  # the variances are fitted on about this many values


@dataclass(frozen=True)
class Split:
    """The fitted priors of ``z`` and ``o``, and the observation noise."""

    kernel: TimeKernel
    shape: Array  # (kernel parameters, states)
    rate: float
    diffusion: Array  # (states, states)
    noise: Array  # (states,)

    def covariances(self, t: Array) -> tuple[Array, Array]:
        """Of ``z`` and of ``o``, each (windows, states * n, states * n), at times (windows, n)."""
        (w, n), d = t.shape, len(self.noise)
        s, t = t[:, None, :, None], t[:, None, None, :]
        smooth = self.kernel.value(s, t, *self.shape[:, :, None, None])
        rough = anp.exp(-self.rate * np.abs(s - t)) - anp.exp(-self.rate * (s + t))
        z = smooth[:, :, :, None] * np.eye(d)[:, None, :, None]
        o = rough[:, :, :, None] * (self.diffusion / (2 * self.rate))[:, None, :, None]
        return anp.reshape(z, (w, d * n, d * n)), anp.reshape(o, (w, d * n, d * n))


def cut_into_windows(data: Sequences, typical_gap: float) -> Sequences:
    """The same rows, cut at long gaps and into pieces short enough for dense algebra."""
    longest = int(np.clip(_WINDOW_VALUES // data.values.shape[1], 24, 100))
    jumps = np.flatnonzero(np.diff(data.times) > max(_LONG_GAP, 2.5 * typical_gap)) + 1
    edges = np.union1d(data.offsets, jumps)
    starts = [
        np.linspace(first, first + n, -(-n // longest), endpoint=False).astype(int)
        for first, n in zip(edges[:-1], np.diff(edges), strict=True)
    ]
    return replace(data, offsets=np.concatenate([*starts, edges[-1:]]))


def fit_split(
    windows: Sequences,
    kernel: TimeKernel,
    form: ConstantDiffusion,
    known_noise: Array,
    progress: Progress,
) -> Split:
    """Maximise the marginal likelihood. ``known_noise`` is NaN where it is to be estimated."""
    t, y = _padded_subset(windows)
    d, n = windows.values.shape[1], t.shape[1]
    span, step = t.max(), np.median(np.diff(t)[np.diff(t) > 0])
    shape_starts, shape_bounds = kernel.search(span, step)
    cuts = np.cumsum([len(shape_bounds) * d, 1, d])
    free, known = np.isnan(known_noise), np.nan_to_num(known_noise.clip(_JITTER))

    def unpack(p: Array) -> Split:
        shape, rate, noise = (anp.exp(p[a:b]) for a, b in zip([0, *cuts[:2]], cuts, strict=True))
        noise, rest = noise * free + known, p[cuts[2] :]
        return Split(kernel, anp.reshape(shape, (-1, d)), rate[0], form(rest), noise)

    def covariance(p: Array) -> Array:
        split = unpack(p)
        z, o = split.covariances(t)
        return z + o + np.eye(d * n) * anp.repeat(split.noise, n)

    def objective(p: Array) -> tuple[float, Array]:
        progress("marginal likelihood")
        pull_back, matrices = make_vjp(covariance)(p)
        value, gradient = _gaussian_loss(matrices, y)
        return value, pull_back(gradient)

    bounds = [
        *np.repeat(np.log(shape_bounds), d, axis=0),
        np.log([0.1 / span, 1 / step]),
        *[np.log([1e-6, 2])] * d,
        *zip(*form.bounds, strict=True),
    ]
    bends = np.diff(y.reshape(len(y), d, n), 2) ** 2  # second differences: mostly noise
    rough = (np.nansum(bends, (0, 2)) + 1e-4) / (np.isfinite(bends).sum((0, 2)) + 1e-2)
    rest = np.r_[np.log(2 / span), np.log(rough / 12), form.parameters(rough / (4 * step))]
    fits = [
        minimize(
            objective,
            np.r_[np.repeat(np.log(shape), d), rest],
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(*np.transpose(bounds)),
            options={"maxiter": 200, "ftol": 1e-7, "maxcor": 25},
        )
        for shape in shape_starts
    ]
    return unpack(min(fits, key=lambda fit: fit.fun).x)


def _padded_subset(windows: Sequences) -> tuple[Array, Array]:
    """Times from each start, (windows, n), and values, (windows, states * n), padded with NaN."""
    lengths, d = windows.lengths, windows.values.shape[1]
    usable = np.flatnonzero(lengths > 1)
    count = min(len(usable), max(2, _TUNING_VALUES // (d * int(np.median(lengths[usable])))))
    chosen = usable[np.linspace(0, len(usable) - 1, count).astype(int)]
    position = np.arange(lengths[chosen].max())
    rows = windows.offsets[chosen, None] + np.minimum(position, lengths[chosen, None] - 1)
    values = np.where((position < lengths[chosen, None])[..., None], windows.values[rows], np.nan)
    t = windows.times[rows]
    return t - t[:, :1], values.transpose(0, 2, 1).reshape(count, -1)


def _gaussian_loss(covariances: Array, values: Array) -> tuple[float, Array]:
    """Minus the log density of the values that are not NaN, and its gradient in the matrices."""
    loss, gradient = 0.0, np.zeros_like(covariances)
    for matrix, y, out in zip(covariances, values, gradient, strict=True):
        seen = ~np.isnan(y)
        block = np.s_[:, :] if seen.all() else np.ix_(seen, seen)
        factor, failed = dpotrf(matrix[block], lower=True)
        if failed:
            return 1e10, 0 * gradient
        lower = dpotri(factor, lower=True)[0]
        inverse = lower + lower.T - np.diag(np.diag(lower))
        weights = inverse @ y[seen]
        loss += weights @ y[seen] / 2 + np.log(np.diag(factor)).sum()
        out[block] = (inverse - np.outer(weights, weights)) / 2
    return loss, gradient
