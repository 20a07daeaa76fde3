"""Steps that bring any format's table into the one shape that is read: a line per row, tag or vote.

A step takes the table and the options, and returns both: the table with other rows or columns, and the
options with what the table implies. It returns them unchanged where it does not apply. A new step is one
function and one entry below.
"""

from dataclasses import replace

from noisyml.readers.options import ReadOptions
from noisyml.readers.steps.label_studio import as_annotations
from noisyml.readers.steps.where import select_rows
from noisyml.readers.table import Table


def _with_own_text(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """What is left of a fastText line beside its labels is text."""
    is_open = table.format == "fasttext" and options.text is None and options.features is None
    return table, replace(options, text="text") if is_open else options


def apply_steps(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """The table and the options from which the columns get their roles."""
    for step in (select_rows, _with_own_text, as_annotations):
        table, options = step(table, options)
    return table, options
