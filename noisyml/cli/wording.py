"""Each command's result as paragraphs of plain text, by a function that has the command's name."""

import shlex
from argparse import Namespace
from collections.abc import Iterator, Sequence

import pandas as pd

from noisyml._base.messages import Message, Option, Terms, paragraph, printable
from noisyml.cli.commands import Result
from noisyml.workflows.display import (
    BLANK_CLASSES_HINT,
    ENCODER_HINT,
    LONGEST_PLAIN_CELL,
    OPINIONS_TITLE,
    SLICES_TITLE,
    cut_cells,
    rates_title,
    telling_rates,
    worst_annotators,
    worst_slices,
)
from noisyml.workflows.options import AIMS, DEFAULT_AIMS, listed_aims

MOST_LINES = 60  # of a printed table: about one screen
MOST_SLICES = 20
FEW_LINES = 10  # of the annotators, and of the mix-ups of classes
FEW_ERRORS = 20  # a shorter list of label errors comes with a hint on how to lengthen it
_FLAGS = {"same_answer": "The same answer to everything", "no_better_than_chance": "No better than chance"}


def demo(result: Result, arguments: Namespace) -> Iterator[str]:
    yield paragraph(
        f"{result['rows']:,} pictures of two handwritten digits each. Inside each group of similar digits, "
        "tags were switched at the rate sigma. The rates were then estimated from the noisy tags alone:"
    )
    yield _table_text(
        result["rates"][["target", "parameter", "true", "estimate", "lower", "upper", "evidence"]]
    )
    yield paragraph(f"{result['headline']} In truth, {result['wrong_labels']:,} are wrong.")
    yield f"Scores on the true tags of {result['test_rows']:,} pictures of other handwriting:"
    yield _table_text(result["scores"])
    yield f"Open {printable(arguments.out / 'report.html')} for the report. {_review_command(arguments)}"


def audit(result: Result, arguments: Namespace) -> Iterator[str]:
    """In the report's order: what is known, the suspects, where the errors are, and then the details."""
    yield paragraph(result["headline"])
    yield _data_summary(result)
    if result["review"]:
        yield f"The answers in {printable(result['review'])} were used."
    if len(suspects := result["first_suspects"]):
        listed = _table_text(cut_cells(suspects, LONGEST_PLAIN_CELL))
        yield f"The likeliest wrong labels, of {result['label_errors']:,} suspects:\n{listed}"
    if len(found := result["found_slices"]):
        yield "\n".join(
            [
                "Errors gather here, as verified rows confirm:",
                *(f"  {printable(s)}" for s in found["sentence"]),
            ]
        )
    if len(result["slices"]):
        yield f"{SLICES_TITLE}:\n{_table_text(worst_slices(result['slices'], MOST_SLICES), most=MOST_SLICES)}"
    yield from _rates(result)
    if len(result["group_links"]):
        option = printable(Option("groups", result["groups_value"]).spelled(Terms.FLAGS))
        yield f"These groups were found, and used. To change them, edit this and pass it:\n  {option}"
        yield f"Tags given for each other, and how sure that is:\n{_table_text(result['group_links'])}"
    if result["noise"] == "classes" and len(mix_ups := result["mix_ups"]):
        mix_ups = mix_ups.assign(n_rows=mix_ups["n_rows"].round().astype(int))
        yield f"Classes taken for others:\n{_table_text(mix_ups, most=FEW_LINES)}"
    if result["annotators"] is not None:
        yield from _annotators(result["annotators"])
    if (opinions := result["opinions"]) is not None:
        yield f"{OPINIONS_TITLE}:\n{_table_text(opinions.dropna(axis='columns', how='all'))}"
    yield from map(paragraph, result["notes"])
    if result["cost"] is not None:
        *figures, _advice = result["cost"]["summary"].split("\n")  # the headline says how many rows to check
        yield "\n".join(map(paragraph, figures))
    yield _files(result, arguments)
    yield from map(paragraph, _hints(result, arguments))
    if gate := result["gate"]:
        yield paragraph(
            f"Gate {'passed' if gate['passed'] else 'failed'}. {gate['reason']} {gate['rests_on']}"
        )
    yield _review_command(arguments)


def _review_command(arguments: Namespace) -> str:
    return f"To check rows in a browser, run:\n  noisyml review {printable(shlex.quote(str(arguments.out)))}"


def _annotators(table: pd.DataFrame) -> Iterator[str]:
    what = "errors" if (table["error_rate_upper"] < 1).any() else "disagreement with the consensus"
    worst = _table_text(worst_annotators(table), most=FEW_LINES)
    yield f"Annotators' {what}, from the highest lower bound:\n{worst}"
    for flag, words in _FLAGS.items():
        if flag in table and table[flag].any():
            yield paragraph(f"{words}: {_first_names(table['annotator'][table[flag]].tolist())}.")


