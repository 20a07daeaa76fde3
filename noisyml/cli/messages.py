"""What was read, errors and warnings: in plain lines on standard error, in the command line's terms."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from noisyml._base.messages import Terms, message_of, printable, spell

_FLAGS = {
    r"\w+=(?:False)? \((--[\w-]+)\)": r"\1",
    r"as_labels\(separator=\.\.\.\), read_dataset\(tag_separator=\.\.\.\) or ": "",
    r"on_conflict='unknown'": "--on-conflict unknown",
    r"\(see rows_to_verify and Y_verified\)": "(fill in to_check.csv)",
    r"'?\btag_groups\b'?": "--groups",
    r"'?\bshared_rates\b'?": "--shared-rates",
    r"'?\bon_conflict\b'?": "--on-conflict",
    r"Y_verified \(on the command line, --verified\)": "--verified",
    r"NoisyClassifier\(false_negative=0\.0\)": "--method auto-one-sided",
    r"\bY_verified\b": "--verified",
    r"\brow_groups\b": "--fold-by",
    r"such as \[\[0, 1\], \[2, 3, 4\]\]": "such as 'a,b;c,d'",
    r"\bfalse_(positive|negative)(?= does not apply| is for rows)": r"--false-\1",
    r"model='ccn'": "--noise ccn",
    r"does not apply to Votes": "does not apply to annotators' votes",
    r", or pass votes\.majority\(\)": "",
    r"^[Yy] (has|needs)": r"The data \1",
    r"treat the data as multi-label": "leave out --noise classes",
}


def in_flags(message: str) -> str:
    """A message of the library, with its Python arguments as options."""
    message = spell(message, Terms.FLAGS)
    for pattern, flag in _FLAGS.items():
        message = re.sub(pattern, flag, message)
    return message


def is_first_process() -> bool:
    """Under torchrun, only this one shows progress and warnings."""
    return os.environ.get("RANK", "0") == "0" or os.environ.get("WORLD_SIZE", "1") == "1"


def tell(kind: str, problem: BaseException | str) -> None:
    line = " ".join(part.strip() for part in in_flags(message_of(problem)).split("\n"))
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
