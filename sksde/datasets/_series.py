"""Real series in the public domain that ship with the package."""

from __future__ import annotations

from importlib import resources

import pandas as pd


def load_hare_lynx() -> pd.DataFrame:
    """Load the Hudson's Bay Company's hare and lynx pelts, yearly from 1900 to 1920.

    Returns
    -------
    DataFrame of shape (21, 2)
        Thousands of ``hare`` and ``lynx`` pelts, indexed by year.

    Notes
    -----
    These are historical trading records. The figures are those of the ``pints`` package, which
    credits P. Howard's lecture notes "Modeling basics" (Texas A&M University, 2009).

    Examples
    --------
    >>> from sksde.datasets import load_hare_lynx
    >>> load_hare_lynx().loc[1904].to_dict()
    {'hare': 36.3, 'lynx': 59.4}
    """
    return _read("hare_lynx")


def load_sunspots() -> pd.Series:
    """Load the yearly sunspot number, 1700 to 2008.

    Returns
    -------
    Series of shape (309,)
        Indexed by year.

    Notes
    -----
    Public domain, from the US National Geophysical Data Center, by way of ``statsmodels``.
    """
    return _read("sunspots")["sunspots"]


def load_el_nino() -> pd.Series:
    """Load the monthly sea surface temperature of the Niño 1+2 region, 1950 to 2010.

    Returns
    -------
    Series of shape (732,)
        Degrees Celsius, averaged over 0-10° S and 80-90° W, indexed by each month's first day.

    Notes
    -----
    Public domain, from the ERSST v3b data of the US National Oceanic and Atmospheric
    Administration, by way of ``statsmodels``.
    """
    return _read("el_nino", dated=True)["temperature"].asfreq("MS")


def load_tbill() -> pd.Series:
    """Load the quarterly rate of three-month US Treasury bills, 1959 to the third quarter of 2009.

    Returns
    -------
    Series of shape (203,)
        Per cent a year on the secondary market, indexed by each quarter's first day.

    Notes
    -----
    Public domain, from the Federal Reserve Bank of St. Louis (FRED), as compiled by Skipper
    Seabold for ``statsmodels``.
    """
    return _read("tbill", dated=True)["rate"].asfreq("QS")


def _read(name: str, dated: bool = False) -> pd.DataFrame:
    with (resources.files(__package__) / "data" / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file, index_col=0, parse_dates=dated)