def _files(result: Result, arguments: Namespace) -> str:
    n_errors, has_votes = result["label_errors"], result["annotators"] is not None
    purposes = {
        "report": "the report: start here",
        "rates": "the rates and their ranges",
        "slices": "the share of wrong labels in each slice",
        "found_slices": "the words, categories and ranges where errors gather",
        "mix_ups": "which classes are taken for which",
        "annotators": "each annotator's rates",
        "consensus": "each row's likeliest labels, and which rows gain most from one more vote",
        "copies": f"{result['differing_copies']:,} copies whose labels differ",
        "label_errors_reviewed": "the earlier list, with your verdicts",
        "label_errors": f"{n_errors:,} suspect label{'s' * (n_errors != 1)}"
        + (
            " of the majority vote" if has_votes else ": review them, then run 'noisyml fix'" * (n_errors > 0)
        ),
        "to_check": f"{result['rows_to_check']:,} {result['check']} rows: label some from the top, then "
        "pass it as --verified",
        "audit": "the estimate, for 'noisyml review' and 'noisyml bounds'",
    }
    lines = {
        name: next(text for key, text in purposes.items() if name.startswith(key)) for name in result["files"]
    }
    ordered = sorted(lines, key=lambda name: list(purposes.values()).index(lines[name]))
    width = max(map(len, lines))
    return "\n".join(
        [f"In {printable(arguments.out)}:", *(f"  {name:<{width}}  {lines[name]}" for name in ordered)]
    )


def _hints(result: Result, arguments: Namespace) -> Iterator[str]:
    n_needed, n_drawn = result["rows_needed"], result["rows_to_check"]
    if n_drawn > n_needed > 0:
        yield (
            f"The first {n_needed:,} rows to check measure the number of wrong labels. The others narrow "
            f"each {'class' if result['noise'] == 'classes' else 'tag'}'s rates."
        )
    elif n_drawn < n_needed:
        yield f"To draw the {n_needed:,} rows that the verdict asks for, pass --check-rows {n_needed}."
    if result["label_errors"] < FEW_ERRORS and arguments.min_probability >= 0.5 and not result["looks_clean"]:
        yield (
            "Few labels are flagged, which does not make the others right. Checked rows teach where the "
            "errors are, and --min-probability 0.3 also lists doubtful labels."
        )
    if result["suggests_encoder"]:
        yield ENCODER_HINT
    yield from _about_classes(result)


def _about_classes(result: Result) -> Iterator[str]:
    if result["recognised_classes"]:
        yield "Every row has exactly one tag, so they were taken for classes. --noise ifn keeps them tags."
    if result["suggests_classes"]:
        yield BLANK_CLASSES_HINT


def review(result: Result, arguments: Namespace) -> Iterator[str]:
    yield f"Review at {result['url']}"
    yield f"Each answer is saved at once, in {printable(arguments.out)}. Stop with Ctrl-C whenever you like."


def fix(result: Result, arguments: Namespace) -> Iterator[str]:
    yield (
        f"Added {result['tags_added']:,} and removed {result['tags_removed']:,} tags in "
        f"{result['rows_changed']:,} rows. Wrote {printable(arguments.out)}."
    )


def fit(result: Result, arguments: Namespace) -> Iterator[str]:
    if result["headline"]:
        yield paragraph(result["headline"])
    yield _data_summary(result)
    yield from _rates(result)
    yield from map(paragraph, result["notes"])
    yield paragraph(Message(f"Learner: {result['learner']}. ", result["reason"] or ""))
    if result["model"]:
        yield paragraph(f"Model: {result['model']}.")
    if (aim := result["loss"]) in AIMS:
        others = listed_aims([name for name in DEFAULT_AIMS if name != aim])
        choices = "" if aim == "accuracy" else f" With the default method, --loss also takes {others}."
        yield paragraph(f"Aimed at: {listed_aims([aim])}.{choices}")
    yield from map(paragraph, _about_classes(result))
    yield f"Saved the model as {printable(arguments.out)}."


def predict(result: Result, arguments: Namespace) -> Iterator[str]:
    yield _table_text(result["predicted"])
    yield f"Wrote the tags of {result['rows']:,} rows to {printable(arguments.out)}."


def evaluate(result: Result, arguments: Namespace) -> Iterator[str]:
    rows, scores = f"{result['rows']:,}", result["scores"]
    if result["verified_rows"]:
        basis = (
            f"Scores on the true labels of {rows} rows, measured on {result['verified_rows']:,} verified ones"
        )
    elif result["corrected"]:
        basis = f"Scores on {rows} noisy rows, corrected for slips"
    else:
        basis = (
            f"Scores on {rows} clean rows"
            if arguments.clean
            else f"Agreement with the given labels of {rows} rows"
        )
        scores = scores.drop(columns="on_given_labels")
    yield f"{basis}, with 95% intervals:"
    yield _table_text(scores, 4)
    if result["ranking"]:
        yield _table_text(pd.DataFrame([result["ranking"]]), 4)
    yield _table_text(_with_intervals(result["per_tag"]), 0)
    if result["corrected"]:
        yield paragraph(f"Assumed: {result['assumes']}")
    yield from map(paragraph, result["notes"])
    if not (arguments.clean or result["verified_rows"]):
        yield paragraph(
            "The scores on the true labels may be higher or lower. To measure them, check some random rows "
            "of this file ('noisyml audit' draws them) and pass them as --verified. If these labels are "
            "right, pass --clean. If their errors are slips, --noise auto corrects for those."
        )


