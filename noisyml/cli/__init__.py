"""The command line: argument parsing and printing. Nothing heavy is imported before a command runs."""

import os
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from noisyml._base.files import check_output, protecting, real_path
from noisyml.cli import jobs
from noisyml.cli.commands import COMMANDS, OUTPUTS
from noisyml.cli.messages import (
    is_first_process,
    one_line_warnings,
    showing_progress,
    showing_what_is_read,
    tell,
)
from noisyml.cli.parser import build_parser
from noisyml.workflows.options import files_among

__all__ = ["main"]

FAILED, BAD_INPUT, ABOVE_LIMIT, INTERRUPTED = 1, 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command.

    Parameters
    ----------
    argv : sequence of str, default=None
        The words after ``noisyml``. None takes those of this process.

    Returns
    -------
    int
        The exit status: 0 on success, 2 for bad input, 3 if an audit fails its gate, 130 if interrupted, and
        1 for other failures.
    """
    parser = build_parser()
    try:
        arguments = parser.parse_args(argv)
        if arguments.command is None:
            parser.print_help()
            return 0
        with one_line_warnings(), showing_what_is_read(), _cleaning_up_when_terminated():
            return _run(arguments)
    except BrokenPipeError:  # as after "| head"; Python would fail again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except ConnectionError as error:
        tell("error", error)
        return FAILED
    except OSError as error:
        tell("error", f"{error.filename}: {error.strerror}." if error.filename else str(error))
        return BAD_INPUT
    except (ValueError, ImportError) as error:
        tell("error", error)
        return BAD_INPUT
    except MemoryError as error:
        where = " on the GPU; --device cpu does without it" * ("CUDA" in str(error))
        remedy = "Use fewer tags or features, or a folder of Parquet files, which is read a part at a time."
        tell("error", f"There is not enough memory{where}. {remedy}")
        return FAILED
    except KeyboardInterrupt:
        tell("error", "Interrupted.")
        return INTERRUPTED


def _run(arguments: Namespace) -> int:
    """Do a command's work with its inputs protected, print its result, and return the exit status."""
    from noisyml.cli.printing import show

    given = [value for name, value in vars(arguments).items() if name not in OUTPUTS]
    inputs = files_among(item for value in given for item in (value if isinstance(value, list) else [value]))
    for output in filter(None, map(vars(arguments).get, OUTPUTS)):
        check_output(output, inputs, folder=real_path(output).is_dir())
    shows_progress = COMMANDS[arguments.command].shows_progress and is_first_process()
    with showing_progress() if shows_progress else nullcontext(), protecting(inputs):
        result = getattr(jobs, arguments.command)(arguments)
    if result is not None and is_first_process():
        show(result, arguments)
    gate = None if result is None else result.get("gate")
    return ABOVE_LIMIT if gate and not gate["passed"] else 0


@contextmanager
def _cleaning_up_when_terminated() -> Iterator[None]:
    """Treat SIGTERM, which schedulers and torchrun send, like Ctrl-C, so that no draft is left behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
