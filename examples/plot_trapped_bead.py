"""
A trapped bead, blurred by its camera
=====================================

A bead jitters in an optical trap, and each frame shows its mean position over the exposure. That
blur makes the motion look slower and weaker than it is. An accumulator puts it in the model.
The data are simulated, with a stiffness of 500 per second and a diffusion of 1.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.signal import lfilter

from sksde import ParametricSDERegressor
from sksde.plotting import ResidualDisplay

STIFFNESS, SIGMA, FRAME = 500, 1.0, 0.001
rng, kept = np.random.default_rng(0), np.exp(-STIFFNESS * FRAME / 50)
kicks = SIGMA * np.sqrt((1 - kept**2) / (2 * STIFFNESS)) * rng.standard_normal(50 * 5000)
frames = lfilter([1], [1, -kept], kicks).reshape(-1, 50).mean(1) + rng.normal(0, 0.002, 5000)

shared = {"theta0": {"stiffness": 100, "sigma": 3}, "bounds": (0, None), "dt": FRAME}
instant = ParametricSDERegressor(
    lambda t, x, stiffness: -stiffness * x, diffusion_function=lambda t, x, sigma: sigma, **shared
).fit(frames)
blurred = ParametricSDERegressor(
    lambda t, x, stiffness: [-stiffness * x[0], x[0]],
    diffusion_function=lambda t, x, sigma: [sigma, 0],
    states=["position", "exposure"],
    accumulators=["exposure"],
    observation_function=lambda t, x: x[1] / FRAME,
    **shared,
).fit(frames)
print(instant.summary(), blurred.summary(), sep="\n\n")

# %%
# Taken as instants, the frames leave errors that are correlated. With the exposure they do not.

figure = plt.figure(figsize=(11, 6), layout="constrained")
fits = {"Frames as instants": instant, "Frames as exposures": blurred}
for row, (title, model) in zip(figure.subfigures(2), fits.items(), strict=True):
    ResidualDisplay.from_estimator(model, frames, ax=row.subplots(1, 3))
    row.suptitle(title)
plt.show()
