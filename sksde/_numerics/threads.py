"""BLAS on one thread.

The matrices here are small, and NumPy and SciPy each bring a pool of threads that spin while the
other works: left alone, they make a job several times slower. One thread also gives the same digits
inside and outside joblib's workers.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds


def on_one_thread(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    @wraps(function)
    def limited(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with _controller().limit(limits=1, user_api="blas"):
            return function(*args, **kwargs)

    return limited
