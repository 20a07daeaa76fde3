"""The commands and their arguments. ``jobs`` and ``wording`` each have a function of every command's name."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from noisyml.workflows import options
from noisyml.workflows.options import LEARNING, METHOD_NAMES, READING, SWITCH, Kind, Sections, Setting, share

Result = Mapping[str, Any]  # of a command, as --json prints it
OUTPUTS = ("out", "plot", "keep")  # every other path is protected as an input
_LAST_PORT = 65535


@dataclass(frozen=True)
class Command:
    summary: str
    example: str
    operands: tuple[Setting, ...] = ()
    required: tuple[Setting, ...] = ()  # these and the rest are flags
    exclusive: tuple[Setting, ...] = ()
    flags: tuple[Setting, ...] = ()
    sections: Sections = field(default_factory=dict)
    usual: tuple[str, ...] = ()  # of the sections' settings, those that --help shows first
    shows_progress: bool = True


def _path(name: str, metavar: str, help: str, is_list: bool = False) -> Setting:
    return Setting(name, Kind(metavar, options.path, is_list=is_list), help)


def _port(text: str) -> int:
    if options.count(text) > _LAST_PORT:
        raise ValueError(f"a port is at most {_LAST_PORT}")
    return int(text)


_DATA = _path(
    "data",
    "DATA",
    "a CSV, TSV, xlsx, JSON, Parquet, Arrow, fastText, ARFF, LIBSVM, npz or MATLAB file; or a folder of "
    "tables, or with a subfolder of pictures per class",
)
_MODEL = _path("model", "MODEL", "a saved model")
_NAME, _RATES = Kind("NAME", str.lower), Kind("RATE", share, is_list=True)
_COLUMNS = ("labels", "votes", "annotator", "text", "image", "features", "id")
_EACH_RATE = "the training labels at this rate; each rate is a case of its own"

COMMANDS = {
    "demo": Command(
        "add noise to pairs of digits, estimate it and correct for it",
        "--out noisyml-demo",
        flags=(replace(_path("out", "DIR", "the folder for its audit"), default=Path("noisyml-demo")),),
    ),
    "audit": Command(
        "say how many labels are wrong, list the suspects and write a report",
        "reviews.csv --text review --labels tags --out audit",
        (_DATA,),
        (_path("out", "DIR", "the folder for report.html, rates.csv, label_errors.csv and to_check.csv"),),
        sections=options.AUDIT,
        usual=(*_COLUMNS, "verified", "opinions", "encoder", "by", "fail_above"),
    ),
    "review": Command(
        "check the rows of an audit in a browser",
        "audit",
        (_path("out", "DIR", "the audit's folder; the answers go there too"),),
        flags=(
            Setting("port", Kind("N", _port), "the port on 127.0.0.1; 0 takes a free one", default=0),
            Setting("no_browser", SWITCH, "only print the page's address", default=False),
        ),
        shows_progress=False,
    ),
    "fix": Command(
        "write accepted fixes into a copy of the data",
        "reviews.csv --fixes audit/label_errors.csv --out fixed.csv",
        (_path("data", "DATA", "the file that was audited"),),
        (
            _path(
                "fixes",
                "FILE",
                "a label_errors.csv: all its lines but those with 'no' under accept, or else those with "
                "'yes'; or a filled-in to_check.csv: all its answers",
            ),
            _path("out", "FILE", "the fixed copy, in the same format"),
        ),
        sections=READING,
        shows_progress=False,
    ),
    "fit": Command(
        "train a classifier for the true tags",
        "reviews.csv --text review --labels tags --loss f1 --out model.noisyml",
        (_DATA,),
        (_path("out", "MODEL", "the file to save the model in"),),
        sections=options.FIT,
        usual=(*_COLUMNS, "verified", "opinions", "encoder", "loss", "method"),
    ),
    "predict": Command(
        "predict the tags of new rows",
        "model.noisyml new.csv --out predictions.csv",
        (_MODEL, _path("data", "DATA", "rows with the model's columns, or a folder of pictures")),
        (_path("out", "FILE", "a .csv, .tsv, .jsonl or .parquet file"),),
        sections=READING,
    ),
    "evaluate": Command(
        "score a model on given, checked or clean labels",
        "model.noisyml test.csv",
        (_MODEL, _path("data", "DATA", "labelled rows that the model was not fitted on")),
        exclusive=(
            Setting(
                "clean",
                SWITCH,
                "the labels are right, so agreement with them is the true score",
                default=False,
            ),
            Setting(
                "noise",
                options.NAME_OR_RATES._replace(metavar="RATES"),
                "correct the scores for slips: those of a rates.csv, or with auto the model's own",
            ),
            _path(
                "verified",
                "FILE",
                "checked rows of DATA, such as the to_check.csv of its audit: they measure the scores, "
                "without rates",
            ),
        ),
        flags=(options.VERIFIED_SAMPLING, options.ON_CONFLICT),
        sections=READING,
    ),
    "bounds": Command(
        "show the extra loss that wrong rates can cause",
        "audit --plot cost.png",
        (_path("rates", "AUDIT", "the folder of an audit, or only a rates.csv"),),
        flags=(
            Setting(
                "algorithm",
                _NAME,
                "ncplug, ncefp, ncoc, forward or ccmn (default: the first of these that fits the rates and "
                "the loss)",
            ),
            Setting("loss", _NAME, "hamming, f1, macro_f1 or micro_f1; classes have their error rate"),
            Setting(
                "rate_error",
                Kind("E", share, is_list=True),
                "how far each true rate may be from its estimate (default: within the file's intervals)",
            ),
            Setting(
                "surrogate_regret",
                Kind("R", options.amount, is_list=True),
                "the excess logistic loss of the fit (default: 0)",
            ),
            _path("plot", "FILE", "a .png, .svg, .pdf or .jpg file to draw them in"),
        ),
        shows_progress=False,
    ),
    "compare": Command(
        "cross-validate methods on data with added noise",
        "songs.arff --methods auto,uncorrected --false-positive 0.1 0.3",
        (_path("data", "DATA", "files whose labels count as true", is_list=True),),
        (
            Setting(
                "methods",
                Kind("NAMES", options.names, is_list=True),
                f"with commas between them; the first is tested against the others. From {METHOD_NAMES}",
            ),
        ),
        flags=(
            Setting("false_positive", _RATES, f"add wrong tags to {_EACH_RATE}"),
            Setting("false_negative", _RATES, f"remove tags from {_EACH_RATE}"),
            Setting(
                "verified_share",
                Kind("SHARE", share),
                "the share of training rows whose true labels the methods get",
                0.1,
            ),
            Setting("folds", Kind("N", options.count), "the number of folds", 10),
            _path("out", "DIR", "a folder for the tables and plots"),
            _path("keep", "DIR", "a folder for finished folds, to resume from"),
        ),
        sections={**LEARNING, **READING},
    ),
}
