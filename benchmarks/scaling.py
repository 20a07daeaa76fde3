"""Time and peak memory of NoisyClassifier's whole job as the data grow. Each case has its own process."""

import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from benchmarks import common
from noisyml import NoisyClassifier
from noisyml.evaluation import f1_score

CASES = {  # rows, features, tags, and words a row if sparse
    "base": (20_000, 100, 20, None),
    "10x rows": (200_000, 100, 20, None),
    "10x tags": (20_000, 100, 200, None),
    "600 tags": (600, 10, 600, None),
    "6,000 tags": (600, 10, 6_000, None),
    "dense": (1_000_000, 100, 100, None),
    "sparse": (200_000, 100_000, 100, 50),
    "delicious": None,
}


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(folder, case, shrink):
    X, _, given = common.generated(500, 10, 3)
    NoisyClassifier().fit(X, given)  # imports and start-up
    idle = peak_megabytes()
    if case == "delicious":
        X, Y, is_test = common.load(folder, case)
        X, given, X_test, Y_test = X[~is_test], Y[~is_test], X[is_test], Y[is_test]
    else:
        n_rows, n_features, n_tags, words = CASES[case]
        X, Y_test, given = common.generated(n_rows // shrink, n_features, n_tags, words=words)
        X_test = X
    classifier = NoisyClassifier("f1" if case == "delicious" else "hamming", random_state=0)
    predicted, seconds = common.timed(lambda: classifier.fit(X, given).predict(X_test))
    peak = peak_megabytes()
    return {
        "seconds": seconds,
        "peak MB": peak,
        "above idle": peak - idle,
        "F1": f1_score(Y_test[:20_000], predicted[:20_000]),
    }


def in_own_process(folder, shrink, case):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(measure, folder, case, shrink).result()


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    arguments = parser.parse_args(argv)
    results = common.Results(arguments, "scaling")
    for case in ["base"] if arguments.quick else arguments.cases:
        results.run(partial(in_own_process, arguments.data, 20 if arguments.quick else 1), case=case)
    common.show("Fit and predict", results.frame(), 2)


if __name__ == "__main__":
    main()
