"""``noisyml demo``: its arguments, and the text that it prints."""

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from noisyml._base.messages import paragraph, printable
from noisyml.cli.options import path
from noisyml.cli.printing import table_text

if TYPE_CHECKING:
    from noisyml.workflows.demo import DemoResult

SUMMARY = "add noise to pairs of digits, estimate it and correct for it"
USAGE = "[options]"
EXAMPLE = "--out noisyml-demo"
SHOWS_PROGRESS = True


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=path, default=Path("noisyml-demo"), metavar="DIR", help="default: noisyml-demo"
    )


def run(arguments: Namespace) -> "DemoResult":
    from noisyml.workflows.demo import run_demo

    return run_demo(arguments.out, arguments.seed, arguments.device)


def describe(result: "DemoResult", arguments: Namespace) -> Iterator[str]:
    yield paragraph(
        f"{result['rows']:,} pictures of two handwritten digits each. Inside each group of similar digits, "
        "tags were switched at the rate sigma. The rates were then estimated from the noisy tags alone:"
    )
    yield table_text(
        result["rates"][["target", "parameter", "true", "estimate", "lower", "upper", "evidence"]]
    )
    yield paragraph(f"{result['headline']} In truth, {result['wrong_labels']:,} are wrong.")
    yield f"Scores on the true tags of {result['test_rows']:,} pictures of other handwriting:"
    yield table_text(result["scores"])
    yield (
        f"Open {printable(arguments.out / 'report.html')} for the report. To check rows in a browser, run:\n"
        f"  noisyml review {printable(shlex.quote(str(arguments.out)))}"
    )
