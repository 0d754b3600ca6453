"""
Fixed points and the stationary distribution
============================================

A particle hops between two wells. From a noisy track alone, the model finds where the particle
can rest, which of those places are stable, and how it shares its time between them.
"""

import matplotlib.pyplot as plt
import numpy as np

from sksde import GPSDERegressor
from sksde.datasets import DoubleWell

system = DoubleWell()
tracks = system.sample(4, 1500, noise=0.1, random_state=0)
model = GPSDERegressor(random_state=0).fit(tracks)

points = model.fixed_points()
for point in points:
    print(f"{point.state[0]:5.2f} ± {point.std[0]:.2f}  {point.kind}")

# %%
# The true fixed points are at -1, 0 and 1, and the true density is known in closed form.

x = np.linspace(-1.9, 1.9, 200)
drift, std = (values[:, 0] for values in model.drift(x, return_std=True))
density = np.exp((x**2 - x**4 / 2) / system.sigma**2)
density /= density.sum() * (x[1] - x[0])

fig, (top, bottom) = plt.subplots(2, sharex=True, figsize=(6.4, 6), layout="constrained")
top.axhline(0, color="0.8")
top.fill_between(x, drift - 2 * std, drift + 2 * std, alpha=0.25)
top.plot(x, drift, label="learned, ±2 s.d.")
top.plot(x, system.drift(x), "k--", label="true")
for stable, face, label in (True, "k", "stable"), (False, "w", "unstable"):
    states = [point.state[0] for point in points if point.stable == stable]
    top.plot(states, np.zeros(len(states)), "ko", markerfacecolor=face, label=label)
top.set(ylabel="drift", ylim=(-2, 2))
top.legend()

states = model.stationary_distribution(30_000)
bottom.hist(states[:, 0], bins=60, range=(-1.9, 1.9), density=True, alpha=0.6, label="learned")
bottom.plot(x, density, "k--", label="true")
bottom.set(xlabel="position", ylabel="stationary density")
bottom.legend()
plt.show()
