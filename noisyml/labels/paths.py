"""Tags that are paths, such as ``Orders > Billing``: a row with one also has those it starts with."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from noisyml.labels.core import Labels
from noisyml.labels.names import Tag, name_key


def _key(name: Tag, mark: str) -> tuple[str, ...]:
    return tuple(map(name_key, str(name).split(mark.strip())))


def ancestors(tags: Sequence[Tag], mark: str) -> list[list[int]]:
    """For each tag, the columns of those that it starts with."""
    keys = [_key(tag, mark) for tag in tags]
    column_of = {key: column for column, key in enumerate(keys)}
    return [[column_of[key[:n]] for n in range(1, len(key)) if key[:n] in column_of] for key in keys]


def with_ancestors(labels: Labels, mark: str, adds_tags: bool) -> Labels:
    """If it ``adds_tags``, each start of a path that is no tag yet becomes one."""
    names = {_key(tag, mark): tag for tag in labels.tags}
    for parts in (str(tag).split(mark.strip()) for tag in labels.tags if adds_tags):
        for start in (mark.strip().join(parts[:n]).strip() for n in range(1, len(parts))):
            names.setdefault(_key(start, mark), start)
    new = [tag for tag in names.values() if tag and tag not in labels.tags]
    more, tags = ((0, 0), (0, len(new))), (*labels.tags, *new)
    values, known = np.pad(labels.values, more), np.pad(labels.known, more, constant_values=True)
    for column, above in enumerate(ancestors(tags, mark)):
        values[:, above] |= values[:, [column]]
        known[:, [at for at in above if at >= labels.shape[1]]] &= known[:, [column]]
    order = sorted(range(len(tags)), key=lambda at: str(tags[at])) if new else list(range(len(tags)))
    known |= values == 1
    return replace(
        labels, values=values[:, order], known=known[:, order], tags=tuple(tags[at] for at in order)
    )
