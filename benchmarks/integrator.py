"""Time one gradient through the integrator, beside plain autograd and torchsde (if installed).

Run ``python benchmarks/integrator.py``. Every contender takes plain Euler-Maruyama steps of the
same kernel drift on one core, and differentiates the paths' mean square in the drift's coefficients
and the diffusion. Each is compared with sksde at its own precision.
"""

import importlib.util

import autograd.numpy as anp
import numpy as np
from autograd import grad
from measuring import milliseconds, print_table
from threadpoolctl import threadpool_limits

from sksde._model.inputs import Inputs
from sksde._model.taped import TapedGP
from sksde._numerics.adjoint import rollout
from sksde._numerics.basis import Basis
from sksde._numerics.inducing import Recipe
from sksde._numerics.integrator import Steps
from sksde._numerics.kernels import SquaredExponential
from sksde._numerics.monomials import Monomials

SIZES = [(200, 350, 3, 80), (128, 80, 5, 100), (10, 200, 2, 36)]  # paths, steps, states, points
STEP, SIGMA = 0.02, 0.3


class Problem:
    def __init__(self, n_paths, n_steps, n_states, n_points):
        rng = np.random.default_rng(0)
        columns = np.arange(n_states)
        recipe = Recipe(SquaredExponential, columns, columns, 0 * columns, columns < 0, n_points)
        self.term = recipe.resolve(np.zeros(n_states), rng.normal(size=(n_states, 2000)), 0)
        self.centres = self.term.kernel.centres
        self.coefficients = 0.1 * rng.normal(size=(n_states, n_points))
        self.root = SIGMA * np.eye(n_states)
        self.start = rng.normal(size=(n_paths, n_states))
        self.noise = rng.normal(size=(n_steps, n_paths, n_states))


def adjoint(problem, dtype):
    n_steps, _, n_states = problem.noise.shape
    basis = Basis((problem.term,), Monomials(np.empty((0, 2), int)), n_states)
    field = TapedGP(Inputs(n_states, 0, False, 0.0), basis)
    steps = Steps(np.zeros((n_steps, 1)), np.full((n_steps, 1), STEP), np.empty((n_steps, 1, 0)))
    start, noise = problem.start[:, None].astype(dtype), problem.noise[:, :, None].astype(dtype)
    parameters = problem.coefficients[None].astype(dtype), problem.root[None].astype(dtype)
    gradient = grad(lambda p: anp.mean(rollout(p, start, field, steps, noise, False) ** 2))
    return lambda: gradient(parameters)[0][0]


def plain_autograd(problem):
    centres, increments = problem.centres, problem.noise * STEP**0.5
    offset = 0.5 * (centres**2).sum(1)

    def loss(parameters):
        coefficients, kicks = parameters[0].T, parameters[1].T
        states = [problem.start]
        for increment in increments:
            x = states[-1]
            exponent = anp.dot(x, centres.T) - 0.5 * anp.sum(x**2, 1, keepdims=True) - offset
            drift = anp.dot(anp.exp(exponent), coefficients)
            states.append(x + STEP * drift + anp.dot(increment, kicks))
        return anp.mean(anp.stack(states) ** 2)

    return lambda: grad(loss)((problem.coefficients, problem.root))[0]


def with_torchsde(problem):
    import torch
    import torchsde

    torch.set_num_threads(1)
    centres, start = (torch.tensor(a).float() for a in (problem.centres, problem.start))
    offset = 0.5 * (centres**2).sum(1)
    coefficients = torch.tensor(problem.coefficients.T).float().requires_grad_()
    sigma = torch.full(start.shape[1:], SIGMA, requires_grad=True)
    times = STEP * torch.arange(len(problem.noise) + 1)

    class Equation:
        noise_type, sde_type = "diagonal", "ito"

        def f(self, t, x):
            exponent = x @ centres.T - 0.5 * (x**2).sum(1, keepdim=True) - offset
            return exponent.exp() @ coefficients

        def g(self, t, x):
            return sigma.expand_as(x)

    def run():
        states = torchsde.sdeint(Equation(), start, times, method="euler", dt=STEP)
        return torch.autograd.grad((states**2).mean(), (coefficients, sigma))

    return run


def main():
    has_peer = importlib.util.find_spec("torchsde") is not None
    rows = [["Paths x steps, states, points", "sksde f64", "autograd f64", "sksde f32"]]
    rows[0] += ["torchsde f32"] * has_peer
    for size in SIZES:
        problem = Problem(*size)
        double, plain = adjoint(problem, np.float64), plain_autograd(problem)
        np.testing.assert_allclose(double(), plain(), atol=1e-9)
        ours, theirs, single = map(milliseconds, (double, plain, adjoint(problem, np.float32)))
        row = ["{} x {}, {}, {}".format(*size), f"{ours:.1f} ms"]
        row += [f"{theirs:.0f} ms ({theirs / ours:.1f}x)", f"{single:.1f} ms"]
        if has_peer:
            peer = milliseconds(with_torchsde(problem))
            row.append(f"{peer:.0f} ms ({peer / single:.1f}x)")
        rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
