"""``noisyml evaluate``: its arguments, and the text that it prints."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from noisyml._base.messages import Message, paragraph
from noisyml.cli import options
from noisyml.cli.options import path, request
from noisyml.cli.printing import table_text
from noisyml.workflows.options import ON_CONFLICT, READING, VERIFIED_SAMPLING

if TYPE_CHECKING:
    import pandas as pd

    from noisyml.workflows.evaluate import EvaluateResult

SUMMARY = "score a model on the true tags, from noisy or clean labels"
USAGE = "MODEL DATA [options]"
EXAMPLE = "model.noisyml test.csv"
SHOWS_PROGRESS = True
ADVICE = (
    "To measure the scores, check some random rows of this file ('noisyml audit' draws them) and pass them "
    "as --verified. If these labels are right, pass --clean."
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=path, metavar="MODEL", help="a saved model")
    parser.add_argument(
        "data", type=path, metavar="DATA", help="labelled rows that the model was not fitted on"
    )
    noise = parser.add_mutually_exclusive_group()
    noise.add_argument("--clean", action="store_true", help="the labels are right, so nothing is corrected")
    noise.add_argument(
        "--noise",
        type=path,
        metavar="RATES",
        help="a rates.csv to correct with, in place of the model's rates",
    )
    help = (
        "checked rows of DATA, such as the to_check.csv of its audit: they measure the scores, without rates"
    )
    noise.add_argument("--verified", type=path, metavar="FILE", help=help)
    options.add_flag(parser, VERIFIED_SAMPLING)
    options.add_flag(parser, ON_CONFLICT)
    options.add_flags(parser, READING)


def run(arguments: Namespace) -> "EvaluateResult":
    from noisyml.workflows.evaluate import evaluate_file

    return evaluate_file(arguments.model, request(arguments.data, arguments), arguments.clean)


def describe(result: "EvaluateResult", arguments: Namespace) -> Iterator[str]:
    rows, scores = f"{result['rows']:,}", result["scores"]
    if result["verified_rows"]:
        basis = f"the true labels of {rows} rows, measured on {result['verified_rows']:,} verified ones"
    elif result["corrected"]:
        basis = f"{rows} noisy rows, corrected for slips"
    else:
        basis = f"{rows} clean rows" if arguments.clean else f"the given labels of {rows} rows, not corrected"
        scores = scores.drop(columns="on_given_labels")
    yield f"Scores on {basis}, with 95% intervals:"
    yield table_text(scores, 4)
    if result["ranking"]:
        import pandas as pd

        yield table_text(pd.DataFrame([result["ranking"]]), 4)
    yield table_text(_with_intervals(result["per_tag"]), 0)
    if not arguments.clean:
        yield paragraph(
            Message("Assumed: ", result["assumes"], *(Message(" ", note) for note in result["notes"]))
        )
    if not (arguments.clean or result["verified_rows"]):
        yield paragraph(ADVICE)


def _with_intervals(per_tag: "pd.DataFrame") -> "pd.DataFrame":
    """Each score and its bounds in one column, so that the table fits a terminal."""
    shown = per_tag[["tag", "n_true", "n_predicted"]].copy()
    for name in ("precision", "recall", "f1"):
        cells = per_tag[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
        shown[name] = ["{:.3f} ({:.2f} to {:.2f})".format(*cell) if cell[0] >= 0 else "-" for cell in cells]
    return shown
