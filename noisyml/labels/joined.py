"""Find names that seem to be several tags, joined by a mark that was not taken for the separator."""

import re
from collections import defaultdict
from collections.abc import Collection

from noisyml.labels.names import whole_number

# Markup such as <br> or [SEP], a short word such as "and", or punctuation.
_MARK = re.compile(r"\s*(?:<[\w/ ]{1,6}>|\[\w{1,6}\])\s*|(?<=\S) [^\W\d_]{1,3} (?=\S)|[\W_]+")
_WITHIN_NAMES = " -_.'"  # marks that single names often have, so that one example proves nothing
_LONGEST_GLUE = 8  # characters between two names
_LONGEST_NAME = 80  # a longer one is not searched for glue
_GLUED_NAMES = 3  # fewer could be compound words, as "football" is beside "foot" and "ball"
_GLUED_SHARE = 0.25  # and so could a smaller share of all names


def find_joining_mark(names: Collection[str], is_split: bool) -> tuple[str, str] | None:
    """A mark that joins names which also stand alone or recur in many combinations, and a name with it.

    ``is_split`` says that the names were already split at a separator, which makes a second one less likely.
    """
    alone = set(map(_core, names))
    for mark, own in sorted(_compounds(names).items(), key=lambda item: (item[0] in _WITHIN_NAMES, item[0])):
        joined = [text for text, parts in own.items() if parts <= alone]
        recombines = not is_split and len(set().union(*own.values())) < len(own)
        if mark in _WITHIN_NAMES:
            is_suspect = 2 * len(joined) > len(own) or (recombines and mark == " ")
        else:
            is_suspect = bool(joined) or recombines
        if is_suspect:
            return mark, next(iter(joined or own))
    return None if is_split else _find_glue(names)


def _core(text: str) -> str:
    """A name without letter case and the punctuation around it: "<Cat>" and "#cat" are both "cat"."""
    return re.sub(r"^[\W_]+|[\W_]+$", "", text).casefold()


def _compounds(names: Collection[str]) -> dict[str, dict[str, set[str]]]:
    """For each mark, the names that have it and their parts."""
    compounds: dict[str, dict[str, set[str]]] = defaultdict(dict)
    for text in sorted(name for name in names if whole_number(name) is None):  # 2.0 is not 2 and 0
        inner = re.sub(r"^[\W_]+|[\W_]+$", "", text)
        runs = {*_MARK.findall(inner), *re.findall(r"\s+", inner)}
        for mark in {
            run if run.strip().isalpha() else run.strip() or run.strip(" ")[:1] or " " for run in runs
        }:
            if len(parts := set(map(_core, inner.split(mark))) - {""}) > 1:
                compounds[mark][text] = parts
    return compounds


def _find_glue(names: Collection[str]) -> tuple[str, str] | None:
    """Whatever many names have between two other names: a letter, in scripts without spaces, or nothing."""
    words = {name for name in names if 1 < len(name) <= _LONGEST_NAME and any(map(str.isalpha, name))}
    glued: dict[str, set[str]] = defaultdict(set)
    for name in words:
        for end in (end for end in range(len(name)) if name[:end] in words):
            for start in range(end, end + _LONGEST_GLUE + 1):
                if name[start:] in words:
                    glued[name[end:start]].add(name)
    glue = max(sorted(glued), key=lambda each: len(glued[each]), default="")
    return (
        (glue, min(glued[glue])) if len(glued[glue]) >= max(_GLUED_NAMES, _GLUED_SHARE * len(names)) else None
    )
