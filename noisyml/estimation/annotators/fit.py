"""The most probable parameters of the model of votes, for all tags at once.

Each parameter is a sum of effects with normal priors: one for all, the tag's, the annotator's, and the
annotator's on that tag. So an annotator with few votes stays near the others. L-BFGS minimises one fixed
objective to its end; the number of steps tunes nothing. Rows on which everyone guessed would pass for close
calls, so if there are any, a second fit weighs them down.

A row with a lone vote cannot show a disagreement. On such rows, only the shape of the calibration curve
tells errors from weak features, and no classifier has that shape right. Three guards therefore grow with the
number of lone votes: a ceiling on closeness, a cost for each slip, and a pull of the tag's frequency toward
the votes'. Two votes show a disagreement but not who erred. With one or two, an annotator who merely got
rows with fewer tags passes for one who misses them, and the tag drifts to "anyone said so". Unless the
features settle it, such rows hold the frequency from rising above the votes'.

The constants were chosen by the wrong cells of the consensus, on real votes and on generated ones, clean ones
included. ``docs/results/annotators.md`` says which.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import expit, logit, rel_entr

from noisyml.estimation.annotators.guessed_rows import guessed_rows
from noisyml.estimation.annotators.model import TINY, Floats, Parameters, TagData, TagModel
from noisyml.labels.votes import Votes

MAX_STEPS = 300  # fits usually end after 20 to 50
# Sampling noise costs about 1/2 in log-likelihood for each parameter that the votes settle. A fit ends when a
# step gains less than this for each. The first fit only has to show the guessed rows.
TOLERANCE, ROUGH_TOLERANCE = 1e-3, 2e-2
STEPS_PER_START = 12
NOTABLY_GUESSED = 0.02  # a smaller share of guessed rows is not worth a second fit

# The centres of the priors.
FALSE_SLIPS = -2.5  # added to the logit of the tag's share of the votes
MISSED_SLIPS = (-3.0, -2.0)  # logits, 5% and 12%: where every vote is a lone one, and where none is
CLOSENESS = 0.3

# The priors' standard deviations: of the common effect, the tag's, the annotator's, and the pair's.
SLIP_SPREADS = (1.0, 0.5, 1.5, 0.35)
SPREADS = {
    "false_slips": SLIP_SPREADS,
    "missed_slips": SLIP_SPREADS,
    "bias": (0, 0, 1.0, 0.8),  # a bias that all share would only redefine the tag
    "intercept": (0, 3.0, 0, 0),
    "slope": (0, 1.0, 0, 0),
    "closeness": (1.0, 0.4, 0, 0),  # of the logit of its share of the ceiling
}

# The guards.
CLOSENESS_CEILINGS = (0.37, 1.5)  # where every vote is a lone one, and where none is
SLIP_COST = 0.005  # in log-likelihood, for each slip expected among lone votes
FREQUENCY_PULL = 0.05  # a lone vote bears on the tag's frequency as this share of a verified row would
FEWEST_PULLING_ROWS = 5.0  # and this many rows' worth always does
RISE_PULL = 0.5  # a row with one or two votes bears this much on a frequency above the votes'
WITNESS_CORRELATION = 0.4  # features that follow the votes this closely are a full witness


def fit_parameters(votes: Votes, tags: Sequence[TagData], max_steps: int = MAX_STEPS) -> Parameters:
    """The parameters, annotators × tags or 1 × tags, with the highest posterior density."""
    objective = Objective(tags)
    point = _solve(objective, np.zeros(objective.size), max_steps, ROUGH_TOLERANCE)
    guessed = guessed_rows(votes, tags, objective.parameters(point))
    if guessed.mean() > NOTABLY_GUESSED:
        objective.weights -= guessed
    return objective.parameters(_solve(objective, point, max_steps, TOLERANCE))


def _solve(objective: "Objective", point: Floats, max_steps: int, tolerance: float) -> Floats:
    """L-BFGS, in units of the standard errors. Those change by orders of magnitude, so it starts again."""

    def in_units(steps: Floats) -> tuple[float, Floats]:
        value, gradient = objective(point + units * steps)
        return value, units * gradient

    def stop_at_a_small_gain(intermediate_result: OptimizeResult) -> None:
        values.append(intermediate_result.fun)
        if values[-2] - values[-1] < tolerance * np.sum(1 - units**2):
            raise StopIteration

    for done in range(0, max_steps, STEPS_PER_START):
        units, values = objective.standard_errors(point), [np.inf]
        origin, options = np.zeros(objective.size), {"maxiter": min(STEPS_PER_START, max_steps - done)}
        result = minimize(
            in_units, origin, jac=True, method="L-BFGS-B", callback=stop_at_a_small_gain, options=options
        )
        point = point + units * result.x
        if result.nit < options["maxiter"]:
            break
    return point


@dataclass(frozen=True, eq=False)
class Effect:
    """One term of a parameter: ``spread`` times standard normal values of this ``shape``.

    With ``centre_by``, weights over the annotators, the term's weighted mean is taken off.
    """

    parameter: str
    spread: float
    shape: tuple[int, int]
    centre_by: Floats | None

    def term(self, standard: Floats) -> Floats:
        values = self.spread * standard.reshape(self.shape)
        return values if self.centre_by is None else values - (self.centre_by * values).sum(axis=0)

    def pull_back(self, gradient: Floats) -> Floats:
        """A gradient in the parameter, as one in the standard values."""
        summed = self.spread * _sum_to(gradient, self.shape)
        return (summed if self.centre_by is None else summed - self.centre_by * summed.sum(axis=0)).ravel()


class Objective:
    """The negative log posterior density, with the guards, and its gradient. ``weights`` are the rows'."""

    def __init__(self, tags: Sequence[TagData]) -> None:
        self.tags, self.weights = tags, np.ones_like(tags[0].logits)
        answers = np.column_stack([tag.counts.sum(axis=0) for tag in tags])
        self.lone_votes = np.column_stack(
            [tag.per_annotator(1.0 * ((tag.n_answers == 1) & (tag.verified < 0))).sum(axis=0) for tag in tags]
        )
        self.unwitnessed = list(map(_unwitnessed_rows, tags))
        n_cells = sum(np.count_nonzero(tag.n_answers) for tag in tags)
        with_company = 1 - self.lone_votes.sum() / n_cells
        self.ceiling = np.interp(with_company, [0, 1], CLOSENESS_CEILINGS)
        shares = logit([[tag.share for tag in tags]])
        self.centres = Parameters(
            false_slips=np.broadcast_to(shares + FALSE_SLIPS, answers.shape),
            missed_slips=np.full(answers.shape, np.interp(with_company, [0, 1], MISSED_SLIPS)),
            bias=np.zeros(answers.shape),
            intercept=shares,
            slope=np.ones_like(shares),
            closeness=np.full_like(shares, logit(CLOSENESS / self.ceiling)),
        )
        self.effects = _effects(answers)
        self._ends = np.cumsum([np.prod(effect.shape) for effect in self.effects])
        self.size = int(self._ends[-1])

    def parameters(self, standard: Floats) -> Parameters:
        """The parameters, from all effects' standard values."""
        sums = self.centres._asdict()
        for effect, own in zip(self.effects, np.split(standard, self._ends[:-1]), strict=True):
            sums[effect.parameter] = sums[effect.parameter] + effect.term(own)
        sums["closeness"] = self.ceiling * expit(sums["closeness"])
        return Parameters(**sums)

    def __call__(self, standard: Floats) -> tuple[float, Floats]:
        parameters = self.parameters(standard)
        values, gradients = zip(
            *(self._of_tag(tag, parameters.of_tag(tag)) for tag in range(len(self.tags))), strict=True
        )
        gradient = _side_by_side(gradients)
        gradient["closeness"] *= self._slope_of_closeness(parameters)
        pulled = np.concatenate([effect.pull_back(gradient[effect.parameter]) for effect in self.effects])
        return float(standard @ standard / 2 - sum(values)), standard - pulled

    def standard_errors(self, standard: Floats) -> Floats:
        """About those of the standard values, each with the others held fixed."""
        parameters = self.parameters(standard)
        information = _side_by_side(
            TagModel(data, parameters.of_tag(tag)).information(self.weights)
            for tag, data in enumerate(self.tags)
        )
        information["closeness"] *= self._slope_of_closeness(parameters) ** 2
        parts = [
            each.spread**2 * _sum_to(information[each.parameter], each.shape).ravel() for each in self.effects
        ]
        return 1 / np.sqrt(1 + np.concatenate(parts))

    def _slope_of_closeness(self, parameters: Parameters) -> Floats:
        return parameters.closeness * (1 - parameters.closeness / self.ceiling)

    def _of_tag(self, tag: int, parameters: Parameters) -> tuple[float, Parameters]:
        """A tag's log-likelihood less the guards' costs, and the gradient of that."""
        data, lone_votes = self.tags[tag], self.lone_votes[:, tag]
        model = TagModel(data, parameters)
        value = float(np.sum(self.weights * model.row_log_likelihoods, dtype=np.float64))
        gradient = model.gradient(self.weights)

        for name, share in (("false_slips", 1 - data.share), ("missed_slips", data.share)):
            rates = expit(getattr(parameters, name))
            costs = SLIP_COST * lone_votes * share * rates
            value -= costs.sum()
            getattr(gradient, name)[:] -= costs * (1 - rates)

        by_row = model.prior_proba * data.n_answers / max(data.counts.sum(), 1)
        frequency = np.clip(by_row.sum(), TINY, 1 - TINY)
        pull = FEWEST_PULLING_ROWS + FREQUENCY_PULL * lone_votes.sum()
        pull += RISE_PULL * self.unwitnessed[tag] * (frequency > data.share)
        value -= pull * (rel_entr(data.share, frequency) + rel_entr(1 - data.share, 1 - frequency))
        by_row *= (1 - model.prior_proba) * float(
            pull * (data.share - frequency) / frequency / (1 - frequency)
        )
        gradient.intercept[:] += by_row.sum()
        gradient.slope[:] += by_row @ data.logits
        return value, gradient


