"""Rolling forecasts of the bundled real series, beside ARIMA or VAR if statsmodels is installed.

Run ``python benchmarks/real_series.py``. Every model is fitted anew at each origin.
"""

import importlib.util
import itertools
import warnings

import numpy as np
from measuring import print_table, timed
from threadpoolctl import threadpool_limits

from sksde import GPSDERegressor, datasets
from sksde._numerics.scoring_rules import normal_crps
from sksde.model_selection import backtest

SERIES = {  # the loader, rows ahead, origins, and rows in a season
    "Sunspots": (datasets.load_sunspots, 11, 8, None),
    "El Niño": (datasets.load_el_nino, 12, 8, 12),
    "Treasury bills": (datasets.load_tbill, 8, 8, None),
    "Hare and lynx": (datasets.load_hare_lynx, 3, 3, None),
}


def arima(past, horizon, period):
    """Differenced if the KPSS test asks, with orders by AICc and two harmonics of any season."""
    from statsmodels.tsa.arima.model import ARIMA
    from statsmodels.tsa.deterministic import Fourier
    from statsmodels.tsa.stattools import kpss

    known = ahead = None
    if period:
        waves = Fourier(period, 2).in_sample(np.arange(len(past) + horizon)).to_numpy()
        known, ahead = waves[:-horizon], waves[-horizon:]
    d = int(kpss(past[:, 0])[1] < 0.05)
    orders = itertools.product(range(4), [d], range(3))
    best = min((ARIMA(past, known, order).fit() for order in orders), key=lambda fit: fit.aicc)
    forecast = best.get_forecast(horizon, exog=ahead)
    return forecast.predicted_mean[:, None], forecast.se_mean[:, None]


def var(past, horizon, period):
    """One or two lags, by AIC."""
    from statsmodels.tsa.api import VAR

    best = min((VAR(past).fit(lags) for lags in (1, 2)), key=lambda fit: fit.aic)
    return best.forecast(past, horizon), np.sqrt(np.diagonal(best.mse(horizon), 0, 1, 2))


def random_walk(past, horizon, period):
    variance = np.mean(np.diff(past, axis=0) ** 2, axis=0)
    return past[-1], np.sqrt(np.outer(np.arange(1, horizon + 1), variance))


def gaussian_crps(forecaster, values, horizon, n_origins, period):
    origins = len(values) - horizon * np.arange(1, n_origins + 1)
    with warnings.catch_warnings(record=True):
        forecasts = [forecaster(values[:origin], horizon, period) for origin in origins]
    observed = [values[origin : origin + horizon] for origin in origins]
    return np.mean([normal_crps(*f, truth) for f, truth in zip(forecasts, observed, strict=True)])


def main():
    has_peer = importlib.util.find_spec("statsmodels") is not None
    rows = [["Series", "Origins x rows", "sksde CRPS", "Coverage", "Seconds", "Random walk CRPS"]]
    rows[0] += ["ARIMA or VAR CRPS", "Seconds"] * has_peer
    for name, (load, horizon, n_origins, period) in SERIES.items():
        series, model = load(), GPSDERegressor(random_state=0)
        result, seconds = timed(backtest, model, series, horizon, cv=n_origins)
        task = series.to_numpy().reshape(len(series), -1), horizon, n_origins, period
        scores = result.scores.mean()
        row = [name, f"{n_origins} x {horizon}", f"{scores.crps:.3g}", f"{scores.coverage:.0%}"]
        row += [f"{seconds:.1f}", f"{gaussian_crps(random_walk, *task):.3g}"]
        if has_peer:
            score, seconds = timed(gaussian_crps, arima if series.ndim == 1 else var, *task)
            row += [f"{score:.3g}", f"{seconds:.1f}"]
        rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
