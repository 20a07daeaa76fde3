"""``noisyml audit``: its arguments, and the text that it prints."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from noisyml.cli import options
from noisyml.cli.messages import printable
from noisyml.cli.options import count, path, request, share
from noisyml.cli.printing import data_summary, rates_and_notes

if TYPE_CHECKING:
    from noisyml.commands.audit import AuditResult

SUMMARY = "estimate the noise, list the wrong labels and write a report"
USAGE = "DATA --out DIR [options]"
EXAMPLE = "reviews.csv --text review --labels tags --out audit"
SHOWS_PROGRESS = True
FEW_ERRORS = 20  # a shorter list of label errors comes with a hint on how to lengthen it


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=path, metavar="DATA", help=options.DATA_HELP)
    help = "the folder for report.html, rates.csv, label_errors.csv and to_check.csv"
    parser.add_argument("--out", type=path, required=True, metavar="DIR", help=help)
    help = "list the labels that are wrong with at least this probability (default: 0.5)"
    parser.add_argument("--min-probability", type=share, default=0.5, metavar="P", help=help)
    help = "the number of rows to draw for to_check.csv (default: enough to narrow the intervals)"
    parser.add_argument("--check-rows", type=count, metavar="N", help=help)
    options.add_noise(parser)
    options.add_learning(parser)
    options.add_reading(parser)


def run(arguments: Namespace) -> "AuditResult | None":
    from noisyml.commands.audit import audit_file

    return audit_file(request(arguments), arguments.out, arguments.min_probability, arguments.check_rows)


def describe(result: "AuditResult", arguments: Namespace) -> Iterator[str]:
    yield data_summary(result)
    yield from rates_and_notes(result)
    purposes = {
        "report": "the report: start here",
        "rates": "the rates and their intervals",
        "label_errors_reviewed": "the earlier list, with your verdicts",
        "label_errors": f"{result['label_errors']:,} suspect labels: review them, then run 'noisyml fix'",
        "to_check": f"{result['rows_to_check']:,} random rows: label some from the top, then pass it as "
        "--verified",
        "audit": "the estimate, for 'noisyml review' and 'noisyml bounds'",
    }
    lines = {
        name: next(text for key, text in purposes.items() if name.startswith(key)) for name in result["files"]
    }
    ordered = sorted(lines, key=lambda name: list(purposes.values()).index(lines[name]))
    width = max(map(len, lines))
    yield "\n".join(
        [f"In {printable(arguments.out)}:", *(f"  {name:<{width}}  {lines[name]}" for name in ordered)]
    )
    if result["label_errors"] < FEW_ERRORS and arguments.min_probability >= 0.5:
        yield "Few labels are more likely wrong than right. --min-probability 0.3 also lists doubtful ones."
