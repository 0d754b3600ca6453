"""Threads of the user's leave the process as it was."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from linear_model import KnownRegressor
from sklearn.preprocessing import PowerTransformer
from threadpoolctl import ThreadpoolController

from sksde._numerics.threads import on_one_thread
from sksde.compose import TransformedStateRegressor
from sksde.datasets import load_hare_lynx


def test_blas_gets_its_threads_back_when_the_first_to_come_is_the_first_to_go():
    blas = ThreadpoolController().select(user_api="blas")
    if not blas.lib_controllers:
        pytest.skip("this BLAS has no limit to set")

    def limits():
        return {library.get_num_threads() for library in blas.lib_controllers}

    @on_one_thread
    def work(entered, leave):
        inside = limits()
        entered.set()
        leave.wait(10)
        return inside

    # Raised from a thread that then ends, as threadpoolctl lets only one live thread set limits.
    with ThreadPoolExecutor(1) as pool:
        raised = pool.submit(blas.limit, limits=2).result()
    before = limits()
    with raised, ThreadPoolExecutor(2) as pool:
        calls = []
        for entered, leave in (Event(), Event()), (Event(), Event()):
            calls.append((pool.submit(work, entered, leave), leave))
            entered.wait(10)
        for call, leave in calls:
            leave.set()
            assert call.result() == {1}
        assert limits() == before


def test_forecasts_through_a_transform_leave_the_warning_filters():
    model = TransformedStateRegressor(KnownRegressor(), PowerTransformer()).fit(load_hare_lynx())
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: model.forecast(2, n_samples=3000), range(40)))
    assert warnings.filters == before
