"""What the commands share: from files and settings to features, labels and verified cells."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from noisyml.cpe import progress
from noisyml.estimation.options import MODELS
from noisyml.features.featurizer import Featurizer
from noisyml.labels import Tag
from noisyml.labels.names import find_names, quote
from noisyml.readers.dataset import Dataset
from noisyml.readers.summary import announce
from noisyml.review.rows import Texts
from noisyml.review.side_files import read_proba, read_rates
from noisyml.review.to_check import Verified, read_verified
from noisyml.streaming.processes import Team
from noisyml.streaming.sources import Source, open_source

NO_NOISE = "none"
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

    @property
    def rates(self) -> Path | None:
        """The file of known rates, if ``noise`` is one."""
        if self.noise is None or self.noise.lower() in (*MODELS, NO_NOISE):
            return None
        if not Path(self.noise).expanduser().is_file():
            raise ValueError(
                f"--noise is {quote(self.noise, 200)}, which is neither a file of rates nor one of "
                f"{', '.join(MODELS)} and {NO_NOISE}."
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
    """A request's files, read and checked. The features come last, since they take longest."""

    def __init__(
        self, request: Request, team: Team, cleanup: ExitStack, *, needs_features: bool = True
    ) -> None:
        self.request, reading = request, dict(request.reading)
        if not needs_features:
            reading.setdefault("features", ())
        with progress.task("Reading the data"):
            self.source = open_source(request.data, reading, team, cleanup)
            self.dataset: Dataset = self.source.dataset
            self.featurizer: Featurizer | None = None
            try:
                if needs_features:
                    self.featurizer = self.source.fit_featurizer(request.encoder)
            finally:  # what was read may explain a failure
                show_source(self.source, self.featurizer)
            self.proba = None
            if request.proba is not None:
                self.dataset, self.proba = read_proba(request.proba, self.dataset)
            self.rates = None if request.rates is None else read_rates(request.rates, self.dataset.tags)
            self.verified: Verified | None = None
            if request.verified is not None:
                self.verified = read_verified(
                    request.verified, self.dataset, self.texts, request.verified_sampling
                )

    @cached_property
    def texts(self) -> Texts | None:
        return self.source.texts(
            (self.featurizer and self.featurizer.text_columns_) or self.dataset.text_columns
        )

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
