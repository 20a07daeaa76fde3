"""The confusion matrix T that explains the given classes best, on rows that the classifier never saw.

    P(given c | x) = Σ_t q_t(x) T[t, c]

q is a softmax of the out-of-fold scores, with a slope and an intercept per class. Doubt that fades as the
scores grow is put down to q, and doubt that stays to T. Off its diagonal,

    log T[t, c] / T[t, t] = level + (how often t is mistaken) + (how often c is given wrongly) + mix-up

where only the cells that stand out among the anchors have a mix-up. The others are pooled, so the parameters
grow with the classes and not with their square. The anchors' ``spread`` multiplies these odds, and so does an
annotator. A vote is predicted from the features and the row's other votes, and k votes count as
k / (1 + (k − 1) · dependence). What the ``curves`` show of a class is a prior of its 1 − T[t, t].
"""

from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize

from noisyml._base.pytorch import Tensor, torch
from noisyml.estimation.classes.anchors import Anchors
from noisyml.estimation.classes.batches import Batch, Scores
from noisyml.estimation.classes.curves import Curves
from noisyml.estimation.classes.rows import FEWEST_CLASS_ROWS

# The deviation of each kind of parameter under its normal prior. These are judgements, tried on digit images
# and on two sets of texts.
SPREADS = {
    "weights": 2.0,  # of the scores
    "frequency": 2.0,  # the weight of the classes' mean logits
    "slopes": 0.25,  # logarithms; with one slope for all, a hard class looks like a mix-up
    "intercepts": 0.7,
    "level": 3.0,
    "mistaken": 0.2,
    "attracts": 0.15,
    "annotators": 0.7,
    "dependence": 1.0,  # a logit
}
# "mistaken" and "attracts" have Student's prior, so that a class with many rows can be unlike the others.
HEAVY_TAILED, DEGREES_OF_FREEDOM = ("mistaken", "attracts"), 3
CURVE_FREEDOM = 10  # of the prior from the curves
MIX_UP_COST = 4.0  # a mix-up of size δ costs this times log(1 + δ²), which drives small ones to 0
SMALLEST_MIX_UP = 0.5  # a δ below this counts as pruned
USUAL_DEPENDENCE = -1.5  # the prior mean of its logit: about 0.2
MATRIX = ("level", "mistaken", "attracts", "mix_ups")  # the parameters of T
LOOKS_LIKE_ANOTHER = 0.02  # the share of a small class that may, even where no class is larger
LEAST_RATE = 1e-12  # keeps logarithms finite where a known matrix has zeros
MAX_STEPS, TOLERANCE = 80, 0.05  # of L-BFGS; it stops once a step gains less than this log-likelihood
VOTES_TOLERANCE = 0.002  # which of two annotators who differ is the better one lies along a flat valley

Values = dict[str, Tensor]


@dataclass(frozen=True)
class Beliefs:
    """What a model says of the rows' true classes.

    Attributes
    ----------
    log_prior, evidence : ndarray of shape (n_rows, n_classes)
        log P(true class | x), and the log-likelihood of the row's votes. They sum to the log posterior.
    predicted, sureness : ndarray of shape (n_votes,)
        For each vote, the likeliest true class by all but that vote, and its probability.
    """

    log_prior: NDArray[np.float32]
    evidence: NDArray[np.float32]
    predicted: NDArray[np.int64]
    sureness: NDArray[np.float32]


