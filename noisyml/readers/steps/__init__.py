"""Steps that bring any format's table into the one shape that is read: a line per row, tag or vote.

A step takes the table and the options, and returns both: the table with other rows or columns, and the
options with what the table implies. It returns them unchanged where it does not apply. A new step is one
function and one entry below.
"""

from dataclasses import replace

from noisyml.readers.options import ReadOptions
from noisyml.readers.steps.companions import with_class_names, with_stored_pictures
from noisyml.readers.steps.label_studio import as_annotations
from noisyml.readers.steps.votes import from_parallel_lists, from_vote_columns
from noisyml.readers.steps.where import select_rows
from noisyml.readers.table import Table


def _with_own_text(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """What is left of a fastText line beside its labels is text."""
    is_open = table.format == "fasttext" and options.text is None and options.features is None
    return table, replace(options, text="text") if is_open else options


_STEPS = (
    from_parallel_lists,  # first, so that single votes can be left out
    select_rows,
    _with_own_text,
    with_stored_pictures,
    with_class_names,
    as_annotations,
    from_vote_columns,
)


def apply_steps(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """The table and the options from which the columns get their roles."""
    for step in _STEPS:
        table, options = step(table, options)
    return table, options
