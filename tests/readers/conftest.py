import csv
import io
import warnings

import numpy as np
import pytest

from noisyml.readers import read_dataset


@pytest.fixture
def read_quietly():
    """``read_dataset``, which must not warn."""

    def read(path, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            return read_dataset(path, **options)

    return read


@pytest.fixture
def columns(write):
    """Write a CSV file with these columns, after a column ``x`` of measurements unless that is None."""

    def columns(**cells):
        n_rows = len(next(column for column in cells.values() if column is not None))
        cells = {"x": [row + 0.5 for row in range(n_rows)]} | cells
        cells = {name: column for name, column in cells.items() if column is not None}
        buffer = io.StringIO()
        csv.writer(buffer).writerows([list(cells), *zip(*cells.values(), strict=True)])
        return write(buffer.getvalue())

    return columns


@pytest.fixture(scope="session")
def tagged():
    """The tags of 200 rows, as lists of names. A fifth of the rows have none."""
    on = np.random.default_rng(0).random((200, 3)) < 0.4
    return [np.array(["cat", "dog", "fish"])[row].tolist() for row in on]
