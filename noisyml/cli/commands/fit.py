"""``noisyml fit``: its arguments, and the text that it prints."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from noisyml.cli import options
from noisyml.cli.messages import in_flags, printable
from noisyml.cli.options import path, request
from noisyml.cli.printing import data_summary, paragraph, rates_and_notes

if TYPE_CHECKING:
    from noisyml.workflows.fit import FitResult

SUMMARY = "train a classifier for the true tags"
USAGE = "DATA --out MODEL [options]"
EXAMPLE = "reviews.csv --text review --labels tags --loss f1 --out model.noisyml"
SHOWS_PROGRESS = True
AIMS = {
    "hamming": "few wrong cells",
    "f1": "a high F1 of each row",
    "macro_f1": "a high F1 of each tag, rare ones too",
    "micro_f1": "a high F1 of all cells together",
    "ranking": "each row's true tags ranked first",
    "accuracy": "the right class for most rows",
}
DEFAULT_AIMS = ("hamming", "f1", "macro_f1", "micro_f1")  # those that the default method takes


def _listed(aims: Iterable[str]) -> str:
    return ", ".join(f"{name} ({AIMS[name]})" for name in aims)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=path, metavar="DATA", help=options.DATA_HELP)
    parser.add_argument(
        "--out", type=path, required=True, metavar="MODEL", help="the file to save the model in"
    )
    help = f"what to predict for: {_listed(DEFAULT_AIMS)}; ccmn also takes ranking. Default: hamming"
    parser.add_argument("--loss", type=str.lower, choices=options.LOSS_NAMES, metavar="NAME", help=help)
    parser.add_argument(
        "--method", default="auto", metavar="NAME", help=f"default: auto. One of {options.METHOD_NAMES}"
    )
    options.add_noise(parser)
    options.add_learning(parser)
    options.add_reading(parser)


def run(arguments: Namespace) -> "FitResult | None":
    from noisyml.workflows.fit import fit_model

    return fit_model(request(arguments), arguments.out, arguments.method)


def describe(result: "FitResult", arguments: Namespace) -> Iterator[str]:
    if result["headline"]:
        yield paragraph(in_flags(result["headline"]))
    yield data_summary(result)
    yield from rates_and_notes(result)
    yield paragraph(f"Learner: {result['learner']}. {result['reason'] or ''}")
    if (aim := result["loss"]) in AIMS:
        others = _listed([name for name in DEFAULT_AIMS if name != aim])
        choices = "" if aim == "accuracy" else f" With the default method, --loss also takes {others}."
        yield paragraph(f"Aimed at: {_listed([aim])}.{choices}")
    yield f"Saved the model as {printable(arguments.out)}."
