"""One review of an audit: which row comes next, and what an answer, an update or a fix does."""

import threading
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypedDict

import numpy as np

from noisyml._base.folders import in_review
from noisyml._base.messages import Option, Terms, message_of, note, refusal, spell
from noisyml.diagnostics.slices.cells import Cells
from noisyml.features.pictures import thumbnail
from noisyml.labels.names import name_some
from noisyml.review.live_sheet import SHEET, LiveSheet
from noisyml.review.progress import NEXT_ROWS, Outlook
from noisyml.review.sheets.draws import Kind
from noisyml.review.sheets.line import answered_cells, answers_by_row
from noisyml.review.sheets.rows import OFF, ON, UNKNOWN, States, states_of
from noisyml.server.cards import ROWS_AHEAD, Cards, Json
from noisyml.server.corrected import can_be_fixed, write_fixed_copy, write_label_table
from noisyml.server.learning import Fitter, FitterProcess, outlook_with, updated_headline
from noisyml.storage.audit_file import Audit, load_audit
from noisyml.workflows.audit_result import REPORT
from noisyml.workflows.reopen import reopen

MEASURE, SUSPECTS = MODES = ("measure", "suspects")
LEAST_SUSPECT = 0.1  # a judgement: the chance of a wrong label below which a row is not worth a look
PICTURE_SIZE = 1280  # pixels on the longer side
ANSWERS_PER_FIT, PAUSE = 5, 1.5  # the model is fitted after so many answers, or so many seconds without one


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
    """The review of the audit in ``folder``. Any thread may call its methods.

    It learns from the answers when ``learn`` is called, and ``in_background`` it sees to that itself.
    """

    def __init__(self, folder: Path, cleanup: ExitStack, seed: int = 0, in_background: bool = False) -> None:
        audit = load_audit(folder)
        self.folder = folder = folder if folder.is_dir() else folder.parent
        cleanup.enter_context(in_review(folder))
        try:
            self._inputs = inputs = reopen(audit, _audited_answers(audit, folder / SHEET))
        except ValueError as error:
            if (folder / SHEET).exists() and audit.data_has_changed():
                raise refusal(
                    message_of(error), " With the same ", Option("out"), ", it keeps your answers."
                ) from None
            raise
        dataset, audited = inputs.dataset, inputs.verified
        self._labels, self._estimate, self._cells = (
            dataset.labels,
            audit.estimate,
            Cells(audit.estimate, dataset.votes),
        )
        if audited is not None and audit.estimate.unlike_random:
            audited = replace(audited, sampling="selected")
        outlook = Outlook.of(audit.estimate, dataset.votes, dataset.by)
        self._sheet = LiveSheet(folder, dataset, inputs.texts, audit.checksum, outlook.weights, audited, seed)
        self._cards = Cards(inputs, self._sheet.prepare, cleanup)
        self._lock, self._job = threading.RLock(), threading.Lock()
        self._fitter = FitterProcess(folder, cleanup) if in_background else Fitter(folder)
        self._changed, self._problem = threading.Condition(self._lock), ""
        self._n_unlearned, self._audit_outlook = ANSWERS_PER_FIT * self._has_answers, outlook
        self._shown_suspect: list[int] = []
        self._follow(replace(outlook, figures=outlook.figures | {"errors": None, "rates": []}))
        for mode in MODES:
            self._cards.prepare(self._coming(mode)[0])
        if in_background:
            threading.Thread(target=self._keep_learning, daemon=True).start()

    def about(self) -> Json:
        """What the page needs once."""
        estimate = self._estimate
        return {
            "name": self._inputs.request.data.name,
            "sheet": str(self._sheet.path),
            "tags": list(map(str, self._labels.tags)),
            "groups": self._groups,
            "is_one_class": estimate.is_one_class,
            "has_votes": self._inputs.dataset.votes is not None,
            "level": estimate.level,
            "next_rows": NEXT_ROWS,
        }

    def view(self, mode: str, place: int | None = None) -> Json:
        """The row at this place among a mode's, or else the first without an answer. The end has no card."""
        with self._lock:
            self._refresh()
            done = self._sheet.answered(mode == SUSPECTS)
            place = len(done) if place is None else min(max(place, 0), len(done))
            coming, n_left = self._coming(mode)
            self._cards.prepare(coming)
            rows = [line.row for line in done[place : place + 2]] + coming
            line = self._sheet.line(rows[0], mode == SUSPECTS) if place < len(done) else None
            if mode == SUSPECTS and coming:
                self._shown_suspect = coming[:1]
            return {
                "place": place,
                "n_done": len(done),
                "n_left": n_left,
                "card": self._cards[rows[0]] if rows else None,
                "answer": line and _as_answer(line.answer),
                "hints": self.hints(rows[0]) if rows and mode == SUSPECTS else None,
                "next_picture": rows[1] if rows[1:] and self._inputs.dataset.image_column else None,
            }

    def hints(self, row: int) -> Json:
        """What a reviewer who is measuring must not see before answering."""
        # The estimate settles tied votes, and the data shows what the estimate passed over as unknown.
        judged, written = (
            states_of(one, row)[: self._labels.shape[1]] for one in (self._cells.labels, self._labels)
        )
        lack = None
        if self._estimate.is_one_class and ON not in written:
            lack = "majority" if ON in judged else "class"
        return {
            "given": _as_answer(np.where(judged == UNKNOWN, written, judged)),
            "lacks": lack,
            "suggested": self._outlook.suggested[[row]].indices.tolist(),
            "doubt": float(self._outlook.doubts[row]),
        }

    def answer(self, mode: str, row: int, answer: Answer | None, replaces: Answer | None) -> Json:
        """Save an answer in place of the one that it ``replaces``, and return the next row.

        No answer takes the row's back, and returns that row.
        """
        as_suspect, new, old = mode == SUSPECTS, self._as_states(answer), self._as_states(replaces)
        if new is not None:
            self._check(new)
        with self._lock:
            self._refresh()
            done, line = (
                [line.row for line in self._sheet.answered(as_suspect)],
                self._sheet.line(row, as_suspect),
            )
            place, saved = (len(done), None) if line is None else (done.index(row), line.answer)
            if not _is_same(saved, new):  # else it is a second try, after the first one's reply was lost
                is_next = row < self._labels.shape[0] if as_suspect else self._coming(mode)[0][:1] == [row]
                if not (_is_same(saved, old) and (line is not None or is_next)):
                    raise ConflictError(self.view(mode, place))
                self._sheet.set(row, as_suspect, new)
                self._note_answers(1)
                if as_suspect and new is None:
                    self._shown_suspect = [row]
                elif line is None and not as_suspect and self._outlook.figures["errors"]:
                    self._sheet.next_round()
            return self.view(mode, place + (answer is not None))

    def is_answered(self, mode: str, row: int) -> bool:
        """An unsure row is not: the reviewer may come back to it."""
        line = self._sheet.line(row, mode == SUSPECTS)
        return line is not None and not line.is_unsure

    def learn(self) -> None:
        """Fit the model of the truth to the answers so far. More are taken meanwhile."""
        with self._lock:
            n_answers, sheet = self._n_unlearned, self._sheet.content if self._has_answers else None
        try:
            outlook = self._audit_outlook if sheet is None else self._fitter.run(outlook_with, sheet)
            problem = ""
        except (ValueError, OSError) as error:
            outlook, problem = self._outlook, spell(message_of(error), Terms.FLAGS)
        self._follow(outlook)
        with self._lock:
            self._n_unlearned, self._problem = self._n_unlearned - n_answers, problem

    def progress(self) -> Json:
        """The counts, and the figures of the last fit."""
        with self._lock:
            lines, state = list(self._sheet.lines.values()), {"is_fitting": self._n_unlearned > 0}
            figures = self._outlook.figures | state | {"problem": self._problem}
        answered = [line for line in lines if not line.is_unsure]
        answers, draws = answers_by_row(answered), [line.draw for line in answered if line.draw is not None]
        rows = np.array(sorted(answers), dtype=np.intp)
        true = np.zeros((len(rows), len(self._estimate.tags)), dtype=np.uint8)
        true[:, : self._labels.shape[1]] = np.reshape(
            [answers[row] for row in rows], (-1, self._labels.shape[1])
        )
        wrong = self._cells.whole.where(rows).wrong(true == ON) * (true != UNKNOWN)
        return figures | {
            "n_measured": sum(draw.kind != Kind.SUSPECT for draw in draws),
            "n_suspects": sum(draw.kind == Kind.SUSPECT for draw in draws),
            "n_unsure": len(lines) - len(answered),
            "n_wrong_rows": int(wrong.any(axis=1).sum()),
            "n_wrong_labels": round(float(wrong.sum())),
        }

    def picture(self, row: int) -> bytes:
        """The row's picture, encoded anew, so that no other kind of file can leave through its path."""
        path = self._cards.picture(row) if row < self._labels.shape[0] else None
        if path is None:
            raise ValueError("This row has no picture.")
        return thumbnail(path, PICTURE_SIZE)

    def update_report(self) -> str:
        """Write the audit's files again with the answers, and say what they now show."""
        headline = self._fitter.run(updated_headline, self._answered_sheet())
        return f"Updated {self.folder / REPORT}. {headline}"

    def write_corrected(self) -> str:
        """Write the data with all answers, or a table of its labels, into a new file, and say which."""
        with self._job:
            sheet, n_tags = self._answered_sheet(), self._labels.shape[1]
            if can_be_fixed(self._inputs):
                return write_fixed_copy(self._inputs, sheet)
            with self._lock:
                answers = answered_cells(list(self._sheet.lines.values()), self._labels)
            has_votes = self._inputs.dataset.votes is not None
            unchecked = self._outlook.suggested.toarray()[:, :n_tags] if has_votes else self._labels.values
            return write_label_table(
                self._inputs, unchecked, answers, self._estimate.is_one_class, self.folder
            )

    @property
    def _has_answers(self) -> bool:
        return not all(line.is_unsure for line in self._sheet.lines.values())

    @property
    def _groups(self) -> list[list[int]]:
        """Those that were only found do not bind the reviewer."""
        return [] if self._estimate.has_found_groups else self._estimate.exclusive_groups

    def _answered_sheet(self) -> Path:
        with self._lock:
            if not self._has_answers:
                raise ValueError("No row has an answer yet.")
        return self._sheet.path

    def _refresh(self) -> None:
        if self._sheet.refresh():
            self._note_answers(ANSWERS_PER_FIT)

    def _note_answers(self, count: int) -> None:
        self._n_unlearned += count
        self._changed.notify_all()

    def _keep_learning(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._n_unlearned)
                while self._n_unlearned < ANSWERS_PER_FIT and self._changed.wait(PAUSE):
                    pass
            self.learn()

    def _follow(self, outlook: Outlook) -> None:
        doubts = outlook.doubts
        suspects = np.argsort(-doubts, kind="stable")[: np.sum(doubts >= LEAST_SUSPECT)].tolist()
        with self._lock:
            self._outlook, self._suspects, self._sheet.weights = outlook, suspects, outlook.weights

    def _coming(self, mode: str) -> tuple[list[int], int]:
        """The next rows without an answer, and the number of all such rows. A suspect in view stays first."""
        if mode == MEASURE:
            rows = self._sheet.plan.rows[self._sheet.n_planned :]
            return rows[:ROWS_AHEAD].tolist(), len(rows)
        seen = {row for _, row in self._sheet.lines}
        first = [row for row in self._shown_suspect if row not in seen]
        seen.update(first)
        coming = list(islice((row for row in self._suspects if row not in seen), ROWS_AHEAD))
        return first + coming, len(first) + len(self._suspects) - len(seen.intersection(self._suspects))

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
        for group in self._groups:
            if (
                len(on := [self._labels.tags[tag] for tag in np.flatnonzero(states == ON) if tag in group])
                > 1
            ):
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
