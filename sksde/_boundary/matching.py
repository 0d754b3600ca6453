"""Where the states and the times of a forecast are in a table of observations."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from .stamps import as_stamps
from .tables import Table


def columns_for(table: Table, labels: Sequence[Hashable]) -> list[int]:
    """The places of a forecast's states: by name if both have names."""
    if all(label in table.labels for label in labels):
        return [table.labels.index(label) for label in labels]
    named = any(isinstance(label, str) and label for label in labels)
    if len(table.labels) != len(labels) or (named and table.named):
        raise ValueError(f"The forecast is of {labels}, but {table.name} has {table.labels}.")
    return list(range(len(labels)))


def stamps_for(table: Table, times: Any, labels: Sequence[Hashable]) -> pd.Index | None:
    """The times of ``table``: the column named as a forecast's ``times`` are, else the index."""
    name, zoned = getattr(times, "name", None), getattr(times, "tz", None) is not None
    if name is not None and name in table.labels and name not in labels:
        return as_stamps(table.column(table.labels.index(name)), table.name, zoned)
    return None if table.index is None else as_stamps(table.index, table.name, zoned)
