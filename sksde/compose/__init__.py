"""scikit-learn transformers around sequences and around the estimators."""

from ._regressor import TransformedStateRegressor
from ._transformer import SequenceTransformer

__all__ = ["SequenceTransformer", "TransformedStateRegressor"]
