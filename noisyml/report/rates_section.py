"""The noise rates as the report shows them: rows of a table, anchor curves and confusion matrices."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from noisyml.estimation import ClassEstimate, Estimate, NoiseEstimate
from noisyml.estimation.rates.rate import MEASURED, Rate
from noisyml.estimation.tags.error_counts import expected_errors
from noisyml.labels import Labels, Tag
from noisyml.noise import Block

MOST_STATES = 16  # a larger matrix does not fit on a page
RATE_WORDS = {
    "false_positive": "wrongly added",
    "false_negative": "missed",
    "sigma": "switched",
    "given_as_other": "mistaken",
}


@dataclass(frozen=True)
class Target:
    """A tag, a group or a class. Only a class has a ``size``: the rows that it is expected to have in truth.

    The verified rows speak against the anchors of the ``contradicted`` rates. ``states`` and ``matrix`` are
    empty where there are no confusions to show.
    """

    name: Tag
    rates: list[Rate]
    contradicted: list[Rate]
    n_errors: float
    n_flagged: int
    n_given: int
    size: float | None
    states: list[str]
    matrix: list[list[float]]

    @property
    def counts_all(self) -> bool:
        """Whether ``n_errors`` counts errors of every kind, and not only slips."""
        return all(rate.evidence in MEASURED for rate in self.rates)

    @property
    def is_counted(self) -> bool:
        """Whether ``n_errors`` was measured, and is neither a cautious value nor a model's guess."""
        return all(rate.evidence not in ("none", "votes") for rate in self.rates)


def describe_targets(estimate: Estimate, labels: Labels, n_flagged: NDArray[np.number]) -> list[Target]:
    """Every tag, group or class, by most errors found and then by most rows. ``n_flagged`` counts per tag."""
    n_errors, n_given = _errors_of_tags(estimate, labels), labels.values.sum(axis=0, dtype=np.int64)
    entries: defaultdict[int, list[Rate]] = defaultdict(list)
    for rate in estimate.entries:
        entries[rate.block].append(rate)
    targets = []
    for at, rates in sorted(entries.items()):
        block = estimate.noise.blocks[at] if isinstance(estimate, NoiseEstimate) else Block.of_group([at])
        columns = list(block.columns)
        shown = len(columns) > 1 and len(block.states) <= MOST_STATES
        target = Target(
            name=rates[0].target,
            rates=rates,
            contradicted=[rate for rate in rates if rate.contradicts_anchors(estimate.level)],
            n_errors=float(n_errors[columns].sum()),
            n_flagged=int(n_flagged[columns].sum()),
            n_given=int(n_given[columns].sum()),
            size=float(estimate.class_sizes[at]) if isinstance(estimate, ClassEstimate) else None,
            states=_state_names(block, estimate.tags) if shown else [],
            matrix=block.matrix.tolist() if shown else [],
        )
        targets.append(target)
    return sorted(targets, key=lambda one: (-max(one.n_errors * one.is_counted, one.n_flagged), -one.n_given))


def _errors_of_tags(estimate: Estimate, labels: Labels) -> NDArray[np.float64]:
    """The wrong labels of each tag, or of each true class, that the rates imply."""
    if isinstance(estimate, ClassEstimate):
        return estimate.class_sizes * (1 - estimate.matrix.diagonal())
    assert isinstance(estimate, NoiseEstimate)
    if estimate.votes is None:
        return expected_errors(estimate.noise.blocks, labels)
    return (estimate.votes.tags["n_votes"] * estimate.votes.tags["error_rate"]).fillna(0).to_numpy()


def _state_names(block: Block, tags: Sequence[Tag]) -> list[str]:
    columns = np.array(block.columns)
    return [" + ".join(str(tags[column]) for column in columns[on == 1]) or "no tag" for on in block.states]


def anchor_curve(rate: Rate, level: float) -> dict[str, object]:
    """The rate's curve in a frame of 100 × 100, with y from the top. Ticks are (position, value)."""
    assert rate.curve is not None
    sizes, counted, upper = np.asarray(rate.curve.sizes), rate.curve.rates, rate.curve.upper((1 + level) / 2)
    top = min(1.0, math.ceil(10 * max(2 * upper.min(), 1.5 * rate.estimate, 0.1)) / 10)
    x = 100 * np.log(sizes / sizes[0]) / math.log(sizes[-1] / sizes[0]) if len(sizes) > 1 else np.array([50])

    def points(values: NDArray[np.float64]) -> str:
        pairs = [f"{at:.1f},{100 - 100 * value / top:.1f}" for at, value in zip(x, values, strict=True)]
        return " ".join(pairs * 2 if len(pairs) == 1 else pairs)

    ticks = [
        (round(float(x[i]), 1), int(sizes[i])) for i in sorted({0, (len(sizes) - 1) // 2, len(sizes) - 1})
    ]
    height = round(100 - 100 * rate.estimate / top, 1)
    return {"counted": points(counted), "upper": points(upper), "level": height, "top": top, "ticks": ticks}
