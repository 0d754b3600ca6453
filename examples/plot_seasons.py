"""
Seasons in the Pacific
======================

Monthly sea temperatures off Peru follow the year, and stray from it in an El Niño. With
``period=12`` the drift repeats each year, so the forecast keeps the calendar's phase while the warm
spell of 1997 fades.
"""

import matplotlib.pyplot as plt

from sksde import GPSDERegressor
from sksde.datasets import load_el_nino

temperature = load_el_nino()
model = GPSDERegressor(period=12, random_state=0).fit(temperature[:"1997"])
print(f"Time is counted in units of one {model.time_unit_}.")
model.forecast(48, n_samples=1000).plot(observed=temperature["1994":"2001"])
plt.show()
