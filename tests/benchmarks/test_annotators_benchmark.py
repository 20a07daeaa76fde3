import numpy as np
import pytest

from benchmarks import annotators
from noisyml.labels.votes import Votes


def test_the_majority_gets_the_better_rule_for_ties():
    ties = Votes([0, 0, 1, 1], [0, 1, 0, 1], [[1], [0], [0], [1]])
    assert annotators.majority_errors(ties, np.zeros((2, 1))) == 0
    assert annotators.majority_errors(ties, np.ones((2, 1))) == 1


def test_a_quick_run_prints_every_target(data_dir, tmp_path, capsys):
    pytest.importorskip("crowdkit")
    parts = ["--parts", "rivals", "ours", "training", "simulated"]
    annotators.main(["--quick", "--data", str(data_dir), "--out", str(tmp_path), *parts])
    output = capsys.readouterr().out
    for heading in ("relative to a majority vote", "Rank correlation", "ranges on generated votes"):
        assert heading in output
    assert "NaN" not in output
