"""Errors and notes that carry their options as data, so that each caller reads them in their own terms.

One setting has up to three spellings: ``row_groups`` in the library, ``fold_by=`` in a whole job such as
``noisyml.audit``, and ``--fold-by`` on the command line. A ``Message`` keeps such parts apart from its plain
text, which may quote the user's own words and is never rewritten::

    raise ValueError(Message(f"{name!r} is no column. Check ", Option("labels"), "."))
"""

import re
import shlex
import textwrap
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import Any, Self, TypeAlias

PARAGRAPH_WIDTH = 100
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Terms(Enum):
    """Who reads a message: the caller of a library function, of a whole job, or of a command."""

    LIBRARY = "library"
    KEYWORDS = "keywords"
    FLAGS = "flags"


@dataclass(frozen=True)
class Option:
    """A keyword of the whole jobs, which is also a flag. With a ``value``, it is that very setting."""

    name: str
    value: object = None

    def spelled(self, terms: Terms) -> str:
        if terms is Terms.KEYWORDS and self.value is False:  # named after its flag
            return f"no_{self.name}=True"
        if terms is not Terms.FLAGS:
            return f"{self.name}=" + ("" if self.value is None else repr(self.value))
        flag = ("--no-" if self.value is False else "--") + self.name.replace("_", "-")
        is_bare = self.value is None or isinstance(self.value, bool)
        return flag if is_bare else f"{flag} {shlex.quote(str(self.value))}"

    def __format__(self, specification: str) -> str:
        raise TypeError("In an f-string an Option would lose its spellings. Make it a part of a Message.")


@dataclass(frozen=True)
class Phrase:
    """Words that differ between a call of the library and a whole ``job``, as a command is too."""

    library: str
    job: "Part"

    def spelled(self, terms: Terms) -> str:
        return self.library if terms is Terms.LIBRARY else spell(self.job, terms)

    __format__ = Option.__format__


Part: TypeAlias = str | Option | Phrase

# The library's arguments that the whole jobs know by another name.
VERIFIED = Phrase("Y_verified", Option("verified"))
TAG_GROUPS = Phrase("tag_groups", Option("groups"))
OPINIONS = Phrase("opinions", Option("opinions"))
ROW_GROUPS = Phrase("row_groups", Option("fold_by"))


class Message(str):
    """Text in the library's terms that remembers its parts. Nest it in another; an f-string flattens it."""

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> Self:
        message = super().__new__(cls, "".join(spell(part, Terms.LIBRARY) for part in parts))
        message.parts = parts
        return message

    def spelled(self, terms: Terms) -> str:
        return "".join(spell(part, terms) for part in self.parts)

    def swapping(self, nested: "Collection[Message]", new: Part) -> "Message":
        """With ``new`` in place of each of these nested messages. Plain text is never looked at."""
        if self in nested:
            return Message(new)
        return Message(*(p.swapping(nested, new) if isinstance(p, Message) else p for p in self.parts))


def spell(part: Part, terms: Terms) -> str:
    """A message, or any part of one, as plain text."""
    return part.spelled(terms) if isinstance(part, Message | Option | Phrase) else part


def message_of(problem: BaseException | str) -> str:
    """What an error or a warning says, with its parts if it was given a ``Message``."""
    said = problem.args[0] if isinstance(problem, BaseException) and len(problem.args) == 1 else problem
    return said if isinstance(said, Message) else str(problem)


def refusal(*parts: Part) -> ValueError:
    """The error to raise for input that cannot be used."""
    return ValueError(Message(*parts))


def note(*parts: Part) -> None:
    """Tell the user of a decision that was made for them."""
    warnings.warn(Message(*parts), stacklevel=2)


@contextmanager
def errors_starting_with(*parts: Part) -> Iterator[None]:
    """Put these words, such as a file's name, before the message of any ValueError."""
    try:
        yield
    except ValueError as error:
        if isinstance(message_of(error), Message):  # one of ours keeps its type
            error.args = (Message(*parts, message_of(error)),)
            raise
        raise ValueError(Message(*parts, message_of(error))) from None


@contextmanager
def in_keywords() -> Iterator[None]:
    """Let the errors and warnings of a whole job name its keywords. They keep their parts, for a command."""

    def respelled(problem: Any) -> Any:
        if isinstance(problem, BaseException) and isinstance(said := message_of(problem), Message):
            message = str.__new__(Message, said.spelled(Terms.KEYWORDS))
            message.parts, problem.args = said.parts, (message,)
        return problem

    with warnings.catch_warnings():
        show = warnings.showwarning
        warnings.showwarning = lambda message, *place: show(respelled(message), *place)
        try:
            yield
        except Exception as error:
            respelled(error)
            raise


def printable(text: object) -> str:
    """The text with its control characters spelled out, so that a terminal only shows it."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def paragraph(text: str, terms: Terms = Terms.FLAGS) -> str:
    """A message as lines for a terminal."""
    words = printable(spell(text, terms))
    return textwrap.fill(words, PARAGRAPH_WIDTH, break_on_hyphens=False, break_long_words=False)
