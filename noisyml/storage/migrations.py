"""All that noisyml knows of older model and audit files. ``MIGRATIONS``, at the end, lists the steps.

A file is read from its leaves up, so the parts of an instance are today's objects when its steps get them. A
step returns the ``Stored`` instance, rewritten, or else the finished object that stands for it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._stats.intervals import Measurement
from noisyml.estimation import ClassEstimate
from noisyml.estimation.classes.bounds import ClassCounts
from noisyml.estimation.rates.rate import ENOUGH_VERIFIED
from noisyml.features.encoders.cache import cached_vectors
from noisyml.features.encoders.texts import TextEncoder, text_checksums
from noisyml.features.featurizer import Featurizer
from noisyml.features.kinds import as_levels, as_numbers, measure_of
from noisyml.features.profiles import warn_of_changes
from noisyml.features.tables import PlainTable
from noisyml.labels.classes import UNKNOWN
from noisyml.readers.dataset import Dataset
from noisyml.storage.classes import class_named

_HUNDREDTH = (1 / 300, 1 / 30)  # a column whose size has shrunk by a factor in here may have lost its "%"
_VALUES_TO_TELL = 5  # fewer may all be small, or all be new, by chance


@dataclass(frozen=True)
class Stored:
    """An instance not yet built: its class is called with ``arguments``, and then gets ``attributes``."""

    name: str
    arguments: dict[str, Any]
    attributes: dict[str, Any]
    metadata: Mapping[str, Any]  # of the whole file


class Migration(NamedTuple):
    """A ``step`` for the instances of a class and its subclasses, in files ``before`` a format version."""

    before: int
    class_name: str
    step: Callable[[Stored], object]


def migrate(stored: Stored, version: int) -> object:
    """Take the steps that an instance from a file of this format version needs."""
    for before, class_name, step in MIGRATIONS:
        if version < before and _is_instance(stored, class_name):
            if not isinstance(migrated := step(stored), Stored):
                return migrated
            stored = migrated
    return stored


def audit_version(version: int) -> int:
    """An audit's format version as models count it. The first audits held the objects of version 2."""
    return max(version, 2)


def _is_instance(stored: Stored, class_name: str) -> bool:
    known = class_named(stored.name)
    ours = [cls.__name__ for cls in known.__mro__ if cls.__module__.startswith("noisyml.")] if known else []
    return class_name in (stored.name, *ours)


class Format2Featurizer(Featurizer):
    """With an encoder, it has no words, and only the encoder's one vector of the start of each text."""

    def _embed_texts(self, texts: list[str]) -> NDArray[np.float32]:
        if self.terms_:  # it was fitted again since
            return super()._embed_texts(texts)
        encoder = self._open(TextEncoder, str(self.encoder))

        def encode(positions: list[int]) -> NDArray[np.float32]:
            batch = [texts[at] for at in positions]
            vectors = encoder.network.encode(batch, normalize_embeddings=True, show_progress_bar=False)
            return np.asarray(vectors, dtype=np.float32)

        return cached_vectors(
            f"text-2-{encoder.contents}", text_checksums(texts), encode, 512, "Encoding texts"
        )


class Format1Featurizer(Format2Featurizer):
    """It has no profiles of its columns, and learned ``45%`` as 45, and dates and some amounts as words."""

    def _warn_of_changes(self, X: PlainTable) -> dict[str, str]:
        """Warn of the columns that are no longer read as they were, unless it was fitted again since."""
        if self.profiles_:
            return super()._warn_of_changes(X)
        found = {}
        for name, size in zip(self.number_columns_, np.hypot(self.mean_, self.scale_), strict=True):
            numbers = as_numbers(X[name])
            numbers = numbers[~np.isnan(numbers)]
            is_telling = np.count_nonzero(numbers) >= _VALUES_TO_TELL
            if is_telling and _HUNDREDTH[0] < np.sqrt(np.mean(numbers**2)) / size < _HUNDREDTH[1]:
                found[name] = (
                    "its values are about a hundredth as large. This model learned 45% as 45, which is now "
                    "read as 0.45: multiply a column of percentages by 100, or fit the model again"
                )
        for name, kept in self.categories_.items():
            levels = set(as_levels(X[name])) - {""}
            if X[name].dtype.kind in "fMm" and len(levels) >= _VALUES_TO_TELL and levels.isdisjoint(kept):
                found[name] = f"it holds {measure_of(X[name])}, but held words; fit the model again"
        return warn_of_changes(found)


def as_learned(dataset: Dataset, featurizer: Featurizer | None) -> Dataset:
    """The data set as a Featurizer expects it: for one of format 1, with ``45%`` as 45 and not 0.45."""
    names = [] if dataset.origin is None else list(dataset.origin.percent_columns)
    if not names or not isinstance(featurizer, Format1Featurizer) or featurizer.profiles_:
        return dataset
    X = dataset.X.copy()
    if isinstance(X, pd.DataFrame):
        X[names] *= 100
    else:
        X[:, [dataset.feature_names.index(name) for name in names]] *= 100
    return replace(dataset, X=X)


