"""``noisyml fix``: its arguments, and the text that it prints."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from noisyml.cli import options
from noisyml.cli.messages import printable
from noisyml.cli.options import READING, given, path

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
    options.add_reading(parser)


def run(arguments: Namespace) -> "FixCounts":
    from noisyml.workflows.fix import fix_file

    return fix_file(arguments.data, arguments.fixes, arguments.out, given(arguments, READING))


def describe(result: "FixCounts", arguments: Namespace) -> Iterator[str]:
    yield (
        f"Added {result['tags_added']:,} and removed {result['tags_removed']:,} tags in "
        f"{result['rows_changed']:,} rows. Wrote {printable(arguments.out)}."
    )
