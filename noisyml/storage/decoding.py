"""Objects from JSON and arrays. Only listed or declared classes are ever built from a file."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from noisyml._base.messages import note
from noisyml._base.state import Storable
from noisyml.cpe.devices import resolve_device
from noisyml.storage.classes import class_named
from noisyml.storage.container import FORMAT_VERSION
from noisyml.storage.migrations import Stored, migrate


@dataclasses.dataclass(frozen=True)
class Decoder:
    """Rebuilds what ``Encoder`` wrote into a file of this format ``version``, with this ``metadata``."""

    arrays: dict[str, np.ndarray]
    version: int = FORMAT_VERSION
    metadata: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    module: Any = None  # the user's own network, or its builder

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
            "index": lambda: pd.Index(value, name=self.value(stored["name"])),
            "series": lambda: pd.Series(*value),
            "frame": lambda: pd.DataFrame(*value),
            "seed": lambda: value,
            "device": lambda: value,
            "instance": lambda: self._instance(value, stored),
        }
        if stored["kind"] in builders:
            return builders[stored["kind"]]()
        from noisyml.storage.networks import build_network

        return build_network(stored, value, self.module)

    def _instance(self, name: str, stored: dict[str, Any]) -> Any:
        arguments, attributes = (
            {k: self.value(v) for k, v in stored[part].items()} for part in ("arguments", "attributes")
        )
        migrated = migrate(Stored(name, arguments, attributes, self.metadata), self.version)
        return _build(migrated) if isinstance(migrated, Stored) else migrated


def _build(stored: Stored) -> Any:
    known: Any = class_named(stored.name)
    if known is None:
        remedy = "Import the module that defines it first" if "." in stored.name else "Upgrade noisyml"
        raise ValueError(
            f"The model holds an object of the class {stored.name!r}, which is not defined here. {remedy}."
        )
    has_arguments = issubclass(known, BaseEstimator) or dataclasses.is_dataclass(known)
    instance = known(**stored.arguments) if has_arguments else object.__new__(known)
    vars(instance).update(stored.attributes)
    if isinstance(instance, Storable) and hasattr(instance, "predict") and "device" in stored.arguments:
        vars(instance)["device"] = _device_here(stored.arguments["device"])
    return instance


def _device_here(device: Any) -> Any:
    if device in ("auto", "cpu"):
        return device
    try:
        resolve_device(device)
    except ValueError:
        note(f"The model's device {device!r} is not here; using 'auto'.")
        return "auto"
    return device
