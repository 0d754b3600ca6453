"""
Reading off Lorenz's equations
==============================

Where the drift is a polynomial, the evidence switches the kernel off and keeps the right few of the
60 candidate terms, here from noisy rows at irregular times with a fifth of the values missing.
"""

import matplotlib.pyplot as plt

from sksde import GPSDERegressor
from sksde.datasets import Lorenz

runs = Lorenz().sample(3, 600, noise=0.5, irregular=True, missing=0.2, random_state=0)
model = GPSDERegressor(random_state=0).fit(runs)
print(model.equations())

# %%
# The system is chaotic, so even with the right equation the forecast soon spreads over both wings.

new = Lorenz().sample(1, 200, noise=0.5, random_state=1)[0]
model.forecast(new.index[50:], new.iloc[:50], n_samples=500).plot(observed=new)
plt.show()
