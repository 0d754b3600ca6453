"""The progress bar of a fit."""

from __future__ import annotations

import multiprocessing
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from .._fitting.progress import Progress, silent


@contextmanager
def progress_bar(
    title: str, verbose: int, total: int | None = None, unit: str = " iterations"
) -> Iterator[Progress]:
    """A function to call with the name of the stage after each iteration.

    It uses tqdm, since scikit-learn's own bar cannot name a stage and opens a socket for each fit.
    """
    if not verbose or _in_worker():
        yield silent
        return

    from tqdm.auto import tqdm

    with tqdm(desc=title, total=total, unit=unit) as bar:

        def advance(stage: str) -> None:
            bar.set_postfix_str(stage, refresh=False)
            bar.update()

        yield advance


def _in_worker() -> bool:
    """Every parallel backend of joblib runs its jobs in a child process or in another thread."""
    in_child = multiprocessing.parent_process() is not None
    return in_child or threading.current_thread() is not threading.main_thread()
