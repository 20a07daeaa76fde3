"""What the page shows of a row: its text, picture or fields, and nothing that tells its labels."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Lock
from typing import TypeAlias

from noisyml.review.data_file import with_content
from noisyml.workflows.inputs import Inputs

ROWS_AHEAD = 16  # cards are made this many at a time, since a large Parquet file is read through for each lot
LONGEST_TEXT, LONGEST_FIELD, MOST_FIELDS = 200_000, 2000, 100  # beyond these, a browser slows down

Json: TypeAlias = dict[str, object]  # what the page's scripts get


class Cards:
    """Makes the cards in a thread of its own, before they are asked for. It calls ``also`` for each lot."""

    def __init__(self, inputs: Inputs, also: Callable[[Sequence[int]], None], cleanup: ExitStack) -> None:
        self._inputs, self._also, self._lock = inputs, also, Lock()
        self._lots: dict[int, Future[dict[int, Json]]] = {}
        self._worker = cleanup.enter_context(ThreadPoolExecutor(1))
        dataset, content = inputs.dataset, with_content(inputs.dataset).content
        assert content is not None
        # Other columns may copy the labels, so they are shown only if there is nothing else to judge by.
        shown = {*inputs.text_columns, dataset.image_column} - {None}
        names = [name for name in inputs.feature_columns if name not in shown]
        self._content, self._names = content, names or ([] if shown else list(content.columns))
        # Rows are often named by a path that holds their class.
        self._shows_ids = dataset.labels.index is not None and dataset.image_column is None

    def prepare(self, coming: Sequence[int]) -> None:
        """Start on the ``coming`` rows, unless the first half of a lot is made already."""
        if any(row not in self._lots for row in coming[: ROWS_AHEAD // 2]):
            rows = [row for row in coming if row not in self._lots]
            self._lots |= dict.fromkeys(rows, self._worker.submit(self._make, rows))

    def __getitem__(self, row: int) -> Json:
        self.prepare([row])
        return self._lots[row].result()[row]

    def picture(self, row: int) -> Path | None:
        with self._lock:
            return self._inputs.picture(row)

    def _make(self, rows: Sequence[int]) -> dict[int, Json]:
        self._also(rows)
        inputs, cells = self._inputs, self._content.cells(rows if self._names else [])
        cards: dict[int, Json] = {}
        for row in rows:
            fields = self._fields(cells.get(row, []))
            cards[row] = {
                "row": row,
                "id": str(inputs.dataset.labels.row_ids[row]) if self._shows_ids else None,
                "text": None if inputs.texts is None else _cut(inputs.texts[row], LONGEST_TEXT),
                "has_picture": self.picture(row) is not None,
                "fields": [(name, _cut(value, LONGEST_FIELD)) for name, value in fields[:MOST_FIELDS]],
                "n_more_fields": max(len(fields) - MOST_FIELDS, 0),
            }
        return cards

    def _fields(self, cells: list[str]) -> list[tuple[str, str]]:
        """Sparse numbers follow the named columns as ``name:value``."""
        columns = self._content.columns
        values = dict(zip(columns, cells, strict=False))
        values |= {name: value for name, _, value in (cell.rpartition(":") for cell in cells[len(columns) :])}
        return [(name, values[name]) for name in self._names if name in values]


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]} … [{len(text) - length:,} more characters]"
