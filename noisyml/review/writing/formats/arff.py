"""Change single values of an ARFF file, and leave every other character as it is."""

import re
from collections.abc import Iterator, Mapping

import pandas as pd

from noisyml.labels.matrix import is_missing
from noisyml.labels.names import name_some, quote
from noisyml.readers.cells.values import cell_text, value_key
from noisyml.readers.files import TextFile
from noisyml.readers.formats.arff import QUOTED, Arff, Attribute
from noisyml.review.writing.edits import Edits
from noisyml.review.writing.text import Span, line_starts, spliced

_BARE = re.compile(r"""[^\s,%'"{}\\?]+""")


def attribute_frame(arff: Arff, names: list[str]) -> pd.DataFrame:
    """These attributes' cells."""
    own = {each.name: (at, each) for at, each in enumerate(arff.attributes)}
    return pd.DataFrame(
        {name: own[name][1].decode(arff.stored[:, own[name][0]].toarray().ravel()) for name in names}
    )


def arff_spans(text: TextFile, arff: Arff, edits: Edits) -> Iterator[Span]:
    content, starts = line_starts(text)
    positions = {attribute.name: at for at, attribute in enumerate(arff.attributes)}
    for record in edits.records:
        start, stop = starts[arff.lines[record]], starts[arff.lines[record] + 1]
        line = content[start:stop].rstrip("\r\n")
        # Quoted text becomes letters and a comment spaces, so that what is left shows the line's structure.
        bare = re.sub(rf"{QUOTED}|%.*", lambda m: (" " if m[0][0] == "%" else "x") * len(m[0]), line)
        edit, versions = _sparse_spans if bare.lstrip().startswith("{") else _dense_spans, []
        for cells in edits.versions(record):
            new = {
                positions[name]: _word(arff.attributes[positions[name]], cell) for name, cell in cells.items()
            }
            versions.append(spliced(line, edit(bare, new, arff)))
        end = content[start + len(line) : stop]
        yield start, stop, (end or "\n").join(versions) + end * bool(versions)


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
    entries = {
        int(entry[1]): entry for entry in re.finditer(r"(\d+)\s+([^\s,](?:[^,]*[^\s,])?)", bare[:closing])
    }
    comma = ", " if ", " in bare else ","
    for at, word in sorted(new.items()):
        if at in entries:
            yield *entries[at].span(2), word
        elif later := [entry.start() for index, entry in entries.items() if index > at]:
            yield min(later), min(later), f"{at} {word}{comma}"
        else:
            end = max((entry.end() for entry in entries.values()), default=closing)
            yield end, end, f"{comma * bool(entries or at > min(new))}{at} {word}"
