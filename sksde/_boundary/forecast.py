"""Sample paths into the future, and their summaries."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.angles import Angles
from .._numerics.arrays import Array
from .intervals import tails
from .tables import Container


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Possible futures of one sequence.

    The summaries describe future *observations*, noise included. They come in the container that
    the sequence came in, indexed by time if it has an index. Where ``dt`` turns row numbers into
    times, a forecast of given rows keeps their numbers as its index, as ``predict`` does.

    A ``circular`` column has its circular mean and standard deviation. Its quantiles are counted
    from the point opposite that mean, so an interval across the cut has ``lower > upper``.

    Attributes
    ----------
    times : ndarray or pandas.Index of shape (n_times,)
        The times, as dates if the sequence had dates.
    paths : ndarray of shape (n_samples, n_times, n_states)
        Paths of the states. Each has its own start and its own drift, drawn from the posterior.
    samples : ndarray of shape (n_samples, n_times, n_states)
        The same paths with observation noise.
    columns : list
        The label of each state.

    Examples
    --------
    >>> import numpy as np
    >>> from sksde import Forecast
    >>> draws = np.arange(101.0).reshape(101, 1, 1)
    >>> low, high = Forecast(np.array([1.0]), draws, draws).interval(0.5)
    >>> low.item(), high.item()
    (25.0, 75.0)
    """

    times: Any
    paths: Array
    samples: Array
    columns: Sequence[Hashable] = ()
    container: Container = field(default_factory=Container)
    row_numbers: pd.Index | None = None
    angles: Angles = field(default_factory=Angles)

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "columns", list(self.columns) or list(range(self.samples.shape[2]))
        )

    def __repr__(self) -> str:
        n_samples, n_times, _ = self.samples.shape
        return (
            f"Forecast({n_samples} samples of {self.names}, {n_times} times "
            f"from {self.times[0]} to {self.times[-1]})"
        )

    @property
    def names(self) -> list[str]:
        """The name of each state as text: ``x0``, ``x1``, ... for those that have none."""
        return [
            f"x{j}" if label in (j, None, "") else str(label)
            for j, label in enumerate(self.columns)
        ]

    @property
    def mean(self) -> Any:
        """The mean at each time."""
        return self._wrap(self.angles.mean(self.samples))

    @property
    def std(self) -> Any:
        """The standard deviation at each time."""
        return self._wrap(self.angles.std(self.samples))

    def quantile(self, q: Any) -> Any:
        """The value that a share ``q`` of observations fall under, at each time.

        Parameters
        ----------
        q : float or sequence of float
            Between 0 and 1.

        Returns
        -------
        quantile : container of shape (n_times, n_states), or a list with one for each ``q``
        """
        values = self._quantiles(q)
        return [self._wrap(value) for value in values] if np.ndim(q) else self._wrap(values)

    def interval(self, level: float = 0.9) -> tuple[Any, Any]:
        """The central interval that holds an observation with probability ``level``.

        Parameters
        ----------
        level : float, default=0.9
            Between 0 and 1.

        Returns
        -------
        lower, upper : containers of shape (n_times, n_states)
        """
        lower, upper = self.quantile(tails(level))
        return lower, upper

    def to_frame(self, level: float = 0.9) -> pd.DataFrame:
        """The mean, the standard deviation and an interval, as a pandas table indexed by time.

        Parameters
        ----------
        level : float, default=0.9
            The probability of the interval.

        Returns
        -------
        summary : DataFrame
            Its columns are ``(state, statistic)``, with the statistics ``"mean"``, ``"std"``,
            ``"lower"`` and ``"upper"``. For a Series or 1-D array they are the statistics alone.
        """
        lower, upper = self._quantiles(tails(level))
        table = np.stack(
            [self.angles.mean(self.samples), self.angles.std(self.samples), lower, upper], axis=-1
        )
        columns: pd.Index = pd.Index(["mean", "std", "lower", "upper"])
        if not self.container.flat:
            columns = pd.MultiIndex.from_product([list(self.columns), columns])
        return pd.DataFrame(table.reshape(len(table), -1), self._index, columns)

    def plot(self, **kwargs: Any) -> Any:
        """Draw the forecast as a fan. Needs Matplotlib.

        Parameters
        ----------
        **kwargs
            Passed to :meth:`sksde.plotting.ForecastDisplay.from_forecast`.

        Returns
        -------
        display : :class:`sksde.plotting.ForecastDisplay`
        """
        from .drawing.fan import ForecastDisplay

        return ForecastDisplay.from_forecast(self, **kwargs)

    @property
    def _index(self) -> Any:
        return self.times if self.row_numbers is None else self.row_numbers

    def _quantiles(self, q: Any) -> Array:
        return self.angles.wrapped(np.quantile(self.angles.gathered(self.samples), q, axis=0))

    def _wrap(self, values: Array) -> Any:
        return self.container.build(values, self.columns, self._index)
