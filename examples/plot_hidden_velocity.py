"""
Sunspots as an oscillator
=========================

A sunspot number alone does not tell whether the cycle is rising or falling. A first-order model can
only return to the mean. By default the estimator notices, and learns an acceleration instead.
"""

import matplotlib.pyplot as plt

from sksde import GPSDERegressor
from sksde.datasets import load_sunspots
from sksde.metrics import crps

sunspots = load_sunspots()
past, shown = sunspots.loc[:1985], sunspots.loc[1950:]

fig, axes = plt.subplots(2, sharex=True, sharey=True, figsize=(7, 5.5), layout="constrained")
for ax, order in zip(axes, (1, "auto"), strict=True):
    model = GPSDERegressor(order=order, candidates="equation", random_state=0).fit(past)
    forecast = model.forecast(22, n_samples=1000)
    forecast.plot(observed=shown, ax=ax)
    ax.set_title(f"order {model.order_}: CRPS {crps(sunspots, forecast):.0f}", pad=24)
plt.show()
