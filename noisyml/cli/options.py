"""The jobs' options as flags, and the files that a command's arguments name."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noisyml._base.messages import Option, Terms, spell
from noisyml.workflows import options
from noisyml.workflows.options import GENERAL, SWITCH, Sections, Setting, files_among, settings_of

if TYPE_CHECKING:
    from noisyml.workflows.request import Request

DATA_HELP = (
    "a CSV, TSV, xlsx, JSON, Parquet, Arrow, fastText, ARFF, LIBSVM, npz or MATLAB file; or a folder of "
    "Parquet files, or with a subfolder of pictures per class"
)
OUTPUTS = ("out", "plot", "keep")


def input_paths(arguments: Namespace) -> list[Path]:
    """Every path among the arguments but the ``OUTPUTS``, so that a new option is protected unasked."""
    given = [value for name, value in vars(arguments).items() if name not in OUTPUTS]
    return files_among(item for value in given for item in (value if isinstance(value, list) else [value]))


def _as_type(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """argparse shows the words of no other kind of error."""

    def convert(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise ArgumentTypeError(str(error)) from None

    return convert


path, count, amount, share = map(_as_type, (options.path, options.count, options.amount, options.share))


def add_flag(parser: ArgumentParser | _ArgumentGroup, setting: Setting) -> None:
    flag, kind = Option(setting.name).spelled(Terms.FLAGS), setting.kind
    help = spell(setting.help, Terms.FLAGS)
    if kind is SWITCH:
        parser.add_argument(flag, action="store_const", const=True, help=help)
        return
    help += ". May be given several times" * kind.repeats
    parser.add_argument(
        flag,
        action="append" if kind.repeats else "store",
        type=_as_type(kind.parse),
        choices=kind.choices,
        default=setting.default,
        metavar=kind.metavar,
        help=help if setting.default is None else f"{help} (default: {setting.default})",
    )


def add_flags(parser: ArgumentParser, sections: Sections) -> ArgumentParser | _ArgumentGroup:
    """Returns the last section's group."""
    for title, settings in sections.items():
        group = parser if title is None else parser.add_argument_group(title)
        for setting in settings:
            add_flag(group, setting)
    return group


def keywords(arguments: Namespace, sections: Sections) -> dict[str, Any]:
    """The values of these flags and the general ones."""
    return {name: getattr(arguments, name) for name in settings_of(sections, GENERAL)}


def request(data: Path, arguments: Namespace) -> "Request":
    from noisyml.workflows.request import Request

    return Request.from_keywords(data, vars(arguments))
