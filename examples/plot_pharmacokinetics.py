"""
Pharmacokinetics of twelve people
=================================

Each person swallowed one dose of theophylline. It passes from the gut to the blood, and only its
concentration there is measured. People differ in how fast they absorb it and clear it.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sksde import ParametricSDERegressor, split_sequences
from sksde.datasets import load_theophylline
from sksde.plotting import PredictiveCheckDisplay

people = split_sequences(load_theophylline().drop(columns="weight"), by="subject", time="hours")


def one_compartment(t, x, absorption, clearance, volume):
    gut, blood = x
    return [-absorption * gut, absorption * gut - clearance / volume * blood]


model = ParametricSDERegressor(
    one_compartment,
    {"absorption": 1, "clearance": 0.05, "volume": 0.5},
    bounds=(0, None),
    states=["gut", "blood"],
    initial_state=[0, 0],
    events={"dose": "gut"},
    observation_function=lambda t, x, volume: x[1] / volume,
    random_effects=["absorption", "clearance", "volume"],
    diffusion_type="none",
    likelihood="gaussian",
    n_paths=500,
    random_state=0,
).fit(people)
print(model.summary())

# %%
# Simulated studies with new people should look like the real one.

display = PredictiveCheckDisplay.from_estimator(model, people)

# %%
# Try a dose every twelve hours: for the first person, whose rates are now known, and for someone
# new, who has no measurements.

newcomer = pd.DataFrame({"dose": [4.0], "concentration": [np.nan]}, index=[0.0])
figure, axes = plt.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
for ax, (title, person) in zip(axes, {"Known": people[0], "New": newcomer}.items(), strict=True):
    plan = {"dose": {t: 4.0 for t in (12, 24, 36, 48, 60) if t > person.index[-1]}}
    forecast = model.forecast(np.arange(person.index[-1], 72, 0.5), person, events=plan)
    forecast.plot(observed=person, ax=ax)
    ax.set(title=f"{title} person", xlabel="hours")
    ax.get_legend().remove()
plt.show()
