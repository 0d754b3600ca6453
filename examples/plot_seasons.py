"""
Seasons in the Pacific
======================

Monthly sea temperatures off Peru follow the year, and stray from it in an El Niño. The year is read
from the dates, so the forecast keeps the calendar's phase while the warm spell of 1997 fades.
"""

import matplotlib.pyplot as plt

from sksde import GPSDERegressor
from sksde.datasets import load_el_nino
from sksde.plotting import DecompositionDisplay

temperature = load_el_nino()
model = GPSDERegressor(random_state=0).fit(temperature[:"1997"])
print(f"The season lasts {model.period_:g} {model.time_unit_}s.")
display = model.forecast(48, n_samples=1000).plot(observed=temperature["1994":"2001"])

# %%
# Without the trend and the season, the El Niños of 1983 and 1997 stand out.

display = DecompositionDisplay.from_estimator(model, temperature["1980":"2001"])
plt.show()
