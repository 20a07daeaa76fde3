"""A planned sheet that grows one answer at a time, and is whole on disk after each."""

import csv
import io
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from noisyml._base.files import numbered_names, write_whole
from noisyml._base.messages import note
from noisyml._base.types import Seed
from noisyml.estimation import Estimate
from noisyml.labels import ReviewPlan
from noisyml.labels.names import name_key
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import naming
from noisyml.readers.spreadsheet import escape, read_sheet
from noisyml.review.data_file import with_content
from noisyml.review.matching.match import match
from noisyml.review.plan import plan_review
from noisyml.review.sheets.answers import UNSURE, answer_headers
from noisyml.review.sheets.columns import PLAN_COLUMNS, RESERVED
from noisyml.review.sheets.draws import Draw, Kind, PlannedLines, inclusion_cells, newest_round
from noisyml.review.sheets.keys import sample_keys
from noisyml.review.sheets.line import Holds, Line, answered_cells
from noisyml.review.sheets.reader import read_lines
from noisyml.review.sheets.rows import LONGEST_TEXT, States, Texts, states_of
from noisyml.review.verified import Verified, joined, plan_of, planned_answers

SHEET, PLAN, EARLIER_SHEET = "review.csv", "review-plan.npz", "review_earlier.csv"
_MARKS = np.array(["0", "1", ""], dtype=object)  # for OFF, ON and UNKNOWN
Lines = dict[tuple[Kind | None, int], Line]  # by their kinds and rows


