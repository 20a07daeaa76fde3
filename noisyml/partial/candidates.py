"""Candidate tags and verified rows, checked and put on a device; and how often a candidate is false."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from noisyml._base.messages import VERIFIED, Message, Option, Phrase
from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.devices import default_torch_modes
from noisyml.labels import Labels, LabelsLike, as_verified
from noisyml.labels.core import describe_row
from noisyml.labels.names import quote
from noisyml.noise import IFN

HELD_OUT_SHARE = 0.3  # the share of verified rows that judge a fit and take no part in it
MAX_RATE = 0.95  # the cap on a counted rate: the corrections divide by 1 − ρ


def read_verified(Y_verified: LabelsLike | None, given: Labels, required_by: str | None = None) -> Labels:
    """The verified labels in the shape of the given ones; all unknown if there are none."""
    if Y_verified is None:
        verified = replace(given, values=np.zeros_like(given.values), known=np.zeros(given.shape, dtype=bool))
    else:
        verified = as_verified(Y_verified, given)
    if required_by and not verified.known.any():
        raise ValueError(
            Message(
                f"{required_by} needs verified rows, but there are none. Pass ",
                VERIFIED,
                ": the true tags of some rows drawn at random, and NaN where nobody checked. ",
                Phrase("NoisyClassifier(false_negative=0.0)", Option("method", "auto-one-sided")),
                " learns without them.",
            )
        )
    return verified


def warn_if_two_sided(given: Labels, verified: Labels) -> None:
    missed = np.argwhere((verified.values > given.values) & given.known)
    if len(missed):
        row, column = missed[0]
        warnings.warn(
            f"This noise is not one-sided: the verified tag {quote(given.tags[column])} is not among the "
            f"candidates of {describe_row(row, given.index)} ({len(missed):,} of {verified.values.sum():,} "
            "verified tags are missing from theirs). Partial multi-label learners assume that no true tag is "
            "missing; NoisyClassifier corrects for missing tags too.",
            stacklevel=3,
        )


@dataclass(frozen=True, eq=False)
class Candidates:
    """Training data. Each tensor is rows × tags, and a cell in neither mask is unknown."""

    data: TrainingSet  # the features, folds and seed
    given: Labels  # Y, as it came
    verified_labels: Labels  # Y_verified, as it came
    values: Tensor  # the true label, 0 or 1, where the cell is verified; elsewhere 1 for a candidate
    verified: Tensor  # the cells that were checked
    noisy: Tensor  # the cells that were given and not checked

    @classmethod
    @default_torch_modes()
    def of(cls, data: TrainingSet, given: Labels, verified: Labels) -> Self:
        values = data.tensor(np.where(verified.known, verified.values, given.values), torch.float32)
        noisy = data.tensor(given.known & ~verified.known)
        return cls(data, given, verified, values, data.tensor(verified.known), noisy)

    @property
    def known(self) -> Tensor:
        return self.verified | self.noisy

    @property
    def unverified_candidates(self) -> Tensor:
        """The candidates that may be false."""
        return self.noisy & (self.values == 1)

    @property
    def balance(self) -> float:
        """n / v: the weight at which the verified rows count as much as the noisy ones, and at least 1."""
        n_noisy, n_verified = (int(cells.any(dim=1).sum()) for cells in (self.noisy, self.verified))
        return max(1.0, n_noisy / n_verified) if n_verified else 1.0

    def weights(self, verified_weight: float) -> Tensor:
        """1 for a noisy cell, ``verified_weight`` for a verified one, and 0 for an unknown one."""
        return self.noisy + float(verified_weight) * self.verified

    def noise(self, rates: ArrayLike | None) -> IFN:
        """The one-sided model with these false-positive ``rates``, or with counted ones for None."""
        rates = count_false_positives(self.given, self.verified_labels) if rates is None else rates
        return IFN(rates, 0.0).for_tags(self.given.tags)

    def hold_out(self) -> tuple[Self, Tensor]:
        """The data without some verified rows, and their mask. Identical rows mostly go together."""
        rows = torch.nonzero(self.verified.any(dim=1))[:, 0]
        rows = rows[self.data.tensor(np.random.default_rng(self.data.seed).permutation(len(rows)))]
        rows = rows[self.data.folds[rows].argsort(stable=True)]
        held_out = torch.zeros_like(self.verified[:, 0])
        held_out[rows[: math.ceil(HELD_OUT_SHARE * len(rows))]] = True
        kept = ~held_out[:, None]
        return replace(self, verified=self.verified & kept, noisy=self.noisy & kept), held_out


def count_false_positives(given: Labels, verified: Labels) -> NDArray[np.float64]:
    """Each tag's ρ = (s − p) / (1 − p), where s is its frequency in the unchecked cells and p its true one.

    Since no true tag is missing, the likeliest p is s times the share of verified candidates that are true.
    That uses all rows, and so errs far less than the share of false candidates among the verified rows alone.
    Where it lies two standard errors above the verified rows' own frequency, those rows came without their
    original candidates, and their own frequency is taken.
    """
    unchecked = given.known & ~verified.known
    s = (given.values * unchecked).sum(axis=0) / np.maximum(unchecked.sum(axis=0), 1)
    judged = (given.values == 1) & verified.known
    right, count = (verified.values * judged).sum(axis=0), judged.sum(axis=0)
    pooled = right.sum() / count.sum() if count.any() else 1.0
    p = s * (right + pooled) / (count + 1)
    on, n = verified.values.sum(axis=0), verified.known.sum(axis=0)
    implausible = n * p - on > 2 * np.sqrt(n * p * (1 - p))
    p = np.where(implausible, on / np.maximum(n, 1), p)
    return ((s - p) / np.maximum(1 - p, 1e-12)).clip(0, MAX_RATE)
