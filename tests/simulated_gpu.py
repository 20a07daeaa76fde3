"""A simulated CUDA device, so that the GPU path is tested without a GPU.

Inside ``with SimulatedGPU() as gpu``, tensors that are sent to "cuda" stay in the CPU's memory, but their
storage is marked, and they report that device. Every torch call is held to CUDA's rules on mixing devices,
and ``gpu.traffic`` counts what would cross the bus. It says nothing of CUDA's kernels, rounding or speed.
"""

from collections import Counter
from contextlib import ExitStack, nullcontext
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)
READS_A_VALUE = {"item", "tolist", "equal", "allclose", "__bool__", "__int__", "__float__", "__index__"}
SHAPE_DEPENDS_ON_VALUES = {"nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount"}
SHAPE_OF_ANOTHER = {"view_as", "expand_as", "reshape_as", "_has_compatible_shallow_copy_type"}
UNCHECKED = {"device", "_parse_to", "backward", "__repr__", "__format__"}


class WrongDevice(AssertionError):
    """Not a RuntimeError or TypeError, as on a GPU, so that no ``except`` in the product can hide it."""


class SimulatedGPU(TorchFunctionMode):
    """``traffic`` counts "uploads" and "downloads" of tensors, and the host's "waits" for a value."""

    def __init__(self, memory=2**34):
        super().__init__()
        self.traffic, self.memory, self.n_calls = Counter(), memory, 0

    def __enter__(self):
        self._patches = ExitStack()
        replacements = {
            "device_count": lambda: 1,
            "mem_get_info": lambda device: (self.memory, 100 * self.memory),
            **dict.fromkeys(("memory_reserved", "memory_allocated"), lambda device: 0),
            "is_bf16_supported": lambda including_emulation=True: False,
            "device": lambda device: nullcontext(),
            "manual_seed": lambda seed: None,
            "get_rng_state": lambda device: None,
            "set_rng_state": lambda state, device: None,
        }
        self._patches.enter_context(patch.multiple(torch.cuda, **replacements))
        return super().__enter__()

    def __exit__(self, *error):
        self._patches.close()
        return super().__exit__(*error)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name in ("__get__", "__set__"):
            return self._attribute(function, *args)
        if name == "_parse_to" and any(map(_is_on_gpu, _tensors(args))):  # module.to(tensor)
            return GPU, *function(*args, **kwargs)[1:]
        if name in UNCHECKED:
            return function(*args, **kwargs)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._move(name, *args, **kwargs)
        tensors = _tensors([*args, *kwargs.values()])
        on_gpu = any(map(_is_on_gpu, tensors))
        if kwargs.get("device") is not None:
            return self._create(function, name, args, kwargs, on_gpu)
        if not on_gpu:
            return function(*args, **kwargs)
        self.n_calls += 1
        if name in ("numpy", "__array__"):
            raise WrongDevice("A tensor on the GPU was read as a NumPy array.")
        if name in ("__getitem__", "__setitem__"):
            self._check_indexing(*args)
        elif name == "copy_":
            self._count_copy(_is_on_gpu(args[1]), _is_on_gpu(args[0]))
            return function(*args, **kwargs)
        elif name in SHAPE_OF_ANOTHER:
            return function(*args, **kwargs)
        else:
            self._check_together(name, args, tensors)
        waits = name in READS_A_VALUE | SHAPE_DEPENDS_ON_VALUES or (name == "where" and len(args) == 1)
        self.traffic["waits"] += waits
        self.traffic["uploads"] += name == "new_tensor"
        return _put_on_gpu(function(*args, **kwargs))

    def _attribute(self, accessor, tensor, *value):
        name, on_gpu = getattr(accessor.__self__, "__name__", ""), _is_on_gpu(tensor)
        if on_gpu and name in ("device", "is_cuda", "is_cpu"):
            return {"device": GPU, "is_cuda": True, "is_cpu": False}[name]
        result = accessor(tensor, *value)
        return _put_on_gpu(result) if on_gpu and name == "grad" else result

    def _move(self, name, tensor, *args, **kwargs):
        copy = kwargs.pop("copy", False)
        if name in ("cpu", "cuda"):
            device, dtype = torch.device(name), None
        elif args and isinstance(args[0], Tensor):
            device, dtype = GPU if _is_on_gpu(args[0]) else CPU, args[0].dtype
        else:
            device, dtype, _, _ = torch._C._nn._parse_to(*args, **kwargs)
        source = _is_on_gpu(tensor)
        target = source if device is None else device.type == "cuda"
        self._count_copy(source, target)
        result = tensor.to(dtype or tensor.dtype, copy=copy or source != target)
        return _put_on_gpu(result) if target else result

    def _create(self, function, name, args, kwargs, from_gpu):
        to_gpu = torch.device(kwargs["device"]).type == "cuda"
        if to_gpu and kwargs.get("generator") is not None:
            raise WrongDevice(f"{name} on the GPU got a generator on the CPU.")
        result = function(*args, **kwargs | {"device": CPU if to_gpu else kwargs["device"]})
        if name in ("tensor", "as_tensor", "asarray") and from_gpu != to_gpu:
            self._count_copy(from_gpu, to_gpu)
            result = result.clone()
        return _put_on_gpu(result) if to_gpu else result

    def _check_indexing(self, tensor, index, value=None):
        """A GPU tensor takes indices from either side, and a CPU tensor only from its own."""
        parts = [
            torch.as_tensor(part)
            for part in (index if isinstance(index, tuple) else [index])
            if isinstance(part, Tensor | list) or getattr(part, "ndim", 0)
        ]
        arrays = [part for part in parts if part.ndim]
        if not _is_on_gpu(tensor) and any(map(_is_on_gpu, arrays)):
            raise WrongDevice("A tensor on the CPU was indexed by one on the GPU.")
        for part in parts:
            self.traffic["uploads"] += part.ndim > 0 and _is_on_gpu(tensor) and not _is_on_gpu(part)
            self.traffic["waits"] += _is_on_gpu(part) and (part.dtype == torch.bool or part.ndim == 0)
        if isinstance(value, Tensor) and _is_on_gpu(value) != _is_on_gpu(tensor):
            if arrays and value.ndim:
                raise WrongDevice("Values were assigned at indices of a tensor on another device.")
            self._count_copy(_is_on_gpu(value), _is_on_gpu(tensor))

    def _check_together(self, name, args, tensors):
        """Only a single number may come from the CPU, and it cannot be written to."""
        in_place = (name.endswith("_") and not name.endswith("__")) or name in ("__iadd__", "__imul__")
        written = _tensors(args[:1]) if in_place else []
        if any(t.ndim and not _is_on_gpu(t) for t in tensors) or not all(map(_is_on_gpu, written)):
            raise WrongDevice(f"{name} got tensors on both the CPU and the GPU.")

    def _count_copy(self, from_gpu, to_gpu):
        if from_gpu != to_gpu:
            self.traffic["uploads" if to_gpu else "downloads"] += 1


def _tensors(values):
    if isinstance(values, tuple | list):
        return [tensor for value in values for tensor in _tensors(value)]
    return [values] if isinstance(values, Tensor) else []


def _is_on_gpu(tensor):
    """The mark is on the storage, so that views and parameters share it."""
    return tensor.layout == torch.strided and getattr(tensor.untyped_storage(), "on_gpu", False)


def _put_on_gpu(result):
    for tensor in _tensors(result):
        tensor.untyped_storage().on_gpu = True
    return result
