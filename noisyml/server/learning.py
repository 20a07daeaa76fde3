"""Fitting the model of the truth to the answers, in a process of its own, so that no key waits for it."""

import multiprocessing
import os
import signal
import tempfile
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Lock, Thread
from typing import Any, TypeAlias

from noisyml._base.messages import Terms, message_of, spell
from noisyml.review.live_sheet import SHEET
from noisyml.review.progress import Outlook
from noisyml.workflows.reopen import Reopened

NICENESS = 15
Job: TypeAlias = Callable[..., Any]  # it takes the reopened audit first


def outlook_with(audit: Reopened, sheet: bytes) -> Outlook:
    """``sheet`` is the content of review.csv, which may change meanwhile."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        Path(folder, SHEET).write_bytes(sheet)
        result = audit.with_answers(Path(folder, SHEET))
        dataset = result._inputs.dataset
        return Outlook.of(result.estimate, dataset.votes, dataset.by)


def updated_headline(audit: Reopened, sheet: Path) -> str:
    return spell(audit.update(sheet).estimate.headline(), Terms.FLAGS)


class Fitter:
    """Runs one job at a time on the audit in ``folder``, in the caller's thread."""

    def __init__(self, folder: Path) -> None:
        self._audit, self._lock = Reopened(folder), Lock()

    def run(self, job: Job, *arguments: object) -> Any:
        with self._lock:
            return job(self._audit, *arguments)


class FitterProcess(Fitter):
    """Runs them in a process that yields to the page. A job starts it, if it is not running."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        super().__init__(folder)
        self._pipe: Connection | None = None
        self._cleanup = cleanup

    def run(self, job: Job, *arguments: object) -> Any:
        with self._lock:
            try:
                pipe = self._pipe = self._pipe or self._start()
                pipe.send((job, arguments))
                result, error = pipe.recv()
            except (EOFError, ConnectionError):
                self._pipe = None
                raise ValueError("The fit was stopped, perhaps for want of memory.") from None
        if error is not None:
            raise error
        return result

    def _start(self) -> Connection:
        context = multiprocessing.get_context("spawn")  # a fork would inherit the locks of other threads
        own, theirs = context.Pipe()
        process = context.Process(target=_work, args=(self._audit.folder, theirs), daemon=True)
        process.start()
        theirs.close()
        self._cleanup.callback(process.kill)
        return own


def _work(folder: Path, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_end_with_the_server, daemon=True).start()
    with suppress(AttributeError):  # Windows has no nice
        os.nice(NICENESS)
    audit = Reopened(folder)
    with suppress(EOFError, ConnectionError):
        while True:
            job, arguments = pipe.recv()
            try:
                pipe.send((job(audit, *arguments), None))
            except OSError as error:
                pipe.send((None, error))
            except (ValueError, ImportError, MemoryError) as error:
                pipe.send(
                    (None, ValueError(spell(message_of(error), Terms.FLAGS) or "There is not enough memory."))
                )


def _end_with_the_server() -> None:
    if (server := multiprocessing.parent_process()) is not None:
        server.join()
        os._exit(0)
