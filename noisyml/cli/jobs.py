"""Each command's work, by a function that has its name and imports only what that command needs."""

import sys
import threading
import webbrowser
from argparse import Namespace
from typing import Any

from noisyml.cli.commands import Result
from noisyml.cli.messages import is_first_process
from noisyml.workflows.options import AUDIT, GENERAL, LEARNING, READING, Sections, settings_of


def demo(arguments: Namespace) -> Result:
    from noisyml.workflows.demo import run_demo

    return run_demo(arguments.out, arguments.seed, arguments.device)


def audit(arguments: Namespace) -> Result | None:
    from noisyml.workflows.audit import audit

    result = audit(arguments.data, out=arguments.out, **_keywords(arguments, AUDIT))
    return result.describe() if is_first_process() else None


def review(arguments: Namespace) -> None:
    """The result is the page's address, which cannot wait until the server stops."""
    from noisyml.cli.printing import show
    from noisyml.server.app import serve

    def announce(url: str) -> None:
        show({"url": url}, arguments)
        if sys.stdout.isatty() and not arguments.no_browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    if not arguments.out.exists():
        raise ValueError(f"{arguments.out} does not exist. Give the folder that 'noisyml audit' wrote.")
    serve(arguments.out, announce, arguments.port, arguments.seed)


def fix(arguments: Namespace) -> Result:
    from noisyml.review.apply import apply_fixes
    from noisyml.workflows.request import reading_options

    return apply_fixes(arguments.data, arguments.fixes, arguments.out, reading_options(vars(arguments)))


def fit(arguments: Namespace) -> Result:
    from noisyml.workflows.fit import fit_and_describe

    return fit_and_describe(arguments.data, arguments.out, vars(arguments))[1]


def predict(arguments: Namespace) -> Result:
    from noisyml.workflows.predict import predict_file

    return predict_file(arguments.model, arguments.data, arguments.out, vars(arguments))


def evaluate(arguments: Namespace) -> Result:
    from noisyml.workflows.evaluate import evaluate_file

    return evaluate_file(arguments.model, arguments.data, arguments.clean, vars(arguments))


def bounds(arguments: Namespace) -> Result:
    from noisyml.workflows.bounds import bound_rates

    errors = arguments.rate_error, arguments.surrogate_regret or [0.0]
    return bound_rates(arguments.rates, arguments.algorithm, arguments.loss, *errors, arguments.plot)


def compare(arguments: Namespace) -> Result:
    from noisyml.workflows.compare import compare_files

    comparison = compare_files(
        arguments.data,
        [name for listed in arguments.methods for name in listed],
        arguments.out,
        _keywords(arguments, LEARNING, READING),
        false_positive=arguments.false_positive or 0.0,
        false_negative=arguments.false_negative or 0.0,
        verified=arguments.verified_share,
        cv=arguments.folds,
        folder=arguments.keep,
    )
    return {"summary": comparison.summary, "tests": comparison.wilcoxon()}


def _keywords(arguments: Namespace, *sections: Sections) -> dict[str, Any]:
    """The values of these flags and the general ones."""
    return {name: getattr(arguments, name) for name in settings_of(*sections, GENERAL)}
