"""Controls as numbers: a column of categories is one indicator for each level after its first."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.arrays import Array
from .tables import Table

_MAX_LEVELS = 50


@dataclass(frozen=True)
class Coding:
    """The levels of each control, fixed at fit. A control that is a number has None."""

    levels: tuple[list[Hashable] | None, ...] = ()

    @classmethod
    def of(cls, tables: list[Table], places: list[list[int]]) -> Coding:
        """``places`` says where the controls are in each table."""
        return cls(tuple(_levels(tables, own) for own in zip(*places, strict=True)))

    @property
    def numeric(self) -> bool:
        return all(levels is None for levels in self.levels)

    def names(self, columns: list[str]) -> list[str]:
        """The name of each number, given that of each control."""
        return [
            name
            for column, levels in zip(columns, self.levels, strict=True)
            for name in ([column] if levels is None else [f"{column}[{k}]" for k in levels[1:]])
        ]

    def encode(self, table: Table, places: list[int]) -> Array:
        """Those columns of ``table`` as numbers, with NaN for what is missing."""
        if self.numeric:
            return table.numbers(places)
        return np.hstack(
            [
                table.numbers([j]) if levels is None else _indicators(table, j, levels)
                for j, levels in zip(places, self.levels, strict=True)
            ]
        )

    def decode(self, numbers: Array) -> Array:
        """The inverse of `encode`. An average of indicators gives the commonest level."""
        if self.numeric:
            return numbers
        cells, start = np.empty((len(numbers), len(self.levels)), object), 0
        for j, levels in enumerate(self.levels):
            own = numbers[:, start : start + (1 if levels is None else len(levels) - 1)]
            start += own.shape[1]
            if levels is None:
                cells[:, j] = own[:, 0]
            else:
                cells[:, j] = [levels[k] for k in np.c_[1 - own.sum(1), own].argmax(1)]
        return cells

    def typical(self, numbers: Array) -> Array:
        """One row of controls: the median of each number, and the commonest of each category."""
        medians = self.decode(np.median(numbers, axis=0, keepdims=True))
        means = self.decode(numbers.mean(0, keepdims=True))
        return np.where([levels is None for levels in self.levels], medians, means)


def _levels(tables: list[Table], places: tuple[int, ...]) -> list[Hashable] | None:
    columns = [table.column(j) for table, j in zip(tables, places, strict=True)]
    if all(column.dtype.kind not in "OU" for column in columns):
        return None
    where = f"The control {tables[0].labels[places[0]]!r}"
    declared = [own.categories for own in columns if isinstance(own, pd.CategoricalIndex)]
    found = {cell for own in columns + declared for cell in _distinct(own)[1] if cell is not None}
    if not declared:
        words = sorted(cell for cell in found if isinstance(cell, str) and not _is_number(cell))
        if not words:
            return None
        if len(words) < len(found):
            raise ValueError(
                f"{where} mixes numbers with text, such as {words[0]!r}. Use NaN for what is "
                "missing, or make it a pandas Categorical if its values are categories."
            )
    if len(found) > _MAX_LEVELS:
        raise ValueError(
            f"{where} has {len(found)} categories, such as {min(map(str, found))!r}, past the "
            f"limit of {_MAX_LEVELS}. Convert it to numbers, or merge some."
        )
    for order in declared:
        if len(order) == len(found):
            return _distinct(order)[1]
    return sorted(found, key=lambda level: (isinstance(level, str), level))


def _distinct(column: pd.Index) -> tuple[Array, list[Any]]:
    """Each cell's place among the distinct ones, in which text is trimmed and a blank is None."""
    codes, cells = pd.factorize(column)
    return codes, [cell.strip() or None if isinstance(cell, str) else cell for cell in cells]


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _indicators(table: Table, j: int, levels: list[Hashable]) -> Array:
    codes, cells = _distinct(table.column(j))
    rows = np.full((len(cells) + 1, max(len(levels) - 1, 0)), np.nan)  # the last is for code -1
    for k, cell in enumerate(cells):
        if cell in levels:
            rows[k] = [cell == level for level in levels[1:]]
        elif cell is not None:
            raise ValueError(
                f"Column {table.labels[j]!r} of {table.name} has the category {cell!r}, but the "
                f"model was fitted with {levels}."
            )
    return rows[codes]
