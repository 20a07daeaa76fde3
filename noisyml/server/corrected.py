"""The data with a review's answers written in; or, where that cannot be, a table of the corrected labels."""

import warnings
from itertools import count
from pathlib import Path

import numpy as np

from noisyml._base.folders import all_or_none
from noisyml._base.messages import Terms, message_of, spell
from noisyml._base.types import Array
from noisyml.labels import Labels
from noisyml.readers.spreadsheet import write_table
from noisyml.review.apply import apply_fixes
from noisyml.review.sheets.rows import describe_rows
from noisyml.review.writing.copy import refuse_unwritable
from noisyml.workflows.inputs import Inputs


def _free_name(home: Path, name: str) -> Path:
    names = (f"corrected_{f'{number}_' * (number > 1)}{name}" for number in count(1))
    return next(home / name for name in names if not (home / name).exists())


def can_be_fixed(inputs: Inputs) -> bool:
    try:
        refuse_unwritable(inputs.source.format, inputs.dataset)
    except ValueError:
        return False
    return True


def write_fixed_copy(inputs: Inputs, sheet: Path) -> str:
    """Write the data with all answers into a file that does not exist yet, and say which."""
    data, origin = inputs.request.data, inputs.dataset.origin
    reading = {**inputs.request.reading, **({} if origin is None else origin.options)}
    # Paths of pictures start from their table, so its copy must lie beside it.
    out = _free_name(data.parent if inputs.dataset.image_column else sheet.parent, data.name)
    options = {name: str(value) if isinstance(value, Path) else value for name, value in reading.items()}
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
        counts = apply_fixes(data, sheet, out, options)
    done = (
        f"Wrote {out}: added {counts['tags_added']:,} and removed {counts['tags_removed']:,} tags in "
        f"{counts['rows_changed']:,} rows."
    )
    return " ".join([done, *(spell(message_of(one.message), Terms.FLAGS) for one in notes)])


def write_label_table(
    inputs: Inputs, unchecked: Array, answers: Labels, is_one_class: bool, folder: Path
) -> str:
    """Each row's answer, or else its ``unchecked`` labels, which are rows × tags."""
    values, names = (
        np.where(answers.known, answers.values, unchecked),
        np.array(list(map(str, answers.tags)), object),
    )
    table = describe_rows(inputs.dataset.labels, inputs.texts, np.arange(len(values)))
    table["class" if is_one_class else "tags"] = [";".join(names[row > 0]) for row in values]
    others = "given" if inputs.dataset.votes is None else "consensus"
    table["source"] = np.where(answers.known.any(axis=1), "verified", others)
    out = _free_name(folder, "labels.csv")
    with all_or_none(folder) as drafts:
        write_table(table, drafts / out.name)
    n_verified = int(answers.known.any(axis=1).sum())
    return f"Wrote {out}: your answers for {n_verified:,} rows, and the {others} labels of the others."
