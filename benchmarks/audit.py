"""``noisyml audit`` of GoEmotions beside a script of scikit-learn and cleanlab, each timed as a process."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks import common
from noisyml.storage import load_audit

REPEATS = 3
SCRIPT = Path(__file__).with_name("scripted_audit.py")
SOLVERS = ("lbfgs", "liblinear")  # scikit-learn's default, and its fastest on these features


def seconds_to_run(*arguments):
    return common.timed(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)[1]


def ours(data, out, repeats):
    command = ("-m", "noisyml", "audit", data, "--text", "text", "--labels", "labels", "--out", out)
    seconds = np.median([seconds_to_run(*command) for _ in range(repeats)])
    estimate = load_audit(out).estimate
    return {"seconds": seconds, "log-loss": log_loss(estimate.labels.values.ravel(), estimate.proba.ravel())}


def script(data, out, solver):
    seconds = seconds_to_run(SCRIPT, data, out, solver)
    with np.load(out / "out_of_fold.npz") as file:
        return {"seconds": seconds, "log-loss": log_loss(file["Y"].ravel(), file["proba"].ravel())}


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--solvers", nargs="*", choices=SOLVERS, default=SOLVERS)
    arguments = parser.parse_args(argv)
    data, out = arguments.data / "goemotions.csv.gz", arguments.out / "audit"
    out.mkdir(parents=True, exist_ok=True)
    if arguments.quick:
        few = pd.read_csv(data, keep_default_na=False).query("labels in ['neutral', 'joy', 'love']")[:600]
        few.to_csv(data := out / "few.csv", index=False)
    rows = {"noisyml audit": ours(data, out / "noisyml", 1 if arguments.quick else REPEATS)}
    for solver in SOLVERS[-1:] if arguments.quick else arguments.solvers:
        rows[f"script, {solver}"] = script(data, out, solver)
    table = pd.DataFrame(rows).T
    table["times ours"] = table["seconds"] / table["seconds"].iloc[0]
    common.show("The whole audit as a process, and its out-of-fold log-loss on the given labels", table, 4)


if __name__ == "__main__":
    main()
