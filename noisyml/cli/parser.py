"""The parser of the whole command line."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from typing import Any, NoReturn

from noisyml._version import __version__
from noisyml.cli import options
from noisyml.cli.commands import COMMANDS
from noisyml.workflows.options import GENERAL


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See '{self.prog} --help'.")


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="noisyml",
        description="Estimate the noise in multi-label data, find wrong labels, and train for the true ones.",
        epilog="Example:\n  noisyml audit reviews.csv --text review --labels tags --out audit",
    )
    parser.add_argument("--version", action="version", version=f"noisyml {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, command in COMMANDS.items():
        summary = command.SUMMARY[0].upper() + command.SUMMARY[1:]
        subparser = commands.add_parser(
            name,
            help=command.SUMMARY,
            description=f"{summary}.\n\nExample:\n  noisyml {name} {command.EXAMPLE}",
            usage=f"noisyml {name} {command.USAGE}",
        )
        command.add_arguments(subparser)
        general = options.add_flags(subparser, GENERAL)
        general.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser
