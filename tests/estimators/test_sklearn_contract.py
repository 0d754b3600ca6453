import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sksde import GPODERegressor, GPSDERegressor
from sksde.datasets import OrnsteinUhlenbeck, VanDerPol

QUICK = {"lengthscale": 2.0, "method": "evidence", "order": 1, "random_state": 0}
TRIALS = VanDerPol().sample(4, 60, noise=0.05, random_state=0)
SERIES = OrnsteinUhlenbeck().sample(1, 200, noise=0.05, random_state=0)[0]


class IgnoresTarget:
    """The checks pass a table and a target. Here the table is one sequence, and y is left out."""

    def fit(self, X, y=None):
        return super().fit(X)

    def score(self, X, y=None):
        return super().score(X)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.estimator_type = tags.regressor_tags = None
        return tags


class SDEOnTables(IgnoresTarget, GPSDERegressor):
    pass


class ODEOnTables(IgnoresTarget, GPODERegressor):
    pass


CANNOT_HOLD = {
    "check_methods_sample_order_invariance": "The order of a sequence's rows is its time.",
    "check_methods_subset_invariance": "Each row is forecast from the first row of its sequence.",
    "check_fit1d": "A 1-D array is a sequence of one state.",
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [kind(n_inducing=4, n_paths=4, max_iter=5, **QUICK) for kind in (SDEOnTables, ODEOnTables)],
    expected_failed_checks=lambda estimator: CANNOT_HOLD,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted():
    return GPSDERegressor(random_state=0).fit(TRIALS)


def test_pickle_and_joblib_keep_every_forecast(fitted, tmp_path):
    joblib.dump(fitted, tmp_path / "model")
    for loaded in pickle.loads(pickle.dumps(fitted)), joblib.load(tmp_path / "model", "r"):
        assert_array_equal(loaded.forecast(5)[0].samples, fitted.forecast(5)[0].samples)
        assert_array_equal(loaded.predict(TRIALS[0]), fitted.predict(TRIALS[0]))


def test_a_fitted_model_does_not_carry_its_rows():
    long = OrnsteinUhlenbeck().sample(1, 4000, noise=0.05, irregular=True, random_state=0)[0]
    assert len(pickle.dumps(GPSDERegressor(**QUICK).fit(long))) < 8 * len(long)


def test_a_clone_is_unfitted_and_fits_alike(fitted):
    twin = clone(fitted)
    assert not hasattr(twin, "noise_")
    assert_array_equal(twin.fit(TRIALS).predict(TRIALS[0]), fitted.predict(TRIALS[0]))


@pytest.mark.parametrize("was_fitted", [False, True])
def test_ctrl_c_leaves_the_estimator_as_it_was(was_fitted, monkeypatch):
    model = GPSDERegressor(verbose=1, **QUICK)
    before = dict(vars(model.fit(SERIES) if was_fitted else model))

    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr("tqdm.auto.tqdm.update", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(TRIALS)
    assert vars(model).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(model).items())


@pytest.mark.parametrize(
    ("X", "cv"), [(TRIALS, 2), (SERIES, TimeSeriesSplit(2)), (SERIES, KFold(3))]
)
def test_cross_validation_needs_no_scorer_and_no_target(X, cv):
    scores = cross_val_score(GPSDERegressor(**QUICK), X, cv=cv, error_score="raise")
    assert ((scores > -0.5) & (scores < 1)).all()


def test_a_search_gives_the_same_scores_in_parallel():
    search = GridSearchCV(GPSDERegressor(**QUICK), {"lengthscale": [1e3, 2]}, cv=2)
    scores = search.fit(TRIALS).cv_results_["mean_test_score"]
    assert_allclose(search.set_params(n_jobs=2).fit(TRIALS).cv_results_["mean_test_score"], scores)
    assert scores.min() > 0
    assert len(search.predict(TRIALS)) == 4


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_passes_sequences_on(routing):
    doubled = FunctionTransformer(lambda X: [2 * sequence for sequence in X])
    with config_context(enable_metadata_routing=routing):
        score = make_pipeline(doubled, GPSDERegressor(**QUICK)).fit(TRIALS).score(TRIALS)
    assert score == pytest.approx(GPSDERegressor(**QUICK).fit(TRIALS).score(TRIALS))


def test_with_y_stock_scorers_and_wrappers_work():
    t, y = TRIALS[0].index.to_numpy()[:, None], TRIALS[0].to_numpy()
    pipeline = make_pipeline(StandardScaler(), GPSDERegressor(**QUICK))
    model = TransformedTargetRegressor(pipeline, transformer=StandardScaler())
    folds = KFold(3, shuffle=True, random_state=0)
    errors = -cross_val_score(model, t, y, cv=folds, scoring="neg_root_mean_squared_error")
    assert errors.max() < 0.25 * np.std(y)
