"""mmcd behind scikit-learn's interface. Importing this module loads scikit-learn."""

from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mmcd.pipeline import detect
from mmcd.reading import read
from mmcd.types import Modalities, Seed

_ROW_TYPES: Any = Number, list, tuple, np.ndarray
_VALIDATION_OPTIONS = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan"}


class CommunityDetector(ClusterMixin, BaseEstimator):
    """`mmcd.detect` as a clusterer, with the same parameters.

    `X` is one table, a list of tables, or anything else that `mmcd.read` takes. Labels come as
    an array, with the samples in their order of first appearance, and -1 for one left out.

    Attributes
    ----------
    labels_
        Each fitted sample's community.
    result_
        The whole `Result`, which has the labels by sample id.
    """

    def __init__(
        self,
        *,
        method: str | Callable[..., Any] | None = None,
        clustering: str | Callable[..., Any] | None = None,
        preset: str | None = None,
        k: int | None = None,
        communities: int | None = None,
        exact: bool | None = None,
        rng: Seed = 0,
    ) -> None:
        self.method = method
        self.clustering = clustering
        self.preset = preset
        self.k = k
        self.communities = communities
        self.exact = exact
        self.rng = rng

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any = None) -> CommunityDetector:
        """Find the communities of `X`, and return the estimator. `y` is ignored."""
        for attribute in "n_features_in_", "feature_names_in_":
            self.__dict__.pop(attribute, None)
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, skip_check_array=True)
        elif _is_single_array(X):
            X = validate_data(self, X, ensure_min_samples=2, **_VALIDATION_OPTIONS)
        data = X if isinstance(X, Modalities) else read(X, **_get_reading_options(X))
        result = detect(data, **self.get_params(deep=False))
        self.labels_ = _align_to_rows(result.labels.reindex(data.ids, fill_value=-1), X)
        self.result_ = result
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the communities of new samples. `result_.predict` adds ids and confidence."""
        check_is_fitted(self, "result_")
        if _is_single_array(X):
            X = validate_data(self, X, reset=False, **_VALIDATION_OPTIONS)
        return _align_to_rows(self.result_.predict(X, **_get_reading_options(X))["community"], X)


def _is_single_array(X: Any) -> bool:
    """A plain list of rows is one array; a list of tables or files is several modalities."""
    if isinstance(X, list | tuple):
        return all(isinstance(row, _ROW_TYPES) and np.ndim(row) < 2 for row in X)
    has_ids = isinstance(X, pd.DataFrame) or hasattr(X, "obs_names")
    return sparse.issparse(X) or (hasattr(X, "__array__") and not has_ids)


def _get_reading_options(X: Any) -> dict[str, Any]:
    """Return the keywords of `mmcd.read`: a single table always has its samples in rows."""
    return {"orientation": "samples_in_rows"} if hasattr(X, "ndim") else {}


def _align_to_rows(labels: pd.Series, X: Any) -> np.ndarray:
    """Return a label for each row of the tables in `X`, with -1 for a row that has no values."""
    tables = list(X.values()) if isinstance(X, dict) else X if isinstance(X, list | tuple) else [X]
    if not all(hasattr(table, "ndim") for table in tables):
        return labels.to_numpy()
    first, *rest = (
        table.index if isinstance(table, pd.DataFrame) else pd.RangeIndex(table.shape[0])
        for table in tables
    )
    rows = first.append(rest).unique()
    if not labels.index.isin(rows).all():  # the ids were respelled to join the tables
        return labels.to_numpy()
    return labels.reindex(rows, fill_value=-1).to_numpy()
