"""
Fit Lotka–Volterra to hares and lynx
====================================

Twenty-one years of pelt counts, and an equation whose form is known. Estimate its four rates with
error bars, and ask whether the populations themselves are random, or only their counts.
"""

import matplotlib.pyplot as plt
import numpy as np

from sksde import MaRSRegressor, ParametricSDERegressor
from sksde.datasets import load_hare_lynx

pelts = load_hare_lynx()


def lotka_volterra(t, x, theta):
    hare, lynx = x
    return [
        hare * (theta["birth"] - theta["predation"] * lynx),
        lynx * (theta["conversion"] * hare - theta["death"]),
    ]


def good_and_bad_years(t, x, theta):
    """Noise in proportion to each population, which keeps it positive."""
    return [theta["hare_noise"] * x[0], theta["lynx_noise"] * x[1]]


rates = {"birth": 1, "predation": 0.01, "death": 1, "conversion": 0.01}
model = ParametricSDERegressor(
    lotka_volterra,
    rates | {"hare_noise": 0.1, "lynx_noise": 0.1},
    diffusion_function=good_and_bad_years,
    bounds=(0, None),
    n_paths=1000,
    random_state=0,
).fit(pelts)
print(model.summary().round(3))

# %%
# The ordinary differential equation blames every misfit on the counts, and is less likely. MaRS,
# which finds the noise without the equation, gives similar rates.

ode = ParametricSDERegressor(lotka_volterra, rates, diffusion_type="none").fit(pelts)
mars = MaRSRegressor(lotka_volterra, rates, random_state=0).fit(pelts)
for name, fit in {"SDE": model, "ODE": ode, "MaRS": mars}.items():
    print(f"{name:4} {fit.theta_[:4].round(3)}  log-likelihood {fit.log_likelihood(pelts)[0]:.1f}")

# %%
# The forecast carries the uncertainty of the rates, of the last state and of the years to come.

display = model.forecast(np.arange(1920.25, 1932, 0.25)).plot(observed=pelts, n_paths=3)
plt.show()
