"""Which candidates a row's neighbours support: the first step of PAR-VLS."""

from itertools import combinations_with_replacement

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.optimize import nnls
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import minmax_scale, normalize

from noisyml._base.pytorch import Tensor
from noisyml.cpe.data.features import Matrix
from noisyml.partial.candidates import Candidates

PROPAGATION = 0.95  # the share of a row's confidence that comes from its neighbours
MAX_ROUNDS = 1000  # of propagation, should it not settle before
TOLERANCE = 1e-5  # propagation has settled when no confidence moves by more


def credible_tags(candidates: Candidates, n_neighbors: int, credibility: float) -> Tensor:
    """Rows × tags: the unverified candidates with enough support, and always a row's best supported."""
    credible = candidates.unverified_candidates.cpu().numpy()
    rows = np.flatnonzero(candidates.noisy.any(dim=1).cpu().numpy())
    if len(rows) > 1:
        X, offset = _scaled_rows(candidates, rows)
        S = candidates.values.cpu().numpy()[rows].astype(np.float64)
        search = NearestNeighbors(n_neighbors=min(n_neighbors, len(rows) - 1))
        distances, neighbours = search.fit(X).kneighbors()
        confidences = propagate(_graph(reconstruction_weights(X, offset, neighbours), neighbours), S)
        closeness = 1 - normalize(distances, "l1")
        support = minmax_scale(_graph(closeness, neighbours) @ confidences, axis=1) * S
        credible[rows] &= support >= np.minimum(credibility, support.max(axis=1, keepdims=True))
    return candidates.data.tensor(credible)


def reconstruction_weights(
    X: Matrix, offset: NDArray[np.float64], neighbours: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Rows × neighbours: non-negative least-squares weights for the rows X − offset, summing to 1."""
    members = np.column_stack([np.arange(len(neighbours)), neighbours])
    size, along = members.shape[1], (X @ offset)[members]
    grams = offset @ offset - along[:, :, None] - along[:, None, :]
    for a, b in combinations_with_replacement(range(size), 2):
        grams[:, a, b] += (X[members[:, a]] * X[members[:, b]]).sum(axis=1)
        grams[:, b, a] = grams[:, a, b]
    # Any vectors with these inner products pose the same problem, in far fewer dimensions.
    values, vectors = np.linalg.eigh(grams)
    values = values.clip(min=0) + 1e-9 * values[:, -1:].clip(min=1e-9)
    roots = np.sqrt(values)[:, :, None] * vectors.mT
    return normalize(np.array([nnls(root[:, 1:], root[:, 0], maxiter=100 * size)[0] for root in roots]), "l1")


def propagate(graph: sp.csr_array, S: NDArray[np.float64]) -> NDArray[np.float64]:
    """Confidences from 0 to 1, from the fixed point of P = 0.95 HP + 0.05 S, normalised on the candidates."""
    confidences = S
    for _ in range(MAX_ROUNDS):
        previous, confidences = confidences, (PROPAGATION * (graph @ confidences) + 1 - PROPAGATION) * S
        confidences /= confidences.sum(axis=1, keepdims=True).clip(min=1e-300)
        if np.abs(confidences - previous).max() < TOLERANCE:
            break
    return minmax_scale(normalize(confidences, "l1", axis=0) * S.sum(axis=0), axis=1)


def _scaled_rows(candidates: Candidates, rows: NDArray[np.intp]) -> tuple[Matrix, NDArray[np.float64]]:
    """The scaled ``rows`` on the CPU, and the offset that sparse ones still have to lose."""
    X, scaling = candidates.data.features.array, candidates.data.design(True).scaling
    assert X is not None  # PARVLS refuses streamed rows
    if sp.issparse(X):
        return sp.csr_array(scaling.apply(X[rows]), dtype=np.float64), scaling.offset.astype(np.float64)
    values = X[rows] if scaling.limits is None else np.clip(X[rows], *scaling.limits)
    return (values - scaling.center) * scaling.factor, np.zeros(X.shape[1])


def _graph(weights: NDArray[np.float64], neighbours: NDArray[np.intp]) -> sp.csr_array:
    starts = np.arange(0, neighbours.size + 1, neighbours.shape[1])
    return sp.csr_array((weights.ravel(), neighbours.ravel(), starts), shape=(len(weights), len(weights)))
