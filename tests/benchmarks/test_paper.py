import json

import numpy as np
import pytest

from benchmarks.paper import mediamill, mnist, published, synthetic_f1, synthetic_hamming
from benchmarks.paper.trials import ESTIMATED, Split, Trial
from noisyml.data import make_f1_task
from noisyml.evaluation import f1_score

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def run_quick(module, out, *options):
    module.main(["--quick", "--out", str(out), *map(str, options)])
    (path,) = out.glob("*.jsonl")
    return path, [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def mnist_dir(tmp_path):
    """Random images in the layout of the MNIST file."""
    images = np.random.default_rng(0).integers(256, size=(40, 28, 28), dtype=np.uint8)
    np.savez(tmp_path / "mnist.npz", images=images, digits=np.arange(40) % 10, is_test=np.arange(40) >= 20)
    return tmp_path


@pytest.mark.parametrize("module", [synthetic_f1, synthetic_hamming])
def test_curves_run_every_method_and_draw_a_picture(module, tmp_path):
    path, rows = run_quick(module, tmp_path)
    assert {row["method"] for row in rows} == set(module.STUDY.methods)
    sign = 1 if module.STUDY.metric == "f1" else -1
    assert all(sign * row["score"] < sign * row["bayes"] for row in rows)
    # With 400 rows, every corrected learner comes within 10 points of the best F1, or 3 of the best loss.
    corrected = [row for row in rows if row["n_rows"] == 400 and row["method"] not in ("OC-F1", "BR")]
    assert max(abs(row["score"] - row["bayes"]) for row in corrected) < (10 if sign == 1 else 3)
    assert path.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def check_tables(rows, tables, printed, most_loss, least_f1):
    for number, table in tables.items():
        methods = {row["method"] for row in rows if row["table"] == number}
        assert methods == {*table.scores, table.estimated + ESTIMATED}
        assert all(f"({scores[0]})" in printed for scores in table.scores.values())
    for row in rows:
        is_f1 = row["table"] == max(tables)
        assert least_f1 < row["score"] < 100 if is_f1 else 0 < row["score"] < most_loss, row
    assert all(("rates" in row) == row["method"].endswith(ESTIMATED) for row in rows)


def test_mediamill_prints_every_table_beside_the_papers(data_dir, tmp_path, capsys):
    _, rows = run_quick(mediamill, tmp_path, "--data", data_dir)
    check_tables(rows, published.MEDIAMILL, capsys.readouterr().out, most_loss=3.5, least_f1=78)


def test_mnist_prints_every_table_beside_the_papers(mnist_dir, capsys):
    _, rows = run_quick(mnist, mnist_dir, "--data", mnist_dir)
    # Random pictures show only how often each tag occurs, which still beats a coin.
    check_tables(rows, published.MNIST, capsys.readouterr().out, most_loss=35, least_f1=30)


def test_an_interrupted_run_resumes_to_the_same_scores(mnist_dir):
    options = ("--data", mnist_dir, "--tables", 7, "--noise", 0.3)
    path, rows = run_quick(mnist, mnist_dir, *options)
    path.write_text(path.read_text()[:-20])
    _, resumed = run_quick(mnist, mnist_dir, *options)
    assert resumed[:-1] == rows[:-1]  # the same times: these were not run again
    assert resumed[-1]["score"] == rows[-1]["score"]


def test_digits_keep_their_pixels_at_random_heights():
    strips = np.random.default_rng(0).uniform(1, 2, (20, 4, 12)).astype(np.float32)
    images = mnist.at_random_heights(strips, 12, np.random.default_rng(0))[:, 0]
    np.testing.assert_array_equal(images.mT[images.mT > 0].reshape(20, 12, 4).mT, strips)
    assert len(np.unique((images > 0).argmax(axis=1))) == 9


def test_the_corrected_learners_come_within_a_point_of_the_bayes_f1():
    task, test, train = make_f1_task(30_000, 0), slice(10_000), slice(10_000, None)
    trial = Trial(Split(task.X[train], task.X[test], task.Y[train], task.Y[test], task.tag_groups), "0.35", 0)
    floor = 100 * f1_score(task.Y[test], task.Y_bayes[test]) - 1
    scores = {method: trial.run(method, "f1")["score"] for method in ("NCOC-F1", "NCEFP", "OC-F1")}
    assert scores["OC-F1"] < floor < min(scores["NCOC-F1"], scores["NCEFP"])
