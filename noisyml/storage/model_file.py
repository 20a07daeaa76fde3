"""Saved models: one safetensors file, whose header holds versioned JSON. Nothing is pickled."""

from typing import Any

from noisyml._base.types import PathLike
from noisyml.storage.container import MODEL, open_file, write_file


def save(model: Any, path: PathLike, *, metadata: dict[str, Any] | None = None, rows: bool = False) -> None:
    """Write a fitted estimator, or a Pipeline of a Featurizer and one, to ``path``: whole or not at all.

    Parameters
    ----------
    model : estimator or Pipeline
        Fitted. Classes of your own in it must be ``Storable``: what only pickle could restore is refused.
    path : str or path-like
        The model file.
    metadata : dict, default=None
        JSON to keep with the model.
    rows : bool, default=False
        Whether to keep what the model knows of its training rows: their ids, labels and probabilities, and
        the annotators' names. The rates are always kept, and predictions need neither.
    """
    from noisyml.storage.encoding import Encoder  # loads torch, which reading data does not need

    encoder = Encoder(keeps_rows=rows)
    write_file(path, MODEL, {"model": encoder.model(model), "metadata": metadata or {}}, encoder.arrays)


def load(path: PathLike, module: Any = None) -> Any:
    """The model that ``save`` wrote. It predicts on the CPU if it was set to a GPU that is not here.

    A model that was trained with your own network needs ``module``: a network of the same architecture,
    or the function that built it. A copy of it receives the saved weights.

    Parameters
    ----------
    path : str or path-like
        The model file.
    module : torch.nn.Module or callable, default=None
        Your own network, or its builder.

    Returns
    -------
    estimator or Pipeline
        The model. Classes of your own in it must be defined already: a file never causes their import.
    """
    from noisyml.storage.decoding import Decoder  # loads scikit-learn

    with open_file(path, MODEL) as (stored, arrays, version):
        return Decoder(arrays, version, stored["metadata"], module).value(stored["model"])


def read_metadata(path: PathLike) -> dict[str, Any]:
    """The ``metadata`` that was passed to ``save``."""
    with open_file(path, MODEL) as (stored, _, _):
        return stored["metadata"]
