import numpy as np
import pytest
from numpy.testing import assert_allclose

from sksde import FixedPoint, GPSDERegressor
from sksde.datasets import DoubleWell, Pendulum, VanDerPol


@pytest.fixture(scope="module")
def double_well():
    return GPSDERegressor(random_state=0).fit(
        DoubleWell().sample(6, 1000, noise=0.05, random_state=0)
    )


def test_a_double_well_has_two_stable_points_and_one_between(double_well):
    points = double_well.fixed_points()
    assert [point.kind for point in points] == ["stable node", "unstable node", "stable node"]
    for point, state, slope in zip(points, [-1, 0, 1], [-2, 1, -2], strict=True):
        assert abs(point.state[0] - state) < 3 * point.std[0] < 0.3
        assert point.eigenvalues[0] == pytest.approx(slope, rel=0.3)
        assert_allclose(double_well.drift(point.state), 0, atol=1e-6)


def test_a_double_well_settles_on_the_boltzmann_distribution(double_well):
    x = np.linspace(-3, 3, 601)
    density = np.exp((x**2 - x**4 / 2) / DoubleWell().sigma ** 2)
    states = np.abs(double_well.stationary_distribution()[:, 0])
    for level in 0.5, 1, 1.3:
        expected = density[np.abs(x) < level].sum() / density.sum()
        assert np.mean(states < level) == pytest.approx(expected, abs=0.05)


def test_a_limit_cycle_surrounds_an_unstable_spiral():
    X = VanDerPol().sample(6, 200, noise=0.05, random_state=0)
    model = GPSDERegressor(random_state=0).fit(X)
    (point,) = model.fixed_points()
    assert point.kind == "unstable spiral"
    assert_allclose(point.eigenvalues, [0.5 + 0.866j, 0.5 - 0.866j], atol=0.2)
    assert_allclose(model.stationary_distribution().std(0), 2**0.5, rtol=0.1)


def test_a_model_of_order_two_rests_with_no_velocity():
    angles = [X.iloc[:, 0] for X in Pendulum().sample(4, 200, noise=0.02, random_state=0)]
    model = GPSDERegressor(order=2, random_state=0).fit(angles)
    point = min(model.fixed_points(), key=lambda point: abs(point.state[0]))
    assert point.kind == "stable spiral"
    assert point.eigenvalues[0].imag == pytest.approx(2, rel=0.1)
    assert_allclose(model.drift(point.state, velocity=0), 0, atol=1e-6)
    for call in lambda: model.drift(0.0), lambda: model.simulate(0.0, [0, 1]):
        with pytest.raises(ValueError, match="velocity=.*order=1"):
            call()
    assert model.simulate(0.0, [0, 0.1], velocity=1.0).paths[:, 1].mean() == pytest.approx(
        0.1, abs=0.01
    )


@pytest.mark.parametrize(
    ("eigenvalues", "kind"),
    [([1, -1], "saddle"), ([-1e-12 + 1j, -1e-12 - 1j], "centre"), ([-1, -2], "stable node")],
)
def test_kinds(eigenvalues, kind):
    point = FixedPoint(np.zeros(2), np.zeros(2), np.array(eigenvalues))
    assert (point.kind, point.stable) == (kind, kind.startswith("stable"))
