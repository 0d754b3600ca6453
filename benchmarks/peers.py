"""sksde and other tools behind one interface, for ``accuracy.py``.

Each is built from the training frames and the true observation noise, which only the tools that
model the states alone may use. ``observations(past, dt, n_steps, rng)`` continues exact, evenly
spaced histories (origins, rows, states) and gives (draws, origins, steps, states).
"""

import itertools

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from sksde import GPSDERegressor

N_DRAWS = 100
MAX_LAG = 8
SUBSTEPS = 4
THRESHOLDS = (0.02, 0.06, 0.2, 0.6)


class Sksde:
    requires = "sksde"

    def __init__(self, frames, noise):
        self.model = GPSDERegressor(random_state=0).fit(frames)
        self.drift = self.model.drift

    def observations(self, past, dt, n_steps, rng):
        times = dt * np.arange(n_steps + 1)
        forecasts = [
            self.model.simulate(x, times, n_samples=N_DRAWS, random_state=rng) for x in past[:, -1]
        ]
        return np.stack([forecast.samples[:, 1:] for forecast in forecasts], axis=1)


class Peer:
    """Works on standardised states, with missing values interpolated."""

    def __init__(self, frames, noise):
        rows = np.concatenate(frames)
        self.centre, self.scale = np.nanmean(rows, 0), np.nanstd(rows, 0)
        self.noise = noise / self.scale
        self.times = [frame.index.to_numpy() for frame in frames]
        self.states = [self.standard(frame.interpolate("index").to_numpy()) for frame in frames]
        gaps = np.concatenate([np.diff(t) for t in self.times])
        self.dt, self.is_even = gaps.mean(), np.ptp(gaps) < 1e-9
        self.fit()

    def standard(self, x):
        return (x - self.centre) / self.scale

    def evenly_spaced(self):
        if self.is_even:
            return self.states
        return [
            np.transpose([np.interp(np.arange(t[0], t[-1], self.dt), t, column) for column in x.T])
            for t, x in zip(self.times, self.states, strict=True)
        ]

    def drift(self, x):
        return self.scale * self.rates(self.standard(x))

    def observations(self, past, dt, n_steps, rng):
        rows = list(np.tile(self.standard(past), (N_DRAWS, 1, 1)).swapaxes(0, 1))
        for _ in range(n_steps):
            rows.append(self.next_row(rows, dt, rng))
        future = self.observe(np.stack(rows[-n_steps:], axis=1), rng)
        return self.centre + self.scale * future.reshape(N_DRAWS, len(past), n_steps, -1)

    def observe(self, states, rng):
        """A model of the noisy rows has the noise in its steps already."""
        return states


class EquationPeer(Peer):
    """Has ``rates(x)`` and ``covariance(x)``, which are integrated here."""

    def flow(self, x, dt, kick=0.0):
        # The clipping keeps a cubic from overflowing far from the data.
        middle = np.clip(x + (dt * self.rates(x) + kick) / 2, -6, 6)
        return np.clip(x + dt * self.rates(middle) + kick, -6, 6)

    def next_row(self, rows, dt, rng):
        x, step = rows[-1], dt / SUBSTEPS
        for _ in range(SUBSTEPS):
            variances, axes = np.linalg.eigh(step * self.covariance(x))
            shocks = np.sqrt(np.maximum(variances, 0)) * rng.standard_normal(x.shape)
            x = self.flow(x, step, (axes @ shocks[..., None])[..., 0])
        return x

    def observe(self, states, rng):
        return states + self.noise * rng.standard_normal(states.shape)


class SFI(EquationPeer):
    """The noise-aware estimator with term selection. One state also gets a varying diffusion."""

    requires = "SFI"

    def fit(self):
        import jax

        jax.config.update("jax_enable_x64", True)
        from SFI import OverdampedLangevinInference, TrajectoryCollection
        from SFI.bases import monomials_up_to

        if self.is_even:
            data = TrajectoryCollection.from_arrays(X=np.stack(self.states, 1), dt=self.dt)
        else:
            parts = [
                TrajectoryCollection.from_arrays(X=x, t=t)
                for t, x in zip(self.times, self.states, strict=True)
            ]
            data = parts[0].concat(parts[1:])
        self.inference, self.has_diffusion_field = OverdampedLangevinInference(data), False
        self.estimate(lambda degree, rank: monomials_up_to(degree, dim=len(self.scale), rank=rank))

    def estimate(self, polynomials):
        self.inference.infer_force(polynomials(3, "vector"))
        self.inference.sparsify_force()
        if len(self.scale) == 1:
            self.inference.infer_diffusion(polynomials(2, "symmetric_matrix"))
            self.has_diffusion_field = True

    def rates(self, x):
        return np.asarray(self.inference.force_inferred(x))

    def covariance(self, x):
        if self.has_diffusion_field:
            return 2 * np.asarray(self.inference.diffusion_inferred(x))
        return 2 * np.asarray(self.inference.diffusion_average)


class ClosedFormSFI(SFI):
    def estimate(self, polynomials):
        self.inference.compute_diffusion_constant()
        self.inference.infer_force_linear(polynomials(3, "vector"))
        self.inference.sparsify_force()


