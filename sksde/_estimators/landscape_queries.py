"""Questions about the wells and barriers of the fitted equation, and about how they change."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._boundary.arguments import per_point, read_controls, read_points, read_times
from .._boundary.bifurcation import BifurcationDiagram
from .._numerics.arrays import Array
from .._prediction.equation import Points
from .._prediction.landscape.density import stationary_density
from .._prediction.landscape.potential import potential
from .._prediction.landscape.tipping import follow
from .equation_queries import EquationQueries

MAX_CONDITIONS = 1000  # pairs of a time and controls, each of which is a problem of its own


class LandscapeQueries(EquationQueries):
    """Each answer is that of a typical sequence, with the time and the controls frozen."""

    def potential(
        self,
        x: Any,
        t: Any = None,
        return_std: bool = False,
        *,
        reference: Any = None,
        controls: Any = None,
    ) -> Any:
        """The potential ``V`` of the drift, ``f = -∇V``, above that at a reference.

        Every model with one state has one. With several states the kernel must be
        ``"curl_free"``, or the known equation a gradient. For a model of order 2 it is that of the
        acceleration at rest.

        Parameters
        ----------
        x, t, return_std, controls
            As for :meth:`drift`.
        reference : array-like of shape (n_states,) or (n, n_states), default=None
            Where ``V`` is zero; by default at the data's mean. With the bottom of a well here,
            ``V`` at the top of a barrier is its height.

        Returns
        -------
        potential : ndarray of shape (n,)
        std : ndarray of shape (n,)
            Only with ``return_std``. It is that of the difference from the reference.
        """
        points = self._frozen(self._possible(x, "x"), t, controls)
        if reference is not None:
            reference = self._possible(reference, "reference")
            reference = per_point(reference, len(points.x), "reference")
        seed = self._seed if return_std else None
        heights, std = potential(self._equation, self._extent, points, reference, seed)
        return (heights, std) if return_std else heights

    def stationary_density(
        self, x: Any, t: Any = None, return_std: bool = False, *, controls: Any = None
    ) -> Any:
        """The density of one state in the long run, without observation noise.

        It solves the Fokker–Planck equation, so it holds however rare the passages between wells
        are. The diffusion may depend on the state.

        Parameters
        ----------
        x, return_std, controls
            As for :meth:`drift`.
        t : time or array-like of shape (n,), default=None
            The time at which to freeze the equation. Needed if the model depends on time.

        Returns
        -------
        density : ndarray of shape (n,)
            The posterior mean.
        std : ndarray of shape (n,)
            Only with ``return_std``.
        """
        points, equation = self._frozen(self._states(x, "x"), t, controls), self._equation
        layout, (_, *at) = equation.model.layout, equation.standard_points(points)
        if layout.n_moving > 1:
            raise ValueError(
                f"The density has a closed form for one state, and the model has {layout.n_moving}"
                f"{', velocities included' * (layout.order - 1)}. Use stationary_distribution."
            )
        if not equation.model.diffusion(
            equation.model.start.mean[None], *(a[:1] for a in at)
        ).any():
            raise ValueError(
                "The model has no diffusion, so it has no density: it comes to rest at its "
                "fixed_points."
            )
        _check_conditions(len(np.unique(np.column_stack(at), axis=0)))
        density, std = stationary_density(equation, points, self._seed)
        return (density, std) if return_std else density

    def bistability(self, t: Any = None, *, controls: Any = None) -> float:
        """The posterior probability that there are two or more stable fixed points.

        They are counted where :meth:`fixed_points` looks, in each of 256 drifts from the posterior.

        Parameters
        ----------
        t, controls
            As for :meth:`fixed_points`.

        Returns
        -------
        probability : float
        """
        equation, held = self._equation, read_controls(controls, self._schema, 1)
        continuation = follow(equation, self._extent, self._times(t, 1), held, None, self._seed)
        return float(continuation.bistability[0])

    def bifurcation_diagram(
        self, t: Any = None, *, controls: Any = None, x0: Any = None
    ) -> BifurcationDiagram:
        """The fixed points along a course of times or controls, and where the system tips.

        In each of 256 drifts from the posterior, the states that are stable at first are followed
        until they vanish or lose their stability. Noise can tip a system sooner, which
        :meth:`first_passage` shows.

        Parameters
        ----------
        t : time or array-like of shape (n,), default=None
            Needed if the model depends on time.
        controls : array-like of shape (n, n_controls), default=None
            Needed if the model has any. One row stands for all. The order of the rows is the
            direction of travel.
        x0 : array-like of shape (n_states,), default=None
            Only the stable state that is nearest to this at first is followed. By default all are.

        Returns
        -------
        diagram : BifurcationDiagram
        """
        equation, values = self._equation, self._varying_values(t, controls)
        _check_conditions(n := len(values))
        origin = None if x0 is None else per_point(self._possible(x0, "x0"), 1, "x0")
        at = self._times(t, n), read_controls(controls, self._schema, n)
        continuation = follow(equation, self._extent, *at, origin, self._seed)
        return BifurcationDiagram(values, list(self.state_names_), *continuation)

    def _varying_values(self, t: Any, controls: Any) -> pd.Index:
        """The labels of what changes along a diagram."""
        schema, labels = self._schema, self._schema.control_labels
        changing = np.empty(0, int)
        if controls is not None and labels:
            rows = read_points(controls, labels, schema.columns.named, "controls", schema.coding)
            cells = schema.coding.decode(rows)
            changing = np.flatnonzero((cells != cells[0]).any(0))
        if t is not None and len(stamps := read_times(t, schema.clock, "t")[1]) > 1:
            if not len(changing) and self._is_autonomous():
                raise ValueError(
                    "The model does not depend on time, so nothing changes along t. Fit with "
                    "time_lengthscale or period, or with an equation that uses t."
                )
            return stamps.rename("time") if stamps.name is None else stamps
        if not len(changing):
            raise ValueError(
                "A diagram needs something to change: pass several times as t, or rows of "
                "controls that differ."
            )
        if len(changing) > 1:
            return pd.RangeIndex(len(rows), name="row")
        return pd.Index(cells[:, changing[0]].tolist(), name=labels[changing[0]])

    def _frozen(self, x: Array, t: Any, controls: Any) -> Points:
        return Points(x, self._times(t, len(x)), read_controls(controls, self._schema, len(x)))

    def _possible(self, x: Any, name: str) -> Array:
        x, logged = self._states(x, name), list(self._equation.units.states.logged)
        if (outside := (x[:, logged] <= 0).any(0)).any():
            raise ValueError(
                f"{self.state_names_[logged[outside.argmax()]]!r} is modelled by its logarithm, "
                f"so it must be positive in {name}."
            )
        return x


def _check_conditions(n: int) -> None:
    if n > MAX_CONDITIONS:
        raise ValueError(
            f"There are {n:,} different times or rows of controls, past the limit of "
            f"{MAX_CONDITIONS:,}. Ask on a coarser grid."
        )
