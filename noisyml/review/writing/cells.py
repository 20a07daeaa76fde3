"""New label cells, written the way that the file writes its other ones."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd

from noisyml.labels import Labels, Tag
from noisyml.labels.matrix import cell_value, is_missing
from noisyml.labels.names import find_names, name_finder, name_key
from noisyml.labels.paths import ancestors
from noisyml.labels.text import parse_literal
from noisyml.readers.cells.values import cell_text, distinct_cells, value_key
from noisyml.readers.origin import LabelStyle
from noisyml.readers.steps.label_studio import LEVELS, chosen_names
from noisyml.review.writing.printed_lists import printed_items, reprinted, with_values

Changes = Mapping[int, int]
"""The new value of some tags, by their columns in the labels."""

_EXAMPLES = 1000  # the commonest spelling is taken from this many cells
_OPPOSITES = {"yes": "no", "y": "n", "true": "false", "t": "f", "ja": "nein", "oui": "non", "wahr": "falsch"}


@dataclass(frozen=True)
class LabelCells:
    """A file's label columns. ``labels`` says what each row of ``frame`` means."""

    frame: pd.DataFrame
    labels: Labels
    style: LabelStyle
    unknown: frozenset[str]  # the keys of the values that mean "unknown"
    is_text: bool  # whether the format holds nothing but text

    def edit(self, at: int, changes: Changes) -> dict[str, object]:
        """The new cells of one row of ``frame``, by their columns' names."""
        if self.style.form == "columns":
            return self._columns(at, changes)
        cell = _own_types(self.frame.iloc[at, 0])
        edit = {"mappings": self._mapping, "vectors": self._vector}.get(self.style.form, self._list)
        return {self.frame.columns[0]: edit(at, cell, changes)}

    def _after(self, at: int, changes: Changes) -> np.ndarray:
        values = self.labels.values[at].copy()
        values[list(changes)] = list(changes.values())
        return values

    # A column per tag

    def _columns(self, at: int, changes: Changes) -> dict[str, object]:
        cells = {self._names[tag]: self._mark(self._names[tag], value) for tag, value in changes.items()}
        if (word := self.style.no_tags) is not None:  # a column that says that all others are off
            is_empty = not self._after(at, changes).any()
            if is_empty == bool(self.labels.values[at].any()):
                cells[word] = self._mark(word, int(is_empty))
        return cells

    @cached_property
    def _names(self) -> list[str]:
        columns = list(self.frame.columns)
        found = find_names(self.labels.tags, columns)
        return [columns[tag if at is None else at] for tag, at in enumerate(found)]

    @cached_property
    def _marks(self) -> dict[str, dict[int, object]]:
        """How each column writes 1 and 0, as far as it has them."""
        values, known = self.labels.values, self.labels.known
        holds = {name: (values[:, tag], known[:, tag]) for tag, name in enumerate(self._names)}
        if self.style.no_tags is not None:
            holds[self.style.no_tags] = np.asarray(~values.any(axis=1)), np.asarray(known.all(axis=1))
        return {
            name: {
                value: _commonest(self.frame[name].iloc[rows[:_EXAMPLES]])
                for value in (0, 1)
                if (rows := np.flatnonzero(is_known & (own == value))).size
            }
            for name, (own, is_known) in holds.items()
        }

    def _mark(self, name: str, value: int) -> object:
        """As in that column; or else as in one that writes the other value alike, or in any."""
        own = self._marks[name]
        if value in own:
            return own[value]
        others = {other: marks for other, marks in self._marks.items() if value in marks}
        spelling = repr(own.get(1 - value))
        alike = [other for other, marks in others.items() if repr(marks.get(1 - value)) == spelling]
        if not alike and (opposite := _opposite(own.get(1 - value), self.style.is_signed)) is not None:
            return opposite
        for other in alike or others:  # a survey ticks a box with its column's name
            return name if name_key(others[other][value]) == name_key(other) else others[other][value]
        return -1 if self.style.is_signed and not value else value

    # One column

    @cached_property
    def _example(self) -> object:
        """The cell with the most tags, which shows the most of the column's style."""
        counts = self.labels.values.sum(axis=1, dtype=np.intp) + self.labels.known.all(axis=1)
        return _own_types(self.frame.iloc[int(counts.argmax()), 0])

    def _mapping(self, at: int, cell: object, changes: Changes) -> object:
        example, own = _parsed(self._example), _parsed(cell)
        assert isinstance(example, dict)
        new = dict(own) if isinstance(own, dict) else {}
        spelled = {name_key(key): key for key in (*example, *new)}
        marks = {cell_value(mark): mark for mark in (*example.values(), *new.values())}
        for tag, value in changes.items():
            name, mark = self.labels.tags[tag], marks.get(value, _opposite(marks.get(1 - value), False))
            new[spelled.get(name_key(name), name)] = value if mark is None else mark
        if not isinstance(self._example, str):
            return new
        return repr(new) if re.match(r"\s*\{\s*'", self._example) else json.dumps(new, ensure_ascii=False)

    def _vector(self, at: int, cell: object, changes: Changes) -> object:
        if len(_vector_items(cell)) < self.labels.shape[1]:  # empty, or the word for no tags
            cell, changes = self._example, dict(enumerate(self._after(at, changes).tolist()))
        marks = {tag: self._vector_marks[value] for tag, value in changes.items()}
        if isinstance(cell, list):
            return [marks.get(tag, item) for tag, item in enumerate(cell)]
        return with_values(cell_text(cell), {tag: str(mark) for tag, mark in marks.items()})

    @cached_property
    def _vector_marks(self) -> dict[int, object]:
        marks: dict[int, object] = {}
        for value in (0, 1):
            for at, tag in np.argwhere(self.labels.known & (self.labels.values == value))[:_EXAMPLES]:
                items = _vector_items(_own_types(self.frame.iloc[at, 0]))
                if len(items) >= self.labels.shape[1]:
                    marks[value] = items[tag]
                    break
        is_signed = self.style.is_signed
        return {value: marks.get(value, _opposite(marks.get(1 - value), is_signed)) for value in (0, 1)}

    def _list(self, at: int, cell: object, changes: Changes) -> object:
        after, style = self._after(at, changes), self.style
        if not after.any() and style.no_tags is not None:
            return self._no_tags_cell
        is_known = self.labels.known[at].copy()
        is_known[list(changes)] = True
        words = {value_key(style.no_tags)} if style.no_tags is not None else set()
        if is_known.all():
            words |= self.unknown | ({"-1"} if style.class_names else set())
        new = [self._item(tag) for tag, value in changes.items() if value and not self.labels.values[at, tag]]

        def changed(items: Iterable[object]) -> list[object]:
            tags = (item for item in items if value_key(item) not in words)
            kept = [item for item in tags if changes.get(self._tag(cell_text(item))) != 0]
            if style.tag_path is None:
                return kept + new
            # Only the ends of the paths need to be written.
            above, on = ancestors(self.labels.tags, style.tag_path), np.flatnonzero(after).tolist()
            ends = set(on) - {column for tag in on for column in above[tag]}
            return kept + [
                self._item(tag) for tag in sorted(ends - {self._tag(cell_text(item)) for item in kept})
            ]

        if style.has_choices:
            return self._choices(list(map(str, changed(choice_names(_parsed(cell))))))
        is_empty = not cell_text(cell).strip() or value_key(cell) in words
        model = self._example if is_empty and not isinstance(cell, list) else cell
        if isinstance(model, list):
            return changed(cell if isinstance(cell, list) else [])
        if isinstance(model, int | float) and len(items := changed([] if is_empty else [cell])) <= 1:
            return next(iter(items), None)
        text = "" if is_empty else cell_text(cell)
        return reprinted(text, cell_text(self._example), style.separator, self._gap, changed)

    @cached_property
    def _tag(self) -> Callable[[str], int]:
        """The column of the tag that an item names, or -1."""
        find, classes = name_finder(list(map(str, self.labels.tags))), self.style.class_names

        @cache
        def column(item: str) -> int:
            is_position = classes is not None and item.isdecimal()
            found = find(classes[int(item)] if classes and is_position else item)
            return -1 if found is None else found

        return column

    def _item(self, tag: int) -> object:
        """A tag as the column's other items are: its name, or its number."""
        name: Tag = self.labels.tags[tag]
        if self.style.class_names is not None:
            return self.style.class_names.index(str(name))
        example = self._example[0] if isinstance(self._example, list) and self._example else self._example
        if isinstance(example, int | float) and re.fullmatch(r"-?\d+", str(name)):
            return type(example)(int(name))
        return name if isinstance(example, int | float) else str(name)

    @cached_property
    def _gap(self) -> str:
        """A space, if most cells have one after the separator."""
        mark = self.style.separator or ";"
        joined = [cell for cell in self.frame.iloc[:, 0].tolist() if isinstance(cell, str) and mark in cell]
        return " " * (2 * sum(mark + " " in cell for cell in joined) > len(joined))

    @cached_property
    def _no_tags_cell(self) -> object:
        untagged = self.frame.iloc[:, 0][~self.labels.values.any(axis=1)]
        has_word = [name_key(self.style.no_tags) in name_key(cell_text(cell)) for cell in untagged.tolist()]
        if any(has_word):
            return _own_types(_commonest(untagged[has_word].iloc[:_EXAMPLES]))
        return [self.style.no_tags] if isinstance(self._example, list) else self.style.no_tags

    def _choices(self, names: list[str]) -> object:
        """Label Studio writes one choice bare, several as {"choices": [...]}, and a taxonomy as its paths."""
        example = _parsed(self._example)
        if not names:
            return "" if self.is_text else None
        if len(names) == 1 and self._has_bare_choices:
            return names[0]
        inner = example[0] if isinstance(example, list) else example
        value = choices_value(names, isinstance(inner, dict) and "taxonomy" in inner)
        written = [value] if isinstance(example, list) else value
        return json.dumps(written, ensure_ascii=False) if self.is_text else written

    @cached_property
    def _has_bare_choices(self) -> bool:
        single = self.frame.iloc[:, 0][self.labels.values.sum(axis=1) == 1]
        return single.empty or any(isinstance(_parsed(cell), str) for cell in single.tolist()[:_EXAMPLES])


