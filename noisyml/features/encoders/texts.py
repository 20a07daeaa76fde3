"""Embed texts with a sentence-transformers model."""

import hashlib
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from noisyml._base.messages import Message, Option
from noisyml.features.encoders.base import Encoder
from noisyml.features.encoders.cache import RECIPE, Vectors, cached_vectors

_BATCH = 512  # the library sorts these by length, and runs smaller batches of them


class TextEncoder(Encoder):
    """A sentence-transformers model."""

    wanted, default_owner = "a sentence-transformers model", "sentence-transformers"

    def __init__(self, name: str) -> None:
        if find_spec("sentence_transformers") is None:
            remedy = "Install noisyml with its extra [text], or leave the option out to use TF-IDF."
            raise ImportError(
                Message(Option("encoder"), " needs the package sentence-transformers. ", remedy)
            )
        super().__init__(name)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Texts × dimensions, each row of length 1."""

        def encode(positions: list[int]) -> Vectors:
            batch = [texts[at] for at in positions]
            vectors = self.network.encode(batch, normalize_embeddings=True, show_progress_bar=False)
            return np.asarray(vectors, dtype=np.float32)

        checksums = [hashlib.sha256(text.encode(errors="surrogatepass")).digest() for text in texts]
        return cached_vectors(f"text-{RECIPE}-{self.contents}", checksums, encode, _BATCH, "Encoding texts")

    def _load(self) -> Any:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(
            str(self.path), trust_remote_code=False, model_kwargs={"use_safetensors": True}
        )
