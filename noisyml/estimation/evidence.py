"""Everything that an estimate is made from, checked: the same for tags, classes and votes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from noisyml._base.pytorch import Device, Tensor, torch
from noisyml._base.types import Array
from noisyml._stats.sample import Sample
from noisyml.cpe import CPE
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.devices import to_tensor
from noisyml.cpe.objectives import Logistic, Objective, class_objective
from noisyml.cpe.stack.second_look import SecondLook
from noisyml.cpe.stack.survey import Survey
from noisyml.estimation.answers import Answers
from noisyml.estimation.verified.compared_features import compared_features
from noisyml.estimation.verified.randomness import why_not_random
from noisyml.estimation.witness.leaks import Leaks
from noisyml.estimation.witness.record import Witness
from noisyml.labels import Labels, Tag
from noisyml.labels.classes import ClassLabels
from noisyml.labels.opinions import Opinion
from noisyml.labels.plan import Sampling, sample_of, sampled_cells, uncovered_rows
from noisyml.labels.votes import Votes

# Unless a reason is given, these values are judgements.
COPIES_AGREE = 0.9  # if more than this share of copies repeat their row's labels, copies share their errors
FEWEST_DISTINCT_ROWS = 100  # with fewer, equal features are taken for a few categories, not for copied rows
# the spread of the folds' mean logits, relative to that of all logits, above which it is taken out
LARGE_FOLD_SHIFT = 1 / 8
FOLDS_WITHOUT_FEATURES = 5  # for the regression on other tags, where no CPE has set folds; as cv's default
SUPPLIED = "your own probabilities"
LEAST_PROBABILITY = 1e-30  # a supplied probability is raised to this, so that its logarithm is finite


@dataclass(frozen=True)
class EarlierFit:
    """An earlier estimate's ``proba`` and ``witness``. As ``proba=``, it spares fitting them again."""

    proba: NDArray[np.float32]
    witness: Witness
    tags: tuple[Tag, ...]

    def over(self, tags: tuple[Tag, ...]) -> NDArray[np.float32]:
        """``proba`` for these tags. An answer may have added a class since."""
        if tags == self.tags:
            return self.proba
        return (
            pd.DataFrame(self.proba, columns=self.tags)
            .reindex(columns=tags, fill_value=0)
            .to_numpy(np.float32)
        )

    @property
    def was_supplied(self) -> bool:
        return self.witness.description == SUPPLIED


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The checked inputs of an estimate, and what several steps derive from them. See ``gather_evidence``."""

    labels: Labels  # the given labels: of votes their majority, and of classes a one-hot matrix
    votes: Votes | None  # several annotators' tags
    classes: ClassLabels | None  # the given classes, or the votes for them, if each row has one class
    verified: Labels | None  # the true labels of the cells that were checked
    opinions: tuple[Opinion, ...]  # other sources' answers
    stated_sampling: Sampling  # how those cells are said to have been chosen
    measures: bool  # whether they may set rates at all
    data: TrainingSet | None  # the features and their folds; None if there are no features to fit on
    tested_on: TrainingSet | None  # the same; also beside ``supplied``, whose fit they then test
    cpe: CPE  # the class-probability estimator that is fitted on ``data``
    # rows × tags: the user's own P(given = 1 | x), used in place of ``cpe``
    supplied: NDArray[np.float32] | None
    weights: NDArray[np.float64] | None  # the sample weights; rows of weight 0 are not counted
    device: Device  # where the tensors are kept
    earlier: EarlierFit | None = None

    @property
    def has_features(self) -> bool:
        return self.data is not None or self.supplied is not None

    @cached_property
    def answers(self) -> Answers:
        """Each vote for a tag counts once. The votes for a row's class share one answer."""
        if self.votes is not None:
            return Answers(*self.votes.counts(), are_votes=True)
        if self.classes is not None and self.classes.annotators is not None:
            return Answers(
                self.classes.shares.astype(np.float32).toarray(), self.labels.known, are_votes=True
            )
        return Answers.of(self.labels)

    @cached_property
    def ballots(self) -> sparse.csr_array | None:
        """Of votes: a column for each annotator and tag that was given, and one for each who gave none."""
        n_rows, n_tags = self.labels.shape
        if self.votes is not None:
            given = self.votes.Y.values
            votes, answers = np.nonzero(np.column_stack([given, ~given.any(axis=1)]))
            rows, annotators = self.votes.rows[votes], self.votes.annotator_codes[votes]
        elif self.classes is not None and self.classes.annotators is not None:
            rows, annotators, answers = self.classes.rows, self.classes.annotators, self.classes.votes
        else:
            return None
        columns = annotators * (n_tags + 1) + answers
        shape = n_rows, columns.max(initial=0) + 1
        return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)

    @cached_property
    def labelled_rows(self) -> NDArray[np.bool_]:
        """Whether each row has a label and a weight."""
        has_label = (
            np.ones(self.labels.shape[0], bool) if self.labels.complete else self.labels.known.any(axis=1)
        )
        return np.asarray(has_label if self.weights is None else has_label & (self.weights > 0))

    @cached_property
    def has_distinct_rows(self) -> bool:
        """False if the features are a few categories, so that equal rows are no copies."""
        if self.data is None:
            return True
        return len(np.unique(self.data.features.fingerprints[self.labelled_rows])) >= FEWEST_DISTINCT_ROWS

    @cached_property
    def counted_rows(self) -> NDArray[np.bool_]:
        """The labelled rows, less copies that share their original's errors."""
        counted, rows = self.labelled_rows.copy(), np.flatnonzero(self.labelled_rows)
        if self.data is not None and self.has_distinct_rows:
            _, first, which = np.unique(self.data.features.fingerprints[rows], True, True)
            is_copy = rows[first[which]] != rows
            copies, originals = rows[is_copy], rows[first[which]][is_copy]
            agree = (self.labels.values[copies] == self.labels.values[originals]).all(axis=1)
            counted[copies] = agree.sum() <= COPIES_AGREE * len(copies)
        return counted

    @cached_property
    def unlike_random(self) -> str | None:
        """How verified rows that were passed as a random sample differ from the others, if they do."""
        if self.verified is None or self.stated_sampling != "random" or not self.measures:
            return None
        is_sampled, features = np.asarray(self.verified.known.any(axis=1)), None
        if self.leaks is not None:
            features = compared_features(self.leaks.survey, is_sampled, self.labelled_rows)
        labels = replace(self.labels, known=self.labels.known & self.labelled_rows[:, None])
        return why_not_random(is_sampled, labels, self.proba, features)

    @property
    def sampling(self) -> Sampling:
        return "selected" if self.unlike_random else self.stated_sampling

    @property
    def n_uncovered(self) -> int:
        """The labels in the rows of which the sample says nothing."""
        if self.verified is None or self.sample is None:
            return 0
        rows = uncovered_rows(self.sampling, self.verified) & self.labelled_rows
        return int(rows.sum() if self.classes is not None else self.answers.total[rows].sum())

    @cached_property
    def taught(self) -> Labels | None:
        """The verified cells that the model of the truth learns from, however they were chosen."""
        if self.verified is None or not self.measures:
            return None
        return sampled_cells(self.verified, "random", None if self.weights is None else self.weights > 0)

    @cached_property
    def sampled(self) -> Labels | None:
        """The verified cells drawn by chance. Those that someone picked would teach a wrong rate."""
        if self.verified is None or not self.measures:
            return None
        return sampled_cells(self.verified, self.sampling, None if self.weights is None else self.weights > 0)

    @cached_property
    def sample(self) -> Sample | None:
        """The verified cells with their weights, as a sample of the given labels."""
        if self.verified is None or self.sampled is None:
            return None
        return sample_of(self.verified, self.sampling, self.labels.known & self.labelled_rows[:, None])

    @cached_property
    def given_objective(self) -> Objective:
        """That of the given labels, or of each row's shares of the votes."""
        shares = self.answers.yes
        if self.answers.are_votes:
            shares = np.divide(shares, np.maximum(self.answers.total, 1), dtype=np.float32)
        if self.classes is not None:
            return class_objective(Logistic, to_tensor(shares, self.device, torch.float32))
        mask = None if self.labels.complete else self.tensor(self.labels.known)[:, None]
        return Logistic(self.tensor(shares)[:, None], mask)

    @cached_property
    def _first_fit(self) -> tuple[Tensor, str]:
        assert self.data is not None
        return self.cpe.cross_fit(self.data, self.given_objective), self.cpe.describe(self.data)

    @property
    def description(self) -> str:
        """What gave the first logits."""
        return self._first_fit[1] if self.supplied is None else SUPPLIED

    @cached_property
    def _first_logits(self) -> Tensor:
        """Rows × width × heads, for ``given_objective``: of the CPE, or of the supplied probabilities."""
        proba = self.supplied if self.earlier is None else self.earlier.proba
        if proba is None:
            return self._first_fit[0]
        if self.classes is None:
            return self.tensor(proba).clamp(LEAST_PROBABILITY, 1 - 1e-7).logit_()[:, None]
        # A 0 is a probability below the source's resolution, as from a forest or from rounding.
        least = proba.min(where=proba > 0, initial=1) / proba.shape[1]
        return self.tensor(proba).clamp(min=max(float(least), LEAST_PROBABILITY)).log_()[..., None]

    @cached_property
    def _mended_logits(self) -> Tensor:
        if self.earlier is not None:
            return self._first_logits
        return self._mended(self.given_objective, self._first_logits)

    @cached_property
    def logits(self) -> Tensor:
        """Rows × tags, out of fold: the logits of the given labels, or the log probabilities of classes."""
        logits = self._mended_logits.flatten(1)
        return logits if self.classes is None or self._is_as_supplied else logits.log_softmax(dim=1)

    @property
    def _is_as_supplied(self) -> bool:
        return self.supplied is not None and self._mended_logits is self._first_logits

    @property
    def fitted_logits(self) -> Tensor | None:
        """Rows × tags: the CPE's own logits, if it has fitted them already, and to ``labels`` themselves."""
        is_fitted = "_first_logits" in vars(self) and self.supplied is None and self.votes is None
        return self._first_logits.flatten(1) if is_fitted else None

    @cached_property
    def proba(self) -> NDArray[np.float32] | None:
        """P(given = 1 | x), out of fold or as supplied, after the second look."""
        if self.earlier is not None:
            return self.earlier.proba
        if not self.has_features or self._is_as_supplied:
            return self.supplied
        return (self.logits.sigmoid() if self.classes is None else self.logits.exp()).cpu().numpy()

    @cached_property
    def leaks(self) -> Leaks | None:
        """None without columns to search: the rows of a user's network may have any shape."""
        if self.tested_on is None or len(self.tested_on.features.shape) != 2:
            return None
        return Leaks(Survey.of(self.tested_on), self.labels)

    @cached_property
    def second_look(self) -> SecondLook | None:
        """A column that gives the labels away, and that a user's model rightly ignored, refutes nothing."""
        if self.tested_on is None or self.leaks is None:
            return None
        if self.supplied is None:
            return SecondLook(self.tested_on, self.cpe)
        is_spoiled = self.leaks.giveaways(np.ones(self.labels.shape[1], bool)) or self.leaks.shares_sources
        return None if is_spoiled else SecondLook(self.tested_on, None)

    def _mended(self, objective: Objective, logits: Tensor) -> Tensor:
        return logits if self.second_look is None else self.second_look.mended(objective, logits)

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return to_tensor(array, self.device)

    @cached_property
    def given(self) -> Tensor:
        return self.tensor(self.labels.values)

    @cached_property
    def counted(self) -> Tensor:
        """Whether each cell may serve as an anchor: its row is counted and its label known. Rows × tags."""
        rows = self.tensor(self.counted_rows)[:, None].expand(self.labels.shape)
        return rows if self.labels.complete else rows & self.tensor(self.labels.known)

    def without_fold_shifts(self, logits: Tensor) -> Tensor:
        """Out-of-fold logits, less each fold's mean, for ranking.

        A fold that holds many ones leaves few to train on, so its intercept is low. Where the features say
        little, that alone would order the rows, and the wrong way round.
        """
        if self.data is None or self.supplied is not None:
            return logits
        members = self.data.held_out.float()
        members *= self.data.weights[:, None] > 0
        means = members.T @ logits / members.sum(dim=0).clamp(min=1)[:, None]
        # Only large shifts are taken out. Small ones reflect real differences between the folds' rows.
        shifts = (means - logits.mean(dim=0)) * (
            means.std(dim=0, correction=0) > logits.std(dim=0, correction=0) * LARGE_FOLD_SHIFT
        )
        return shifts[self.data.folds].neg_().add_(logits) if shifts.any() else logits

    @property
    def folds(self) -> Tensor:
        return (
            torch.arange(self.labels.shape[0], device=self.device) % FOLDS_WITHOUT_FEATURES
            if self.data is None
            else self.data.folds
        )

    def cross_fit(self, objective: Objective) -> Tensor:
        """Out-of-fold logits to judge labels by. Those of the CPE alone are ``cpe.cross_fit``."""
        assert self.data is not None
        return self._mended(objective, self.cpe.for_side_questions.cross_fit(self.data, objective))

    def cross_fit_classes(self, kind: type[Objective], targets: Array) -> Tensor:
        """Out-of-fold log probabilities, of the objective ``kind`` with rows × classes ``targets``."""
        objective = class_objective(kind, to_tensor(targets, self.device, torch.float32))
        return self.cross_fit(objective)[..., 0].log_softmax(dim=1)
