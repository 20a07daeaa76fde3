"""What the commands share: from files and settings to features, labels and verified cells."""

import logging
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base import progress
from noisyml.estimation.options import MODELS
from noisyml.features.copies import find_copies, join_groups
from noisyml.features.featurizer import Featurizer
from noisyml.features.pictures import picture_folder, picture_path
from noisyml.labels import Labels, Tag
from noisyml.labels.names import find_names, quote
from noisyml.labels.votes import Votes
from noisyml.readers.dataset import Dataset
from noisyml.readers.summary import announce
from noisyml.review.data_file import with_content
from noisyml.review.sheets.rows import Texts
from noisyml.review.sheets.to_check import Verified, read_verified
from noisyml.review.side_files import read_proba, read_rates
from noisyml.storage.audit_file import data_checksum
from noisyml.streaming.processes import Team
from noisyml.streaming.sources import Source, open_source, raw_features

NO_NOISE, CLASSES = "none", "classes"
NOISE_NAMES = (*MODELS, CLASSES, NO_NOISE)
# A model remembers these options of its training file, and evaluate falls back on them.
LABEL_SPELLING = ("tag_separator", "blank", "no_tags", "unknown")


@dataclass(frozen=True)
class Request:
    """A command's inputs: ``reading`` has options for ``read_dataset``, ``learning`` for an estimator."""

    data: Path
    reading: Mapping[str, Any] = field(default_factory=dict)
    learning: Mapping[str, Any] = field(default_factory=dict)
    noise: str | None = None  # the name of a model, or a file of rates
    encoder: str | None = None
    proba: Path | None = None
    verified: Path | None = None
    verified_sampling: str = "random"
    device: str = "auto"
    seed: int = 0
    image_encoder: str | None = None

    @classmethod
    def from_options(cls, data: Path, options: Mapping[str, Any]) -> "Request":
        """The request whose ``Inputs.options`` these are."""
        stored = {one.name: options[one.name] for one in fields(cls) if one.name in options}
        if isinstance(stored.get("noise"), Path):
            stored["noise"] = str(stored["noise"])
        return cls(data, **stored)

    @property
    def names_rates(self) -> bool:
        """Whether ``noise`` is anything but the name of a model."""
        return self.noise is not None and self.noise.lower() not in NOISE_NAMES

    @property
    def rates(self) -> Path | None:
        """The file of known rates, if ``noise`` is one."""
        if self.noise is None or not self.names_rates:
            return None
        if not Path(self.noise).expanduser().is_file():
            raise ValueError(
                f"--noise is {quote(self.noise, 200)}, which is neither a file of rates nor one of "
                f"{', '.join(NOISE_NAMES[:-1])} and {NO_NOISE}."
            )
        return Path(self.noise).expanduser()

    @property
    def files(self) -> list[Path | None]:
        """Every file that is read."""
        return [self.rates, *(value for value in vars(self).values() if isinstance(value, Path))]


class DataSummary(TypedDict):
    rows: int
    tags: list[Tag]
    label_columns: list[str]
    feature_columns: list[str]
    verified_rows: int


