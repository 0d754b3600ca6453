"""
Backtest a seasonal forecast
============================

Sea surface temperature off Peru follows the seasons, and El Niño now and then breaks the pattern.
Forecast each of twenty years from the December before, and check the intervals and the errors.
"""

from sksde import GPSDERegressor
from sksde.datasets import load_el_nino
from sksde.model_selection import backtest
from sksde.plotting import CalibrationDisplay, ResidualDisplay

temperature = load_el_nino()
model = GPSDERegressor(random_state=0)
result = backtest(model, temperature, horizon=12, cv=20, refit=False)
print(result.scores.mean().round(2).to_string())

# %%
# The last forecast, over the years before it.

display = result.forecasts[-1].plot(observed=temperature["2007":], n_paths=5)

# %%
# Intervals that hold as many values as they claim follow the diagonal.

display = CalibrationDisplay.from_forecasts(result.observed, result.forecasts)

# %%
# What the model has not captured shows in its one-step errors.

display = ResidualDisplay.from_estimator(model.fit(temperature), temperature)
