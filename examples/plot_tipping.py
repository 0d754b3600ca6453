"""
A tipping point
===============

A lake turns from clear to turbid as its load of nutrients rises, and turns back only at a far lower
load. One fit gives the bifurcation diagram, the landscape at each load, and the time that the clear
state can be expected to last.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sksde import GPSDERegressor
from sksde.plotting import BifurcationDisplay

rng, dt, algae = np.random.default_rng(0), 0.05, [-1.3]
load = -0.8 * np.cos(np.arange(8000) / 400)
for u in load[:-1]:
    x = algae[-1]
    algae.append(x + dt * (x - x**3 + u) + rng.normal(0, 0.3 * np.sqrt(dt)))
lake = pd.DataFrame({"algae": rng.normal(algae, 0.05), "load": load})

model = GPSDERegressor(dt=dt, controls=["load"], random_state=0).fit(lake)
print(BifurcationDisplay.from_estimator(model, lake).diagram)

# %%
# The barrier shrinks on the way to the fold, so noise tips the lake sooner and sooner.

grid, horizon = np.linspace(-1.6, 1.6, 200), 200
fig, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for u in 0.1, 0.2, 0.3:
    clear = model.fixed_points(controls=u)[0].state
    height, std = model.potential(grid, reference=clear, controls=u, return_std=True)
    left.plot(grid, height, label=f"load {u}")
    left.fill_between(grid, height - 2 * std, height + 2 * std, alpha=0.2)
    times = model.first_passage(clear, lambda x: x[..., 0] >= 0.5, horizon, 500, controls=u)
    waits = np.linspace(0, horizon, 200)
    right.plot(waits, (times[:, None] > waits).mean(0))
left.set(xlabel="algae", ylabel="potential above the clear state")
right.set(xlabel="time", ylabel="probability of still being clear")
left.legend(frameon=False)
plt.show()
