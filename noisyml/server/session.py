"""One review of an audit: which row comes next, and what an answer, an update or a fix does."""

import threading
import warnings
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import count, islice
from pathlib import Path
from typing import TypedDict

import numpy as np

from noisyml._base.messages import Option, Terms, message_of, note, refusal, spell
from noisyml.diagnostics.given_labels import read_labels
from noisyml.diagnostics.suspects import Suspects
from noisyml.features.pictures import thumbnail
from noisyml.labels.names import name_some
from noisyml.review.apply import apply_fixes
from noisyml.review.live_sheet import SHEET, LiveSheet
from noisyml.review.progress import NEXT_ROWS, Meter
from noisyml.review.sheets.draws import Kind
from noisyml.review.sheets.rows import OFF, ON, UNKNOWN, States, states_of
from noisyml.server.cards import ROWS_AHEAD, Cards, Json
from noisyml.storage.audit_file import Audit, load_audit
from noisyml.workflows.audit import reopen, update_audit
from noisyml.workflows.audit_result import REPORT

MODES = {"measure": Kind.PLANNED, "suspects": Kind.SUSPECT}
LEAST_SUSPECT = 0.1  # a judgement: the chance of a wrong label below which a row is not worth a look
PICTURE_SIZE = 1280  # pixels on the longer side


class Answer(TypedDict):
    """Tags by their positions. All others are off."""

    on: list[int]
    unsure: list[int]


class ConflictError(Exception):
    """The row has another answer than the tab thinks, or is not the next one. ``view`` is how it stands."""

    def __init__(self, view: Json) -> None:
        super().__init__()
        self.view = view


