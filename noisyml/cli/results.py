"""Each command's result as paragraphs of plain text, or as JSON."""

import json
import math
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from noisyml.cli.messages import in_flags, printable

MOST_LINES = 60
FEW_ERRORS = 20
Result = dict[str, Any]


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def as_json(result: Result) -> str:
    """Strict JSON: a table is a list of objects, and a number that is not finite is null."""
    return json.dumps(_plain(result), indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _table(frame: pd.DataFrame, digits: int = 3, most: int | None = MOST_LINES) -> str:
    shown = frame.iloc[:most].map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
    text = shown.to_string(index=False, float_format=f"{{:.{digits}f}}".format)
    return (
        text
        if len(shown) == len(frame)
        else f"{text}\n... and {len(frame) - len(shown):,} more (--json has all)"
    )


def _some(names: Sequence[Any], most: int = 12) -> str:
    listed = ", ".join(map(printable, names[:most])) or "(none)"
    return listed if len(names) <= most else f"{listed} and {len(names) - most:,} more"


def _paragraph(text: str) -> str:
    return textwrap.fill(printable(text), 100, break_on_hyphens=False, break_long_words=False)


def _data(result: Result) -> str:
    verified = f", {result['verified_rows']:,} of them verified," if result["verified_rows"] else ""
    return (
        f"{result['rows']:,} rows{verified} with {len(result['tags']):,} tags\n"
        f"Label columns: {_some(result['label_columns'] or result['tags'])}\n"
        f"Feature columns: {_some(result['feature_columns'], 40)}"
    )


def _rates(result: Result) -> Iterator[str]:
    if result["rates"] is not None:
        yield _table(result["rates"])
    yield from (_paragraph(in_flags(note)) for note in result["notes"])


def demo(result: Result, arguments: Namespace) -> Iterator[str]:
    yield _paragraph(
        f"{result['rows']:,} pictures of two handwritten digits each. Inside each group of similar digits, "
        "tags were switched at the rate sigma. The rates were then estimated from the noisy tags alone:"
    )
    yield _table(result["rates"])
    yield f"Scores on the true tags of {result['test_rows']:,} pictures of other handwriting:"
    yield _table(result["scores"])
    yield f"Open {printable(arguments.out / 'report.html')} for the report."


def audit(result: Result, arguments: Namespace) -> Iterator[str]:
    yield _data(result)
    yield from _rates(result)
    purposes = {
        "report": "the report: start here",
        "rates": "the rates and their intervals",
        "label_errors_reviewed": "the earlier list, with your verdicts",
        "label_errors": f"{result['label_errors']:,} suspect labels: review them, then run 'noisyml fix'",
        "to_check": f"{result['rows_to_check']:,} random rows: label some from the top, then pass it as "
        "--verified",
    }
    lines = {
        name: next(text for key, text in purposes.items() if name.startswith(key)) for name in result["files"]
    }
    ordered = sorted(lines, key=lambda name: list(purposes.values()).index(lines[name]))
    width = max(map(len, lines))
    yield "\n".join(
        [f"In {printable(arguments.out)}:", *(f"  {name:<{width}}  {lines[name]}" for name in ordered)]
    )
    if result["label_errors"] < FEW_ERRORS and arguments.min_probability >= 0.5:
        yield "Few labels are more likely wrong than right. --min-probability 0.3 also lists doubtful ones."


def fix(result: Result, arguments: Namespace) -> Iterator[str]:
    yield (
        f"Added {result['tags_added']:,} and removed {result['tags_removed']:,} tags in "
        f"{result['rows_changed']:,} rows. Wrote {printable(arguments.out)}."
    )


def fit(result: Result, arguments: Namespace) -> Iterator[str]:
    yield _data(result)
    yield from _rates(result)
    yield _paragraph(f"Learner: {result['learner']}. {result['reason'] or ''}")
    yield f"Saved the model as {printable(arguments.out)}."


def predict(result: Result, arguments: Namespace) -> Iterator[str]:
    yield _table(result["predicted"])
    yield f"Wrote the tags of {result['rows']:,} rows to {printable(arguments.out)}."


def evaluate(result: Result, arguments: Namespace) -> Iterator[str]:
    if result["corrected"]:
        yield f"Scores on the true tags, estimated from {result['rows']:,} noisy rows, with 95% intervals:"
        yield _table(result["scores"], 4)
        yield "The intervals take the noise rates to be right. If these labels are right, pass --clean."
    else:
        yield f"Scores on {result['rows']:,} clean rows, with 95% intervals:"
        yield _table(result["scores"].drop(columns="on_given_labels"), 4)
    if result["ranking"]:
        yield _table(pd.DataFrame([result["ranking"]]), 4)


def bounds(result: Result, arguments: Namespace) -> Iterator[str]:
    table = result["bounds"]
    yield f"The most that {result['algorithm']} can lose against the best classifier, if the rates are wrong:"
    columns = ["target", "rate_error", "surrogate_regret", "surrogate_term", "noise_term", "total"]
    yield _table(table[[*columns, "sharp_noise_term", "sharp_total", "vacuous", "sharp_vacuous"]], 4)
    yield _paragraph(
        "'all' moves every rate, and a tag or group only its own. total is the bound of Zhang and Agarwal, "
        "and sharp_total a tighter one. A vacuous bound is at least the loss's range, and says nothing."
        + " No theorem covers this learner: the values are only a guide."
        * bool(table["guide"].any())
    )
    if arguments.plot is not None:
        yield f"Wrote {printable(arguments.plot)}."


def compare(result: Result, arguments: Namespace) -> Iterator[str]:
    summary, keys = result["summary"], ["dataset", "noise", "method"]
    cells = summary.assign(cell=summary["mean"].map("{:.3f}".format) + summary["std"].map(" ± {:.3f}".format))
    wide = cells.pivot_table("cell", keys, "metric", aggfunc="first", sort=False).rename_axis(columns=None)
    yield "Scores on the true tags: the mean and standard deviation over the folds."
    yield _table(wide.reset_index(), most=None)
    if len(result["tests"]):
        yield "Wilcoxon signed-rank tests of the first method against the others:"
        yield _table(result["tests"], most=None)
    if arguments.out is not None:
        yield f"Wrote the tables and plots to {printable(arguments.out)}."
