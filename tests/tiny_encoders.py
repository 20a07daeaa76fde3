"""Encoders with random weights, small enough to be trained in a test."""

import pytest
import torch

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "dog", "sat"]


def save_text_encoder(folder, width=8, longest=512, dense=True):
    """A transformer, pooling and perhaps a dense layer, saved in ``folder / "model"`` and returned."""
    transformers = pytest.importorskip("transformers")
    library = pytest.importorskip("sentence_transformers")
    from sentence_transformers.sentence_transformer import modules

    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(WORDS),
        hidden_size=width,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=width,
        max_position_embeddings=longest,
    )
    transformers.BertModel(config).save_pretrained(folder / "bert")
    transformers.BertTokenizer({word: at for at, word in enumerate(WORDS)}).save_pretrained(folder / "bert")
    parts = [modules.Transformer(str(folder / "bert")), modules.Pooling(width)] + [
        modules.Dense(width, 4)
    ] * dense
    model = library.SentenceTransformer(modules=parts, device="cpu")
    model.save(str(folder / "model"), create_model_card=False)
    return model


def save_picture_encoder(folder):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=32, patch_size=8
    )
    transformers.Dinov2Model(config).save_pretrained(folder)
    return folder
