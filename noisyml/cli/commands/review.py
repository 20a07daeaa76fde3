"""``noisyml review``: its arguments, and the text that it prints."""

import sys
import threading
import webbrowser
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator

from noisyml._base.messages import printable
from noisyml.cli.options import count, path
from noisyml.cli.printing import as_json, show

SUMMARY = "check the rows of an audit in a browser"
USAGE = "DIR [options]"
EXAMPLE = "audit"
SHOWS_PROGRESS = False
_LAST_PORT = 65535


def add_arguments(parser: ArgumentParser) -> None:
    # As "out", the folder is one that may be written into.
    parser.add_argument("out", type=path, metavar="DIR", help="the audit's folder; the answers go there too")
    help = "the port on 127.0.0.1 (default: a free one)"
    parser.add_argument("--port", type=_port, default=0, metavar="N", help=help)
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def _port(text: str) -> int:
    if count(text) > _LAST_PORT:
        raise ArgumentTypeError(f"a port is at most {_LAST_PORT}")
    return int(text)


def run(arguments: Namespace) -> None:
    """The result is the page's address, which cannot wait until the server stops."""
    from noisyml.server.app import serve

    def announce(url: str) -> None:
        result = {"url": url}
        show(as_json(result) if arguments.json else "\n\n".join(describe(result, arguments)))
        sys.stdout.flush()
        if sys.stdout.isatty() and not arguments.no_browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    if not arguments.out.exists():
        raise ValueError(f"{arguments.out} does not exist. Give the folder that 'noisyml audit' wrote.")
    serve(arguments.out, announce, arguments.port, arguments.seed)


def describe(result: dict[str, str], arguments: Namespace) -> Iterator[str]:
    yield f"Review at {result['url']}"
    yield f"Each answer is saved at once, in {printable(arguments.out)}. Stop with Ctrl-C whenever you like."
