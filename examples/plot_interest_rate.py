"""
Drift and volatility of an interest rate
========================================

Models of the short rate differ in how its volatility grows with its level. Here both the drift
and the diffusion of the US Treasury bill rate are learned without choosing a form for either.
"""

import numpy as np
from sklearn.preprocessing import FunctionTransformer

from sksde import GPSDERegressor
from sksde.compose import TransformedStateRegressor
from sksde.datasets import load_tbill
from sksde.plotting import DriftDiffusionDisplay

rate = load_tbill()
model = GPSDERegressor(order=1, random_state=0)
display = DriftDiffusionDisplay.from_estimator(model.fit(rate), rate)

# %%
# Fifty years say little about the drift, but show that high rates are far more volatile. The
# record ends close to zero: to keep every forecast path above it, model the logarithm.

positive = TransformedStateRegressor(model, FunctionTransformer(np.log, np.exp))
forecast = positive.fit(rate).forecast(12)
display = forecast.plot(observed=rate["2000":])
