import numpy as np

from benchmarks import annotators
from noisyml.labels.votes import Votes


def test_the_majority_gets_the_better_rule_for_ties():
    ties = Votes([0, 0, 1, 1], [0, 1, 0, 1], [[1], [0], [0], [1]])
    assert annotators.majority_errors(ties, np.zeros((2, 1))) == 0
    assert annotators.majority_errors(ties, np.ones((2, 1))) == 1
