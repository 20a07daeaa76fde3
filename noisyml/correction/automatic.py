"""The classifier that needs no settings."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from noisyml._base import progress
from noisyml._base.docstrings import shares_example
from noisyml._base.messages import note
from noisyml.correction.calibration.recalibrated import PosteriorCoding, RecalibratedPlugInCoding
from noisyml.correction.calibration.thresholds import Thresholds
from noisyml.correction.coding import Coding, DecisionRule
from noisyml.correction.corrected import EXAMPLE
from noisyml.correction.forward import ForwardClassifier
from noisyml.correction.likelihood import ForwardCoding
from noisyml.correction.ncoc import OutputCoding
from noisyml.correction.ncplug import PlugInCoding
from noisyml.correction.supervision import Denoised, Supervision
from noisyml.correction.targets import flip_rates
from noisyml.correction.training import Training
from noisyml.cpe import CPE, CPELike
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.features import FeaturesLike
from noisyml.cpe.objectives import Forward
from noisyml.estimation import NoiseEstimate
from noisyml.estimation.rates.table import FLIP_CELLS
from noisyml.labels import Labels, LabelsLike, Votes
from noisyml.labels.classes import has_one_class_per_row
from noisyml.losses import Hamming, Loss
from noisyml.losses.counted import is_counted
from noisyml.noise.blocks import group_states, is_noiseless

WIDEST_TARGETS = 8.0  # beyond this range, NCOC's targets are mostly noise
MOST_STATISTICS = 1000  # limits NCOC's time: each statistic is a binary problem
MOST_TARGETS = 10**8  # limits NCOC's memory: rows × statistics, 400 MB in float32
NOTABLE_RATE = 0.01  # a correction that is held back by less than this is not mentioned
NO_FORWARD = "This CPE cannot fit the forward learner's likelihood."


@shares_example(EXAMPLE)
@dataclass(eq=False, repr=False)
class NoisyClassifier(ForwardClassifier):
    """Estimates the noise, picks the learner that suits it and ``loss``, and trains it.

    It corrects for slips as far as the evidence carries. With verified rows, ``Votes``, opinions or mix-ups,
    it learns from each cell's posterior. Either way it is calibrated on out-of-fold rows. After ``fit``,
    ``learner_`` names the choice and ``reason_`` says why; ``summary()`` gives both, with the estimate.

    Parameters
    ----------
    loss : {"hamming", "f1", "macro_f1", "micro_f1"} or Loss, default="hamming"
        The loss on the true labels. "f1" is the mean F1 of the rows. For "macro_f1" and "micro_f1" it trains
        as for "hamming", and then chooses ``decision_rule_.thresholds`` on out-of-fold scores.
    """

    cpe: CPELike = field(default="auto", kw_only=True)

    def _loss(self) -> Loss:
        return Hamming() if is_counted(self.loss) else super()._loss()

    def _record(self, X: FeaturesLike, Y: LabelsLike | Votes, labels: Labels) -> None:
        super()._record(X, Y, labels)
        is_vector = isinstance(Y, np.ndarray | pd.Series | list) and all(isinstance(cell, str) for cell in Y)
        if is_vector and has_one_class_per_row(labels):
            note(
                "Y is a vector with one name per row. NoisyClassifier takes those for tags, and may give a "
                "row none or several. For one class per row, use NoisyMulticlassClassifier."
            )

    def _plan(self, training: Training, loss: Loss) -> tuple[Coding, Supervision]:
        coding, self.reason_, denoised = _choose(training, loss)
        if getattr(coding, "stack", None) is not None:
            self.reason_ += " Its probabilities are recalibrated on out-of-fold rows."
        if is_counted(self.loss):
            self.reason_ += f" For {self.loss}, the thresholds are then chosen on out-of-fold rows."
        return coding, denoised or training

    def _decision_rule(self, supervision: Training, data: TrainingSet, cpe: CPE) -> DecisionRule:
        if not is_counted(self.loss):
            return super()._decision_rule(supervision, data, cpe)
        with progress.task("Choosing thresholds"):
            return Thresholds.fit(supervision, self.coding_, str(self.loss))


class _Choice(NamedTuple):
    coding: Coding
    reason: str
    denoised: Denoised | None = None  # what it is fitted to, if not the labels


def _choose(training: Training, loss: Loss) -> _Choice:
    estimate = training.estimate
    if estimate is not None and (why := _why_posterior(training, estimate)):
        if loss.is_per_tag:
            reason = f"{why}, so it learns each cell's probability of being true.{training.trust}"
            return _Choice(PosteriorCoding.fit(training, loss), reason)
        if _affords_ncoc(training, loss):
            denoised = training.denoised(group_states(training.noise.blocks, training.soft_labels()[0]))
            reason = f"{why}, so NCOC's targets come from each cell's probability of being true."
            return _Choice(OutputCoding.fit(denoised, loss), reason, denoised)
    elif estimate is not None and loss.is_per_tag and _has_two_rates_per_tag(estimate):
        plug_in = RecalibratedPlugInCoding.fit(training, loss)
        return _Choice(plug_in, _plug_in_reason(plug_in))
    return (_for_single_tags if loss.is_per_tag else _for_whole_sets)(training, loss)


def _why_posterior(supervision: Supervision, estimate: NoiseEstimate) -> str | None:
    """Why the posterior knows more than the noise model does, if it does."""
    if not all(block.is_group for block in supervision.noise.blocks):
        return None
    if estimate.votes is not None:
        return "The annotators' votes show whose labels to trust"
    if estimate.opinions is not None and estimate.verified is None:
        return (
            "The opinions show where the errors are"
            if estimate.opinions["weight"].max() > 0 or not supervision.labels.complete
            else None
        )
    if estimate.learned is not None and (_has_two_rates_per_tag(estimate) or estimate.errs_on_hard_rows):
        return "The verified rows show where the errors are"
    return "Some tags are given in place of others" if any(one.is_found for one in estimate.swaps) else None


def _has_two_rates_per_tag(estimate: NoiseEstimate) -> bool:
    """Whether those are all the rates, and some were estimated."""
    rates = estimate.entries
    return all(rate.parameter in FLIP_CELLS for rate in rates) and any(r.evidence != "fixed" for r in rates)


def _plug_in_reason(coding: RecalibratedPlugInCoding) -> str:
    estimated = np.sum(flip_rates(coding.noise, coding.name), axis=0)
    undone = coding.false_positive + coding.false_negative
    if not estimated.any():
        return "The anchors show no slips, and close calls hardly move the best threshold, so none is moved."
    reason = "It corrects for the slips that the anchors show; close calls hardly move the best threshold."
    if held_back := np.count_nonzero(estimated - undone > NOTABLE_RATE):
        reason += (
            f" The data cannot tell the rates of {held_back:,} of the tags, which are corrected only in part."
        )
    return reason


def _affords_ncoc(supervision: Supervision, loss: Loss) -> bool:
    n_rows, n_tags = supervision.labels.shape
    statistics = loss.n_statistics(n_tags)
    return statistics is None or (statistics <= MOST_STATISTICS and n_rows * statistics <= MOST_TARGETS)


def _for_single_tags(training: Training, loss: Loss) -> _Choice:
    noise = training.noise
    single_tags = noise.flips_tags_independently
    if single_tags and is_noiseless(noise.blocks):
        reason = "There is no noise to correct for, so the given labels are fitted as they are."
        return _Choice(PlugInCoding(noise, loss), reason)
    if not training.cpe.supports(Forward):
        coding = PlugInCoding(noise, loss) if single_tags else OutputCoding.fit(training, loss)
        return _Choice(coding, NO_FORWARD)
    reason = (
        f"For the {loss.title}, fitting the likelihood of the given labels makes the best use of the rows."
    )
    return _Choice(ForwardCoding(noise, loss), reason)


def _for_whole_sets(training: Training, loss: Loss) -> _Choice:
    if not training.cpe.supports(Forward):
        return _Choice(OutputCoding.fit(training, loss), NO_FORWARD)
    forward = ForwardCoding(training.noise, loss)
    if not _affords_ncoc(training, loss):
        n_rows, n_tags = training.labels.shape
        reason = f"NCOC would have to fit {loss.n_statistics(n_tags):,} statistics on {n_rows:,} rows."
        return _Choice(forward, reason)
    span = float(np.ptp(np.append(training.targets(loss)[0], [0, 1])))
    if not span <= WIDEST_TARGETS:
        reason = f"NCOC's corrected targets would span {span:.3g}, and drown the signal in variance."
        return _Choice(forward, reason)
    reason = f"The noise is slight (corrected targets span {span:.3g}), and NCOC sees how tags go together."
    if span <= 1:
        return _Choice(OutputCoding.fit(training, loss), reason)
    denoised = training.denoised(training.forward_posterior)
    reason += " Its targets are denoised with the forward learner's posterior."
    return _Choice(OutputCoding.fit(denoised, loss), reason, denoised)
