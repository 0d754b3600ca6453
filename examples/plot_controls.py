"""
A driven pendulum
=================

The torque is a column of the data, named as a control. The model learns its effect, and forecasts
the swing under a torque that it has never seen.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sksde import GPSDERegressor

rng = np.random.default_rng(0)


def record(torque, dt=0.1):
    """A noisy record of the pendulum under a torque that holds from each row to the next."""
    angle, speed, rows, step = 0.0, 0.0, [], dt / 20
    for push in torque:
        rows.append((angle, speed))
        for shock in 0.1 * np.sqrt(step) * rng.standard_normal(20):
            speed += step * (push - 3 * np.sin(angle) - 0.4 * speed) + shock
            angle += step * speed
    table = pd.DataFrame(rng.normal(rows, 0.05), dt * np.arange(len(rows)), ["angle", "speed"])
    return table.assign(torque=torque).rename_axis("time")


trials = [record(rng.uniform(-1.5, 1.5, 15).repeat(10)) for _ in range(5)]
model = GPSDERegressor(controls=["torque"], random_state=0).fit(trials)
print(model.equations())

# %%
# The trials had random steps of torque. The new one has a steady push, and then a slow wave.

new = record(np.concatenate([np.ones(50), np.sin(np.arange(100) / 10)]))
past, future = new.iloc[:30], new.iloc[30:]
forecast = model.forecast(future.index, past, controls=future[["torque"]])
forecast.plot(observed=new[["angle", "speed"]])
plt.show()
