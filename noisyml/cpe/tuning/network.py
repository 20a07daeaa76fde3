"""A pretrained encoder with a linear head, and the model that keeps its trained weights."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray
from torch import Tensor, nn

from noisyml._base.messages import Option, Phrase, refusal
from noisyml.cpe.base import Model
from noisyml.cpe.data.features import Features
from noisyml.cpe.data.inputs import RawInputs
from noisyml.cpe.devices import default_torch_modes, to_tensor

READING_BATCH = 64  # rows, when nothing is trained


def half_type(device: torch.device) -> torch.dtype | None:
    """The type in which a GPU runs the network. Older ones lack bfloat16."""
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def inputs_of(features: Features) -> tuple[RawInputs, ...]:
    if not features.inputs:
        raise refusal(
            Option("cpe", "fine-tune"),
            " trains a pretrained encoder, and so needs the texts or pictures themselves. ",
            Phrase(
                "Make X with Featurizer(encoder=..., fine_tune=True).", "Name the encoder or the pictures."
            ),
        )
    return features.inputs


def own_share(rows: NDArray[np.intp], features: Features) -> NDArray[np.intp]:
    """The part of these rows that falls to this process."""
    return rows[dist.get_rank() :: dist.get_world_size()] if features.distributed else rows


class Tuned(nn.Module):
    """From rows of the inputs to logits. The head starts flat, so that no early step jolts the encoder."""

    def __init__(self, features: Features, position: int, base: Tensor) -> None:
        super().__init__()
        self.features, self.inputs = features, inputs_of(features)[position]
        self.encoder = self.inputs.network().to(features.device).eval()
        with torch.no_grad():
            width = self.inputs.vectors(self.encoder, np.zeros(1, dtype=np.intp)).shape[1]
        self.weight = nn.Parameter(base.new_zeros(len(base), width))
        self.bias = nn.Parameter(base.clone())

    def forward(self, rows: NDArray[np.intp]) -> Tensor:
        with self._mixed_precision():
            vectors = self.inputs.vectors(self.encoder, rows)
        return nn.functional.linear(vectors.float(), self.weight, self.bias)

    def _mixed_precision(self) -> AbstractContextManager[object]:
        half = half_type(self.features.device)
        return torch.autocast(self.features.device.type, half, enabled=half is not None)

    def trained_parameters(self) -> dict[str, nn.Parameter]:
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}

    def start_training(self) -> None:
        """Batch normalisation keeps its pretrained statistics, which small batches would only blur."""
        for module in self.modules():
            module.training = not hasattr(module, "running_mean")

    @torch.no_grad()
    def logits(self, rows: NDArray[np.intp]) -> Tensor:
        """All rows × logits, with 0 outside ``rows``. The processes share the work."""
        self.eval()
        logits = self.bias.new_zeros(self.features.shape[0], len(self.bias))
        rows = own_share(rows[np.argsort(self.inputs.sizes[rows], kind="stable")], self.features)
        for start in range(0, len(rows), READING_BATCH):
            batch = rows[start : start + READING_BATCH]
            logits[to_tensor(batch, logits.device)] = self(batch)
        return self.features.sum_over_processes(logits)


@dataclass(frozen=True, eq=False)
class TunedModel(Model):
    """The trained ``weights`` of the network for the inputs at this ``position``, by name."""

    position: int
    weights: dict[str, NDArray[np.float32]]

    @default_torch_modes()
    def outputs(self, features: Features) -> Tensor:
        network = Tuned(features, self.position, to_tensor(self.weights["bias"], features.device))
        parameters = network.trained_parameters()
        shapes = [
            {name: tuple(each.shape) for name, each in own.items()} for own in (parameters, self.weights)
        ]
        if shapes[0] != shapes[1]:
            raise ValueError(
                f"The fine-tuned weights do not fit the {network.inputs.name}. Fit the model again."
            )
        with torch.no_grad():
            for name, parameter in parameters.items():
                parameter.copy_(to_tensor(self.weights[name], features.device))
        return network.logits(np.arange(features.shape[0]))
