"""The stationary density of one state, from the Fokker–Planck equation in Itô's sense:

    p(x) ∝ exp(Φ(x)) / G²,        Φ = ∫ 2 f / G² dx

On a circle a current may flow, which adds the factor ``∫ exp(-Φ)`` from ``x`` to one turn on.

Each posterior draw has a grid of its own, which is refined where its mass lies. With jumps there is
no closed form, and the balance of the flows between the cells of the grid is solved for.
"""

from __future__ import annotations

import numpy as np
from scipy.special import exprel

from ..._model.tails import Tail
from ..._numerics.angles import arc
from ..._numerics.arrays import Array
from ..._numerics.threads import on_one_thread
from ..equation import Equation, Points
from .ensemble import Ensemble, conditions

_REACH = 300.0  # standard deviations of the data
_NODES = 161
_ROUNDS, _ADDED = 3, 48  # of refinement, and the nodes that each adds
_NO_DIFFUSION = 1e-24
_ESCAPED = 0.01  # the share of the mass in the outermost cells from which a density is improper


@on_one_thread
def stationary_density(equation: Equation, at: Points, seed: int) -> tuple[Array, Array]:
    """Its posterior mean and standard deviation, among the draws that have one."""
    draws, scale = Ensemble.draw(equation, seed), equation.units.states
    states, t, u = equation.standard_points(at)
    turn = equation.units.standard_turns.get(0, 0.0)
    x, (mean, squares) = arc(states[:, 0], turn), np.zeros((2, len(t)))
    for rows in conditions(t, u):
        rows = rows[x[rows].argsort()]  # which makes the searches quick
        grids, logs = _tabulate(draws, turn, t[rows[:1]], u[rows[:1]])
        for k, (grid, log) in enumerate(zip(grids, logs, strict=True), start=1):
            density = np.exp(np.interp(x[rows], grid, log, -np.inf, -np.inf))
            shift = density - mean[rows]
            mean[rows] += shift / k
            squares[rows] += shift**2 * (k - 1) / k / len(grids)
    stretch = scale.size[0] * equation.stretch(at.x)[:, scale.kept[0]]
    possible = (at.x[:, list(scale.logged)] > 0).all(1)
    return np.where(possible, mean / stretch, 0), np.where(possible, np.sqrt(squares) / stretch, 0)


def _tabulate(draws: Ensemble, turn: float, t: Array, u: Array) -> tuple[Array, Array]:
    """Grids and the log density on them, each (draws, nodes)."""
    jumps, table = draws.equation.model.jumps, np.empty((3, draws.size, 0))
    added = (turn * np.linspace(-0.5, 0.5, _NODES) if turn else _first_grid(draws.equation))[None]
    for _ in range(1 + _ROUNDS):
        x = draws.at_rest(added[..., None])
        values = added, draws.drift(x, t, u)[..., 0], draws.diffusion(x, t, u)[..., 0, 0]
        table = np.concatenate([table, np.broadcast_arrays(*values)], axis=2)
        table = np.take_along_axis(table, table[:1].argsort(2), axis=2)
        grid, (rises, log) = table[0], _closed_form(*table)
        if turn:
            log += _with_current(grid, rises)
        log -= log.max(1, keepdims=True)
        added = _refined(grid, log)
    if jumps and jumps.rate:
        each = zip(grid, rises, table[2], strict=True)
        log = np.array([_with_jumps(*own, jumps, turn) for own in each])
    masses = _masses(grid, log)
    total = masses.sum(1)
    proper = (masses[:, [0, 1, -2, -1]].sum(1) < _ESCAPED * total) | bool(turn)
    if proper.mean() < 0.5:
        raise ValueError(
            "The equation has no stationary density: its drift does not bring the state back "
            "from far away. Use simulate for the distribution at given times."
        )
    return grid[proper], log[proper] - np.log(total[proper, None])


def _first_grid(equation: Equation) -> Array:
    """Dense on the data, and towards the user's zero, at which a diffusion often dies out."""
    scale = equation.units.states
    grid = np.sinh(np.linspace(-1, 1, _NODES) * np.arcsinh(_REACH))
    zero = -scale.mean[scale.kept[0]] / scale.size[0]
    if scale.logged or not 0.1 < abs(zero) < 10:
        return grid
    return np.append(grid, zero * (1 - np.append(0, np.geomspace(1e-8, 0.3, 48))))


