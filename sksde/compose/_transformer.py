"""Any transformer, over the states of any number of sequences."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._boundary.columns import Columns
from .._boundary.tables import is_collection, tables_of
from .._numerics.arrays import Array
from ._state_map import StateMap
from ._tables import arrangement, as_frame, convert, passed_through, states_of


class SequenceTransformer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Apply a scikit-learn transformer to the states of sequences, row by row.

    One clone of the transformer is fitted to the rows of all sequences. Results come in the
    containers that went in, with the same index, times, controls, events and empty rows.

    A pipeline with this step forecasts and scores in the transformed space. To get both in the
    original one, use :class:`TransformedStateRegressor`.

    Parameters
    ----------
    transformer : transformer
        Such as ``PCA(3)``, ``StandardScaler()`` or a pipeline of them.
    time : label or int, default=None
        The column that holds the times, if the index does not. It is passed through.
    controls : list of labels or ints, default=None
        Columns that are inputs, not states. They are passed through.
    events : list of labels or ints, or dict, default=None
        Columns of amounts that are added to a state, such as doses. They are passed through as
        they are, so must be in the units of the transformed state.

    Attributes
    ----------
    transformer_ : transformer
        The fitted clone.
    n_features_in_ : int
        The number of columns, those that are passed through included.

    Notes
    -----
    If the number of states is unchanged, every column keeps its place. Otherwise the time comes
    first, then the controls and events, then the new states.

    A transformer that refuses NaN, such as PCA, still gets the most from a row with some gaps:
    they are filled by reconstruction from the rest of that row. The whole row becomes a gap if it
    has fewer values than there are new states, or if the transformer has no inverse.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> from sksde.compose import SequenceTransformer
    >>> from sksde.datasets import Lorenz
    >>> trials = Lorenz().sample(3, 50, irregular=True, random_state=0)
    >>> reduced = SequenceTransformer(PCA(2)).fit_transform(trials)
    >>> list(reduced[0].columns), reduced[0].index.equals(trials[0].index)
    (['pca0', 'pca1'], True)
    """

    _output = "default"

    def __init__(
        self, transformer: Any, *, time: Any = None, controls: Any = None, events: Any = None
    ) -> None:
        self.transformer = transformer
        self.time = time
        self.controls = controls
        self.events = events

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the transformer to the states of all rows.

        Parameters
        ----------
        X : sequence or collection of sequences
            In any form that the estimators take.
        y : ignored
            Not used.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        tables = tables_of(X)
        columns = Columns.of_all(tables, self.time, self.controls, self.events)
        values, labels = states_of(tables, columns), columns.labels_of(columns.states)
        if (empty := np.isnan(values).all(0)).any():
            raise ValueError(f"Column {labels[empty.argmax()]!r} has no values. Drop it.")
        state_map = StateMap(self.transformer, values, labels)
        self._columns, self._new_columns = columns, arrangement(columns, state_map.new_labels)
        self._map, self.transformer_ = state_map, state_map.transformer
        self.n_features_in_ = len(columns.labels)
        return self

    def transform(self, X: Any) -> Any:
        """Transform the states of each sequence.

        Parameters
        ----------
        X : sequence or collection of sequences
            With the columns given to :meth:`fit`.

        Returns
        -------
        transformed : like ``X``
        """
        check_is_fitted(self)
        result = convert(X, self._columns, self._new_columns, self._map.forward)
        if self._output == "default":
            return result
        names = self.get_feature_names_out()
        frames = [as_frame(table, self._output, names) for table in tables_of(result)]
        return frames if is_collection(result) else frames[0]

    @available_if(lambda self: hasattr(self.transformer, "inverse_transform"))
    def inverse_transform(self, X: Any) -> Any:
        """Take each sequence back to the original states.

        Parameters
        ----------
        X : sequence or collection of sequences
            With the columns that :meth:`transform` gives.

        Returns
        -------
        original : like ``X``
        """
        check_is_fitted(self)
        return convert(X, self._new_columns, self._columns, self._map.backward)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that :meth:`transform` gives.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names for the columns given to :meth:`fit`, if they had none.

        Returns
        -------
        names : ndarray of str
        """
        check_is_fitted(self)
        old, new = self._columns, self._new_columns
        if old.named:
            return np.array([str(label) for label in new.labels], object)
        given = [f"x{j}" for j in range(len(old.labels))]
        given = given if input_features is None else list(input_features)
        names, states = np.empty(len(new.labels), object), self._map.new_labels
        if states == self._map.labels:
            states = [given[j] for j in old.states]
        names[passed_through(new) + new.states] = [given[j] for j in passed_through(old)] + states
        return names

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container of each sequence that :meth:`transform` gives.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, default=None
            ``"default"`` is the container that went in, and None changes nothing. Polars has no
            index, so a sequence with times in its index is refused.

        Returns
        -------
        self : object
            The transformer.
        """
        if transform not in (None, "default", "pandas", "polars"):
            raise ValueError(
                f"transform must be 'default', 'pandas' or 'polars', got {transform!r}."
            )
        self._output = transform or self._output
        return self

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=self._output)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags
