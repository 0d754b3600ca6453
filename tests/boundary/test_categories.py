import numpy as np
import pandas as pd
import polars as pl
import pytest
from linear_model import KnownRegressor
from numpy.testing import assert_allclose, assert_array_equal

ARMS = ["low", "none", "high", None, "low", "none"]
TABLE = pd.DataFrame({"x": [1, 3, 2, 5, 4, 1], "arm": ARMS, "weight": 0.5 * np.arange(6)})
ORDER = ["none", "low", "high"]


def fitted(X=TABLE, controls=("arm", "weight")):
    return KnownRegressor(sigma=1e-4, controls=controls).fit(X)


@pytest.mark.parametrize(
    "X",
    [
        TABLE,
        TABLE.astype({"arm": "string"}),
        TABLE.convert_dtypes(dtype_backend="pyarrow"),
        TABLE.assign(arm=[" low", "none ", "high", "", "low", "none"]),
        pl.DataFrame(TABLE.assign(arm=0).to_dict("list") | {"arm": ARMS}),
    ],
)
def test_text_is_coded_against_its_first_level_and_holds_over_gaps(X):
    model = fitted(X)
    assert model.control_names_ == ["arm[low]", "arm[none]", "weight"]
    assert_array_equal(model.seen_.controls.T[:2], [[1, 0, 0, 0, 1, 0], [0, 1, 0, 0, 0, 1]])
    assert list(model.predict(X)["arm"][:3]) == list(X["arm"][:3])


@pytest.mark.parametrize(
    "X",
    [
        TABLE.assign(arm=pd.Categorical(ARMS, ORDER)),
        TABLE.assign(arm=pd.Categorical(["low"] * 6, ORDER)),
        pl.from_pandas(TABLE).cast({"arm": pl.Enum(ORDER)}),
    ],
)
def test_declared_levels_keep_their_order(X):
    assert fitted(X).control_names_ == ["arm[low]", "arm[high]", "weight"]


def test_levels_are_pooled_over_sequences_in_any_order():
    X = [TABLE.assign(arm=pd.Categorical([level] * 6)) for level in (20, 3, 100)]
    for given in X, X[::-1]:
        assert fitted(given).control_names_ == ["arm[20]", "arm[100]", "weight"]


def test_an_array_may_hold_categories():
    model = fitted(TABLE.to_numpy(), [1, 2])
    assert model.control_names_ == ["u0[low]", "u0[none]", "u1"]
    assert_array_equal(model.seen_.controls, fitted().seen_.controls)


def test_numbers_as_text_and_flags_stay_numbers():
    model = fitted(TABLE.assign(arm=list("121212"), weight=TABLE.x > 2))
    assert model.control_names_ == ["arm", "weight"]


@pytest.mark.parametrize(
    "controls",
    [
        {"weight": 2, "arm": "low"},
        ["low", 2],
        [["low", 2]] * 2,
        pd.Series({"weight": 2, "arm": "low"}),
        pd.DataFrame({"weight": 2, "arm": "low"}, [30.0, 60.0]),
    ],
)
def test_future_controls_are_categories_too(controls):
    assert_allclose(fitted().forecast([30, 60], controls=controls).paths[:, 1], 3, atol=0.01)


def test_each_sequence_may_have_its_own_category():
    model = fitted([TABLE[["x", "arm"]]] * 2, "arm")
    forecasts = model.forecast([30, 60], controls=[{"arm": "high"}, {"arm": "low"}])
    assert_allclose([own.paths[0, 1, 0] for own in forecasts], [0, 1], atol=0.01)
    assert model.drift(0, controls="none").item() == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fitted().predict(TABLE.assign(arm="mid")), "'arm' of X has the category 'mid'"),
        (lambda: fitted().forecast(1, controls=["mid", 1]), "category 'mid'"),
        (lambda: fitted(TABLE.assign(weight=[*"12345", "n/a"])), "mixes numbers .* 'n/a'"),
        (lambda: fitted([TABLE.assign(arm=f"{k},5") for k in range(60)]), "60 categories"),
    ],
)
def test_bad_categories_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
