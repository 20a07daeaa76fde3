"""Feeding rows to a network."""

from collections.abc import Iterator

import scipy.sparse as sp
import torch
from torch import Tensor, nn

from noisyml.cpe.data.features import Chunk, Features
from noisyml.cpe.data.scaling import Scaling
from noisyml.cpe.devices import to_tensor

EVALUATION_CELLS = 2**20  # input values in one batch when nothing is trained
# Input values that are gathered, sent and scaled together. Each copy to a GPU makes the host wait for it, so
# one copy serves many steps.
PREPARED_CELLS = {"cpu": 2**18, "cuda": 2**25}


def batches(
    features: Features,
    scaling: Scaling | None,
    size: int,
    chosen: Tensor | None = None,
    shuffle: bool = False,
) -> Iterator[tuple[Tensor, Tensor]]:
    """(row numbers, dense float32 rows) for this process's ``chosen`` rows, at most ``size`` at a time.

    Rows in memory are shuffled as a whole, and streamed rows within each part that is read.
    """
    at_once = max(1, PREPARED_CELLS[features.device.type] // (size * torch.Size(features.shape[1:]).numel()))
    for first, part in features.parts():
        rows = torch.arange(part.shape[0], device=features.device)
        if chosen is not None:
            rows = rows[chosen[first : first + len(rows)]]
        if shuffle:
            rows = rows[torch.randperm(len(rows)).to(rows.device)]
        # Even batches: batch normalisation fails on a last batch of one row.
        pieces = rows.tensor_split(-(-len(rows) // size)) if len(rows) else ()
        for start in range(0, len(pieces), at_once):
            ahead = pieces[start : start + at_once]
            values = _dense(part, torch.cat(ahead), scaling).split([len(batch) for batch in ahead])
            yield from zip((first + batch for batch in ahead), values, strict=True)


def _dense(part: Chunk, rows: Tensor, scaling: Scaling | None) -> Tensor:
    values = part[rows if isinstance(part, Tensor) else rows.cpu().numpy()]
    values = to_tensor(values.toarray() if sp.issparse(values) else values, rows.device)
    return values.float() if scaling is None else scaling.apply(values)


@torch.no_grad()
def evaluate(
    network: nn.Module, features: Features, scaling: Scaling | None, width: int, chosen: Tensor | None = None
) -> Tensor:
    """Rows × ``width``: the network's outputs, and zeros for the rows not ``chosen``."""
    network.eval()
    outputs = torch.zeros(features.shape[0], width, device=features.device)
    size = min(max(EVALUATION_CELLS // torch.Size(features.shape[1:]).numel(), 64), 8192)
    for rows, values in batches(features, scaling, size, chosen):
        outputs[rows] = network(values)
    return features.sum_over_processes(outputs)
