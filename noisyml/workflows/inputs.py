"""What the jobs share: from a request's files or frames to features, labels and verified cells."""

import logging
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base import progress
from noisyml._base.messages import Option, refusal
from noisyml._base.types import Texts
from noisyml.estimation import Estimate
from noisyml.estimation.evidence import EarlierFit
from noisyml.estimation.options import CLASSES, FIND_GROUPS
from noisyml.features import Featurizer
from noisyml.features.copies import find_copies, join_groups
from noisyml.features.pictures import picture_path
from noisyml.labels import Labels, Tag, Votes
from noisyml.labels.classes import has_one_class_per_row
from noisyml.labels.names import find_names, quote
from noisyml.labels.votes import VOTE
from noisyml.readers import Dataset
from noisyml.readers.summary import announce
from noisyml.review import Verified, read_proba, read_rates, read_verified, with_content
from noisyml.review.verified import joined
from noisyml.streaming.processes import Team
from noisyml.streaming.sources import Source, named_columns, open_source, raw_features
from noisyml.workflows.request import Request, naming_frame

# A model remembers these options of its training file, and evaluate falls back on them.
LABEL_SPELLING = ("tag_separator", "blank", "no_tags", "unknown", "tag_path")

SUM_ROUNDING = 0.02  # how far from 1 the probabilities of a row's classes may sum


@dataclass(eq=False, repr=False)
class Inputs:
    """A request's data, read and checked. The features take longest, and are made when needed."""

    request: Request
    source: Source
    dataset: Dataset
    featurizer: Featurizer | None
    text_columns: list[str]
    feature_columns: list[str]
    texts: Texts | None
    copies: NDArray[np.int64] | None  # a number per row, if some texts or pictures are copies
    proba: NDArray[np.float32] | pd.DataFrame | None
    rates: pd.DataFrame | None
    verified: Verified | None
    earlier: EarlierFit | None = None  # of an audit that is opened again
    review: Path | None = None  # a sheet that was found in the audit's folder, and is among ``verified``

    @cached_property
    def noise(self) -> str | None:
        """One of ``NOISE_NAMES``; None where it is left open, or the rates are known."""
        is_implied = self.rates is None and (self.dataset.is_picture_folder or self.has_classes)
        return self.request.noise_name or (CLASSES if is_implied else None)

    @cached_property
    def has_classes(self) -> bool:
        """Whether every row, or every vote, has exactly one of several tags, and nothing speaks for tags."""
        labels = self.dataset.labels if self.dataset.votes is None else self.dataset.votes.Y
        if (
            labels.shape[1] < 2
            or not labels.complete
            or (labels.values.sum(axis=1, dtype=np.int64) != 1).any()
        ):
            return False
        if self.request.learning.keys() - {"cpe"} or self.rates is not None:
            return False
        if self.proba is not None and not np.allclose(np.sum(self.proba, axis=1), 1, atol=SUM_ROUNDING):
            return False
        answers = None if self.verified is None else self.verified.cells.take(self.verified.rows)
        return answers is None or bool((answers.values.sum(axis=1, dtype=np.int64) == 1).all())

    @cached_property
    def X(self) -> Any:
        if self.featurizer is None:
            return None
        with progress.task("Making features"):
            return self.source.features(self.featurizer)

    @property
    def Y(self) -> Labels | Votes:
        """The labels for an estimator: every vote, if the file has several annotators.

        Rows of a planned sample that were fixed since have their labels as drawn, which the sample measures.
        """
        if self.dataset.votes is not None:
            return self.dataset.votes
        return (self.verified and self.verified.as_drawn) or self.dataset.labels

    def Y_if_needed(self, estimate: Estimate) -> Labels | Votes | None:
        """``Y``, where the estimate does not hold it: votes, or labels that were fixed since."""
        return self.Y if self.dataset.votes is not None or estimate.n_fixed else None

    @property
    def plain_columns(self) -> pd.DataFrame | None:
        """The features but for texts and pictures, and the columns to slice by."""
        dataset = self.dataset
        columns = {name: own.to_numpy() for name, own in dataset.by.items() if own.index.name != VOTE}
        if isinstance(X := named_columns(dataset), pd.DataFrame):
            kept = set(self.feature_columns) - {*self.text_columns, dataset.image_column}
            return X[[name for name in X if name in kept and name not in columns]].join(
                pd.DataFrame(columns, X.index)
            )
        return pd.DataFrame(columns) if columns else None

    def as_of_today(self, estimate: Estimate) -> Estimate:
        """An estimate that was made from ``Y``, without the errors that were fixed since they were drawn."""
        is_fixed = self.verified is not None and self.Y is self.verified.as_drawn
        return estimate.after_fixes(self.dataset.labels) if is_fixed else estimate

    def with_names(self, estimate: Estimate) -> Estimate:
        """An estimate whose witness names the data's own columns, and not the features made of them."""
        witness = estimate.witness
        if (
            self.earlier is None
            and witness is not None
            and witness.fits_too_well
            and self.featurizer is not None
        ):
            names = self.featurizer.feature_sources
            if not self.featurizer.named_:  # it knows the columns by their positions
                known_as = self.featurizer.columns_ or names
                names = list(
                    map(dict(zip(known_as, self.dataset.feature_names, strict=True)).__getitem__, names)
                )
            witness = witness.with_names(names.__getitem__)
        return estimate if witness is estimate.witness else replace(estimate, witness=witness)

    def picture(self, row: int) -> Path | None:
        """The picture of the row at this position, if it has one."""
        cell = "" if self._picture_cells is None else self._picture_cells[row]
        return picture_path(cell, self.request.picture_folder) if cell.strip() else None

    @cached_property
    def _picture_cells(self) -> Texts | None:
        return self.source.texts([self.dataset.image_column] if self.dataset.image_column else [])

    @cached_property
    def row_groups(self) -> NDArray[np.int64] | None:
        """Rows that must share a fold: copies, and those that ``fold_by`` joins."""
        groupings = [groups for groups in (self.dataset.row_groups, self.copies) if groups is not None]
        return join_groups(groupings) if len(groupings) > 1 else next(iter(groupings), None)

    @property
    def learning(self) -> dict[str, Any]:
        """The estimator's options, with the names in ``tag_groups`` spelled as the data spells them."""
        options = dict(self.request.learning)
        if isinstance(options.get("tag_groups"), list):
            options["tag_groups"] = spell_groups(options["tag_groups"], self.dataset.tags)
        if self.earlier is not None and self.request.fine_tunes:  # the network is not trained again
            options["cpe"] = "auto"
        return options | {"device": self.source.team.device, "random_state": self.request.seed}

    @property
    def default_groups(self) -> dict[str, Any]:
        """The option that finds groups, where nothing that the user said stands against it."""
        is_open = self.noise in (None, "auto") and self.rates is None and self.dataset.votes is None
        return {"tag_groups": FIND_GROUPS} if is_open and "shared_rates" not in self.request.learning else {}

    @property
    def may_have_classes(self) -> bool:
        """Whether the labels were left to be tags, and only a few blank rows keep them from being classes."""
        labels = self.dataset.labels if self.dataset.votes is None else self.dataset.votes.Y
        is_left_open = (
            self.request.noise is None and self.noise is None and "tag_groups" not in self.request.learning
        )
        return is_left_open and has_one_class_per_row(labels) and not labels.values.any(axis=1).all()

    @property
    def name(self) -> str | None:
        """The file's or folder's."""
        return self.request.data.name if isinstance(self.request.data, Path) else None

    def describe(self) -> dict[str, Any]:
        """What was read: sizes, tags, and the columns used."""
        return {
            "data": self.name,
            "rows": self.dataset.labels.shape[0],
            "tags": self.dataset.tags,
            "label_columns": self.dataset.label_columns,
            "feature_columns": self.feature_columns,
            "suggests_classes": self.may_have_classes,
            "recognised_classes": self.request.noise is None and self.has_classes and self.noise == CLASSES,
            "review": self.review and str(self.review),
            "verified_rows": 0 if self.verified is None else len(self.verified.rows),
        }


