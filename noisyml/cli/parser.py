"""The commands and their own options."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any, NoReturn

from noisyml._version import __version__
from noisyml.cli import options
from noisyml.cli.options import amount, count, path, share

_DATA = "a CSV, TSV, xlsx, JSON Lines, Parquet, ARFF, LIBSVM or npz file, or a folder of Parquet files"
_METHODS = (
    "auto, auto-one-sided, forward, ncplug, ncefp, ncoc, ccmn, uncorrected, pase, pase-scaling, "
    "pase-translation, pase-none, pmlmd, fpml, natal, parvls, upml-hl, upml-rl, candidates-only, "
    "verified-only"
)


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See '{self.prog} --help'.")


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="noisyml",
        description="Estimate the noise in multi-label data, find wrong labels, and train for the true ones.",
        epilog="Example:\n  noisyml audit reviews.csv --text review --labels tags --out audit",
    )
    parser.add_argument("--version", action="version", version=f"noisyml {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (add_options, summary, example) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.\n\nExample:\n  noisyml {name} {example}",
            usage=f"noisyml {name} {_USAGE[name]}[options]",
        )
        add_options(command)
        options.add_general(command)
    return parser


def _demo(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=path, default=Path("noisyml-demo"), metavar="DIR", help="default: noisyml-demo"
    )


def _audit(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=path, metavar="DATA", help=_DATA)
    help = "the folder for report.html, rates.csv, label_errors.csv and to_check.csv"
    parser.add_argument("--out", type=path, required=True, metavar="DIR", help=help)
    help = "list the labels that are wrong with at least this probability (default: 0.5)"
    parser.add_argument("--min-probability", type=share, default=0.5, metavar="P", help=help)
    help = "the number of rows to draw for to_check.csv (default: enough to narrow the intervals)"
    parser.add_argument("--check-rows", type=count, metavar="N", help=help)
    options.add_noise(parser)
    options.add_learning(parser)
    options.add_reading(parser)


def _fix(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=path, metavar="DATA", help="the file that was audited")
    help = "a label_errors.csv: all its lines but those with 'no' under accept, or else those with 'yes'"
    parser.add_argument("--fixes", type=path, required=True, metavar="FILE", help=help)
    parser.add_argument(
        "--out", type=path, required=True, metavar="FILE", help="the fixed copy, in the same format"
    )
    options.add_reading(parser)


def _fit(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=path, metavar="DATA", help=_DATA)
    parser.add_argument(
        "--out", type=path, required=True, metavar="MODEL", help="the file to save the model in"
    )
    help = (
        "what to predict for: few wrong cells (hamming, the default), or a high f1; ccmn also takes ranking"
    )
    parser.add_argument("--loss", type=str.lower, choices=("hamming", "f1", "ranking"), help=help)
    parser.add_argument("--method", default="auto", metavar="NAME", help=f"default: auto. One of {_METHODS}")
    options.add_noise(parser)
    options.add_learning(parser)
    options.add_reading(parser)


def _predict(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=path, metavar="MODEL", help="a saved model")
    parser.add_argument("data", type=path, metavar="DATA", help="rows with the model's columns, in any order")
    parser.add_argument(
        "--out", type=path, required=True, metavar="FILE", help="a .csv, .tsv, .jsonl or .parquet file"
    )
    options.add_reading(parser)


def _evaluate(parser: ArgumentParser) -> None:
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


def _bounds(parser: ArgumentParser) -> None:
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


def _compare(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=path, nargs="+", metavar="DATA", help="files whose labels count as true")
    help = f"with commas between them; the first is tested against the others. From {_METHODS}"
    parser.add_argument("--methods", type=options.names, nargs="+", required=True, metavar="NAMES", help=help)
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
    options.add_learning(parser)
    options.add_reading(parser)


_COMMANDS = {
    "demo": (_demo, "add noise to pairs of digits, estimate it and correct for it", "--out noisyml-demo"),
    "audit": (
        _audit,
        "estimate the noise, list the wrong labels and write a report",
        "reviews.csv --text review --labels tags --out audit",
    ),
    "fix": (
        _fix,
        "write accepted fixes into a copy of the data",
        "reviews.csv --fixes audit/label_errors.csv --out fixed.csv",
    ),
    "fit": (
        _fit,
        "train a classifier for the true tags",
        "reviews.csv --text review --labels tags --loss f1 --out model.noisyml",
    ),
    "predict": (_predict, "predict the tags of new rows", "model.noisyml new.csv --out predictions.csv"),
    "evaluate": (
        _evaluate,
        "score a model on the true tags, from noisy or clean labels",
        "model.noisyml test.csv",
    ),
    "bounds": (
        _bounds,
        "bound what errors in the estimated rates can cost",
        "audit/rates.csv --rate-error 0.01 0.05 --plot bounds.png",
    ),
    "compare": (
        _compare,
        "cross-validate methods on data with added noise",
        "songs.arff --methods auto,uncorrected --false-positive 0.1 0.3",
    ),
}
_USAGE = {
    "demo": "",
    "audit": "DATA --out DIR ",
    "fix": "DATA --fixes FILE --out FILE ",
    "fit": "DATA --out MODEL ",
    "predict": "MODEL DATA --out FILE ",
    "evaluate": "MODEL DATA ",
    "bounds": "RATES ",
    "compare": "DATA... --methods NAMES ",
}
