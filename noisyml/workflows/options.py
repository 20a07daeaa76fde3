"""The options of the whole jobs, each declared once: as a keyword in Python, and as a flag of a command.

A value is the flag's text, or what is natural in Python. ``--help`` loads this, so it imports nothing heavy.
"""

import difflib
import inspect
import json
import math
import os
import re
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
_QUOTED = r'\s*"(?:[^"\\]|\\.)*"'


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


def _name_or_rows(value: object) -> object:
    return value if isinstance(value, str) else path_or_rows(value)


def files_among(values: Iterable[object]) -> list[Path]:
    """The paths, and the texts that name a file, as ``labels`` may. A bare word counts as a name."""
    named = (Path(v).expanduser() if isinstance(v, str) and _is_file(v) else v for v in values)
    return [value for value in named if isinstance(value, Path)]


def _is_file(text: str) -> bool:
    return bool(Path(text).suffix) and os.path.isfile(os.path.expanduser(text))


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


def groups(value: Any) -> list[list[str]] | str:
    """``a,b;c,d``, in which a name may be in double quotes; or a list of lists; or ``auto``."""
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    if isinstance(value, str):
        listed = (
            re.findall(f"{_QUOTED}|[^,]+", group) for group in re.findall(f"(?:{_QUOTED}|[^;])+", value)
        )
        value = [[_unquoted(name.strip()) for name in group if name.strip()] for group in listed]
    elif not (_is_list(value) and all(map(_is_list, value := list(value)))):
        raise ValueError("write the groups as [['a', 'b'], ['c', 'd']] or as 'a,b;c,d'")
    if not (parsed := [list(map(str, group)) for group in map(_plain, value) if group]):
        raise ValueError("no group is named; write them as 'a,b;c,d'")
    return parsed


def _unquoted(name: str) -> str:
    return json.loads(name) if re.fullmatch(_QUOTED, name) else name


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
    """What an option takes: as ``--help`` and a docstring call it, and as a function that checks it."""

    metavar: str | None
    parse: Callable[[Any], Any]
    description: str = "str"
    choices: tuple[str, ...] | None = None
    repeats: bool = False  # as a flag, it may be given several times
    is_list: bool = False  # as a flag, it takes all the words that follow


def _one_of(*choices: str) -> Kind:
    return Kind(None, lambda value: str(value).lower(), "{" + ", ".join(map(repr, choices)) + "}", choices)


SWITCH = Kind(None, _switch, "bool")
_NAME, _COLUMN, _MARK = (Kind(metavar, _text) for metavar in ("NAME", "COLUMN", "MARK"))
_NAMES = Kind("NAMES", _plain, "str or list of str")
_VALUES = Kind("VALUE", _plain, "str or list", repeats=True)
_COUNT, _RATES = Kind("N", count, "int"), Kind("RATE", known_rates, "float, dict or str")


@dataclass(frozen=True)
class Setting:
    name: str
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

