"""Read a table of noise rates, as an audit writes it or as people type it."""

from collections.abc import Sequence

import pandas as pd

from noisyml._base.types import PathLike
from noisyml.estimation import noise_from_rates
from noisyml.estimation.rates.table import ARROW
from noisyml.labels import Tag, name_some
from noisyml.labels.names import find_names, name_key
from noisyml.readers.files import naming
from noisyml.readers.formats.frames import Frame
from noisyml.readers.spreadsheet import column_named, read_sheet
from noisyml.review.sheets.columns import column_texts, read_shares, texts_under

_RATE_COLUMNS = ("target", "parameter", "estimate")


def read_rates(path: PathLike | Frame, tags: Sequence[Tag] | None = None) -> pd.DataFrame:
    """Read a rates.csv, and check that it is a noise model.

    Parameters
    ----------
    path : path or frame
        A table with the columns target, parameter and estimate, and optionally lower and upper.
    tags : sequence, default=None
        The tags that the rates must cover. Their spelling is used.

    Returns
    -------
    DataFrame
        A table like ``estimate.rates``, for ``noise_from_rates`` or ``sensitivity``.
    """
    table = read_sheet(path, _RATE_COLUMNS)
    with naming(table.path):
        if lacking := [name for name in _RATE_COLUMNS if column_named(table, name) is None]:
            raise ValueError(
                f"The column {name_some(lacking)} is missing. Give the rates.csv of an audit, or a table "
                f"with the columns {name_some(_RATE_COLUMNS)}."
            )
        targets, parameters = (texts_under(table, name) for name in _RATE_COLUMNS[:2])
        if "" in targets:
            raise ValueError(
                f"The target is empty at {table.where(targets.index(''))}. Name its tag or group."
            )
        spellings = {name_key(name): name for name in reversed(targets)}
        targets = [name if tags and name in tags else spellings[name_key(name)] for name in targets]
        if tags is not None:
            found = zip(targets, find_names(targets, tags), strict=True)
            targets = [name if at is None else str(tags[at]) for name, at in found]
        parameters = [
            p if ARROW in p else name_key(p).replace(" ", "_").replace("-", "_") for p in parameters
        ]
        rates = pd.DataFrame({"target": targets, "parameter": parameters}, dtype=object)
        for wanted in ("estimate", "lower", "upper"):
            name = column_named(table, wanted)
            if name is not None and (wanted == "estimate" or any(column_texts(table, name))):
                rates[wanted] = read_shares(table, name)
        noise_from_rates(rates, tags=tags)
    return rates