def _closed_form(grid: Array, drift: Array, diffusion: Array) -> tuple[Array, Array]:
    """The integral across each cell, and the log density up to a constant.

    The state cannot pass a point without diffusion, so it stays on the side of the data.
    """
    wall, above = ~(diffusion > _NO_DIFFUSION), grid > 0
    beyond = (wall & above).cumsum(1) + (wall & ~above)[:, ::-1].cumsum(1)[:, ::-1] > 0
    diffusion = np.where(wall, 1, diffusion)
    slope = 2 * drift / diffusion
    rises = np.diff(grid) * (slope[:, 1:] + slope[:, :-1]) / 2
    rises[beyond[:, 1:] | beyond[:, :-1]] = np.nan
    # Summed outwards, since the huge terms of the far tails would swamp the rest.
    inner, log = np.nan_to_num(rises), -np.log(diffusion)
    log[:, 1:] += (inner * above[:, 1:]).cumsum(1)
    log[:, :-1] -= (inner * ~above[:, 1:])[:, ::-1].cumsum(1)[:, ::-1]
    log[beyond] = -1e300
    return rises, log


def _with_current(grid: Array, rises: Array) -> Array:
    """The log of the factor ``∫ exp(-Φ)``, from each node once round the circle."""
    rises = np.nan_to_num(rises)
    phi = np.pad(rises.cumsum(1), [(0, 0), (1, 0)])
    widths = np.diff(grid).clip(1e-300) * exprel(-np.abs(rises))
    cells = np.log(widths) - np.minimum(phi[:, 1:], phi[:, :-1])
    before, after = (
        np.logaddexp.accumulate(np.pad(own, [(0, 0), (1, 0)], constant_values=-np.inf), axis=1)
        for own in (cells, cells[:, ::-1])
    )
    return np.logaddexp(after[:, ::-1], before - phi[:, -1:])


def _masses(grid: Array, log: Array) -> Array:
    """Of each cell, where the log density is linear between the nodes."""
    higher = np.maximum(log[:, 1:], log[:, :-1])
    return np.diff(grid) * np.exp(higher) * exprel(-np.abs(np.diff(log)))


def _refined(grid: Array, log: Array) -> Array:
    """New nodes, most of them in the cells whose mass is least exact."""
    need = np.diff(grid) ** 1.5 * np.exp(np.maximum(log[:, 1:], log[:, :-1]) / 3)
    need = np.pad(need.cumsum(1), [(0, 0), (1, 0)])
    shares = (np.arange(_ADDED) + 0.5) / _ADDED
    return np.array(
        [np.interp(shares * own[-1], own, x) for own, x in zip(need, grid, strict=True)]
    )


def _with_jumps(grid: Array, rises: Array, diffusion: Array, jumps: Tail, turn: float) -> Array:
    """The log density of a chain on the nodes, with Scharfetter and Gummel's rates between them."""
    gaps, nodes = np.diff(grid).clip(1e-12), np.arange(len(grid))
    widths = (np.append(0, gaps) + np.append(gaps, 0)) / 2
    rates, speeds = np.zeros((len(grid), len(grid))), diffusion / (2 * widths)
    rises = np.nan_to_num(rises).clip(-1e6, 1e6)
    rates[nodes[1:], nodes[:-1]] = speeds[:-1] / gaps / exprel(-rises)
    rates[nodes[:-1], nodes[1:]] = speeds[1:] / gaps / exprel(rises)
    share, cell = np.modf(np.interp(arc(grid + jumps.sizes[:, :1], turn), grid, nodes))
    for goal, weight in (cell, 1 - share), (np.minimum(cell + 1, nodes[-1]), share):
        np.add.at(rates, (goal.astype(int), nodes), jumps.rate / len(jumps.sizes) * weight)
    if turn:  # the two ends are one point
        rates[[-1, 0], [0, -1]] += 1e6 * speeds.max() / gaps.mean() * widths[0] / widths[[0, -1]]
    rates[nodes, nodes] -= rates.sum(0)
    centre = np.abs(grid).argmin()
    rates[centre] = 1  # one balance follows from the others, and gives way to the total
    density = np.linalg.solve(rates, 1.0 * (nodes == centre)) / widths
    return np.log(density.clip(1e-300))
