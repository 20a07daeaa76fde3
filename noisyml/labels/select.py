"""Choose and order the tags of labels by name."""

from collections.abc import Sequence

import numpy as np

from noisyml.labels.core import Labels, all_known
from noisyml.labels.names import Tag, find_names


def with_tags(labels: Labels, tags: Sequence[Tag]) -> Labels:
    """The labels for these tags, matched by name. A tag that they lack is on no row."""
    found = find_names(tags, labels.tags)
    shape = labels.shape[0], len(tags)
    values, known = np.zeros(shape, np.uint8), np.ones(shape, bool)
    for column, at in enumerate(found):
        if at is not None:
            values[:, column], known[:, column] = labels.values[:, at], labels.known[:, at]
    return Labels(values, all_known(values.shape) if labels.complete else known, tuple(tags), labels.index)
