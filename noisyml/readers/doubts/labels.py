"""Warnings about tags that are probably something else: a word for "no tags", a date, a third value."""

import re

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import hypergeom

from noisyml._base.messages import Message, Option, Part, note
from noisyml.labels import Labels, Tag
from noisyml.labels.joined import find_joining_mark
from noisyml.labels.lists import are_answers
from noisyml.labels.matrix import UNKNOWN_WORDS, cell_value
from noisyml.labels.names import name_key, name_some, quote
from noisyml.labels.paths import ancestors
from noisyml.readers.cells.dates import looks_like_date
from noisyml.readers.options import ReadOptions
from noisyml.readers.table import Table

# A pattern in the labels is reported if chance would give it less often than this. Files have many tags and
# columns, each of which is a chance of a false alarm.
_BY_CHANCE = 1e-6
_MEANS_NOTHING = re.compile(
    r"[\W_]*(none|nothing|nil|empty|blank|un(tagged|labell?ed|categori[sz]ed)|none of (the above|these)|"
    r"not applicable|no ?((tag|label|class|topic)s?|categor(y|ies))|keine?|keins|nichts|aucune?|néant|rien|"
    r"ningun[oa]|nenhuma?|nessun[oa]|geen|brak|нет|无|無|なし|없음|[-–—_./∅]+)[\W_]*"
)
# These are also the names of real tags, so they count only where they never stand beside another.
_MEANS_NOTHING_ALONE = re.compile(
    r"un(assigned|classified|defined|specified)|missing|not? (set|given|data|value|answer)|\\n|nat|n\.a|k\.a|"
    r"n\.?v\.?t|keine .+|(sin|sem|sans|ohne|senza) (etiquet|étiquet|etichett|[ck]at[eé]gor|label|tag).*|"
    r"nada|niente|ingen|inga|yok|nincs|žádn[éáý]|niciuna|немає|κανένα|אין|لا (يوجد|شيء)|कोई नहीं|tidak ada|"
    r"không có|ไม่มี|没有|沒有|.+(なし|無し|없음)"
)
_MAY_MEAN_NOTHING = re.compile(r"(no|not|without|ohne|sans|sin) .+|normal|healthy|clean|negative|ok|o")
_NO_FINDING = re.compile(r"no (finding|abnormalit|defect|issue|problem)")  # even beside a tag, by a slip
_MEANS_UNKNOWN = (*UNKNOWN_WORDS, "unknown", "unsure", "uncertain", "tbd", "todo", "skip", "skipped", "??")
_MEANS_NO_ANSWER = re.compile(
    r"abstain(ed|s)?|(not|un)[ _-]?pars(e?able|ed)|pars(e|ing)[ _-]?(error|fail\w*)|no[ _-]answer"
)
# The shape of a spreadsheet's errors in any language, and what programs print in place of a list.
_LEFT_BY_A_PROGRAM = re.compile(
    r"#[¡¿]?[^\W\da-z][^\sa-z#]+|Loading\.\.\.|\[?object Object\]?|System\.[\w.`]+\[.*|.* at 0x[0-9a-fA-F]+>"
)
_WITH_VALUE = re.compile(r"(.+?)\s*[:=(]\s*(?:[01]|[01]?\.\d+|\d+%|true|false|yes|no)\)?")
_AFTER_CONJUNCTION = re.compile(r"(?:and|und|et|y|e|en|och|og|и|&) (.+)")
_IF_NO_TAGS = Message(". If it means that the row has no tags, name it in ", Option("no_tags"))
_PATH_MARKS = ("->", ">>", ">", "::", "/", "→", "»")
_MIXED_ROWS = 5  # a tag that stands beside others on this many rows does not do so by a slip
_RARE_THIRD_SHARE = 0.2  # beside 0 and 1, a 2 on more of the rows than this is a third class
_ROWS_TO_TELL_A_NAME = 5  # parts that are together on this many rows, and never apart, may be one name


def is_no_chance(n_drawn: ArrayLike, n_fitting: int, n_rows: int) -> NDArray[np.bool_]:
    """Whether rows drawn at random would hardly ever all be among the ``n_fitting`` of ``n_rows``."""
    return np.asarray(hypergeom.logpmf(n_drawn, n_rows, n_fitting, n_drawn) < np.log(_BY_CHANCE))


