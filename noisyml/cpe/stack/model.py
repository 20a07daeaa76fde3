"""The automatic CPE: a linear model, with whichever other members earn a weight beside it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from noisyml._base.docstrings import shares_parameters
from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.base import CPE, Model, TrainingSet
from noisyml.cpe.data.features import Features, Matrix
from noisyml.cpe.devices import default_torch_modes, to_tensor
from noisyml.cpe.objectives import Objective, split_outputs
from noisyml.cpe.stack.members import FURTHER_MEMBERS, Member, linear_members
from noisyml.cpe.stack.pilot import Pilot
from noisyml.cpe.stack.survey import Survey
from noisyml.cpe.stack.views import View
from noisyml.cpe.stack.weights import Weights, fit_weights


@dataclass(frozen=True, eq=False)
class Part:
    """A member's ``model`` of its ``view``. Its outputs, times ``weights``, go to these ``places``."""

    model: Model
    view: View | None
    places: NDArray[np.int64]
    weights: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class StackedModel(Model):
    """logits = ``constants``, plus what each of the ``parts`` adds."""

    parts: tuple[Part, ...]
    constants: NDArray[np.float32]

    def __post_init__(self) -> None:
        """Refuse parts that do not fit together, since they may come from a file."""
        for part in self.parts:
            is_placed = part.places.shape == part.weights.shape and part.places.dtype.kind == "i"
            if not (is_placed and ((part.places >= 0) & (part.places < len(self.constants))).all()):
                raise ValueError("The stack is damaged: a member's outputs have no place in it.")

    @default_torch_modes()
    def outputs(self, features: Features) -> Tensor:
        total = to_tensor(self.constants, features.device).repeat(features.shape[0], 1)
        for part in self.parts:
            own = features if part.view is None else part.view.of(features)
            places, weights = (to_tensor(each, features.device) for each in (part.places, part.weights))
            total.index_add_(1, places, part.model.outputs(own) * weights)
        return total

    @property
    def is_plain(self) -> bool:
        return all(part.model.is_plain for part in self.parts)

    def logits(self, X: Matrix) -> NDArray[np.float32]:
        total = np.tile(self.constants, (X.shape[0], 1))
        for part in self.parts:
            own = X if part.view is None else part.view.checked(X.shape[1])(X)
            total[:, part.places] += part.model.logits(own) * part.weights
        return total


@dataclass(frozen=True)
class _Stacked:
    """The ``members`` that were tried for an ``objective``, and their ``weights``."""

    objective: Objective
    members: list[Member]
    weights: Weights

    def weights_of(self, member: Member) -> Tensor:
        """By head; 0 if it was not tried."""
        by_member = self.weights.by_member
        return by_member[self.members.index(member)] if member in self.members else 0 * by_member[0]


@dataclass
class _Panel:
    """What has been learned of one training set."""

    members: list[Member]  # those that are always tried
    has_pattern: bool | None = None  # whether the first pilot asked for more; if not, no other is run
    stacked: list[_Stacked] = field(default_factory=list)
    last: _Stacked | None = None  # the latest fit, unless that had one member


