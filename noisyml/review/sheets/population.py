"""Which of today's rows a sheet's sample was drawn from. Its keys say how many rows there were, and where."""

from collections.abc import Iterable

import numpy as np

from noisyml.review.sheets.line import Line
from noisyml.review.sheets.rows import Positions

# A sheet of an earlier release does not say how many rows there were. If a random sample would hardly ever
# miss all the rows after its last one, they are taken to be new.
HARDLY_EVER = 1e-4


class Population:
    """What the matched ``lines`` show of how the data's ``n_rows`` have changed since the draw."""

    def __init__(self, lines: Iterable[Line], n_rows: int) -> None:
        keyed = [(line.key, line.row) for line in lines if line.key is not None]
        pairs = sorted({(key.row, row) for key, row in keyed if key.row is not None})
        self._then, now = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        self._shifts, self._n_rows = now - self._then, n_rows
        self._n_then = max((key.population or 0 for key, _ in keyed), default=0) or self._guessed_size()
        # Rows may have been deleted anywhere, and added at either end.
        self._is_in_order = bool((np.diff(now) > 0).all() and (np.diff(self._shifts) <= 0).all())

    def _guessed_size(self) -> int:
        reach = int(self._then.max(initial=-1)) + 1
        return (
            reach if reach and min(reach / self._n_rows, 1) ** len(self._then) < HARDLY_EVER else self._n_rows
        )

    @property
    def later_rows(self) -> Positions | None:
        """Those that were added since; None if there are some, and nothing tells which."""
        if len(self._then) > 1 and self._is_in_order:
            return self.outside(0, self._n_then)
        return None if self._n_rows > self._n_then else np.zeros(0, dtype=np.intp)

    def outside(self, start: int, stop: int) -> Positions:
        """Today's rows that were not at these positions then. All of them, if their order has changed."""
        rows = np.arange(self._n_rows)
        if not len(self._then):
            return rows[(rows < start) | (rows >= stop)]
        first, last = self._shifts[
            (self._then.searchsorted([start, stop]) - [0, 1]).clip(0, len(self._then) - 1)
        ]
        first = first if start else max(first, 0)
        return rows[(rows < start + first) | (rows >= stop + last) | (not self._is_in_order)]
