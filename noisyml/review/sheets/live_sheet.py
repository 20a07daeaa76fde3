"""A planned sheet that grows one answer at a time, and is whole on disk after each."""

import csv
import io
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from noisyml._base.files import numbered_names, write_whole
from noisyml._base.messages import note
from noisyml._base.types import Seed
from noisyml.estimation import ClassEstimate, NoiseEstimate
from noisyml.labels import Labels, ReviewPlan
from noisyml.labels.names import name_key
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import naming
from noisyml.readers.spreadsheet import escape, read_sheet
from noisyml.review.data_file import data_rows
from noisyml.review.sheets.answers import RESERVED, UNSURE, Answers, read_answer_sheet, tag_headers
from noisyml.review.sheets.draws import (
    DRAWN_AS,
    INCLUSION,
    ON,
    ORDER,
    UNKNOWN,
    Draw,
    DrawCode,
    Kind,
    States,
    states_of,
)
from noisyml.review.sheets.keys import row_keys
from noisyml.review.sheets.planned import (
    earlier_draws,
    inclusion_cells,
    newest_round,
    plan_of,
    plan_rows,
    planned_draw,
    round_of,
)
from noisyml.review.sheets.rows import LONGEST_TEXT, Texts
from noisyml.review.verified import Verified, joined, planned_answers

SHEET, PLAN, EARLIER_SHEET = "review.csv", "review-plan.npz", "review_earlier.csv"
_MARKS = np.array(["0", "1", ""], dtype=object)  # for OFF, ON and UNKNOWN


@dataclass(frozen=True, eq=False)
class Line:
    """One row's answer. ``text`` is its line of CSV but for the last cell, which later answers change."""

    draw: Draw
    answer: States
    text: bytes

    @property
    def is_unsure(self) -> bool:
        return bool((self.answer == UNKNOWN).all())


