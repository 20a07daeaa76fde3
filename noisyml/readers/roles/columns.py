"""Decide which columns are labels, texts, features and ids."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from noisyml._base.messages import Message, Option, note, refusal
from noisyml.labels.names import find_names, name_key, name_some, quote

Names = str | Sequence[str]
"""Column names: a list, or text with commas between them. Each may be a glob such as ``tag_*``."""

LABEL_COLUMNS = ("labels", "tags", "label", "tag")
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")


@dataclass(frozen=True)
class Roles:
    """The columns that play each part, spelled as in the file."""

    labels: list[str]
    text: list[str]
    features: list[str]  # in the file's order unless named; the text columns come first
    categories: list[str]
    id: str | None
    fold_by: str | None
    annotator: str | None = None
    image: str | None = None


class MissingColumnError(ValueError):
    """A column that is needed is not there, which may be because the header was misread."""

    cause: Message  # the message without the names that the file seems to have

    @classmethod
    def among(cls, cause: Message, columns: Sequence[str], guess: str = "") -> "MissingColumnError":
        """The error, with the columns that there are."""
        error = cls(Message(cause, f"{guess} The columns are {name_some(columns, 15)}."))
        error.cause = cause
        return error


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
                Option(argument), f" names {quote(name)}, which already has another part. Name it once."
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
    cause = Message(Option(argument), f" names {quote(name)}, but no column has that name.")
    raise MissingColumnError.among(cause, columns, f" Did you mean {quote(close[0])}?" if close else "")


def select_one(name: str | None, columns: Sequence[str], argument: str) -> str | None:
    """The one column that an option names."""
    chosen = select_columns(name, columns, argument)
    if len(chosen) > 1:
        raise refusal(Option(argument), f" fits {name_some(chosen)}. Name one column.")
    return chosen[0] if chosen else None


def _default_labels(columns: Sequence[str]) -> list[str]:
    found = [column for column in columns if name_key(column) in LABEL_COLUMNS]
    if len(found) != 1:
        forms = ": one column of tag lists, or several columns of 0 and 1."
        cause = Message("Say which columns hold the labels with ", Option("labels"), forms)
        raise MissingColumnError.among(cause, columns)
    return found


def assign_roles(
    columns: Sequence[str],
    *,
    labels: Names | None = None,
    text: Names | None = None,
    id: str | None = None,
    features: Names | None = None,
    ignore: Names | None = None,
    fold_by: str | None = None,
    categories: Names | None = None,
    annotator: str | None = None,
    image: str | None = None,
    not_features: Collection[str] = (),
) -> Roles:
    """Apply the column options.

    The features default to the ``text`` and ``image`` columns, or else to all that have no other part and
    are not among ``not_features``.
    """
    voter, pictures = select_one(annotator, columns, "annotator"), select_one(image, columns, "image")
    content = [] if pictures is None else [pictures]
    id_column, fold_column = select_one(id, columns, "id"), select_one(fold_by, columns, "fold_by")
    ignored = set(select_columns(ignore, columns, "ignore"))
    texts = select_columns(text, columns, "text", ignored)
    keys = {column for column in (id_column, fold_column, voter) if column is not None}
    texts = [name for name in texts if name != pictures]
    content = texts + content
    taken = ignored | set(content)
    label_columns = select_columns(
        _default_labels(columns) if labels is None else labels, columns, "labels", taken | keys
    )
    taken |= set(label_columns)
    if features is not None:
        others = [
            name
            for name in select_columns(features, columns, "features", taken - set(content))
            if name not in content
        ]
    else:
        taken |= keys | set(not_features)
        others = [] if content else _without_saved_index([name for name in columns if name not in taken])
    return Roles(
        label_columns,
        texts,
        content + others,
        select_columns(categories, columns, "categories"),
        id_column,
        fold_column,
        voter,
        pictures,
    )


def _without_saved_index(columns: list[str]) -> list[str]:
    if ids := [name for name in columns if _SAVED_INDEX.fullmatch(name)]:
        note(
            f"The unnamed column {name_some(ids)} is taken for row numbers. To use it, name it in ",
            Option("features"),
            ".",
        )
    return [name for name in columns if name not in ids]