def _with_intervals(per_tag: pd.DataFrame) -> pd.DataFrame:
    """Each score and its bounds in one column, so that the table fits a terminal."""
    shown = per_tag[["tag", "n_true", "n_predicted"]].copy()
    for name in ("precision", "recall", "f1"):
        cells = per_tag[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
        shown[name] = ["{:.3f} ({:.2f} to {:.2f})".format(*cell) if cell[0] >= 0 else "-" for cell in cells]
    return shown


def bounds(result: Result, arguments: Namespace) -> Iterator[str]:
    from noisyml.diagnostics.bounds.rate_cost import loss_text

    table = result["bounds"]
    if cost := result.get("cost"):
        *figures, advice = cost["summary"].split("\n")
        yield "\n".join(figures)
        yield _table_text(cost["forecast"].assign(likely=cost["forecast"]["likely"].map(loss_text)))
        most = "proved from the out-of-fold probabilities, then checked against the given labels"
        most = "the largest cost at the ends of the intervals" if table is None else most
        yield paragraph(
            f"{advice} The likely cost and its forecast are estimates. The most it can be is {most}."
        )
    if note := result.get("note"):
        yield paragraph(note)
    if table is not None:
        yield from _worst_case(result["algorithm"], table)
    if arguments.plot is not None:
        yield f"Wrote {printable(arguments.plot)}."


def _worst_case(algorithm: str, table: pd.DataFrame) -> Iterator[str]:
    from noisyml.diagnostics.bounds.regret_bound import bounds_in_words

    yield f"Bounds on {algorithm}'s extra loss over the best classifier, on the worst data:"
    columns = ["target", "rate_error", "surrogate_regret", "surrogate_term", "noise_term", "total"]
    shown = bounds_in_words(table)[[*columns, "sharp_noise_term", "sharp_total", "vacuous", "sharp_vacuous"]]
    yield _table_text(shown, 4)
    yield paragraph(
        "In the row 'all' every rate is wrong at once; in the row of a tag or group, only its own rates are. "
        "total is the bound of Zhang and Agarwal, and sharp_total a tighter one. A vacuous bound allows any "
        "loss, so it says nothing."
        + " These theorems do not cover this learner: the values are only a guide."
        * bool(table["guide"].any())
    )


def compare(result: Result, arguments: Namespace) -> Iterator[str]:
    summary, keys = result["summary"], ["dataset", "noise", "method"]
    cells = summary.assign(cell=summary["mean"].map("{:.3f}".format) + summary["std"].map(" ± {:.3f}".format))
    wide = cells.pivot_table("cell", keys, "metric", aggfunc="first", sort=False).rename_axis(columns=None)
    yield "Scores on the true tags: the mean and standard deviation over the folds."
    yield _table_text(wide.reset_index(), most=None)
    if len(result["tests"]):
        yield "Wilcoxon signed-rank tests of the first method against the others:"
        yield _table_text(result["tests"], most=None)
    if arguments.out is not None:
        yield f"Wrote the tables and plots to {printable(arguments.out)}."


def _table_text(frame: pd.DataFrame, digits: int = 3, most: int | None = MOST_LINES) -> str:
    shown = frame.iloc[:most].map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
    text = shown.to_string(index=False, float_format=f"{{:.{digits}f}}".format)
    return (
        text
        if len(shown) == len(frame)
        else f"{text}\n... and {len(frame) - len(shown):,} more (--json has all)"
    )


def _first_names(names: Sequence[object], most: int = 12) -> str:
    listed = ", ".join(map(printable, names[:most])) or "(none)"
    return listed if len(names) <= most else f"{listed} and {len(names) - most:,} more"


def _data_summary(result: Result) -> str:
    name = f"{printable(result['data'])}: " if result["data"] else ""
    verified = f", {result['verified_rows']:,} of them verified," if result["verified_rows"] else ""
    return (
        f"{name}{result['rows']:,} rows{verified} with {len(result['tags']):,} tags\n"
        f"Label columns: {_first_names(result['label_columns'] or result['tags'])}\n"
        f"Feature columns: {_first_names(result['feature_columns'], 40)}"
    )


def _rates(result: Result) -> Iterator[str]:
    if (rates := result["rates"]) is not None:
        if len(rates) > MOST_LINES and "overall_upper" in rates:
            yield "The tags that are most surely noisy come first."
        yield f"{rates_title(rates)}:\n{_table_text(telling_rates(rates, MOST_LINES))}"
