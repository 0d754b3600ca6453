"""Parts of a fit that do not depend on one another, on the workers of joblib's present context."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs

from .._numerics.threads import on_one_thread
from .progress import Progress, silent

_Result = TypeVar("_Result")


def has_workers() -> bool:
    return effective_n_jobs(None) > 1


def in_parallel(jobs: Iterable[Callable[[Progress], _Result]], progress: Progress) -> list[_Result]:
    """The result of each job. Those in other processes cannot report their progress."""
    if not has_workers():
        return [job(progress) for job in jobs]
    return Parallel()(delayed(_quietly)(job) for job in jobs)


@on_one_thread
def _quietly(job: Callable[[Progress], _Result]) -> _Result:
    return job(silent)
