"""Sparse selection: each weight has its own prior variance, and stays if it earns its cost."""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from ..._numerics.arrays import Array
from ..._numerics.basis import Basis, PotentialBasis
from ..._numerics.normal import gain_of_own_variance

_FREE_LINEAR, _NONLINEAR, _FACTOR = 3, 1.25, 0.5
_LEAST = 0.5  # prior variance of an active weight, over the variance that the data leave it
_NEGLIGIBLE = 0.05  # chance that a weight belongs
_WORTHWHILE = 0.02  # gain in log evidence


def entry_costs(basis: Basis, variances: Array) -> Array:
    """Log prior odds against each monomial: the more there are as simple, the longer the odds.

    A few linear terms are free. A wrong nonlinear one extrapolates badly, and the kernel can stand
    in for a right one, so those need stronger evidence. The factors of an active monomial are
    cheap, because centring the states brings them in.
    """
    monomials = basis.monomials
    degrees = monomials.degrees - isinstance(basis, PotentialBasis)
    standing = (degrees > 0) & (monomials.odds == 0)
    as_simple = (standing & (degrees <= degrees[:, None])).sum(1).clip(1)
    of_states = monomials.factors.max(1) < basis.n_states
    rivals = np.where(of_states, np.minimum(as_simple, basis.n_states), as_simple)
    few = np.log(rivals / _FREE_LINEAR).clip(0) * 1.5
    costs = np.where(degrees > 1, cost_among(as_simple), few)
    costs = np.where(monomials.grouped | (monomials.odds > 0), monomials.odds, costs)
    inherited = (variances[:, basis.parts[-1]] > 0) @ monomials.divides.T
    return np.where(inherited, np.minimum(costs, _FACTOR), costs)


def cost_among(as_simple: Array) -> Array:
    """Of a nonlinear monomial, when there are this many candidates as simple."""
    return _NONLINEAR + np.log(as_simple)


class _Conditionals:
    """What the data say of each weight once all the other active ones have had their say."""

    def __init__(self, information: Array, target: Array, variances: Array, costs: Array) -> None:
        self.on = on = np.flatnonzero(variances)
        rows, own = information[on], np.diag(information)
        covariance = np.linalg.inv(rows[:, on] + np.diag(1 / variances[on]))
        self.mean, self.spread = covariance @ target[on], np.diag(covariance)
        self.carried = covariance @ rows
        precision, self.pull = own - (rows * self.carried).sum(0), target - self.mean @ rows
        precision[on], self.pull[on] = 1 / self.spread - 1 / variances[on], self.mean / self.spread
        floor = 1e-9 * own.clip(0) + 1e-9  # under which a weight is only a mix of the others
        self.precision = np.maximum(precision, floor)
        self.squares = np.where(precision > floor, self.pull**2 / self.precision, 0)
        self.worth = gain_of_own_variance(self.squares) - costs


def _best_variance(squares: Array, precision: Array) -> Array:
    return (squares - 1).clip(_LEAST) / precision.clip(1e-2)


def select(information: Array, target: Array, variances: Array, costs: Array) -> Array:
    """Prior variances at a local maximum of the evidence, by adding, dropping and swapping.

    The log-likelihood is ``target · w - wᵀ information w / 2``, and the search starts from
    ``variances``. It uses the quantities of Tipping and Faul's fast marginal likelihood.
    A weight that costs nothing is always active, so that its uncertainty stays in the model.
    """
    variances, free = variances.copy(), costs == 0
    for _ in range(4 * len(target)):
        now = _Conditionals(information, target, variances, costs)
        on, best_variances = now.on, _best_variance(now.squares, now.precision)
        moves = now.worth.copy()
        moves[on] *= -1
        moves[free] = np.where(variances[free] > 0, 0, np.inf)
        best = int(moves.argmax())
        if moves[best] > _WORTHWHILE:
            variances[best] = 0 if variances[best] else best_variances[best]
            continue
        if not len(on):
            break
        without = now.precision + now.carried**2 / now.spread[:, None]
        swapped = (now.pull + now.carried * (now.mean / now.spread)[:, None]) ** 2 / without
        gains = gain_of_own_variance(swapped) - costs - now.worth[on, None]
        gains[:, on] = gains[free[on]] = 0
        old, new = np.unravel_index(gains.argmax(), gains.shape)
        variances[on] = best_variances[on]
        if gains[old, new] < 10 * _WORTHWHILE:
            break
        variances[on[old]] = 0
        variances[new] = _best_variance(swapped[old], without[old])[new]
    return variances


def averaged(information: Array, target: Array, variances: Array, costs: Array) -> Array:
    """Prior variances that shrink each pruned weight by its probability of inclusion.

    This stands for an average over selections: a term that just missed still shapes forecasts a
    little, and widens them.
    """
    now = _Conditionals(information, target, variances, costs)
    chance = expit(now.worth + _NONLINEAR).clip(max=0.5)
    share = chance * (1 - 1 / now.squares.clip(1 + _LEAST))
    partial = share / (1 - share) / now.precision.clip(1e-2)
    return np.where(variances > 0, variances, partial * (chance > _NEGLIGIBLE))
