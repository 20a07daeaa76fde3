"""Tensors and networks from a file. Only a file that holds some imports this, and so torch."""

import copy
from typing import Any

import torch
from torch import nn

LAYERS: dict[str, Any] = {layer.__name__: layer for layer in (nn.ReLU, nn.Identity, nn.Flatten)}


def build_network(stored: dict[str, Any], value: Any, module: Any) -> Any:
    """What ``stored`` describes, from its decoded ``value``. ``module`` is the one passed to ``load``."""
    if stored["kind"] in ("own module", "own weights") and module is None:
        raise ValueError(
            "This model was trained with your own network, of which the file holds only the weights. "
            "Pass a network of the same architecture: load(path, module=...)."
        )
    builders: dict[str, Any] = {
        "tensor": lambda: torch.tensor(value),
        "own module": lambda: module,
        "own weights": lambda: _restored(module, value, stored["outputs"]),
        "Sequential": lambda: nn.Sequential(*value).eval(),
        "Linear": lambda: _linear(*value),
        "Dropout": lambda: nn.Dropout(value),
        "layer": lambda: LAYERS[value](),
    }
    return builders[stored["kind"]]()


def _restored(module: Any, state: dict[str, torch.Tensor], n_outputs: int) -> nn.Module:
    network = copy.deepcopy(module) if isinstance(module, nn.Module) else module(n_outputs)
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise ValueError(f"The saved weights do not fit the module that was passed: {error}") from None
    return network.cpu().float().eval()


def _linear(weight: torch.Tensor, bias: torch.Tensor | None) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], bias=bias is not None, device="meta")
    layer.load_state_dict({"weight": weight} | ({} if bias is None else {"bias": bias}), assign=True)
    return layer
