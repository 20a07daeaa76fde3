"""PyTorch, imported at its first use. Loading a linear or tree model and predicting never needs it.

A module that a saved model may load takes ``torch`` and its types from here, and uses ``torch`` only inside
functions. Modules that define networks import it as usual, and are themselves imported on demand.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["DType", "Device", "Module", "Tensor", "torch"]


class _Deferred:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # doctest and others ask every global for __wrapped__
            raise AttributeError(name)
        return getattr(import_module("torch"), name)


class _StandIn(type):
    """For annotations and ``isinstance``: until PyTorch is imported, nothing can be one of its objects."""

    def __instancecheck__(cls, value: object) -> bool:
        module = sys.modules.get(cls.__module__)
        return module is not None and isinstance(value, getattr(module, cls.__name__, ()))


if TYPE_CHECKING:
    import torch
    from torch import Tensor
    from torch import device as Device
    from torch import dtype as DType
    from torch.nn import Module
else:
    torch = _Deferred()
    Tensor, Device, DType = (
        _StandIn(name, (), {"__module__": "torch"}) for name in ("Tensor", "device", "dtype")
    )
    Module = _StandIn("Module", (), {"__module__": "torch.nn"})
