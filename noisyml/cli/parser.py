"""The parser of the whole command line."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter, _ActionsContainer
from typing import Any, NoReturn

from noisyml._base.messages import Option, Terms, spell
from noisyml._version import __version__
from noisyml.cli.commands import COMMANDS, Command
from noisyml.workflows.options import GENERAL, SWITCH, Setting


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See '{self.prog} --help'.")


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="noisyml",
        description="Measure how many labels are wrong, find them, and train a classifier for the true ones.",
        epilog="Example:\n  noisyml audit reviews.csv --text review --labels tags --out audit",
    )
    parser.add_argument("--version", action="version", version=f"noisyml {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, command in COMMANDS.items():
        summary = command.summary[0].upper() + command.summary[1:]
        needed = [f"{one.kind.metavar}{'...' * one.kind.is_list}" for one in command.operands]
        needed += [f"{_flag(one)} {one.kind.metavar}" for one in command.required]
        subparser = commands.add_parser(
            name,
            help=command.summary,
            description=f"{summary}.\n\nExample:\n  noisyml {name} {command.example}",
            usage=" ".join(["noisyml", name, *needed, "[options]"]),
        )
        _add_arguments(subparser, command)
    return parser


def _add_arguments(parser: ArgumentParser, command: Command) -> None:
    for setting in command.operands:
        parser.add_argument(setting.name, **_details(setting))
    _add_flags(parser, command.required, required=True)
    if command.exclusive:
        _add_flags(parser.add_mutually_exclusive_group(), command.exclusive)
    _add_flags(parser, command.flags)
    sections = {**command.sections, **GENERAL}
    by_name = {setting.name: setting for settings in sections.values() for setting in settings}
    _add_flags(parser, tuple(by_name[name] for name in command.usual))
    for title, settings in sections.items():
        group = parser.add_argument_group(title or "what is written")
        _add_flags(group, tuple(setting for setting in settings if setting.name not in command.usual))
    group.add_argument("--json", action="store_true", help="print the result as JSON")


def _add_flags(group: _ActionsContainer, settings: tuple[Setting, ...], required: bool = False) -> None:
    for setting in settings:
        group.add_argument(_flag(setting), required=required, **_details(setting))


def _flag(setting: Setting) -> str:
    return Option(setting.name).spelled(Terms.FLAGS)


def _details(setting: Setting) -> dict[str, Any]:
    """The keywords of ``add_argument``."""
    kind, help = setting.kind, spell(setting.help, Terms.FLAGS)
    if kind is SWITCH:
        return {"action": "store_const", "const": True, "default": setting.default, "help": help}

    def convert(text: str) -> Any:
        try:
            return kind.parse(text)
        except ValueError as error:  # argparse shows the words of no other kind of error
            raise ArgumentTypeError(str(error)) from None

    help += ". May be given several times" * kind.repeats
    return {
        "action": "append" if kind.repeats else "extend" if kind.is_list else "store",
        "nargs": "+" if kind.is_list else None,
        "type": convert,
        "choices": kind.choices,
        "default": setting.default,
        "metavar": kind.metavar,
        "help": help if setting.default is None else f"{help} (default: {setting.default})",
    }
