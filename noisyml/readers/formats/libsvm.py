"""Read multi-label LIBSVM text, with or without the header line of the extreme-classification repository."""

import re
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from noisyml._base.messages import Option, refusal
from noisyml.labels import Labels, Tag, as_labels
from noisyml.labels.core import check_size, no_labels
from noisyml.labels.names import name_some, quote
from noisyml.readers import limits
from noisyml.readers.cells.values import value_key
from noisyml.readers.columns import Names, split_names
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import TextFile, filled_lines, read_text
from noisyml.readers.options import ReadOptions
from noisyml.readers.origin import LabelStyle, Origin

_VERY_WIDE = 100_000  # features; a model has weights for each, whether any row has it or not
_HEADER = re.compile(r"(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})")
LEADING_LABELS = re.compile(r"(?:[^\s:,]++(?:\s*,\s*[^\s:,]++)*+,?(?=\s|$))?")


def read_libsvm(path: Path, options: ReadOptions) -> Dataset:
    """Read lines such as ``0,2 1:0.5 7:1``. Tags and features are named by their numbers as written."""
    rows, declared = _numbered_rows(read_text(path, options.encoding), path)
    written = {line: match[0] for line, row in rows.items() if (match := LEADING_LABELS.match(row))}
    X = parse_features({line: row[len(written[line]) :] for line, row in rows.items()})
    columns = _columns(X, None if declared is None else declared[0], options.features)
    X.resize(X.shape[0], max(X.shape[1], max(columns, default=0) + 1))
    labels, style = no_labels(len(rows)), LabelStyle()
    if options.labels is None:
        labels, style = _labels(written, options.tags, None if declared is None else declared[1])
    origin = Origin.of_all_rows(path, "libsvm", labels, style, list(rows))
    return Dataset(X[:, columns], labels, [str(column) for column in columns], origin=origin)


def _numbered_rows(text: TextFile, path: Path) -> tuple[dict[int, str], tuple[int, int] | None]:
    """The rows by line, and the numbers of features and tags that a header declares."""
    lines = enumerate(map(str.strip, text.lines()), start=1)
    every = {number: line.partition("#")[0].strip() for number, line in lines if not line.startswith("#")}
    rows = {number: line for number, line in every.items() if line}
    if not rows:
        raise ValueError("The file has no rows. Export the data again.")
    first = min(rows)
    header = _HEADER.fullmatch(rows[first])
    if header is None:
        return filled_lines(every, path), None
    n_rows, n_features, n_tags = map(int, header.groups())
    for limit, amount in ((limits.ROWS, n_rows), (limits.SPARSE_FEATURES, n_features), (limits.TAGS, n_tags)):
        limit.check(amount, f"The header on line {first}")
    check_size(n_rows, n_tags, "The header")
    del rows[first]
    with_empty = {number: line for number, line in every.items() if number > first}
    if n_rows == 0 or n_rows not in (len(rows), len(with_empty)):
        raise ValueError(
            f"The header on line {first} declares {n_rows:,} rows, but the file has {len(rows):,}. Copy the "
            "file again, or correct the header."
        )
    return rows if len(rows) == n_rows else with_empty, (n_features, n_tags)


def _parse(rows: Sequence[str]) -> sparse.csr_matrix | None:
    """The features, or None if any row is faulty."""
    try:
        X, _ = load_svmlight_file(BytesIO("\n".join(f"0 {row}" for row in rows).encode()), zero_based=True)
    except (ValueError, OverflowError):
        return None
    return None if np.isinf(X.data).any() else X


def parse_features(rows: dict[int, str]) -> sparse.csr_matrix:
    """scikit-learn parses the features; since its errors name no line, bisection finds that."""
    texts = list(rows.values())
    if (X := _parse(texts)) is not None:
        return X
    low, high = 0, len(texts)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _parse(texts[low:middle]) is None else (middle, high)
    raise ValueError(
        f"Line {list(rows)[low]} has the features {quote(texts[low].strip())}. Write labels with commas "
        f"between them, then INDEX:NUMBER pairs with rising indices below {limits.SPARSE_FEATURES.most:,}."
    )


def columns_in_use(X: Any, width: int = 0) -> list[int] | None:
    """Of a sparse matrix that is very wide and uses few of its columns; None for any other."""
    if not sparse.issparse(X) or (width := max(width, X.shape[1])) < _VERY_WIDE:
        return None
    used = np.unique(X.indices)
    return used.tolist() if 0 < 2 * len(used) < width else None


def _columns(X: sparse.csr_matrix, declared: int | None, features: Names | None) -> Sequence[int]:
    """The written indices that become columns. They count from 1 unless a 0 or a header says otherwise."""
    end, has_zero = X.shape[1], bool((X.indices == 0).any())
    limits.SPARSE_FEATURES.check(end)
    if features is not None:
        names = split_names(features)
        if odd := [name for name in names if not name.isdecimal() or int(name) > limits.SPARSE_FEATURES.most]:
            raise refusal(
                Option("features"), f" names {name_some(odd)}, but LIBSVM features have only numbers."
            )
        return [int(name) for name in names]
    if end <= (declared or end) + 1 and (used := columns_in_use(X, declared or 0)) is not None:
        return used
    if declared is None:
        return range(0 if has_zero else 1, end)
    if end <= declared:
        return range(declared)
    if has_zero or end > declared + 1:
        raise ValueError(
            f"The feature index {end - 1} exceeds the {declared} that the header declares. Correct it."
        )
    return range(1, end)


def _labels(
    written: dict[int, str], tags: Sequence[Tag] | None, declared: int | None
) -> tuple[Labels, LabelStyle]:
    cells = pd.Series(written, dtype=object).rename_axis("line")
    seen = {value_key(name) for cell in set(cells) for name in cell.split(",")}
    # One -1 or +1 per line is LIBSVM's way to write a single tag.
    if is_signed := set(map(value_key, set(cells))) == {"-1", "1"} and (tags is None or len(tags) == 1):
        cells = cells.map(lambda cell: "1" if value_key(cell) == "1" else "")
    elif tags is None and declared is not None:
        start = int(str(declared) in seen and "0" not in seen)
        tags = [str(tag) for tag in range(start, start + declared)]
    labels = as_labels(cells, tags=tags, separator=",", form="lists", name="the file")
    return Labels(labels.values, labels.known, labels.tags), LabelStyle("lists", ",", is_signed=is_signed)
