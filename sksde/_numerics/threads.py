"""BLAS on one thread.

The matrices here are small, and NumPy and SciPy each bring a pool of threads that spin while the
other works: left alone, they make a job several times slower. One thread also gives the same digits
inside and outside joblib's workers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from threading import Lock
from typing import ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds
_lock = Lock()


def on_one_thread(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    @wraps(function)
    def limited(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with _limit():
            return function(*args, **kwargs)

    return limited


@contextmanager
def _limit() -> Iterator[None]:
    """Most builds of BLAS keep one limit for the whole process.

    A call that finds it lowered, perhaps by another thread, leaves it alone: it would restore the
    lowered value after that thread had restored the first.
    """
    with ExitStack() as stack:
        with _lock:
            blas = _controller().select(user_api="blas")
            several = [own.filepath for own in blas.lib_controllers if own.get_num_threads() != 1]
            if several:
                stack.enter_context(blas.select(filepath=several).limit(limits=1))
        try:
            yield
        finally:
            with _lock:
                stack.close()
