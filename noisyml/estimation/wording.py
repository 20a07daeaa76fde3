"""An estimate in words: how many labels are wrong, and what each figure assumes."""

import numpy as np

from noisyml._base.messages import Message, Phrase
from noisyml._stats.intervals import rows_to_verify
from noisyml.estimation.figures import Figures
from noisyml.labels import name_some

FINE_SHARE = 0.002  # a smaller share of the labels is written with more digits, as with thousands of tags
MOST_MIX_UPS = 5  # named in a note

EVIDENCE_NOTES = {
    "verified": (
        "verified: measured on the verified cells, over all rows. A model of the errors makes the figures "
        "more precise, and they hold even if it is wrong, as long as the cells were drawn as you said."
    ),
    "votes": (
        "votes: the rates of a single vote, from how the annotators agree with each other and with the "
        "features. Errors that all of them share stay unseen until rows are verified."
    ),
    "anchors": (
        "anchors: counted on the rows that the features make surest. The upper bound holds even if those "
        "rows are not truly sure; the lower bound needs the anchor assumption, that they are. Both take "
        "errors not to depend on the features."
    ),
    "pooled": (
        "pooled: borrowed from the other tags. The upper bound is the tag's own and needs no anchor "
        "assumption; the lower bound needs it, and that the tag is like the others."
    ),
    "fixed": "fixed: given in advance, not estimated.",
}
_OVERALL = (
    "Unless verified, estimate, lower and upper are the rate of slips, which fall on any row alike. "
    "overall_lower and overall_upper also allow for close calls on hard rows, which anchors cannot see: up "
    "to one error wherever the out-of-fold classifier disagrees with a label."
)


def verdict(estimate: Figures) -> list[str]:
    """``estimate.verdict``."""
    if estimate.labels is None:
        return ["This estimate holds no labels, so the number of wrong ones needs a new estimate."]
    (point, lower, upper), total, n_sampled = (
        estimate.errors,
        max(estimate.n_labels, 1),
        estimate.n_sampled_rows,
    )
    kinds = {rate.evidence for rate in estimate.entries}
    counts_votes = estimate.annotators is not None and not estimate.is_one_class
    of_labels = f"of the {total:,} labels{' in the votes' * counts_votes}"
    digits = 3 if 0 < upper < FINE_SHARE * total else 1
    ends = f"{lower:,.0f} and {upper:,.0f}"
    shares = f"{lower / total:.{digits}%} to {upper / total:.{digits}%}"
    if kinds == {"fixed"}:
        return [f"At the given rates, about {point:,.0f} {of_labels} are wrong ({point / total:.{digits}%})."]
    if np.isnan(point) or not n_sampled:
        sentences = [f"Between {ends} {of_labels} are wrong ({shares}).", _what_is_seen(estimate, kinds)]
        sentences += [f"The slips alone come to about {point:,.0f}."] * (
            lower < upper and not np.isnan(point)
        )
    else:
        sentences = [
            f"About {point:,.0f} {of_labels} are wrong: between {ends} ({shares}).",
            f"That is measured on {n_sampled:,} verified rows.",
        ]
        if estimate.errs_on_hard_rows:
            sentences.append("They show close calls: errors fall on hard rows, which anchors cannot see.")
    if estimate.looks_clean:
        return [sentences[0], "Even the upper end is small, so there is little noise, if any."]
    if rows := estimate.rows_to_check:
        more = " more" if n_sampled else ""
        sentences.append(f"Checking about {rows:,}{more} random rows would halve the range, or better.")
    return sentences


def _what_is_seen(estimate: Figures, kinds: set[str]) -> str:
    if estimate.errors.lower == estimate.errors.upper:
        return "Every label was checked."
    if estimate.annotators is not None:
        with_whom = "" if estimate.proba is None else ", with each other and with the features"
        return f"The range rests on how often the annotators disagree{with_whom}."
    if kinds <= {"none", "fixed"} and not estimate.found_mix_ups:
        return "The data cannot tell more: weak features look just like wrong labels."
    seen = "slips and mix-ups" if estimate.found_mix_ups else "slips"
    start = (
        f"The lower end is the {seen} that the anchors measured, on the rows that the features make surest."
        if estimate.errors.lower >= 1
        else "Slips are not proven: the anchors, the rows that the features make surest, show few errors."
    )
    return f"{start} Anchors cannot see close calls on hard rows, which the upper end allows for."


def notes(estimate: Figures) -> list[str]:
    """``estimate.notes``."""
    rates = estimate.entries
    kinds = {rate.evidence for rate in rates}
    found = [*_mix_ups(estimate), *_contradictions(estimate)]
    if kinds & {"anchors", "pooled", "none"}:
        found.append(_OVERALL)
    found += [text for kind, text in EVIDENCE_NOTES.items() if kind in kinds]
    if any("->" in rate.parameter and rate.evidence in ("anchors", "pooled") for rate in rates):
        found.append("For an entry of a free matrix, both bounds need the anchor assumption.")
    if unsupported := list(dict.fromkeys(rate.target for rate in rates if rate.evidence == "none")):
        found.append(
            Message(
                f"none: the data cannot tell a rate of {name_some(unsupported)}, so the estimate is only a "
                "cautious value to correct with. Better features or more rows would help, and so would "
                f"verified rows: about {rows_to_verify(0.2, rate=0.3)} random rows that truly have a tag "
                "give its false-negative rate to ±0.1 ",
                Phrase("(see rows_to_verify and Y_verified).", "(fill in to_check.csv)."),
            )
        )
    return found


def _mix_ups(estimate: Figures) -> list[str]:
    tags, found = estimate.tags, estimate.found_mix_ups
    named = [
        f"{tags[one.column]!r} is given as {tags[one.given_as]!r} on {one.rate:.0%} of its rows"
        for one in found[:MOST_MIX_UPS]
    ]
    more = f"; and {len(found) - MOST_MIX_UPS:,} more" if len(found) > MOST_MIX_UPS else ""
    return [f"Mix-ups: {'; '.join(named)}{more}."] if found else []


def _contradictions(estimate: Figures) -> list[str]:
    contradicted = [rate.target for rate in estimate.entries if rate.contradicts_anchors(estimate.level)]
    if not contradicted:
        return []
    return [
        f"The verified rows contradict the anchors for {name_some(list(dict.fromkeys(contradicted)))}, and "
        f"win. More errors than the anchors allow are close calls; fewer mean that the surest rows were not "
        "truly sure."
    ]
