"""``noisyml evaluate``: its arguments, and the text that it prints."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from noisyml.cli import options
from noisyml.cli.options import path, request
from noisyml.cli.printing import table_text

if TYPE_CHECKING:
    from noisyml.commands.evaluate import EvaluateResult

SUMMARY = "score a model on the true tags, from noisy or clean labels"
USAGE = "MODEL DATA [options]"
EXAMPLE = "model.noisyml test.csv"
SHOWS_PROGRESS = True


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=path, metavar="MODEL", help="a saved model")
    parser.add_argument(
        "data", type=path, metavar="DATA", help="labelled rows that the model was not fitted on"
    )
    noise = parser.add_mutually_exclusive_group()
    noise.add_argument("--clean", action="store_true", help="the labels are right, so nothing is corrected")
    noise.add_argument(
        "--noise", metavar="RATES", help="a rates.csv to correct with, in place of the model's rates"
    )
    options.add_on_conflict(parser)
    options.add_reading(parser)


def run(arguments: Namespace) -> "EvaluateResult | None":
    from noisyml.commands.evaluate import evaluate_file

    return evaluate_file(arguments.model, request(arguments), arguments.clean)


def describe(result: "EvaluateResult", arguments: Namespace) -> Iterator[str]:
    if result["corrected"]:
        yield f"Scores on the true tags, estimated from {result['rows']:,} noisy rows, with 95% intervals:"
        yield table_text(result["scores"], 4)
        yield "The intervals assume that the noise rates are right. If these labels are right, pass --clean."
    else:
        yield f"Scores on {result['rows']:,} clean rows, with 95% intervals:"
        yield table_text(result["scores"].drop(columns="on_given_labels"), 4)
    if result["ranking"]:
        import pandas as pd

        yield table_text(pd.DataFrame([result["ranking"]]), 4)
