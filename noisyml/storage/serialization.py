"""Models as JSON and arrays, and back. Only declared or listed classes are ever built from a file.

A value is a JSON scalar, a list, or an object with one ``kind``. An instance is stored under its class's
name with its attributes, so renaming either needs a new format version and a migration.
"""

import copy
import dataclasses
import math
import pkgutil
import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn import model_selection
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted
from torch import nn

from noisyml import cpe
from noisyml._base.seeds import as_generator
from noisyml._base.state import Storable, declared_class, stored_name_of
from noisyml.correction.base import TagClassifier
from noisyml.correction.multiclass import NoisyMulticlassClassifier
from noisyml.cpe.data.scaling import Scaling
from noisyml.cpe.devices import resolve_device
from noisyml.cpe.linear.model import LinearModel
from noisyml.cpe.neural.networks import NetworkModel
from noisyml.estimation.estimate import NoiseEstimate, Rate
from noisyml.estimation.intervals import AnchorCurve
from noisyml.features.featurizer import Featurizer
from noisyml.labels import Labels
from noisyml.partial.parvls import Tournament

# The classes that can be saved without inheriting Storable.
_LISTED: dict[str, type] = {
    known.__name__: known
    for known in (
        *(cpe.LinearCPE, cpe.MLP, cpe.NetworkCPE, LinearModel, NetworkModel, Scaling, Tournament),
        *(NoiseEstimate, Rate, AnchorCurve, Labels, Featurizer, Pipeline),
        *(model_selection.KFold, model_selection.GroupKFold, model_selection.StratifiedKFold),
        *(model_selection.PredefinedSplit, model_selection.LeaveOneGroupOut),
    )
}
_LAYERS: dict[str, Any] = {layer.__name__: layer for layer in (nn.ReLU, nn.Identity, nn.Flatten)}


class Encoder:
    """Turns a model into JSON, and collects its ``arrays``."""

    def __init__(self) -> None:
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
            value = value.detach().cpu()
            return {
                "kind": "tensor",
                "value": self.value((value.float() if value.is_floating_point() else value).numpy()),
            }
        if isinstance(value, pd.Index):
            plain = value.inferred_type in ("integer", "floating", "string", "datetime64") and not hasattr(
                value.dtype, "tz"
            )
            tuples = isinstance(value, pd.MultiIndex) and all(np.isscalar(part) for part in value[0])
            names = value.to_numpy() if plain or tuples else value.map(str).to_numpy()
            return {"kind": "index", "value": self.value(names), "name": self.value(value.name)}
        if isinstance(value, pd.Series | pd.DataFrame):
            axes = self.value([value.to_numpy(), *value.axes])
            return {"kind": "series" if value.ndim == 1 else "frame", "value": axes}
        if isinstance(value, np.random.RandomState | np.random.Generator):  # kept as a seed drawn from it
            return {"kind": "seed", "value": int(as_generator(copy.deepcopy(value)).integers(2**31))}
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
        return {"kind": "layer", "value": type(value).__name__} if type(value) in _LAYERS.values() else None

    def _instance(self, value: Any) -> Any:
        cls = type(value)
        name = cls.__name__ if cls in _LISTED.values() else stored_name_of(cls)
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


class Decoder:
    """Rebuilds what ``Encoder`` wrote; ``module`` is the user's own network, or its builder."""

    def __init__(self, arrays: dict[str, np.ndarray], module: Any) -> None:
        self.arrays, self.module = arrays, module

    def value(self, stored: Any) -> Any:
        if not isinstance(stored, dict):
            return [self.value(item) for item in stored] if isinstance(stored, list) else stored
        value = self.value(stored.get("value"))
        builders: dict[str, Any] = {
            "float": lambda: float(value),
            "tuple": lambda: tuple(value),
            "dict": lambda: dict(value),
            "array": lambda: self.arrays[value],
            "times": lambda: value.view(np.dtype(stored["type"]) if stored["type"][1] == "M" else None),
            "objects": lambda: np.fromiter(value, dtype=object).reshape(stored["shape"]),
            "tensor": lambda: torch.tensor(value),
            "index": lambda: pd.Index(value, name=self.value(stored["name"])),
            "series": lambda: pd.Series(*value),
            "frame": lambda: pd.DataFrame(*value),
            "seed": lambda: value,
            "device": lambda: value,
            "own module": self._supplied,
            "own weights": lambda: self._restore(value, stored["outputs"]),
            "Sequential": lambda: nn.Sequential(*value).eval(),
            "Linear": lambda: _linear(*value),
            "Dropout": lambda: nn.Dropout(value),
            "layer": lambda: _LAYERS[value](),
            "instance": lambda: self._instance(_class_named(value), stored),
        }
        return builders[stored["kind"]]()

    def _instance(self, known: Any, stored: dict[str, Any]) -> Any:
        arguments, attributes = (
            {k: self.value(v) for k, v in stored[part].items()} for part in ("arguments", "attributes")
        )
        built = issubclass(known, BaseEstimator) or dataclasses.is_dataclass(known)
        instance = known(**arguments) if built else object.__new__(known)
        vars(instance).update(attributes)
        if isinstance(instance, TagClassifier | NoisyMulticlassClassifier):
            try:
                resolve_device(instance.device)
            except ValueError:
                warnings.warn(
                    f"The model's device {instance.device!r} is not here; using 'auto'.", stacklevel=2
                )
                instance.device = "auto"
        return instance

    def _supplied(self) -> Any:
        if self.module is None:
            raise ValueError(
                "This model was trained with your own network, of which the file holds only the weights. "
                "Pass a network of the same architecture: load(path, module=...)."
            )
        return self.module

    def _restore(self, state: dict[str, torch.Tensor], n_outputs: int) -> nn.Module:
        module = self._supplied()
        network = copy.deepcopy(module) if isinstance(module, nn.Module) else module(n_outputs)
        try:
            network.load_state_dict(state)
        except RuntimeError as error:
            raise ValueError(f"The saved weights do not fit the module that was passed: {error}") from None
        return network.cpu().float().eval()


def _class_named(name: str) -> type:
    """The class that a file calls ``name``. The name is only ever looked up, never imported."""
    if name not in _LISTED and declared_class(name) is None and "." not in name:
        _define_own_classes()
    known = _LISTED.get(name) or declared_class(name)
    if known is None:
        remedy = "Import the module that defines it first" if "." in name else "Upgrade noisyml"
        raise ValueError(
            f"The model holds an object of the class {name!r}, which is not defined here. {remedy}."
        )
    return known


@cache
def _define_own_classes() -> None:
    """Import noisyml's modules, many of which load only on demand, so that their classes are declared."""
    for module in pkgutil.walk_packages([str(Path(__file__).parents[1])], "noisyml."):
        if module.name != "noisyml.__main__":
            with suppress(ImportError):  # it needs an optional library
                import_module(module.name)


def _linear(weight: torch.Tensor, bias: torch.Tensor | None) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], bias=bias is not None, device="meta")
    layer.load_state_dict({"weight": weight} | ({} if bias is None else {"bias": bias}), assign=True)
    return layer
