"""Groups of similar tags, from the pairs that are given for each other."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from noisyml._base.pytorch import torch
from noisyml.estimation.anchors.flips import unnamed_flips
from noisyml.estimation.anchors.pairs import LEAST_CHANCE, Link, PairSearch
from noisyml.estimation.anchors.ranks import count_ranked
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.rates.mix_ups import LEAST_MIX_UP, MixUp

# These values are judgements.
SURE_LINK = 0.8  # a link that is this likely joins its tags, unless it is as likely to run one way
ALMOST_NEVER = 0.02  # the share of a tag's rows that may have another tag of its group
LARGEST_GROUP = 8  # longer chains of mix-ups are hardly one group with one rate


class Similarities(NamedTuple):
    """The ``groups`` by column, and the mix-ups that may exist in them or elsewhere, commonest first."""

    groups: tuple[tuple[int, ...], ...] = ()
    mix_ups: tuple[MixUp, ...] = ()


def find_similar_tags(evidence: Evidence, columns: list[int], level: float) -> Similarities:
    """Among these columns. Twins count only within a group, which takes more evidence than a mix-up does."""
    if evidence.proba is None or len(columns) < 2:
        return Similarities()
    search = PairSearch(evidence, level)
    links = search.links(pairs := search.candidates(columns))
    groups = _chains(links, evidence)
    implied = np.array([pair for group in groups for pair in combinations(group, 2)], np.intp).reshape(-1, 2)
    if len(all_pairs := np.unique(np.vstack([pairs, implied]), axis=0)) > len(pairs):
        groups = _chains(links := search.links(all_pairs), evidence)
    apart = {link.columns for link in links if link.chance < LEAST_CHANCE and not link.are_twins}
    groups = [group for group in groups if apart.isdisjoint(combinations(group, 2))]
    groups = _only_switched(groups, search, level)
    grouped = {pair for group in groups for pair in combinations(group, 2)}
    mix_ups = [one for link in links if not link.are_twins or link.columns in grouped for one in link.mix_ups]
    return Similarities(tuple(groups), tuple(sorted(mix_ups, key=lambda mix_up: -mix_up.rate)))


def _chains(links: list[Link], evidence: Evidence) -> list[tuple[int, ...]]:
    """The sets of tags that sure links join, and of which a row has only one."""
    sure = [link.columns for link in links if link.one_way < SURE_LINK <= link.chance]
    pairs = [pair for pair in sure if _exclude_each_other(pair, evidence)]
    if not pairs:
        return []
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(np.transpose(pairs))), (np.max(pairs) + 1,) * 2)
    numbers = connected_components(graph, directed=False)[1]
    chains = (np.flatnonzero(numbers == number) for number in np.flatnonzero(np.bincount(numbers) > 1))
    groups = (tuple(chain.tolist()) for chain in chains if len(chain) <= LARGEST_GROUP)
    return [group for group in groups if _exclude_each_other(group, evidence)]


def _exclude_each_other(group: tuple[int, ...], evidence: Evidence) -> bool:
    given = evidence.labels.values[:, group]
    together = given[given.sum(axis=1) > 1].sum(axis=0)
    is_refuted = evidence.verified is not None and (evidence.verified.values[:, group].sum(axis=1) > 1).any()
    return bool((together <= ALMOST_NEVER * given.sum(axis=0)).all() and not is_refuted)


def _only_switched(groups: list[tuple[int, ...]], search: PairSearch, level: float) -> list[tuple[int, ...]]:
    """A group has no rates of misses or additions. Where those show, it stays a set of mix-ups."""
    if not groups:
        return []
    parts = (search.proba, np.sum), (search.given.view(np.uint8), np.max), (search.known, np.min)
    whole = (np.column_stack([join(part[:, group], axis=1) for group in groups]) for part, join in parts)
    rates = unnamed_flips(count_ranked(*map(torch.from_numpy, whole)), torch.device("cpu"))
    proven = (max(rate.interval(level)[0] for rate in pair) for pair in rates)
    return [group for group, rate in zip(groups, proven, strict=True) if rate <= LEAST_MIX_UP]
