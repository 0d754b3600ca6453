"""Settings shared by the tests and by the examples in the docstrings, README and manual."""

import os
import sys

import pytest

# Read when NumPy and Matplotlib load, here and in worker processes.
os.environ.update(
    OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", OMP_NUM_THREADS="1", MPLBACKEND="agg"
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