def _older_featurizer(stored: Stored) -> Stored:
    """One of format 1 is known by what it lacks, since it stayed as it was when saved again in format 2."""
    if "profiles_" in stored.attributes:
        return stored if stored.arguments["encoder"] is None else replace(stored, name="Format2Featurizer")
    lacking = {
        "profiles_": {},
        "limits_": {},
        "is_sparse_": False,
        "vector_columns_": {},
        "image_column_": None,
        "encoder_weights_": {},
        "full_paths_": {},
    }
    return replace(stored, name="Format1Featurizer", attributes=lacking | stored.attributes)


def _with_decision_rule(stored: Stored) -> Stored:
    """A learner of format 1 has none, even if saved again in format 2. It minimises the expected loss."""
    from noisyml.correction.coding import LeastExpectedLoss

    return replace(stored, attributes={"decision_rule_": LeastExpectedLoss()} | stored.attributes)


def _with_reading(stored: Stored) -> Stored:
    """``noisyml fit`` kept what it knew of its data in the file's metadata, and not in the Pipeline."""
    names = ("reading", "labels_checksum")
    kept = {f"{name}_": stored.metadata[name] for name in names if name in stored.metadata}
    return replace(stored, attributes=kept | stored.attributes)


class _Remaining(NamedTuple):
    """A measurement of the labels as they were drawn, and the share of them that was ``fixed`` since."""

    as_drawn: Measurement
    fixed: float


def _remaining_errors(stored: Stored) -> _Remaining:
    """The measurement itself knew of the fixes, and had them taken out of its share."""
    parts = dict(stored.arguments)
    fixed = parts.pop("fixed")
    parts["share"] = min(parts["share"] + fixed, 1)
    return _Remaining(Measurement(**parts), fixed)


def _with_fixes_counted(stored: Stored) -> Stored:
    if not isinstance(remaining := stored.arguments.get("measured_errors"), _Remaining):
        return stored
    n_fixed = round(remaining.fixed * np.count_nonzero(stored.arguments["labels"].known))
    return replace(
        stored, arguments=stored.arguments | {"measured_errors": remaining.as_drawn, "n_fixed": n_fixed}
    )


def _class_counts(stored: Stored) -> tuple[ClassCounts, Measurement | None]:
    """The counts also held the verified rows' errors, which their estimate now holds."""
    parts = dict(stored.arguments)
    n_wrong, n_checked = parts.pop("checked_totals")
    is_measured = n_checked >= ENOUGH_VERIFIED - 1e-6
    measured = Measurement(n_wrong / n_checked, n_checked, 0.0, bool(n_wrong)) if is_measured else None
    return ClassCounts(**parts), measured


def _class_estimate(stored: Stored) -> ClassEstimate:
    """It had fields of its own for the labels and the answers, and after fixes, the errors that remained."""
    parts = {name: part for name, part in stored.arguments.items() if name != "n_labels"}
    given, verified, remaining = parts.pop("labels"), parts.pop("verified"), parts.pop("remaining", None)
    (counts, measured), labels = parts.pop("counts"), given.to_labels()
    estimate = ClassEstimate.from_counts(
        given=given,
        labels=labels,
        tags=labels.tags,
        n_rows=given.n_rows,
        index=given.index,
        verified=given.one_hot(verified) if (verified != UNKNOWN).any() else None,
        counts=counts,
        measured_errors=measured,
        learned=parts.pop("posterior"),
        **parts,
    )
    if remaining is None:
        return estimate
    return replace(estimate, n_fixed=round(estimate.errors.estimate - remaining[0]))


def _without_disagreements(stored: Stored) -> Stored:
    """They gave a rate over all rows an upper end, which nothing but verified rows can."""
    return replace(
        stored, arguments={k: part for k, part in stored.arguments.items() if k != "disagreements"}
    )


def _without_annotators_upper_ends(stored: Stored) -> Stored:
    """They rested on disagreement alone, with or without verified rows."""
    table = stored.arguments["annotators"]
    opened = table.assign(**{name: 1.0 for name in table if name.endswith("_upper")})
    return replace(stored, arguments=stored.arguments | {"annotators": opened})


def _with_estimates_noise(stored: Stored) -> Stored:
    """An estimate's own copy of the noise knows which of its rates are not only of slips."""
    estimate = stored.attributes.get("estimate_")
    return (
        stored
        if estimate is None
        else replace(stored, attributes=stored.attributes | {"noise_": estimate.noise})
    )


MIGRATIONS = (
    Migration(3, "Disagreements", lambda stored: None),
    Migration(3, "Rate", _without_disagreements),
    Migration(3, "VoteAnalysis", _without_annotators_upper_ends),
    Migration(3, "CorrectedClassifier", _with_estimates_noise),
    Migration(3, "RemainingErrors", _remaining_errors),
    Migration(3, "NoiseEstimate", _with_fixes_counted),
    Migration(3, "ClassCounts", _class_counts),
    Migration(3, "ClassEstimate", _class_estimate),
    Migration(3, "FixedClassEstimate", _class_estimate),
    Migration(3, "Pipeline", _with_reading),
    Migration(3, "Featurizer", _older_featurizer),
    Migration(3, "CorrectedClassifier", _with_decision_rule),
)
