"""``noisyml bounds``: its arguments, and the text that it prints."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from noisyml._base.messages import paragraph, printable
from noisyml.cli.options import amount, path, share
from noisyml.cli.printing import table_text

if TYPE_CHECKING:
    from noisyml.workflows.bounds import BoundsResult

SUMMARY = "show the extra loss that wrong rates can cause"
USAGE = "AUDIT [options]"
EXAMPLE = "audit --plot cost.png"
SHOWS_PROGRESS = False


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "rates", type=path, metavar="AUDIT", help="the folder of an audit, or only a rates.csv"
    )
    help = (
        "ncplug, ncefp, ncoc, forward or ccmn (default: the first of these that fits the rates and the loss)"
    )
    parser.add_argument("--algorithm", type=str.lower, metavar="NAME", help=help)
    parser.add_argument("--loss", type=str.lower, metavar="NAME", help="hamming or f1")
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    help = "how far each true rate may be from its estimate (default: within the file's intervals)"
    parser.add_argument("--rate-error", type=share, metavar="E", help=help, **many)
    help = "the excess logistic loss of the fit (default: 0)"
    parser.add_argument("--surrogate-regret", type=amount, metavar="R", help=help, **many)
    parser.add_argument(
        "--plot", type=path, metavar="FILE", help="a .png, .svg, .pdf or .jpg file to draw them in"
    )


def run(arguments: Namespace) -> "BoundsResult":
    from noisyml.workflows.bounds import bound_rates

    return bound_rates(
        arguments.rates,
        arguments.algorithm,
        arguments.loss,
        arguments.rate_error,
        arguments.surrogate_regret or [0.0],
        arguments.plot,
    )


def describe(result: "BoundsResult", arguments: Namespace) -> Iterator[str]:
    from noisyml.diagnostics.bounds.rate_cost import loss_text
    from noisyml.diagnostics.bounds.regret_bound import bounds_in_words

    table = result["bounds"]
    if cost := result.get("cost"):
        *figures, advice = cost["summary"].split("\n")
        yield "\n".join(figures)
        yield table_text(cost["forecast"].assign(likely=cost["forecast"]["likely"].map(loss_text)))
        yield paragraph(
            f"{advice} The likely cost and its forecast are estimates. The most it can be is proved from the "
            "out-of-fold probabilities, then checked against the given labels."
        )
    if note := result.get("note"):
        yield paragraph(note)
    yield f"Bounds on {result['algorithm']}'s extra loss over the best classifier, on the worst data:"
    columns = ["target", "rate_error", "surrogate_regret", "surrogate_term", "noise_term", "total"]
    shown = bounds_in_words(table)[[*columns, "sharp_noise_term", "sharp_total", "vacuous", "sharp_vacuous"]]
    yield table_text(shown, 4)
    yield paragraph(
        "In the row 'all' every rate is wrong at once; in the row of a tag or group, only its own rates are. "
        "total is the bound of Zhang and Agarwal, and sharp_total a tighter one. A vacuous bound allows any "
        "loss, so it says nothing."
        + " These theorems do not cover this learner: the values are only a guide."
        * bool(table["guide"].any())
    )
    if arguments.plot is not None:
        yield f"Wrote {printable(arguments.plot)}."
