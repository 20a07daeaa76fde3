"""The model of votes, against brute force and finite differences."""

import itertools

import numpy as np
import pytest
from scipy.special import expit

from noisyml.data.crowd import make_votes
from noisyml.estimation.annotators.agreement import krippendorff_alpha
from noisyml.estimation.annotators.fit import Objective
from noisyml.estimation.annotators.model import EDGES, LEVELS, TagModel, split_by_tag
from noisyml.labels import as_labels
from noisyml.labels.votes import Votes


@pytest.fixture(scope="module")
def small():
    """Votes with skipped tags, lone votes and rows without any, the tags' data, and a point of the solver."""
    rng = np.random.default_rng(0)
    X, Y, votes = make_votes(30, 2, n_annotators=4, random_state=0)
    kept = rng.random(len(votes.rows)) < 0.6
    given = np.where(rng.random(votes.Y.shape) < 0.1, np.nan, votes.Y.values)
    votes = Votes(votes.rows[kept], votes.annotators[kept], given[kept], 30)
    verified = as_labels(np.where(rng.random(Y.shape) < 0.15, Y, np.nan))
    data = list(split_by_tag(votes, X, verified, np.float64))
    objective = Objective(data)
    objective.weights = rng.random(30)
    return votes, data, objective, rng.normal(size=objective.size) / 2


def joint(votes, data, parameters, row, without=None):
    """P(level, the row's answers to tag 0, its verified value), from the formulas, one vote at a time."""
    logit = parameters.intercept + parameters.slope * data.logits[row]
    weights = -np.diff([1, *expit(logit - parameters.closeness * EDGES), 0])
    for vote in np.flatnonzero((votes.rows == row) & votes.Y.known[:, 0]):
        who = votes.annotator_codes[vote]
        sees = expit(LEVELS + parameters.bias[who])
        yes = expit(parameters.false_slips[who]) * (1 - sees) + expit(-parameters.missed_slips[who]) * sees
        weights *= 1 if vote == without else yes if votes.Y.values[vote, 0] else 1 - yes
    return weights * (1 if data.verified[row] < 0 else data.verified[row] == (LEVELS > 0))


def test_the_posterior_and_the_likelihood_follow_the_formulas(small):
    votes, data, objective, point = small
    parameters = objective.parameters(point).of_tag(0)
    model = TagModel(data[0], parameters)
    rows = np.array([joint(votes, data[0], parameters, row) for row in range(len(votes))])
    assert model.row_log_likelihoods == pytest.approx(np.log(rows.sum(axis=1)), abs=1e-9)
    assert model.proba == pytest.approx(rows[:, LEVELS > 0].sum(axis=1) / rows.sum(axis=1))
    assert TagModel(data[0], parameters, model.by_vote).proba == pytest.approx(model.proba)

    others = np.array([joint(votes, data[0], parameters, row, vote) for vote, row in enumerate(votes.rows)])
    total = others.sum(axis=1)
    assert model.proba_without_own_vote() == pytest.approx(others[:, LEVELS > 0].sum(axis=1) / total)
    assert model.answer_without_own_vote() == pytest.approx(rows.sum(axis=1)[votes.rows] / total)


def test_the_gradient_matches_finite_differences(small):
    *_, objective, point = small
    steps = 1e-5 * np.eye(objective.size)
    numeric = [(objective(point + step)[0] - objective(point - step)[0]) / 2e-5 for step in steps]
    assert objective(point)[1] == pytest.approx(numeric, abs=1e-5)


def test_single_precision_gives_the_same_gradient_where_the_features_are_sure():
    X, _, votes = make_votes(300, 2, n_annotators=4, random_state=0)
    single, double = (Objective(list(split_by_tag(votes, 8 * X, None, dtype))) for dtype in ("f4", "f8"))
    point = np.random.default_rng(0).normal(size=single.size)
    assert single(point)[0] == pytest.approx(double(point)[0], rel=1e-6)
    assert single(point)[1] == pytest.approx(double(point)[1], abs=1e-3)


def test_alpha_matches_its_definition_and_nltk():
    rng = np.random.default_rng(0)
    rows = [list((rng.random(rng.integers(6)) < rng.random() ** 2).astype(int)) for _ in range(60)]
    alpha = krippendorff_alpha(np.array(list(map(sum, rows))), np.array(list(map(len, rows))))

    paired = [row for row in rows if len(row) > 1]
    pooled = list(itertools.chain(*paired))

    def disagreement(answers):
        return sum(a != b for a, b in itertools.permutations(answers, 2)) / (len(answers) - 1)

    assert alpha == pytest.approx(1 - sum(map(disagreement, paired)) / disagreement(pooled))
    agreement = pytest.importorskip("nltk.metrics.agreement")
    triples = [(who, at, answer) for at, row in enumerate(rows) for who, answer in enumerate(row)]
    assert alpha == pytest.approx(agreement.AnnotationTask(triples).alpha())


@pytest.mark.parametrize(("ones", "answers"), [([1, 0], [1, 1]), ([0, 0, 1], [2, 3, 1]), ([2], [2])])
def test_alpha_is_undefined_without_pairs_that_vary(ones, answers):
    assert np.isnan(krippendorff_alpha(np.array(ones), np.array(answers)))
