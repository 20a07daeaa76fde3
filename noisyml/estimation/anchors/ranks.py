"""Ranking rows by a score, and counting the given ones along the ranking.

Everything after this step sees only ranks and counts, so the scores' calibration does not matter.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm

from noisyml._base.pytorch import Tensor, torch
from noisyml._base.threads import map_in_threads, thread_count
from noisyml.estimation.rates.anchor_curve import AnchorCurve, anchor_sizes

# Unless a reason is given, these values are judgements, settled in simulations and on the benchmark sets.
EVEN_BINS = 16  # a ranking is cut into this many bins of equal size
END_BINS = 10  # the first and the last of them are cut again, at up to this many places
SMALLEST_BIN = 10  # the rows in the outermost bin
END_BIN_GROWTH = 1.5  # each of those cuts lies at least this many times as far from the end as the last
BEYOND_CHANCE = 3.5  # the z-score from which a ranking is informative; chance gets there for 1 tag in 4,000
CPU_SORT_CELLS, GPU_SORT_CELLS = 2**23, 2**26  # cells sorted at once, which bounds the memory


@dataclass(frozen=True)
class RankedCounts:
    """For each tag, the given labels counted along its ranking: in bins, and among both ends' anchors."""

    edges: NDArray[np.int64]  # the ranks where bins meet, from 0 to the counted rows; tags × (bins + 1)
    ones: NDArray[np.int64]  # the given ones in each bin; tags × bins
    low: tuple[AnchorCurve, ...]  # given ones among the least likely rows
    high: tuple[AnchorCurve, ...]  # given zeros among the likeliest rows

    def take(self, tags: list[int]) -> "RankedCounts":
        low, high = (tuple(curves[tag] for tag in tags) for curves in (self.low, self.high))
        return RankedCounts(self.edges[tags], self.ones[tags], low, high)

    def where(self, chosen: NDArray[np.bool_], other: "RankedCounts") -> "RankedCounts":
        """These counts, with ``other``'s for the ``chosen`` tags."""
        edges, ones = np.vstack([self.edges, other.edges]), np.vstack([self.ones, other.ones])
        both = RankedCounts(edges, ones, self.low + other.low, self.high + other.high)
        return both.take((np.arange(len(chosen)) + len(chosen) * chosen).tolist())

    @property
    def positions(self) -> NDArray[np.float64]:
        """The mean rank in each bin, as a standard normal quantile. Tags × bins."""
        rows = self.edges[:, -1:]
        density = norm.pdf(norm.ppf(self.edges / np.maximum(rows, 1)))
        return -np.diff(density, axis=1) * rows / np.maximum(np.diff(self.edges, axis=1), 1)

    @property
    def varies(self) -> NDArray[np.bool_]:
        """Whether each tag is given on some rows and not on others."""
        return (self.ones.sum(axis=1) > 0) & (self.ones.sum(axis=1) < self.edges[:, -1])

    @property
    def is_informative(self) -> NDArray[np.bool_]:
        """Whether each tag's ones lie higher in the ranking than chance would put them."""
        ones = self.ones.sum(axis=1)
        spread = np.sqrt(ones * (1 - ones / np.maximum(self.edges[:, -1], 1)))
        return (self.ones * self.positions).sum(axis=1) > BEYOND_CHANCE * spread


def bin_edges(n_rows: int) -> NDArray[np.int64]:
    """Even bins, split ever finer toward both ends, where the anchors are. Some may be empty."""
    even = n_rows / EVEN_BINS
    end = np.minimum(
        np.geomspace(SMALLEST_BIN, max(even, SMALLEST_BIN * END_BIN_GROWTH**END_BINS), END_BINS + 1), even
    )
    half = np.concatenate([[0], end[:-1], even * np.arange(1, EVEN_BINS // 2)]).round()
    return np.concatenate([half, [round(n_rows / 2)], n_rows - half[::-1]]).astype(np.int64)


def rankings(scores: Tensor, counted: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """For a few tags at a time, tags × rows: the counted rows by rising score, then the others.

    Ties are broken by a fixed shuffle, since the rows may have been sorted by their labels.
    """
    shuffle = torch.randperm(len(scores), generator=torch.Generator().manual_seed(0)).to(scores.device)
    step = max(1, (CPU_SORT_CELLS if scores.device.type == "cpu" else GPU_SORT_CELLS) // len(scores))
    for start in range(0, scores.shape[1], step):
        tags = slice(start, start + step)
        keys = scores[:, tags].masked_fill(~counted[:, tags], torch.inf)[shuffle].T.contiguous()
        yield tags, shuffle[_stable_order(keys)]


def _stable_order(keys: Tensor) -> Tensor:
    """A stable argsort of each row. On a CPU it is faster to sort integers that hold both key and place."""
    if keys.is_cuda or keys.dtype != torch.float32:
        return keys.argsort(dim=1, stable=True)
    bits = (keys + 0).view(torch.int32)  # adding 0 turns -0 into 0
    packed = (bits ^ (bits >> 31 & 0x7FFFFFFF)).long().mul_(2**32).add_(torch.arange(keys.shape[1]))
    map_in_threads(lambda part: part.sort(axis=1), np.array_split(packed.numpy(), thread_count()))
    return packed.bitwise_and_(2**32 - 1)


def count_ranked(
    scores: Tensor, given: Tensor, counted: Tensor, rank_shares: Tensor | None = None
) -> RankedCounts:
    """Rank each tag's ``counted`` cells by ``scores``, and count the ``given`` ones along the ranking.

    All arguments are rows × tags. ``rank_shares``, if passed, is filled with each cell's rank, from 0 to 1.
    """
    totals = counted.sum(dim=0)
    n_rows = totals.tolist()
    edges = np.array(list(map(cache(bin_edges), n_rows)))
    sizes = anchor_sizes(max(n_rows))
    reach = np.minimum(sizes, np.array(n_rows)[:, None])
    stops = torch.as_tensor(np.hstack([edges, reach, edges[:, -1:] - reach]), device=scores.device)
    for tags, order in rankings(scores, counted):
        running = given[:, tags].T.gather(1, order).cumsum(dim=1, dtype=torch.int32)
        stops[tags] = torch.nn.functional.pad(running, (1, 0)).gather(1, stops[tags]).long()
        if rank_shares is not None:
            ranks = (torch.arange(len(scores), device=scores.device) + 0.5) / totals[tags, None]
            rank_shares[:, tags] = torch.empty_like(ranks).scatter_(1, order, ranks).T
    at_edges, low, high = np.split(stops.cpu().numpy(), [edges.shape[1], -len(sizes)], axis=1)
    high = reach - (at_edges[:, -1:] - high)
    kept = [np.unique(row, return_index=True)[1] for row in reach]
    return RankedCounts(
        edges,
        np.diff(at_edges, axis=1),
        tuple(AnchorCurve(reach[tag, own], low[tag, own]) for tag, own in enumerate(kept)),
        tuple(AnchorCurve(reach[tag, own], high[tag, own]) for tag, own in enumerate(kept)),
    )