def cells_of(lines: Iterable[Line], labels: Labels) -> Labels:
    """The lines' answers in the shape of ``labels``. Of two lines for one row, the later counts."""
    values, known = np.zeros(labels.shape, dtype=np.uint8), np.zeros(labels.shape, dtype=bool)
    for line in lines:
        values[line.draw.row], known[line.draw.row] = line.answer == ON, line.answer != UNKNOWN
    return Labels(values, known, labels.tags)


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
        estimate: NoiseEstimate | ClassEstimate,
        audited: Verified | None = None,
        seed: Seed = 0,
    ) -> None:
        self.path, self.labels = folder / SHEET, dataset.labels
        self._dataset, self._texts, self._data = dataset, texts, data_rows(dataset, texts)
        self._checksum, self._estimate, self._audited, self._seed = checksum, estimate, audited, seed
        self._code = DrawCode(self.labels.tags)
        self._keys: dict[int, str] = {}
        taken = set(map(name_key, self.labels.tags))
        self._unsure = next((word for word in UNSURE if word not in taken), "")
        about = ["row", "id", *["text"] * (texts is not None), "true_tags"]
        header = [*about, *tag_headers(self.labels.tags), "key", ORDER, DRAWN_AS, INCLUSION]
        self._header = "\ufeff".encode() + _csv_line(header)
        self.lines: dict[tuple[Kind, int], Line] = {}
        self._open()

    def of_kind(self, kind: Kind) -> list[Line]:
        """These lines, in the order in which they were first answered."""
        return [line for line in self.lines.values() if line.draw.kind == kind]

    def sample(self) -> tuple[list[Line], ReviewPlan]:
        """The lines that are no suspects', and the part of the plan that they cover."""
        lines = [line for line in self.lines.values() if line.draw.kind != Kind.SUSPECT]
        if not lines:
            return lines, self.plan
        return lines, plan_of({line.draw: line.draw.row for line in lines}, self.labels.shape[0], SHEET)

    def set(self, kind: Kind, row: int, answer: States | None) -> None:
        """Write a row's answer to disk, or take it back. After an OSError, nothing has changed."""
        lines, earlier = dict(self.lines), self.lines.get((kind, row))
        if answer is None:
            del lines[kind, row]
        else:
            lines[kind, row] = self._line(
                self._new_draw(kind, row) if earlier is None else earlier.draw, answer
            )
        self._save(lines)

    def refresh(self) -> None:
        """Read the sheet again if another program has written it."""
        if self.path.exists() and self._stamp() != self._saved:
            self._open()

    def prepare(self, rows: Iterable[int]) -> None:
        """Make these rows' keys ahead of their answers. Any thread may call this."""
        rows = [row for row in rows if row not in self._keys]
        self._keys.update(zip(rows, map(str, row_keys(self._data, rows)), strict=True))

    def _new_draw(self, kind: Kind, row: int) -> Draw:
        if kind == Kind.SUSPECT:
            return Draw(self._round, kind, row)
        draw = planned_draw(self.plan, self._round, len(self.of_kind(kind)))
        assert draw.row == row
        return draw

    def _line(self, draw: Draw, answer: States) -> Line:
        row = draw.row
        if row not in self._keys:
            self.prepare([row])
        cells = [
            *(row, self.labels.row_ids[row]),
            *([] if self._texts is None else [self._texts[row][:LONGEST_TEXT]]),
            self._unsure if (answer == UNKNOWN).all() else "",
            *_MARKS[answer],
            self._keys[row],
            draw.place + 1 if draw.kind == Kind.PLANNED else "",
            *self._code.pack([draw], states_of(self.as_drawn, np.array([row]))),
        ]
        return Line(draw, answer, _csv_line(cells))

    def _content(self, lines: dict[tuple[Kind, int], Line]) -> bytes:
        pairs = zip(lines.values(), inclusion_cells([line.draw for line in lines.values()]), strict=True)
        return b"\r\n".join([self._header, *(line.text + b"," + cell.encode() for line, cell in pairs), b""])

    def _save(self, lines: dict[tuple[Kind, int], Line]) -> None:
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
        own, answers = Verified(cells_of([], self.labels), "selected"), None
        if self.path.exists():
            table = read_sheet(self.path, RESERVED)
            with naming(self.path):
                answers = read_answer_sheet(table, self._dataset, self._data, every_line=True)
                if not any(answers.draws):
                    raise ValueError("It was not written by 'noisyml review'. Give it another name.")
                own = planned_answers(answers, self.labels)
        verified = own if self._audited is None else joined(own, self._audited)
        self.as_drawn = verified.as_drawn or self.labels
        lines = self._resumed(answers) if answers is not None and verified is own else None
        lines = self._new_round(verified) if lines is None else lines
        by_row = {(line.draw.kind, line.draw.row): line for line in lines}
        if self.path.exists() and self.path.read_bytes() != self._content(by_row):
            *_, free = numbered_names(self.path.with_name(EARLIER_SHEET))
            shutil.copy2(self.path, free)
            note(f"{SHEET} was written anew with all its answers. As it was, it is kept as {free.name}.")
        self._save(by_row)

    def _resumed(self, answers: Answers) -> list[Line] | None:
        """The sheet's lines, if they are the first part of the plan that lies beside it."""
        draws = [one[0] for one in answers.draws if one is not None]
        round = newest_round(draws)
        if round is None or [(d.round, d.row) for d in draws] != [(round, row) for row in answers.rows]:
            return None
        plan = plan_of({draw: draw.row for draw in draws}, self.labels.shape[0], SHEET)
        n_drawn = sum(draw.kind == Kind.PLANNED for draw in draws)
        with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(self._plan_path) as kept:
            whole = replace(plan, rows=kept["rows"], weights=kept["weights"], thresholds=kept["thresholds"])
            is_same = str(kept["data"]) == self._checksum and np.array_equal(whole.rows[:n_drawn], plan.rows)
            if is_same and round_of(whole, self.as_drawn).plan == round.plan:
                self.plan, self._round = whole, round
                self.prepare(answers.rows.tolist())
                pairs = list(zip(draws, _states(answers), strict=True))
                # Lines keep their places, except that a sorted sheet's planned lines get their order back.
                in_order = iter(
                    sorted((p for p in pairs if p[0].kind == Kind.PLANNED), key=lambda p: p[0].place)
                )
                return [self._line(*(next(in_order) if p[0].kind == Kind.PLANNED else p)) for p in pairs]
        return None

    def _new_round(self, verified: Verified) -> list[Line]:
        self.plan = plan = plan_rows(
            self._estimate, self.labels, verified.cells, verified.sampling, self._seed
        )
        self._round = round_of(plan, self.as_drawn)
        file = io.BytesIO()
        np.savez(file, rows=plan.rows, weights=plan.weights, thresholds=plan.thresholds, data=self._checksum)
        write_whole(self._plan_path, file.getvalue())
        picked = np.setdiff1d(verified.rows, plan.earlier_rows).tolist()
        draws = earlier_draws(plan, self._round) + [Draw(self._round, Kind.SUSPECT, row) for row in picked]
        self.prepare(draw.row for draw in draws)
        return [self._line(draw, states_of(verified.cells, draw.row)) for draw in draws]

    @property
    def _plan_path(self) -> Path:
        return self.path.with_name(PLAN)


def _states(answers: Answers) -> States:
    return np.nan_to_num(answers.values, nan=UNKNOWN).astype(np.uint8)


def _csv_line(cells: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(map(escape, cells))
    return text.getvalue().removesuffix("\r\n").encode(errors="replace")
