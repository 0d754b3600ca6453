"""
A machine from its input and output
===================================

A pump fills an upper tank through a long pipe, and that tank drains into a lower one. Only the
pump's setting and the lower level are recorded. Hidden states stand in for the pipe and the upper
tank, so that the level can be simulated from the pump alone.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sksde import GPSDERegressor

rng = np.random.default_rng(0)
pump = rng.uniform(0.1, 1.1, 60).repeat(15)
upper, lower, levels = 0.4, 0.4, []
for inflow in np.concatenate([np.full(6, 0.6), pump[:-6]]):
    levels.append((upper, lower))
    upper, lower = (
        upper + 0.12 * (inflow - np.sqrt(upper)),
        lower + 0.12 * (np.sqrt(upper) - np.sqrt(lower)),
    )
upper, lower = np.transpose(levels)
record = pd.DataFrame({"pump": pump, "level": rng.normal(lower, 0.01)})

model = GPSDERegressor(controls=["pump"], random_state=0).fit(record[:600])
print(model.candidate_weights_, model.n_hidden_)

# %%
# The last 300 rows are simulated from the pump's setting, with no further look at the level.

forecast = model.forecast(300, controls=record[["pump"]][600:])
forecast.plot(observed=record[["level"]][450:])
plt.show()

# %%
# The hidden states are not the upper level, but they hold it: a linear combination recovers it.

states = model.smooth(record, states=True).assign(constant=1.0)
recovered = states @ np.linalg.lstsq(states, upper, rcond=None)[0]
_, axes = plt.subplots(figsize=(8, 3), layout="constrained")
axes.plot(upper, label="upper level, never recorded")
axes.plot(recovered, "--", label="from the hidden states")
axes.legend()
plt.show()
