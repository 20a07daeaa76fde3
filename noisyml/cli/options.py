"""The options that several commands share, and the types of their values."""

import math
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from noisyml.workflows.inputs import Request

DATA_HELP = (
    "a CSV, TSV, xlsx, JSON, Parquet, Arrow, fastText, ARFF, LIBSVM, npz or MATLAB file; or a folder of "
    "Parquet files, or with a subfolder of pictures per class"
)
METHOD_NAMES = (
    "auto, auto-one-sided, forward, ncplug, ncefp, ncoc, ccmn, uncorrected, pase, pase-scaling, "
    "pase-translation, pase-none, pmlmd, fpml, natal, parvls, upml-hl, upml-rl, candidates-only, "
    "verified-only"
)
LOSS_NAMES = ("hamming", "f1", "macro_f1", "micro_f1", "ranking")
COLUMNS = {
    "labels": (
        "NAMES",
        "a column that lists the tags, or a 0/1 column for each, given as a,b,c or 'tag_*'",
    ),
    "text": ("NAMES", "columns of free text; other columns then count only if --features names them"),
    "image": (
        "COLUMN",
        "a column of paths of pictures, relative to DATA; other columns then count only if --features "
        "names them",
    ),
    "features": ("NAMES", "the columns to learn from (default: all others, unless --text is given)"),
    "ignore": ("NAMES", "columns to leave out"),
    "categories": ("NAMES", "columns that are categories although they look like numbers"),
    "id": ("COLUMN", "the column that names the rows"),
    "fold_by": ("COLUMN", "rows with equal values in this column share a fold"),
}
ROWS = {
    "where": ("COLUMN=VALUE", "use only these rows; also COLUMN!=VALUE. May be given several times"),
    "merge_rows": ("", "lines with the same --id are one row, with the tags of all of them"),
    "annotator": ("COLUMN", "who gave each line's labels: lines with the same --id are votes on one row"),
}
LAYOUT = {
    "no_tags": ("WORD", "a word that means 'no tags', such as none. May be given several times"),
    "unknown": ("VALUE", "a label cell's value that means 'unknown', such as -1. May be given several times"),
    "tag_separator": ("MARK", "what separates the tags in a cell (default: ';', ',' or '|', as found)"),
    "blank": ("MEANING", "what an empty cell in a 0/1 column means: absent or unknown"),
    "format": (
        "NAME",
        "csv, xlsx, jsonl, parquet, arrow, fasttext, arff, libsvm, npz, mat, matrix or pictures",
    ),
    "sheet": ("NAME", "the sheet of a workbook"),
    "header_line": ("N", "the line with the column names, counted from 1"),
    "header": ("", "the file has no column names; its columns are named 0, 1, 2, ..."),
    "delimiter": ("MARK", "what separates the cells of a CSV file"),
    "decimal": ("MARK", "'.' or ','"),
    "encoding": ("NAME", "the encoding of a text file"),
}
READING = (*COLUMNS, *ROWS, *LAYOUT)
_REPEATED = ("where", "no_tags", "unknown")
_SWITCHES = {"merge_rows": ("--merge-rows", True), "header": ("--no-header", False)}
LEARNING = ("tag_groups", "cpe", "loss", "on_conflict", "false_positive", "false_negative", "shared_rates")
OUTPUTS = ("out", "plot", "keep")


def input_paths(arguments: Namespace) -> list[Path]:
    """Every path among the arguments but the ``OUTPUTS``, so that a new option is protected unasked."""
    given = [value for name, value in vars(arguments).items() if name not in OUTPUTS]
    values = [item for value in given for item in (value if isinstance(value, list) else [value])]
    # Options such as --labels and --noise take a name or a file. A bare word counts as a name.
    files = [Path(v) for v in values if isinstance(v, str) and Path(v).suffix]
    return [value for value in values if isinstance(value, Path)] + [
        f for f in files if os.path.isfile(os.path.expanduser(f))
    ]


def path(text: str) -> Path:
    if not text.strip():
        raise ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def count(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**32):
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def amount(text: str) -> float:
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a number of at least 0, such as 0.05")
    return value


