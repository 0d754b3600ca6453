"""Small real series that ship with the package."""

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


def load_boarding_school() -> pd.Series:
    """Load the daily number of boys in bed with influenza at an English boarding school in 1978.

    Returns
    -------
    Series of shape (14,)
        Of the school's 763 boys, indexed by date from 22 January.

    Notes
    -----
    Read from the figure in "Influenza in a boarding school", British Medical Journal, 4 March 1978,
    page 587. Readings differ by a few boys from one source to another.
    """
    return _read("boarding_school", dated=True)["in_bed"].asfreq("D")


def load_theophylline() -> pd.DataFrame:
    """Load theophylline's concentration in twelve people over 25 hours after an oral dose.

    Returns
    -------
    DataFrame of shape (132, 5)
        A long table, for :func:`~sksde.split_sequences`: ``subject``, ``hours``, ``weight`` in kg,
        ``dose`` in mg/kg, which is NaN but in each first row, and ``concentration`` in mg/L.

    Notes
    -----
    Measurements from a study by Robert Upton, as reported in A. J. Boeckmann, L. B. Sheiner and
    S. L. Beal, "NONMEM Users Guide: Part V" (1994), by way of R's ``datasets`` package.
    """
    return _read("theophylline").reset_index()


def _read(name: str, dated: bool = False) -> pd.DataFrame:
    with (resources.files(__package__) / "data" / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file, index_col=0, parse_dates=dated)
