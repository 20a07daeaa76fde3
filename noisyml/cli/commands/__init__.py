"""One module per command, which imports nothing heavy until it runs.

Each has the texts ``SUMMARY``, ``USAGE`` and ``EXAMPLE``, the flag ``SHOWS_PROGRESS``, and three functions:
``add_arguments``; ``run``, whose result ``--json`` prints; and ``describe``, which turns it into paragraphs.
"""

from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext

from noisyml._base.files import check_output, protecting, real_path
from noisyml.cli.commands import audit, bounds, compare, demo, evaluate, fit, fix, predict, review
from noisyml.cli.messages import is_first_process
from noisyml.cli.options import OUTPUTS, input_paths
from noisyml.cli.printing import as_json, show

COMMANDS = {
    "demo": demo,
    "audit": audit,
    "review": review,
    "fix": fix,
    "fit": fit,
    "predict": predict,
    "evaluate": evaluate,
    "bounds": bounds,
    "compare": compare,
}


def run(arguments: Namespace) -> None:
    """Do a command's work with its inputs protected, and print its result."""
    command, inputs = COMMANDS[arguments.command], input_paths(arguments)
    for output in filter(None, map(vars(arguments).get, OUTPUTS)):
        check_output(output, inputs, folder=real_path(output).is_dir())
    with _progress() if command.SHOWS_PROGRESS else nullcontext(), protecting(inputs):
        result = command.run(arguments)
    if result is not None and is_first_process():
        show(as_json(result) if arguments.json else "\n\n".join(command.describe(result, arguments)))


def _progress() -> AbstractContextManager[None]:
    from rich.console import Console

    from noisyml.cpe import show_progress

    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    return show_progress(console) if is_first_process() else nullcontext()
