"""What fine-tuning keeps on disk, so that a run that was interrupted goes on where it was."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import torch
import torch.distributed as dist
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from noisyml._base.folders import all_or_none
from noisyml._base.messages import note
from noisyml.cpe.data.features import Features


def checksum_of(tensors: Iterable[Tensor], start: bytes = b"") -> bytes:
    digest = hashlib.sha256(start)
    for tensor in tensors:
        digest.update(
            str(tuple(tensor.shape)).encode() + tensor.detach().cpu().contiguous().numpy().tobytes()
        )
    return digest.digest()


class Checkpoint:
    """One file of tensors, with their checksum. Of several processes, only the first touches it."""

    def __init__(self, path: Path, features: Features) -> None:
        self.path, self._features = path, features
        self._is_mine = not features.distributed or dist.get_rank() == 0

    @torch.no_grad()
    def restore(self, tensors: Sequence[Tensor]) -> bool:
        """Fill the ``tensors`` from the file, in every process; unless it is missing or damaged."""
        stored = self._read(len(tensors)) if self._is_mine else None
        is_there = torch.tensor(int(stored is not None), device=self._features.device)
        if not self._features.from_first_process(is_there):
            return False
        for at, tensor in enumerate(tensors):
            own = tensor.detach() if stored is None else stored[at]
            tensor.copy_(self._features.from_first_process(own.to(self._features.device)))
        return True

    def write(self, tensors: Sequence[Tensor]) -> None:
        if not self._is_mine:
            return
        stored = {str(at): tensor.detach().cpu().contiguous() for at, tensor in enumerate(tensors)}
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with all_or_none(self.path.parent) as drafts:
                checksum = torch.tensor(list(checksum_of(stored.values())))
                save_file(stored | {"checksum": checksum}, drafts / self.path.name)
        except (OSError, SafetensorError) as error:
            self._is_mine = False
            note(
                f"Fine-tuning cannot write to {self.path.parent} ({error}), so it could not resume after an "
                "interruption. Set NOISYML_CACHE to another folder."
            )

    def remove(self) -> None:
        if self._is_mine:
            self.path.unlink(missing_ok=True)

    def _read(self, n_tensors: int) -> list[Tensor] | None:
        with suppress(OSError, SafetensorError, KeyError):
            stored = load_file(self.path)
            tensors = [stored[str(at)] for at in range(n_tensors)]
            if bytes(stored["checksum"].tolist()) == checksum_of(tensors):
                return tensors
        return None
