import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sksde import GPSDERegressor
from sksde.plotting import DecompositionDisplay

STEPS = np.arange(21)
SEASON = np.array([3.0, -1, 0, -2])[STEPS % 4]
X = pd.DataFrame(
    np.random.default_rng(0).normal(np.c_[20 + STEPS + SEASON, 50 - STEPS], 0.05),
    pd.Index(1900 + STEPS, name="year"),
    ["$up$", "down"],
)


@pytest.fixture(scope="module")
def model():
    return GPSDERegressor(candidates="trend", period=4).fit(X)


def test_the_panels_show_the_true_parts_over_whole_years(model):
    axes = DecompositionDisplay.from_estimator(model, X).axes_
    assert [ax.get_ylabel() for ax in axes[:, 0]] == ["trend", "season 4", "rest"]
    assert [ax.get_title() for ax in axes[0]] == [r"\$up\$", "down"]
    trend, season, rest = (ax.lines[-1].get_ydata() for ax in axes[:, 0])
    assert_allclose(trend, 20 + STEPS, atol=0.5)
    assert_allclose(season, SEASON, atol=0.5)
    assert_allclose(trend + season + rest, X["$up$"])
    assert not (axes[-1, 0].get_xticks() % 1).any()


def test_a_value_between_two_gaps_gets_a_dot(model):
    gappy = X.copy()
    gappy.iloc[[4, 6]] = np.nan
    data = DecompositionDisplay.from_estimator(model, gappy, states="down").axes_[0, 0].lines[0]
    assert np.flatnonzero(data.get_markevery()).tolist() == [5]


def test_several_sequences_are_refused(model):
    with pytest.raises(ValueError, match="one sequence"):
        DecompositionDisplay.from_estimator(model, [X, X])
