"""Change the choices in Label Studio's full export, and leave every other character as it is."""

from collections.abc import Iterator

from noisyml._base.messages import Option, refusal
from noisyml.readers.files import TextFile
from noisyml.readers.table import Table
from noisyml.review.writing.cells import choice_names, choices_value
from noisyml.review.writing.edits import Edits
from noisyml.review.writing.formats.jsonl import (
    DECODER,
    dumps_like,
    member_spans,
    record_spans,
    value_spans,
    with_members,
)
from noisyml.review.writing.text import Span, spliced


def label_studio_spans(text: TextFile, table: Table, edits: Edits) -> Iterator[Span]:
    """In the full export, the choices stand in the results of a task's annotation."""
    content = "".join(text.lines())
    tasks = record_spans(content, table.annotations[-1][0])
    for record, cells in edits.cells.items():
        task, position = table.annotations[record]
        members = member_spans(content, tasks[task][0])
        annotations = members.get("annotations") or members["completions"]
        start, stop = list(value_spans(content, annotations[0] + 1))[position]
        ((control, cell),) = cells.items()
        template = _template(content, tasks, control)
        yield start, stop, _with_choices(content[start:stop], control, choice_names(cell), template)


def _is_answer(result: dict[str, object], control: str) -> bool:
    value = result.get("value")
    return (
        result.get("from_name") == control
        and isinstance(value, dict)
        and bool({"choices", "taxonomy"} & set(value))
    )


def _template(content: str, tasks: list[tuple[int, int]], control: str) -> dict[str, object]:
    """Some result of this control, without what identifies it."""
    for start, stop in tasks:
        task = DECODER.decode(content[start:stop])
        for annotation in task.get("annotations", task.get("completions")):
            for result in annotation.get("result") or []:
                if _is_answer(result, control):
                    return {
                        key: result[key] for key in ("from_name", "to_name", "type", "value") if key in result
                    }
    raise refusal(f"No annotation has a result of {control!r}. Name the control in ", Option("labels"), ".")


def _with_choices(annotation: str, control: str, names: list[str], template: dict[str, object]) -> str:
    """Each result keeps those of its choices that stay, and the last one takes the new ones."""
    is_taxonomy = "taxonomy" in template["value"]  # type: ignore[operator]
    first = member_spans(annotation, 0).get("result", (0, 0))[0]
    results = list(value_spans(annotation, first + 1)) if annotation[first] == "[" else []
    own = [(start, DECODER.decode(annotation[start:stop])) for start, stop in results]
    own = [(start, result) for start, result in own if _is_answer(result, control)]
    if not own:
        result = template | {"value": choices_value(names, is_taxonomy)}
        if not results:
            return with_members(annotation, {"result": [result]})
        return spliced(annotation, [(results[-1][1], results[-1][1], ", " + dumps_like(result, annotation))])
    spans, had = [], {name for _, result in own for name in choice_names(result["value"])}
    for start, result in own:
        before = choice_names(result["value"])
        after = [name for name in before if name in names]
        after += [name for name in names if name not in had] if start == own[-1][0] else []
        if after != before:
            left, right = member_spans(annotation, start)["value"]
            value = with_members(annotation[left:right], choices_value(after, is_taxonomy))
            spans.append((left, right, value))
    return spliced(annotation, spans)
