"""Small real series, classic systems to simulate, and CMU motion capture."""

from ._amc import read_amc
from ._cmu import fetch_cmu_mocap
from ._series import (
    load_boarding_school,
    load_el_nino,
    load_hare_lynx,
    load_sunspots,
    load_tbill,
    load_theophylline,
)
from ._system import System
from ._systems import (
    CoxIngersollRoss,
    DoubleWell,
    Lorenz,
    LotkaVolterra,
    OrnsteinUhlenbeck,
    Pendulum,
    VanDerPol,
)

__all__ = [
    "CoxIngersollRoss",
    "DoubleWell",
    "Lorenz",
    "LotkaVolterra",
    "OrnsteinUhlenbeck",
    "Pendulum",
    "System",
    "VanDerPol",
    "fetch_cmu_mocap",
    "load_boarding_school",
    "load_el_nino",
    "load_hare_lynx",
    "load_sunspots",
    "load_tbill",
    "load_theophylline",
    "read_amc",
]
