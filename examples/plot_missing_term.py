"""
Find what an equation misses
============================

A pendulum swings too far for the linear spring that we take it for. A correction learns the rest,
and shows where the equation is wrong: at wide angles, and not in the friction.
"""

import matplotlib.pyplot as plt

from sksde import ParametricSDERegressor
from sksde.datasets import Pendulum
from sksde.plotting import CorrectionDisplay

swings = Pendulum().sample(6, 150, noise=0.05, random_state=0)


def spring(t, x, stiffness, friction):
    return [x[1], -stiffness * x[0] - friction * x[1]]


model = ParametricSDERegressor(spring, [1, 0.1], correction=True, random_state=0).fit(swings)
plain = ParametricSDERegressor(spring, [1, 0.1]).fit(swings)
print(f"AIC {plain.aic_:.0f} without the correction, and {model.aic_:.0f} with it")

CorrectionDisplay.from_estimator(model, swings)
plt.show()
