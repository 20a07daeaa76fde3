"""A million votes, a thousand classes, and verified rows among 50,000 texts. Each case has its own process.

With --against, another checkout of noisyml runs the first two as well.
"""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import noisyml
from noisyml.data import make_votes

HERE = Path(__file__).resolve()


def measured(function, *args, **options):
    """The result, and what it took."""
    import torch  # noqa: F401 - its import is not part of the job

    start = time.perf_counter(), time.process_time()
    result = function(*args, **options)
    seconds = {"seconds": time.perf_counter() - start[0], "CPU seconds": time.process_time() - start[1]}
    return result, seconds | {"peak MiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def votes(folder, shrink):
    """30 tags, 4 votes a row, and 200 for each annotator."""
    n_votes = 1_000_000 // shrink
    X, Y, given = make_votes(n_votes // 4, 30, n_annotators=n_votes // 200, votes_per_row=4, random_state=0)
    estimate, cost = measured(noisyml.estimate_noise, X, given, random_state=0)
    return cost | {"misjudged": np.mean(estimate.votes.consensus.values != Y)}


def classes(folder, shrink):
    """Ten rows a class, around its centre in 64 features. A fifth of the rows get any class."""
    rng, n_classes = np.random.default_rng(0), max(1000 // shrink, 10)
    true = np.repeat(np.arange(n_classes), 10)
    X = (0.9 * rng.normal(size=(n_classes, 64))[true] + rng.normal(size=(len(true), 64))).astype(np.float32)
    given = np.where(rng.random(len(true)) < 0.2, rng.permutation(true), true)
    estimate, cost = measured(noisyml.estimate_noise, X, given, "classes", random_state=0)
    is_flagged = estimate.posterior[np.arange(len(given)), given] < 0.5
    return cost | {"misjudged": np.mean(is_flagged != (given != true))}


def texts(folder, shrink, n_verified=0):
    """GoEmotions, in which a tenth of the rows get another row's tags."""
    true = pd.read_csv(Path(folder) / "goemotions.csv.gz", keep_default_na=False)[["text", "labels"]]
    true, rng = true[: 50_000 // shrink].rename_axis("id").reset_index(), np.random.default_rng(0)
    given = true["labels"].mask(rng.random(len(true)) < 0.1, rng.permutation(true["labels"]))
    options = {"verified": true.sample(n_verified, random_state=0)[["id", "labels"]]} if n_verified else {}
    data = true.assign(labels=given)
    return measured(lambda: noisyml.audit(data, text="text", labels="labels", id="id", **options).suspects)[1]


def verified_texts(folder, shrink):
    return texts(folder, shrink, 300)


CASES = {case.__name__: case for case in (votes, classes, texts, verified_texts)}


def in_own_process(checkout, case, folder, shrink):
    """This file runs as a script, so that ``noisyml`` is the checkout's."""
    command = [sys.executable, "-P", HERE, "--child", case, folder, str(shrink)]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(checkout)}, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout)


def main(argv=None):
    from benchmarks import common

    parser = common.parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--against", type=Path, help="a checkout of another version")
    arguments, rows = parser.parse_args(argv), {}
    for case in arguments.cases:
        checkouts = {"this": HERE.parents[1], "other": arguments.against if "texts" not in case else None}
        for name, checkout in checkouts.items():
            if checkout is not None:
                rows[case, name] = in_own_process(
                    checkout, case, arguments.data, 100 if arguments.quick else 1
                )
    common.show("Time, memory, and the share of the labels that are misjudged", pd.DataFrame(rows).T, 4)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(CASES[sys.argv[2]](sys.argv[3], int(sys.argv[4]))))
    else:
        main()
