import pandas as pd
import pytest

from sksde.datasets import load_el_nino, load_hare_lynx, load_sunspots, load_tbill


@pytest.mark.parametrize(
    ("load", "shape", "first", "last"),
    [
        (load_hare_lynx, (21, 2), 1900, 1920),
        (load_sunspots, (309,), 1700, 2008),
        (load_el_nino, (732,), pd.Timestamp("1950-01"), pd.Timestamp("2010-12")),
        (load_tbill, (203,), pd.Timestamp("1959-01"), pd.Timestamp("2009-07")),
    ],
)
def test_series_is_complete(load, shape, first, last):
    data = load()
    assert data.shape == shape
    assert (data.index[0], data.index[-1]) == (first, last)
    assert (data.to_numpy() >= 0).all()


def test_series_peak_when_history_says():
    assert load_sunspots().idxmax() == 1957
    assert load_el_nino().idxmax().year == 1998
    assert load_tbill().idxmax().year == 1981
