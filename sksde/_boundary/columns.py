"""Which columns hold the time, the controls, the events and the states."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import pandas as pd

from .stamps import as_stamps
from .tables import Table


@dataclass(frozen=True)
class Columns:
    """The columns seen at fit. Each role holds positions among them."""

    labels: list[Hashable]
    named: bool
    time: int | None
    time_level: Hashable  # the level of the index that the user named instead, if any
    controls: list[int]
    states: list[int]
    events: list[int] = field(default_factory=list)
    zoned: bool = False  # whether the times at fit had a time zone

    @classmethod
    def of(
        cls, table: Table, time: Any = None, controls: Any = None, events: Any = None
    ) -> Columns:
        if not isinstance(time, Hashable):
            raise ValueError(f"time must name one column, got {time!r}.")
        levels = [] if table.index is None else table.index.names
        in_index = time is not None and time not in table.labels and time in levels
        at = None if time is None or in_index else _position(table, time, "time")
        held, added = _positions(table, controls, "controls"), _positions(table, events, "events")
        taken = [at, *held, *added]
        if twice := [table.labels[j] for j in held + added if taken.count(j) > 1]:
            raise ValueError(f"time, controls and events name the column {twice[0]!r} twice.")
        states = [j for j in range(len(table.labels)) if j not in taken]
        return cls(table.labels, table.named, at, time if in_index else None, held, states, added)

    @classmethod
    def of_all(
        cls, tables: list[Table], time: Any = None, controls: Any = None, events: Any = None
    ) -> Columns:
        """Series from a wide table are named after their subjects, not after the state."""
        columns = cls.of(tables[0], time, controls, events)
        flat = all(table.container.flat for table in tables)
        if flat and any(table.labels != columns.labels for table in tables):
            return replace(columns, named=False)
        return columns

    def labels_of(self, positions: list[int]) -> list[Hashable]:
        return [self.labels[j] for j in positions]

    def names_of(self, positions: list[int], prefix: str) -> list[str]:
        if self.named:
            return [str(label) for label in self.labels_of(positions)]
        return [f"{prefix}{i}" for i in range(len(positions))]

    def locate(self, table: Table) -> list[int]:
        """Where each of the columns is in ``table``, which may have them in another order."""
        n = len(self.labels)
        if set(table.labels) == set(self.labels):
            return [table.labels.index(label) for label in self.labels]
        if self.named and not table.named:
            raise ValueError(
                f"The column names {self.labels} are missing from {table.name}. Pass a data frame; "
                "in a pipeline, keep names and times with set_output(transform='pandas')."
            )
        if self.named:
            missing = [label for label in self.labels if label not in table.labels]
            extra = [label for label in table.labels if label not in self.labels]
            raise ValueError(
                f"The columns of {table.name} must be {self.labels}. "
                f"Missing: {missing}. Unexpected: {extra}."
            )
        if len(table.labels) != n:
            raise ValueError(
                f"{table.name} has {len(table.labels)} features, but sksde is expecting {n} "
                "features as input. Reshape your data to one row per time and one column per state."
            )
        return list(range(n))

    def stamps(self, table: Table, places: list[int]) -> pd.Index | None:
        """The time labels of ``table``, if it has any."""
        labels = table.index
        if self.time is not None:
            column = table.column(places[self.time])
            labels = column if isinstance(column.name, str) else column.rename("time")
        elif self.time_level is not None:
            if labels is None or self.time_level not in labels.names:
                raise ValueError(f"time={self.time_level!r} is not in the index of {table.name}.")
            labels = labels.get_level_values(self.time_level)  # type: ignore[arg-type]
        return None if labels is None else as_stamps(labels, table.name, self.zoned)


def _positions(table: Table, keys: Any, parameter: str) -> list[int]:
    if keys is None:
        return []
    several = isinstance(keys, Iterable) and not isinstance(keys, str)
    return [_position(table, key, parameter) for key in (keys if several else [keys])]


def _position(table: Table, key: Any, parameter: str) -> int:
    n = len(table.labels)
    if key in table.labels:
        return table.labels.index(key)
    if isinstance(key, Integral) and -n <= int(key) < n:
        return int(key) % n
    hint = "" if table.named else " Unnamed columns go by position."
    raise ValueError(
        f"{parameter} names the column {key!r}, but {table.name} has the columns "
        f"{table.labels}.{hint}"
    )
