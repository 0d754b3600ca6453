"""What all displays share: colours, labels, axes and the choice of states."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

# Okabe and Ito's palette, which stays distinct under every common kind of colour blindness.
BLUE, VERMILION, GREY = "#0072B2", "#D55E00", "#444444"
_COLOURS = [BLUE, VERMILION, "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
MAX_STATES = 12


def plain(text: Any) -> str:
    """The user's text, which Matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


def panels(ax: Any, n_rows: int, n_columns: int, size: tuple[float, float], **options: Any) -> Any:
    """A flat array of axes: the user's, or new ones that are each ``size`` inches."""
    if ax is None:
        inches = n_columns * size[0], n_rows * size[1] + 0.6
        _, ax = plt.subplots(n_rows, n_columns, figsize=inches, layout="constrained", **options)
    axes = np.ravel(ax)
    if len(axes) != n_rows * n_columns:
        raise ValueError(f"ax must hold {n_rows * n_columns} axes, got {len(axes)}.")
    return axes


def choose(states: Any, names: Sequence[str]) -> list[int]:
    """The positions of ``states``, given by name or position. None is all."""
    if states is None:
        if len(names) > MAX_STATES:
            raise ValueError(
                f"{len(names)} states are too many to draw, past the limit of {MAX_STATES}. "
                "Choose some with states=."
            )
        return list(range(len(names)))
    positions = []
    for state in states if np.ndim(states) else [states]:
        if str(state) in names:
            positions.append(names.index(str(state)))
        elif isinstance(state, Integral) and 0 <= int(state) < len(names):
            positions.append(int(state))
        else:
            raise ValueError(f"There is no state {state!r}; the states are {list(names)}.")
    return positions


def series_styles(n: int) -> Iterator[dict[str, Any]]:
    """A colour and a marker for each of ``n`` states."""
    for j in range(n):
        yield {"color": _COLOURS[j % len(_COLOURS)], "marker": "os^Dv"[j % 5], "markersize": 3}


def legend_above(ax: Any) -> None:
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False, fontsize="small")


def legend_of_states(ax: Any, lines: list[Any], names: Sequence[str]) -> None:
    # Set afterwards, since a legend skips labels that start with an underscore.
    legend = ax.legend(lines, ["state"] * len(lines), frameon=False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(plain(name))
