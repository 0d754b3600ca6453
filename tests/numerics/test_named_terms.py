"""Named terms and harmonics among the monomials, and formulas as text."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from truth import jacobian

from sksde._boundary.formulas import as_sympy, as_text, read_formula
from sksde._numerics import shapes
from sksde._numerics.box import Box
from sksde._numerics.formula import call, variable
from sksde._numerics.harmonics import Harmonics
from sksde._numerics.monomials import Monomials, extra
from sksde._numerics.named_terms import NamedTerm

TERMS = [
    NamedTerm(shapes.sine, (0, 2), np.array([1.0, -2.0, 0.3]), 1),
    NamedTerm(shapes.logistic, (1,), np.array([2.0, 0.5, 0.4]), 1, multiplier=0),
    NamedTerm(shapes.Exponential(0.5, -1), (1,), np.array([-0.5]), 1),
    NamedTerm(shapes.Hyperbola(-0.5, 1), (0,), np.array([0.1]), 1),
    NamedTerm(shapes.Logarithm(-0.5, 1), (0,), np.array([0.1]), 1),
    NamedTerm(shapes.Hill(-1.0), (1,), np.array([0.2, 0.5]), 1),
    NamedTerm(shapes.Written(call("sqrt", variable(1)), 0.1), (1,), np.zeros(0), 1),
]


def test_slopes_agree_with_differences():
    harmonics = Harmonics.of(np.array([0.7, 1.3]), 2, (1, -1))
    plain = Monomials.of([(), (0, 2), (extra(0),), (1, extra(3)), (2, 2, extra(9))], harmonics)
    box = Box(-np.ones((3, 1)), np.ones((3, 1)))
    monomials = Monomials(plain.factors, box, harmonics).with_terms(TERMS)
    x = np.random.default_rng(0).normal(size=(3, 40))
    slopes = jacobian(lambda x: monomials(x.T).T, x.T).T[:2]
    assert monomials.gradient(x, monomials(x), 2) == pytest.approx(slopes, abs=1e-4)
    weights = np.random.default_rng(1).normal(size=slopes.shape[1:])
    pulled = monomials.pull_back(x, monomials(x), weights, 2)
    assert pulled == pytest.approx((slopes * weights).sum(1), abs=1e-3)
    assert list(monomials.degrees[:6]) == [0, 2, 1, 2, 4, 4]


@pytest.mark.parametrize("term", TERMS[:-1])
def test_steps_in_the_constants_find_the_truth(term):
    x = np.random.default_rng(0).normal(size=(3, 200))
    guess = NamedTerm(term.shape, term.columns, term.constants + 0.2, 1, term.multiplier)
    for _ in range(8):
        guess = guess.stepped(np.linalg.lstsq(guess(x).T, -2 * term(x)[0], rcond=None)[0])
    assert guess.constants == pytest.approx(term.constants, abs=1e-6)


SOURCES = st.recursive(
    st.sampled_from(["x", "y", "2", "0.5", "1"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner)
        | st.builds("({} / (3 + {}**2))".format, inner, inner)
        | st.builds("{}({})".format, st.sampled_from(["-", "sin", "abs"]), inner)
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(SOURCES)
def test_a_formula_means_the_same_as_numbers_text_and_sympy(source):
    at = {"x": 0.7, "y": -1.3}
    truth = eval(source, {"sin": np.sin, **at})
    formula = read_formula(source, {name: variable(name) for name in at})
    assert formula.evaluate({variable(n): v for n, v in at.items()}) == pytest.approx(truth)
    assert float(as_sympy(formula).subs(at)) == pytest.approx(truth)
    text = as_text(formula).replace(" + ", "+").replace(" - ", "-").replace(" ", "*")
    assert float(sympy.sympify(text).subs(at)) == pytest.approx(truth)