def describe_witness(estimate: Estimate | None) -> dict[str, Any] | None:
    """For JSON."""
    witness = None if estimate is None else estimate.witness
    return None if witness is None else asdict(witness) | {"fits_too_well": witness.fits_too_well}


def read_inputs(request: Request, team: Team, *, for_audit: bool = False) -> Inputs:
    """Read all that a request names. An audit needs no features beside probabilities or annotators' votes."""
    with progress.task("Reading the data"):
        if for_audit and request.proba is not None:
            source, dataset, featurizer = _read_beside_proba(request, team)
        else:
            source, dataset, featurizer = _read_with_features(request, team, for_audit)
        if request.noise_name == CLASSES and len(dataset.tags) == 1 and dataset.tags == dataset.label_columns:
            why = f"The column {quote(dataset.tags[0])} says yes or no, so it is read as one tag. Leave out "
            raise refusal(why, Option("noise", CLASSES), ": a tag's two rates are those of the two classes.")
        features, text_columns, proba = [], dataset.text_columns, None
        if featurizer is not None:
            features = dataset.feature_names if featurizer.passes_through_ else featurizer.used_columns
            text_columns = featurizer.text_columns_ or text_columns
        if request.proba is not None:
            with naming_frame(request.proba, "proba"):
                dataset, proba = read_proba(request.proba, dataset)
        with naming_frame(request.rates, "noise"):
            rates = None if request.rates is None else read_rates(request.rates, dataset.tags)
        texts = source.texts(text_columns)
        verified, copies = read_answers(request, dataset, texts), _find_copies(source, featurizer)
    return Inputs(
        request, source, dataset, featurizer, text_columns, features, texts, copies, proba, rates, verified
    )


