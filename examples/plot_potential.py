"""
An energy landscape
===================

Particles diffuse in a landscape with two wells. A curl-free kernel knows that their drift is the
slope of some potential. It then needs less data than the plain kernel, and can draw the landscape.
"""

import matplotlib.pyplot as plt
import numpy as np

from sksde import GPSDERegressor

rng, dt, wells = np.random.default_rng(0), 0.05, np.array([[-1.0, -0.5], [1.0, 0.5]])


def depths(x):
    return 1.5 * np.exp(-((x[:, None] - wells) ** 2).sum(2))


def potential(x):
    return 0.15 * (x**2).sum(1) - depths(x).sum(1)


def drift(x):
    return -0.3 * x - 2 * ((x[:, None] - wells) * depths(x)[..., None]).sum(1)


tracks = [rng.uniform(-2.5, 2.5, (80, 2))]
for _ in range(80):
    tracks.append(tracks[-1] + dt * drift(tracks[-1]) + rng.normal(0, 0.4 * np.sqrt(dt), (80, 2)))
tracks = rng.normal(np.stack(tracks, axis=1), 0.02)

a, b = np.meshgrid(np.linspace(-2.2, 2.2, 60), np.linspace(-2.2, 2.2, 60))
grid = np.column_stack([a.ravel(), b.ravel()])
for kernel in ("rbf", "curl_free"):
    model = GPSDERegressor(dt=dt, kernel=kernel).fit(tracks)
    error = np.linalg.norm(model.drift(grid) - drift(grid)) / np.linalg.norm(drift(grid))
    print(f"{kernel}: relative drift error {error:.2f}")

fig, axes = plt.subplots(1, 2, sharey=True, figsize=(8.5, 3.8), layout="constrained")
for ax, title, function in (axes[0], "true", potential), (axes[1], "learned", model.potential):
    height = function(grid).reshape(a.shape)
    shades = ax.contourf(a, b, height - height.min(), np.linspace(0, 3.2, 17), extend="max")
    ax.set(title=title, xlabel="x", aspect="equal")
axes[0].set_ylabel("y")
fig.colorbar(shades, ax=axes, label="potential above its lowest")
plt.show()
