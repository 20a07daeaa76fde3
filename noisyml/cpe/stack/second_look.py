"""A second look at out-of-fold logits, before any label is judged by them.

A model that cannot fit the labels takes right ones for noise. So the pilot searches the residuals of any CPE,
and of a user's own probabilities. Where it finds a pattern, trees and the nearest rows join in a stack, and
take up what the pattern explains. Only what they cannot explain either is left to count as noise.
"""

import numpy as np

from noisyml._base import progress
from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.base import CPE, TrainingSet
from noisyml.cpe.objectives import Objective
from noisyml.cpe.stack.members import MISFIT, agreed, is_worth_nearest, trees_for
from noisyml.cpe.stack.model import AutoCPE
from noisyml.cpe.stack.nearest import spaces_of
from noisyml.cpe.stack.pilot import Pilot
from noisyml.cpe.stack.survey import Survey
from noisyml.cpe.stack.weights import fit_weights


class SecondLook:
    """At the logits of one ``cpe``; or of the user's own model, if that is None.

    The automatic CPE has had its trees, and gains the nearest rows wherever they are worth trying. Any other
    was chosen by the user, and is left as it is unless it clearly does not fit.

    Attributes
    ----------
    misfit : ndarray of bool
        For each of the first logits that it saw, whether a pattern explains MISFIT of its residuals.
    helpers : list of str
        The members that it has given a weight.
    """

    def __init__(self, data: TrainingSet, cpe: CPE | None) -> None:
        self.data, self.is_automatic = data, isinstance(cpe, AutoCPE)
        self.misfit = np.zeros(0, dtype=bool)
        self.helpers: list[str] = []
        self._finds_nothing = False  # in the first logits; it then looks at no others

    def mended(self, objective: Objective, logits: Tensor) -> Tensor:
        """Rows × width × heads: ``logits`` themselves, unless a pattern is left in their residuals."""
        if self._finds_nothing:
            return logits
        data, is_first = self.data, not len(self.misfit)
        with progress.task("Testing the fit"):
            pilot = Pilot.of(Survey.of(data), objective, logits)
            shares = (
                pilot.among_nearest
                if self.is_automatic
                else np.maximum(pilot.among_nearest, pilot.in_columns)
            )
            members = self._helpers(pilot, shares)
        if is_first:
            self.misfit, self._finds_nothing = shares.ravel() >= MISFIT, not members
        if not members:
            return logits
        names, others, serves = zip(*members, strict=True)
        weights = fit_weights(
            data, objective, [logits, *others], torch.stack([torch.ones_like(serves[0]), *serves])
        )
        if is_first:
            earning = (name for name, own in zip(names, weights.by_member[1:], strict=True) if own.any())
            self.helpers = list(dict.fromkeys(earning))
        return weights.combine([logits, *others])

    def _helpers(self, pilot: Pilot, shares: np.ndarray) -> list[tuple[str, Tensor, Tensor]]:
        """Each one's name, its out-of-fold logits, and the heads that it serves."""
        survey, is_wanted = pilot.survey, np.asarray((shares >= MISFIT).any(axis=0))
        if self.is_automatic:
            is_wanted = is_worth_nearest(pilot) | bool(survey.vectors)
        if not (heads := agreed(self.data, is_wanted)).any():
            return []
        helpers = [
            ("the nearest rows", space.cross_fit(pilot.objective), heads) for space in spaces_of(survey)
        ]
        for trees, own in [] if self.is_automatic else trees_for(pilot, MISFIT):
            helpers.append((trees.name, trees.cross_fit(pilot.objective, own), own))
        return helpers
