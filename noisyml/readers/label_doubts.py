"""Warnings about tags that are probably something else: a word for "no tags", a date, a third value."""

import re

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import hypergeom

from noisyml.labels import Labels, Tag
from noisyml.labels.lists import are_answers
from noisyml.labels.matrix import UNKNOWN_WORDS, cell_value
from noisyml.labels.names import name_key, name_some, quote
from noisyml.readers.dates import looks_like_date
from noisyml.readers.files import note, option
from noisyml.readers.label_options import LabelOptions
from noisyml.readers.table import Table

# A pattern in the labels is reported if chance would give it less often than this. Files have many tags and
# columns, each of which is a chance of a false alarm.
_BY_CHANCE = 1e-6
_MEANS_NOTHING = re.compile(
    r"[\W_]*(none|nothing|nil|empty|blank|untagged|unlabell?ed|uncategori[sz]ed|none of (the above|these)|"
    r"not applicable|no (tag|label|class|topic)s?|no categor(y|ies)|keine?|keins|nichts|aucune?|néant|"
    r"ningun[oa]|nenhuma?|nessun[oa]|geen|brak|нет|无|無|なし|없음|[-–—_./∅]+)[\W_]*"
)
_MAY_MEAN_NOTHING = re.compile(r"(no|not|without|ohne|sans|sin) .+|normal|healthy|clean|negative|ok|o")
_MEANS_UNKNOWN = (*UNKNOWN_WORDS, "unknown", "unsure", "uncertain", "tbd", "todo", "skip", "skipped", "??")
_RARE_THIRD_SHARE = 0.2  # beside 0 and 1, a 2 on more of the rows than this is a third class
_ROWS_TO_TELL_A_NAME = 5  # parts that are together on this many rows, and never apart, may be one name


def is_no_chance(n_drawn: ArrayLike, n_fitting: int, n_rows: int) -> NDArray[np.bool_]:
    """Whether rows drawn at random would hardly ever all be among the ``n_fitting`` of ``n_rows``."""
    return np.asarray(hypergeom.logpmf(n_drawn, n_rows, n_fitting, n_drawn) < np.log(_BY_CHANCE))


def warn_of_odd_tags(
    table: Table, column: str, labels: Labels, options: LabelOptions, guessed_separator: str | None
) -> None:
    """Warn of the tags in a column of lists that seem to be no tags."""
    start, counts = f"{table.path.name}: ", labels.values.sum(axis=0)
    tags = [tag for tag, count in zip(labels.tags, counts, strict=True) if count]
    if third := _third_values(labels, counts):
        note(
            f"{start}{quote(column)} is read as the tags {name_some(tags)}. If it is one tag that is on or "
            f"off, name {name_some(third)} in {option('unknown')}."
        )
    elif unknown := [tag for tag in tags if name_key(tag) in _MEANS_UNKNOWN]:
        note(
            f"{start}{name_some(unknown)} in {quote(column)} is read as a tag. If it means that the row has "
            f"no tags, name it in {option('no_tags')}; if nobody knows them, in {option('unknown')}."
        )
    if words := _words_for_nothing(labels, by_pattern=not options.no_tags_keys):
        note(
            f"{start}{name_some(words)} in {quote(column)} is read as a tag. If it means that the row has no "
            f"tags, name it in {option('no_tags')}."
        )
    dates = [tag for tag in tags if looks_like_date(str(tag))] or _day_numbers(tags)
    if 0 < len(dates) < len(tags):
        note(
            f"{start}{name_some(dates)} in {quote(column)} is read as a tag, but looks like a date. "
            "Spreadsheets make dates of tags such as 1-2; correct such cells."
        )
    if guessed_separator and (cut := [tag for tag in tags if _is_unbalanced(str(tag))]):
        note(
            f"{start}{name_some(cut)} in {quote(column)} is read as a tag, but seems cut off inside its "
            f"brackets. Write lists as ['a', 'b']; if {guessed_separator!r} is part of a name, set "
            f"{option('tag_separator')} to another mark."
        )
    elif guessed_separator is None and options.separator is None and (joined := _joined_in_lists(tags)):
        note(
            f"{start}{name_some(joined)} in {quote(column)} is read as one tag. If it is several, list them "
            "apart."
        )
    elif guessed_separator == "," and (parts := _inseparable(labels, counts)):
        note(
            f"{start}{name_some(parts)} in {quote(column)} never occur apart. If the comma is part of one "
            f"name, set {option('tag_separator')} to ';'."
        )


