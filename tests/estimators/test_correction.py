"""A known equation with a learned correction, on springs whose missing term is known."""

import numpy as np
import pandas as pd
import pytest
from equations import oscillator, reverting, simulate
from numpy.testing import assert_allclose

from sksde import ParametricSDERegressor
from sksde.datasets import load_tbill
from sksde.plotting import CorrectionDisplay


def spring(t, x, bend):
    return [x[1], -x[0] - 0.2 * x[1] - bend * np.sin(2 * x[0])]


def corrected(equation=oscillator, theta0=(1, 1), **options):
    return ParametricSDERegressor(equation, theta0, correction=True, random_state=0, **options)


@pytest.fixture(scope="module")
def swings():
    return simulate(spring, 0.5, [0.05, 0.6], [2, 0], 0.1, 400, 0.03, count=8)


@pytest.fixture(scope="module")
def bent(swings):
    return corrected(dt=0.1).fit(swings)


def test_the_missing_term_is_learned_with_honest_errors(swings, bent):
    x, plain = np.vstack(swings), ParametricSDERegressor(oscillator, [1, 1], dt=0.1).fit(swings)
    (drift, std), truth = bent.drift(x, return_std=True), spring(0, x.T, 0.5)[1]
    errors = drift[:, 1] - truth
    assert errors.std() < 0.4 * (plain.drift(x)[:, 1] - truth).std()
    assert np.mean(np.abs(errors) < 2 * std[:, 1]) > 0.9 and bent.aic_ < plain.aic_ - 50
    written = np.transpose(oscillator(0, x.T, bent.theta_))
    assert_allclose(bent.drift_correction(x), drift - written, atol=1e-9)
    with pytest.raises(ValueError, match="without a correction"):
        plain.drift_correction(x)
    with pytest.raises(ValueError, match="cannot be used with correction"):
        bent.summary(method="profile")


def test_the_plot_marks_where_the_equation_is_wrong(swings, bent):
    def marked(panel):
        (line,) = (own for own in panel.lines if own.get_label() == "equation is wrong")
        return np.isfinite(line.get_ydata()).mean()

    axes = CorrectionDisplay.from_estimator(bent, swings).axes_
    assert marked(axes[1, 0]) > 0.2 and marked(axes[0, 0]) == marked(axes[0, 1]) == 0


@pytest.mark.parametrize("noise", [0.1, 0.03, 0.003])
@pytest.mark.parametrize("bend", [0, 0.5])
def test_an_ordinary_equation_is_corrected_and_stays_ordinary(bend, noise):
    (x,) = simulate(spring, bend, 0, [2, 0], 0.1, 200)
    y = x + np.random.default_rng(1).normal(0, noise, x.shape)
    model = corrected(dt=0.1, diffusion_type="none").fit(y)
    assert (model.drift(x)[:, 1] - spring(0, x.T, bend)[1]).std() < 0.05
    assert np.abs(model.simulate(x[0], np.arange(50) / 10).mean - x[:50]).max() < 0.2
    assert not model.diffusion_.any()
    if not bend:
        assert_allclose(model.theta_, [1, 0.2], atol=0.03)


def test_a_parameter_that_the_correction_could_replace_does_not_wander():
    rates = load_tbill()
    model = corrected(reverting, [0.1, 5]).fit(rates)
    assert model.converged_ and 2 < model.theta_[1] < 8
    assert np.abs(model.forecast(20).paths).max() < 2 * rates.max()


def test_rows_far_apart_are_bridged_and_a_stiff_equation_is_refused():
    y = 3 + np.random.default_rng(0).normal(size=40)
    options = {"theta0": [1], "noise": 0.1, "dt": 1.0}
    model = corrected(lambda t, x, level: 6 * (level - x), **options).fit(pd.Series(y))
    assert_allclose(model.fixed_points()[0].state, y.mean(), atol=0.2)
    with pytest.raises(ValueError, match="moves far faster"):
        corrected(lambda t, x, level: 1e4 * (level - x), **options).fit(y)
