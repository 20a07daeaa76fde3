"""Results as tables and paragraphs of plain text, or as JSON."""

import json
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from noisyml._base.messages import Terms, paragraph, printable, spell

if TYPE_CHECKING:
    import pandas as pd

    from noisyml.workflows.audit_result import AuditSummary
    from noisyml.workflows.fit import FitSummary
    from noisyml.workflows.inputs import DataSummary

MOST_LINES = 60  # of a printed table: about one screen


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def as_json(result: Mapping[str, object]) -> str:
    """Strict JSON: a table is a list of objects, and a number that is not finite is null."""
    return json.dumps(_plain(result), indent=2, allow_nan=False)


def _plain(value: object) -> object:
    import numpy as np
    import pandas as pd

    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return spell(value, Terms.FLAGS)
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def table_text(frame: "pd.DataFrame", digits: int = 3, most: int | None = MOST_LINES) -> str:
    shown = frame.iloc[:most].map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
    text = shown.to_string(index=False, float_format=f"{{:.{digits}f}}".format)
    return (
        text
        if len(shown) == len(frame)
        else f"{text}\n... and {len(frame) - len(shown):,} more (--json has all)"
    )


def first_names(names: Sequence[object], most: int = 12) -> str:
    listed = ", ".join(map(printable, names[:most])) or "(none)"
    return listed if len(names) <= most else f"{listed} and {len(names) - most:,} more"


def data_summary(result: "DataSummary") -> str:
    verified = f", {result['verified_rows']:,} of them verified," if result["verified_rows"] else ""
    return (
        f"{result['rows']:,} rows{verified} with {len(result['tags']):,} tags\n"
        f"Label columns: {first_names(result['label_columns'] or result['tags'])}\n"
        f"Feature columns: {first_names(result['feature_columns'], 40)}"
    )


def rates_and_notes(result: "AuditSummary | FitSummary") -> Iterator[str]:
    from noisyml.workflows.display import telling_rates

    if (rates := result["rates"]) is not None:
        if len(rates) > MOST_LINES and "overall_upper" in rates:
            yield "The tags that are most surely noisy come first."
        yield table_text(telling_rates(rates, MOST_LINES))
    yield from map(paragraph, result["notes"])