def choice_names(value: object) -> list[str]:
    """The tags in a cell or a result of Label Studio."""
    names = chosen_names(value)
    return list(filter(str.strip, [cell_text(value)])) if names is None else names


def choices_value(names: Sequence[str], is_taxonomy: bool) -> dict[str, object]:
    return {"taxonomy": [name.split(LEVELS) for name in names]} if is_taxonomy else {"choices": list(names)}


def _own_types(cell: object) -> object:
    """Python's lists and numbers in place of NumPy's."""
    return cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell


def _parsed(cell: object) -> object:
    """A printed dictionary as a dictionary."""
    is_printed = isinstance(cell, str) and re.match(r"""\s*\[?\{\s*("[^"]*"|'[^']*')\s*:""", cell)
    return parse_literal(str(cell).strip()) if is_printed else cell


def _vector_items(cell: object) -> Sequence[object]:
    return cell if isinstance(cell, list) else printed_items(cell_text(cell))


def _commonest(column: pd.Series) -> object:
    codes, cells = distinct_cells(column)
    return _own_types(cells[int(np.bincount(codes).argmax())])


def _opposite(mark: object, is_signed: bool) -> object:
    """The other value, spelled like this one; None where that cannot be told."""
    if isinstance(mark, bool):
        return not mark
    if isinstance(mark, int | float) and not is_missing(mark):
        return type(mark)(1 if mark != 1 else -1 if is_signed else 0)
    if not isinstance(mark, str):
        return None
    if number := re.fullmatch(r"([-+]?[01])([.,]0*)?", mark.strip()):
        return f"{_opposite(int(number[1]), is_signed)}{number[2] or ''}"
    word = (_OPPOSITES | {off: on for on, off in _OPPOSITES.items()}).get(name_key(mark))
    return word and (word.upper() if mark.isupper() else word.title() if mark.istitle() else word)
