"""A table of estimates that shows the criteria of its fit underneath."""

from __future__ import annotations

import pandas as pd


class Summary(pd.DataFrame):
    """The criteria are in ``attrs``. Whatever is derived from it is a plain DataFrame."""

    def _criteria(self) -> str:
        labels = {"log_likelihood": "log-likelihood", "aic": "AIC", "bic": "BIC"}
        return ", ".join(
            f"{labels[key]} {self.attrs[key]:.2f}" for key in labels if key in self.attrs
        )

    def __repr__(self) -> str:
        return f"{pd.DataFrame(self)!r}\n\n{self._criteria()}"

    def _repr_html_(self) -> str:
        return f"{self.to_html()}<p>{self._criteria()}</p>"
