"""The options of the whole jobs, each declared once: as a keyword in Python, and as a flag of a command.

A value is the flag's text, or what is natural in Python. ``--help`` loads this, so it imports nothing heavy.
"""

import difflib
import inspect
import math
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from noisyml._base.messages import PARAGRAPH_WIDTH, Message, Option, Terms, errors_starting_with, spell

METHOD_NAMES = (
    "auto, auto-one-sided, forward, ncplug, ncefp, ncoc, ccmn, uncorrected, pase, pase-scaling, "
    "pase-translation, pase-none, pmlmd, fpml, natal, parvls, upml-hl, upml-rl, candidates-only, "
    "verified-only"
)
AIMS = {
    "hamming": "few wrong cells",
    "f1": "a high F1 of each row",
    "macro_f1": "a high F1 of each tag, rare ones too",
    "micro_f1": "a high F1 of all cells together",
    "ranking": "each row's true tags ranked first",
    "accuracy": "the right class for most rows",
}
DEFAULT_AIMS = ("hamming", "f1", "macro_f1", "micro_f1")  # those that the default method takes
RANDOM, PLANNED = "random", "planned"


def listed_aims(aims: Iterable[str]) -> str:
    return ", ".join(f"{name} ({AIMS[name]})" for name in aims)


def path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise ValueError(f"a path is needed, not {type(value).__name__}")
    if not os.fspath(value).strip():
        raise ValueError("the path is empty")
    return Path(value).expanduser()


def path_or_rows(value: object) -> object:
    return path(value) if isinstance(value, str | os.PathLike) else value


def count(value: object) -> int:
    if not ((text := str(value)).isdecimal() and int(text) < 2**32):
        raise ValueError(f"{value!r} is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def amount(value: object) -> float:
    try:
        number = float(str(value).removesuffix("%")) / (100 if str(value).endswith("%") else 1)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"{value!r} is not a number of at least 0, such as 0.05")
    return number


def share(value: object) -> float:
    if (number := amount(value)) > 1:
        raise ValueError(f"{value!r} is not between 0 and 1; write 5 in 100 as 0.05 or 5%")
    return number


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def groups(value: Any) -> list[list[str]]:
    """``a,b;c,d``, or a list of lists."""
    if isinstance(value, str):
        value = [names(group) for group in value.split(";")]
    elif not (_is_list(value) and all(map(_is_list, value := list(value)))):
        raise ValueError("write the groups as [['a', 'b'], ['c', 'd']] or as 'a,b;c,d'")
    if not (parsed := [list(map(str, group)) for group in map(_plain, value) if group]):
        raise ValueError("no group is named; write them as 'a,b;c,d'")
    return parsed


def known_rates(value: Any) -> float | list[float] | dict[Any, float]:
    """``0.1`` for every tag, or ``a=0.1,b=0`` for some; or a list or a dict."""
    if isinstance(value, str) and "=" in value:
        value = {tag.strip(): rate for tag, _, rate in (pair.rpartition("=") for pair in names(value))}
    if hasattr(value, "items"):
        return {_plain(tag): share(rate) for tag, rate in value.items()}
    return list(map(share, value)) if _is_list(value) else share(value)


def _switch(value: object) -> bool | None:
    """Off is as if it had not been named."""
    if value not in (True, False):
        raise ValueError(f"{value!r} is neither True nor False")
    return bool(value) or None


