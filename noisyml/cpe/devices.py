"""Choosing a device, moving arrays to it, and keeping the caller's global PyTorch modes out of the work."""

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from noisyml._base.messages import Option, Phrase, refusal
from noisyml._base.pytorch import Device, DType, Tensor, torch

DeviceLike: TypeAlias = str | Device


def resolve_device(device: DeviceLike) -> Device:
    """The device for ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        resolved = torch.device(device)
    except (RuntimeError, TypeError):
        resolved = None
    if resolved is None or resolved.type not in ("cpu", "cuda"):
        raise refusal(
            Phrase("device", Option("device")), f" must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}."
        )
    if resolved.type == "cuda" and (resolved.index or 0) >= torch.cuda.device_count():
        raise refusal(
            Option("device", str(device)),
            f" was asked for, but PyTorch sees {torch.cuda.device_count()} CUDA GPUs. Use ",
            Option("device", "auto"),
            " or 'cpu'.",
        )
    return resolved


def free_memory(device: Device) -> int:
    """The bytes of a GPU that no other program holds, with those that PyTorch only keeps at hand."""
    at_hand = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + at_hand


def to_tensor(array: ArrayLike | Tensor, device: Device, dtype: DType | None = None) -> Tensor:
    """``array`` on ``device``. It may share the array's memory, so it must not be written to."""
    if not isinstance(array, Tensor):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            array = torch.from_numpy(np.ascontiguousarray(array))
    return array.to(device).to(dtype or array.dtype)


@contextmanager
def default_torch_modes() -> Iterator[None]:
    """Run a block, or a decorated function, as in a fresh process, and restore the caller's modes after it.

    Inside, gradients are on, ``autocast`` and ``inference_mode`` are off, and new tensors are float32 and on
    the CPU. Running out of memory is a MemoryError, also on a GPU.
    """
    with ExitStack() as modes:
        modes.enter_context(torch.inference_mode(False))
        modes.enter_context(torch.enable_grad())
        for device_type in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device_type):
                modes.enter_context(torch.autocast(device_type, enabled=False))
        if torch.empty(0).device.type != "cpu":  # only where needed: this mode slows every torch call
            modes.enter_context(torch.device("cpu"))
        if torch.get_default_dtype() != torch.float32:  # only where needed: all threads share this setting
            modes.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float32)
        try:
            yield
        except RuntimeError as error:
            if not re.search("can't allocate memory|out of memory|bad_alloc", str(error)):
                raise
            raise MemoryError(str(error)) from None


@contextmanager
def seeded(seed: int, device: Device) -> Iterator[None]:
    """Seed PyTorch inside the block, and give the caller's random state back after it."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield
