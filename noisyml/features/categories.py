"""One 0/1 feature for each frequent value of a category."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from noisyml._base.messages import note
from noisyml.features.kinds import LEVELS_PER_COLUMN, as_levels
from noisyml.labels.names import name_some


def fit_categories(X: pd.DataFrame, names: Sequence[str], n_features: int) -> dict[str, list[str]]:
    """The most frequent values of each column. The columns share ``n_features`` equally."""
    most = int(np.clip(n_features // max(len(names), 1), 2, LEVELS_PER_COLUMN))
    counts = {name: Counter(sorted(as_levels(X[name]))) for name in names}
    if cut := [name for name in names if len(counts[name]) > most]:
        note(f"Of the column {name_some(cut)}, only the {most:,} most frequent values are used as features.")
    return {name: sorted(level for level, _ in counts[name].most_common(most)) for name in names}


def one_hot(column: pd.Series, levels: Sequence[str]) -> sparse.csr_matrix:
    """A 0/1 column for each of ``levels``. Any other value gives zeros."""
    columns = pd.Index(levels, dtype=object).get_indexer(pd.Index(as_levels(column), dtype=object))
    rows = np.flatnonzero(columns >= 0)
    return sparse.csr_matrix(
        (np.ones(len(rows), dtype=np.float32), (rows, columns[rows])), shape=(len(column), len(levels))
    )
