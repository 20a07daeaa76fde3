import warnings

import pandas as pd
import pytest

from noisyml import read_dataset
from noisyml.review import apply_fixes, fixes_table, write_table


@pytest.fixture
def fix(tmp_path):
    """Write the data and a sheet, where they are given; return the path of the fixed copy."""

    def fix(name, content=None, fixes=None, **options):
        for path, text in ((tmp_path / name, content), (tmp_path / "fixes.csv", fixes)):
            if text is not None:
                path.write_bytes(text if isinstance(text, bytes) else text.encode())
        apply_fixes(tmp_path / name, tmp_path / "fixes.csv", tmp_path / f"new-{name}", options)
        return tmp_path / f"new-{name}"

    return fix


@pytest.fixture
def audited(tmp_path):
    """The text of the label_errors.csv that suspects these (row, tag) of the data, as an audit writes it."""

    def audited(name, content, cells, **options):
        if content is not None:
            (tmp_path / name).write_text(content, encoding="utf-8")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            dataset = read_dataset(tmp_path / name, **options)
        given = [int(dataset.labels.values[row, dataset.tags.index(tag)]) for row, tag in cells]
        errors = pd.DataFrame(cells, columns=["row", "tag"]).assign(
            given=given, suggested=[1 - on for on in given], probability=0.9, fix="", swap_with=None
        )
        write_table(fixes_table(errors, dataset, dataset.texts), tmp_path / "fixes.csv")
        return (tmp_path / "fixes.csv").read_text(encoding="utf-8-sig")

    return audited
