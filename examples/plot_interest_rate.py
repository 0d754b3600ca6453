"""
Drift and volatility of an interest rate
========================================

Models of the short rate differ in how its volatility grows with its level. Here both the drift
and the diffusion of the US Treasury bill rate are learned without choosing a form for either.
"""

from sksde import GPSDERegressor
from sksde.datasets import load_tbill
from sksde.plotting import DriftDiffusionDisplay

rate = load_tbill()
model = GPSDERegressor(order=1, random_state=0).fit(rate)
display = DriftDiffusionDisplay.from_estimator(model, rate)

# %%
# Fifty years say little about the drift, but show that high rates are far more volatile. The
# record ends close to zero: to keep every forecast path above it, say that the rate is positive.

positive = GPSDERegressor(likelihood="lognormal", random_state=0).fit(rate)
display = positive.forecast(12).plot(observed=rate["2000":])
