"""A reviewer's answers in the form that estimates and learners take them."""

from dataclasses import dataclass, replace

import numpy as np

from noisyml._base.messages import note
from noisyml.labels import Labels, ReviewPlan, as_labels
from noisyml.labels.plan import Sampling, sampling_weights
from noisyml.review.sheets.answers import Answers
from noisyml.review.sheets.draws import ON, ORDER, UNKNOWN, States, states_of, totals_checksum
from noisyml.review.sheets.planned import newest_round, plan_of
from noisyml.review.sheets.rows import Positions


@dataclass(frozen=True)
class Verified:
    """A reviewer's answers, for ``Y_verified=`` and ``verified_sampling=``.

    Attributes
    ----------
    cells : Labels
        In the shape of the labels, and unknown wherever nothing was checked.
    sampling : {"random", "selected"} or ReviewPlan
        How the rows were drawn. Only a random or planned sample can set a rate.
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


def planned_answers(answers: Answers, labels: Labels) -> Verified:
    """The answers of a planned sheet, with its plan and the labels that it was drawn from."""
    name, cells = answers.table.path.name, answers.as_matrix(labels.shape[0])
    recorded = [(row, *one) for row, one in zip(answers.rows.tolist(), answers.draws, strict=True) if one]
    plan = plan_of({draw: row for row, draw, _ in recorded}, labels.shape[0], name)
    # A drawn row counts by its own line alone: an answer to it as a suspect was not given blind.
    blind = ~answers.is_suspect
    for row in np.intersect1d(answers.rows[blind], answers.rows[~blind]):
        cells[row] = np.fmax.reduce(answers.values[blind & (answers.rows == row)])
    verified = replace(as_labels(cells), tags=labels.tags)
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
    if not (sampled & answered).any():
        return Verified(verified, "selected")
    as_drawn = _as_drawn(labels, {row: states for row, _, states in recorded})
    round = newest_round([draw for _, draw, _ in recorded])
    if round is not None and round.labels != totals_checksum(labels if as_drawn is None else as_drawn):
        note(
            f"Rows that are not in {name} were added, deleted or relabelled since it was drawn. Its sample "
            "measures the data as it was then; to measure it as it is now, check a new one."
        )
    return Verified(verified, plan, as_drawn)


def _as_drawn(labels: Labels, states: dict[int, States]) -> Labels | None:
    """The labels with these rows' states put back, or None if they are the same."""
    rows, then = np.array(list(states)), np.array(list(states.values()))
    if np.array_equal(then, states_of(labels, rows)):
        return None
    values, known = labels.values.copy(), labels.known.copy()
    values[rows], known[rows] = then == ON, then != UNKNOWN
    return replace(labels, values=values, known=known)


def joined(own: Verified, other: Verified) -> Verified:
    """``own``, if it has all of the ``other``'s rows. Else the answers of both, and the larger sample."""
    if np.isin(other.rows, own.rows).all():
        return own
    sizes = [sampling_weights(one.sampling, one.cells).sampled.sum() for one in (own, other)]
    main, rest = (own, other) if sizes[0] >= sizes[1] else (other, own)
    plan = _as_earlier_round(main)
    added = rest.cells.known & (sampling_weights(main.sampling, main.cells).weights == 0)[:, None]
    values = np.where(added, rest.cells.values, main.cells.values)
    return Verified(replace(main.cells, values=values, known=main.cells.known | added), plan, main.as_drawn)


def _as_earlier_round(verified: Verified) -> ReviewPlan:
    """A plan without rows of its own, under which further answers leave these rows' weights alone."""
    weights, sampled = sampling_weights(verified.sampling, verified.cells)
    rows, none = np.flatnonzero(weights), np.zeros(0)
    return ReviewPlan(
        none.astype(np.int64), none, none, len(weights), rows, weights[rows], int(sampled.sum())
    )
