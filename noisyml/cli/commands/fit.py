"""``noisyml fit``: its arguments, and the text that it prints."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from noisyml._base.messages import Message, paragraph, printable
from noisyml.cli import options
from noisyml.cli.options import path
from noisyml.cli.printing import data_summary, rates_and_notes
from noisyml.workflows.options import AIMS, DEFAULT_AIMS, FIT, listed_aims

if TYPE_CHECKING:
    from noisyml.workflows.fit import FitSummary

SUMMARY = "train a classifier for the true tags"
USAGE = "DATA --out MODEL [options]"
EXAMPLE = "reviews.csv --text review --labels tags --loss f1 --out model.noisyml"
SHOWS_PROGRESS = True


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=path, metavar="DATA", help=options.DATA_HELP)
    parser.add_argument(
        "--out", type=path, required=True, metavar="MODEL", help="the file to save the model in"
    )
    options.add_flags(parser, FIT)


def run(arguments: Namespace) -> "FitSummary":
    from noisyml.workflows.fit import fit_and_describe

    return fit_and_describe(arguments.data, arguments.out, options.keywords(arguments, FIT))[1]


def describe(result: "FitSummary", arguments: Namespace) -> Iterator[str]:
    if result["headline"]:
        yield paragraph(result["headline"])
    yield data_summary(result)
    yield from rates_and_notes(result)
    yield paragraph(Message(f"Learner: {result['learner']}. ", result["reason"] or ""))
    if (aim := result["loss"]) in AIMS:
        others = listed_aims([name for name in DEFAULT_AIMS if name != aim])
        choices = "" if aim == "accuracy" else f" With the default method, --loss also takes {others}."
        yield paragraph(f"Aimed at: {listed_aims([aim])}.{choices}")
    yield f"Saved the model as {printable(arguments.out)}."