_OTHERS = Message("; other columns then count only if ", Option("features"), " names them")
_SAME_ID = Message("lines with the same ", Option("id"))
_FORMATS = "csv, xlsx, jsonl, parquet, arrow, fasttext, arff, libsvm, npz, mat, matrix or pictures"
READING: Sections = {
    "columns": (
        Setting("labels", _NAMES, "a column that lists the tags, or a 0/1 column for each: a,b,c or 'tag_*'"),
        Setting(
            "votes",
            _NAMES,
            "a column per annotator, rule or model; or a pattern such as '{tag}_{annotator}'",
        ),
        Setting("text", _NAMES, Message("columns of free text", _OTHERS)),
        Setting("image", _COLUMN, Message("a column of paths of pictures, from the data's folder", _OTHERS)),
        Setting("features", _NAMES, "the columns to learn from (default: texts and pictures, or else all)"),
        Setting("ignore", _NAMES, "columns to leave out"),
        Setting("categories", _NAMES, "columns that are categories although they look like numbers"),
        Setting("opinions", _NAMES, "columns of other sources' tags, classes or scores, such as an LLM's"),
        Setting(
            "by", _NAMES, "columns to slice the errors by, such as a vendor or a date; they are no features"
        ),
        Setting("id", _COLUMN, "the column that names the rows"),
        Setting("fold_by", _COLUMN, "rows with equal values in this column share a fold"),
    ),
    "rows": (
        Setting("where", _VALUES._replace(metavar="COLUMN=VALUE"), "use only these rows; also COLUMN!=VALUE"),
        Setting("merge_rows", SWITCH, Message(_SAME_ID, " are one row, with the tags of all of them")),
        Setting("answer", _COLUMN, "each line says yes or no of one tag; a tag without a line is unknown"),
        Setting("annotator", _COLUMN, Message("who gave each line's labels: ", _SAME_ID, " vote on one row")),
    ),
    "file layout, needed only where a message asks for it": (
        Setting("no_tags", _VALUES, "a word that means 'no tags', such as none"),
        Setting("unknown", _VALUES, "a label cell's value that means 'unknown', such as -1"),
        Setting("tag_separator", _MARK, "what separates a cell's tags (default: ';', ',' or '|', as found)"),
        Setting("tag_path", _MARK, "the mark in a tag such as 'a > b', which then also means 'a'"),
        Setting("blank", _NAME, "what an empty cell in a 0/1 column means: absent or unknown"),
        Setting("format", _NAME, f"one of {_FORMATS}"),
        Setting("sheet", _NAME, "the sheet of a workbook"),
        Setting("header_line", _COUNT, "the line with the column names, counted from 1"),
        Setting("no_header", SWITCH, "the file has no column names; its columns are named 0, 1, 2, ..."),
        Setting("delimiter", _MARK, "what separates the cells of a CSV file"),
        Setting("decimal", _MARK, "the decimal mark: '.' or ','"),
        Setting("encoding", _NAME, "the encoding of a text file"),
    ),
}
ON_CONFLICT = Setting(
    "on_conflict", _one_of("error", "unknown"), "how to treat a row with two tags of a group"
)
_GROUPS = Kind("'a,b;c,d'", groups, "list of lists, or str such as 'a,b;c,d'")
_CPES = _one_of("auto", "linear", "trees", "mlp", "fine-tune")
LEARNING: Sections = {
    "learning": (
        Setting("encoder", _NAME, "a sentence-transformers model that embeds texts, beside their words"),
        Setting("image_encoder", _NAME, "the model that embeds pictures (default: facebook/dinov2-small)"),
        Setting("cpe", _CPES, "the probability model (default: auto, a stack of those that help)"),
        Setting(
            "groups",
            _GROUPS,
            "groups of similar tags, which get mistaken for one another (default: auto, to find them)",
        ),
        ON_CONFLICT,
    )
}
VERIFIED_SAMPLING = Setting(
    "verified_sampling",
    _one_of(RANDOM, "selected"),
    "how the checked rows were chosen: selected ones were picked for looking wrong, and so measure nothing",
    RANDOM,
)
_ROWS = Kind("FILE", path_or_rows, "path or frame")
_NUMBERS = Kind("FILE", path_or_rows, "path, frame or array")
NAME_OR_RATES = Kind("NAME_OR_RATES", _name_or_rows, "str, path or frame")
_IF_KNOWN = "if known: 0.1, or 'a=0.1,b=0' for some tags"
_NOISE: Sections = {
    "what you know of the noise": (
        Setting(
            "noise",
            NAME_OR_RATES,
            "the model to estimate (auto, ifn, stsn, group, ccn, or classes for one class per row), a "
            "rates.csv, or for fit: none. Default: classes where every row has exactly one tag, else auto",
        ),
        Setting(
            "verified",
            _ROWS,
            "a filled-in to_check.csv, other checked rows, or a column of the data that holds some",
        ),
        VERIFIED_SAMPLING,
        Setting("proba", _NUMBERS, "your own out-of-sample probabilities: a table or a .npy file"),
        Setting("false_positive", _RATES, f"how often a tag is given wrongly, {_IF_KNOWN}"),
        Setting("false_negative", _RATES, f"how often a tag is missed, {_IF_KNOWN}"),
        Setting("shared_rates", SWITCH, "all tags have the same rates"),
    )
}
GENERAL: Sections = {
    "general": (
        Setting("seed", _COUNT, "seeds all that is random, so that a run repeats", 0),
        Setting("device", _NAME, "where to compute: auto, cpu, cuda or cuda:N", "auto"),
    )
}
_LISTS = (
    Setting("min_probability", Kind("P", share, "float"), "list the labels at least this likely wrong", 0.5),
    Setting(
        "check_rows", _COUNT, "how many rows to_check.csv gets (default: enough to narrow the intervals)"
    ),
    Setting(
        "check", _one_of(RANDOM, PLANNED), "a plan favours likely errors, and still measures rates", RANDOM
    ),
    Setting(
        "fail_above",
        Kind("SHARE", share, "float"),
        "fail, with exit status 3, if surely more of the labels are wrong: in all rows, or in a slice",
    ),
)
_AIM = f"what to predict for: {listed_aims(DEFAULT_AIMS)}; ccmn also takes ranking. Default: hamming"
_LEARNER = (
    Setting("loss", _one_of(*DEFAULT_AIMS, "ranking")._replace(metavar="NAME"), _AIM),
    Setting("method", _NAME, f"the learner: one of {METHOD_NAMES}", "auto"),
)
AUDIT: Sections = {None: _LISTS, **_NOISE, **LEARNING, **READING}
FIT: Sections = {None: _LEARNER, **_NOISE, **LEARNING, **READING}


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
