"""Change single values of an ARFF file, and leave every other character as it is."""

import re
from collections.abc import Iterator, Mapping

from noisyml.labels.matrix import is_missing
from noisyml.labels.names import name_some, quote
from noisyml.readers.cells.values import cell_text, value_key
from noisyml.readers.formats.arff import QUOTED, Arff, Attribute
from noisyml.review.writing.edits import Edits
from noisyml.review.writing.splicing import Span, Text, spliced

_BARE = re.compile(r"""[^\s,%'"{}\\?]+""")
_SPARSE_ENTRY = re.compile(r"(\d+)\s+([^\s,](?:[^,]*[^\s,])?)")


def arff_spans(text: Text, arff: Arff, edits: Edits) -> Iterator[Span]:
    positions = {attribute.name: at for at, attribute in enumerate(arff.attributes)}
    for record in edits.records:
        line = text.line(arff.lines[record])
        # Quoted text becomes letters and a comment spaces, so that what is left shows the line's structure.
        bare = re.sub(rf"{QUOTED}|%.*", lambda m: (" " if m[0][0] == "%" else "x") * len(m[0]), line)
        edit, versions = _sparse_spans if bare.lstrip().startswith("{") else _dense_spans, []
        for cells in edits.versions(record):
            by_position = ((positions[name], cell) for name, cell in cells.items())
            new = {at: _word(arff.attributes[at], cell) for at, cell in by_position}
            versions.append(spliced(line, edit(bare, new, arff)))
        yield text.replacing(arff.lines[record], line, versions)


def _word(attribute: Attribute, cell: object) -> str:
    if is_missing(cell):
        return "?"
    text = cell_text(cell)
    if attribute.kind == "nominal":
        declared = [word for word in attribute.codes if value_key(word) == value_key(text)]
        if not declared:
            raise ValueError(
                f"{quote(attribute.name)} would become {quote(text)}, but it declares only "
                f"{name_some(attribute.codes)}. Declare that value, or make the attribute a string."
            )
        text = text if text in declared else declared[0]
    escaped = text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n").replace("\r", "\\r")
    return text if _BARE.fullmatch(text) else f"'{escaped}'"


def _dense_spans(bare: str, new: Mapping[int, str], arff: Arff) -> Iterator[Span]:
    has_commas = bare.count(",") >= len(arff.attributes) - 1
    values = list(re.finditer(r"[^\s,](?:[^,{]*[^\s,{])?" if has_commas else r"[^\s,]+", bare))
    yield from ((*values[at].span(), word) for at, word in new.items())


def _sparse_spans(bare: str, new: Mapping[int, str], arff: Arff) -> Iterator[Span]:
    closing = bare.index("}")
    entries = {int(entry[1]): entry for entry in _SPARSE_ENTRY.finditer(bare, 0, closing)}
    comma = ", " if ", " in bare else ","
    for at, word in sorted(new.items()):
        if at in entries:
            yield *entries[at].span(2), word
        elif later := [entry.start() for index, entry in entries.items() if index > at]:
            yield min(later), min(later), f"{at} {word}{comma}"
        else:
            end = max((entry.end() for entry in entries.values()), default=closing)
            yield end, end, f"{comma * bool(entries or at > min(new))}{at} {word}"