def share(text: str) -> float:
    if (value := amount(text)) > 1:
        raise ArgumentTypeError(f"{text!r} is not between 0 and 1; write 5 in 100 as 0.05 or 5%")
    return value


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def groups(text: str) -> list[list[str]]:
    if not (parsed := [names(group) for group in text.split(";") if names(group)]):
        raise ArgumentTypeError("no group is named; write them as 'a,b;c,d'")
    return parsed


def known_rates(text: str) -> float | dict[str, float]:
    """``0.1`` for every tag, or ``a=0.1,b=0`` for some."""
    if "=" not in text:
        return share(text)
    return {tag.strip(): share(rate) for tag, _, rate in (pair.rpartition("=") for pair in names(text))}


def add_reading(parser: ArgumentParser) -> None:
    for title, options in (
        ("columns", COLUMNS),
        ("rows", ROWS),
        ("file layout, needed only where a message asks for it", LAYOUT),
    ):
        group = parser.add_argument_group(title)
        for name, (metavar, help) in options.items():
            if name in _SWITCHES:
                flag, value = _SWITCHES[name]
                group.add_argument(flag, dest=name, action="store_const", const=value, help=help)
            else:
                group.add_argument(
                    f"--{name.replace('_', '-')}",
                    metavar=metavar,
                    help=help,
                    type=count if name == "header_line" else str,
                    action="append" if name in _REPEATED else "store",
                )


def add_learning(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("learning")
    group.add_argument("--encoder", metavar="NAME", help="embed texts with this sentence-transformers model")
    help = "embed pictures with this model of transformers (default: facebook/dinov2-small)"
    group.add_argument("--image-encoder", metavar="NAME", help=help)
    group.add_argument(
        "--cpe", type=str.lower, choices=("linear", "mlp"), help="the probability model (default: linear)"
    )
    group.add_argument(
        "--groups",
        dest="tag_groups",
        type=groups,
        metavar="'a,b;c,d'",
        help="groups of similar tags, which get mistaken for one another",
    )
    add_on_conflict(group)


def add_on_conflict(parser: ArgumentParser | _ArgumentGroup) -> None:
    parser.add_argument(
        "--on-conflict",
        choices=("error", "unknown"),
        help="what to do with a row that has two tags of one group",
    )


def add_noise(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("what you know of the noise")
    group.add_argument(
        "--noise",
        metavar="NAME_OR_RATES",
        help="the model to estimate (auto, ifn, stsn, group, ccn, or classes for one class per row), a "
        "rates.csv, or for fit: none. Default: auto, and classes for a folder of pictures",
    )
    group.add_argument(
        "--verified", type=path, metavar="FILE", help="a filled-in to_check.csv, or other checked rows"
    )
    group.add_argument(
        "--verified-sampling",
        choices=("random", "selected"),
        default="random",
        help="selected: the rows were checked because they looked wrong, and so set no rate",
    )
    group.add_argument(
        "--proba",
        type=path,
        metavar="FILE",
        help="your own out-of-sample probabilities: a table or a .npy file",
    )
    for name, meaning in (("positive", "is given wrongly"), ("negative", "is missed")):
        help = f"how often a tag {meaning}, if known: 0.1, or 'a=0.1,b=0' for some tags"
        group.add_argument(f"--false-{name}", type=known_rates, metavar="RATE", help=help)
    group.add_argument(
        "--shared-rates", action="store_const", const=True, help="all tags have the same rates"
    )


def add_general(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("general")
    group.add_argument(
        "--seed", type=count, default=0, metavar="N", help="default: 0, so that a command repeats"
    )
    group.add_argument("--device", default="auto", metavar="D", help="auto, cpu, cuda or cuda:N")
    group.add_argument("--json", action="store_true", help="print the result as JSON")


def given(arguments: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    """Those of these options that have a value."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def request(arguments: Namespace) -> "Request":
    from noisyml.workflows.inputs import Request

    files, encoders = ("data", "noise", "proba", "verified"), ("encoder", "image_encoder")
    settings = given(arguments, (*files, *encoders, "verified_sampling", "device", "seed"))
    return Request(reading=given(arguments, READING), learning=given(arguments, LEARNING), **settings)
