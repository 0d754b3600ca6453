import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from linear_model import KnownRegressor
from numpy.testing import assert_allclose, assert_array_equal
from quick import quick
from sklearn.decomposition import PCA

from sksde import Forecast
from sksde.compose import TransformedStateRegressor
from sksde.datasets import Lorenz, VanDerPol
from sksde.plotting import (
    CalibrationDisplay,
    DriftDiffusionDisplay,
    PhasePortraitDisplay,
    ResidualDisplay,
)

NAMES = [r"$\cost in $", "_speed"]
TRIALS = [
    trial.set_axis(NAMES, axis=1)
    for trial in VanDerPol().sample(4, 80, noise=0.05, missing=0.05, random_state=0)
]


@pytest.fixture(scope="module")
def model():
    return quick().fit(TRIALS)


def normal(times, n_states=1, n_samples=200):
    draws = np.random.default_rng(0).standard_normal((n_samples, len(times), n_states))
    return Forecast(times, draws, draws)


def line(ax, label):
    (found,) = (line for line in ax.lines if line.get_label() == label)
    return found.get_data()


def test_the_fan_is_the_forecast(model):
    forecast = model.forecast(10, TRIALS[0].iloc[:70])
    display = forecast.plot(observed=TRIALS[0][NAMES[::-1]], levels=[0.8], n_paths=2)
    display.figure_.canvas.draw()
    ax, (lower, upper) = display.axes_[1], forecast.interval(0.8)
    assert_allclose(line(ax, "mean")[1], forecast.mean["_speed"])
    assert_allclose(line(ax, "past")[1], TRIALS[0]["_speed"].iloc[:70].dropna())
    assert_allclose(line(ax, "observed")[1], TRIALS[0]["_speed"].iloc[70:].dropna())
    edge = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose(np.unique(edge), np.unique([lower["_speed"], upper["_speed"]]))
    assert [ax.get_ylabel() for ax in display.axes_] == [r"\$\cost in \$", "_speed"]


@pytest.mark.parametrize(
    "index",
    [
        pd.period_range("2020-01", periods=6, freq="M"),
        pd.date_range("2020-03-28", periods=6, tz="Europe/Paris"),
        pd.to_timedelta(range(6), "h"),
    ],
)
@pytest.mark.parametrize("n_past", [3, 5])
def test_every_kind_of_time_is_drawn(index, n_past):
    display = normal(index[n_past:]).plot(observed=pd.Series(np.arange(6.0), index))
    display.figure_.canvas.draw()
    assert_array_equal(line(display.axes_[0], "observed")[0], line(display.axes_[0], "mean")[0])


@pytest.mark.parametrize("observed", [np.ones(13), np.ones(3), pd.Series(np.ones(13))])
def test_rows_without_times_line_up_with_the_forecast(observed):
    ax = normal(0.1 * np.arange(10, 13)).plot(observed=observed).axes_[0]
    assert_allclose(line(ax, "observed")[0], [1.0, 1.1, 1.2])


def test_what_cannot_be_drawn_is_refused(model):
    with pytest.raises(ValueError, match="no times"):
        normal(np.arange(10, 13)).plot(observed=np.ones(5))
    with pytest.raises(ValueError, match="Choose some with states="):
        normal(np.arange(3), n_states=13).plot()
    with pytest.raises(ValueError, match="ax must hold 2 axes"):
        normal(np.arange(3), n_states=2).plot(ax=plt.gca())
    with pytest.raises(ValueError, match="no state 'z'"):
        PhasePortraitDisplay.from_estimator(model, TRIALS, states=[0, "z"])


def test_the_portrait_holds_the_drift_in_the_chosen_plane(model):
    display = PhasePortraitDisplay.from_estimator(
        model, TRIALS, states=NAMES[::-1], n_grid=9, shading=["uncertainty", "diffusion"]
    )
    display.figure_.canvas.draw()
    point = [[display.y[2], display.x[6]]]
    drift, std = model.drift(point, return_std=True)
    assert_allclose(display.drift[2, 6], drift[0, ::-1], rtol=1e-5)
    assert display.uncertainty[2, 6] == pytest.approx(np.linalg.norm(std), rel=1e-5)
    assert display.diffusion[2, 6] ** 2 == pytest.approx(np.trace(model.diffusion(point)[0]))
    assert_allclose(line(display.axes_[1], "inducing points")[0], model.inducing_points_[:, 1])


def test_a_second_order_model_is_drawn_against_its_velocity():
    trials = VanDerPol(sigma=0.05).sample(2, 80, noise=0.02, random_state=0)
    positions = [trial["position"] for trial in trials]
    model = quick(order=2).fit(positions)
    display = PhasePortraitDisplay.from_estimator(model, positions, n_grid=9)
    assert display.axes_[0].get_ylabel() == "velocity of position"
    assert_allclose(display.drift[:, 0, 0], display.y)
    assert np.corrcoef(display.points[:, 1], pd.concat(trials)["velocity"])[0, 1] > 0.98
    curves = DriftDiffusionDisplay.from_estimator(model, positions)
    assert_allclose(curves.drift, model.drift(curves.x, velocity=0)[:, 0])


