"""From parsed arguments to the library's calls. Each command imports only what it needs."""

from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from noisyml._files import protecting
from noisyml.cli import results
from noisyml.cli.messages import is_first_process
from noisyml.cli.options import LEARNING, READING, input_paths

if TYPE_CHECKING:
    from noisyml.commands.inputs import Request

Result = dict[str, Any] | None  # None in the processes of a job that do not write


def run(arguments: Namespace) -> None:
    """Do a command's work, and print its result."""
    work, describe = _COMMANDS[arguments.command]
    with nullcontext() if work in (_fix, _bounds) else _progress(), protecting(input_paths(arguments)):
        result = work(arguments)
    if result is not None:
        results.show(results.as_json(result) if arguments.json else "\n\n".join(describe(result, arguments)))


def _progress() -> AbstractContextManager[None]:
    from rich.console import Console

    from noisyml.cpe import show_progress

    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    return show_progress(console) if is_first_process() else nullcontext()


def _given(arguments: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def _request(arguments: Namespace) -> "Request":
    from noisyml.commands.inputs import Request

    settings = _given(
        arguments, ("data", "noise", "encoder", "proba", "verified", "verified_sampling", "device", "seed")
    )
    return Request(reading=_given(arguments, READING), learning=_given(arguments, LEARNING), **settings)


def _demo(arguments: Namespace) -> Result:
    from noisyml.commands.demo import run_demo

    return run_demo(arguments.out, arguments.seed, arguments.device)


def _audit(arguments: Namespace) -> Result:
    from noisyml.commands.audit import audit_file

    return audit_file(_request(arguments), arguments.out, arguments.min_probability, arguments.check_rows)


def _fix(arguments: Namespace) -> Result:
    from noisyml.review.apply import apply_fixes

    return apply_fixes(arguments.data, arguments.fixes, arguments.out, _given(arguments, READING))


def _fit(arguments: Namespace) -> Result:
    from noisyml.commands.inputs import fit_model

    return fit_model(_request(arguments), arguments.out, arguments.method)


def _predict(arguments: Namespace) -> Result:
    from noisyml.commands.scoring import predict_file

    return predict_file(arguments.model, _request(arguments), arguments.out)


def _evaluate(arguments: Namespace) -> Result:
    from noisyml.commands.scoring import evaluate_file

    return evaluate_file(arguments.model, _request(arguments), arguments.clean)


def _bounds(arguments: Namespace) -> Result:
    from noisyml.commands.bounds import bound_rates

    return bound_rates(
        arguments.rates,
        arguments.algorithm,
        arguments.loss,
        arguments.rate_error,
        arguments.surrogate_regret or [0.0],
        arguments.plot,
    )


def _compare(arguments: Namespace) -> Result:
    from noisyml.commands.compare import compare_files

    comparison = compare_files(
        arguments.data,
        [name for names in arguments.methods for name in names],
        _request(Namespace(**vars(arguments) | {"data": arguments.data[0]})),
        arguments.out,
        false_positive=arguments.added_positive or 0.0,
        false_negative=arguments.added_negative or 0.0,
        verified=arguments.verified_share,
        cv=arguments.folds,
        folder=arguments.keep,
    )
    return {"summary": comparison.summary, "tests": comparison.wilcoxon()}


_COMMANDS = {
    "demo": (_demo, results.demo),
    "audit": (_audit, results.audit),
    "fix": (_fix, results.fix),
    "fit": (_fit, results.fit),
    "predict": (_predict, results.predict),
    "evaluate": (_evaluate, results.evaluate),
    "bounds": (_bounds, results.bounds),
    "compare": (_compare, results.compare),
}
