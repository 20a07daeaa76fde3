"""The program ``noisyml``, and ``python -m noisyml``, which is also how ``torchrun`` starts a command."""

import gc

from noisyml.cli import main

# At Python's default, the collector would walk through all of PyTorch's objects again and again.
OBJECTS_PER_COLLECTION = 1_000_000


def program() -> int:
    """``main``, for a process that does nothing else."""
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    status = main()
    gc.freeze()  # or they would be walked through several more times at exit
    return status


if __name__ == "__main__":
    raise SystemExit(program())
