"""Keeps the results of the costly steps by their inputs, since a switch leaves most of them as they were."""

import copy
import dataclasses
import hashlib
from contextlib import ExitStack
from functools import partial, wraps

import numpy as np
import torch
from scipy import sparse

from benchmarks.stages.patching import replaced
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.features import Features

# Each step, and what the targets of the switches that can change its result contain.
STEPS = {
    "cpe.folds.assign_folds": (),
    "cpe.base.TrainingSet.design": (),
    "cpe.linear.model.LinearCPE.train": (),
    "cpe.linear.model.LinearCPE.cross_fit": (),
    "estimation.anchors.likelihood._integrate": ("LARGEST_BEND",),
    "estimation.anchors.pooling.pooled_posterior": ("pooling",),
    "_stats.regression.fit_regression": (),
    "estimation.annotators.fit.fit_parameters": ("annotators.fit", "guessed_rows"),
    "estimation.classes.model.ClassModel.fitted": ("classes.model", "classes.rows", "evidence"),
    "correction.calibration.recalibration.recalibrate": ("recalibration",),
}


class Reuse:
    """``targets`` are those of the switches that are off at present."""

    def __init__(self):
        self.results, self.targets = {}, []

    def installed(self):
        stack = ExitStack()
        for step in STEPS:
            stack.enter_context(replaced(step, partial(self._keeping, step)))
        return stack

    def _keeping(self, step, function):
        @wraps(function)
        def kept(*arguments):
            switched = [target for target in self.targets if any(part in target for part in STEPS[step])]
            key = hashlib.sha1(b"".join(_as_bytes([step, switched, arguments]))).digest()
            if key not in self.results:
                self.results[key] = function(*arguments)
            result = self.results[key]
            return result.clone() if torch.is_tensor(result) else copy.copy(result)

        return kept


def _as_bytes(value):
    if isinstance(value, TrainingSet):
        value = [value.features, value.folds, value.weights, value.seed]
    elif isinstance(value, Features):
        value = value.fingerprints
    elif sparse.issparse(value):
        value = [value.data, value.indices, value.indptr]
    elif torch.is_tensor(value):
        value = value.detach().numpy()
    elif dataclasses.is_dataclass(value):
        value = [type(value).__name__, *(getattr(value, field.name) for field in dataclasses.fields(value))]
    elif isinstance(value, dict):
        value = list(value.items())
    elif hasattr(value, "__dict__"):
        value = [type(value).__name__, *vars(value).items()]
    if isinstance(value, list | tuple):
        for part in value:
            yield from _as_bytes(part)
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield from (repr(value.shape).encode(), value.tobytes(order="A"))
    else:
        yield repr(value).encode()
