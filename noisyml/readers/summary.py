"""Say what was read from a file, so that a misread is seen at once."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from noisyml.labels.names import quote
from noisyml.readers.dataset import Dataset

LOGGER = logging.getLogger("noisyml")
_MOST_TAGS = 30  # beyond this, the most and the least frequent tags are shown
_MOST_COLUMNS = 8  # of each kind
_NAME_WIDTH = 40
_KINDS = (
    "labels",
    "answers",
    "verified",
    "opinions",
    "slices",
    "id",
    "annotator",
    "folds",
    "filter",
    "text",
    "pictures",
    "numbers",
)
_TITLES = {kind: kind for kind in _KINDS} | {
    "vectors": "lists of numbers",
    "dates": "dates and times",
    "categories": "categories",
    "words": "text or categories",
    "unused": "not used",
}


def describe_dataset(dataset: Dataset, column_kinds: Mapping[str, str] | None = None) -> str:
    """Describe what was read: the rows, the tags with their counts, and what each column was taken for.

    Parameters
    ----------
    dataset : Dataset
        A result of :func:`read_dataset`.
    column_kinds : mapping, default=None
        Kinds that replace those in ``dataset.column_kinds``, such as a Featurizer's decisions.

    Returns
    -------
    str
        A few lines, however many tags and columns there are. Names are quoted, with control characters
        spelled out.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from noisyml import read_dataset
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "pets.csv")
    ...     _ = path.write_text("weight,tags\\n4,cat\\n30,dog\\n5,cat\\n1,\\n")
    ...     print(describe_dataset(read_dataset(path)))
    Read 'pets.csv' as csv: 4 rows, 1 without tags
      2 tags: 'cat' 2, 'dog' 1
      labels: 'tags'
      numbers: 'weight'
    """
    kinds = {**dataset.column_kinds, **(column_kinds or {})}
    lines = [_rows(dataset), *_tags(dataset)]
    for kind, title in _TITLES.items():
        if names := [name for name, own in kinds.items() if own == kind]:
            lines.append(f"{title}: {_some(names)}")
    if not kinds and dataset.feature_names:
        lines.append(f"numbers: {_counted(len(dataset.feature_names), 'column')}")
    return "\n  ".join(lines)


def announce(dataset: Dataset, column_kinds: Mapping[str, str] | None = None) -> None:
    """Log the description at the level INFO, which the command line shows on standard error."""
    if LOGGER.isEnabledFor(logging.INFO):
        LOGGER.info("%s", describe_dataset(dataset, column_kinds))


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _rows(dataset: Dataset) -> str:
    labels, origin, votes = dataset.labels, dataset.origin, dataset.votes
    parts = [_counted(labels.shape[0], "row")]
    if votes is not None:
        parts[0] += (
            f" with {_counted(len(votes.rows), 'vote')} by {_counted(len(votes.annotator_ids), 'annotator')}"
        )
    elif origin is not None and origin.is_merged:
        parts[0] += f" from {len(origin.records):,} lines"
    if n_empty := np.count_nonzero(~labels.values.any(axis=1) & labels.known.any(axis=1)):
        parts.append(f"{n_empty:,} without tags")
    if not labels.complete:
        parts.append(_counted(int(np.count_nonzero(~labels.known)), "unknown label"))
    if origin is not None and len(origin.records) < origin.n_records:
        parts.append(f"{origin.n_records - len(origin.records):,} of {origin.n_records:,} lines left out")
    is_file = origin is not None and origin.format != "frame"
    source = f"{quote(origin.path.name)} as {origin.format}: " if origin and is_file else ""
    return f"Read {source}{', '.join(parts)}"


def _tags(dataset: Dataset) -> list[str]:
    tags, counts = dataset.tags, dataset.labels.values.sum(axis=0, dtype=np.int64)

    def listed(columns: Sequence[int]) -> str:
        return ", ".join(f"{quote(tags[at], _NAME_WIDTH)} {counts[at]:,}" for at in columns)

    title = _counted(len(tags), "tag") + ", by majority" * (dataset.votes is not None)
    if len(tags) <= _MOST_TAGS:
        return [f"{title}: {listed(range(len(tags)))}"] if tags else []
    order = np.argsort(-counts, kind="stable").tolist()
    return [
        f"{title}; most frequent: {listed(order[:_MOST_COLUMNS])}",
        f"rarest: {listed(order[-_MOST_COLUMNS:])}",
    ]


def _some(names: Sequence[str]) -> str:
    """The first names and the last one, since a stray column is most often at either end."""
    shown = [quote(name, _NAME_WIDTH) for name in (*names[:_MOST_COLUMNS], *names[_MOST_COLUMNS:][-1:])]
    if len(names) <= _MOST_COLUMNS + 1:
        return ", ".join(shown)
    return f"{', '.join(shown[:-1])}, ..., {shown[-1]} ({len(names):,} columns)"
