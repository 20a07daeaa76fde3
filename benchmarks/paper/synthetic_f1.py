"""Figure 2 and Table 4: F1 under STSN on the synthetic task, as the training set grows."""

from benchmarks.paper import curves
from noisyml.data import make_f1_task

STUDY = curves.Study(
    name="paper-synthetic-f1",
    make_task=make_f1_task,
    metric="f1",
    levels=("0.2", "0.25", "0.3", "0.35"),
    level_name="σ =",
    methods=("NCOC-F1", "NCEFP", "OC-F1", "NCOC-F1, estimated", "NCEFP, estimated"),
    timed_rows=20_000,
)


def main(argv=None):
    curves.reproduce(STUDY, __doc__, argv)


if __name__ == "__main__":
    main()
