"""Figure 4 and Table 5: Hamming loss under IFN on the synthetic task, as the training set grows."""

from benchmarks.paper import curves
from noisyml.data import make_hamming_task

STUDY = curves.Study(
    name="paper-synthetic-hamming",
    make_task=make_hamming_task,
    metric="hamming",
    levels=("0.1/0.05", "0.15/0.2", "0.3/0.3"),
    level_name="rates",
    methods=("NCPLUG", "NCOC-Ham", "NCOC-Ham-IFN", "CCMN", "BR", "NCPLUG, estimated"),
    timed_rows=10_000,
)


def main(argv=None):
    curves.reproduce(STUDY, __doc__, argv)


if __name__ == "__main__":
    main()
