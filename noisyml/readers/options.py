"""What the user says about a file, in the one form that every part of the readers takes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from noisyml._base.messages import Option, refusal
from noisyml.labels.names import Tag, name_some, quote
from noisyml.readers.cells.values import Values, value_keys
from noisyml.readers.columns import LABEL_COLUMNS, Names, split_names

Where: TypeAlias = str | Sequence[str] | Mapping[str, Values]
"""``"COLUMN=VALUE"`` or ``"COLUMN!=VALUE"``, a list of those, or each column's value or values."""

NO_HEADER = Option("header", False)
_SEPARATOR_NAMES = {"space": " ", "tab": "\t", "\\t": "\t", "\\n": "\n", "newline": "\n"}


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of ``read_dataset``, which describes them."""

    labels: Any = None  # names; for some formats also a count or a file
    text: Names | None = None
    id: str | None = None
    features: Names | None = None
    ignore: Names | None = None
    fold_by: str | None = None
    categories: Names | None = None
    tags: Sequence[Tag] | None = None
    tag_separator: str | None = None
    blank: str | None = None
    format: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    no_tags: Values | None = None
    unknown: Values | None = None
    where: Where | None = None
    header: bool = True
    merge_rows: bool = False
    annotator: str | None = None
    image: str | None = None
    opinions: Names | None = None
    by: Names | None = None
    votes: Names | None = None
    answer: str | None = None
    tag_path: str | None = None
    verified: str | None = None

    def __post_init__(self) -> None:
        for name in ("header", "merge_rows"):  # to pandas, header=0 and header=None mean other things
            if not isinstance(getattr(self, name), bool):
                raise ValueError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        for name, (one, other) in (("blank", ("absent", "unknown")), ("decimal", (".", ","))):
            if (value := getattr(self, name)) not in (None, one, other):
                raise refusal(Option(name), f" must be {one!r} or {other!r}, not {quote(value)}.")
        if not self.header and self.header_line is not None:
            raise refusal(NO_HEADER, " and ", Option("header_line"), " contradict each other. Keep one.")
        if self.tag_path is not None and not self.tag_path.strip():
            raise refusal(Option("tag_path"), " must be the mark between a path's parts, such as '>'.")
        if both := name_some(sorted(self.no_tags_keys & self.unknown_keys)):
            raise refusal(Option("no_tags"), " and ", Option("unknown"), f" both name {both}. Keep one.")

    @property
    def stated(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        values = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return {name: value for name, value in values.items() if value is not getattr(ReadOptions, name)}

    @property
    def expected(self) -> list[str]:
        """The columns that a table should have, which help to find its sheet and its header."""
        votes = [re.sub(r"\{\w+\}", "*", name) for name in split_names(self.votes)]
        named = (votes or (LABEL_COLUMNS if self.labels is None else self.labels), self.text, self.id)
        return [name for names in named for name in split_names(names)] or split_names(self.features)

    @property
    def separator(self) -> str | None:
        """The mark that ``tag_separator`` stands for."""
        return _SEPARATOR_NAMES.get(self.tag_separator or "", self.tag_separator)

    @cached_property
    def no_tags_keys(self) -> frozenset[str]:
        """The keys of the words that mean "no tags"."""
        return value_keys(self.no_tags)

    @cached_property
    def unknown_keys(self) -> frozenset[str]:
        """The keys of the values that mean "unknown"."""
        return value_keys(self.unknown)
