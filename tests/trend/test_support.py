import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.random import default_rng
from numpy.testing import assert_array_equal

from sksde._model.support import Support

NORMAL = default_rng(0).normal(size=300)
# Each with whether it is nonnegative, is whole and has a floor of zeros.
KINDS = {
    "signed": (NORMAL, (False, False, False)),
    "signed and whole": (np.rint(3 + 2 * NORMAL), (False, False, False)),
    "ratings from -1": (np.rint(1 + NORMAL).clip(-1), (False, False, False)),
    "barely signed": (NORMAL - np.sort(NORMAL)[2], (False, False, False)),
    "positive by chance": (5 + NORMAL, (False, False, False)),
    "falling line": (np.linspace(20, 5, 40), (False, False, False)),
    "line from zero": (np.linspace(0, 5, 40), (False, False, False)),
    "constant": (np.full(9, 2.5), (False, False, False)),
    "lognormal": (np.exp(NORMAL), (True, False, False)),
    "decay": (3 * np.exp(-0.3 * np.arange(12)), (True, False, False)),
    "rain": (NORMAL.clip(0), (True, False, True)),
    "rare counts": (default_rng(0).poisson(0.3, 300), (True, True, True)),
    "large counts": (default_rng(0).poisson(300, 300), (True, True, False)),
    "all zero": (np.zeros(9), (True, True, False)),
    "unseen": (np.full(9, np.nan), (False, False, False)),
}


def kind(column):
    support = Support.of(np.asarray(column, float)[:, None])
    return support.nonnegative[0], support.whole[0], support.has_zeros[0]


@pytest.mark.parametrize("name", KINDS)
def test_kinds(name):
    column, expected = KINDS[name]
    assert kind(np.r_[column, np.nan]) == expected


@pytest.mark.parametrize("code", [[-999], [-999] * 20, [-9] * 3, [-999, -9999]])
@pytest.mark.parametrize("name", ["signed", "lognormal", "rain", "rare counts", "large counts"])
def test_codes_for_missing_values_do_not_change_the_kind(name, code):
    column, expected = KINDS[name]
    assert kind(np.r_[code, column]) == expected


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.sampled_from(["signed", "positive by chance", "lognormal", "rain"]), st.floats(-9, 9))
def test_the_unit_does_not_matter(name, exponent):
    column, expected = KINDS[name]
    assert kind(column * 10**exponent) == expected


def test_samples_are_held_to_their_kind():
    support = Support.of(np.c_[NORMAL, KINDS["rain"][0], KINDS["rare counts"][0]])
    samples = np.array([[[-1.4, -1.4, -1.4], [1.6, 1.6, 1.6]]])
    assert_array_equal(support.hold(samples), [[[-1.4, 0, 0], [1.6, 1.6, 2]]])
    assert_array_equal(support.hold(samples, noisy=False), [[[-1.4, 0, 0], [1.6, 1.6, 1.6]]])
    assert samples[0, 0, 2] == -1.4
