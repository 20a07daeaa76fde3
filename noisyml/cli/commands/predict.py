"""``noisyml predict``: its arguments, and the text that it prints."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from noisyml._base.messages import printable
from noisyml.cli import options
from noisyml.cli.options import path, request
from noisyml.cli.printing import table_text
from noisyml.workflows.options import READING

if TYPE_CHECKING:
    from noisyml.workflows.predict import PredictResult

SUMMARY = "predict the tags of new rows"
USAGE = "MODEL DATA --out FILE [options]"
EXAMPLE = "model.noisyml new.csv --out predictions.csv"
SHOWS_PROGRESS = True


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=path, metavar="MODEL", help="a saved model")
    parser.add_argument(
        "data", type=path, metavar="DATA", help="rows with the model's columns, or a folder of pictures"
    )
    parser.add_argument(
        "--out", type=path, required=True, metavar="FILE", help="a .csv, .tsv, .jsonl or .parquet file"
    )
    options.add_flags(parser, READING)


def run(arguments: Namespace) -> "PredictResult":
    from noisyml.workflows.predict import predict_file

    return predict_file(arguments.model, request(arguments.data, arguments), arguments.out)


def describe(result: "PredictResult", arguments: Namespace) -> Iterator[str]:
    yield table_text(result["predicted"])
    yield f"Wrote the tags of {result['rows']:,} rows to {printable(arguments.out)}."
