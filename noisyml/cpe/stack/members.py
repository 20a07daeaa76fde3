"""The members that a stack can have, and when each is worth its time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.base import CPE, TrainingSet
from noisyml.cpe.linear.model import LinearCPE
from noisyml.cpe.objectives import Objective
from noisyml.cpe.stack.nearest import spaces_of
from noisyml.cpe.stack.pilot import Pilot
from noisyml.cpe.stack.survey import Survey
from noisyml.cpe.stack.views import Columns, View, Waves
from noisyml.cpe.trees.model import TreesCPE

# Unless a reason is given, these values are judgements. The shares are the pilot's.
MISFIT = 0.05  # from this share on, a model does not fit
# A member is worth trying from this share on. One that takes longer than trees do for one tag of a table with
# CHEAP_VALUES values other than 0, which is a few seconds, has to promise more: twice as much for four times
# the work.
WORTH_TRYING, CHEAP_VALUES = 0.01, 250_000
TREE_RATE, MOST_TREES, TREE_ROWS, TREE_COLUMNS = 0.2, 300, 20_000, 100  # these bound the trees' time
WAVES_PER_COLUMN, MOST_WAVES = 128, 1024


@dataclass(frozen=True, eq=False)
class Member:
    """A CPE on a ``view`` of the features, or on them as they are. ``data`` has that view."""

    cpe: CPE
    data: TrainingSet
    view: View | None = None
    title: str = ""

    @property
    def name(self) -> str:
        return self.title or self.cpe.describe(self.data)

    def cross_fit(self, objective: Objective, heads: Tensor) -> Tensor:
        """Rows × width × heads, with 0 where ``heads`` is false."""
        if heads.all():
            return self.cpe.cross_fit(self.data, objective)
        logits = self.data.weights.new_zeros(self.data.n_rows, *objective.shape)
        at = torch.nonzero(heads)[:, 0]
        logits[..., at] = self.cpe.cross_fit(self.data, objective.heads(at))
        return logits


def _linear_on(data: TrainingSet, view: View, title: str) -> Member:
    return Member(LinearCPE(), data.with_features(view.of(data.features)), view, title)


def linear_members(survey: Survey) -> list[Member]:
    """One linear model. An encoder's vectors get their own, together and singly: each needs another ridge."""
    data, views = survey.data, [survey.vector_columns, *survey.vectors * (len(survey.vectors) > 1)]
    if len(survey.vectors) + bool(len(survey.other_columns)) < 2:
        return [Member(LinearCPE(), data)]
    members = [
        _linear_on(data, Columns(own, True), "linear models of the encoder's vectors") for own in views
    ]
    if len(others := survey.other_columns):
        members.insert(
            0, _linear_on(data, Columns(others, False), "a linear model of the words or other columns")
        )
    return members


def trees_for(pilot: Pilot, least_share: float = WORTH_TRYING) -> list[tuple[Member, Tensor]]:
    """The trees, with the heads that they are to serve: the most promising, while they pay. Or nothing."""
    survey, shares = pilot.survey, pilot.in_columns
    if survey.is_narrow:
        shares = np.maximum(shares, pilot.among_nearest * (pilot.among_nearest >= MISFIT))
    by_head, width = shares.max(axis=0), len(shares)
    rows, columns = (
        min(1, TREE_ROWS / survey.data.n_rows),
        TREE_COLUMNS / max(len(survey.filled_columns), TREE_COLUMNS),
    )
    places = np.argsort(-by_head, kind="stable").argsort() + 1
    work = places * max(_n_values(survey) * rows * columns / CHEAP_VALUES, 1) * (width + 4) / 5
    heads = agreed(survey.data, by_head >= np.maximum(WORTH_TRYING * np.sqrt(work), least_share))
    trees = TreesCPE(
        learning_rate=TREE_RATE, max_trees=MOST_TREES, max_rows=TREE_ROWS, max_columns=TREE_COLUMNS
    )
    return [(survey.data.kept(TreesCPE, lambda: Member(trees, survey.data)), heads)] * bool(heads.any())


def kernel_for(pilot: Pilot) -> list[tuple[Member, Tensor]]:
    """A model that does what the nearest rows do and can be saved, with its heads. Or nothing."""
    survey, data = pilot.survey, pilot.survey.data
    if survey.vectors or not (heads := agreed(data, is_worth_nearest(pilot))).any():
        return []

    def make() -> Member:
        (space,), rng = spaces_of(survey), np.random.default_rng(data.seed)
        n_waves = min(WAVES_PER_COLUMN * len(space.columns), MOST_WAVES)
        # The kernel falls to 1/e at the usual distance between two rows.
        frequencies = rng.normal(size=(len(space.columns), n_waves)) / (space.scale * space.radius)[:, None]
        phases = rng.uniform(0, 2 * np.pi, n_waves).astype(np.float32)
        return _linear_on(
            data, Waves(space.columns, space.center, frequencies.astype(np.float32), phases), "a kernel model"
        )

    return [(data.kept(Waves, make), heads)]


FURTHER_MEMBERS = (kernel_for, trees_for)  # the cheaper one first


def is_worth_nearest(pilot: Pilot) -> NDArray[np.bool_]:
    """For each head. They cost the same for one head as for all, so all have them if they promise enough."""
    shares, work = pilot.among_nearest, max(_n_values(pilot.survey) / CHEAP_VALUES, 1)
    return (shares >= MISFIT).any(axis=0) | (shares.mean() >= WORTH_TRYING * np.sqrt(work))


def _n_values(survey: Survey) -> float:
    """About how many values other than 0 the filled columns hold, in all rows."""
    return float(survey.n_values[survey.filled_columns].sum() * survey.data.n_rows / len(survey.rows))


def agreed(data: TrainingSet, heads: NDArray[np.bool_]) -> Tensor:
    """The first process's choice of ``heads``, so that rounding cannot give another process other members."""
    return data.features.from_first_process(data.tensor(heads, torch.int64)).bool()
