"""What the user says about how the labels are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from noisyml._base.messages import Option, refusal
from noisyml.labels import Tag
from noisyml.labels.names import name_some, quote
from noisyml.readers.cells.values import Values, value_keys

SEPARATOR_NAMES = {"space": " ", "tab": "\t", "\\t": "\t", "\\n": "\n", "newline": "\n"}
LABEL_OPTIONS = ("tags", "tag_separator", "blank", "no_tags", "unknown")


@dataclass(frozen=True)
class LabelOptions:
    """The options of ``read_dataset`` that bear on a label cell."""

    tags: Sequence[Tag] | None = None
    tag_separator: str | None = None
    blank: str | None = None
    no_tags: Values | None = None
    unknown: Values | None = None

    def __post_init__(self) -> None:
        if self.blank not in (None, "absent", "unknown"):
            raise refusal(Option("blank"), f" must be 'absent' or 'unknown', not {quote(self.blank)}.")
        if both := sorted(self.no_tags_keys & self.unknown_keys):
            raise refusal(
                Option("no_tags"), " and ", Option("unknown"), f" both name {name_some(both)}. Keep one."
            )

    @property
    def separator(self) -> str | None:
        """The mark that ``tag_separator`` stands for."""
        return SEPARATOR_NAMES.get(self.tag_separator or "", self.tag_separator)

    @cached_property
    def no_tags_keys(self) -> frozenset[str]:
        """The keys of the words that mean "no tags"."""
        return value_keys(self.no_tags)

    @cached_property
    def unknown_keys(self) -> frozenset[str]:
        """The keys of the values that mean "unknown"."""
        return value_keys(self.unknown)
