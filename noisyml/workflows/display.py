"""An audit at a glance: as HTML for a notebook, and as plain text for a prompt. Users' text stays text."""

import html
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from noisyml._base.messages import Message, Option, Terms, paragraph, printable, spell

if TYPE_CHECKING:  # every command prints with this, and most need no estimate
    from noisyml.estimation import Estimate

MOST_RATES, MOST_LINES = 12, 10  # of the rates, and of each other table
LONGEST_HTML_CELL, LONGEST_PLAIN_CELL = 200, 50  # characters
ANNOTATOR_COLUMNS = ["annotator", "n_rows", "error_rate", "error_rate_lower", "error_rate_upper"]
ENCODER_HINT = Message(
    "An encoder often finds more errors: add ", Option("encoder", "all-MiniLM-L6-v2"), " (for English)."
)
BLANK_CLASSES_HINT = Message(
    "No row has two tags, but some have none, so these were taken for tags. If they are classes, pass ",
    Option("noise", "classes"),
    ", under which a blank is an unknown class.",
)
OPINIONS_TITLE = "Opinions, of which one with a weight near 0 adds nothing"
SLICES_TITLE = "The share of wrong labels by slice; disagreement is the share that the classifier contradicts"
_SUSPECT_COLUMNS = ["row", "id", "tag", "given", "suggested", "probability", "text"]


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
    repeated = ["overall_upper"] + ["overall_lower"] * rates["overall_lower"].equals(rates["lower"])
    return rates.drop(columns=["n_anchors", "overall", *repeated])


def rates_title(rates: pd.DataFrame) -> str:
    """What ``telling_rates`` shows."""
    if "evidence" not in rates or rates["evidence"].isin(["verified", "fixed"]).all():
        return "Rates of errors"
    if rates["evidence"].isin(["verified", "votes"]).all():
        return "Rates of a vote's errors, without those that all votes share unless verified"
    return "Rates of slips, or of all errors where verified"


def shown_suspects(suspects: pd.DataFrame) -> pd.DataFrame:
    repeats_row = (suspects["id"].astype(str) == suspects["row"].astype(str)).all()
    return suspects[
        [name for name in _SUSPECT_COLUMNS if name in suspects and (name != "id" or not repeats_row)]
    ]


def worst_slices(slices: pd.DataFrame, most: int) -> pd.DataFrame:
    """In their own order, unless there are more than ``most``."""
    if len(slices) > most:
        slices = slices.sort_values(["lower", "disagreement"], ascending=False, kind="stable")
    return slices.drop(columns="kind").dropna(axis="columns", how="all")


def worst_annotators(annotators: pd.DataFrame) -> pd.DataFrame:
    return annotators.sort_values("error_rate_lower", ascending=False, kind="stable")[ANNOTATOR_COLUMNS]


@dataclass(frozen=True)
class Overview:
    estimate: "Estimate"
    suspects: pd.DataFrame
    hints: Sequence[str]
    slices: pd.DataFrame
    findings: Sequence[str]

    def as_text(self) -> str:
        parts = [paragraph(text, Terms.KEYWORDS) for text in (self.estimate.headline(), *self.findings)]
        for title, table in self._tables():
            cells = cut_cells(table, LONGEST_PLAIN_CELL).to_string(
                index=False, float_format=_number, na_rep=""
            )
            parts.append(f"{title}\n{cells}" if len(table) else title)
        return "\n\n".join([*parts, *(paragraph(note, Terms.KEYWORDS) for note in self._notes())])

    def as_html(self, thumbnail: Callable[[int], str | None]) -> str:
        """``thumbnail`` gives a row's picture as a data URI, if it has one."""
        parts = [f"<p><b>{_escaped(self.estimate.headline())}</b></p>"]
        parts += [f"<p>{_escaped(finding)}</p>" for finding in self.findings]
        for title, table in self._tables():
            parts.append(f"<p>{title}</p>{_html_table(table, thumbnail) if len(table) else ''}")
        notes = "".join(f"<p>{_escaped(note)}</p>" for note in self._notes())
        parts.append(f"<details><summary>What the figures mean and assume</summary>{notes}</details>")
        # Without these classes, a notebook would set the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _notes(self) -> list[str]:
        return [*self.estimate.notes(), *self.hints]

    def _tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        if self.suspects.empty:
            yield "No label is flagged, which does not make them all right.", self.suspects
        else:
            yield _first("Suspects", "suspects", shown_suspects(self.suspects), MOST_LINES)
        if len(self.slices):
            yield _first(SLICES_TITLE, "slices", worst_slices(self.slices, MOST_LINES), MOST_LINES)
        rates = self.estimate.rates
        yield _first(rates_title(rates), "estimate.rates", telling_rates(rates, MOST_RATES), MOST_RATES)
        if (annotators := self.estimate.annotators) is not None:
            title = (
                "Annotators"
                if self.estimate.n_sampled_rows
                else "Annotators, by disagreement with the consensus"
            )
            yield _first(title, "estimate.annotators", worst_annotators(annotators), MOST_LINES)
        if (opinions := self.estimate.opinions) is not None:
            yield _first(OPINIONS_TITLE, "estimate.opinions", opinions.dropna(axis=1, how="all"), MOST_LINES)


def _html_table(table: pd.DataFrame, thumbnail: Callable[[int], str | None]) -> str:
    cells = cut_cells(table, LONGEST_HTML_CELL).map(
        lambda cell: _escaped(cell) if isinstance(cell, str) else cell
    )
    if "text" in cells:
        cells["text"] = cells["text"].map('<div style="text-align: start">{}</div>'.format)
    if any(pictures := [thumbnail(row) for row in cells.get("row", ())]):
        cells["picture"] = [f'<img src="{uri}" alt="" height="64">' if uri else "" for uri in pictures]
    return cells.to_html(index=False, border=0, float_format=_number, na_rep="", escape=False)


def _first(title: str, attribute: str, table: pd.DataFrame, most: int) -> tuple[str, pd.DataFrame]:
    part = f", the worst {most} of {len(table):,} (.{attribute} has all)" * (len(table) > most)
    return f"{title}{part}:", table.head(most)


def _escaped(text: str) -> str:
    return html.escape(printable(spell(text, Terms.KEYWORDS)), quote=False)


def cut_cells(table: pd.DataFrame, length: int) -> pd.DataFrame:
    def cut(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        text = " ".join(cell.split())
        return printable(text if len(text) <= length else f"{text[: length - 1]}…")

    return table.map(cut)


def _number(value: float) -> str:
    return f"{value:.3f}"
