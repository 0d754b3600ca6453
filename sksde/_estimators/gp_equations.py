"""From a fit's monomials, in standard units, to `Equations`."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._boundary.equations import Equations, monomial_name
from .._fitting.evidence import Fit
from .._fitting.evidence.terms import sparse_terms
from .._model.inputs import N_HARMONICS
from .._model.learned import LearnedModel
from .._model.units import Units

_NEAR = 10.0  # standard deviations from the data within which a zero can anchor a polynomial


def read_equations(
    fit: Fit, model: LearnedModel, units: Units, states: list[str], controls: list[str]
) -> Equations:
    columns, order, d = model.drift.inputs, model.layout.order, len(units.states.kept)
    states = [f"log({name})" if j in units.states.logged else name for j, name in enumerate(states)]
    states, controls = (
        [states[i] for i in units.states.kept],
        [controls[i] for i in units.controls.kept],
    )
    names = [*states, *[f"{name}'" for name in states] * (order - 1), *controls]
    scales = np.concatenate(
        [
            units.states.size,
            *[units.states.size * units.rate] * (order - 1),
            units.controls.size,
        ]
    )
    means = np.concatenate(
        [
            units.states.mean[units.states.kept],
            np.zeros((order - 1) * d),
            units.controls.mean[units.controls.kept],
        ]
    )
    near = np.abs(means) < _NEAR * scales
    names = [
        name if own else _less(name, mean)
        for name, mean, own in zip(names, means, near, strict=True)
    ]
    names += ["t"] * columns.timed
    if columns.frequency:
        phase = f"{_less('t', units.time_origin)}/{2 * np.pi / columns.frequency / units.rate:g}"
        names += [
            f"{wave}({2 * k}π {phase})"
            for k in range(1, N_HARMONICS + 1)
            for wave in ("cos", "sin")
        ]
    extra = (0, len(names) - len(scales))
    terms = sparse_terms(fit, model, np.pad(-means / scales * near, extra))
    scales = np.pad(scales, extra, constant_values=1)

    # The model has an order of its own for the states; the user's is the one to print in.
    place = np.arange(len(names))
    place[: order * d] = np.add.outer(
        d * np.arange(order), units.states.kept.argsort().argsort()
    ).ravel()
    found = [
        (output, m, sorted(terms.factors[m], key=place.__getitem__))
        for output, m in zip(*np.nonzero(terms.coefficients), strict=True)
    ]
    found.sort(key=lambda term: (place[term[0]], len(term[2]), *place[term[2]]))
    rows = []
    for output, m, factors in found:
        unit = units.states.size[output] * units.rate**order / scales[factors].prod()
        name = monomial_name([names[factor] for factor in factors])
        rows.append(
            (
                states[output],
                name,
                unit * terms.coefficients[output, m],
                unit * terms.errors[output, m],
            )
        )
    table = pd.DataFrame(rows, columns=["state", "term", "coefficient", "std_error"])
    return Equations(
        table, pd.Series(terms.kernel_share, states).iloc[units.states.kept.argsort()], order
    )


def _less(name: str, value: float) -> str:
    return f"({name} {'+' if value < 0 else '-'} {abs(value):.12g})" if value else name
