"""Rows as tensors for the likelihood, in pieces of bounded size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from noisyml._base.pytorch import Tensor, torch
from noisyml.estimation.classes.rows import ClassRows
from noisyml.labels.classes import UNKNOWN

BATCH_CELLS = 2**21  # rows × classes in one batch: its temporaries then take about 300 MB
# With more classes than these two together, a fit sees each row's likeliest classes and those with a vote.
# An even sample stands in for the rest, so that a step's cost does not grow with the classes.
LIKELIEST, SAMPLED = 32, 16


@dataclass(frozen=True)
class Batch:
    """Some rows and their votes. The last axis holds all classes, or each row's ``columns``.

    Attributes
    ----------
    scores : Tensor of shape (n_scores, n_rows, width)
        What the true class's logits are a weighted sum of.
    columns, log_counts : Tensor of shape (n_rows, width) or None
        Which class each entry is, and the logarithm of how many classes it stands for.
    rows, votes, annotators : Tensor of shape (n_votes,)
        Each vote's row in the batch, its class, and who gave it.
    n_votes : Tensor of shape (n_rows, 1)
        The votes on each row.
    possible : Tensor of shape (n_votes, width) or None
        False for the classes that a verified row does not have. None if no row is verified.
    """

    scores: Tensor
    columns: Tensor | None
    log_counts: Tensor | None
    rows: Tensor
    votes: Tensor
    annotators: Tensor | None
    n_votes: Tensor
    possible: Tensor | None

    def pick(self, by_class: Tensor) -> Tensor:
        """One value per class, laid out as the scores."""
        return by_class.expand(len(self.n_votes), -1) if self.columns is None else by_class[self.columns]

    def by_vote(self, by_row: Tensor) -> Tensor:
        return by_row if self._is_one_to_one else by_row.index_select(0, self.rows)

    def given_rates(self, confusion: Tensor) -> Tensor:
        """Votes × width: the vote's column of the confusion matrix."""
        if self.columns is None:
            return confusion.T.index_select(0, self.votes)
        return confusion[self.by_vote(self.columns), self.votes[:, None]]

    @cached_property
    def is_voted(self) -> Tensor:
        """Votes × width: whether this is the vote's class."""
        classes = torch.arange(self.scores.shape[2]) if self.columns is None else self.by_vote(self.columns)
        return classes == self.votes[:, None]

    @cached_property
    def has_several_votes(self) -> bool:
        return bool((self.n_votes > 1).any())

    @cached_property
    def _is_one_to_one(self) -> bool:
        return bool((self.n_votes == 1).all())


@dataclass(frozen=True)
class Scores:
    """What the features say of the true class: out-of-fold logits, and those logits unmixed.

    If class a is often given as b, rows of a score high for both. So b's logit speaks for a, and a's logit
    against b: the two products with ``mix_ups``.
    """

    observed: ClassRows
    logits: Sequence[NDArray[np.float32]]  # the first is that of the given classes
    mix_ups: sparse.csr_array

    def __len__(self) -> int:
        return len(self.logits) + 2 * (self.mix_ups.nnz > 0)

    @cached_property
    def means(self) -> list[NDArray[np.float32]]:
        """Each class's mean logit, which the scores leave out."""
        rows = self.observed.evidence.labelled_rows[:, None]
        return [
            logits.mean(axis=0, where=rows, dtype=np.float64).astype(np.float32) for logits in self.logits
        ]

    @cached_property
    def counted_batches(self) -> list[Batch]:
        """The rows to fit on."""
        is_wide = self.observed.labels.shape[1] > LIKELIEST + SAMPLED
        return list(self.batches(np.flatnonzero(self.observed.counted), narrowed=is_wide))

    def batches(self, rows: NDArray[np.intp], narrowed: bool = False) -> Iterator[Batch]:
        """``rows``, which are sorted, with their votes in the order of the rows."""
        labels = self.observed.labels
        order = np.argsort(labels.rows, kind="stable")
        step = max(1, BATCH_CELLS * labels.n_rows // (labels.shape[1] * max(labels.n_rows, len(order))))
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            first, last = np.searchsorted(labels.rows[order], [part[0], part[-1] + 1])
            yield self._batch(
                part, order[first:last][np.isin(labels.rows[order[first:last]], part)], narrowed
            )

    def _batch(self, rows: NDArray[np.intp], votes: NDArray[np.intp], narrowed: bool) -> Batch:
        labels = self.observed.labels
        parts = [logits[rows] - mean for logits, mean in zip(self.logits, self.means, strict=True)]
        sizes = self.observed.class_sizes.astype(np.float32)  # a rare class's logit is mostly noise
        parts = [part - (part @ sizes / sizes.sum())[:, None] for part in parts]
        if self.mix_ups.nnz:
            parts += [parts[0] @ self.mix_ups.T, parts[0] @ self.mix_ups]
        scores, owners = torch.tensor(np.stack(parts)), np.searchsorted(rows, labels.rows[votes])
        true = torch.tensor(self.observed.sampled[rows])[:, None]
        classes, columns, log_counts = torch.arange(labels.shape[1]), None, None
        if narrowed:
            priority = torch.tensor(self.logits[-1][rows])
            priority[owners, labels.votes[votes]] = torch.inf
            classes, log_counts = _narrow(priority.masked_fill_(classes == true, torch.inf))
            scores, columns = scores.gather(2, classes.expand(len(scores), -1, -1)), classes
        return Batch(
            scores,
            columns,
            log_counts,
            torch.tensor(owners),
            torch.tensor(labels.votes[votes]),
            None if labels.annotators is None else torch.tensor(labels.annotators[votes]),
            torch.tensor(labels.n_votes[rows, None]),
            ((classes == true) | (true == UNKNOWN))[owners] if (true != UNKNOWN).any() else None,
        )


def _narrow(priority: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's classes of highest priority and an even sample of its others, with their log counts."""
    kept = max(LIKELIEST, int(priority.isinf().sum(dim=1).max()))
    rest = priority.shape[1] - kept
    sampled = min(SAMPLED, rest)
    ranks = torch.cat([torch.arange(kept), kept + ((torch.arange(sampled) + 0.5) * rest / sampled).long()])
    log_counts = torch.cat([torch.zeros(kept), torch.full((sampled,), rest / max(sampled, 1)).log()])
    return priority.argsort(dim=1, descending=True, stable=True)[:, ranks], log_counts
