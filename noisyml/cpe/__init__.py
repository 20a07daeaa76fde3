"""Class probability estimators (CPEs): objectives, solvers, networks, cross-fitting and devices."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from sklearn.base import BaseEstimator

from noisyml._base.exports import on_demand
from noisyml._base.progress import show_progress
from noisyml._base.pytorch import Module
from noisyml.cpe.base import CPE
from noisyml.cpe.linear.model import LinearCPE
from noisyml.cpe.scikit import SklearnCPE
from noisyml.cpe.stack.model import AutoCPE
from noisyml.cpe.trees.model import TreesCPE

if TYPE_CHECKING:
    from noisyml.cpe.neural.networks import MLP, NetworkCPE
    from noisyml.cpe.tuning.model import FineTuneCPE

_named = __getattr__ = on_demand(
    __name__, {"neural.networks": ("MLP", "NetworkCPE"), "tuning.model": ("FineTuneCPE",)}
)

__all__ = [
    "CPE",
    "MLP",
    "AutoCPE",
    "FineTuneCPE",
    "LinearCPE",
    "NetworkCPE",
    "SklearnCPE",
    "TreesCPE",
    "show_progress",
]

CPELike: TypeAlias = str | CPE | Module | BaseEstimator

NAMED: dict[str, Callable[[], CPE]] = {
    "auto": AutoCPE,
    "linear": LinearCPE,
    "trees": TreesCPE,
    "mlp": lambda: _named("MLP")(),
    "fine-tune": lambda: _named("FineTuneCPE")(),
}


def as_cpe(cpe: CPELike) -> CPE:
    """The CPE that a learner's ``cpe`` argument stands for.

    Parameters
    ----------
    cpe : {"auto", "linear", "trees", "mlp", "fine-tune"}, CPE, torch.nn.Module or scikit-learn classifier
        A name, or what is to be trained.

    Returns
    -------
    CPE
        ``cpe`` itself if it is one.
    """
    if isinstance(cpe, CPE):
        return cpe
    if isinstance(cpe, Module):
        return _named("NetworkCPE")(cpe)
    if isinstance(cpe, str) and cpe in NAMED:
        return NAMED[cpe]()
    if hasattr(cpe, "fit") and not isinstance(cpe, type):
        return SklearnCPE(cpe)
    raise ValueError(
        f"cpe must be {', '.join(map(repr, NAMED))}, a CPE object, a torch.nn.Module or a scikit-learn "
        f"classifier, not {cpe!r}."
    )
