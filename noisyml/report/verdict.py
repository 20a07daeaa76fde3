"""The three sentences at the top of the report: how much noise, how sure we are, and what to do."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from noisyml.report.figures import label
from noisyml.report.rates import Target

WIDE = 0.2  # how far an upper bound lies above its estimate before it qualifies the verdict
_SOURCES = {
    "verified": "measured on verified rows",
    "anchors": "counted on rows that the classifier is sure about",
    "pooled": "borrowed from other tags",
    "none": "beyond what these data can tell",
    "fixed": "fixed in advance",
}


def verdict(
    targets: Sequence[Target], n_cells: int, checks: pd.DataFrame, n_flagged: int | None
) -> list[str]:
    """``n_flagged`` is None where there were no probabilities to find label errors with."""
    evidence = Counter(rate.evidence for target in targets for rate in target.rates)
    return [
        _amount(targets, n_cells, evidence),
        _trust(evidence, checks),
        _advice(evidence, checks, n_flagged),
    ]


def _amount(targets: Sequence[Target], n_cells: int, evidence: Counter[str]) -> str:
    n_errors = round(sum(target.n_errors for target in targets))
    caveat = ", and more may hide in the rates that the data cannot tell" * bool(evidence["none"])
    upper_gaps = [rate.upper - rate.estimate for target in targets for rate in target.rates]
    if n_errors and sum(gap > WIDE for gap in upper_gaps) > len(upper_gaps) / 5:
        caveat = ", but many intervals leave room for far more"
    if evidence["none"] == evidence.total():
        return f"These data cannot tell how many of the {n_cells:,} labels are wrong."
    if n_errors == 0:
        return (
            f"The estimate finds no noise in the {n_cells:,} labels{caveat.replace('and more', 'but some')}."
        )
    worst = f", with the most in “{label(targets[0].name, 40)}”" * (len(targets) > 1)
    return (
        f"About {n_errors:,} of the {n_cells:,} labels ({n_errors / n_cells:.1%}) are wrong{worst}{caveat}."
    )


def _trust(evidence: Counter[str], checks: pd.DataFrame) -> str:
    parts = [f"{n:,} {'is' if n == 1 else 'are'} {_SOURCES[kind]}" for kind, n in evidence.most_common()]
    if len(parts) == 1:
        subject = "The noise rate is" if evidence.total() == 1 else "All noise rates are"
        rates = f"{subject} {_SOURCES[next(iter(evidence))]}"
    else:
        rates = f"Of {evidence.total():,} noise rates, {', '.join(parts[:-1])} and {parts[-1]}"
    n_warnings, n_not_run = (int((checks["status"] == status).sum()) for status in ("warning", "not run"))
    outcome = f"{n_warnings} of the {len(checks)} checks {'warns' if n_warnings == 1 else 'warn'}"
    if n_warnings == 0:
        outcome = "no check warns" if n_not_run else "all checks passed"
    if n_not_run:
        outcome += f", {'and' if n_warnings else 'but'} {n_not_run} could not run"
    return f"{rates}; {outcome}."


def _advice(evidence: Counter[str], checks: pd.DataFrame, n_flagged: int | None) -> str:
    if n_flagged is None:
        first = "Estimate again with features to find out which labels are wrong"
    elif n_flagged == 0:
        first = "No single label is more likely wrong than right"
    else:
        labels = "label that is" if n_flagged == 1 else "labels that are"
        first = f"Review the {n_flagged:,} {labels} more likely wrong than right"
    if evidence["none"] or (checks["status"] == "not run").any():
        amount = "more" if evidence["verified"] else "a few hundred"
        return f"{first}; checking {amount} random rows would put the rates to the test."
    if (checks["status"] == "warning").any():
        return f"{first}; read the warnings below before you rely on the rates."
    return f"{first}; nothing speaks against training with these rates."
