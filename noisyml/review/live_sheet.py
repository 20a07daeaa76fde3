"""A planned sheet that grows one answer at a time, and is whole on disk after each."""

import csv
import io
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from noisyml._base.files import numbered_names, write_whole
from noisyml._base.messages import note
from noisyml._base.types import Array, Seed, Texts
from noisyml.labels import ReviewPlan
from noisyml.labels.names import name_key
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import naming
from noisyml.readers.spreadsheet import escape, read_sheet
from noisyml.review.data_file import with_content
from noisyml.review.matching.match import match
from noisyml.review.plan import draw_plan
from noisyml.review.sheets.answers import UNSURE, answer_headers
from noisyml.review.sheets.columns import PLAN_COLUMNS, RESERVED
from noisyml.review.sheets.draws import Draw, Kind, PlannedLines, inclusion_cells, newest_round
from noisyml.review.sheets.keys import sample_keys
from noisyml.review.sheets.line import Holds, Line, answered_cells
from noisyml.review.sheets.reader import read_lines
from noisyml.review.sheets.rows import LONGEST_TEXT, UNKNOWN, States, states_of
from noisyml.review.verified import Verified, joined, plan_of, planned_answers

SHEET, PLAN, EARLIER_SHEET = "review.csv", "review-plan.npz", "review_earlier.csv"
ROUND_ROWS, MOSTLY_ANSWERED = 50, 0.75  # judgements
_MARKS = np.array(["0", "1", ""], dtype=object)  # for OFF, ON and UNKNOWN
Lines = dict[tuple[Kind | None, int], Line]  # by their kinds and rows


