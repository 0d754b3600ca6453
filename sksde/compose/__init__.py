"""scikit-learn transformers around sequences and around the estimators."""

from ._per_series import PerSeriesRegressor
from ._regressor import TransformedStateRegressor
from ._transformer import SequenceTransformer

__all__ = ["PerSeriesRegressor", "SequenceTransformer", "TransformedStateRegressor"]
