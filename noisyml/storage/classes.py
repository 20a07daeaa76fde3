"""The classes that a file may hold. A name in a file is only ever looked up here, never imported."""

from importlib import import_module

from noisyml._base.state import Storable, declared_class

# An instance is stored under its class's name, so a class may move, but a new name needs a migration.
LISTED = {
    "noisyml._stats.intervals": ("Measurement",),
    "noisyml.comparison.controls": ("CandidatesOnly", "VerifiedOnly"),
    "noisyml.correction.automatic": ("NoisyClassifier",),
    "noisyml.correction.calibration.recalibrated": ("PosteriorCoding", "RecalibratedPlugInCoding"),
    "noisyml.correction.calibration.thresholds": ("Thresholds",),
    "noisyml.correction.ccmn": ("CCMN", "UnbiasedCoding"),
    "noisyml.correction.coding": ("LeastExpectedLoss",),
    "noisyml.correction.forward": ("ForwardClassifier",),
    "noisyml.correction.likelihood": ("ForwardCoding",),
    "noisyml.correction.multiclass": ("NoisyMulticlassClassifier",),
    "noisyml.correction.ncefp": ("NCEFP", "SizeCoding"),
    "noisyml.correction.ncoc": ("NCOC", "OutputCoding"),
    "noisyml.correction.ncplug": ("NCPLUG", "PlugInCoding"),
    "noisyml.cpe.data.scaling": ("Scaling",),
    "noisyml.cpe.linear.model": ("LinearCPE", "LinearModel"),
    "noisyml.cpe.neural.networks": ("MLP", "NetworkCPE", "NetworkModel"),
    "noisyml.cpe.stack.model": ("AutoCPE", "Part", "StackedModel"),
    "noisyml.cpe.stack.views": ("Columns", "Waves"),
    "noisyml.cpe.trees.boosting": ("Forest",),
    "noisyml.cpe.trees.model": ("TreesCPE", "TreesModel"),
    "noisyml.cpe.tuning.model": ("FineTuneCPE",),
    "noisyml.cpe.tuning.network": ("TunedModel",),
    "noisyml.estimation.rates.anchor_curve": ("AnchorCurve",),
    "noisyml.estimation.annotators.analysis": ("VoteAnalysis",),
    "noisyml.estimation.classes.bounds": ("ClassCounts",),
    "noisyml.estimation.classes.estimate": ("ClassEstimate",),
    "noisyml.estimation.rates.mix_ups": ("MixUp",),
    "noisyml.estimation.rates.rate": ("Rate",),
    "noisyml.estimation.tags.estimate": ("NoiseEstimate",),
    "noisyml.estimation.tags.stacking": ("Stack",),
    "noisyml.estimation.witness.record": ("Witness",),
    "noisyml.evaluation.overlap": ("TrainedRows",),
    "noisyml.features.featurizer": ("Featurizer",),
    "noisyml.labels.classes": ("ClassLabels",),
    "noisyml.labels.core": ("Labels",),
    "noisyml.labels.plan": ("Inclusion", "ReviewPlan"),
    "noisyml.losses.f1": ("F1",),
    "noisyml.losses.hamming": ("Hamming",),
    "noisyml.losses.listed": ("LowRankLoss", "MatrixLoss", "WrongClass"),
    "noisyml.noise.ccn": ("CCN",),
    "noisyml.noise.groups": ("GroupNoise", "STSN"),
    "noisyml.noise.ifn": ("IFN",),
    "noisyml.partial.fpml": ("FPML",),
    "noisyml.partial.natal": ("NATAL",),
    "noisyml.partial.parvls": ("PARVLS", "Tournament"),
    "noisyml.partial.pase": ("PASE",),
    "noisyml.partial.pmlmd": ("PMLMD",),
    "noisyml.partial.upml": ("UPML",),
    "noisyml.storage.migrations": ("Format1Featurizer", "Format2Featurizer"),
    "sklearn.model_selection": (
        "GroupKFold",
        "KFold",
        "LeaveOneGroupOut",
        "PredefinedSplit",
        "StratifiedKFold",
    ),
    "sklearn.pipeline": ("Pipeline",),
}
_MODULES = {name: module for module, names in LISTED.items() for name in names}


def class_named(name: str) -> type | None:
    """The listed class, or the user's own if it is defined already."""
    return getattr(import_module(_MODULES[name]), name) if name in _MODULES else declared_class(name)


def name_of(cls: type) -> str | None:
    """What a file calls ``cls``, or None if it cannot be stored."""
    if issubclass(cls, Storable) and "stored_name" in vars(cls):
        return cls.stored_name
    return cls.__name__ if class_named(cls.__name__) is cls else None