def warn_of_odd_tags(
    table: Table,
    column: str,
    labels: Labels,
    options: ReadOptions,
    guessed_separator: str | None,
    are_lists: bool = False,
) -> None:
    """Warn of the tags in a column of lists that seem to be no tags. ``are_lists``: the cells are no text."""
    counts = labels.values.sum(axis=0)
    tags = [tag for tag, count in zip(labels.tags, counts, strict=True) if count]

    def doubt(odd: list[Tag], *why: Part, read_as: str = "is read as a tag") -> None:
        note(f"{table.path.name}: {name_some(odd)} in {quote(column)} {read_as}", *why)

    fillers = (at for at, tag in enumerate(labels.tags) if counts[at] and _is_filler(name_key(tag)))
    if third := _third_values(labels, counts):
        read = f"{table.path.name}: {quote(column)} is read as the tags {name_some(tags)}."
        note(
            f"{read} If it is one tag that is on or off, name {name_some(third)} in ", Option("unknown"), "."
        )
    elif unknown := [labels.tags[at] for at in fillers if not _acts_like_a_tag(labels, at)]:
        doubt(unknown, _IF_NO_TAGS, "; if nobody knows them, in ", Option("unknown"), ".")
    if words := _words_for_nothing(labels, by_pattern=not options.no_tags_keys):
        doubt(words, _IF_NO_TAGS, ".")
    dates = [tag for tag in tags if looks_like_date(str(tag))] or _day_numbers(tags)
    if 0 < len(dates) < len(tags):
        doubt(
            dates, ", but looks like a date. Spreadsheets make dates of tags such as 1-2; correct such cells."
        )
    if leftovers := _leftovers(tags):
        why = ", but looks like an error that a program left. Correct such cells, or name it in "
        doubt(leftovers, why, Option("unknown"), ".")
    if _have_values(tags):
        why = ", but look like names with a value. Write only the names of the tags that apply."
        doubt(tags, why, read_as="are read as tags")
    separator, is_unsplit = Option("tag_separator"), guessed_separator is None and options.separator is None
    if guessed_separator and (cut := [tag for tag in tags if _is_unbalanced(str(tag))]):
        why = ", but seems cut off inside its brackets. Write lists as ['a', 'b']"
        doubt(cut, f"{why}; if {guessed_separator!r} is part of a name, set ", separator, " to another mark.")
    elif is_unsplit and (
        joined := _joined_in_lists(tags) or (are_lists and _joined_throughout(labels, tags))
    ):
        doubt(joined, ". If it is several, list them apart.", read_as="is read as one tag")
    elif last := _after_conjunction(tags):
        doubt(last, ". Delete the word that joins it.")
    elif guessed_separator == "," and (parts := _inseparable(labels, counts)):
        why = ". If the comma is part of one name, set "
        doubt(parts, why, separator, " to ';'.", read_as="never occur apart")


def _is_filler(key: str) -> bool:
    return key in _MEANS_UNKNOWN or _MEANS_NO_ANSWER.fullmatch(key) is not None


def warn_of_paths(table: Table, labels: Labels) -> None:
    """Warn where a tag is the start of others, whose rows all lack it."""
    for mark in (mark for mark in _PATH_MARKS if any(mark in str(tag) for tag in labels.tags)):
        pairs = [(child, above[-1]) for child, above in enumerate(ancestors(labels.tags, mark)) if above]
        children, parents = (labels.values[:, [pair[side] for pair in pairs]] for side in (0, 1))
        if children.sum() >= _MIXED_ROWS and parents.any() and not (children & parents).any():
            child, parent = (quote(labels.tags[at]) for at in pairs[0])
            note(
                f"{table.path.name}: {child} is read as a tag that has nothing to do with {parent}. If it "
                "also means that, pass ",
                Option("tag_path", mark),
                ".",
            )
            return


def warn_of_no_tags_column(table: Table, labels: Labels) -> None:
    """Warn of a 0/1 column that only says that the others are off."""
    if words := _words_for_nothing(labels, by_pattern=False):
        note(f"{table.path.name}: the column {name_some(words)} is read as a tag", _IF_NO_TAGS, ".")


def _day_numbers(tags: list[Tag]) -> list[Tag]:
    """Among names and small numbers, the numbers by which spreadsheets count the days of these decades."""
    large = [tag for tag in tags if re.fullmatch(r"[0-9]{4,}", str(tag))]
    return large if all(re.fullmatch(r"4[0-9]{4}", str(tag)) for tag in large) else []


def _leftovers(tags: list[Tag]) -> list[Tag]:
    """Errors and printed objects. Where most tags start with "#", those are hashtags."""
    are_hashtags = 2 * sum(str(tag).startswith("#") for tag in tags) > len(tags)
    return [] if are_hashtags else [tag for tag in tags if _LEFT_BY_A_PROGRAM.fullmatch(str(tag))]


def _have_values(tags: list[Tag]) -> bool:
    """Whether the tags are a few names, each with several scores or answers: ``cat:0.9`` or ``cat=1``."""
    matches = [match for tag in tags if (match := _WITH_VALUE.fullmatch(name_key(tag)))]
    return len(matches) == len(tags) > len({match[1] for match in matches})


def _after_conjunction(tags: list[Tag]) -> list[Tag]:
    """What splitting "a, b, and c" leaves of its last tag."""
    keys = set(map(name_key, tags))
    return [
        tag for tag in tags if (match := _AFTER_CONJUNCTION.fullmatch(name_key(tag))) and match[1] in keys
    ]