class AutoCPE(CPE):
    """A stack whose members earn their weights on out-of-fold logits. This is ``cpe="auto"``.

    It always has a linear model, and further ones for an encoder's vectors. Boosted trees and a kernel
    model join where a cheap pilot finds a pattern in the residuals. With one member, it is exactly
    ``LinearCPE()``.

    Examples
    --------
    >>> from noisyml import NoisyClassifier
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> model = NoisyClassifier(noise=None, random_state=0).fit(X, (abs(X) < 1).astype(int))
    >>> model.predict([[0, -2]]).tolist()
    [[1, 0]]
    """

    @default_torch_modes()
    def cross_fit(self, data: TrainingSet, objective: Objective) -> Tensor:
        panel, every_head = (
            self._panel(data),
            torch.ones(objective.shape[1], dtype=torch.bool, device=data.device),
        )
        tried = [(member, every_head) for member in panel.members]
        logits = [member.cross_fit(objective, heads) for member, heads in tried]

        def stacked() -> Tensor:
            members, serves = zip(*tried, strict=True)
            panel.last = _Stacked(
                objective, list(members), fit_weights(data, objective, logits, torch.stack(serves))
            )
            return panel.last.weights.combine(logits)

        panel.last = None
        combined = logits[0] if len(tried) == 1 else stacked()
        if panel.has_pattern is not False:
            survey = Survey.of(data)
            first = Pilot.of(survey, objective, combined)
            for further_for in FURTHER_MEMBERS:
                # On few columns trees are cheap, and sharper at an edge. On many, they get what is left.
                pilot = first if survey.is_narrow else Pilot.of(survey, objective, combined)
                for member, heads in further_for(pilot):
                    tried.append((member, heads))
                    logits.append(member.cross_fit(objective, heads))
                    combined, panel.has_pattern = stacked(), True
        panel.has_pattern = bool(panel.has_pattern)
        panel.stacked += [] if panel.last is None else [panel.last]
        return combined

    @default_torch_modes()
    def train(self, data: TrainingSet, objectives: Sequence[Objective]) -> Model:
        panel, shapes = self._panel(data), [objective.shape for objective in objectives]
        if len(panel.members) == 1 and not panel.has_pattern:
            linear = panel.members[0].cpe.train(data, objectives)
            if (
                panel.has_pattern is None
            ):  # the pilot can do with the fitted rows' logits, and saves the folds
                pairs = zip(objectives, split_outputs(linear.outputs(data.features), shapes), strict=True)
                pilots = (Pilot.of(Survey.of(data), *pair) for pair in pairs)
                panel.has_pattern = any(further(pilot) for pilot in pilots for further in FURTHER_MEMBERS)
            if not panel.has_pattern:
                return linear
        stacks = [self._stacked(data, objective) for objective in objectives]
        constants, panel.last = torch.cat([stack.weights.constants.flatten() for stack in stacks]), stacks[0]
        places = split_outputs(torch.arange(len(constants), device=data.device)[None], shapes)
        parts = []
        for member in dict.fromkeys(member for stack in stacks for member in stack.members):
            served = [
                (stack.objective, stack.weights_of(member), own[0])
                for stack, own in zip(stacks, places, strict=True)
            ]
            if served := [each for each in served if each[1].any()]:
                parts.append(_trained(member, served))
        return StackedModel(tuple(parts), constants.cpu().numpy())

    @shares_parameters(CPE.describe.__doc__)
    def describe(self, data: TrainingSet) -> str:
        """The members that have a weight in the latest fit, each with its share of all weights."""
        panel, shares = self._panel(data), defaultdict[str, float](float)
        if (last := panel.last) is not None:
            for member, own in zip(last.members, last.weights.by_member, strict=True):
                if own.any():
                    shares[member.name] += float(own.sum() / last.weights.by_member.sum())
        if len(shares) < 2:
            return next(iter(shares), panel.members[0].name)
        *others, final = (f"{name} ({share:.0%})" for name, share in shares.items())
        return f"a stack of {', '.join(others)} and {final}"

    @shares_parameters(CPE.describe.__doc__)
    def is_linear(self, data: TrainingSet) -> bool:
        """Whether a pilot has settled that the linear model is its only member."""
        return len(self._panel(data).members) == 1 and self._panel(data).has_pattern is False

    def _members(self, data: TrainingSet) -> list[Member]:
        return linear_members(Survey.of(data))

    def _panel(self, data: TrainingSet) -> _Panel:
        data.features.require_matrix("The automatic CPE")
        return data.kept((type(self), *self.get_params().values()), lambda: _Panel(self._members(data)))

    def _stacked(self, data: TrainingSet, objective: Objective) -> _Stacked:
        panel = self._panel(data)
        if earlier := [stack for stack in panel.stacked if stack.objective.equals(objective)]:
            return earlier[-1]
        self.cross_fit(data, objective)
        alone = Weights(data.weights.new_ones(1, objective.shape[1]), data.weights.new_zeros(objective.shape))
        return panel.last or _Stacked(objective, panel.members, alone)


def _trained(member: Member, served: list[tuple[Objective, Tensor, Tensor]]) -> Part:
    """``served`` has, for some objectives, the member's weight of each head, and the logits' places."""
    objectives, places, weights = [], [], []
    for objective, by_head, own_places in served:
        heads = torch.nonzero(by_head)[:, 0]
        objectives.append(objective if len(heads) == len(by_head) else objective.heads(heads))
        places.append(own_places[:, heads].flatten())
        weights.append(by_head[heads].repeat(len(own_places)))
    model = member.cpe.train(member.data, objectives)
    flat_places, flat_weights = (torch.cat(each).cpu().numpy() for each in (places, weights))
    return Part(model, member.view, flat_places, flat_weights)