class PySINDy(EquationPeer):
    """Sparse cubics. The derivative and the threshold are those that best predict four rows on."""

    requires = "pysindy"

    def fit(self):
        even, lead, candidates = self.evenly_spaced(), 4, []
        for rates in self.models(even):
            self.rates = rates
            candidates.append((self.squared_errors(even, lead).sum(), rates))
        self.rates = min(candidates, key=lambda candidate: candidate[0])[1]
        # PySINDy has no diffusion: it is what the observation noise leaves unexplained.
        excess = self.squared_errors(even, lead) - 2 * self.noise**2
        self.diffusion = np.diag(np.maximum(excess, 0) / (lead * self.dt))

    def models(self, even):
        import pysindy

        derivatives = [pysindy.FiniteDifference(order=1)] + [
            pysindy.SmoothedFiniteDifference(smoother_kws={"window_length": n}) for n in (7, 13, 21)
        ]
        for derivative, threshold in itertools.product(derivatives, THRESHOLDS):
            model = pysindy.SINDy(
                optimizer=pysindy.STLSQ(threshold=threshold),
                feature_library=pysindy.PolynomialLibrary(degree=3),
                differentiation_method=derivative,
            ).fit(even, t=self.dt)
            yield lambda x, model=model: np.asarray(model.predict(x))

    def squared_errors(self, sequences, lead):
        x = np.concatenate([rows[:-lead] for rows in sequences])
        for _ in range(lead):
            x = self.flow(x, self.dt)
        return np.mean((x - np.concatenate([rows[lead:] for rows in sequences])) ** 2, axis=0)

    def covariance(self, x):
        return self.diffusion


class WeakPySINDy(PySINDy):
    """The same on integrals against test functions, whose width is chosen with the threshold."""

    def models(self, even):
        import pysindy

        cubics = pysindy.PolynomialLibrary(degree=3).fit(even[0])
        np.random.seed(0)  # noqa: NPY002 (PySINDy places its windows with the global generator)
        for half_width in (2, 4, 8, 16):
            # A library is tied to one grid of times, so uneven sequences each need their own.
            libraries, features, slopes = {}, [], []
            for t, x in zip(self.times, self.states, strict=True):
                if t.tobytes() not in libraries:
                    libraries[t.tobytes()] = pysindy.WeakPDELibrary(
                        pysindy.PolynomialLibrary(degree=3),
                        spatiotemporal_grid=t,
                        H_xt=(half_width + 0.5) * self.dt,
                        K=2 * len(t),
                    )
                library = libraries[t.tobytes()]
                features.append(np.asarray(library.fit_transform(x)))
                slopes.append(library.convert_u_dot_integral(x))
            for threshold in THRESHOLDS:
                # The integrals are small, so the default ridge penalty would swamp them.
                optimizer = pysindy.STLSQ(threshold=threshold, alpha=1e-6)
                weights = optimizer.fit(np.vstack(features), np.vstack(slopes)).coef_.T
                yield lambda x, weights=weights: np.asarray(cubics.transform(x)) @ weights


class IncrementGP(Peer):
    """A Gaussian process per state from a row to its increment, on at most 800 rows."""

    requires = "sklearn"

    def fit(self):
        even = self.evenly_spaced()
        x = np.concatenate([rows[:-1] for rows in even])
        increments = np.concatenate([np.diff(rows, axis=0) for rows in even])
        chosen = np.random.default_rng(0).choice(len(x), min(len(x), 800), replace=False)
        self.sizes = increments.std(0)
        kernel = ConstantKernel() * RBF(np.ones(x.shape[1])) + WhiteKernel()
        self.models = [
            GaussianProcessRegressor(kernel).fit(x[chosen], target)
            for target in (increments[chosen] / self.sizes).T
        ]
        self.spread = self.sizes * np.sqrt([gp.kernel_.k2.noise_level for gp in self.models])

    def rates(self, x):
        return self.sizes * np.transpose([gp.predict(x) for gp in self.models]) / self.dt

    def next_row(self, rows, dt, rng):
        x = rows[-1]
        return x + dt * self.rates(x) + self.spread * rng.standard_normal(x.shape)


class VAR(Peer):
    """Least squares over all sequences, with the number of lags chosen by AIC."""

    requires = "numpy"
    drift = None

    def fit(self):
        even = self.evenly_spaced()
        rows = [
            np.concatenate([x[k : len(x) - MAX_LAG + k] for x in even]) for k in range(MAX_LAG + 1)
        ]
        target, best = rows.pop(), np.inf
        for n_lags in range(1, MAX_LAG + 1):
            design = self.design(rows, n_lags)
            weights = np.linalg.lstsq(design, target)[0]
            errors = target - design @ weights
            root = np.linalg.cholesky(errors.T @ errors / len(errors))
            aic = len(errors) * np.log(root.diagonal()).sum() + weights.size
            if aic < best:
                best, self.n_lags, self.weights, self.root = aic, n_lags, weights, root

    @staticmethod
    def design(rows, n_lags):
        return np.column_stack([np.ones(len(rows[-1])), *rows[-n_lags:]])

    def next_row(self, rows, dt, rng):
        mean = self.design(rows, self.n_lags) @ self.weights
        return mean + rng.standard_normal(mean.shape) @ self.root.T


PEERS = {
    "SFI": SFI,
    "SFI-closed-form": ClosedFormSFI,
    "PySINDy": PySINDy,
    "PySINDy-weak": WeakPySINDy,
    "GP": IncrementGP,
    "VAR": VAR,
}
