"""n_jobs changes nothing but the time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksde import GPSDERegressor
from sksde.datasets import VanDerPol

TRIALS = VanDerPol().sample(90, 40, noise=0.1, random_state=0)


@pytest.fixture(scope="module")
def model():
    return GPSDERegressor(random_state=0).fit(TRIALS[:6])


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("sksde._prediction.workers._WORK", 1000)


@pytest.mark.usefixtures("small_parts")
def test_forecasts_in_parts_are_the_same_on_any_number_of_workers(model):
    def answers(n_jobs):
        model.set_params(n_jobs=n_jobs)
        return model.forecast(5, TRIALS[0], 1500).samples, np.array(model.predict(TRIALS))

    alone, shared = answers(None), answers(2)
    assert_array_equal(alone[0], shared[0])
    assert_array_equal(alone[1], shared[1])
    assert len(np.unique(alone[0][:, 0, 0])) == 1500
    assert_allclose(alone[1][-1], model.predict(TRIALS[-1]), atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"candidates": "hidden", "n_hidden": 2}])
def test_candidates_fitted_side_by_side_give_the_same_average(options):
    series = np.random.default_rng(0).normal(size=80).cumsum()
    alone, shared = (
        GPSDERegressor(n_jobs=n, random_state=0, **options).fit(series) for n in (1, 2)
    )
    assert alone.candidate_weights_ == shared.candidate_weights_
    assert_array_equal(alone.forecast(5).samples, shared.forecast(5).samples)


def test_no_workers_at_all_are_refused():
    with pytest.raises(ValueError, match="n_jobs must not be 0"):
        GPSDERegressor(n_jobs=0).fit(TRIALS[0])