class LiveSheet:
    """The answers in ``folder``, and the plan that they follow. It is for one thread at a time.

    The plan is kept beside the sheet, so a review resumes at its next row. Where the two no longer fit each
    other or the data, whose ``checksum`` is given, a new round builds on the answers so far. So it does on
    those that the audit was given, which are ``audited``.
    """

    def __init__(
        self,
        folder: Path,
        dataset: Dataset,
        texts: Texts | None,
        checksum: str,
        estimate: Estimate,
        audited: Verified | None = None,
        seed: Seed = 0,
    ) -> None:
        self.path, self._plan_path, self.labels = folder / SHEET, folder / PLAN, dataset.labels
        self._dataset, self._texts = with_content(dataset), texts
        self._checksum, self._estimate, self._audited, self._seed = checksum, estimate, audited, seed
        self._keys: dict[int, str] = {}
        self._csv: dict[Line, bytes] = {}  # each line but for its last cell, which later answers change
        taken = set(map(name_key, self.labels.tags))
        self._unsure = next((word for word in UNSURE if word not in taken), "")
        about = ["row", "id", *["text"] * (texts is not None), "true_tags"]
        header = [*about, *answer_headers(self.labels.tags), "key", *PLAN_COLUMNS]
        self._header = "\ufeff".encode() + _csv_line(header)
        self.lines: Lines = {}
        self._open()

    @property
    def plan(self) -> ReviewPlan:
        return self._planned.plan

    @property
    def fixed_rows(self) -> dict[int, States]:
        """The rows whose labels were changed since they were drawn, with those that they had then."""
        now, then = self.labels, self._as_drawn
        rows = np.flatnonzero(((now.values != then.values) | (now.known != then.known)).any(axis=1))
        return dict(zip(rows.tolist(), states_of(then, rows), strict=True))

    def of_kind(self, kind: Kind) -> list[Line]:
        """These lines, in the order in which they were first answered."""
        return [line for line in self.lines.values() if line.kind == kind]

    def sample(self) -> tuple[list[Line], ReviewPlan]:
        """The lines that are no suspects', and the part of the plan that they cover."""
        lines = [line for line in self.lines.values() if line.kind != Kind.SUSPECT]
        return lines, plan_of(lines, self.labels.shape[0], SHEET) if lines else self.plan

    def set(self, kind: Kind, row: int, answer: States | None) -> None:
        """Write a row's answer to disk, or take it back. After an OSError, nothing has changed."""
        lines = dict(self.lines)
        if answer is None:
            del lines[kind, row]
        elif (kind, row) in lines:
            lines[kind, row] = replace(lines[kind, row], answer=answer)
        else:
            place, planned = len(self.of_kind(kind)), self._planned
            draw = planned.planned(place) if kind == Kind.PLANNED else Draw(planned.round, kind, row)
            assert draw.row == row
            lines[kind, row] = Line(answer=answer, draw=draw, row=row)
        self._save(lines)

    def refresh(self) -> None:
        """Read the sheet again if another program has written it."""
        if self.path.exists() and self._stamp() != self._saved:
            self._open()

    def prepare(self, rows: Iterable[int]) -> None:
        """Make these rows' keys ahead of their answers. Any thread may call this."""
        rows = [row for row in rows if row not in self._keys]
        keys = sample_keys(self.labels, self._dataset.content, rows)
        self._keys.update(zip(rows, keys, strict=True))

    def _as_csv(self, line: Line, draw: Draw) -> bytes:
        row, ([order], [drawn_as]) = line.row, self._planned.cells([draw])
        cells = [
            *(row, self.labels.row_ids[row]),
            *([] if self._texts is None else [self._texts[row][:LONGEST_TEXT]]),
            self._unsure if line.is_unsure else "",
            *_MARKS[line.answer],
            *(self._keys[row], order, drawn_as),
        ]
        return _csv_line(cells)

    def _content(self, lines: Lines) -> bytes:
        draws = {line: line.draw for line in lines.values() if line.draw is not None}
        self.prepare(line.row for line in draws if line not in self._csv)
        self._csv = {line: self._csv.get(line) or self._as_csv(line, draw) for line, draw in draws.items()}
        pairs = zip(self._csv.values(), inclusion_cells(list(draws.values())), strict=True)
        return b"\r\n".join([self._header, *(text + b"," + cell.encode() for text, cell in pairs), b""])

    def _save(self, lines: Lines) -> None:
        if lines:
            write_whole(self.path, self._content(lines))
        else:
            self.path.unlink(missing_ok=True)
        self.lines, self._saved = lines, self._stamp()

    def _stamp(self) -> tuple[int, int, int] | None:
        if not self.path.exists():
            return None
        stat = self.path.stat()
        return stat.st_ino, stat.st_mtime_ns, stat.st_size

    def _open(self) -> None:
        own, found = Verified(answered_cells([], self.labels), "selected"), []
        if self.path.exists():
            table = read_sheet(self.path, RESERVED)
            with naming(self.path):
                sheet = read_lines(table, Holds.ANSWERS, self._dataset, keeps_unsure=True)
                found = match(sheet, self._dataset, self._texts, may_be_fixed=True)
                if not any(line.draw for line in found):
                    raise ValueError("It was not written by 'noisyml review'. Give it another name.")
                own = planned_answers(found, self.labels, SHEET)
        verified = own if self._audited is None else joined(own, self._audited)
        self._as_drawn = verified.as_drawn or self.labels
        lines = (verified is own and self._resumed(found)) or self._new_round(verified)
        by_row = {(line.kind, line.row): line for line in lines}
        if self.path.exists() and self.path.read_bytes() != self._content(by_row):
            *_, free = numbered_names(self.path.with_name(EARLIER_SHEET))
            shutil.copy2(self.path, free)
            note(f"{SHEET} was written anew with all its answers. As it was, it is kept as {free.name}.")
        self._save(by_row)

    def _resumed(self, lines: list[Line]) -> list[Line] | None:
        """The sheet's lines, if they are the first part of the plan that lies beside it."""
        round = newest_round(line.draw for line in lines)
        recorded = [line.draw and (line.draw.round, line.draw.row) for line in lines]
        if round is None or recorded != [(round, line.row) for line in lines]:
            return None
        plan = plan_of(lines, self.labels.shape[0], SHEET)
        drawn = [line for line in lines if line.kind == Kind.PLANNED]
        with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(self._plan_path) as kept:
            whole = replace(plan, rows=kept["rows"], weights=kept["weights"], thresholds=kept["thresholds"])
            planned = PlannedLines(whole, self._as_drawn)
            is_same = planned.round.plan == round.plan and np.array_equal(whole.rows[: len(drawn)], plan.rows)
            if is_same and str(kept["data"]) == self._checksum:
                self._planned, planned.round = planned, round
                # Lines keep their places, except that a sorted sheet's planned lines get their order back.
                in_order = map({line.row: line for line in drawn}.__getitem__, plan.rows.tolist())
                return [next(in_order) if line.kind == Kind.PLANNED else line for line in lines]
        return None

    def _new_round(self, verified: Verified) -> list[Line]:
        estimate = self._estimate  # its posterior stays, whichever answers it was given
        estimate = replace(
            estimate, learned=estimate.posterior, verified=verified.cells, verified_sampling=verified.sampling
        )
        plan = plan_review(
            estimate,
            self._dataset.votes or estimate.labels or self.labels,
            None,
            self._seed,
            by=self._dataset.by,
        )
        self._planned = PlannedLines(plan, self._as_drawn)
        file = io.BytesIO()
        np.savez(file, rows=plan.rows, weights=plan.weights, thresholds=plan.thresholds, data=self._checksum)
        write_whole(self._plan_path, file.getvalue())
        draws = self._planned.carried(verified.rows)
        return [Line(answer=states_of(verified.cells, draw.row), draw=draw, row=draw.row) for draw in draws]


def _csv_line(cells: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(map(escape, cells))
    return text.getvalue().removesuffix("\r\n").encode(errors="replace")
