"""The settings of an estimate, and the blocks that they ask for."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from noisyml._base.messages import TAG_GROUPS, Message, Option, Part, Phrase, note
from noisyml._base.types import TagGroups
from noisyml._stats.intervals import check_level
from noisyml.estimation.rates.rate import SINGULAR_MARGIN
from noisyml.labels import Labels, name_some, resolve_groups
from noisyml.noise import Block
from noisyml.noise.base import check_rates, column_order
from noisyml.noise.blocks import ON_CONFLICT

MODELS = ("ifn", "stsn", "group", "ccn", "auto")
CLASSES = "classes"  # the model for one class per row; the others are for tags
METHODS = ("auto", "anchors", "argmax", "verified")
MEASURING_METHODS = ("auto", "verified")  # those under which a verified sample sets the rates
FIND_GROUPS = "auto"  # as tag_groups
_SINGLE_LABEL_SETTINGS = ("argmax", "false_positive", "false_negative", "shared_rates")
# Unless a reason is given, these values are judgements.
MAX_ESTIMATED_SETS = 64  # the most label sets of a "ccn", whose matrix then has about 4,000 free entries
# "auto" splits a group that has several tags on in more than this share of the rows where it has any
OFTEN_TOGETHER = 0.05

# One rate for all tags, one per tag, or a rate for some tags by name or column.
FixedRates: TypeAlias = ArrayLike | Mapping[str, float] | Mapping[int, float]


@dataclass(frozen=True)
class Options:
    """The arguments of ``estimate_noise`` that say what to estimate, and how."""

    model: str
    tag_groups: TagGroups | None = None
    method: str = "auto"
    on_conflict: str = "error"
    level: float = 0.95
    false_positive: FixedRates | None = None
    false_negative: FixedRates | None = None
    shared_rates: bool = False

    def __post_init__(self) -> None:
        allowed = {"model": (*MODELS, CLASSES), "method": METHODS, "on_conflict": ON_CONFLICT}
        for name, choices in allowed.items():
            if not isinstance(value := getattr(self, name), str) or value not in choices:
                raise ValueError(f"{name} must be one of {name_some(choices)}, not {value!r}.")
        check_level(self.level)
        if self.model in ("stsn", "ccn"):
            self._refuse(
                ("false_positive", "false_negative"), f"the model {self.model!r}, which has no such rate."
            )
        if self.model in ("group", "ccn"):
            self._refuse(("shared_rates",), f"the free matrices of the model {self.model!r}.")
        if self.model == CLASSES:
            self._refuse((*_SINGLE_LABEL_SETTINGS, "tag_groups"), "one class per row. Leave it out.")

    @property
    def finds_groups(self) -> bool:
        return isinstance(self.tag_groups, str) and self.tag_groups == FIND_GROUPS

    def with_groups(self, found: Sequence[Sequence[int]]) -> "Options":
        """Nobody promised that a found group's tags never meet, so a row with two is not refused."""
        return replace(self, tag_groups=[list(group) for group in found], on_conflict="unknown")

    def check_for_votes(self) -> None:
        """Refuse the settings that only a single label per row has a use for."""
        self._refuse(
            (*_SINGLE_LABEL_SETTINGS, "ccn"),
            Phrase("Votes", "annotators' votes"),
            ", where each annotator has rates of their own. Leave it out",
            Phrase(", or pass votes.majority().", "."),
        )

    def _refuse(self, settings: Sequence[str], *what: Part) -> None:
        """Raise a ValueError if one of these is set: it does not apply to ``what``."""
        in_use: dict[str, Part | None] = {
            "ccn": Phrase("model='ccn'", Option("noise", "ccn")) if self.model == "ccn" else None,
            "argmax": "method='argmax'" if self.method == "argmax" else None,
            "tag_groups": None if self.tag_groups is None else TAG_GROUPS,
        }
        for name in ("false_positive", "false_negative", "shared_rates"):
            is_set = self.shared_rates if name == "shared_rates" else getattr(self, name) is not None
            in_use[name] = Phrase(name, Option(name)) if is_set else None
        for setting in filter(None, map(in_use.get, settings)):
            raise ValueError(Message(setting, " does not apply to ", *what))

    def fixed_rates(self, labels: Labels) -> NDArray[np.float64]:
        """The false-positive and false-negative rates given in advance, NaN where none is. 2 × tags."""
        fixed = np.full((2, labels.shape[1]), np.nan)
        for row, name in zip(fixed, ("false_positive", "false_negative"), strict=True):
            rates = getattr(self, name)
            if hasattr(rates, "keys"):
                for tag in list(rates.keys()):
                    row[resolve_groups([[tag]], labels.tags, complete=False)[0][0]] = check_rates(
                        rates[tag], name
                    )
            elif rates is not None:
                rates = check_rates(rates, name)
                column_order(None, np.size(rates) if np.ndim(rates) else len(row), labels.tags, name)
                row[:] = rates
        if (too_large := np.nansum(fixed, axis=0) >= 1 - SINGULAR_MARGIN).any():
            tag = labels.tags[int(too_large.argmax())]
            raise ValueError(f"The fixed rates of {tag!r} reach 1, where the noise model is singular.")
        return fixed

    def layout(self, labels: Labels) -> list[Block]:
        """Split the tags into the model's blocks, which err independently. Their matrices are noise-free."""
        if self.model == "ccn":
            return [_observed_sets(labels)]
        if self.tag_groups is None and self.model in ("stsn", "group"):
            raise ValueError(
                Message(
                    f"The model {self.model!r} needs ",
                    TAG_GROUPS,
                    ", such as ",
                    Phrase("[[0, 1], [2, 3, 4]].", "'a,b;c,d'."),
                )
            )
        groups = resolve_groups(None if self.finds_groups else self.tag_groups, labels.tags, complete=False)
        if self.model == "ifn" and (len(groups) < labels.shape[1] or self.finds_groups):
            note(TAG_GROUPS, " has no effect on the model 'ifn'. Use 'stsn', 'group' or 'auto' for groups.")
        if self.model == "ifn":
            groups = tuple((column,) for column in range(labels.shape[1]))
        if self.model == "auto":
            groups = tuple(part for group in groups for part in _unless_often_together(group, labels))
        if self.model == "auto" and len(groups) == labels.shape[1]:
            groups = tuple(sorted(groups))
        return [Block.of_group(group) for group in groups]


def _unless_often_together(group: tuple[int, ...], labels: Labels) -> list[tuple[int, ...]]:
    if len(group) == 1:
        return [group]
    active = labels.values[:, list(group)].sum(axis=1)
    share = np.count_nonzero(active > 1) / max(1, int(np.count_nonzero(active)))
    if share <= OFTEN_TOGETHER:
        return [group]
    warnings.warn(
        f"The tags of the group {name_some([labels.tags[column] for column in group])} occur together in "
        f"{share:.0%} of its rows, so they are not alternatives. Each gets its own two rates (IFN).",
        stacklevel=5,
    )
    return [(column,) for column in group]


def _observed_sets(labels: Labels) -> Block:
    sets = np.unique(labels.values[labels.known.all(axis=1)], axis=0)
    if not 2 <= len(sets) <= MAX_ESTIMATED_SETS:
        raise ValueError(
            f"The model 'ccn' needs 2 to {MAX_ESTIMATED_SETS} distinct label sets, but Y has {len(sets):,}. "
            "Use 'ifn', 'stsn' or 'group'."
        )
    return Block(tuple(range(labels.shape[1])), sets, np.eye(len(sets)))
