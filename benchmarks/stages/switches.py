"""The stages, the benchmarks that reach each, and how to switch it off from outside."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pandas as pd

from benchmarks.stages.patching import replaced
from noisyml.estimation.anchors.groups import Similarities
from noisyml.estimation.anchors.ranks import RankedCounts
from noisyml.estimation.classes.curves import Curves
from noisyml.estimation.related import fit_sample
from noisyml.estimation.tags.bayes import single_tags
from noisyml.estimation.tags.stacking import Stack


@dataclass(frozen=True)
class Stage:
    """``kinds`` are those of the benchmarks that reach it. ``patches`` go to ``replaced``."""

    kinds: tuple[str, ...]
    patches: dict


def switched_off(names):
    """A context in which these stages are off."""
    stack = ExitStack()
    for name in names:
        for target, change in STAGES[name].patches.items():
            stack.enter_context(replaced(target, change))
    return stack


def to(value):
    return lambda original: value


def returning(value):
    return to(lambda *arguments: value)


def passing(position):
    """The function returns one of its arguments as it is."""
    return to(lambda *arguments, **keywords: arguments[position])


def _without_deviance(integrate):
    def changed(*arguments):
        log_likelihood, deviance, *others = integrate(*arguments)
        return log_likelihood, 0 * deviance, *others

    return changed


class _AlwaysInformative(RankedCounts):
    @property
    def is_informative(self):
        return np.ones(len(self.ones), dtype=bool)


def _as_if_informative(score):
    return lambda counts, *others: score(_AlwaysInformative(**vars(counts)), *others)


def _each_tag_alone(pool):
    def changed(log_likelihood, first, second, shared):
        tags = [slice(tag, tag + 1) for tag in range(len(log_likelihood))]
        return np.concatenate([pool(log_likelihood[t], first.take(t), second.take(t), shared) for t in tags])

    return changed


def _by_bayes_rule_alone(labels, proba, slips, mix_ups):
    (columns, *rates), (a, b) = single_tags(slips), np.zeros((2, labels.shape[1]), dtype=np.float32)
    a[columns], b[columns] = rates
    sample, given, known = map(fit_sample, (proba, labels.values, labels.known))
    return Stack.unfitted(sample, a, b, given, known).logits(np.array(proba, dtype=np.float32))


def _with_ends_apart(cautious_rates):
    def changed(estimate):
        estimates, uppers = (estimate.rates[name].to_numpy().reshape(-1, 2) for name in ("estimate", "upper"))
        is_higher = np.eye(2)[1 * (estimates[:, 1] > estimates[:, 0])]
        rates = pd.DataFrame({"upper": (is_higher * uppers.sum(axis=1, keepdims=True)).ravel()})
        return cautious_rates(SimpleNamespace(entries=estimate.entries, noise=estimate.noise, rates=rates))

    return changed


def _not_for_mix_ups(why):
    return lambda supervision, estimate: why(supervision, replace(estimate, found_mix_ups=()))


def _unmixed(scores):
    return lambda observed, logits, mix_ups: scores(observed, logits, 0 * mix_ups != 0)


def _as_if_on_hard_rows(powered):
    return lambda rate, measurement, on_hard_rows, level: powered(rate, measurement, True, level)


def _without_floor(fit_matrix):
    return lambda counts, least_diagonal: fit_matrix(counts, 0 * least_diagonal)


def _without_posterior(credence_of):
    return lambda rate, rates: credence_of(replace(rate, posterior=None), rates)


TAGS, SWAPS, VERIFIED, GROUPS = ("tags", "swaps"), ("swaps",), ("verified",), ("groups",)
CURVES, VOTES, CLASSES = (*TAGS, *GROUPS), ("votes",), ("classes",)
NEVER, NEXT_TO_NONE = np.inf, 1e-9


def stage(kinds, target, change):
    return Stage(kinds, {target: change})


STAGES = {
    "rank by the other tags too": stage(TAGS, "estimation.anchors.flips.WEAK_FEATURES", to(NEVER)),
    "use other tags only where features are weak": stage(
        TAGS, "estimation.anchors.flips.WEAK_FEATURES", to(-1)
    ),
    "use other tags only if they clearly help": stage(
        TAGS, "estimation.anchors.context.CLEARLY_HELPS", to(-1e9)
    ),
    "drop other tags if errors go together": stage(
        TAGS, "estimation.anchors.context.refutes_independence", returning(False)
    ),
    "hold back rates that only other tags raise": stage(
        TAGS, "estimation.anchors.flips._with_unproven_held_back", passing(0)
    ),
    "doubt a rate far above the others": stage(TAGS, "estimation.anchors.flips.STANDS_OUT", to(NEVER)),
    "take out the folds' shifts": stage(
        CURVES, "estimation.evidence.Evidence.without_fold_shifts", passing(1)
    ),
    "count copies once": stage(TAGS, "estimation.evidence.COPIES_AGREE", to(2)),
    "let the curve bend": stage(CURVES, "estimation.anchors.likelihood.LARGEST_BEND", to(0)),
    "learn the prior of a tag's frequency": stage(
        CURVES, "estimation.anchors.likelihood._alike_frequencies", returning(0)
    ),
    "discount a curve that fits badly": stage(
        CURVES, "estimation.anchors.likelihood._integrate", _without_deviance
    ),
    "penalise high rates if the ranking is chance": stage(
        CURVES, "estimation.anchors.likelihood.curve_log_likelihood", _as_if_informative
    ),
    "pool the tags": stage(CURVES, "estimation.anchors.pooling.pooled_posterior", _each_tag_alone),
    "allow for impure anchors": stage(CURVES, "estimation.anchors.pooling.IMPURE_TAG", to(0)),
    "allow for noise in half the tags": stage(
        CURVES, "estimation.anchors.pooling.PRIOR", lambda prior: prior | {"half": 1e-100}
    ),
    "allow for a tag unlike the others": stage(CURVES, "estimation.anchors.pooling.ODD_TAG", to(0)),
    "take 0 where no noise is plausible": stage(
        CURVES, "estimation.anchors.judging.PLAUSIBLY_ZERO", to(NEVER)
    ),
    "ask more of a curve that still climbs": stage(CURVES, "estimation.anchors.judging.LEVELS_OFF", to(-1)),
    "doubt heavy rates pinned at one end": stage(
        TAGS, "estimation.anchors.judging.unless_one_sided", passing(0)
    ),
    "lower a rate without evidence": stage(
        CURVES, "estimation.anchors.judging._cautious_estimate", passing(0)
    ),
    "lower a rate whose surest rows disagree": stage(
        CURVES, "estimation.anchors.judging.FAR_FROM_SURE", to(NEVER)
    ),
    "trust σ if all groups show it clearly": stage(
        GROUPS, "estimation.anchors.judging._sigmas_clear_without_ranking", returning(False)
    ),
    "keep σ from its singular value": stage(
        GROUPS, "estimation.anchors.switches._away_from_singular", passing(0)
    ),
    "bound a free matrix's diagonal": stage(
        ("matrices",), "estimation.anchors.matrices.fit_matrix", _without_floor
    ),
    "search for mix-ups": stage(
        TAGS, "estimation.anchors.groups.find_similar_tags", returning(Similarities())
    ),
    "ask that mixed-up tags avoid each other": stage(TAGS, "estimation.anchors.pairs.LEAST_EXCLUSION", to(0)),
    "take mix-ups out of the slips": stage(SWAPS, "estimation.rates.mix_ups.net_of_swaps", passing(0)),
    "refit mixed-up tags in turn": stage(SWAPS, "estimation.tags.sharpening.SWAP_SWEEPS", to(1)),
    "sharpen the probabilities": stage(
        TAGS, "estimation.tags.sharpening.sharpened_logits", to(_by_bayes_rule_alone)
    ),
    "sharpen by other tags' probabilities": stage(
        TAGS, "estimation.tags.sharpening.RELATED_PROBA_DEVIATION", to(1e-4)
    ),
    "sharpen by other tags' labels": stage(
        TAGS, "estimation.tags.sharpening.RELATED_LABEL_DEVIATION", to(1e-4)
    ),
    "temper flags where rates are in doubt": stage(
        TAGS, "estimation.tags.belief.credence_of", returning(1.0)
    ),
    "temper by the rate's posterior": stage(TAGS, "estimation.rates.rate.credence_of", _without_posterior),
    "cap doubtful flags at 0.9": stage(TAGS, "estimation.rates.rate.MOST_WITHOUT_EVIDENCE", to(1.0)),
    "cap flags under heavy noise too": stage(TAGS, "estimation.rates.rate.NARROW_SPAN", to(-1)),
    "lower the cap if neither rate is pinned": stage(
        TAGS, "estimation.rates.rate.DOUBTFUL_SPANS", to((-2, -1))
    ),
    "keep some doubt where rates are open": stage(TAGS, "estimation.tags.belief._BELOW_HALF", to(0)),
    "raise a rate of 0 a little": stage((*CURVES, *VERIFIED), "estimation.tags.belief._floored", passing(0)),
    "raise it less for a rare tag": stage(TAGS, "estimation.tags.belief.FLOOR_SHARE", to(1e9)),
    "let verified cells overrule the curve": stage(
        VERIFIED, "estimation.anchors.pooling.MISLEADING_CURVE", to(1e-30)
    ),
    "keep the pooled estimate for slips": stage(
        VERIFIED, "estimation.tags.likelihood._powered", _as_if_on_hard_rows
    ),
    "drop it if errors fall on hard rows": stage(
        VERIFIED, "estimation.verified.hard_rows.errs_on_hard_rows", returning(False)
    ),
    "allow for unseen rows with errors": stage(VERIFIED, "_stats.sample.UNSEEN_ROWS", to(0)),
    "learn where the errors are": stage(
        VERIFIED, "estimation.sources.combine.Truth._taught", to(lambda truth, lesson: lesson.before)
    ),
    "allow for blank and careless votes": stage(VOTES, "estimation.annotators.lapses.MOST_LAPSES", to(0)),
    "allow for rows where all guess": stage(
        VOTES, "estimation.annotators.guessed_rows.guessed_rows", to(lambda votes, *_: np.zeros(len(votes)))
    ),
    "fit again without guessed rows": stage(VOTES, "estimation.annotators.fit.NOTABLY_GUESSED", to(NEVER)),
    "limit the close calls of lone votes": stage(
        VOTES, "estimation.annotators.fit.CLOSENESS_CEILINGS", lambda both: (both[1], both[1])
    ),
    "expect fewer misses of lone votes": stage(
        VOTES, "estimation.annotators.fit.MISSED_SLIPS", lambda both: (both[1], both[1])
    ),
    "charge for slips among lone votes": stage(VOTES, "estimation.annotators.fit.SLIP_COST", to(0)),
    "pull the frequency toward the lone votes'": stage(
        VOTES, "estimation.annotators.fit.FREQUENCY_PULL", to(0)
    ),
    "always pull the frequency a little": stage(
        VOTES, "estimation.annotators.fit.FEWEST_PULLING_ROWS", to(0)
    ),
    "hold the frequency from rising": stage(VOTES, "estimation.annotators.fit.RISE_PULL", to(0)),
    "let it rise if the features agree": stage(
        VOTES, "estimation.annotators.fit.WITNESS_CORRELATION", to(NEVER)
    ),
    "temper the votes' odds": Stage(
        VOTES,
        {
            f"estimation.annotators.{module}.TEMPER": to(1.0)
            for module in ("calibration", "reading", "analysis")
        },
    ),
    "hedge targets toward the majority": stage(VOTES, "estimation.annotators.calibration.HEDGE", to(0)),
    "widen ranges for a crowd that leans one way": stage(
        VOTES, "estimation.annotators.witnesses.MOST_MISSED", to(0)
    ),
    "shrink annotators' rates": stage(
        VOTES, "estimation.annotators.rates.SHRINKAGE_CELLS", to((NEXT_TO_NONE, NEXT_TO_NONE))
    ),
    "base lower bounds on firm errors": stage(VOTES, "estimation.annotators.rates.FIRM", to(0.5)),
    "read the noise off the ranks": stage(
        CLASSES, "estimation.classes.curves.Curves.of", returning(Curves.none())
    ),
    "weigh slips against clean labels": stage(
        CLASSES, "estimation.classes.slips._chance_of_slips", returning(1.0)
    ),
    "charge for mix-ups in that test": stage(
        CLASSES, "estimation.classes.model.ClassModel.matrix_cost", to(0.0)
    ),
    "let errors follow the classes' sizes": stage(
        CLASSES, "estimation.classes.anchors.Anchors.gain_of_pulls", to(0.0)
    ),
    "fit again through the matrix": stage(CLASSES, "estimation.classes.slips._sharpened", passing(0)),
    "skip that fit under slight noise": stage(CLASSES, "estimation.classes.slips.WORTH_SHARPENING", to(0)),
    "unmix the scores": stage(CLASSES, "estimation.classes.slips.Scores", _unmixed),
    "allow for a class unlike the others": stage(
        CLASSES, "estimation.classes.model.DEGREES_OF_FREEDOM", to(1e6)
    ),
    "leave rare classes unjudged": stage(CLASSES, "estimation.classes.rows.FEWEST_CLASS_ROWS", to(0)),
    "spread rare classes over all rows": stage(
        CLASSES, "estimation.classes.model.FEWEST_CLASS_ROWS", to(1e-3)
    ),
    "count copies of a class once": stage(CLASSES, "estimation.evidence.COPIES_AGREE", to(2)),
    "doubt anchors twice as much": stage(CLASSES, "estimation.classes.bounds.DOUBT_MARGIN", to(1)),
    "cap an anchor's weight": stage(CLASSES, "estimation.classes.bounds.HEAVIEST_ANCHOR", to(1e9)),
    "merge copies before a small fit": stage(CLASSES, "correction.multiclass.MOST_MERGED_ROWS", to(0)),
    "correct less under heavy noise": stage(TAGS, "correction.calibration.caution.PROVEN_SPAN", to(-NEVER)),
    "correct only a low quantile of a - b": stage(
        TAGS, "correction.calibration.caution._quantile_of_gap", returning(1.0)
    ),
    "correct only if the ranking's ends differ": stage(
        TAGS, "correction.calibration.caution.cautious_rates", _with_ends_apart
    ),
    "correct less if no rate is pinned": stage(TAGS, "correction.calibration.caution.ALONE_QUANTILE", to(1)),
    "temper predictions where rates are in doubt": stage(
        TAGS, "correction.calibration.caution.credence_of", returning(1.0)
    ),
    "recalibrate each tag": stage(TAGS, "correction.calibration.recalibration.OWN_SCALES", to((0.0,))),
    "recalibrate by related tags": stage(
        TAGS, "correction.calibration.recalibration.RELATED_DEVIATIONS", to((0.0,))
    ),
    "recalibrate only on clear evidence": stage(
        TAGS, "correction.calibration.recalibration.CLEAR_EVIDENCE", to(0.0)
    ),
    "train on the posterior under mix-ups": stage(
        SWAPS, "correction.automatic._why_posterior", _not_for_mix_ups
    ),
    "denoise NCOC's targets": stage(("f1",), "correction.training.Training.denoised", passing(0)),
    "leave NCOC if its targets are wide": stage(("f1",), "correction.automatic.WIDEST_TARGETS", to(NEVER)),
    "fit the odds of the empty set": stage(
        ("f1",), "correction.likelihood.ForwardCoding.calibrated", passing(0)
    ),
    "choose the ridge by the decisions": stage(("known",), "correction.targets.for_hamming", passing(0)),
    "give F1's statistics one ridge": stage(
        ("f1", "known"), "correction.targets.ridge_proxy", returning(None)
    ),
    "limit NCEFP's shift": stage(("known",), "correction.ncefp.SHIFT_SHARE", to(NEVER)),
    "shrink a rare tag's threshold": stage(
        ("thresholds",), "correction.calibration.thresholds._shrunk", passing(1)
    ),
    "smooth the F1 over thresholds": stage(
        ("thresholds",), "correction.calibration.thresholds.SMOOTHING", to(1e-3)
    ),
    "pool miss rates for micro F1": stage(
        ("thresholds",),
        "correction.calibration.thresholds._pooling_factors",
        to(lambda _, a, b: np.ones(len(b))),
    ),
}
