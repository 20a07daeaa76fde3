"""``noisyml audit``: its arguments, and the text that it prints."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from noisyml._base.messages import paragraph, printable
from noisyml.cli import options
from noisyml.cli.messages import is_first_process
from noisyml.cli.options import path
from noisyml.cli.printing import data_summary, first_names, rates_and_notes, table_text
from noisyml.workflows.options import AUDIT

if TYPE_CHECKING:
    import pandas as pd

    from noisyml.workflows.audit_result import AuditSummary

SUMMARY = "say how many labels are wrong, list the suspects and write a report"
USAGE = "DATA --out DIR [options]"
EXAMPLE = "reviews.csv --text review --labels tags --out audit"
SHOWS_PROGRESS = True
FEW_ERRORS = 20  # a shorter list of label errors comes with a hint on how to lengthen it
FEW_LINES = 10  # of the annotators, and of the mix-ups of classes
_FLAGS = {"same_answer": "The same answer to everything", "no_better_than_chance": "No better than chance"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=path, metavar="DATA", help=options.DATA_HELP)
    help = "the folder for report.html, rates.csv, label_errors.csv and to_check.csv"
    parser.add_argument("--out", type=path, required=True, metavar="DIR", help=help)
    options.add_flags(parser, AUDIT)


def run(arguments: Namespace) -> "AuditSummary | None":
    from noisyml.workflows.audit import audit

    result = audit(arguments.data, out=arguments.out, **options.keywords(arguments, AUDIT))
    return result.describe() if is_first_process() else None


def describe(result: "AuditSummary", arguments: Namespace) -> Iterator[str]:
    yield paragraph(result["headline"])
    yield data_summary(result)
    yield from rates_and_notes(result)
    if result["noise"] == "classes" and len(mix_ups := result["mix_ups"]):
        mix_ups = mix_ups.assign(n_rows=mix_ups["n_rows"].round().astype(int))
        yield f"Classes taken for others:\n{table_text(mix_ups, most=FEW_LINES)}"
    if result["annotators"] is not None:
        yield from _annotators(result["annotators"])
    if result["cost"] is not None:
        *figures, _advice = result["cost"]["summary"].split("\n")  # the headline says how many rows to check
        yield "\n".join(map(paragraph, figures))
    yield _files(result, arguments)
    yield from map(paragraph, _hints(result, arguments))


def _annotators(table: "pd.DataFrame") -> Iterator[str]:
    from noisyml.workflows.display import worst_annotators

    yield f"Annotators, from the highest lower bound:\n{table_text(worst_annotators(table), most=FEW_LINES)}"
    for flag, words in _FLAGS.items():
        if flag in table and table[flag].any():
            yield paragraph(f"{words}: {first_names(table['annotator'][table[flag]].tolist())}.")


def _files(result: "AuditSummary", arguments: Namespace) -> str:
    n_errors, has_votes = result["label_errors"], result["annotators"] is not None
    purposes = {
        "report": "the report: start here",
        "rates": "the rates and their ranges",
        "mix_ups": "which classes are taken for which",
        "annotators": "each annotator's rates",
        "consensus": "each row's likeliest labels, and which rows gain most from one more vote",
        "copies": f"{result['differing_copies']:,} copies whose labels differ",
        "label_errors_reviewed": "the earlier list, with your verdicts",
        "label_errors": f"{n_errors:,} suspect label{'s' * (n_errors != 1)}"
        + (
            " of the majority vote" if has_votes else ": review them, then run 'noisyml fix'" * (n_errors > 0)
        ),
        "to_check": f"{result['rows_to_check']:,} {result['check']} rows: label some from the top, then "
        "pass it as --verified",
        "audit": "the estimate, for 'noisyml review' and 'noisyml bounds'",
    }
    lines = {
        name: next(text for key, text in purposes.items() if name.startswith(key)) for name in result["files"]
    }
    ordered = sorted(lines, key=lambda name: list(purposes.values()).index(lines[name]))
    width = max(map(len, lines))
    return "\n".join(
        [f"In {printable(arguments.out)}:", *(f"  {name:<{width}}  {lines[name]}" for name in ordered)]
    )


def _hints(result: "AuditSummary", arguments: Namespace) -> Iterator[str]:
    n_needed, n_drawn = result["rows_needed"], result["rows_to_check"]
    if n_drawn > n_needed > 0:
        yield (
            f"The first {n_needed:,} rows to check narrow the number of wrong labels. The others narrow "
            "each tag's rates."
        )
    elif n_drawn < n_needed:
        yield f"To draw the {n_needed:,} rows that would narrow the range, pass --check-rows {n_needed}."
    if result["label_errors"] < FEW_ERRORS and arguments.min_probability >= 0.5 and not result["looks_clean"]:
        yield (
            "Few labels are flagged, which does not make the others right. Checked rows teach where the "
            "errors are, and --min-probability 0.3 also lists doubtful labels."
        )
    if result["suggests_classes"]:
        yield (
            "Every row has exactly one tag. If these are classes, --noise classes shows which are taken for "
            "which, and suggests one class for each suspect row."
        )