def warn_of_no_tags_column(table: Table, labels: Labels) -> None:
    """Warn of a 0/1 column that only says that the others are off."""
    if words := _words_for_nothing(labels, by_pattern=False):
        note(
            f"{table.path.name}: the column {name_some(words)} is read as a tag. If it means that the row "
            f"has no tags, name it in {option('no_tags')}."
        )


def _day_numbers(tags: list[Tag]) -> list[Tag]:
    """Among small numbers, those by which spreadsheets count the days of these decades."""
    large = [tag for tag in tags if not re.fullmatch(r"[0-9]{1,3}", str(tag))]
    return large if all(re.fullmatch(r"4[0-9]{4}", str(tag)) for tag in large) else []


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
    if not is_binary or len(others) > 2 or counts.sum() > labels.shape[0]:
        return []
    if {str(tag) for tag in others} in ({"2"}, {"2", "3"}):  # these may well be numbered classes
        return others if sum(count_of[tag] for tag in others) < _RARE_THIRD_SHARE * counts.sum() else []
    return others


def _words_for_nothing(labels: Labels, by_pattern: bool) -> list[Tag]:
    """Tags that mean "no tags" by their name; or that stand alone, where others mix and no row is empty."""
    spoken = [name_key(tag).replace("_", " ").strip() or "_" for tag in labels.tags]
    counts = labels.values.sum(axis=0, dtype=np.int64)
    words = [at for at, text in enumerate(spoken) if counts[at] and _MEANS_NOTHING.fullmatch(text)]
    if sum(cell_value(text) in (0, 1) or text.isdecimal() for text in spoken) == 1 < len(spoken):
        words += [at for at, text in enumerate(spoken) if text in ("0", "false")]  # as formulas show nothing
    sizes = labels.values.sum(axis=1, dtype=np.int64)
    n_mixed = int(np.count_nonzero(sizes > 1))
    if not words and n_mixed:  # with one class per row, "normal" is a class like any other
        is_alone = (counts > 0) & ~labels.values[sizes > 1].any(axis=0)
        has_empty_rows = bool(((sizes == 0) & labels.known.all(axis=1)).any())
        for at, text in enumerate(spoken):
            if _MAY_MEAN_NOTHING.fullmatch(text):
                words += [at] * bool(not has_empty_rows and (is_alone[at] or text.startswith("no finding")))
        if by_pattern and not words and not has_empty_rows and is_alone.any():
            odd = np.flatnonzero(is_alone & is_no_chance(counts, len(sizes) - n_mixed, len(sizes)))
            # A number is a class like the others, unless it is 0.
            words = [at for at in odd.tolist() if len(odd) == 1 and not re.fullmatch(r"[1-9]\d*", spoken[at])]
    return [labels.tags[at] for at in words]


def _inseparable(labels: Labels, counts: NDArray[np.uint64]) -> list[Tag]:
    """Tags that are on exactly the same rows, as the parts of "Food, Drink" are."""
    alike: dict[bytes, list[Tag]] = {}
    for at in np.flatnonzero((counts >= _ROWS_TO_TELL_A_NAME) & (counts < labels.shape[0])):
        alike.setdefault(np.packbits(labels.values[:, at]).tobytes(), []).append(labels.tags[at])
    return next((tags for tags in alike.values() if len(tags) > 1), [])
