"""From raw columns of text, categories and numbers to a matrix of features."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from noisyml.features.copies import find_copies
from noisyml.features.kinds import LEVELS_PER_COLUMN, as_levels, as_numbers, as_texts, find_kind
from noisyml.features.text import embed, fit_vocabulary, tfidf
from noisyml.labels.convert import unwrap
from noisyml.labels.names import find_names, name_some, repeated
from noisyml.readers.columns import Names, select_columns
from noisyml.readers.files import note, option

TableLike: TypeAlias = pd.DataFrame | ArrayLike | sparse.sparray | sparse.spmatrix | Mapping[str, ArrayLike]
_Table: TypeAlias = pd.DataFrame | sparse.csr_matrix

TEXT_FEATURES = 24_000  # the most TF-IDF features, shared equally by the text columns
CATEGORY_FEATURES = 6_000  # the most 0/1 features, shared equally by the category columns
_LEFT_OUT = {"constant": "the same value in every row", "id": "row ids, by the look of it"}


class Featurizer(TransformerMixin, BaseEstimator):
    """Turn raw columns into float32 features: numbers first, then categories, then texts.

    A number becomes (x − mean) / sd, 0 in a gap, and a column with gaps gets a 0/1 column that marks
    them. A category becomes one 0/1 column per frequent value. A text becomes TF-IDF weights of words, word
    pairs and pieces of words, which makes the result sparse. Named columns that are constant or look like
    row ids are left out, with a warning. A sparse matrix passes through, with 0 in its gaps.

    Parameters
    ----------
    text : str or list of str, default=None
        The columns of free text. By default, those whose cells mostly have several words.
    encoder : str, default=None
        A sentence-transformers model, by name or folder, to embed texts in place of TF-IDF.

    Attributes
    ----------
    columns_ : list of str
        The names of the columns seen in ``fit``; x0, x1, ... if they had none.
    number_columns_ : list of str
        The columns used as numbers.
    text_columns_ : list of str
        The columns used as texts.
    categories_ : dict
        The values of each column used as a category.

    Examples
    --------
    >>> table = pd.DataFrame({"price": [1.0, 3.0, None], "colour": ["red", "blue", "red"]})
    >>> featurizer = Featurizer().fit(table)
    >>> featurizer.get_feature_names_out().tolist()
    ['price', 'price is missing', 'colour=blue', 'colour=red']
    >>> featurizer.transform(table)[0].tolist()
    [-1.0, 0.0, 0.0, 1.0]
    """

    def __init__(self, text: Names | None = None, encoder: str | None = None) -> None:
        self.text = text
        self.encoder = encoder

    def fit(self, X: TableLike, y: object = None) -> Self:
        """Learn each column's kind, and its scale, values or vocabulary.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of str
            The raw columns.
        y : ignored
            Present for scikit-learn's pipelines.

        Returns
        -------
        Featurizer
            This object, fitted.
        """
        table, self.named_ = _as_table(X)
        self.n_features_in_ = table.shape[1]
        self.passes_through_ = sparse.issparse(table)
        self.columns_ = [] if self.passes_through_ else list(table.columns)
        kinds = self._find_kinds(table)
        self._fit_numbers(table, [name for name, kind in kinds.items() if kind == "number"])
        self._fit_categories(table, [name for name, kind in kinds.items() if kind == "category"])
        self._fit_texts(table, [name for name, kind in kinds.items() if kind == "text"])
        return self

    def transform(self, X: TableLike) -> NDArray[np.float32] | sparse.csr_matrix:
        """Make the features.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of str
            The raw columns. Named ones are matched by name, and further ones are ignored.

        Returns
        -------
        ndarray or sparse matrix of shape (n_rows, n_features_out)
            Sparse if X is, or if a text becomes TF-IDF weights.
        """
        check_is_fitted(self, "idf_")
        table = self._with_fitted_columns(X)
        if self.passes_through_:
            matrix = sparse.csr_matrix(table, dtype=np.float32, copy=True)
            matrix.data[np.isnan(matrix.data)] = 0
            return matrix
        blocks = [
            self._transform_numbers(table),
            *(_one_hot(table[name], levels) for name, levels in self.categories_.items()),
        ]
        if self.encoder is not None:
            blocks += [embed(as_texts(table[name]), self.encoder) for name in self.text_columns_]
        elif self.text_columns_:
            blocks = [*map(sparse.csr_matrix, blocks), *self._transform_texts(table)]
            return sparse.hstack(blocks, format="csr", dtype=np.float32)
        return np.hstack([block if isinstance(block, np.ndarray) else block.toarray() for block in blocks])

    def find_copies(self, X: TableLike) -> NDArray[np.int64] | None:
        """Group the rows whose texts are copies or near-copies, whatever their other columns hold.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of str
            The raw columns.

        Returns
        -------
        ndarray of shape (n_rows,) or None
            A group number per row, to pass as ``row_groups``. None if no row has a copy.
        """
        check_is_fitted(self, "idf_")
        if not self.text_columns_:
            return None
        table = self._with_fitted_columns(X)
        columns = [as_texts(table[name]) for name in self.text_columns_]
        groups = find_copies(map(" ".join, zip(*columns, strict=True)))
        return groups if groups.max() + 1 < len(groups) else None

    @property
    def used_columns(self) -> list[str]:
        """The columns that :meth:`transform` needs."""
        return [*self.number_columns_, *self.categories_, *self.text_columns_]

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The columns seen in ``fit``, where they had names."""
        if not self.named_:
            raise AttributeError("feature_names_in_ is set only after fitting on named columns.")
        return np.array(self.columns_, dtype=object)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Name the features.

        Parameters
        ----------
        input_features : ignored
            Present for scikit-learn's pipelines.

        Returns
        -------
        ndarray of str
            A name for each column that :meth:`transform` gives.
        """
        check_is_fitted(self, "idf_")
        if self.passes_through_:
            return np.array([f"x{at}" for at in range(self.n_features_in_)], dtype=object)
        names = [*self.number_columns_, *(f"{name} is missing" for name in self.gap_columns_)]
        names += [f"{name}={level}" for name, levels in self.categories_.items() for level in levels]
        for name in self.text_columns_:
            if self.encoder is None:
                names += [f"{name}: {term}" for term in self.terms_[name]]
                names += [f"{name}~{piece}" for piece in self.pieces_[name]]
            else:
                names += [f"{name}[{at}]" for at in range(embed([""], self.encoder).shape[1])]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _find_kinds(self, X: _Table) -> dict[str, str]:
        unnamed_text = self.text is not None and not self.named_ and len(self.columns_) == 1
        texts = self.columns_ if unnamed_text else select_columns(self.text, self.columns_, "text")
        kinds = {name: "text" if name in texts else find_kind(X[name], self.named_) for name in self.columns_}
        if kinds and set(kinds.values()) <= set(_LEFT_OUT):
            raise ValueError(
                f"No column tells the {len(X)} sample(s) apart: each of {name_some(kinds)} is constant or a "
                f"row id. Name columns of text with {option('text')}."
            )
        for kind, reason in _LEFT_OUT.items():
            if names := [name for name in kinds if kinds[name] == kind]:
                note(f"Some columns are not used as features, as they hold {reason}: {name_some(names)}.")
        if self.encoder is not None and "text" not in kinds.values():
            raise ValueError(
                f"{option('encoder')} is set, but no column is text. Name one with {option('text')}."
            )
        return kinds

    def _fit_numbers(self, X: pd.DataFrame, names: list[str]) -> None:
        self.number_columns_, self.gap_columns_ = names, []
        self.mean_, self.scale_ = np.zeros(len(names)), np.ones(len(names))
        for at, name in enumerate(names):
            numbers = as_numbers(X[name])
            present = numbers[~np.isnan(numbers)]
            if len(present) < len(numbers):
                self.gap_columns_.append(name)
            if len(present):
                self.mean_[at], self.scale_[at] = present.mean(), present.std() if np.ptp(present) else 1

    def _transform_numbers(self, X: pd.DataFrame) -> NDArray[np.float32]:
        width = len(self.number_columns_)
        gap_at = {name: width + at for at, name in enumerate(self.gap_columns_)}
        result = np.empty((len(X), width + len(gap_at)), dtype=np.float32)
        for at, name in enumerate(self.number_columns_):
            numbers = as_numbers(X[name])
            result[:, at] = np.nan_to_num((numbers - self.mean_[at]) / self.scale_[at])
            if name in gap_at:
                result[:, gap_at[name]] = np.isnan(numbers)
        return result

    def _fit_categories(self, X: pd.DataFrame, names: list[str]) -> None:
        most = int(np.clip(CATEGORY_FEATURES // max(len(names), 1), 2, LEVELS_PER_COLUMN))
        counts = {name: Counter(sorted(as_levels(X[name]))) for name in names}
        self.categories_ = {
            name: sorted(level for level, _ in counts[name].most_common(most)) for name in names
        }
        if cut := [name for name in names if len(counts[name]) > most]:
            note(
                f"Of the column {name_some(cut)}, only the {most:,} most frequent values are used as "
                "features."
            )

    def _fit_texts(self, X: pd.DataFrame, names: list[str]) -> None:
        self.text_columns_ = names
        self.terms_: dict[str, list[str]] = {}
        self.pieces_: dict[str, list[str]] = {}
        weights = [np.empty(0, dtype=np.float32)]
        for name in names if self.encoder is None else ():
            self.terms_[name], self.pieces_[name], idf = fit_vocabulary(
                as_texts(X[name]), TEXT_FEATURES // len(names)
            )
            weights.append(idf)
        self.idf_ = np.concatenate(weights)
        if names and self.encoder is None and len(self.idf_) == 0:
            raise ValueError(
                f"The text column {name_some(names)} has no words to learn from. Check {option('text')}."
            )

    def _transform_texts(self, X: pd.DataFrame) -> list[sparse.csr_matrix]:
        ends = np.cumsum([len(self.terms_[name]) + len(self.pieces_[name]) for name in self.text_columns_])
        return [
            tfidf(as_texts(X[name]), self.terms_[name], self.pieces_[name], idf)
            for name, idf in zip(self.text_columns_, np.split(self.idf_, ends[:-1]), strict=True)
        ]

    def _with_fitted_columns(self, given: TableLike) -> _Table:
        """The table with its columns named as in ``fit``."""
        X, named = _as_table(given)
        if named and self.named_:
            found = find_names(self.used_columns, list(X.columns))
            if lacking := [name for name, at in zip(self.used_columns, found, strict=True) if at is None]:
                raise ValueError(
                    f"X lacks the column {name_some(lacking)} that was used in fit. It has "
                    f"{name_some(X.columns, 15)}."
                )
            return X.iloc[:, found].set_axis(self.used_columns, axis=1)
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but Featurizer is expecting {self.n_features_in_} features "
                "as input."
            )
        if self.passes_through_:
            return X
        return (pd.DataFrame(X.toarray()) if sparse.issparse(X) else X).set_axis(self.columns_, axis=1)


def _as_table(given: TableLike) -> tuple[_Table, bool]:
    """A DataFrame or a sparse matrix, and whether its columns came with names."""
    X = unwrap(given)
    if type(X) is dict or (isinstance(X, list) and X and isinstance(X[0], dict)):
        X = pd.DataFrame(X)
    if isinstance(X, pd.Series):
        X = X.to_frame()
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise ValueError(f"X has the shape {X.shape}. Give at least one row and one column.")
        if not any(isinstance(name, str) for name in X.columns):
            return X.set_axis([f"x{at}" for at in range(X.shape[1])], axis=1), False
        if twice := repeated(map(str, X.columns)):
            raise ValueError(f"More than one column of X is named {name_some(twice)}. Rename them.")
        return X.rename(columns=str), True
    if not sparse.issparse(X):
        X = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
        if X.ndim == 1 and any(isinstance(cell, str) for cell in X):
            X = X.reshape(-1, 1)
    X = check_array(
        X, accept_sparse="csr", dtype=None, ensure_all_finite="allow-nan" if sparse.issparse(X) else False
    )
    return (X, False) if sparse.issparse(X) else _as_table(pd.DataFrame(X))


def _one_hot(column: pd.Series, levels: Sequence[str]) -> sparse.csr_matrix:
    columns = pd.Index(levels, dtype=object).get_indexer(pd.Index(as_levels(column), dtype=object))
    rows = np.flatnonzero(columns >= 0)
    return sparse.csr_matrix(
        (np.ones(len(rows), dtype=np.float32), (rows, columns[rows])), shape=(len(column), len(levels))
    )
