"""Timing and tables, for all benchmarks."""

import time


def timed(function, *args, **kwargs):
    """The result of one call, and its CPU seconds."""
    start = time.process_time()
    result = function(*args, **kwargs)
    return result, time.process_time() - start


def milliseconds(run, repeats=7, budget=float("inf")):
    """The least CPU time of several calls, which stop once they have used ``budget`` seconds."""
    seconds = [timed(run)[1]]
    while len(seconds) < repeats and sum(seconds) < budget:
        seconds.append(timed(run)[1])
    return 1000 * min(seconds)


def print_table(rows, title=""):
    """Print reStructuredText. The first row is the header."""
    print(f".. csv-table:: {title}".rstrip(), "   :header-rows: 1\n", sep="\n")
    for row in rows:
        print(f"   {', '.join(_quoted(str(cell)) for cell in row)}".rstrip())
    print(flush=True)


def _quoted(cell):
    return '"' + cell.replace('"', '""') + '"' if "," in cell else cell
