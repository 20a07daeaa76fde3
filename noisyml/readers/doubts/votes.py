"""Label columns that seem to be votes: one for each annotator, counts of votes, or parallel lists."""

import re
from itertools import combinations

import numpy as np
import pandas as pd

from noisyml._base.messages import Message, Option, note, refusal
from noisyml._base.types import Array
from noisyml.labels.names import name_key, name_some, quote
from noisyml.readers.cells.values import keyed_cells
from noisyml.readers.columns import split_names
from noisyml.readers.options import ReadOptions
from noisyml.readers.steps.votes import grid_of, list_lengths
from noisyml.readers.table import SAMPLE_ROWS, Table

_VOTER = re.compile(
    r"(?<![a-z])(annot|rater|worker|labell?er|coder|reviewer|judge|expert|reader|vote|user|(ann|lf|rule|llm)(?![a-z])|"
    r"gpt|claude|llama|gemini|mistral)"
)
AGREEMENT = 0.25  # Cohen's kappa, from which columns are taken to answer one question
MOST_COLUMNS = 60


def _agreement(columns: list[Array]) -> float:
    """The median kappa of all pairs, over the rows that both answer. A gap is negative."""
    kappas = []
    for one, other in combinations(columns, 2):
        one, other = (each[(one >= 0) & (other >= 0)].astype(np.intp) for each in (one, other))
        if len(one) >= 5:
            size = max(one.max(), other.max()) + 1
            by_chance = np.bincount(one, minlength=size) @ np.bincount(other, minlength=size) / len(one) ** 2
            kappas.append((np.mean(one == other) - by_chance) / (1 - by_chance + 1e-9))
    return float(np.median(kappas)) if kappas else 0.0


def _instead(value: str) -> Message:
    return Message("If they are, pass ", Option("votes", value), " in place of ", Option("labels"), ".")


def _as_named(columns: list[str], options: ReadOptions) -> str:
    return ",".join(split_names(options.labels) or columns)


def warn_of_vote_columns(table: Table, columns: list[str], numbers: Array, options: ReadOptions) -> None:
    """``numbers`` are rows × columns of 0, 1 and NaN, which are about to be read as tags."""
    if table.vote_columns or options.annotator is not None or not 1 < len(columns) <= MOST_COLUMNS:
        return
    answers = dict(zip(columns, np.nan_to_num(numbers[:: 1 + len(numbers) // 2000], nan=-1).T, strict=True))
    read = f"{table.path.name}: {name_some(columns, 3)} are read as {len(columns):,} tags, but look like "
    for mark in dict.fromkeys(re.findall(r"[\W_]", "".join(columns))):
        for pattern in (f"{{tag}}{mark}{{annotator}}", f"{{annotator}}{mark}{{tag}}"):
            grid = grid_of(pattern, columns)
            tags = list(next(iter(grid.values()), ()))
            is_full = len(grid) * len(tags) == len(columns) and all(
                own.keys() == set(tags) for own in grid.values()
            )
            if is_full and len(grid) > 1 < len(tags):
                kappas = [_agreement([answers[own[tag]] for own in grid.values()]) for tag in tags]
                if (
                    min(kappas)
                    > AGREEMENT
                    > _agreement([answers[name] for name in next(iter(grid.values())).values()])
                ):
                    return note(read, "each annotator's votes for each tag. ", _instead(pattern))
    are_voters = all(_VOTER.search(name_key(name)) for name in columns)
    is_numbered = len({re.sub(r"\d+$", "", name) for name in columns}) == 1
    has_gaps = np.isnan(numbers).any(axis=0).all()
    if are_voters or ((is_numbered or has_gaps) and _agreement(list(answers.values())) > 1.6 * AGREEMENT):
        note(read, "annotators' votes for one tag. ", _instead(_as_named(columns, options)))
    return None


def refuse_other_votes(table: Table, columns: list[str], options: ReadOptions) -> None:
    """For label columns that hold more than 0 and 1: say so, if they are votes or counts of votes."""
    if table.vote_columns or options.annotator is not None or not 1 < len(columns) <= MOST_COLUMNS:
        return
    codes, keys = keyed_cells(pd.concat([table.frame[name].iloc[:2000].astype(object) for name in columns]))
    is_gap = np.array([key in ("", "-1") or key in options.unknown_keys for key in keys])
    answers = list(np.where(is_gap[codes], -1, codes).reshape(len(columns), -1))
    values, shared = (
        {key for key, gap in zip(keys, is_gap, strict=True) if not gap},
        set.intersection(*map(set, answers)),
    )
    are_voters = all(_VOTER.search(name_key(name)) for name in columns)
    if are_voters or (
        _agreement(answers) > AGREEMENT and (len(shared - {-1}) > 2 or values.isdisjoint("01"))
    ):
        abstains = Message(" If -1 is no vote, name it in ", Option("unknown"), ".") if "-1" in keys else ""
        what = f"The label columns {name_some(columns, 3)} look like annotators' votes. "
        raise refusal(what, _instead(_as_named(columns, options)), abstains) from None
    counts = np.array([int(key) if key.isdecimal() else 0 for key in keys])[codes]
    if (
        all(map(str.isdecimal, values))
        and "-1" not in keys
        and (counts > 1).sum() > max(0.25 * (counts > 0).sum(), 4)
    ):
        raise ValueError(
            f"The label columns {name_some(columns, 3)} look like counts of votes, which do not say who "
            "voted or "
            "how many did. Export each annotator's votes; or write 1 where most gave the tag, and else 0."
        ) from None


def warn_of_parallel_lists(table: Table, labels: list[str]) -> None:
    """Where a column beside the lists of labels names as many people as each list has items."""
    head = table.frame.head(SAMPLE_ROWS)
    for name in (name for name in head.columns if name not in labels and _VOTER.search(name_key(name))):
        lengths = list_lengths(head[name])
        if lengths is None or lengths.max() < 2:
            continue
        if (of_labels := list_lengths(head[labels[0]])) is not None and np.array_equal(of_labels, lengths):
            note(
                f"{table.path.name}: each list in {quote(labels[0])} is read as a row's tags, but "
                f"{quote(name)} names someone for each item. If they are votes, pass ",
                Option("annotator", name),
                ".",
            )
            return
