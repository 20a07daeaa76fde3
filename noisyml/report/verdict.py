"""The top of the report: how many labels are wrong, what that rests on, and what to do."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from noisyml._base.messages import Terms, spell
from noisyml.estimation import Estimate, wording
from noisyml.report.annotators import flags_of
from noisyml.report.names import label
from noisyml.report.rates_section import Target

LONGEST_NAME = 40  # characters of a tag's name in a sentence
FEW_FLAGGED = 0.1  # as a share of the most errors that there can be; the verdict then says that others hide
_SOURCES = {
    "verified": "measured on verified rows",
    "votes": "inferred from how the annotators agree",
    "anchors": "counted on rows that the classifier is sure about",
    "pooled": "borrowed from the others",
    "none": "beyond what these data can tell",
    "fixed": "fixed in advance",
}


class Verdict(NamedTuple):
    known: list[str]  # paragraphs, of which the first is one sentence: the range of wrong labels
    next_step: str
    evidence: str  # for a reader who opens the details


def verdict(
    estimate: Estimate, targets: Sequence[Target], checks: pd.DataFrame | None, n_flagged: int | None
) -> Verdict:
    """``checks`` is None where none apply, and ``n_flagged`` where nothing tells which labels are wrong."""
    amount, *basis = wording.verdict(estimate)
    to_check = [basis.pop()] if basis and basis[-1].startswith("Checking") else []
    a_label = "one row's class" if estimate.is_one_class else "one tag's yes or no on one row"
    terms = f"A label is {a_label}, and a verified row is one whose true labels someone has checked."
    known = [
        amount,
        *(spell(warning, Terms.FLAGS) for warning in estimate.warnings()),
        " ".join([terms, *basis]),
        " ".join(_findings(estimate, targets)),
    ]
    trust = _trust(Counter(rate.evidence for rate in estimate.entries), checks)
    next_step = " ".join([*to_check, _advice(estimate, checks, n_flagged)])
    return Verdict(list(filter(None, known)), next_step, " ".join([*_judge(estimate), trust]))


def _judge(estimate: Estimate) -> list[str]:
    return [] if estimate.witness is None else [estimate.witness.note()]


def _quoted(name: object) -> str:
    return f"“{label(name, LONGEST_NAME)}”"


def _findings(estimate: Estimate, targets: Sequence[Target]) -> list[str]:
    found = []
    if estimate.has_found_groups:
        first, n_groups = estimate.tag_groups[0], len(estimate.tag_groups)
        more = f", in one of {n_groups:,} such groups" * (n_groups > 1)
        found.append(f"{' and '.join(map(_quoted, first))} are given for each other{more}.")
    if mix_ups := [one for one in estimate.swaps if one.is_found]:
        tag, given_as = (_quoted(estimate.tags[at]) for at in (mix_ups[0].column, mix_ups[0].given_as))
        others = f", in one of {len(mix_ups):,} mix-ups" * (len(mix_ups) > 1)
        where = "" if estimate.is_one_class else " even on clear rows"  # verified rows can show a class's
        found.append(f"{tag} is given as {given_as}{where}{others}.")
    if estimate.annotators is not None and (n_odd := int(flags_of(estimate.annotators).any(axis=1).sum())):
        who = "annotator gives" if n_odd == 1 else "annotators give"
        found.append(f"{n_odd:,} {who} one answer to everything, or answers no better than chance.")
    if (
        len(targets) > 1
        and targets[0].n_errors >= 1
        and all(target.counts_all and target.is_counted for target in targets)
    ):
        found.append(f"{_quoted(targets[0].name)} has the most wrong labels.")
    return found


def _trust(evidence: Counter[str], checks: pd.DataFrame | None) -> str:
    parts = [f"{n:,} {'is' if n == 1 else 'are'} {_SOURCES[kind]}" for kind, n in evidence.most_common()]
    if len(parts) == 1:
        subject = "The noise rate is" if evidence.total() == 1 else "All noise rates are"
        rates = f"{subject} {_SOURCES[next(iter(evidence))]}"
    else:
        rates = f"Of {evidence.total():,} noise rates, {', '.join(parts[:-1])} and {parts[-1]}"
    if checks is None:
        return f"{rates}."
    n_warnings, n_not_run = (int((checks["status"] == status).sum()) for status in ("warning", "not run"))
    outcome = f"{n_warnings} of the {len(checks)} checks {'warns' if n_warnings == 1 else 'warn'}"
    if n_warnings == 0:
        outcome = "no check warns" if n_not_run else "all checks passed"
    if n_not_run:
        outcome += f", {'and' if n_warnings else 'but'} {n_not_run} could not run"
    return f"{rates}; {outcome}."


def _advice(estimate: Estimate, checks: pd.DataFrame | None, n_flagged: int | None) -> str:
    noun = "label" if estimate.annotators is None else "majority label"
    if n_flagged is None:
        advice = "Estimate again with features to find out which labels are wrong."
    elif n_flagged:
        labels = f"{noun} that is" if n_flagged == 1 else f"{noun}s that are"
        unchecked = "" if estimate.verified is None else "unchecked "
        advice = f"Review the {n_flagged:,} {unchecked}{labels} more likely wrong than right."
        if n_flagged < FEW_FLAGGED * estimate.errors.upper and not estimate.looks_clean:
            advice += " The data cannot tell which others are wrong."
    elif estimate.looks_clean or (estimate.verified is not None and estimate.verified.complete):
        advice = f"No unchecked {noun} is more likely wrong than right."
    else:
        advice = (
            f"The data cannot tell which {noun}s are wrong: none is flagged, which does not make them right."
        )
    if checks is not None and (checks["status"] == "warning").any():
        return f"{advice} Before you rely on the rates, read the warnings at the end of this page."
    return advice
