"""An estimate in words: how many labels are wrong, and what each figure assumes."""

import json
import re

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
    "Unless verified, estimate, lower and upper are the rate of slips, which fall on any row alike. Close "
    "calls on hard rows and consistent errors come on top of those, so the rate of all errors has only a "
    "lower end, overall_lower."
)
_ANNOTATORS = (
    "Without verified rows, an annotator's error_rate is how often they disagree with the consensus, which "
    "for a lone vote rests on the features. They may be wrong far more often."
)
_NO_UPPER_END = (
    "Without verified rows there is no upper end: consistent errors, such as those of a rule, an LLM or a "
    "shared misreading, look just like right labels."
)


def verdict(estimate: Figures) -> list[str]:
    """``estimate.verdict``."""
    if estimate.labels is None:
        lacking = "This estimate holds no labels, so the number of wrong ones needs a new estimate."
        return list(estimate.kept_verdict) or [lacking]
    (point, lower, upper), total = estimate.errors, max(estimate.n_labels, 1)
    counts_votes = estimate.annotators is not None and not estimate.is_one_class
    of_labels = f"of the {total:,} labels{' in the votes' * counts_votes}"
    if all(rate.evidence == "fixed" for rate in estimate.entries):
        return [f"At the given rates, about {point:,.0f} {of_labels} are wrong ({_shares(total, point)})."]
    if lower == upper:
        return [f"{lower:,.0f} {of_labels} are wrong ({_shares(total, lower)}).", "Every label was checked."]
    if estimate.n_uncovered:
        return _with_added_rows(estimate, of_labels)
    if estimate.measured_errors is None:
        return _unmeasured(estimate, of_labels)
    ends = f"{lower:,.0f} and {upper:,.0f} ({_shares(total, lower, upper)})"
    sentences = [f"About {point:,.0f} {of_labels} are wrong: between {ends}."]
    if estimate.looks_clean:
        return [*sentences, "Even the upper end is small, so there is little noise, if any."]
    sentences.append(f"The count is measured on {estimate.n_sampled_rows:,} verified rows.")
    if estimate.errs_on_hard_rows:
        sentences.append("They show close calls: errors fall on hard rows more than on clear ones.")
    if rows := estimate.rows_to_check:
        sentences.append(f"Checking {_rows(rows, 'more ')} would halve the range, or better.")
    return sentences


def _rows(count: int, more: str = "") -> str:
    return "the last row" if count == 1 else f"about {count:,} {more}random rows"


def _shares(total: int, *counts: float) -> str:
    digits = 3 if 0 < max(counts) < FINE_SHARE * total else 1
    return " to ".join(f"{count / total:.{digits}%}" for count in counts)


def _unmeasured(estimate: Figures, of_labels: str) -> list[str]:
    lower, total = estimate.errors.lower, max(estimate.n_labels, 1)
    basis = "the rows that look most clear-cut truly are"
    if estimate.annotators is not None:
        basis = "all votes together are right where they overrule one"
    sentences = [f"At least {lower:,.0f} {of_labels} are wrong ({_shares(total, lower)}), if {basis}."]
    if lower < 1:
        sentences = [f"The data alone prove none {of_labels} wrong, which does not make them right."]
    if (count := estimate.disagreements) is not None:
        which = "" if estimate.annotators is None else " majority"
        sentences.append(
            f"A classifier, trained on the other rows, contradicts {count:,}{which} "
            f"label{'s' * (count != 1)}."
        )
    if estimate.unlike_random:
        sentences.append(
            f"The verified rows are no random sample, since {estimate.unlike_random}. So they count as true "
            "labels, but give no upper end."
        )
    elif estimate.verified is None:
        sentences.append(_NO_UPPER_END)
    else:
        sentences.append("The verified cells are no sample of all tags and rows, so they give no upper end.")
    return [*sentences, f"Checking {_rows(estimate.rows_to_check)} would measure the number."]


def _with_added_rows(estimate: Figures, of_labels: str) -> list[str]:
    (_, lower, upper), total, n_added = estimate.errors, estimate.n_labels, int(estimate.uncovered_rows.sum())
    most = max(upper - estimate.n_uncovered, lower)
    others = f" In the others, between {lower:,.0f} and {most:,.0f} labels are wrong."
    return [
        f"At least {lower:,.0f} {of_labels} are wrong ({_shares(total, lower)}).",
        f"The {estimate.n_sampled_rows:,} verified rows say nothing of the {n_added:,} rows that were added "
        f"after they were drawn, so there is no upper end.{others * (estimate.measured_errors is not None)}",
        f"Checking about {estimate.rows_to_check:,} of the added rows, drawn at random, would give one.",
    ]


def notes(estimate: Figures) -> list[str]:
    """``estimate.notes``."""
    rates = estimate.entries
    kinds = {rate.evidence for rate in rates}
    found = [*_groups(estimate), *_mix_ups(estimate), *_contradictions(estimate)]
    if kinds & {"anchors", "pooled", "none"}:
        found.append(_OVERALL)
    if estimate.annotators is not None and not estimate.n_sampled_rows:
        found.append(_ANNOTATORS)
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


def groups_value(estimate: Figures) -> str:
    """The groups as the option takes them. A name that holds one of its marks is in double quotes."""
    quoted = [[str(tag) for tag in group] for group in estimate.tag_groups]
    needs_quotes = re.compile(r'[,;"]').search
    return ";".join(
        ",".join(json.dumps(n, ensure_ascii=False) if needs_quotes(n) else n for n in g) for g in quoted
    )


def _groups(estimate: Figures) -> list[str]:
    if not estimate.has_found_groups:
        return []
    chances = estimate.group_links["chance"]
    sure = f" Each link is at least {min(chances.min(), 0.99):.0%} likely." if len(chances) else ""
    return [f"Groups of tags that are given for each other were found, and each has one rate, sigma.{sure}"]


def _mix_ups(estimate: Figures) -> list[str]:
    tags, found = estimate.tags, [one for one in estimate.swaps if one.is_found]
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
