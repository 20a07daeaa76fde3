"""``noisyml fix``: its arguments, and the text that it prints."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from noisyml._base.messages import printable
from noisyml.cli import options
from noisyml.cli.options import path
from noisyml.workflows.options import READING

if TYPE_CHECKING:
    from noisyml.review.apply import FixCounts

SUMMARY = "write accepted fixes into a copy of the data"
USAGE = "DATA --fixes FILE --out FILE [options]"
EXAMPLE = "reviews.csv --fixes audit/label_errors.csv --out fixed.csv"
SHOWS_PROGRESS = False


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=path, metavar="DATA", help="the file that was audited")
    help = (
        "a label_errors.csv: all its lines but those with 'no' under accept, or else those with 'yes'; "
        "or a filled-in to_check.csv: all its answers"
    )
    parser.add_argument("--fixes", type=path, required=True, metavar="FILE", help=help)
    parser.add_argument(
        "--out", type=path, required=True, metavar="FILE", help="the fixed copy, in the same format"
    )
    options.add_flags(parser, READING)


def run(arguments: Namespace) -> "FixCounts":
    from noisyml.review.apply import apply_fixes
    from noisyml.workflows.request import reading_options

    return apply_fixes(arguments.data, arguments.fixes, arguments.out, reading_options(vars(arguments)))


def describe(result: "FixCounts", arguments: Namespace) -> Iterator[str]:
    yield (
        f"Added {result['tags_added']:,} and removed {result['tags_removed']:,} tags in "
        f"{result['rows_changed']:,} rows. Wrote {printable(arguments.out)}."
    )
