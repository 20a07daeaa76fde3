"""A reviewer's answers in the form that estimates and learners take them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from noisyml._base.messages import note
from noisyml._base.types import PathLike, Texts
from noisyml.estimation import Estimate
from noisyml.labels import Labels, ReviewPlan
from noisyml.labels.plan import Sampling, sampling_weights, uncovered_rows
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import naming
from noisyml.readers.formats.frames import Frame
from noisyml.readers.spreadsheet import read_sheet
from noisyml.review.matching.match import match
from noisyml.review.sheets.columns import FIX_COLUMNS, ORDER, RESERVED
from noisyml.review.sheets.draws import Kind, newest_round, totals_checksum
from noisyml.review.sheets.line import Holds, Line, answered_cells
from noisyml.review.sheets.population import Population
from noisyml.review.sheets.reader import NOTHING_CHECKED, read_lines, what_it_holds
from noisyml.review.sheets.rows import OFF, UNKNOWN, Positions, contradictions, states_of, with_states

# A sheet with at least this many corrections, making up this share of its answers, is no random sample.
_FEWEST_CORRECTIONS, _CORRECTIONS_SHARE = 10, 0.9


@dataclass(frozen=True)
class Verified:
    """A reviewer's answers, for ``Y_verified=`` and ``verified_sampling=``.

    Attributes
    ----------
    cells : Labels
        In the shape of the labels, and unknown wherever nothing was checked.
    sampling : {"random", "selected"} or ReviewPlan
        How the rows were drawn. Only a random or planned sample can set a rate. A random sheet whose data
        has grown since gives a plan, which knows the rows that it does not cover.
    as_drawn : Labels or None, default=None
        If rows of a planned sheet were changed in the data since: all labels, with those rows as they were
        drawn. Pass them as ``Y``, since the sample measures them; see ``after_fixes``.
    """

    cells: Labels
    sampling: Sampling
    as_drawn: Labels | None = None

    @property
    def rows(self) -> Positions:
        """The positions of the rows with at least one answer."""
        return np.flatnonzero(self.cells.known.any(axis=1))


def read_verified(
    path: PathLike | Frame, dataset: Dataset, texts: Texts | None = None, sampling: str = "random"
) -> Verified:
    """Read a filled-in to_check.csv, other checked rows, or the accepted lines of a label_errors.csv.

    Parameters
    ----------
    path : path or frame
        The answers.
    dataset : Dataset
        The data that the file is about, from ``read_dataset``.
    texts : sequence of str, default=None
        Each row's text, to confirm or find the rows by.
    sampling : {"random", "selected"}, default="random"
        How the rows were drawn. A file that is evidently no random sample counts as selected. A planned
        sheet gives its own plan, unless this is "selected".

    Returns
    -------
    Verified
        The answers, and how they were drawn.
    """
    labels = dataset.labels
    expected = [*RESERVED, *FIX_COLUMNS, *map(str, labels.tags[:20]), *dataset.label_columns[:1]]
    table = read_sheet(path, expected)
    with naming(table.path):
        sheet = read_lines(table, what_it_holds(table), dataset)
        if not sheet.lines:
            raise ValueError(NOTHING_CHECKED)
        lines = match(sheet, dataset, texts, may_be_fixed=sheet.holds is Holds.ANSWERS)
        if any(line.draw for line in lines) and sampling != "selected":
            return planned_answers(lines, labels, sheet.name)
        cells = answered_cells(lines, labels)
    reason: str | None = "lists cells that were picked for looking wrong"
    if sheet.holds is Holds.ANSWERS:
        reason = _why_not_random(lines, labels, sheet.name)
    if reason and sampling == "random":
        note(f"{sheet.name} {reason}. Its cells count as true labels, but they set no rate.")
    verified = Verified(cells, "selected" if reason else sampling)
    if verified.sampling == "selected":
        return verified
    later = _later_rows(lines, labels.shape[0], sheet.name)
    if later is None or not len(later):
        return replace(verified, sampling="selected") if later is None else verified
    weights = np.full(len(verified.rows), (labels.shape[0] - len(later)) / len(verified.rows))
    return Verified(cells, _finished_plan(verified.rows, weights, len(weights), labels.shape[0], later))


def _later_rows(lines: list[Line], n_rows: int, name: str) -> Positions | None:
    later = Population(lines, n_rows).later_rows
    if later is None:
        note(
            f"Rows were added since {name} was drawn, and the order has changed, so nothing tells which are "
            "new. Its answers count as true labels, but they set no rate. Add new rows at the end."
        )
    return later


def _finished_plan(
    rows: Positions, weights: NDArray[np.float64], n_sampled: int, n_rows: int, later: Positions
) -> ReviewPlan:
    """A plan without rows of its own, under which further answers leave these rows' weights alone."""
    return ReviewPlan(rows[:0], weights[:0], weights[:0], n_rows, rows, weights, n_sampled, later_rows=later)


