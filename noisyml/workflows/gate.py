"""A quality gate: whether more of the labels are surely wrong than a limit allows."""

from dataclasses import dataclass

import pandas as pd

from noisyml.estimation import Estimate
from noisyml.labels.names import quote

ALL_ROWS = "all rows"
MOST_NAMED = 3  # slices in the reason


@dataclass(frozen=True)
class Gate:
    """The outcome of ``fail_above``.

    Attributes
    ----------
    limit : float
        The share of wrong labels that no lower end may pass.
    passed : bool
        Whether none does. That alone does not show that the labels are good: see ``reason``.
    reason : str
        Which lower ends pass the limit; or else whether the upper ends stay below it.
    rests_on : str
        The evidence behind the ends that decided.
    failures : list of dict
        column (None for all rows), value, lower and verified_rows of each that passes, worst first.
    """

    limit: float
    passed: bool
    reason: str
    rests_on: str
    failures: list[dict[str, object]]


def check_gate(estimate: Estimate, slices: pd.DataFrame, limit: float) -> Gate:
    point, lower, upper = (end / max(estimate.n_labels, 1) for end in estimate.errors)
    whole = {"column": None, "value": ALL_ROWS, "lower": lower, "upper": upper}
    whole |= {
        "estimate": point if estimate.n_sampled_rows else None,
        "verified_rows": estimate.n_sampled_rows,
    }
    parts = pd.DataFrame([whole, *slices[list(whole)].to_dict("records")], dtype=object)
    parts = parts.assign(is_measured=parts["estimate"].notna()).sort_values(
        "lower", ascending=False, kind="stable"
    )
    if estimate.n_uncovered:  # of all rows, the lower end is still the sample's
        parts.loc[parts["value"].index == 0, "is_measured"] = True
    failures, stated = parts[parts["lower"] > limit], f"the limit of {100 * limit:g}%"
    if len(failures):
        named = [
            f"{one.lower:.1%} in {_name(one.column, one.value)}" for one in failures[:MOST_NAMED].itertuples()
        ]
        more = f", and so in {len(failures) - MOST_NAMED:,} more slices" * (len(failures) > MOST_NAMED)
        reason = f"The share of wrong labels passes {stated}: it is at least {'; '.join(named)}{more}."
    elif (parts["upper"] <= limit).all():
        reason = f"Every upper end is within {stated}."
    else:
        highest = parts.iloc[0]
        reason = (
            f"No lower end passes {stated}; the highest is {highest['lower']:.1%}, in "
            f"{_name(highest['column'], highest['value'])}. The true share may still be above the limit."
        )
    listed = failures[["column", "value", "lower", "verified_rows"]].to_dict("records")
    return Gate(limit, failures.empty, reason, _basis(estimate, failures if len(failures) else parts), listed)


def _name(column: object, value: object) -> str:
    return ALL_ROWS if column is None else f"{quote(column)} = {quote(value)}"


def _basis(estimate: Estimate, parts: pd.DataFrame) -> str:
    if all(rate.evidence == "fixed" for rate in estimate.entries) and len(parts) == 1:
        return "This rests on the rates that were given."
    judge = "the rows that the features make surest being clear-cut"
    if estimate.annotators is not None:
        judge = "the consensus being right where it overrules a vote"
    bases = [f"a sample of {estimate.n_sampled_rows:,} verified rows"] * bool(parts["is_measured"].any())
    if parts["is_measured"].all():
        return f"This rests on {bases[0]}."
    where = " and, where none of those stands for a row, on ".join([*bases, judge])
    return f"This rests on {where}. Without verified rows, consistent errors go unseen."
