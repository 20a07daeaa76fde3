"""What was read, errors and warnings: in plain lines on standard error, in the command line's terms."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from noisyml._base.messages import Terms, message_of, printable, spell


def is_first_process() -> bool:
    """Under torchrun, only this one shows progress and warnings."""
    return os.environ.get("RANK", "0") == "0" or os.environ.get("WORLD_SIZE", "1") == "1"


def tell(kind: str, problem: BaseException | str) -> None:
    line = " ".join(part.strip() for part in spell(message_of(problem), Terms.FLAGS).split("\n"))
    print(f"{kind}: {printable(line)}", file=sys.stderr)


@contextmanager
def one_line_warnings() -> Iterator[None]:
    """Show each warning once, without its place in the source."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: object) -> None:
        if str(message) not in shown and is_first_process():
            tell("warning", message)
        shown.add(str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def showing_progress() -> AbstractContextManager[None]:
    from rich.console import Console

    from noisyml._base.progress import show_progress

    return show_progress(Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True))


class _PlainLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if is_first_process():
            print("\n".join(map(printable, record.getMessage().split("\n"))), file=sys.stderr)


@contextmanager
def showing_what_is_read() -> Iterator[None]:
    """Print what the library logs, which is a description of each data set that a command reads."""
    logger, handler = logging.getLogger("noisyml"), _PlainLines()
    level, propagates = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagates
