"""Find the columns that an option names, and hold the part that each plays."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from noisyml._base.messages import Message, Option, refusal
from noisyml.labels.names import find_names, name_key, name_some, quote

Names = str | Sequence[str]
"""Column names: a list, or text with commas between them. Each may be a glob such as ``tag_*``."""

LABEL_COLUMNS = ("labels", "tags", "label", "tag")


@dataclass(frozen=True)
class Roles:
    """The columns that play each part, spelled as in the file."""

    labels: list[str]
    text: list[str]
    features: list[str]  # in the file's order unless named; the text columns come first
    categories: list[str]
    id: str | None
    fold_by: str | None
    annotator: str | None
    image: str | None
    opinions: list[str] = field(default_factory=list)
    by: list[str] = field(default_factory=list)
    answer: str | None = None
    verified: str | None = None


class MissingColumnError(ValueError):
    """A column that is needed is not there, which may be because the header was misread."""

    cause: Message  # the message without the names that the file seems to have

    @classmethod
    def among(cls, cause: Message, columns: Sequence[str], guess: str = "") -> "MissingColumnError":
        """The error, with the columns that there are."""
        error = cls(Message(cause, f"{guess} The columns are {name_some(columns, 15)}."))
        error.cause = cause
        return error


def named_by(argument: str) -> Message:
    """How a message about a named column opens. It is a part of its own, for a caller that set the option."""
    return Message(Option(argument), " names")


def split_names(names: Names | None) -> list[str]:
    """The separate names or globs."""
    parts = names.split(",") if isinstance(names, str) else [] if names is None else map(str, names)
    return [part.strip() for part in parts if part.strip()]


def matching(pattern: str, columns: Sequence[str]) -> list[str]:
    """The columns that a name or glob fits, whatever their letter case."""
    key = name_key(pattern)
    return [column for column in columns if name_key(column) == key or fnmatchcase(name_key(column), key)]


def select_columns(
    names: Names | None, columns: Sequence[str], argument: str, taken: Collection[str] = ()
) -> list[str]:
    """The named columns, in the order named. A glob passes over those that are ``taken``."""
    is_one_name = isinstance(names, str) and find_names([names], columns) != [None]
    wanted = [str(names)] if is_one_name else split_names(names)
    chosen = []
    for name, position in zip(wanted, find_names(wanted, columns), strict=True):
        if position is None:
            chosen += _search(name, columns, argument, taken)
        elif columns[position] in taken:
            raise refusal(
                named_by(argument), f" {quote(name)}, which already has another part. Name it once."
            )
        else:
            chosen.append(columns[position])
    return list(dict.fromkeys(chosen))


def _search(name: str, columns: Sequence[str], argument: str, taken: Collection[str]) -> list[str]:
    vector = re.sub(r"\[\d+\]$", "", name)  # "embedding[3]" is a part of the column "embedding"
    found = [vector] if vector in columns else matching(name, columns)
    if free := [column for column in found if column not in taken]:
        return free
    close = difflib.get_close_matches(name, [column for column in columns if column not in taken], n=1)
    cause = Message(named_by(argument), f" {quote(name)}, but no column has that name.")
    raise MissingColumnError.among(cause, columns, f" Did you mean {quote(close[0])}?" if close else "")


def select_one(name: str | None, columns: Sequence[str], argument: str) -> str | None:
    """The one column that an option names."""
    chosen = select_columns(name, columns, argument)
    if len(chosen) > 1:
        raise refusal(Option(argument), f" fits {name_some(chosen)}. Name one column.")
    return chosen[0] if chosen else None
