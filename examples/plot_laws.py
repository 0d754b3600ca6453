"""
A predator's appetite, from counts alone
========================================

Predators eat more as prey grow common, but only up to a point. No polynomial says that. From three
noisy runs the evidence picks Holling's saturating term, with its constant, and the law then goes
into the parametric estimator to be tested on a run that it has not seen.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.integrate import odeint

from sksde import GPODERegressor


def hunt(state, t):
    prey, hunter = state
    eaten = hunter * prey / (1 + prey)
    return [prey * (1 - prey / 4) - 1.5 * eaten, eaten - 0.45 * hunter]


t, rng = np.arange(150) / 4, np.random.default_rng(0)
*runs, new = [
    pd.DataFrame(rng.normal(odeint(hunt, start, t), 0.02), t, ["prey", "hunter"])
    for start in ([3, 0.3], [0.5, 1], [1, 0.2], [3.5, 1.5])
]
model = GPODERegressor(random_state=0).fit(runs)
print(model.equations())

# %%
# The same terms as a known equation, with every coefficient and constant to estimate.

known = model.to_parametric().fit(runs)
print(known.summary())

known.forecast(new.index[10:], new.iloc[:10]).plot(observed=new)
plt.show()
