"""``noisyml fit``: its arguments, and the text that it prints."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from noisyml.cli import options
from noisyml.cli.messages import printable
from noisyml.cli.options import path, request
from noisyml.cli.printing import data_summary, paragraph, rates_and_notes

if TYPE_CHECKING:
    from noisyml.commands.fit import FitResult

SUMMARY = "train a classifier for the true tags"
USAGE = "DATA --out MODEL [options]"
EXAMPLE = "reviews.csv --text review --labels tags --loss f1 --out model.noisyml"
SHOWS_PROGRESS = True


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=path, metavar="DATA", help=options.DATA_HELP)
    parser.add_argument(
        "--out", type=path, required=True, metavar="MODEL", help="the file to save the model in"
    )
    help = (
        "what to predict for: few wrong cells (hamming, the default), or a high f1; ccmn also takes ranking"
    )
    parser.add_argument("--loss", type=str.lower, choices=("hamming", "f1", "ranking"), help=help)
    parser.add_argument(
        "--method", default="auto", metavar="NAME", help=f"default: auto. One of {options.METHOD_NAMES}"
    )
    options.add_noise(parser)
    options.add_learning(parser)
    options.add_reading(parser)


def run(arguments: Namespace) -> "FitResult | None":
    from noisyml.commands.fit import fit_model

    return fit_model(request(arguments), arguments.out, arguments.method)


def describe(result: "FitResult", arguments: Namespace) -> Iterator[str]:
    yield data_summary(result)
    yield from rates_and_notes(result)
    yield paragraph(f"Learner: {result['learner']}. {result['reason'] or ''}")
    yield f"Saved the model as {printable(arguments.out)}."
