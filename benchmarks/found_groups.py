"""Tag groups that are found in the data, beside the true ones."""

import warnings
from functools import partial
from itertools import combinations

import numpy as np

from benchmarks import common
from noisyml import STSN, NoisyClassifier
from noisyml.data import make_digit_pairs, make_f1_task
from noisyml.evaluation import hamming_loss

SIGMA, N_ROWS = 0.25, 10_000


def load(folder, name, n_rows):
    """Training and test features, their true labels, and the groups."""
    if name == "Mediamill-17":
        return common.mediamill_17(folder)
    if name == "digit pairs":
        (X, Y, groups), test = (
            make_digit_pairs(n_rows, 0, part="train"),
            make_digit_pairs(3000, 1, part="test"),
        )
        return X, test[0], Y, test[1], groups
    task = make_f1_task(n_rows + 3000, 0)
    return *np.split(task.X, [n_rows]), *np.split(task.Y, [n_rows]), task.tag_groups


def pairs(groups):
    return {frozenset(pair) for group in groups for pair in combinations(group, 2)}


def measure(folder, n_rows, name, seed):
    X, X_test, Y, Y_test, groups = load(folder, name, n_rows)
    given, figures, true = STSN(groups, SIGMA).corrupt(Y, seed), {}, pairs(groups)
    grouped = [tag for group in groups if len(group) > 1 for tag in group]
    for way, tag_groups in (("true", groups), ("found", "auto")):
        model = NoisyClassifier(tag_groups=tag_groups, cpe="linear", random_state=seed).fit(X, given)
        sigmas = {
            tag: 1 - block.matrix[at, at]
            for block in model.noise_.blocks
            for at, tag in enumerate(block.columns, 1)
        }
        figures[f"Hamming, {way}"] = hamming_loss(Y_test, model.predict(X_test))
        figures[f"σ error, {way}"] = np.mean([abs(sigmas[tag] - SIGMA) for tag in grouped])
    found = pairs(model.estimate_.tag_groups)
    return {"pairwise F1": 2 * len(found & true) / (len(found) + len(true)), **figures}


def main(argv=None):
    arguments = common.parser(__doc__).parse_args(argv)
    results, quick = common.Results(arguments, "found-groups"), arguments.quick
    warnings.filterwarnings("ignore", module="noisyml|benchmarks")
    for seed in range(1 if quick else 3):
        for name in ["digit pairs"] if quick else ["Mediamill-17", "digit pairs", "synthetic"]:
            results.run(partial(measure, arguments.data, 2000 if quick else N_ROWS), name=name, seed=seed)
    table = results.frame().drop(columns="seed").groupby("name", sort=False).mean()
    common.show(f"Switching noise with σ = {SIGMA}", table, 4)


if __name__ == "__main__":
    main()
