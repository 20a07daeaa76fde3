"""Posteriors and decisions for groups of tags, of which a row has at most one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from noisyml.labels import Labels
from noisyml.labels.votes import Votes

_TINY = 1e-30  # keeps an empty sum from dividing by zero


def settle_groups(
    proba: NDArray[np.float32], groups: Sequence[Sequence[int]], votes: Votes, verified: Labels | None
) -> NDArray[np.bool_]:
    """Rescale ``proba`` in place to obey the groups, and return the decisions.

    A group's probabilities sum to at most 1. If every vote that answers a whole group gives one of its tags,
    the group is a choice of one class: they sum to 1, and the likeliest tag is on. The tags' odds are not
    multiplied, since "this tag" and "not that one" are one answer and would count twice.
    """
    decisions = proba > 0.5
    for group in (list(group) for group in groups if len(group) > 1):
        cells = proba[:, group]
        is_open = np.ones(cells.shape, bool) if verified is None else ~verified.known[:, group]
        left = 1 - (cells * ~is_open).sum(axis=1, keepdims=True)
        if (left < 0).any():
            raise ValueError(
                f"The verified labels give row {left.argmin()} several tags of the group "
                f"{[votes.tags[tag] for tag in group]}. A row has at most one tag of a group."
            )
        scale = left / np.maximum((cells * is_open).sum(axis=1, keepdims=True), _TINY)
        gives_one = votes.Y.values[:, group][votes.Y.known[:, group].all(axis=1)].sum(axis=1) > 0
        is_choice = gives_one.size > 0 and gives_one.all()
        cells = np.where(is_open, cells * (scale if is_choice else scale.clip(max=1)), cells).clip(max=1)
        is_likeliest = np.arange(len(group)) == cells.argmax(axis=1)[:, None]
        proba[:, group], decisions[:, group] = cells, is_likeliest & (cells > (0 if is_choice else 0.5))
    return decisions
