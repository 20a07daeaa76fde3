"""Objects as JSON and arrays.

A value is a JSON scalar, a list, or an object with one ``kind``. An instance is stored under its class's
name with its attributes, so renaming either needs a migration.
"""

import copy
import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted
from torch import nn

from noisyml import cpe
from noisyml._base.seeds import draw_seed
from noisyml._base.state import Storable
from noisyml.correction.base import Learner
from noisyml.storage.classes import name_of
from noisyml.storage.networks import LAYERS


class Encoder:
    """Turns a model into JSON, and collects its ``arrays``."""

    def __init__(self, keeps_rows: bool = True) -> None:
        self._keeps_rows = keeps_rows
        self.arrays: dict[str, np.ndarray] = {}
        self._own_network: Any = None  # the user's module or function, and the copy that was trained
        self._own_model: Any = None

    def model(self, model: Any) -> Any:
        last = model.steps[-1][1] if isinstance(model, Pipeline) else model
        if not (isinstance(last, Storable) and hasattr(last, "predict")):
            raise ValueError(
                f"Cannot save a {type(last).__name__}: save takes a learner that declares its state, or a "
                "Pipeline of a Featurizer and one. Other objects would need pickle."
            )
        check_is_fitted(last)
        chosen = getattr(last, "cpe", None)
        if isinstance(chosen, nn.Module | cpe.NetworkCPE):
            self._own_network = chosen if isinstance(chosen, nn.Module) else chosen.module
            self._own_model = getattr(last, "model_", None)
        return self.value(model)

    def value(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, Path):
            value = str(value)
        if isinstance(value, float) and not math.isfinite(value):
            return {"kind": "float", "value": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, tuple | range):
            return {"kind": "tuple", "value": self.value(list(value))}
        if isinstance(value, dict):
            return {"kind": "dict", "value": self.value([list(pair) for pair in value.items()])}
        return self._container(value) or self._network(value) or self._instance(value)

    def _container(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            self.arrays[name := str(len(self.arrays))] = np.array(value, order="C")
            return {"kind": "array", "value": name}
        if isinstance(value, np.ndarray) and value.dtype.kind == "M":
            return {"kind": "times", "value": self.value(value.view(np.int64)), "type": value.dtype.str}
        if isinstance(value, np.ndarray):
            return {"kind": "objects", "value": self.value(value.ravel().tolist()), "shape": value.shape}
        if isinstance(value, torch.Tensor):
            tensor = (value.float() if value.is_floating_point() else value).detach().cpu()
            return {"kind": "tensor", "value": self.value(tensor.numpy())}
        if isinstance(value, pd.Index):
            plain = value.inferred_type in ("integer", "floating", "string", "datetime64")
            plain &= not hasattr(value.dtype, "tz")
            tuples = isinstance(value, pd.MultiIndex) and all(np.isscalar(part) for part in value[0])
            names = value.to_numpy() if plain or tuples else value.map(str).to_numpy()
            return {"kind": "index", "value": self.value(names), "name": self.value(value.name)}
        if isinstance(value, pd.Series | pd.DataFrame):
            axes = self.value([value.to_numpy(), *value.axes])
            return {"kind": "series" if value.ndim == 1 else "frame", "value": axes}
        if isinstance(value, np.random.RandomState | np.random.Generator):  # kept as a seed drawn from it
            return {"kind": "seed", "value": draw_seed(copy.deepcopy(value))}
        return {"kind": "device", "value": str(value)} if isinstance(value, torch.device) else None

    def _network(self, value: Any) -> Any:
        if value is self._own_network:
            return {"kind": "own module"}
        if self._own_model is not None and value is self._own_model.body:
            state = self.value(dict(value.state_dict()))
            return {"kind": "own weights", "value": state, "outputs": len(self._own_model.base)}
        if type(value) is nn.Sequential:
            return {"kind": "Sequential", "value": self.value(list(value))}
        if type(value) is nn.Linear:
            return {"kind": "Linear", "value": self.value([value.weight, value.bias])}
        if type(value) is nn.Dropout:
            return {"kind": "Dropout", "value": value.p}
        return {"kind": "layer", "value": type(value).__name__} if type(value) in LAYERS.values() else None

    def _instance(self, value: Any) -> Any:
        if isinstance(value, Learner) and not self._keeps_rows:
            value = value.without_rows()
        cls = type(value)
        name = name_of(cls)
        if name is None:
            raise ValueError(
                f"Cannot save this model: it holds a {cls.__name__}, which only pickle could restore. "
                "A class of your own can be saved once it inherits noisyml.storage.Storable and sets "
                "stored_name."
            )
        arguments, attributes = {}, vars(value)
        if isinstance(value, BaseEstimator):
            arguments = value.get_params(deep=False)
            attributes = {
                key: item for key, item in attributes.items() if key.endswith("_") and key[0] != "_"
            }
        elif dataclasses.is_dataclass(value):
            attributes = {}
            for field in dataclasses.fields(value):
                (arguments if field.init else attributes)[field.name] = getattr(value, field.name)
        declared = getattr(value, "stored_attributes", ())
        attributes = attributes | {key: item for key, item in vars(value).items() if key in declared}
        stored = [{key: self.value(item) for key, item in part.items()} for part in (arguments, attributes)]
        return {"kind": "instance", "value": name, "arguments": stored[0], "attributes": stored[1]}
