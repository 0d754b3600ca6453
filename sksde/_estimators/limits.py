"""The sizes past which a job is refused, before any work is done."""

from __future__ import annotations

from .._numerics.sequences import Sequences

MIN_STEPS = 3
MAX_VARIABLES = 100
MAX_FITTED_VALUES = 50_000_000
MAX_SAMPLED_VALUES = 100_000_000  # 1.6 GB, as paths and samples


def check_fit_size(data: Sequences, max_states: float) -> None:
    n_rows, n_states = data.values.shape
    if (n_steps := n_rows - len(data)) < MIN_STEPS:
        raise ValueError(
            f"Too few rows: X has {n_steps} steps from one observed row to the next, "
            f"and a fit needs at least {MIN_STEPS}. Rows are times and columns are states."
        )
    if n_states > max_states:
        raise ValueError(
            f"X has {n_states} states, past the limit of {max_states}. Rows must be times and "
            "columns states. Reduce them with sksde.compose.TransformedStateRegressor and PCA."
        )
    if n_rows * n_states > MAX_FITTED_VALUES:
        raise ValueError(
            f"X has {n_rows:,} rows of {n_states} states, past the limit of "
            f"{MAX_FITTED_VALUES:,} values. Fit on some of the sequences, or on every k-th row."
        )


def check_n_variables(n_variables: int) -> None:
    if n_variables > MAX_VARIABLES:
        raise ValueError(
            f"The model would have {n_variables} states, past the limit of {MAX_VARIABLES}. Rows "
            "must be times and columns states. Ask for fewer with n_factors, or give unrelated "
            "series to sksde.compose.PerSeriesRegressor."
        )


def check_sample_size(n_samples: int, n_times: int, n_states: int) -> None:
    if (size := int(n_samples) * int(n_times) * n_states) > MAX_SAMPLED_VALUES:
        raise ValueError(
            f"{n_samples:,} samples of {n_times:,} times and {n_states} states are {size:,} values "
            f"({16 * size / 1e9:.1f} GB), past the limit of {MAX_SAMPLED_VALUES:,}. Lower "
            "n_samples, ask for fewer times or sequences at once, or use predict, which keeps "
            "no paths."
        )
