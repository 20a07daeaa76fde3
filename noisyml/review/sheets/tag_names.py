"""A name on a sheet finds its own tag, though a spreadsheet may have rewritten it: 1.10 becomes 1.1."""

from collections.abc import Sequence

from noisyml._base.messages import note
from noisyml.labels import Tag, name_some
from noisyml.labels.names import name_finder, quote
from noisyml.review.sheets.keys import checksum
from noisyml.review.sheets.rewriting import PREFIX, NameIndex, can_be, is_as_typed, is_date


class TagNames:
    """The data's tags, for reading the cells ``written`` of one sheet."""

    def __init__(self, tags: Sequence[Tag], written: Sequence[str]) -> None:
        self.names = list(map(str, tags))
        self._index, self._as_typed = NameIndex(self.names), is_as_typed(written)
        self._by_checksum = {checksum([name]): at for at, name in enumerate(self.names)}
        self._find_loosely = name_finder(self.names)
        self._found: dict[str, list[int]] = {}

    def fitting(self, written: str) -> list[int]:
        """The columns of all tags that the name can mean."""
        if written not in self._found:
            self._found[written] = self._search(written)
        return self._found[written]

    def _search(self, written: str) -> list[int]:
        spelled = self._index.spelled(written)
        if not spelled and written.lower().startswith(PREFIX):
            return self._loosely(written[len(PREFIX) :])
        if self._as_typed and (spelled or self._index.is_as_typed):
            found = spelled
        else:
            found = self._index.fitting(written)
        return found or self._loosely(written)

    def _loosely(self, written: str) -> list[int]:
        return [] if (at := self._find_loosely(written)) is None else [at]

    def keyed(self, written: str, key_part: int | None) -> list[int]:
        """As ``fitting``, for a line whose key has the checksum of the name that we wrote there.

        That tag is meant, unless someone has typed another in its place.
        """
        own = None if key_part is None else self._by_checksum.get(key_part)
        if own is None:
            return [] if key_part == checksum([written]) else self.fitting(written)
        is_another = self._index.spelled(written) not in ([], [own])
        if not can_be(written, self.names[own]) or (is_another and (self._as_typed or is_date(written))):
            return self.fitting(written)
        if is_another:
            note(
                f"{quote(written)} is read as {quote(self.names[own])} where the audit wrote that tag, "
                "since spreadsheets rewrite numbers. If you mean the other tag, write "
                f"{quote(PREFIX + written)}."
            )
        return [own]


def unclear_name(written: str, found: Sequence[int], tags: Sequence[Tag], where: str) -> ValueError:
    """The error for a name that fits several tags."""
    names = [str(tags[at]) for at in found]
    return ValueError(
        f"{quote(written)} at {where} can mean the tags {name_some(names)}, since spreadsheets rewrite "
        f"numbers. Write {quote(PREFIX + names[0])} or the like."
    )