def _joined_throughout(labels: Labels, tags: list[Tag]) -> list[Tag]:
    """Where no list has two items, any mark may join tags inside the one."""
    if labels.values.sum(axis=1).max(initial=0) > 1:
        return []
    found = find_joining_mark(list(map(str, tags)), is_split=False)
    return [found[1]] if found else []


def _acts_like_a_tag(labels: Labels, at: int) -> bool:
    """Whether a tag mixes as the others do, in a file where other rows are empty: so it is no filler."""
    sizes = labels.values.sum(axis=1, dtype=np.int64)
    own = sizes[labels.values[:, at] == 1]
    if (own > 1).sum() < _MIXED_ROWS or not _has_empty_rows(labels):
        return False
    return bool((own == 1).any() and 2 * (own > 1).mean() >= sizes[sizes > 1].sum() / sizes.sum())


def _has_empty_rows(labels: Labels) -> bool:
    return bool((~labels.values.any(axis=1) & labels.known.all(axis=1)).any())


def _is_unbalanced(name: str) -> bool:
    return any(name.count(pair[0]) != name.count(pair[1]) for pair in ("()", "[]", "{}"))


def _joined_in_lists(tags: list[Tag]) -> list[Tag]:
    """Items of lists, which are never split, that are other tags with a separator between them."""
    keys = set(map(name_key, tags))
    parts = ([part.strip() for part in re.split("[;,|、]", name_key(tag))] for tag in tags)
    return [tag for tag, own in zip(tags, parts, strict=True) if len(own) > 1 and keys.issuperset(own)]


def _third_values(labels: Labels, counts: NDArray[np.uint64]) -> list[Tag]:
    """The values that keep a column from being one tag's 0 and 1."""
    count_of = {tag: count for tag, count in zip(labels.tags, counts, strict=True) if count}
    answers = [tag for tag in count_of if cell_value(str(tag)) in (0, 1)]
    others = [tag for tag in count_of if tag not in answers]
    is_binary = {cell_value(str(tag)) for tag in answers} == {0, 1} and are_answers(map(str, answers))
    if not is_binary or len(others) > 2 or labels.values.sum(axis=1).max() > 1:
        return []
    if {str(tag) for tag in others} in ({"2"}, {"2", "3"}):  # these may well be numbered classes
        return others if sum(count_of[tag] for tag in others) < _RARE_THIRD_SHARE * counts.sum() else []
    return others


def _words_for_nothing(labels: Labels, by_pattern: bool) -> list[Tag]:
    """Tags that mean "no tags" by their name; or that stand alone, where others mix and no row is empty."""
    spoken = [re.sub(r"_|(?<=\w)-", " ", name_key(tag)).strip() or "_" for tag in labels.tags]
    counts = labels.values.sum(axis=0, dtype=np.int64)
    sizes = labels.values.sum(axis=1, dtype=np.int64)
    words = [at for at, text in enumerate(spoken) if counts[at] and _MEANS_NOTHING.fullmatch(text)]
    if sum(cell_value(text) in (0, 1) or text.lstrip("-").isdecimal() for text in spoken) == 1 < len(spoken):
        # As formulas and programs show nothing.
        words += [at for at, text in enumerate(spoken) if text in ("0", "-1", "false")]
    words = [at for at in words if not _acts_like_a_tag(labels, at)]
    if not words and (sizes > 1).any():  # with one class per row, "normal" is a class like any other
        is_alone = (counts > 0) & ~labels.values[sizes > 1].any(axis=0)
        has_empty_rows = _has_empty_rows(labels)
        for at, text in enumerate(spoken):
            if is_alone[at] and _MEANS_NOTHING_ALONE.fullmatch(text):
                words.append(at)
            elif _MAY_MEAN_NOTHING.fullmatch(text):
                words += [at] * bool(not has_empty_rows and (is_alone[at] or _NO_FINDING.match(text)))
        if by_pattern and not words and not has_empty_rows and is_alone.any():
            odd = np.flatnonzero(is_alone & is_no_chance(counts, int((sizes == 1).sum()), int(sizes.sum())))
            # A number is a class like the others, unless it is 0.
            words = [at for at in odd.tolist() if len(odd) == 1 and not re.fullmatch(r"[1-9]\d*", spoken[at])]
    return [labels.tags[at] for at in words]


def _inseparable(labels: Labels, counts: NDArray[np.uint64]) -> list[Tag]:
    """Tags that are on exactly the same rows, as the parts of "Food, Drink" are."""
    alike: dict[bytes, list[Tag]] = {}
    for at in np.flatnonzero((counts >= _ROWS_TO_TELL_A_NAME) & (counts < labels.shape[0])):
        alike.setdefault(np.packbits(labels.values[:, at]).tobytes(), []).append(labels.tags[at])
    return next((tags for tags in alike.values() if len(tags) > 1), [])
