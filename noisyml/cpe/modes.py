"""Keeping the caller's global PyTorch modes out of fitting and predicting."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def default_torch_modes() -> Iterator[None]:
    """Run a block, or a decorated function, as in a fresh process, and restore the caller's modes after it.

    Inside, gradients are on, ``autocast`` and ``inference_mode`` are off, and new tensors are float32 and on
    the CPU.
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
        yield