def _side_by_side(by_tag: Iterable[Parameters]) -> dict[str, Floats]:
    return dict(zip(Parameters._fields, map(np.column_stack, zip(*by_tag, strict=True)), strict=True))


def _unwitnessed_rows(tag: TagData) -> float:
    """The number of unverified rows with one or two answers, less as far as the features are a witness."""
    answered = tag.n_answers > 0
    ones = tag.answers @ np.repeat([0, 1, 0], tag.counts.shape[1])
    shares, logits = ones[answered] / tag.n_answers[answered], tag.logits[answered]
    varies = answered.any() and np.ptp(shares) > 0 and np.ptp(logits) > 0
    strength = np.corrcoef(shares, logits)[0, 1] / WITNESS_CORRELATION if varies else 0
    return float(np.clip(1 - strength, 0, 1) * np.sum(answered & (tag.n_answers <= 2) & (tag.verified < 0)))


def _effects(answers: Floats) -> list[Effect]:
    """All effects, for the given number of answers per annotator and tag."""
    n_annotators, n_tags = answers.shape
    shapes = ((1, 1), (1, n_tags), (n_annotators, 1), (n_annotators, n_tags))
    effects = []
    for parameter, spreads in SPREADS.items():
        for shape, spread in zip(shapes, spreads, strict=True):
            if spread:
                counts = _sum_to(answers, shape) + TINY
                centre_by = counts / counts.sum(axis=0) if parameter == "bias" else None
                effects.append(Effect(parameter, spread, shape, centre_by))
    return effects


def _sum_to(values: Floats, shape: tuple[int, ...]) -> Floats:
    return values.sum(axis=tuple(axis for axis, size in enumerate(shape) if size == 1), keepdims=True)
