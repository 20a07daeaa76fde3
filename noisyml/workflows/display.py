"""An audit at a glance: as HTML for a notebook, and as plain text for a prompt. Users' text stays text."""

import html
from collections.abc import Iterator

import pandas as pd

from noisyml._base.messages import Terms, paragraph, printable, spell

FIRST_SUSPECTS, MOST_RATES, MOST_ANNOTATORS = 10, 20, 10  # lines of each table
LONGEST_HTML_CELL, LONGEST_PLAIN_CELL = 200, 50  # characters
ANNOTATOR_COLUMNS = ["annotator", "n_rows", "error_rate", "error_rate_lower", "error_rate_upper"]
_SUSPECT_COLUMNS = ["row", "id", "tag", "given", "suggested", "probability", "text"]

Block = str | pd.DataFrame  # a paragraph or a table


def telling_rates(rates: pd.DataFrame, most: int) -> pd.DataFrame:
    """The rates without the columns that are empty or repeat others, so that a line fits a terminal.

    If there are more than ``most``, the targets are in the order of their highest lower end, their highest
    estimate, and then their precision.
    """
    if "overall_upper" not in rates:
        return rates
    if len(rates) > most:
        highest = rates.groupby("target", sort=False)[["lower", "estimate", "upper"]].transform("max")
        rates = rates.loc[highest.sort_values(list(highest), ascending=[False, False, True]).index]
    covers_all = rates["evidence"].isin(["verified", "votes", "fixed"]).all()
    repeated = ["overall_lower", "overall_upper"] if covers_all else []
    return rates.drop(columns=["n_anchors", "overall", *repeated])


def worst_annotators(annotators: pd.DataFrame) -> pd.DataFrame:
    return annotators.sort_values("error_rate_lower", ascending=False, kind="stable")[ANNOTATOR_COLUMNS]


def overview(
    headline: str,
    rates: pd.DataFrame,
    annotators: pd.DataFrame | None,
    suspects: pd.DataFrame,
    notes: list[str],
) -> Iterator[Block]:
    yield headline
    yield from _first("Rates", "estimate.rates", telling_rates(rates, MOST_RATES), MOST_RATES)
    if annotators is not None:
        yield from _first("Annotators", "estimate.annotators", worst_annotators(annotators), MOST_ANNOTATORS)
    shown = suspects[[name for name in _SUSPECT_COLUMNS if name in suspects]]
    if (shown["id"].astype(str) == shown["row"].astype(str)).all():
        shown = shown.drop(columns="id")
    if len(shown):
        yield from _first("Suspects", "suspects", shown, FIRST_SUSPECTS)
    else:
        yield "No label is flagged, which does not make them all right."
    yield from notes


def _first(title: str, attribute: str, table: pd.DataFrame, most: int) -> Iterator[Block]:
    yield (
        f"{title}:"
        if len(table) <= most
        else f"{title}, the worst {most} of {len(table):,} (.{attribute} has all):"
    )
    yield table.head(most)


def as_html(blocks: Iterator[Block]) -> str:
    lead, *others = (
        html.escape(spell(block, Terms.KEYWORDS))
        if isinstance(block, str)
        else _cut(block, LONGEST_HTML_CELL).to_html(index=False, border=0, float_format=_number, na_rep="")
        for block in blocks
    )
    parts = [f"<p><b>{lead}</b></p>", *(part if part[0] == "<" else f"<p>{part}</p>" for part in others)]
    # Without these classes, a notebook would set the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def as_text(blocks: Iterator[Block]) -> str:
    return "\n\n".join(
        paragraph(block, Terms.KEYWORDS)
        if isinstance(block, str)
        else _cut(block, LONGEST_PLAIN_CELL).to_string(index=False, float_format=_number, na_rep="")
        for block in blocks
    )


def _cut(table: pd.DataFrame, length: int) -> pd.DataFrame:
    def cut(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        text = " ".join(cell.split())
        return printable(text if len(text) <= length else f"{text[: length - 1]}…")

    return table.map(cut)


def _number(value: float) -> str:
    return f"{value:.3f}"
