"""Change single values of a JSON file, or the choices in Label Studio's full export."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from noisyml._base.messages import Option, refusal
from noisyml.labels.names import name_key
from noisyml.readers.formats.jsonl import skip_separators
from noisyml.readers.table import Table
from noisyml.review.writing.cells import choice_names, choices_value
from noisyml.review.writing.edits import Cells, Edits
from noisyml.review.writing.splicing import Span, Text, spliced

_DECODER = json.JSONDecoder(strict=False)
_OF_ANY_RESULT = ("from_name", "to_name", "type", "value")
_COLON = re.compile(r"\s*:\s*")


def _value_spans(content: str, position: int) -> Iterator[tuple[int, int]]:
    """Where each value starts and ends, up to the end of the text or of the array that they are in."""
    while (start := skip_separators(content, position)) < len(content) and content[start] != "]":
        position = _DECODER.raw_decode(content, start)[1]
        yield start, position


def _member_spans(content: str, start: int) -> dict[str, tuple[int, int]]:
    """Where each value of the object at ``start`` starts and ends."""
    members, position = {}, start + 1
    while content[at := skip_separators(content, position)] != "}":
        key, position = _DECODER.raw_decode(content, at)
        colon = _COLON.match(content, position)
        assert colon is not None
        position = _DECODER.raw_decode(content, colon.end())[1]
        members[key] = colon.end(), position
    return members


def _record_spans(content: str, last: int) -> list[tuple[int, int]]:
    return list(islice(_value_spans(content, content.index("{")), last + 1))


def _dumps_like(value: object, source: str) -> str:
    """A value with the spaces and escapes of the object ``source``."""
    separators = (", ", ": ") if re.match(r'\{\s*("(?:[^"\\]|\\.)*"\s*: |\})', source) else (",", ":")
    return json.dumps(value, ensure_ascii=source.isascii(), separators=separators)


def _with_members(source: str, cells: Cells) -> str:
    """An object with new values, some perhaps under new keys."""
    members = _member_spans(source, 0)
    places = {name_key(key): place for key, place in members.items()}
    old = {key: cell for key, cell in cells.items() if name_key(key) in places}
    spans = [(*places[name_key(key)], _dumps_like(cell, source)) for key, cell in old.items()]
    if new := {key: cell for key, cell in cells.items() if key not in old}:
        end = max((stop for _, stop in members.values()), default=1)
        comma = _dumps_like([0, 0], source)[2:-2] if members else ""
        spans.append((end, end, comma + _dumps_like(new, source)[1:-1]))
    return spliced(source, spans)


def json_spans(text: Text, table: Table, edits: Edits) -> Iterator[Span]:
    content = text.content
    records = _record_spans(content, len(table.frame) if edits.deleted else max(edits.records) + 1)
    between = content[records[0][1] : records[1][0]] if len(records) > 1 else None
    between = between or (", " if content.lstrip().startswith("[") else "\n")
    kept = [record for record in range(len(records)) if record not in edits.deleted]
    for record in edits.records:
        start, stop = records[record]
        if versions := edits.versions(record):
            yield start, stop, between.join(_with_members(content[start:stop], cells) for cells in versions)
        elif record > kept[0]:  # the comma or line break before it goes too
            yield records[record - 1][1], stop, ""
        else:
            yield start, records[record + 1][0], ""


def label_studio_spans(text: Text, table: Table, edits: Edits) -> Iterator[Span]:
    """In the full export, the choices stand in the results of a task's annotation."""
    content = text.content
    tasks = _record_spans(content, table.annotations[-1][0])
    for record, cells in edits.cells.items():
        task, position = table.annotations[record]
        members = _member_spans(content, tasks[task][0])
        annotations = members.get("annotations") or members["completions"]
        start, stop = list(_value_spans(content, annotations[0] + 1))[position]
        ((control, cell),) = cells.items()
        template = _template(content, tasks, control)
        yield start, stop, _with_choices(content[start:stop], control, choice_names(cell), template)


def _is_answer(result: dict[str, object], control: str) -> bool:
    value = result.get("value")
    has_choices = isinstance(value, dict) and ("choices" in value or "taxonomy" in value)
    return has_choices and result.get("from_name") == control


def _template(content: str, tasks: list[tuple[int, int]], control: str) -> dict[str, object]:
    """Some result of this control, without what identifies it."""
    for start, stop in tasks:
        task = _DECODER.decode(content[start:stop])
        for annotation in task.get("annotations", task.get("completions")):
            for result in annotation.get("result") or []:
                if _is_answer(result, control):
                    return {key: result[key] for key in _OF_ANY_RESULT if key in result}
    raise refusal(f"No annotation has a result of {control!r}. Name the control in ", Option("labels"), ".")


def _with_choices(annotation: str, control: str, names: list[str], template: dict[str, object]) -> str:
    """Each result keeps those of its choices that stay, and the last one takes the new ones."""
    is_taxonomy = "taxonomy" in template["value"]  # type: ignore[operator]
    first = _member_spans(annotation, 0).get("result", (0, 0))[0]
    results = list(_value_spans(annotation, first + 1)) if annotation[first] == "[" else []
    own = [(start, _DECODER.decode(annotation[start:stop])) for start, stop in results]
    own = [(start, result) for start, result in own if _is_answer(result, control)]
    if not own:
        result = template | {"value": choices_value(names, is_taxonomy)}
        if not results:
            return _with_members(annotation, {"result": [result]})
        return spliced(annotation, [(results[-1][1], results[-1][1], ", " + _dumps_like(result, annotation))])
    spans, had = [], {name for _, result in own for name in choice_names(result["value"])}
    for start, result in own:
        before = choice_names(result["value"])
        after = [name for name in before if name in names]
        after += [name for name in names if name not in had] if start == own[-1][0] else []
        if after != before:
            left, right = _member_spans(annotation, start)["value"]
            value = _with_members(annotation[left:right], choices_value(after, is_taxonomy))
            spans.append((left, right, value))
    return spliced(annotation, spans)