def _why_not_random(lines: list[Line], labels: Labels, name: str) -> str | None:
    if n_relabelled := sum(line.is_relabelled for line in lines):
        return f"has {n_relabelled:,} rows whose labels were changed in the data after they were drawn"
    answers = np.array([line.answer for line in lines])
    n_corrections = contradictions(answers, states_of(labels, np.array([line.row for line in lines]))).sum()
    if n_corrections >= max(_FEWEST_CORRECTIONS, _CORRECTIONS_SHARE * np.count_nonzero(answers != UNKNOWN)):
        return "holds almost only corrections, without the labels that were found right"
    if OFF not in answers:
        note(f"{name} has no 0. An empty cell means 'not checked'; write 0 where a tag does not apply.")
    return None


def planned_answers(lines: list[Line], labels: Labels, name: str) -> Verified:
    """The answers of the planned sheet ``name``, with its plan and the labels that it was drawn from."""
    plan = plan_of(lines, labels.shape[0], name)
    # A drawn row counts by its own line alone: an answer to it as a suspect was not given blind.
    blind = {line.row for line in lines if line.kind != Kind.SUSPECT}
    verified = answered_cells((ln for ln in lines if ln.kind != Kind.SUSPECT or ln.row not in blind), labels)
    answered = verified.known.any(axis=1)
    try:
        sampled = sampling_weights(plan, verified).sampled
    except ValueError:
        sampled = np.zeros_like(answered)
    if n_strays := np.count_nonzero((answered & ~sampled)[plan.rows]):
        note(
            f"{name}: {n_strays:,} answers follow a long run of lines without one. They count as true "
            f"labels, but not as a sample. Work in the order of {ORDER}."
        )
    if not (sampled & answered).any() or (later := _later_rows(lines, labels.shape[0], name)) is None:
        return Verified(verified, "selected")
    plan = replace(plan, later_rows=later)
    then = {line.row: line.drawn_labels for line in lines if line.drawn_labels is not None}
    is_same = all(np.array_equal(states, states_of(labels, row)) for row, states in then.items())
    as_drawn = None if is_same else with_states(labels, then)
    round = newest_round(line.draw for line in lines)
    if round is not None and not len(later) and round.labels != totals_checksum(as_drawn or labels):
        note(
            f"Rows that are not in {name} were deleted or relabelled since it was drawn. Its sample "
            "measures the data as it was then; to measure it as it is now, check a new one."
        )
    return Verified(verified, plan, as_drawn)


def plan_of(lines: Sequence[Line], n_rows: int, name: str) -> ReviewPlan:
    """The part of the newest plan that the matched lines of the sheet ``name`` hold."""
    rows = {line.draw: line.row for line in lines if line.draw is not None}
    round = newest_round(rows)
    assert round is not None
    planned, earlier = (
        sorted((d for d in rows if d.kind == kind and d.round == round), key=lambda draw: draw.place)
        for kind in (Kind.PLANNED, Kind.EARLIER)
    )
    gap = next((place for place, draw in enumerate(planned) if draw.place != place), None)
    if gap is not None:
        note(
            f"{name} lacks the line with check_order {gap + 1}, so only the {gap:,} lines before it measure "
            "the rates. To skip a row, leave its line empty."
        )
        planned = planned[:gap]
    is_whole = len(earlier) == round.n_earlier
    if round.earlier_sample and not is_whole:
        note(f"{name} lacks some lines of its earlier rounds, so these rounds no longer measure the rates.")
    return ReviewPlan(
        np.array([rows[draw] for draw in planned], dtype=np.int64),
        np.array([draw.weight for draw in planned]),
        np.array([draw.threshold for draw in planned]),
        n_rows,
        np.array([rows[draw] for draw in earlier], dtype=np.int64),
        np.array([draw.weight for draw in earlier]),
        round.earlier_sample * is_whole,
        Population(lines, n_rows).outside(*round.earlier_span)
        if any(round.earlier_span)
        else np.zeros(0, np.int64),
    )


def after_fixes(estimate: Estimate, labels: Labels) -> Estimate:
    """Turn an estimate from ``Verified.as_drawn`` into one of the labels as they are now.

    Parameters
    ----------
    estimate : Estimate
        From the labels as they were drawn, and the answers.
    labels : Labels
        The same rows' labels today.

    Returns
    -------
    Estimate
        With the same rates. Its ``errors`` and its label errors leave out what was fixed.
    """
    return estimate.after_fixes(labels)


def joined(own: Verified, other: Verified) -> Verified:
    """``own``, if it has all of the ``other``'s rows. Else the answers of both, and the larger sample."""
    if np.isin(other.rows, own.rows).all():
        return own
    sizes = [sampling_weights(one.sampling, one.cells).sampled.sum() for one in (own, other)]
    main, rest = (own, other) if sizes[0] >= sizes[1] else (other, own)
    weights, sampled = sampling_weights(main.sampling, main.cells)
    rows, later = np.flatnonzero(weights), np.flatnonzero(uncovered_rows(main.sampling, main.cells))
    plan = _finished_plan(rows, weights[rows], int(sampled.sum()), len(weights), later)
    added = rest.cells.known & (weights == 0)[:, None]
    values = np.where(added, rest.cells.values, main.cells.values)
    return Verified(replace(main.cells, values=values, known=main.cells.known | added), plan, main.as_drawn)
