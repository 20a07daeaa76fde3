"""Between a ``ReviewPlan`` and the lines of a sheet: each line records its part of the plan."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from noisyml._base.messages import note
from noisyml.labels import Labels, ReviewPlan
from noisyml.review.sheets.draws import Draw, DrawCode, Kind, Round, totals_checksum
from noisyml.review.sheets.line import Line
from noisyml.review.sheets.rows import Positions, states_of


class PlannedLines:
    """Makes the lines of one plan, whose sample measures the labels ``as_drawn``."""

    def __init__(self, plan: ReviewPlan, as_drawn: Labels) -> None:
        self.plan, self._as_drawn, self._code = plan, as_drawn, DrawCode(as_drawn.tags)
        first = (part[:1].tobytes() for part in (plan.rows, plan.weights, plan.thresholds))
        name = zlib.crc32(b"".join([*first, plan.earlier_weights.tobytes()]))
        self.round = Round(name, totals_checksum(as_drawn), len(plan.earlier_rows), plan.earlier_sample)

    def carried(self, answered: Positions) -> list[Draw]:
        """Those that head the sheet: the rows that the plan builds on, then the others ``answered``."""
        rows, weights = self.plan.earlier_rows.tolist(), self.plan.earlier_weights.tolist()
        draws = [Draw(self.round, Kind.EARLIER, row, at, weights[at]) for at, row in enumerate(rows)]
        return draws + [Draw(self.round, Kind.SUSPECT, row) for row in sorted({*answered.tolist()} - {*rows})]

    def planned(self, place: int) -> Draw:
        weight, threshold = float(self.plan.weights[place]), float(self.plan.thresholds[place])
        return Draw(self.round, Kind.PLANNED, int(self.plan.rows[place]), place, weight, threshold)

    def cells(self, draws: Sequence[Draw]) -> tuple[list[str], list[str]]:
        """Those under ``check_order``, and those under ``drawn_as``."""
        states = states_of(self._as_drawn, np.array([draw.row for draw in draws], dtype=np.intp))
        order = [str(draw.place + 1) if draw.kind == Kind.PLANNED else "" for draw in draws]
        return order, self._code.pack(draws, states)


def inclusion_cells(draws: Sequence[Draw]) -> list[str]:
    """Each line's inclusion probability in its own round, if the review stops after the last of them."""
    threshold = min((draw.threshold for draw in draws if draw.kind == Kind.PLANNED), default=0.0)

    def cell(draw: Draw) -> str:
        if draw.kind == Kind.PLANNED:
            return f"{draw.weight / max(draw.weight, threshold):.6g}"
        return f"{1 / draw.weight:.6g}" if draw.kind == Kind.EARLIER and draw.weight > 1 else ""

    return list(map(cell, draws))


def newest_round(draws: Iterable[Draw | None]) -> Round | None:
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


def plan_of(lines: Iterable[Line], n_rows: int, name: str) -> ReviewPlan:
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
    )
