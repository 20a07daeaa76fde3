"""The paper's tables: means over five trials in %, and approximate seconds."""

from dataclasses import dataclass

IFN_LEVELS = ("0.1/0.2", "0.15/0.4", "0.25/0.45")
STSN_LEVELS = ("0.1", "0.2", "0.3", "0.4", "0.6")


@dataclass(frozen=True)
class Table:
    """``scores`` has one figure per level, and ``seconds`` those to train and to predict, for each method.

    ``estimated`` is the method that we also run with estimated noise.
    """

    metric: str
    levels: tuple[str, ...]
    estimated: str
    scores: dict[str, tuple[float, ...]]
    seconds: dict[str, tuple[str, str]]


# The training times are those with cross-validation, since ours include the choice of the ridge.
MEDIAMILL = {
    1: Table(
        "hamming",
        IFN_LEVELS,
        "NCPLUG",
        {
            "NCPLUG": (7.73, 7.8, 7.9),
            "NCOC-Ham-IFN": (7.73, 7.8, 7.9),
            "CCMN": (7.77, 8.03, 8.29),
            "BR": (7.98, 8.32, 8.33),
        },
        {
            "NCPLUG": ("59", "<0.1"),
            "NCOC-Ham-IFN": ("58", "<0.1"),
            "CCMN": ("602", "<0.1"),
            "BR": ("58", "<0.1"),
        },
    ),
    2: Table(
        "hamming",
        STSN_LEVELS,
        "NCOC-Ham",
        {"NCOC-Ham": (7.66, 7.68, 7.68, 7.65, 7.75), "BR": (7.84, 8.09, 8.24, 8.31, 8.37)},
        {"NCOC-Ham": ("60", "0.4"), "BR": ("57", "0.4")},
    ),
    3: Table(
        "f1",
        STSN_LEVELS,
        "NCOC-F1",
        {
            "NCEFP": (42.29, 42.22, 41.36, 39.04, 31.81),
            "NCOC-F1": (42.86, 42.95, 43.03, 43.1, 42.83),
            "EFP": (41.84, 41.42, 41.01, 40.81, 6.57),
            "OC-F1": (41.76, 41.44, 40.96, 40.71, 6.57),
        },
        {"NCEFP": ("451", "5.3"), "NCOC-F1": ("63", "2.6"), "EFP": ("533", "5.3"), "OC-F1": ("61", "2.1")},
    ),
}
MNIST = {
    6: Table(
        "hamming",
        IFN_LEVELS,
        "NCPLUG",
        {
            "NCPLUG": (6.74, 12.82, 20.01),
            "NCOC-Ham-IFN": (6.8, 12.72, 20.36),
            "CCMN": (9.9, 16.04, 21.92),
            "BR": (6.87, 14.17, 18.01),
        },
        {
            "NCPLUG": ("171", "0.5"),
            "NCOC-Ham-IFN": ("171", "0.5"),
            "CCMN": ("225", "0.5"),
            "BR": ("171", "0.5"),
        },
    ),
    7: Table(
        "hamming",
        STSN_LEVELS,
        "NCOC-Ham",
        {"NCOC-Ham": (4.83, 9.11, 16.9, 28.06, 27.38), "BR": (6.13, 10.28, 16.21, 22.5, 34.19)},
        {"NCOC-Ham": ("170", "0.9"), "BR": ("167", "0.9")},
    ),
    8: Table(
        "f1",
        STSN_LEVELS,
        "NCOC-F1",
        {
            "NCEFP": (91.14, 84.98, 73.55, 53.64, 43.82),
            "NCOC-F1": (90.13, 84.95, 75.74, 51.48, 41.93),
            "EFP": (83.77, 74.16, 64.61, 53.87, 31.82),
            "OC-F1": (78.33, 69.61, 60.71, 50.97, 32.57),
        },
        {"NCEFP": ("254", "5.8"), "NCOC-F1": ("181", "2.7"), "EFP": ("250", "5.7"), "OC-F1": ("177", "2.6")},
    ),
}

# Tables 4 and 5: seconds to train on the synthetic tasks, at 20,000 rows for F1 and 10,000 for Hamming loss.
SYNTHETIC_SECONDS = {"NCOC-F1": 11, "NCEFP": 67, "NCPLUG": 5, "NCOC-Ham": 5, "NCOC-Ham-IFN": 5, "CCMN": 30}
