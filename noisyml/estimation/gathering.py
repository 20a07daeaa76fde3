"""From the arguments of ``estimate_noise``, or of a learner, to checked ``Evidence``."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator

from noisyml._base.messages import Message, Phrase
from noisyml._base.types import Seed
from noisyml.cpe import CPELike, as_cpe
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.features import FeaturesLike
from noisyml.cpe.devices import DeviceLike, resolve_device
from noisyml.cpe.folds import FoldsLike
from noisyml.estimation.annotators.copies import without_copies
from noisyml.estimation.evidence import EarlierFit, Evidence
from noisyml.estimation.options import CLASSES, MEASURING_METHODS, Options
from noisyml.labels import (
    Labels,
    as_labels,
    as_verified,
    check_rows,
    check_weights,
    labels_with_proba,
    name_some,
    warn_rare_tags,
)
from noisyml.labels.classes import (
    ClassesLike,
    ClassLabels,
    as_classes,
    with_class_proba,
    with_verified_classes,
)
from noisyml.labels.opinions import OpinionsLike, as_opinions
from noisyml.labels.plan import Sampling, as_sampling
from noisyml.labels.votes import Votes


def gather_evidence(
    X: FeaturesLike | None,
    Y: ClassesLike,
    options: Options,
    *,
    cpe: CPELike,
    proba: Any = None,
    Y_verified: ClassesLike | None,
    verified_sampling: Sampling | ArrayLike,
    sample_weight: ArrayLike | None,
    cv: FoldsLike,
    row_groups: ArrayLike | None,
    device: DeviceLike,
    random_state: Seed,
    opinions: OpinionsLike | None = None,
    for_training: bool = False,
) -> Evidence:
    """The arguments are those of ``estimate_noise``. ``for_training``, X is kept even beside ``proba``."""
    sampling, votes, classes = as_sampling(verified_sampling), None, None
    earlier = proba if isinstance(proba, EarlierFit) else None
    if earlier is not None:
        proba = None
    distinct = without_copies(Y) if isinstance(Y, Votes) else None  # the given labels stay those of all votes
    if options.model == CLASSES:
        classes, verified, supplied = _read_classes(Y, Y_verified, proba)
        labels, fits_features = classes.to_labels(), X is not None and options.method != "verified"
        if distinct is not None and distinct is not Y:
            classes = as_classes(distinct).with_classes(classes.classes)
    else:
        votes, Y = distinct, Y.majority() if isinstance(Y, Votes) else Y
        labels, supplied = (as_labels(Y), None) if proba is None else labels_with_proba(Y, proba)
        verified = None if Y_verified is None else as_verified(Y_verified, labels)
        fits_features = X is not None or (options.method != "verified" and votes is None)
    if earlier is not None:
        earlier = replace(earlier, proba=earlier.over(labels.tags))
        supplied = earlier.proba if X is None or earlier.was_supplied else None
    weights, data, tested_on = check_weights(sample_weight, labels.shape[0]), None, None
    if classes is not None and isinstance(cv, BaseCrossValidator):  # a stratified one needs one column
        cv = cv.split(np.empty((classes.n_rows, 0)), classes.given, row_groups)
    training_set = partial(
        TrainingSet,
        X,
        labels,
        sample_weight=weights,
        cv=cv,
        row_groups=row_groups,
        device=device,
        random_state=random_state,
    )
    if for_training or (fits_features and supplied is None):
        tested_on = data = training_set()
    elif X is not None:
        check_rows(X, labels)
        if fits_features:
            with suppress(ValueError, TypeError):  # beside probabilities, X may be anything, such as texts
                tested_on = training_set()
    if classes is None:
        warn_rare_tags(labels)
    elif weights is not None and not weights[classes.rows].any():
        raise ValueError("Every row that has a class has a sample_weight of 0.")
    return Evidence(
        labels=labels,
        votes=votes,
        classes=classes,
        verified=verified,
        opinions=as_opinions(opinions, labels, classes is not None),
        stated_sampling=sampling,
        measures=options.method in MEASURING_METHODS,
        data=data,
        tested_on=tested_on,
        cpe=as_cpe(cpe),
        supplied=supplied,
        weights=weights,
        earlier=earlier,
        device=resolve_device(device) if data is None else data.device,
    )


def _read_classes(
    y: ClassesLike, Y_verified: ClassesLike | None, proba: ArrayLike | None
) -> tuple[ClassLabels, Labels | None, NDArray[np.float32] | None]:
    """The given classes, the verified ones and the probabilities, all over the same classes."""
    given, supplied = (as_classes(y), None) if proba is None else with_class_proba(as_classes(y), proba)
    if len(given.votes) == 0:
        raise ValueError("No row of y has a class: all are None, NaN or empty.")
    labels, verified = with_verified_classes(given, Y_verified)
    if labels.shape[1] < 2:
        only = f" has only one class, {name_some(labels.classes)}. At least two classes are needed."
        raise ValueError(Message(Phrase("y", "The data"), only))
    if supplied is not None and given.shape != labels.shape:
        by_class = pd.DataFrame(supplied, columns=given.classes)
        supplied = by_class.reindex(columns=labels.classes, fill_value=0).to_numpy(np.float32)
    return labels, None if Y_verified is None else labels.one_hot(verified), supplied
