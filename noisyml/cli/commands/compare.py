"""``noisyml compare``: its arguments, and the text that it prints."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from noisyml._base.messages import printable
from noisyml.cli import options
from noisyml.cli.options import count, path, request, share
from noisyml.cli.printing import table_text
from noisyml.workflows.options import LEARNING, METHOD_NAMES, READING, names

if TYPE_CHECKING:
    from noisyml.workflows.compare import CompareResult

SUMMARY = "cross-validate methods on data with added noise"
USAGE = "DATA... --methods NAMES [options]"
EXAMPLE = "songs.arff --methods auto,uncorrected --false-positive 0.1 0.3"
SHOWS_PROGRESS = True


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=path, nargs="+", metavar="DATA", help="files whose labels count as true")
    help = f"with commas between them; the first is tested against the others. From {METHOD_NAMES}"
    parser.add_argument("--methods", type=names, nargs="+", required=True, metavar="NAMES", help=help)
    for name, meaning in (("positive", "add wrong tags to"), ("negative", "remove tags from")):
        help = f"{meaning} the training labels at this rate; each rate is a case of its own"
        parser.add_argument(
            f"--false-{name}", dest=f"added_{name}", type=share, nargs="+", metavar="RATE", help=help
        )
    help = "the share of training rows whose true labels the methods get (default: 0.1)"
    parser.add_argument("--verified-share", type=share, default=0.1, metavar="SHARE", help=help)
    parser.add_argument("--folds", type=count, default=10, metavar="N", help="default: 10")
    parser.add_argument("--out", type=path, metavar="DIR", help="a folder for the tables and plots")
    parser.add_argument(
        "--keep", type=path, metavar="DIR", help="a folder for finished folds, to resume from"
    )
    options.add_flags(parser, LEARNING)
    options.add_flags(parser, READING)


def run(arguments: Namespace) -> "CompareResult":
    from noisyml.workflows.compare import compare_files

    comparison = compare_files(
        arguments.data,
        [name for listed in arguments.methods for name in listed],
        request(arguments.data[0], arguments),
        arguments.out,
        false_positive=arguments.added_positive or 0.0,
        false_negative=arguments.added_negative or 0.0,
        verified=arguments.verified_share,
        cv=arguments.folds,
        folder=arguments.keep,
    )
    return {"summary": comparison.summary, "tests": comparison.wilcoxon()}


def describe(result: "CompareResult", arguments: Namespace) -> Iterator[str]:
    summary, keys = result["summary"], ["dataset", "noise", "method"]
    cells = summary.assign(cell=summary["mean"].map("{:.3f}".format) + summary["std"].map(" ± {:.3f}".format))
    wide = cells.pivot_table("cell", keys, "metric", aggfunc="first", sort=False).rename_axis(columns=None)
    yield "Scores on the true tags: the mean and standard deviation over the folds."
    yield table_text(wide.reset_index(), most=None)
    if len(result["tests"]):
        yield "Wilcoxon signed-rank tests of the first method against the others:"
        yield table_text(result["tests"], most=None)
    if arguments.out is not None:
        yield f"Wrote the tables and plots to {printable(arguments.out)}."