class LiveSheet:
    """The answers in ``folder``, and the plan that they follow. It is for one thread at a time.

    The plan is kept beside the sheet, so a review resumes at its next row. Where the two no longer fit each
    other or the data, whose ``checksum`` is given, a new round builds on the answers so far. So it does on
    those that the audit was given, which are ``audited``. A new round favours each row by its ``weights`` at
    that time.
    """

    def __init__(
        self,
        folder: Path,
        dataset: Dataset,
        texts: Texts | None,
        checksum: str,
        weights: Array,
        audited: Verified | None = None,
        seed: Seed = 0,
    ) -> None:
        self.path, self._plan_path, self.labels = folder / SHEET, folder / PLAN, dataset.labels
        self._dataset, self._texts = with_content(dataset), texts
        self._checksum, self.weights, self._audited, self._seed = checksum, weights, audited, seed
        self._keys: dict[int, str] = {}
        self._csv: dict[Line, bytes] = {}  # each line but for its last cell, which later answers change
        taken = set(map(name_key, self.labels.tags))
        self._unsure = next((word for word in UNSURE if word not in taken), "")
        about = ["row", "id", *["text"] * (texts is not None), "true_tags"]
        header = [*about, *answer_headers(self.labels.tags), "key", *PLAN_COLUMNS]
        self._header = "\ufeff".encode() + _csv_line(header)
        self.lines: Lines = {}
        self._planned: PlannedLines
        self._open()

    @property
    def plan(self) -> ReviewPlan:
        return self._planned.plan

    @property
    def content(self) -> bytes:
        """The file as it is."""
        return self._content(self.lines)

    def answered(self, as_suspects: bool) -> list[Line]:
        """The suspects' lines or all others, in the order in which they were first answered."""
        return [line for line in self.lines.values() if (line.kind == Kind.SUSPECT) == as_suspects]

    @property
    def n_planned(self) -> int:
        """The lines of this round."""
        return sum(line.kind == Kind.PLANNED for line in self.lines.values())

    def line(self, row: int, as_suspect: bool) -> Line | None:
        """A suspect that the sample has answered too has that answer."""
        drawn = self.lines.get((Kind.PLANNED, row)) or self.lines.get((Kind.EARLIER, row))
        own = self.lines.get((Kind.SUSPECT, row)) if as_suspect else drawn
        return own if own is None or drawn is None or drawn.is_unsure else replace(own, answer=drawn.answer)

    def set(self, row: int, as_suspect: bool, answer: States | None) -> None:
        """Write a row's answer to disk, or take it back. After an OSError, nothing has changed."""
        lines, line, planned = dict(self.lines), self.line(row, as_suspect), self._planned
        if line is None:
            draw = Draw(planned.round, Kind.SUSPECT, row) if as_suspect else planned.planned(self.n_planned)
            assert (draw.row, answer is None) == (row, False)
            line = Line(draw=draw, row=row)
        if answer is None and (
            as_suspect or (line.kind == Kind.PLANNED and row == self.answered(False)[-1].row)
        ):
            del lines[line.kind, row]
        else:  # a sample has no gaps, so an answer that is taken back leaves an unsure row
            answer = np.full(self.labels.shape[1], UNKNOWN, dtype=np.uint8) if answer is None else answer
            lines[line.kind, row] = replace(line, answer=answer)
            if as_suspect and (drawn := self.line(row, False)) and (answer != UNKNOWN).any():
                lines[drawn.kind, row] = replace(drawn, answer=answer)  # the newest answer counts
        self._save(lines)

    def next_round(self) -> None:
        """Draw the coming rows by today's ``weights``, if this round has had its turn."""
        plan, n_planned = self.plan, self.n_planned
        n_added = len(plan.added_rows)  # they get as large a share checked as the others have
        due = n_added * plan.earlier_sample / max(plan.n_rows - n_added, 1)
        if n_planned < max(ROUND_ROWS, due) or n_planned == len(plan.rows):
            return
        lines, planned = list(self.lines.values()), self._planned
        plan = replace(plan_of(lines, plan.n_rows, SHEET), later_rows=plan.later_rows)
        blind = {line.row for line in self.answered(False)}
        cells = answered_cells(
            (ln for ln in lines if ln.kind != Kind.SUSPECT or ln.row not in blind), self.labels
        )
        if (
            cells.known[plan.rows[-ROUND_ROWS:]].any(axis=1).mean() < MOSTLY_ANSWERED
            or self.answered(False)[-1].is_unsure
        ):
            return  # a round that ends in gaps would be taken to have stopped sooner
        try:
            new = {(line.kind, line.row): line for line in self._new_round(Verified(cells, plan))}
            kept = [(Kind.EARLIER, line.row) for line in self.answered(False)]
            suspects = {
                key: replace(line, draw=Draw(self._planned.round, Kind.SUSPECT, line.row))
                for key, line in self.lines.items()
                if key[0] == Kind.SUSPECT
            }
            self._save({key: new[key] for key in kept if key in new} | new | suspects)
        except OSError:  # the answer itself is on disk
            self._planned = planned

    def refresh(self) -> bool:
        """Read the sheet again if another program has written it, and say whether one has."""
        if has_changed := self.path.exists() and self._stamp() != self._saved:
            self._open()
        return has_changed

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
        # A damaged archive can raise nearly anything, and a new round is all that it costs.
        with suppress(Exception), np.load(self._plan_path) as kept:
            whole = replace(plan, rows=kept["rows"], weights=kept["weights"], thresholds=kept["thresholds"])
            planned = PlannedLines(whole, self._as_drawn)
            is_same = planned.round.plan == round.plan and np.array_equal(whole.rows[: len(drawn)], plan.rows)
            is_same &= whole.rows.shape == whole.weights.shape == whole.thresholds.shape
            is_same &= bool((np.bincount(whole.rows, minlength=plan.n_rows) <= np.ones(plan.n_rows)).all())
            if is_same and str(kept["data"]) == self._checksum:
                self._planned, planned.round = planned, round
                # Lines keep their places, except that a sorted sheet's planned lines get their order back.
                in_order = map({line.row: line for line in drawn}.__getitem__, plan.rows.tolist())
                return [next(in_order) if line.kind == Kind.PLANNED else line for line in lines]
        return None

    def _new_round(self, verified: Verified) -> list[Line]:
        plan = draw_plan(self.weights, verified.cells, verified.sampling, None, self._seed)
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
