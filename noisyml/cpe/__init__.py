"""Class probability estimators (CPEs): objectives, solvers, networks, cross-fitting and devices."""

from typing import TypeAlias

import torch
from sklearn.base import BaseEstimator

from noisyml._base.progress import show_progress
from noisyml.cpe.base import CPE
from noisyml.cpe.linear.model import LinearCPE
from noisyml.cpe.neural.networks import MLP, NetworkCPE
from noisyml.cpe.scikit import SklearnCPE

__all__ = ["CPE", "MLP", "LinearCPE", "NetworkCPE", "SklearnCPE", "show_progress"]

CPELike: TypeAlias = str | CPE | torch.nn.Module | BaseEstimator


def as_cpe(cpe: CPELike) -> CPE:
    """The CPE that a learner's ``cpe`` argument stands for.

    Parameters
    ----------
    cpe : {"linear", "mlp"}, CPE, torch.nn.Module or scikit-learn classifier
        A name, or what is to be trained.

    Returns
    -------
    CPE
        ``cpe`` itself if it is one.
    """
    if isinstance(cpe, CPE):
        return cpe
    if isinstance(cpe, torch.nn.Module):
        return NetworkCPE(cpe)
    if isinstance(cpe, str) and cpe in ("linear", "mlp"):
        return LinearCPE() if cpe == "linear" else MLP()
    if hasattr(cpe, "fit") and not isinstance(cpe, type):
        return SklearnCPE(cpe)
    raise ValueError(
        "cpe must be 'linear', 'mlp', a CPE object, a torch.nn.Module or a scikit-learn classifier, "
        f"not {cpe!r}."
    )
