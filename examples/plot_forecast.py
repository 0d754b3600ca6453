"""
Forecast the sunspot cycle
==========================

Fit two centuries of yearly sunspot numbers with the default settings, then forecast the third
century eleven years at a time. The figure is also saved as ``forecast.png``.
"""

import numpy as np

from sksde import GPSDERegressor
from sksde.datasets import load_sunspots
from sksde.metrics import interval_coverage, rmse

sunspots = load_sunspots()
model = GPSDERegressor(random_state=0).fit(sunspots.loc[:1909])

# %%
# Each forecast sees only the years before it. The naive forecasts repeat the last of those, or
# give the mean of the training years.

origins = range(1909, 2008, 11)
forecasts = model.forecast(11, [sunspots.loc[:year] for year in origins])
actual = [sunspots.loc[year + 1 : year + 11] for year in origins]
last_value = np.array(actual) - sunspots.loc[origins].to_numpy()[:, None]
mean_value = np.array(actual) - sunspots.loc[:1909].mean()

print("Held-out RMSE, 1910 to 2008")
print(f"  sksde             {rmse(actual, forecasts):5.1f}")
print(f"  naive: last value {np.sqrt(np.mean(last_value**2)):5.1f}")
print(f"  naive: mean       {np.sqrt(np.mean(mean_value**2)):5.1f}")
print(f"The 90% intervals hold {interval_coverage(actual, forecasts):.0%} of the values.")

display = forecasts[-1].plot(observed=sunspots.loc[1950:])
display.figure_.savefig("forecast.png", dpi=150)
print("Saved forecast.png")