def _read_with_features(
    request: Request, team: Team, for_audit: bool
) -> tuple[Source, Dataset, Featurizer | None]:
    source, dataset = open_data(request, team, needs_features=True, names_rows=for_audit and team.writes)
    featurizer = None
    try:
        if not (for_audit and dataset.votes is not None and not dataset.feature_names):
            encoders = request.encoder, request.image_encoder, request.picture_folder, request.fine_tunes
            featurizer = source.fit_featurizer(*encoders)
    finally:  # what was read may explain a failure
        show_source(source, featurizer)
    return source, dataset, featurizer


def _read_beside_proba(request: Request, team: Team) -> tuple[Source, Dataset, Featurizer | None]:
    """Features only test the fit of the probabilities, so the data need have none, and nothing is encoded."""
    with suppress(ValueError):
        source, dataset = open_data(request, team, needs_features=True, names_rows=team.writes)
        if dataset.feature_names and dataset.image_column is None:
            featurizer = source.fit_featurizer(None, None, None, fine_tune=False)
            show_source(source, featurizer)
            return source, dataset, featurizer
    source, dataset = open_data(request, team, needs_features=False, names_rows=team.writes)
    show_source(source, None)
    return source, dataset, None


def open_data(request: Request, team: Team, needs_features: bool, names_rows: bool) -> tuple[Source, Dataset]:
    """A job that ``names_rows`` in sheets does so by their cells, which are kept so as to read them once."""
    reading = request.reading if needs_features else {"features": (), **request.reading}
    opened = partial(open_source, request.data, team=team, keeps_table=names_rows)
    source = _open_classes(opened, reading) if request.noise_name == CLASSES else opened(reading)
    return source, with_content(source.dataset, source.table) if names_rows else source.dataset


def _open_classes(opened: Callable[[Mapping[str, Any]], Source], reading: Mapping[str, Any]) -> Source:
    """In a column of classes, a comma is part of a name, unless what it joins are classes too."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
        source = opened(reading)
    dataset = source.dataset
    if (
        dataset.origin is not None
        and dataset.origin.style.separator == ","
        and "tag_separator" not in reading
    ):
        lines = dataset.origin.record_labels.values
        is_single = lines.sum(axis=1) == 1
        if not (lines[is_single].any(axis=0) & lines[~is_single].any(axis=0)).any():
            return opened({**reading, "tag_separator": ";"})
    for one in notes:
        warnings.warn(one.message, stacklevel=2)
    return source


def read_answers(request: Request, dataset: Dataset, texts: Texts | None) -> Verified | None:
    """Those of a file or a frame, and those that the data itself holds."""
    own = None
    if dataset.verified is not None:
        own = Verified(
            dataset.verified, "selected" if dataset.has_selected_answers else request.verified_sampling
        )
    if request.verified is None:
        return own
    with naming_frame(request.verified, "verified"):
        given = read_verified(request.verified, dataset, texts, request.verified_sampling)
    return given if own is None else joined(given, own)


def _find_copies(source: Source, featurizer: Featurizer | None) -> NDArray[np.int64] | None:
    """The folds find the copies among streamed rows themselves."""
    if source.is_streamed:
        return None
    if featurizer is not None:
        groups = featurizer.find_copies(raw_features(source.dataset))
    else:
        groups = None if source.dataset.texts is None else find_copies(source.dataset.texts)
    if groups is None or not (n_copies := len(groups) - len(np.unique(groups))):
        return None
    if featurizer is not None:
        message = "Copies or near-copies of other rows: %s. Each shares a fold with its original."
        logging.getLogger("noisyml").info(message, f"{n_copies:,}")
    return groups


def show_source(source: Source, featurizer: Featurizer | None) -> None:
    """Say what was read, and what the Featurizer takes each column for."""
    kinds = dict(source.dataset.column_kinds)
    if source.is_streamed and featurizer is not None:
        kinds |= source.sample.column_kinds
    if featurizer is not None and featurizer.named_ and not featurizer.passes_through_:
        used = set(featurizer.used_columns)
        for name, kind in kinds.items():
            if kind in ("words", "categories", "numbers", "dates") and name not in used:
                kinds[name] = "unused"
            elif kind == "words" and name in (*featurizer.text_columns_, *featurizer.categories_):
                kinds[name] = "text" if name in featurizer.text_columns_ else "categories"
    announce(source.dataset, kinds)


def spell_groups(groups: list[list[str]], tags: list[Tag]) -> list[list[Tag]]:
    """Typed names as tags; a name that is no tag stays, for the estimator to refuse."""
    return [
        [n if at is None else tags[at] for n, at in zip(g, find_names(g, tags), strict=True)] for g in groups
    ]
