"""What an audit found, in the same terms for tags and for classes."""

from typing import TypedDict

import pandas as pd

from noisyml.diagnostics import RateCost, rate_cost
from noisyml.estimation import ClassEstimate, NoiseEstimate
from noisyml.labels import Tag


class Cost(TypedDict):
    loss: str
    likely: float
    at_most: float | None
    tags: list[Tag]
    summary: str


class Findings(TypedDict):
    noise: str
    rates: pd.DataFrame
    notes: list[str]
    headline: str
    labels: int
    errors: dict[str, float]
    looks_clean: bool
    rows_needed: int
    mix_ups: pd.DataFrame
    annotators: pd.DataFrame | None
    cost: Cost | None


def describe_estimate(estimate: NoiseEstimate | ClassEstimate, cost: RateCost | None) -> Findings:
    """``rows_needed`` is the number of rows to check that the headline names, or else 0."""
    is_clean = bool(estimate.looks_clean)
    return {
        "noise": estimate.noise_name,
        "rates": estimate.rates,
        "notes": estimate.notes(),
        "headline": estimate.headline(),
        "labels": estimate.n_labels,
        "errors": estimate.errors._asdict(),
        "looks_clean": is_clean,
        "rows_needed": 0 if is_clean else estimate.rows_to_check,
        "mix_ups": estimate.mix_ups,
        "annotators": estimate.annotators,
        "cost": None if cost is None else _describe_cost(cost),
    }


def cost_of(estimate: NoiseEstimate | ClassEstimate) -> RateCost | None:
    """It is that of deciding with estimated rates, which nobody does with votes or known rates."""
    if isinstance(estimate, ClassEstimate) or estimate.votes is not None:
        return None
    return None if estimate.proba is None or estimate.method == "known" else rate_cost(estimate)


def _describe_cost(cost: RateCost) -> Cost:
    return {
        "loss": cost.loss,
        "likely": cost.likely,
        "at_most": None if cost.says_nothing else cost.at_most,
        "tags": cost.leading_tags,
        "summary": cost.summary(),
    }