def test_a_transformed_model_is_drawn_in_its_own_space():
    trials = Lorenz().sample(2, 50, noise=0.5, random_state=0)
    model = TransformedStateRegressor(quick(), PCA(2)).fit(trials)
    assert PhasePortraitDisplay.from_estimator(model, trials, n_grid=5).names == ["pca0", "pca1"]
    assert ResidualDisplay.from_estimator(model, trials).names == ["pca0", "pca1"]


def test_curves_cut_through_the_medians(model):
    display = DriftDiffusionDisplay.from_estimator(model, TRIALS, state="_speed")
    points = np.c_[np.full(200, pd.concat(TRIALS)[NAMES[0]].median()), display.x]
    assert_allclose(line(display.axes_[0], "estimate")[1], model.drift(points)[:, 1])
    assert_allclose(line(display.axes_[1], "estimate")[1], model.diffusion(points)[:, 1, 1])


@pytest.mark.parametrize(("spread", "inside"), [(1, 0.9), (2, 0.59)])
def test_calibration_tells_honest_from_overconfident(spread, inside):
    y = spread * np.random.default_rng(1).standard_normal(2000)
    display = CalibrationDisplay.from_forecasts(y, normal(np.arange(2000)))
    assert np.interp(0.9, *display.axes_[0].lines[0].get_data()) == pytest.approx(inside, abs=0.03)


def test_calibration_leaves_out_the_context(model):
    display = CalibrationDisplay.from_estimator(model, TRIALS)
    display.figure_.canvas.draw()
    assert np.isfinite(display.ranks).sum() == np.isfinite(np.array(TRIALS)[:, 1:]).sum()
    assert display.axes_[0].get_legend().get_texts()[1].get_text() == "_speed"


def test_residuals_are_the_estimators(model):
    display = ResidualDisplay.from_estimator(model, TRIALS)
    display.figure_.canvas.draw()
    assert_allclose(display.residuals, pd.concat(model.residuals(TRIALS)))


def test_autocorrelation_does_not_cross_sequences():
    errors = np.tile([1.0, -1, 1, -1, -1, 1, -1, 1], 5)[:, None]
    display = ResidualDisplay(
        residuals=errors, times=pd.RangeIndex(40), sequence=np.arange(40) // 4, names=["x"]
    ).plot()
    assert_allclose(display.axes_[2].lines[0].get_ydata(), [-1, 1])


@pytest.mark.filterwarnings("ignore:.*Period.*:FutureWarning")  # pandas' own, for business days
@pytest.mark.filterwarnings("ignore:This axis already has a converter")
@pytest.mark.parametrize("pandas_first", [True, False])
@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020", periods=9, freq="ME"),
        pd.date_range("2020", periods=9, freq="B"),
        pd.date_range("2020", periods=9, freq="15min", tz="Asia/Tokyo"),
        pd.date_range("2020", periods=12, tz="Asia/Tokyo").delete([1, 2, 5]),
        pd.period_range("2020", periods=9, freq="Q"),
    ],
)
def test_pandas_and_a_forecast_share_their_dates(index, pandas_first):
    ax, series = plt.gca(), pd.Series(np.arange(9.0), index, name="series")
    draw = [lambda: series.plot(ax=ax), lambda: normal(index[6:]).plot(ax=ax, observed=series)]
    for step in draw if pandas_first else draw[::-1]:
        step()
    x = {own.get_label(): own.get_xydata()[:, 0] for own in ax.lines}
    assert_allclose(np.r_[x["past"], x["mean"]], x["series"], rtol=1e-12)
    ax.figure.canvas.draw()
    assert "197" not in "".join(tick.get_text() for tick in ax.get_xticklabels())


def test_a_finer_forecast_on_pandas_axes_is_in_view():
    ax = pd.Series(1.0, pd.date_range("2020-01-01", periods=5)).plot()
    normal(pd.date_range("2020-01-05 06:00", periods=8, freq="6h")).plot(ax=ax)
    last = ax.lines[0].get_xydata()[-1, 0]
    assert_allclose(line(ax, "mean")[0] - last, np.arange(1, 9) / 4)
    assert ax.get_xlim()[1] == last + 2


def test_curves_hold_a_category_at_its_commonest_level():
    X = pd.DataFrame({"x": np.sin(range(7)), "arm": list("aabbccc"), "u": [0, 0, 0, 2, 3, 4, 90]})
    model = KnownRegressor(controls=["arm", "u"]).fit(X)
    display = DriftDiffusionDisplay.from_estimator(model, X)
    assert_allclose(display.drift, model.drift(display.x, controls=["c", 2])[:, 0])
