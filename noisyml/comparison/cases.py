"""The data of a comparison: each data set at each noise rate, cut into folds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import GroupKFold, KFold, check_cv
from sklearn.utils import _safe_indexing

from noisyml._base.messages import Message, Option, Phrase
from noisyml.cpe.data.features import FeaturesLike, sparse_as_csr
from noisyml.cpe.folds import FoldsLike
from noisyml.labels import Labels, as_labels, check_rows, name_some
from noisyml.labels.convert import unwrap
from noisyml.labels.names import repeated
from noisyml.noise import IFN


@dataclass(frozen=True, eq=False)
class Case:
    """One data set with one set of given labels. ``noise`` says where those come from."""

    dataset: str
    noise: str
    X: FeaturesLike
    truth: Labels
    given: Labels
    row_groups: ArrayLike | None


@dataclass(frozen=True, eq=False)
class Fold:
    """Row numbers of a case. ``verified`` holds positions among the training rows."""

    case: Case
    train: NDArray[np.int64]
    test: NDArray[np.int64]
    verified: NDArray[np.int64]
    preprocess: BaseEstimator | None

    @cached_property
    def features(self) -> tuple[FeaturesLike, FeaturesLike]:
        """The training and the test features. The preprocessing sees the training rows only."""
        train, test = (_safe_indexing(self.case.X, rows) for rows in (self.train, self.test))
        if self.preprocess is None:
            return train, test
        transformer, given = clone(self.preprocess), self.case.given.values[self.train]
        return transformer.fit_transform(train, given), transformer.transform(test)

    def labels(self) -> tuple[Labels, Labels | None]:
        """The training rows' given labels, and the true ones of those that count as verified."""
        given, truth = self.case.given.take(self.train), self.case.truth.take(self.train)
        known = np.zeros(given.shape, dtype=bool)
        known[self.verified] = truth.known[self.verified]
        return given, Labels(truth.values * known, known, given.tags) if known.any() else None


def injected_noise(false_positive: ArrayLike, false_negative: ArrayLike) -> dict[str, IFN]:
    """A noise model for each pair of rates, by name; a single rate goes with each of the other kind."""
    try:
        pairs = np.broadcast(np.atleast_1d(false_positive), np.atleast_1d(false_negative))
    except ValueError:
        added, missed = (Phrase(name, Option(name)) for name in ("false_positive", "false_negative"))
        message = Message(added, " and ", missed, " must be lists of one length, or numbers.")
        raise ValueError(message) from None
    models = [IFN(*pair) for pair in pairs]
    rates = ({"fp": model.false_positive, "fn": model.false_negative} for model in models)
    names = [", ".join(f"{kind} {rate:g}" for kind, rate in own.items() if rate) or "none" for own in rates]
    if not names or repeated(names):
        raise ValueError(f"Give at least one noise rate, and each only once, not: {name_some(names)}.")
    return dict(zip(names, models, strict=True))


def make_cases(name: str, data: object, noises: Mapping[str, IFN], seed: int) -> list[Case]:
    """One case for data with given labels of its own, else one for each noise model."""
    X, Y, Y_noisy, row_groups = _parts(data)
    X = unwrap(sparse_as_csr(X))
    truth = as_labels(Y)
    check_rows(X, truth)
    givens = {"given": Y_noisy}
    if Y_noisy is None:
        givens = {label: noise.corrupt(truth.to_array(), seed) for label, noise in noises.items()}
    cases = []
    for label, values in givens.items():
        given = as_labels(values, tags=truth.tags, name="Y_noisy")
        check_rows(given if given.index is None else given.to_frame(), truth, "Y_noisy")
        cases.append(Case(name, label, X, replace(truth, index=None), replace(given, index=None), row_groups))
    return cases


def make_folds(
    case: Case, cv: FoldsLike, verified: float, preprocess: BaseEstimator | None, seed: int
) -> Iterator[Fold]:
    """The same folds and verified rows for every method and every noise rate."""
    if not isinstance(verified, Real) or not 0 <= verified <= 1:
        raise ValueError(f"verified must be a share of the training rows, from 0 to 1, not {verified!r}.")
    if isinstance(cv, Integral):
        n_rows = case.truth.shape[0]
        if not 2 <= int(cv) <= n_rows:
            raise ValueError(f"cv must be from 2 to the number of rows ({n_rows:,}), not {cv}.")
        cv = (KFold if case.row_groups is None else GroupKFold)(cv, shuffle=True, random_state=seed)
    for number, (train, test) in enumerate(check_cv(cv).split(case.X, case.given.values, case.row_groups)):
        count = max(round(verified * len(train)), int(verified > 0))
        checked = np.random.default_rng([seed, number]).permutation(len(train))[:count]
        yield Fold(case, np.asarray(train), np.asarray(test), np.sort(checked), preprocess)


def _parts(data: object) -> tuple[Any, ...]:
    """X, Y, Y_noisy and row_groups, the last two of which may be None."""
    names = ("X", "Y", "Y_noisy", "row_groups")
    if isinstance(data, tuple | list):
        parts = (*data, None, None)[:4] if len(data) in (2, 3) else (None,) * 4
    elif isinstance(data, Mapping):
        parts = tuple(data.get(name) for name in names)
    else:
        parts = tuple(getattr(data, name, None) for name in names)
    if parts[0] is None or parts[1] is None:
        raise ValueError("Give (X, Y), (X, Y, Y_noisy), or an object or dictionary with X and Y.")
    return parts
