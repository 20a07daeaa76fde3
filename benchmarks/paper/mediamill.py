"""Tables 1 to 3 and 9 to 11: linear models on 17 tags of Mediamill."""

from benchmarks import common
from benchmarks.paper import published, tables
from benchmarks.paper.trials import Split, Trial
from noisyml.cpe import LinearCPE


def main(argv=None):
    arguments = tables.parser(__doc__, published.MEDIAMILL).parse_args(argv)
    split, cpe, n_trials = Split(*common.mediamill_17(arguments.data)), LinearCPE(), 5
    if arguments.quick:
        X_train, X_test, Y_train, Y_test = (array[::40] for array in split[:4])
        split = Split(X_train[:, :10], X_test[:, :10], Y_train, Y_test, split.groups)
        cpe, n_trials = LinearCPE(ridge=0.01), 1
    print(f"{len(split.Y_train):,} training rows, {len(split.Y_test):,} test rows")
    results = common.Results(arguments, "paper-mediamill")
    tables.reproduce(
        results, published.MEDIAMILL, arguments, lambda level, seed: Trial(split, level, seed, cpe), n_trials
    )


if __name__ == "__main__":
    main()
