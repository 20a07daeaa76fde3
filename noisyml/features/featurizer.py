"""From raw columns of text, pictures, categories and numbers to a matrix of features."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from noisyml._base.docstrings import shares_parameters
from noisyml._base.messages import Option, Phrase, refusal
from noisyml._base.types import PathLike
from noisyml.features.columns import fit_categories, fit_numbers, one_hot, standardize
from noisyml.features.copies import find_copies, join_groups
from noisyml.features.encoders.embedding import EmbeddingMixin
from noisyml.features.kinds import as_texts, declared_kinds, find_kinds
from noisyml.features.pictures import picture_checksums
from noisyml.features.profiles import describe_changes, profile_table, warn_of_changes
from noisyml.features.tables import (
    PlainTable,
    TableLike,
    as_table,
    select_named,
    with_text_names,
    with_types,
    without_errors,
)
from noisyml.features.tfidf import Corpus, Vocabulary, thinned
from noisyml.labels.names import name_finder, name_some
from noisyml.readers.columns import Names
from noisyml.readers.dataset import joined_texts

Matrix: TypeAlias = NDArray[np.float32] | sparse.csr_matrix

TEXT_FEATURES = 24_000  # the most TF-IDF features, shared equally by the text columns
CATEGORY_FEATURES = 6_000  # the most 0/1 features, shared equally by the category columns
DENSE_LEVELS = 256  # with more 0/1 features of categories than this, and than of other columns, X is sparse

_takes_table = shares_parameters("""
    X : DataFrame, array-like, sparse matrix, dict or list of str
        The raw columns. After ``fit``, named ones are matched by name, and further ones are ignored.
    y : ignored
        Present for scikit-learn's pipelines.
