"""Between a ``ReviewPlan`` and the lines of a sheet: each line records its part of the plan."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from noisyml._base.messages import note
from noisyml._base.types import Seed
from noisyml.estimation import ClassEstimate, NoiseEstimate
from noisyml.labels import Labels, ReviewPlan
from noisyml.labels.classes import UNKNOWN as NO_CLASS
from noisyml.labels.plan import Sampling, sampling_weights
from noisyml.review.plan import plan_review
from noisyml.review.sheets.draws import Draw, Kind, Round, totals_checksum


def plan_rows(
    estimate: NoiseEstimate | ClassEstimate, labels: Labels, cells: Labels, sampling: Sampling, seed: Seed
) -> ReviewPlan:
    """``plan_review`` for the rows that ``cells`` leaves open, whichever answers the estimate was given."""
    if isinstance(estimate, NoiseEstimate):
        if estimate.verified is not None or cells.known.any():
            estimate = replace(
                estimate, learned=estimate.posterior, verified=cells, verified_sampling=sampling
            )
        return plan_review(estimate, estimate.labels or labels, random_state=seed)
    stands_for, sampled = sampling_weights(sampling, cells)
    checked = replace(estimate, verified=np.where(stands_for > 0, 0, NO_CLASS))  # any class closes a row
    plan = plan_review(checked, estimate.labels, random_state=seed)
    return replace(plan, earlier_weights=stands_for[plan.earlier_rows], earlier_sample=int(sampled.sum()))


def round_of(plan: ReviewPlan, labels: Labels) -> Round:
    """What the plan's lines share. ``labels`` are those that its sample measures."""
    first = (part[:1].tobytes() for part in (plan.rows, plan.weights, plan.thresholds))
    name = zlib.crc32(b"".join([*first, plan.earlier_weights.tobytes()]))
    return Round(name, totals_checksum(labels), len(plan.earlier_rows), plan.earlier_sample)


def earlier_draws(plan: ReviewPlan, round: Round) -> list[Draw]:
    pairs = zip(plan.earlier_rows.tolist(), plan.earlier_weights.tolist(), strict=True)
    return [Draw(round, Kind.EARLIER, row, place, weight) for place, (row, weight) in enumerate(pairs)]


def planned_draw(plan: ReviewPlan, round: Round, place: int) -> Draw:
    weight, threshold = float(plan.weights[place]), float(plan.thresholds[place])
    return Draw(round, Kind.PLANNED, int(plan.rows[place]), place, weight, threshold)


def inclusion_cells(draws: Sequence[Draw]) -> list[str]:
    """Each line's inclusion probability in its own round, if the review stops after the last of them."""
    threshold = min((draw.threshold for draw in draws if draw.kind == Kind.PLANNED), default=0.0)

    def cell(draw: Draw) -> str:
        if draw.kind == Kind.PLANNED:
            return f"{draw.weight / max(draw.weight, threshold):.6g}"
        return f"{1 / draw.weight:.6g}" if draw.kind == Kind.EARLIER and draw.weight > 1 else ""

    return list(map(cell, draws))


def newest_round(draws: Sequence[Draw | None]) -> Round | None:
    """A sheet that was pasted together has several. The one that builds on most rows knows the others."""
    rounds = [draw.round for draw in draws if draw is not None]
    return max(rounds, key=lambda round: round.n_earlier, default=None)


def lines_in_use(draws: Sequence[Draw | None], answered: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The answered lines, and those of a sample that were passed over."""
    round = newest_round(draws)
    own = {at: draw for at, draw in enumerate(draws) if draw is not None and draw.round == round}
    last = max((d.place for at, d in own.items() if d.kind == Kind.PLANNED and answered[at]), default=-1)
    used = answered.copy()
    for at, draw in own.items():
        used[at] |= draw.kind == Kind.EARLIER or (draw.kind == Kind.PLANNED and draw.place <= last)
    return used


def plan_of(lines: Mapping[Draw, int], n_rows: int, name: str) -> ReviewPlan:
    """The part of the newest plan that the sheet ``name`` holds. ``lines`` has each draw's row of today."""
    round = newest_round(list(lines))
    assert round is not None
    planned, earlier = (
        sorted((d for d in lines if d.kind == kind and d.round == round), key=lambda draw: draw.place)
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
        np.array([lines[draw] for draw in planned], dtype=np.int64),
        np.array([draw.weight for draw in planned]),
        np.array([draw.threshold for draw in planned]),
        n_rows,
        np.array([lines[draw] for draw in earlier], dtype=np.int64),
        np.array([draw.weight for draw in earlier]),
        round.earlier_sample * is_whole,
    )
