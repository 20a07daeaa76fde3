"""A model's predictions as a table for people to read."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml.labels import Tag
from noisyml.readers.dataset import Dataset
from noisyml.readers.spreadsheet import tag_headers


def predictions_table(
    dataset: Dataset,
    tags: Sequence[Tag],
    predicted: NDArray[np.uint8],
    proba: NDArray[np.floating] | None = None,
) -> pd.DataFrame:
    """The table that ``noisyml predict`` writes.

    Parameters
    ----------
    dataset : Dataset
        The rows that were predicted, for their ids.
    tags : sequence
        The model's ``tags_``.
    predicted : ndarray of shape (n_rows, n_tags)
        The result of ``predict``.
    proba : ndarray of shape (n_rows, n_tags), default=None
        The result of ``predict_proba``.

    Returns
    -------
    DataFrame
        Row, id, the list of tags, 0/1 for each tag, and each tag's probability.
    """
    names, proba_names = np.array(list(map(str, tags)), dtype=object), [f"{tag}_probability" for tag in tags]
    about: dict[str, object] = {"row": np.arange(len(predicted))}
    if dataset.labels.index is not None:
        about["id"] = dataset.labels.index
    about["tags"] = [";".join(names[row > 0]) for row in predicted]
    parts = [pd.DataFrame(about), pd.DataFrame(predicted, columns=tag_headers(tags, [*about, *proba_names]))]
    if proba is not None:
        parts.append(pd.DataFrame(proba.round(6), columns=proba_names))
    return pd.concat(parts, axis=1)