""")


class Featurizer(EmbeddingMixin, TransformerMixin, BaseEstimator):
    """Turn raw columns into float32 features: numbers first, then categories, texts and pictures.

    A number, date or duration becomes (x − mean) / sd, 0 in a gap, and a column with gaps gets a 0/1 column
    that marks them. A wild value counts as a gap, with a warning. A list of numbers gives a column for each.
    A category becomes one 0/1 column per frequent value. A text becomes TF-IDF weights of words, word pairs
    and pieces of words. Named columns that are constant or look like row ids are left out, with a warning.
    A sparse matrix passes through, with 0 in its gaps.

    Parameters
    ----------
    text : str or list of str, default=None
        The columns of free text. By default, those whose cells mostly have several words.
    encoder : str, default=None
        A sentence-transformers model, by name or folder, whose vectors and pooled layers join the words.
    image : str, default=None
        A column of paths of pictures. It needs the extra ``[image]``.
    image_encoder : str, default=None
        A vision model of transformers, by name or folder. None stands for facebook/dinov2-small.
    image_folder : str or path-like, default=None
        Where relative paths of pictures start; by default, the current folder. It may be set anew after
        ``fit``, for pictures that lie elsewhere.
    decimal : {".", ","}, default=None
        The decimal mark of numbers that are written as text, where no cell shows it. By default a point.
    fine_tune : bool, default=False
        Whether the features also carry the texts and pictures themselves, for ``cpe="fine-tune"``. They are
        then no plain matrix, and serve only noisyml's own functions.
    device : str, default="auto"
        Where the encoders run: "cpu", "cuda" or "cuda:N". "auto" takes a GPU if there is one.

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
    image_column_ : str or None
        The column used as pictures.
    profiles_ : dict
        What each column looked like in ``fit``.

    Examples
    --------
    >>> table = pd.DataFrame({"price": [1.0, 3.0, None], "colour": ["red", "blue", "red"]})
    >>> featurizer = Featurizer().fit(table)
    >>> featurizer.get_feature_names_out().tolist()
    ['price', 'price is missing', 'colour=blue', 'colour=red']
    >>> featurizer.transform(table)[0].tolist()
    [-1.0, 0.0, 0.0, 1.0]
    """

    def __init__(
        self,
        text: Names | None = None,
        encoder: str | None = None,
        image: str | None = None,
        image_encoder: str | None = None,
        image_folder: PathLike | None = None,
        decimal: str | None = None,
        fine_tune: bool = False,
        device: str = "auto",
    ) -> None:
        self.text = text
        self.encoder = encoder
        self.image = image
        self.image_encoder = image_encoder
        self.image_folder = image_folder
        self.decimal = decimal
        self.fine_tune = fine_tune
        self.device = device

    @_takes_table
    def fit(self, X: TableLike, y: object = None) -> Self:
        """Learn each column's kind, and its scale, values or vocabulary."""
        self.fit_deferred(X)
        return self

    @_takes_table
    def fit_transform(self, X: TableLike, y: object = None) -> Matrix:
        """Do :meth:`fit` and :meth:`transform`, but split each text into words only once."""
        return self.fit_deferred(X)()

    @_takes_table
    def fit_deferred(self, X: TableLike) -> Callable[[], Matrix]:
        """Fit, and return a function that makes the features of X, which can take long with an encoder."""
        table, self.named_ = as_table(X)
        self.n_features_in_ = table.shape[1]
        self.passes_through_ = sparse.issparse(table)
        self.columns_ = [] if self.passes_through_ else list(table.columns)
        declared = declared_kinds(self.columns_, self.named_, self.text, self.image)
        if self.decimal not in (None, ".", ","):
            raise refusal(Option("decimal"), f" must be '.' or ',', not {self.decimal!r}.")
        if self.image_encoder is not None and self.image is None:
            raise refusal(Option("image_encoder"), " is set. Name the pictures with ", Option("image"), ".")
        if self.fine_tune and self.encoder is None and self.image is None:
            raise refusal(
                Phrase("fine_tune=True", Option("cpe", "fine-tune")),
                " trains a pretrained encoder. Name one for the texts with ",
                Option("encoder"),
                ", or name pictures with ",
                Option("image"),
                ".",
            )
        undeclared = [name for name in self.columns_ if name not in declared]
        table, self.vector_columns_ = with_types(table, undeclared, self.decimal)
        kinds = {} if self.passes_through_ else find_kinds(table, declared, self.named_)
        if self.encoder is not None and "text" not in kinds.values():
            raise refusal(
                Option("encoder"), " is set, but no column is text. Name one with ", Option("text"), "."
            )
        self.number_columns_, categories, texts, pictures = (
            [name for name in kinds if kinds[name] == kind]
            for kind in ("number", "category", "text", "image")
        )
        table = without_errors(table, texts, dict.fromkeys(categories, ()))
        self.mean_, self.scale_, self.gap_columns_, self.limits_ = fit_numbers(table, self.number_columns_)
        self.categories_ = fit_categories(table, categories, CATEGORY_FEATURES)
        corpora = self._fit_texts(table, texts)
        self._fit_encoders(table, pictures[0] if pictures else None)
        n_levels = sum(map(len, self.categories_.values()))
        self.is_sparse_ = n_levels > max(DENSE_LEVELS, len(self.number_columns_) + self.n_embedded_)
        self.profiles_ = profile_table(table, self.number_columns_, self.categories_, texts)
        return lambda: self._whole(self._with_fitted_columns(X), corpora)

    @_takes_table
    def transform(self, X: TableLike) -> Matrix:
        """Make the features, and warn of columns that look unlike they did in ``fit``.

        They are sparse if X is, if there is a text, or if categories have many values.
        """
        table = self._with_fitted_columns(X)
        self._warn_of_changes(table)
        return self._whole(table, {})

    @_takes_table
    def transform_batch(self, X: TableLike) -> Matrix:
        """Do :meth:`transform` for a part of a table: without warnings, and always as a plain matrix."""
        return self._features(self._with_fitted_columns(X), {})

    @_takes_table
    def check_columns(self, X: TableLike) -> dict[str, str]:
        """Warn of changed columns, as :meth:`transform` does, and return how each of them differs."""
        return self._warn_of_changes(self._with_fitted_columns(X))

    @_takes_table
    def find_copies(self, X: TableLike) -> NDArray[np.int64] | None:
        """Group the rows whose texts are copies or near-copies, or whose pictures are the same file.

        The result is a group number per row, to pass as ``row_groups``; or None if no row has a copy.
        """
        check_is_fitted(self, "idf_")
        if not self.text_columns_ and self.image_column_ is None:
            return None
        table, groupings = self._with_fitted_columns(X), []
        if columns := [as_texts(table[name]) for name in self.text_columns_]:
            groupings.append(find_copies(map(" ".join, zip(*columns, strict=True))))
        if (name := self.image_column_) is not None:
            checksums = picture_checksums(as_texts(table[name]), self._found(self.image_folder), name)
            groupings.append(find_copies(checksum.hex() for checksum in checksums))
        groups = join_groups(groupings)
        return groups if groups.max() + 1 < len(groups) else None

    @property
    def used_columns(self) -> list[str]:
        """The columns that :meth:`transform` needs."""
        return self._needed(self.vector_columns_)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The columns seen in ``fit``, where they had names."""
        if not self.named_:
            raise AttributeError("feature_names_in_ is set only after fitting on named columns.")
        return np.array(self.columns_, dtype=object)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Name each column that :meth:`transform` gives.

        Parameters
        ----------
        input_features : ignored
            Present for scikit-learn's pipelines.
        """
        return np.array([name for _, name in self._named_features()], dtype=object)

    @property
    def feature_sources(self) -> list[str]:
        """For each feature, the column that it was made from."""
        return [source for source, _ in self._named_features()]

    def _named_features(self) -> list[tuple[str, str]]:
        check_is_fitted(self, "idf_")
        if self.passes_through_:
            return [(f"x{at}",) * 2 for at in range(self.n_features_in_)]
        names = [(name, name) for name in self.number_columns_]
        names += [(name, f"{name} is missing") for name in self.gap_columns_]
        names += [(name, f"{name}={level}") for name, levels in self.categories_.items() for level in levels]
        for name in self.terms_:
            names += [(name, f"{name}: {term}") for term in self.terms_[name]]
            names += [(name, f"{name}~{piece}") for piece in self.pieces_[name]]
        for name in () if self.encoder is None else self.text_columns_:
            names += [(name, f"{name}[{at}]") for at in range(self._embed_texts([""]).shape[1])]
        if (pictures := self.image_column_) is not None:
            names += [(pictures, f"{pictures}[{at}]") for at in range(self.image_width_)]
        return names

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _needed(self, lists: Mapping[str, int]) -> list[str]:
        """The columns in use, where these ones hold lists that are not yet expanded."""
        source = {f"{name}[{at}]": name for name, size in lists.items() for at in range(size)}
        pictures = [] if self.image_column_ is None else [self.image_column_]
        names = [*self.number_columns_, *self.categories_, *self.text_columns_, *pictures]
        return list(dict.fromkeys(source.get(name, name) for name in names))

    def _lists_among(self, columns: list[str]) -> dict[str, int]:
        """The length of each list that arrives whole. A file's arrive as a column for each number."""
        parts = [match[1] for name in self.columns_ if (match := re.fullmatch(r"(.*)\[\d+\]", name))]
        lists, find = Counter(parts) | Counter(self.vector_columns_), name_finder(columns)
        return {name: n for name, n in lists.items() if find(name) is not None and find(f"{name}[0]") is None}

    def _fit_texts(self, X: pd.DataFrame, names: list[str]) -> dict[str, Corpus]:
        """Returns the columns that were split into words whole, which need not be split again."""
        self.text_columns_, corpora = names, {}
        self.terms_: dict[str, list[str]] = {}
        self.pieces_: dict[str, list[str]] = {}
        weights = [np.empty(0, dtype=np.float32)]
        for name in names:
            corpus = Corpus(thinned(as_texts(X[name])))
            self.terms_[name], self.pieces_[name], idf = corpus.vocabulary(TEXT_FEATURES // len(names))
            weights.append(idf)
            if len(corpus) == len(X):
                corpora[name] = corpus
        self.idf_ = np.concatenate(weights)
        self.__dict__.pop("_vocabularies", None)
        if names and self.encoder is None and len(self.idf_) == 0:
            raise refusal(
                f"The text column {name_some(names)} has no words to learn from. Check ", Option("text"), "."
            )
        return corpora

    @cached_property
    def _vocabularies(self) -> dict[str, Vocabulary]:
        ends = np.cumsum([len(terms) + len(self.pieces_[name]) for name, terms in self.terms_.items()])
        parts = zip(self.terms_, np.split(self.idf_, ends[:-1]), strict=True)
        return {name: Vocabulary(self.terms_[name], self.pieces_[name], idf) for name, idf in parts}

    def _transform_texts(self, X: pd.DataFrame, corpora: Mapping[str, Corpus]) -> list[sparse.csr_matrix]:
        return [
            corpora[name].weights(own.terms, own.pieces, own.idf)
            if name in corpora
            else own.weights(as_texts(X[name]))
            for name, own in self._vocabularies.items()
        ]

    def _whole(self, X: PlainTable, corpora: Mapping[str, Corpus]) -> Matrix:
        if not self.fine_tune:
            return self._features(X, corpora)
        texts = (
            joined_texts([as_texts(X[name]) for name in self.text_columns_]) if self.text_columns_ else None
        )
        pictures = None if self.image_column_ is None else as_texts(X[self.image_column_])
        return self.with_inputs(self._features(X, corpora), texts, pictures)

    def _features(self, X: PlainTable, corpora: Mapping[str, Corpus]) -> Matrix:
        if self.passes_through_:
            matrix = sparse.csr_matrix(X, dtype=np.float32, copy=True)
            matrix.data[np.isnan(matrix.data)] = 0
            return matrix
        blocks = [
            standardize(X, self.number_columns_, self.mean_, self.scale_, self.gap_columns_, self.limits_),
            *(one_hot(X[name], levels) for name, levels in self.categories_.items()),
        ]
        if has_tfidf := bool(self.terms_):
            blocks += self._transform_texts(X, corpora)
        if self.encoder is not None:
            blocks += [self._embed_texts(as_texts(X[name])) for name in self.text_columns_]
        if self.image_column_ is not None:
            blocks.append(self._transform_pictures(X[self.image_column_]))
        if has_tfidf or self.is_sparse_:
            filled = [
                block if sparse.issparse(block) else sparse.csr_matrix(block)
                for block in blocks
                if block.shape[1]
            ]
            return filled[0] if len(filled) == 1 else sparse.hstack(filled, format="csr", dtype=np.float32)
        return np.hstack([block if isinstance(block, np.ndarray) else block.toarray() for block in blocks])

    def _warn_of_changes(self, X: PlainTable) -> dict[str, str]:
        return warn_of_changes(describe_changes(X, self.profiles_, self.categories_, self.limits_))

    def _with_fitted_columns(self, given: TableLike) -> PlainTable:
        """The table with its columns named and typed as in ``fit``."""
        if not hasattr(self, "idf_"):
            check_is_fitted(self, "idf_")
        if self.named_ and isinstance(given, pd.DataFrame) and {*map(str, given)} >= {*self.columns_}:
            given = with_text_names(given)  # a reader names the columns 0, 1, ... as text
        X, named = as_table(given)
        lists = self.vector_columns_
        if named and self.named_:
            lists = self._lists_among(list(X.columns))
            X = select_named(X, self._needed(lists))
        elif X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but Featurizer is expecting {self.n_features_in_} features "
                "as input."
            )
        elif self.passes_through_:
            return sparse.csr_matrix(X, dtype=np.float32)
        else:
            X = (pd.DataFrame(X.toarray()) if sparse.issparse(X) else X).set_axis(self.columns_, axis=1)
        numbers = {*self.number_columns_, *lists}
        X = with_types(X, [name for name in X if name in numbers], self.decimal, lists)[0]
        return without_errors(X, self.text_columns_, self.categories_)
