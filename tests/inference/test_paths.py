import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sksde import GPODERegressor, GPSDERegressor
from sksde._fitting import paths
from sksde._fitting.evidence import Settings, fit_evidence
from sksde._fitting.paths import matching
from sksde._fitting.paths.segments import N_FOLDS, Segments
from sksde._fitting.paths.trial import Trial
from sksde._model.units import Units
from sksde._numerics.sequences import Sequences
from sksde.datasets import Lorenz, VanDerPol

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def gait(n_sequences, n_rows, seed):
    """A cycle with a tempo and a posture of its own in each sequence, and smooth wobbles."""
    rng, t = np.random.default_rng(seed), 0.1 * np.arange(n_rows)
    sequences = []
    for _ in range(n_sequences):
        phase = rng.uniform(0, 2 * np.pi) + rng.normal(1, 0.015) * t
        cycle = np.column_stack([np.cos(phase), np.sin(phase), np.sin(2 * phase + 1)])
        waves = np.sin(rng.uniform(0.5, 8, (12, 3)) * t[:, None, None] + rng.uniform(0, 7, (12, 3)))
        sequences.append(cycle + rng.normal(0, 0.04, 3) + 0.025 * waves.sum(1))
    return sequences


def standard(sequences):
    frames = [pd.DataFrame(each) for each in sequences]
    data = Sequences.join([f.index.to_numpy(float) for f in frames], [f.to_numpy() for f in frames])
    return Units.of(data).standardise(data)


def error_and_coverage(model, sequences):
    forecasts = model.predict_distribution(sequences, n_samples=100)
    samples, truth = np.stack([f.samples for f in forecasts], 1), np.array(sequences)
    low, high = np.quantile(samples, [0.05, 0.95], axis=0)
    return np.sqrt(np.mean((samples.mean(0) - truth) ** 2)), np.mean((low < truth) & (truth < high))


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(matching, "_ITERATIONS", 12)


@pytest.mark.parametrize("kind", [GPSDERegressor, GPODERegressor])
def test_a_cycle_with_coloured_noise_is_forecast_for_several_turns_with_honest_intervals(kind):
    model = kind(random_state=0).fit(gait(6, 150, 0))
    # An ODE's paths do not spread, so its intervals hold only as far as its training windows.
    error, coverage = error_and_coverage(model, gait(12, 200 if kind is GPSDERegressor else 120, 1))
    assert model.method_ == "paths" and model.candidate_weights_["equation"] == 1
    assert error < 0.27  # the marginal mean has 0.71, and the true mean cycle about 0.2
    assert 0.8 < coverage < 0.99


def test_a_true_sde_never_reaches_stage_2(monkeypatch):
    monkeypatch.setattr(paths, "match_paths", None)
    data = VanDerPol(sigma=0.3).sample(4, 150, dt=0.1, noise=0.1, random_state=0)
    assert GPSDERegressor().fit(data).method_ == "evidence"


def test_stage_2_is_dropped_where_held_out_windows_do_not_improve():
    data = standard(Lorenz(sigma=1.0).sample(3, 250, dt=0.02, noise=0.3, random_state=0))
    fit = fit_evidence(data, Settings(), str)
    assert not paths.match_paths(fit, 0, str, coloured=False, always=False).wins


def test_only_coloured_noise_is_taken_for_it():
    assert paths.has_coloured_noise(standard(gait(6, 150, 0)), Settings())
    blurred = gait(6, 150, 0) + np.random.default_rng(0).normal(0, 0.03, (6, 150, 3))
    assert paths.has_coloured_noise(standard(blurred), Settings())
    for sigma, noise in [(0.0, 0.0), (2.0, 0.0), (2.0, 1.0), (0.0, 0.2)]:
        data = Lorenz(sigma=sigma).sample(3, 300, dt=0.02, noise=noise, random_state=0)
        assert not paths.has_coloured_noise(standard(data), Settings())
    assert not paths.has_coloured_noise(
        standard([each[:, :1] for each in gait(6, 150, 0)]), Settings()
    )


def test_an_ode_fitted_to_an_sde_still_has_honest_intervals():
    train, test = (
        VanDerPol(sigma=0.4).sample(n, length, dt=0.1, noise=0.05, random_state=n)
        for n, length in [(6, 150), (30, 70)]
    )
    model = GPODERegressor(method="evidence", random_state=0).fit(train)
    assert 0.8 < error_and_coverage(model, test)[1] < 0.99


def test_no_window_of_one_fold_reaches_a_row_of_another():
    data = standard(VanDerPol().sample(1, 200, dt=0.1, noise=0.1, irregular=True, random_state=0))
    segments = Segments.of(fit_evidence(data, Settings(max_iter=3), str))
    reached = []
    for fold in range(N_FOLDS):
        values = segments.targets(segments.starts_in(fold), segments.horizon)
        reached.append(set(values[~np.isnan(values)]))
    assert min(map(len, reached)) > 40
    assert len(set.union(*reached)) == sum(map(len, reached))


def test_the_misfit_is_the_variance_that_forecasts_lack():
    errors = np.random.default_rng(0).normal(0, [2.0, 0.5], (200, 100, 2))
    trial = Trial(errors, np.ones_like(errors), np.arange(100), np.zeros(100))
    assert_allclose(trial.misfit, [3, 0], atol=0.15)


def test_better_forecasts_beat_worse_ones_despite_one_wild_block():
    rng = np.random.default_rng(0)

    def trial(spread):
        errors = rng.normal(0, spread, (10, 12, 1))
        return Trial(errors, np.full_like(errors, spread**2), np.arange(12), np.zeros(12))

    good, bad = trial(0.5), trial(1)
    good.errors[:, 0] *= 15
    assert good.beats(bad) and not bad.beats(good)


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "matern"},
        {"kernel": "spectral_mixture"},
        {"kernel": "divergence_free"},
        {"kernel": "curl_free"},
        {"order": 2},
        {"period": 3.0},
        {"time_lengthscale": 5.0},
        {"diffusion_lengthscale": 2.0, "diffusion_type": "scalar"},
        {"controls": ["push"]},
    ],
    ids=lambda options: str(*list(options.items())[:1]),
)
def test_every_kind_of_model_keeps_its_skill_on_irregular_gappy_data(options, brief):
    data = VanDerPol(sigma=0.2).sample(
        3, 70, dt=0.15, noise=0.05, irregular=True, missing=0.1, random_state=0
    )
    if "order" in options:
        data = [each[["position"]] for each in data]
    if "controls" in options:
        data = [each.assign(push=np.sign(np.sin(each.index))) for each in data]
    first, second = (
        GPSDERegressor(method=method, max_iter=4, n_paths=30, random_state=0, **options).fit(data)
        for method in ("evidence", "paths")
    )
    assert second.method_ == "paths"
    assert second.score(data) > first.score(data) - 0.25


def test_stage_2_does_not_depend_on_units(brief):
    data = gait(4, 80, 0)
    plain = GPSDERegressor(method="paths", random_state=0).fit(data)
    scaled = GPSDERegressor(method="paths", dt=1e-3, random_state=0).fit([x * 1e5 for x in data])
    assert_allclose(scaled.predict(data[0] * 1e5) / 1e5, plain.predict(data[0]), atol=0.01)


def test_too_few_rows_for_folds_are_refused():
    with pytest.raises(ValueError, match="too few"):
        GPSDERegressor(method="paths").fit(np.array([[0.0], [1.0], [0.3], [0.9], [0.2]]))
