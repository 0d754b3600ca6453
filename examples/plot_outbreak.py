"""
Influenza in a boarding school
==============================

In 1978 influenza went through a school of 763 boys. Only those in bed were counted; how many could
still catch it is hidden. Estimate how many boys each one infected.
"""

import matplotlib.pyplot as plt

from sksde import ParametricSDERegressor
from sksde.datasets import load_boarding_school

in_bed = load_boarding_school()


def epidemic(t, x, reproduction, days_ill):
    susceptible, ill = x
    infections = reproduction / days_ill * susceptible * ill / 763
    return [-infections, infections - ill / days_ill]


models = {
    likelihood: ParametricSDERegressor(
        epidemic,
        {"reproduction": 2, "days_ill": 3},
        bounds=(0, None),
        states=["susceptible", "in_bed"],
        initial_state=[760, 3],
        likelihood=likelihood,
        diffusion_type="none",
        random_state=0,
    ).fit(in_bed)
    for likelihood in ("poisson", "negative_binomial")
}
for likelihood, model in models.items():
    print(likelihood, model.summary(method="profile"), sep="\n", end="\n\n")

# %%
# The counts scatter more than Poisson's would, so the negative binomial has the lower AIC, and
# wider intervals. Here is the outbreak as that model replays it, and the hidden state.

model = models["negative_binomial"]
figure, (top, bottom) = plt.subplots(2, figsize=(7, 5.5), sharex=True, layout="constrained")
model.predict_distribution(in_bed).plot(observed=in_bed, ax=top)
mean, std = (own["susceptible"] for own in model.smooth(in_bed, return_std=True, states=True))
bottom.plot(mean.index, mean)
bottom.fill_between(mean.index, mean - 2 * std, mean + 2 * std, alpha=0.2, linewidth=0)
bottom.set_ylabel("susceptible")
top.set_xlabel("")
plt.show()
