"""Embed texts with a sentence-transformers model."""

import hashlib
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from noisyml._base.messages import Message, Option
from noisyml.features.encoders.base import Encoder
from noisyml.features.encoders.cache import RECIPE, Vectors, cached_vectors

if TYPE_CHECKING:
    from torch import Tensor

_TEXTS_AT_ONCE = 512  # are sorted by length, and written to the cache together
_STRAY_TOKENS = 2  # a tokenizer without its files has no more than these beside its special ones
_BATCH = 32  # pieces in one pass of the network


class TextEncoder(Encoder):
    """A sentence-transformers model."""

    wanted, default_owner = "a sentence-transformers model", "sentence-transformers"

    def __init__(self, name: str, device: str = "auto") -> None:
        if find_spec("sentence_transformers") is None:
            remedy = "Install noisyml with its extra [text], or leave the option out to use the words alone."
            raise ImportError(
                Message(Option("encoder"), " needs the package sentence-transformers. ", remedy)
            )
        super().__init__(name, device)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Texts × dimensions: the model's own vector, and then its pooled layers, each part of length 1.

        The layers are the middle and the last one, as their means and then their maxima over the tokens. A
        maximum tells whether something occurs at all, which a mean dilutes.
        """

        def encode(positions: list[int]) -> Vectors:
            return self._encode([texts[at] for at in positions])

        key = f"layers-{RECIPE}-{self.contents}"
        return cached_vectors(key, text_checksums(texts), encode, _TEXTS_AT_ONCE, "Encoding texts")

    def pieces(self, text: str) -> list[str]:
        """The text, halved at spaces until the model can read each piece to its end."""
        network = self.network
        if network.transformers_model is None or len(text) < 2:  # a table of word vectors has no limit
            return [text]
        if len(network.tokenizer(self._prompt + text, verbose=False)["input_ids"]) <= network.max_seq_length:
            return [text]
        middle = max(text.rfind(" ", len(text) // 4 + 1, len(text) // 2 + 1), 0) or len(text) // 2
        return self.pieces(text[:middle]) + self.pieces(text[middle:])

    def tokens(self, pieces: Sequence[str], device: Any) -> dict[str, Any]:
        """What the network takes for these pieces of texts."""
        batch = self.network.preprocess(list(pieces), prompt=self._prompt or None)
        return {name: part.to(device) if hasattr(part, "to") else part for name, part in batch.items()}

    @property
    def _prompt(self) -> str:
        return self.network.prompts.get(self.network.default_prompt_name) or ""

    def _encode(self, texts: Sequence[str]) -> Vectors:
        import torch
        from torch.nn.functional import normalize

        from noisyml.cpe.devices import default_torch_modes

        by_text = [self.pieces(text) for text in texts]
        pieces = [piece for own in by_text for piece in own]
        lengths = np.array([len(piece) + 1 for piece in pieces])
        order = np.argsort(lengths, kind="stable")
        with default_torch_modes(), torch.no_grad():
            batches = [
                self._pooled([pieces[at] for at in order[start : start + _BATCH]])
                for start in range(0, len(order), _BATCH)
            ]
            starts, parts = np.cumsum([0, *map(len, by_text[:-1])]), []
            for at, by_batch in enumerate(zip(*batches, strict=True)):
                part = torch.cat(by_batch).float().cpu().numpy()[np.argsort(order)]
                is_maximum = at > len(batches[0]) // 2
                joined = np.maximum.reduceat(part, starts) if is_maximum else None
                parts.append(np.add.reduceat(part * lengths[:, None], starts) if joined is None else joined)
            return np.hstack([normalize(torch.from_numpy(part).float()).numpy() for part in parts])

    def _pooled(self, pieces: Sequence[str]) -> list["Tensor"]:
        outputs = self.network(self.tokens(pieces, self.network.device))
        if not (layers := outputs.get("all_layer_embeddings")):
            return [outputs["sentence_embedding"]]
        layers, is_token = (layers[(len(layers) - 1) // 2], layers[-1]), outputs["attention_mask"][..., None]
        means = [(layer * is_token).sum(dim=1) / is_token.sum(dim=1).clamp(min=1) for layer in layers]
        maxima = [layer.masked_fill(is_token == 0, layer.min()).amax(dim=1) for layer in layers]
        return [outputs["sentence_embedding"], *means, *maxima]

    def _load(self) -> Any:
        from sentence_transformers import SentenceTransformer

        from noisyml.cpe.devices import resolve_device

        options: dict[str, Any] = {"trust_remote_code": False, "model_kwargs": {"use_safetensors": True}}
        network = SentenceTransformer(str(self.path), device=str(resolve_device(self.device)), **options)
        if (model := network.transformers_model) is not None:
            self._load_whole(type(model), model.name_or_path)
            if len(network.tokenizer) <= len(network.tokenizer.all_special_ids) + _STRAY_TOKENS:
                raise ValueError("It has no tokenizer files, so all texts would look the same.")
            model.config.output_hidden_states = True
        return network.eval()


def text_checksums(texts: Sequence[str]) -> list[bytes]:
    return [hashlib.sha256(text.encode(errors="surrogatepass")).digest() for text in texts]
