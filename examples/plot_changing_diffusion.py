"""
A diffusion that changes with time
==================================

In each of 20 trials a stimulus at 6 seconds makes the signal restless for a while, and leaves its
drift alone. With ``time_lengthscale="auto"`` both may depend on time, and the evidence finds which
one does.
"""

import matplotlib.pyplot as plt
import numpy as np

from sksde import GPSDERegressor

rng, dt = np.random.default_rng(0), 0.05
t = dt * np.arange(300)
sigma = 0.5 + np.exp(-((t - 6) ** 2) / 3)
trials = np.zeros((20, len(t), 1))
for k in range(len(t) - 1):
    trials[:, k + 1] = (1 - dt) * trials[:, k] + rng.normal(0, sigma[k] * np.sqrt(dt), (20, 1))

model = GPSDERegressor(dt=dt, time_lengthscale="auto", random_state=0).fit(trials)
diffusion, std = (values.ravel() for values in model.diffusion(0 * t, t, return_std=True))

fig, (top, bottom) = plt.subplots(2, sharex=True, figsize=(6.4, 5), layout="constrained")
top.plot(t, trials[:6, :, 0].T, color="0.4", linewidth=0.6)
top.set(ylabel="signal")
bottom.fill_between(t, diffusion - 2 * std, diffusion + 2 * std, alpha=0.25)
bottom.plot(t, diffusion, label="learned, ±2 s.d.")
bottom.plot(t, sigma**2, "k--", label="true")
bottom.set(xlabel="time (s)", ylabel="diffusion")
bottom.legend()
plt.show()
