"""The API pages, as docs/conf.py puts them together, list what an estimator takes and has."""

import inspect
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from quick import quick
from sklearn.preprocessing import StandardScaler

import sksde
from sksde.compose import TransformedStateRegressor

CONF = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "conf.py"))
X = pd.DataFrame(
    {"x": np.exp(-np.arange(30) / 10) + np.random.default_rng(0).normal(0, 0.02, 30)},
    pd.date_range("2020", periods=30),
)


def decay(t, x, rate):
    return -rate * x


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        quick(),
        sksde.GPODERegressor(method="evidence", order=1),
        sksde.ParametricSDERegressor(decay, [0.2]),
        sksde.MaRSRegressor(decay, [0.2], max_iter=2),
        sksde.AReSRegressor(decay, [0.2], max_iter=2),
        TransformedStateRegressor(quick(), StandardScaler()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_parameter_and_fitted_attribute_is_listed_once(model):
    lines = inspect.getdoc(type(model)).split("\n")
    CONF["add_shared_entries"](None, "class", "", type(model), None, lines)

    def listed(title):
        heads = re.findall(r"^\w[\w, ]*\w", CONF["section"]("\n".join(lines), title)[1], re.M)
        return [name for head in heads for name in head.split(", ")]

    assert sorted(listed("Parameters")) == sorted(model.get_params(deep=False))
    fitted = [name for name in vars(model.fit(X)) if name[-1] == "_" and name[0] != "_"]
    assert [name for name in fitted if listed("Attributes").count(name) != 1] == []