@dataclass(frozen=True)
class ClassModel:
    """The model with values for its parameters. ``known`` is a confusion matrix that is not to be fitted."""

    scores: Scores
    anchors: Anchors
    curves: Curves
    values: Values
    known: NDArray[np.float64] | None = None

    @classmethod
    def start(
        cls, scores: Scores, anchors: Anchors, curves: Curves, known: NDArray[np.float64] | None = None
    ) -> "ClassModel":
        """The anchors' matrix, and the last logits of ``scores`` as they are."""
        labels = scores.observed.labels
        weights = np.zeros(len(scores))
        weights[len(scores.logits) - 1] = 1
        over_background = anchors.rates / anchors.background / anchors.spread[anchors.cells]
        values: dict[str, ArrayLike] = {
            "weights": weights,
            "frequency": [1.0],
            **dict.fromkeys(("slopes", "intercepts", "mistaken", "attracts"), np.zeros(labels.shape[1])),
            "level": [np.log(anchors.background / (1 - anchors.error_rate))],
            "mix_ups": np.log(np.maximum(over_background, 1)),
            "annotators": np.zeros(0 if labels.annotator_ids is None else len(labels.annotator_ids)),
            "dependence": [USUAL_DEPENDENCE],
        }
        return cls(scores, anchors, curves, {k: torch.tensor(np.array(v)) for k, v in values.items()}, known)

    def fitted(self) -> "ClassModel":
        """The most probable values, under priors that are centred on the present ones."""
        frozen = () if self.known is None else MATRIX
        units = {name: unit for name, unit in self._units().items() if name not in frozen and len(unit)}
        if not self.scores.counted_batches:
            return self

        def moved(steps: Tensor) -> Values:
            parts = zip(units.items(), steps.split([len(unit) for unit in units.values()]), strict=True)
            return self.values | {name: self.values[name] + unit * part for (name, unit), part in parts}

        def loss_and_gradient(at: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            steps = torch.tensor(at, requires_grad=True)
            model = replace(self, values=moved(steps))
            shared = model._shared()
            prior = self._penalty(model.values) + self._against_curves(shared["confusion"])
            total = prior.item()
            # The batches' gradients gather in leaves, so that only one batch's graph is held at a time.
            leaves = {name: part.detach().requires_grad_() for name, part in shared.items()}
            for batch in self.scores.counted_batches:
                loss = -_log_likelihoods(leaves, batch).sum(dtype=torch.float64)
                loss.backward()
                total += loss.item()
            pulls = [
                (shared[name] * leaf.grad).sum() for name, leaf in leaves.items() if leaf.grad is not None
            ]
            return total, torch.autograd.grad(prior + torch.stack(pulls).sum(), steps)[0].numpy()

        n_votes = sum(len(batch.votes) for batch in self.scores.counted_batches)
        tolerance = TOLERANCE if self.scores.observed.labels.annotators is None else VOTES_TOLERANCE
        options = {"maxiter": MAX_STEPS, "ftol": tolerance / n_votes, "gtol": tolerance}
        origin = np.zeros(sum(map(len, units.values())))
        best = minimize(loss_and_gradient, origin, jac=True, method="L-BFGS-B", options=options).x
        return replace(self, values=moved(torch.tensor(best)))

    @property
    def confusion(self) -> NDArray[np.float64]:
        """True classes × given classes, for a typical annotator."""
        return self._confusion().numpy()

    @cached_property
    def log_likelihoods(self) -> NDArray[np.float64]:
        """Of each counted vote."""
        parts = [_log_likelihoods(self._shared(), batch) for batch in self.scores.counted_batches]
        return torch.cat([torch.zeros(0), *parts]).double().numpy()

    @property
    def matrix_cost(self) -> float:
        """The log-likelihood that the confusion matrix could gain by chance, in picking its mix-ups."""
        n_mix_ups = int((self.values["mix_ups"] > SMALLEST_MIX_UP).sum())
        return n_mix_ups * (1 - self.curves.plateau) * float(np.log(len(self.anchors.counts)) + 1)

    def beliefs(self) -> Beliefs:
        labels, shared = self.scores.observed.labels, self._shared()
        log_priors, evidence, likeliest = [], [], []
        for batch in self.scores.batches(np.arange(labels.n_rows)):
            prior, rates = _prior(shared, batch), _rates(shared, batch)
            log_priors.append(prior.log())
            evidence.append(_sum_by_row(rates.log(), batch) * _discount(shared, batch.n_votes))
            likeliest.append(_by_other_votes(shared, batch, prior, rates).max(dim=1))
        as_given = np.argsort(np.argsort(labels.rows, kind="stable"))
        sureness, predicted = (torch.cat(part).numpy()[as_given] for part in zip(*likeliest, strict=True))
        return Beliefs(torch.cat(log_priors).numpy(), torch.cat(evidence).numpy(), predicted, sureness)

    def _confusion(self) -> Tensor:
        if self.known is not None:
            return torch.tensor(self.known)
        values, cells = self.values, tuple(map(torch.tensor, self.anchors.cells))
        log_odds = values["level"] + values["mistaken"][:, None] + values["attracts"]
        if self.anchors.pulls is not None:
            log_odds = log_odds + torch.from_numpy(self.anchors.spread).log()
        log_odds = log_odds.index_put(cells, values["mix_ups"], accumulate=True)
        highest = torch.from_numpy(self.scores.observed.highest_odds).log()
        return log_odds.minimum(highest).fill_diagonal_(0).softmax(dim=1)

    def _shared(self) -> Values:
        """All that the batches need of the parameters."""
        values, sizes = self.values, torch.tensor(self.scores.observed.class_sizes)
        shared = {
            "weights": values["weights"],
            "slopes": values["slopes"].exp(),
            "intercepts": values["frequency"] * torch.tensor(self.scores.means[0]) + values["intercepts"],
            "floor": _unlearned(sizes) * (sizes + 0.5) / (sizes + 0.5).sum(),
            "confusion": self._confusion().clamp(min=LEAST_RATE),
            "odds": self._annotator_odds(),
            "dependence": values["dependence"].sigmoid(),
        }
        return {name: part.float() for name, part in shared.items()}

    def _annotator_odds(self) -> Tensor:
        """Relative to the typical vote's. Else all could rise together, and so swap the classes' names."""
        logits = self.values["annotators"]
        if len(logits):
            votes = torch.from_numpy(self._votes_by_annotator).double()
            logits = logits - logits @ votes / votes.sum()
        return logits.exp()

    def _penalty(self, values: Values) -> Tensor:
        """Minus the log prior."""
        total = MIX_UP_COST * (1 - self.curves.plateau) * values["mix_ups"].square().log1p().sum()
        for name in sorted(values.keys() & SPREADS.keys()):
            if name in HEAVY_TAILED:
                squares = (values[name] / SPREADS[name]).square() / DEGREES_OF_FREEDOM
                total = total + (DEGREES_OF_FREEDOM + 1) / 2 * squares.log1p().sum()
            else:
                total = total + ((values[name] - self.values[name]) / SPREADS[name]).square().sum() / 2
        return total

    def _against_curves(self, confusion: Tensor) -> Tensor:
        """Minus the log prior of the classes' error rates. Verified rows can overrule Student's."""
        classes, means, deviations = map(torch.from_numpy, astuple(self.curves)[:3])
        squares = ((1 - confusion.diag()[classes].double() - means) / deviations).square() / CURVE_FREEDOM
        return (CURVE_FREEDOM + 1) / 2 * squares.log1p().sum()

    def _units(self) -> Values:
        """About the standard error of each value. In these units L-BFGS needs few steps."""
        labels, sizes = self.scores.observed.labels, self.scores.observed.class_sizes
        rows = dict.fromkeys(SPREADS, sizes.sum()) | dict.fromkeys(
            ("slopes", "intercepts", *HEAVY_TAILED), sizes
        )
        rows["annotators"] = np.zeros(0) if labels.annotators is None else self._votes_by_annotator
        information = {
            name: rows[name] / 8 + SPREADS[name] ** -2 for name in SPREADS
        }  # a row holds about 1/8
        information["mix_ups"] = 1 + self.anchors.counts[self.anchors.cells]
        return {
            name: torch.tensor(information[name] ** -0.5).expand_as(self.values[name]) for name in information
        }

    @property
    def _votes_by_annotator(self) -> NDArray[np.intp]:
        annotators = self.scores.observed.labels.annotators
        assert annotators is not None
        return np.bincount(annotators, minlength=len(self.values["annotators"]))


def _unlearned(sizes: Tensor) -> Tensor:
    """The share of each class's frequency that is spread over all rows, whatever they look like.

    A rare class may look unlike the few rows that the classifier saw of it: half of it does at
    FEWEST_CLASS_ROWS, and a hundredth at ten times as many. Those rows pass for a class that is better known.
    Where no class is, they look like none, and a larger share would only take the place of slips.
    """
    unlearned = 1 / (1 + (sizes / FEWEST_CLASS_ROWS) ** 2)
    usual_size = (sizes @ sizes / sizes.sum().clamp(min=1)).clamp(min=1)
    return unlearned.minimum(LOOKS_LIKE_ANOTHER + unlearned * (1 - sizes / usual_size).clamp(min=0))


def _prior(shared: Values, batch: Batch) -> Tensor:
    """Rows × width: q."""
    logits = torch.tensordot(shared["weights"], batch.scores, dims=1) * batch.pick(shared["slopes"])
    logits, floor = logits + batch.pick(shared["intercepts"]), batch.pick(shared["floor"])
    if batch.log_counts is not None:
        logits, floor = logits + batch.log_counts, floor * batch.log_counts.exp()
    return (logits.softmax(dim=1) + floor) / (1 + floor.sum(dim=1, keepdim=True))


def _rates(shared: Values, batch: Batch) -> Tensor:
    """Votes × width: P(this vote | true class), for the vote's annotator."""
    rates = batch.given_rates(shared["confusion"])
    if batch.annotators is None:
        return rates
    odds, right = (
        shared["odds"][batch.annotators, None],
        batch.by_vote(batch.pick(shared["confusion"].diag())),
    )
    return torch.where(batch.is_voted, rates, rates * odds) / (right + odds * (1 - right))


def _sum_by_row(by_vote: Tensor, batch: Batch) -> Tensor:
    return by_vote.new_zeros(batch.scores.shape[1:]).index_add(0, batch.rows, by_vote)


def _discount(shared: Values, n_votes: Tensor) -> Tensor:
    """What each of so many votes on one row counts for."""
    return 1 / (1 + shared["dependence"] * (n_votes - 1).clamp(min=0))


def _by_other_votes(shared: Values, batch: Batch, prior: Tensor, rates: Tensor) -> Tensor:
    """Votes × width: P(true class | x, the row's other votes)."""
    if not batch.has_several_votes:
        return batch.by_vote(prior)
    own = rates.log()
    others = (batch.by_vote(_sum_by_row(own, batch)) - own) * batch.by_vote(
        _discount(shared, batch.n_votes - 1)
    )
    return (batch.by_vote(prior.log()) + others).softmax(dim=1)


def _log_likelihoods(shared: Values, batch: Batch) -> Tensor:
    """Of each vote, together with its row's true class where that is verified."""
    rates = _rates(shared, batch)
    joint = _by_other_votes(shared, batch, _prior(shared, batch), rates) * rates
    return (joint if batch.possible is None else joint * batch.possible).sum(dim=1).add(LEAST_RATE**2).log()