def _text(value: object) -> str:
    if _is_list(value):
        raise ValueError(f"one value is needed, not {type(value).__name__}")
    return str(value)


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _plain(value: Any) -> Any:
    """Python's own lists and numbers, which a file can keep, in place of those of NumPy and pandas."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if _is_list(value):
        return [_plain(item) for item in (sorted(value, key=str) if isinstance(value, set) else value)]
    return value.item() if hasattr(value, "item") else value


class Kind(NamedTuple):
    """What an option takes: in the words of a docstring, and as a function that checks and converts it."""

    description: str
    parse: Callable[[Any], Any]
    choices: tuple[str, ...] | None = None


def _one_of(*choices: str) -> Kind:
    return Kind("{" + ", ".join(map(repr, choices)) + "}", lambda value: str(value).lower(), choices)


_TEXT, _NAMES = Kind("str", _text), Kind("str or list of str", _plain)
_COUNT, _RATES = Kind("int", count), Kind("float, dict or str", known_rates)
SWITCH = Kind("bool", _switch)
REPEATED = Kind("str or list", _plain)  # as a flag, it may be given several times


@dataclass(frozen=True)
class Setting:
    name: str
    metavar: str | None
    kind: Kind
    help: str
    default: object = None

    def parse(self, value: object) -> Any:
        with errors_starting_with(Option(self.name), ": "):
            parsed = self.default if value is None else self.kind.parse(value)
            if value is not None and self.kind.choices and parsed not in self.kind.choices:
                raise ValueError(f"{value!r} is not one of {', '.join(self.kind.choices)}")
        return parsed


Sections = Mapping[str | None, tuple[Setting, ...]]
"""Settings under the titles that ``--help`` gives them."""

_OTHER_COLUMNS = Message("; other columns then count only if ", Option("features"), " names them")
_SAME_ID = Message("lines with the same ", Option("id"))
_COLUMNS = (
    Setting(
        "labels",
        "NAMES",
        _NAMES,
        "a column that lists the tags, or a 0/1 column for each, given as a,b,c or 'tag_*'",
    ),
    Setting("text", "NAMES", _NAMES, Message("columns of free text", _OTHER_COLUMNS)),
    Setting(
        "image",
        "COLUMN",
        _TEXT,
        Message("a column of paths of pictures, relative to the data's file", _OTHER_COLUMNS),
    ),
    Setting(
        "features",
        "NAMES",
        _NAMES,
        Message("the columns to learn from (default: all others, unless ", Option("text"), " is given)"),
    ),
    Setting("ignore", "NAMES", _NAMES, "columns to leave out"),
    Setting("categories", "NAMES", _NAMES, "columns that are categories although they look like numbers"),
    Setting("id", "COLUMN", _TEXT, "the column that names the rows"),
    Setting("fold_by", "COLUMN", _TEXT, "rows with equal values in this column share a fold"),
)
_ROWS = (
    Setting(
        "where",
        "COLUMN=VALUE",
        REPEATED,
        "use only the rows where COLUMN=VALUE, or where COLUMN!=VALUE",
    ),
    Setting("merge_rows", None, SWITCH, Message(_SAME_ID, " are one row, with the tags of all of them")),
    Setting(
        "annotator",
        "COLUMN",
        _TEXT,
        Message("who gave each line's labels: ", _SAME_ID, " are votes on one row"),
    ),
)
_LAYOUT = (
    Setting("no_tags", "WORD", REPEATED, "a word that means 'no tags', such as none"),
    Setting("unknown", "VALUE", REPEATED, "a label cell's value that means 'unknown', such as -1"),
    Setting(
        "tag_separator",
        "MARK",
        _TEXT,
        "what separates the tags in a cell (default: ';', ',' or '|', as found)",
    ),
    Setting("blank", "MEANING", _TEXT, "what an empty cell in a 0/1 column means: absent or unknown"),
    Setting(
        "format",
        "NAME",
        _TEXT,
        "one of csv, xlsx, jsonl, parquet, arrow, fasttext, arff, libsvm, npz, mat, matrix or pictures",
    ),
    Setting("sheet", "NAME", _TEXT, "the sheet of a workbook"),
    Setting("header_line", "N", _COUNT, "the line with the column names, counted from 1"),
    Setting("no_header", None, SWITCH, "the file has no column names; its columns are named 0, 1, 2, ..."),
    Setting("delimiter", "MARK", _TEXT, "what separates the cells of a CSV file"),
    Setting("decimal", "MARK", _TEXT, "the decimal mark: '.' or ','"),
    Setting("encoding", "NAME", _TEXT, "the encoding of a text file"),
)
READING: Sections = {
    "columns": _COLUMNS,
    "rows": _ROWS,
    "file layout, needed only where a message asks for it": _LAYOUT,
}

ON_CONFLICT = Setting(
    "on_conflict", None, _one_of("error", "unknown"), "what to do with a row that has two tags of one group"
)
LEARNING: Sections = {
    "learning": (
        Setting("encoder", "NAME", _TEXT, "embed texts with this sentence-transformers model"),
        Setting(
            "image_encoder",
            "NAME",
            _TEXT,
            "embed pictures with this model of transformers (default: facebook/dinov2-small)",
        ),
        Setting("cpe", None, _one_of("linear", "mlp"), "the probability model (default: linear)"),
        Setting(
            "groups",
            "'a,b;c,d'",
            Kind("list of lists, or str such as 'a,b;c,d'", groups),
            "groups of similar tags, which get mistaken for one another",
        ),
        ON_CONFLICT,
    )
}

VERIFIED_SAMPLING = Setting(
    "verified_sampling",
    None,
    _one_of(RANDOM, "selected"),
    "how the checked rows were chosen: selected ones were picked for looking wrong, and so measure nothing",
    RANDOM,
)
_IF_KNOWN = "if known: 0.1, or 'a=0.1,b=0' for some tags"
_NOISE: Sections = {
    "what you know of the noise": (
        Setting(
            "noise",
            "NAME_OR_RATES",
            Kind(
                "str, path or frame", lambda value: value if isinstance(value, str) else path_or_rows(value)
            ),
            "the model to estimate (auto, ifn, stsn, group, ccn, or classes for one class per row), a "
            "rates.csv, or for fit: none. Default: auto, and classes for a folder of pictures",
        ),
        Setting(
            "verified",
            "FILE",
            Kind("path or frame", path_or_rows),
            "a filled-in to_check.csv, or other checked rows",
        ),
        VERIFIED_SAMPLING,
        Setting(
            "proba",
            "FILE",
            Kind("path, frame or array", path_or_rows),
            "your own out-of-sample probabilities: a table or a .npy file",
        ),
        Setting("false_positive", "RATE", _RATES, f"how often a tag is given wrongly, {_IF_KNOWN}"),
        Setting("false_negative", "RATE", _RATES, f"how often a tag is missed, {_IF_KNOWN}"),
        Setting("shared_rates", None, SWITCH, "all tags have the same rates"),
    )
}
GENERAL: Sections = {
    "general": (
        Setting("seed", "N", _COUNT, "seeds all that is random, so that a run repeats", 0),
        Setting("device", "D", _TEXT, "where to compute: auto, cpu, cuda or cuda:N", "auto"),
    )
}

AUDIT: Sections = {
    None: (
        Setting(
            "min_probability",
            "P",
            Kind("float", share),
            "list the labels that are wrong with at least this probability",
            0.5,
        ),
        Setting(
            "check_rows",
            "N",
            _COUNT,
            "the number of rows to draw for to_check.csv (default: enough to narrow the intervals)",
        ),
        Setting(
            "check",
            None,
            _one_of(RANDOM, PLANNED),
            "how to draw them: a planned sheet favours likely errors, and still measures the rates",
            RANDOM,
        ),
    ),
    **_NOISE,
    **LEARNING,
    **READING,
}
FIT: Sections = {
    None: (
        Setting(
            "loss",
            "NAME",
            _one_of(*DEFAULT_AIMS, "ranking"),
            f"what to predict for: {listed_aims(DEFAULT_AIMS)}; ccmn also takes ranking. Default: hamming",
        ),
        Setting("method", "NAME", _TEXT, f"the learner: one of {METHOD_NAMES}", "auto"),
    ),
    **_NOISE,
    **LEARNING,
    **READING,
}


def settings_of(*sections: Sections) -> dict[str, Setting]:
    return {one.name: one for each in sections for section in each.values() for one in section}


def parse_keywords(given: Mapping[str, object], sections: Sections) -> dict[str, Any]:
    """A value for each of these settings and the general ones."""
    settings = settings_of(sections, GENERAL)
    for name in (name for name in given if name not in settings):
        close = difflib.get_close_matches(name.lower(), settings, n=1)
        advice = f"Did you mean {close[0]!r}?" if close else f"The keywords are {', '.join(settings)}."
        raise TypeError(f"There is no keyword {name!r}. {advice}")
    return {name: setting.parse(given.get(name)) for name, setting in settings.items()}


_Job = TypeVar("_Job", bound=Callable[..., object])


def listing(sections: Sections) -> Callable[[_Job], _Job]:
    """List the settings that a function's ``**options`` stand for, in its signature and its docstring."""

    def complete(job: _Job) -> _Job:
        signature, lines = inspect.signature(job), ["Other Parameters", "-" * 16]
        *parameters, _options = signature.parameters.values()
        for one in settings_of(sections, GENERAL).values():
            default = False if one.kind is SWITCH else one.default
            parameters.append(inspect.Parameter(one.name, inspect.Parameter.KEYWORD_ONLY, default=default))
            help = spell(one.help, Terms.KEYWORDS)
            lines.append(f"{one.name} : {one.kind.description}, default={default!r}")
            sentence = help[0].upper() + help[1:] + "." * (not help.endswith("."))
            lines += [
                f"    {line}" for line in textwrap.wrap(sentence, PARAGRAPH_WIDTH, break_on_hyphens=False)
            ]
        job.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        head, returns, tail = inspect.cleandoc(job.__doc__ or "").partition("Returns\n")
        job.__doc__ = head + "\n".join([*lines, "", returns + tail])
        return job

    return complete