class Inputs:
    """A request's files, read and checked. The features come last, since they take longest.

    With ``votes_suffice``, a file of several annotators' votes may have no features; ``X`` is then None.
    A command that ``writes_sheets`` names rows by their cells, which are then kept so as to read them once.
    """

    def __init__(
        self,
        request: Request,
        team: Team,
        cleanup: ExitStack,
        *,
        needs_features: bool = True,
        votes_suffice: bool = False,
        writes_sheets: bool = False,
    ) -> None:
        self.request, reading = request, dict(request.reading)
        if not needs_features:
            reading.setdefault("features", ())
        self.featurizer: Featurizer | None = None
        self.proba: NDArray[np.float32] | pd.DataFrame | None = None
        self.rates: pd.DataFrame | None = None
        self.verified: Verified | None = None
        with progress.task("Reading the data"):
            self.source = open_source(request.data, reading, team, cleanup, writes_sheets and team.writes)
            self.dataset: Dataset = self.source.dataset
            if writes_sheets and team.writes:
                self.dataset = with_content(self.dataset, self.source.table)
            has_only_votes = self.dataset.votes is not None and not self.dataset.feature_names
            try:
                if needs_features and not (votes_suffice and has_only_votes):
                    self.featurizer = self._fit_featurizer()
            finally:  # what was read may explain a failure
                show_source(self.source, self.featurizer)
            self._read_proba_and_rates()
            if request.verified is not None:
                self.verified = read_verified(
                    request.verified, self.dataset, self.texts, request.verified_sampling
                )

    def _fit_featurizer(self) -> Featurizer | None:
        request = self.request
        return self.source.fit_featurizer(
            request.encoder, request.image_encoder, picture_folder(request.data)
        )

    def _read_proba_and_rates(self) -> None:
        if self.request.proba is not None:
            self.dataset, self.proba = read_proba(self.request.proba, self.dataset)
        if self.request.rates is not None:
            self.rates = read_rates(self.request.rates, self.dataset.tags)

    @property
    def noise(self) -> str | None:
        """One of ``NOISE_NAMES``; None where it is left open, or given as a file of rates."""
        if self.request.noise is None:
            return CLASSES if self.dataset.is_picture_folder else None
        return None if self.request.names_rates else self.request.noise.lower()

    @property
    def Y(self) -> Labels | Votes:
        """The labels for an estimator: every vote, if the file has several annotators.

        Rows of a planned sample that were fixed since have their labels as drawn, which the sample measures.
        """
        if self.dataset.votes is not None:
            return self.dataset.votes
        return (self.verified and self.verified.as_drawn) or self.dataset.labels

    @property
    def is_fixed(self) -> bool:
        """Whether ``Y`` has other labels than the data, since some were fixed after they were drawn."""
        return self.verified is not None and self.Y is self.verified.as_drawn

    @property
    def text_columns(self) -> list[str]:
        return (self.featurizer and self.featurizer.text_columns_) or self.dataset.text_columns

    @cached_property
    def texts(self) -> Texts | None:
        return self.source.texts(self.text_columns)

    def picture(self, row: int) -> Path | None:
        """The picture of the row at this position, if it has one."""
        cell = "" if self._picture_cells is None else self._picture_cells[row]
        return picture_path(cell, picture_folder(self.request.data)) if cell.strip() else None

    @cached_property
    def _picture_cells(self) -> Texts | None:
        return self.source.texts([self.dataset.image_column] if self.dataset.image_column else [])

    @cached_property
    def copies(self) -> NDArray[np.int64] | None:
        """A number per row, if some texts or pictures are copies. The folds find streamed ones themselves."""
        if self.source.is_streamed:
            return None
        if self.featurizer is not None:
            groups = self.featurizer.find_copies(raw_features(self.dataset))
        else:
            groups = None if self.dataset.texts is None else find_copies(self.dataset.texts)
        if groups is None or not (n_copies := len(groups) - len(np.unique(groups))):
            return None
        if self.featurizer is not None:
            message = "Copies or near-copies of other rows: %s. Each shares a fold with its original."
            logging.getLogger("noisyml").info(message, f"{n_copies:,}")
        return groups

    @cached_property
    def row_groups(self) -> NDArray[np.int64] | None:
        """Rows that must share a fold: copies, and those that ``fold_by`` joins."""
        groupings = [groups for groups in (self.dataset.row_groups, self.copies) if groups is not None]
        return join_groups(groupings) if len(groupings) > 1 else next(iter(groupings), None)

    @cached_property
    def checksum(self) -> str:
        return data_checksum(self.request.data)

    @property
    def options(self) -> dict[str, Any]:
        """All that ``Request.from_options`` needs, with every file as a Path, and the columns in use."""
        options = {name: value for name, value in vars(self.request).items() if name != "data"}
        reading = dict(self.request.reading)
        labels = reading.get("labels")
        if self.source.format in ("arff", "matrix") and isinstance(labels, str):  # there, it may name a file
            reading["labels"] = Path(labels) if os.path.isfile(os.path.expanduser(labels)) else labels
        if self.request.names_rates:
            options["noise"] = Path(options["noise"])
        columns = {"text_columns": self.text_columns, "feature_columns": self.describe()["feature_columns"]}
        return options | {"reading": reading} | columns

    @cached_property
    def X(self) -> Any:
        if self.featurizer is None:
            return None
        with progress.task("Making features"):
            return self.source.features(self.featurizer)

    @property
    def learning(self) -> dict[str, Any]:
        """The estimator's options, with the names in ``tag_groups`` spelled as the data spells them."""
        options = dict(self.request.learning)
        if "tag_groups" in options:
            options["tag_groups"] = spell_groups(options["tag_groups"], self.dataset.tags)
        return options | {"device": self.source.team.device, "random_state": self.request.seed}

    def describe(self) -> DataSummary:
        """What was read: sizes, tags, and the columns used."""
        dataset, featurizer = self.dataset, self.featurizer
        features = [] if featurizer is None else featurizer.used_columns
        if featurizer is not None and featurizer.passes_through_:
            features = dataset.feature_names
        return {
            "rows": dataset.labels.shape[0],
            "tags": dataset.tags,
            "label_columns": dataset.label_columns,
            "feature_columns": features,
            "verified_rows": 0 if self.verified is None else len(self.verified.rows),
        }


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