class Review:
    """The review of the audit in ``folder``. Any thread may call its methods."""

    def __init__(self, folder: Path, cleanup: ExitStack, seed: int = 0) -> None:
        audit = load_audit(folder)
        self.folder = folder = folder if folder.is_dir() else folder.parent
        try:
            self._inputs = inputs = reopen(audit, _audited_answers(audit, folder / SHEET))
        except ValueError as error:
            if (folder / SHEET).exists() and audit.data_has_changed():
                keep = Option("verified", str(folder / SHEET))
                raise refusal(message_of(error), " Keep your answers with ", keep, ".") from None
            raise
        self._labels, self._estimate = inputs.dataset.labels, audit.estimate
        audited = inputs.verified
        if audited is not None and audit.estimate.unlike_random:
            audited = replace(audited, sampling="selected")
        self._sheet = LiveSheet(
            folder, inputs.dataset, inputs.texts, audit.checksum, audit.estimate, audited, seed
        )
        self._cards = Cards(inputs, self._sheet.prepare, cleanup)
        self._opinion = Suspects.of(audit.estimate, read_labels(audit.estimate, None))
        self._doubts = doubts = self._opinion.doubts()
        self._suspects = np.argsort(-doubts, kind="stable")[: np.sum(doubts >= LEAST_SUSPECT)].tolist()
        self._meter = Meter(audit.estimate, self._sheet.fixed_rows)
        self._lock, self._job = threading.RLock(), threading.Lock()
        for mode in MODES:
            self.view(mode)

    def about(self) -> Json:
        """What the page needs once."""
        estimate, has_votes = self._estimate, self._inputs.dataset.votes is not None
        is_bounded = estimate.measured_errors is not None and not estimate.n_uncovered
        return {
            "name": self._inputs.request.data.name,
            "sheet": str(self._sheet.path),
            "tags": list(map(str, self._labels.tags)),
            "groups": estimate.exclusive_groups,
            "is_one_class": estimate.is_one_class,
            "has_votes": has_votes,
            "level": estimate.level,
            "next_rows": NEXT_ROWS,
            # Of votes on tags, the audit counts those of every annotator, and the page the majority's.
            "audit_range": estimate.errors[1:]
            if is_bounded and (estimate.is_one_class or not has_votes)
            else None,
        }

    def view(self, mode: str, place: int | None = None) -> Json:
        """The row at this place among a mode's, or else the first without an answer. The end has no card."""
        with self._lock:
            self._sheet.refresh()
            done = self._sheet.of_kind(MODES[mode])
            place = len(done) if place is None else min(max(place, 0), len(done))
            coming, n_left = self._coming(MODES[mode], len(done))
            self._cards.prepare(coming)
            rows = [line.row for line in done[place : place + 2]] + coming
            return {
                "place": place,
                "n_done": len(done),
                "n_left": n_left,
                "card": self._cards[rows[0]] if rows else None,
                "answer": _as_answer(done[place].answer) if place < len(done) else None,
                "hints": self.hints(rows[0]) if rows and mode == "suspects" else None,
                "next_picture": rows[1] if rows[1:] and self._inputs.dataset.image_column else None,
            }

    def hints(self, row: int) -> Json:
        """What a reviewer who is measuring must not see before answering."""
        # The estimate settles tied votes, and the data shows what the estimate passed over as unknown.
        judged, written = (states_of(one, row) for one in (self._opinion.labels, self._labels))
        return {
            "given": _as_answer(np.where(judged == UNKNOWN, written, judged)),
            "suggested": self._opinion.likeliest_tags(row),
            "doubt": float(self._doubts[row]),
        }

    def answer(self, mode: str, row: int, answer: Answer | None, replaces: Answer | None) -> Json:
        """Save an answer in place of the one that it ``replaces``, and return the next row.

        No answer takes the row's back, and returns that row.
        """
        kind, new, old = MODES[mode], self._as_states(answer), self._as_states(replaces)
        if new is not None:
            self._check(new)
        with self._lock:
            self._sheet.refresh()
            done = [line.row for line in self._sheet.of_kind(kind)]
            line = self._sheet.lines.get((kind, row))
            place, saved = (len(done), None) if line is None else (done.index(row), line.answer)
            if not _is_same(saved, new):  # else it is a second try, after the first one's reply was lost
                is_next = line is None and self._coming(kind, len(done))[0][:1] == [row]
                if not (_is_same(saved, old) and (line is not None or is_next)):
                    raise ConflictError(self.view(mode, place))
                if new is None and kind == Kind.PLANNED and place < len(done) - 1:
                    new = np.full(self._labels.shape[1], UNKNOWN, dtype=np.uint8)  # a sample has no gaps
                self._sheet.set(kind, row, new)
            return self.view(mode, place + (answer is not None))

    def is_answered(self, mode: str, row: int) -> bool:
        """An unsure row is not: the reviewer may come back to it."""
        line = self._sheet.lines.get((MODES[mode], row))
        return line is not None and not line.is_unsure

    def progress(self) -> Json:
        """The counts and intervals. Answers are taken meanwhile."""
        with self._lock:
            lines, (sample, plan) = list(self._sheet.lines.values()), self._sheet.sample()
        return asdict(self._meter.measure(lines, sample, plan))

    def picture(self, row: int) -> bytes:
        """The row's picture, encoded anew, so that no other kind of file can leave through its path."""
        path = self._cards.picture(row) if row < self._labels.shape[0] else None
        if path is None:
            raise ValueError("This row has no picture.")
        return thumbnail(path, PICTURE_SIZE)

    def update_report(self) -> str:
        """Write the audit's files again with the answers, and say what they now show."""
        with self._job:
            result = update_audit(self.folder, self._answered_sheet())
        return f"Updated {self.folder / REPORT}. {result.estimate.headline()}"

    def write_corrected(self) -> str:
        """Write the data with all answers into a file that does not exist yet, and say which."""
        data, reading = self._inputs.request.data, self._inputs.request.reading
        # Paths of pictures start from their table, so its copy must lie beside it.
        home = data.parent if self._inputs.dataset.image_column else self.folder
        options = {name: str(value) if isinstance(value, Path) else value for name, value in reading.items()}
        with self._job:
            names = (f"corrected_{f'{number}_' * (number > 1)}{data.name}" for number in count(1))
            out = next(home / name for name in names if not (home / name).exists())
            with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
                counts = apply_fixes(data, self._answered_sheet(), out, options)
        done = (
            f"Wrote {out}: added {counts['tags_added']:,} and removed {counts['tags_removed']:,} tags in "
            f"{counts['rows_changed']:,} rows."
        )
        return " ".join([done, *(spell(message_of(one.message), Terms.FLAGS) for one in notes)])

    def _answered_sheet(self) -> Path:
        with self._lock:
            if all(line.is_unsure for line in self._sheet.lines.values()):
                raise ValueError("No row has an answer yet.")
        return self._sheet.path

    def _coming(self, kind: Kind, n_done: int) -> tuple[list[int], int]:
        """The next rows without an answer, and the number of all such rows."""
        if kind == Kind.PLANNED:
            rows = self._sheet.plan.rows[n_done:]
            return rows[:ROWS_AHEAD].tolist(), len(rows)
        seen = {row for _, row in self._sheet.lines}
        coming = list(islice((row for row in self._suspects if row not in seen), ROWS_AHEAD))
        return coming, len(self._suspects) - len(seen.intersection(self._suspects))

    def _as_states(self, answer: Answer | None) -> States | None:
        if answer is None:
            return None
        states = np.full(self._labels.shape[1], OFF, dtype=np.uint8)
        for name, state in (("on", ON), ("unsure", UNKNOWN)):
            tags = answer.get(name) if isinstance(answer, dict) else None
            if not isinstance(tags, list) or not all(type(t) is int and 0 <= t < len(states) for t in tags):
                raise ValueError("An answer lists the positions of its tags under 'on' and 'unsure'.")
            states[tags] = state
        return states

    def _check(self, states: States) -> None:
        for group in self._estimate.exclusive_groups:
            if len(on := [self._labels.tags[tag] for tag in group if states[tag] == ON]) > 1:
                raise ValueError(f"The tags {name_some(on)} exclude each other. Keep one.")
        is_settled = ON in states and UNKNOWN not in states
        if self._estimate.is_one_class and not (is_settled or (states == UNKNOWN).all()):
            raise ValueError("Pick one class, or mark the row as unsure.")


def _audited_answers(audit: Audit, sheet: Path) -> Path | None:
    """The file that the audit was given as --verified, unless that is the review's own."""
    path: Path | None = audit.options.get("verified")
    if path is None or path.resolve() == sheet.resolve():
        return None
    if not path.exists():
        note(f"The audit's answers are no longer at {path}. The review goes on without them.")
        return None
    return path


def _as_answer(states: States) -> Answer:
    return Answer(on=np.flatnonzero(states == ON).tolist(), unsure=np.flatnonzero(states == UNKNOWN).tolist())


def _is_same(one: States | None, other: States | None) -> bool:
    return one is other if one is None or other is None else np.array_equal(one, other)
