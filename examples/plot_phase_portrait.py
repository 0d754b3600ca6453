"""
Learn a vector field from messy trials
======================================

Six noisy recordings of an oscillator, at irregular times and with a fifth of the values missing.
The shading shows where the data leave the drift uncertain.
"""

import numpy as np

from sksde import GPSDERegressor
from sksde.datasets import VanDerPol
from sksde.plotting import PhasePortraitDisplay

system = VanDerPol()
*trials, new = system.sample(7, 100, noise=0.1, irregular=True, missing=0.2, random_state=0)
model = GPSDERegressor(random_state=0).fit(trials)
display = PhasePortraitDisplay.from_estimator(model, trials)

states = new.dropna().to_numpy()
error = np.linalg.norm(model.drift(states) - system.drift(states))
print(f"Relative error of the drift: {error / np.linalg.norm(system.drift(states)):.2f}")

# %%
# A trial that the model has not seen, forecast from its first twenty rows.

display = model.forecast(new.index[20:], new.iloc[:20]).plot(observed=new)
