"""``noisyml bounds``: its arguments, and the text that it prints."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from noisyml.cli.messages import printable
from noisyml.cli.options import amount, path, share
from noisyml.cli.printing import paragraph, table_text

if TYPE_CHECKING:
    from noisyml.commands.bounds import BoundsResult

SUMMARY = "bound the extra loss that wrong rates can cause"
USAGE = "RATES [options]"
EXAMPLE = "audit/rates.csv --rate-error 0.01 0.05 --plot bounds.png"
SHOWS_PROGRESS = False


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("rates", type=path, metavar="RATES", help="the rates.csv of an audit")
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
    from noisyml.commands.bounds import bound_rates

    return bound_rates(
        arguments.rates,
        arguments.algorithm,
        arguments.loss,
        arguments.rate_error,
        arguments.surrogate_regret or [0.0],
        arguments.plot,
    )


def describe(result: "BoundsResult", arguments: Namespace) -> Iterator[str]:
    table = result["bounds"]
    yield f"Bounds on {result['algorithm']}'s extra loss over the best classifier, if the rates are wrong:"
    columns = ["target", "rate_error", "surrogate_regret", "surrogate_term", "noise_term", "total"]
    yield table_text(table[[*columns, "sharp_noise_term", "sharp_total", "vacuous", "sharp_vacuous"]], 4)
    yield paragraph(
        "In the row 'all' every rate is wrong at once; in the row of a tag or group, only its own rates are. "
        "total is the bound of Zhang and Agarwal, and sharp_total a tighter one. A vacuous bound allows any "
        "loss, so it guarantees nothing."
        + " No theorem covers this learner: the values are only a guide."
        * bool(table["guide"].any())
    )
    if arguments.plot is not None:
        yield f"Wrote {printable(arguments.plot)}."
