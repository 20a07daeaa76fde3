"""The manual's two training loops beat the uncorrected loss, and the Trainer's steps are scaled rightly."""

import contextlib

import numpy as np
import pytest
import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

from noisyml import IFN
from noisyml.correction import ForwardLoss, NCEFPLoss
from tests.test_docs import ROOT, examples

NOISE = IFN([0.1, 0.2, 0.0], [0.3, 0.1, 0.4])
TOKENS = np.random.default_rng(0).integers(1, 8, (22, 4))
GIVEN = (TOKENS[:, :3] > 4).astype(np.float32)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The names that the manual's examples define."""
    names = {}
    with contextlib.chdir(tmp_path_factory.mktemp("page")):
        exec("\n".join(examples(ROOT / "docs" / "own-network.md")), names)
    return names


def test_the_plain_loop_gains_from_the_corrected_loss_and_from_the_posterior(page):
    errors = page["loop_errors"]
    assert max(errors["corrected"], errors["posterior"]) < 0.75 * errors["uncorrected"]


def test_the_trainer_gains_over_training_as_long_without_correction(page, tmp_path, monkeypatch):
    np.testing.assert_allclose(page["estimate"].noise.false_negative, [0.3, 0.4, 0.5, 0.6], atol=0.07)
    monkeypatch.chdir(tmp_path)
    rival = Trainer(page["plain"].model, page["arguments"], train_dataset=page["trainer"].train_dataset)
    rival.train()
    true, test = page["true"][page["test"]], page["data"][page["test"]]
    assert (
        (page["tags"] != true).mean() < 0.02 < 0.06 < ((rival.predict(test).predictions > 0) != true).mean()
    )


@pytest.fixture
def step(tmp_path):
    """The change that one pass of SGD over 22 rows makes to a tiny network's weights."""

    def step(loss, labels, batch_size=22, n_outputs=3, **settings):
        torch.manual_seed(0)
        size = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        size |= {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, "initializer_range": 0.3}
        config = BertConfig(
            vocab_size=8, num_labels=n_outputs, problem_type="multi_label_classification", **size
        )
        model = BertForSequenceClassification(config)
        before = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
        arguments = TrainingArguments(
            tmp_path,
            num_train_epochs=1,
            optim="sgd",
            learning_rate=1.0,
            max_grad_norm=0,
            per_device_train_batch_size=batch_size,
            gradient_accumulation_steps=-(-22 // batch_size),
            save_strategy="no",
            use_cpu=True,
            disable_tqdm=True,
            **settings,
        )
        data = [{"input_ids": row, "labels": tags} for row, tags in zip(TOKENS, labels, strict=True)]
        Trainer(model, arguments, train_dataset=data, compute_loss_func=loss).train()
        return torch.nn.utils.parameters_to_vector(model.parameters()).detach() - before

    return step


@pytest.mark.parametrize("criterion", [ForwardLoss(NOISE), NCEFPLoss(NOISE, GIVEN)], ids=["forward", "ncefp"])
@pytest.mark.parametrize("unknown", [np.nan, -100])
def test_accumulated_batches_of_unequal_size_make_the_step_of_one_batch(step, criterion, unknown):
    labels = np.where(TOKENS[:, 1:] == 1, unknown, GIVEN).astype(np.float32)
    whole, accumulated = (
        step(criterion.for_trainer(), labels, size, criterion.n_outputs) for size in (22, 8)
    )
    assert whole.norm() > 0.01
    torch.testing.assert_close(accumulated, whole, atol=1e-5, rtol=1e-3)


def test_a_batchs_own_mean_would_be_scaled_wrongly(step):
    def naive(outputs, labels, num_items_in_batch):
        return ForwardLoss(NOISE)(outputs.logits, labels)

    torch.testing.assert_close(step(naive, GIVEN, 11), 2 * step(naive, GIVEN), atol=1e-5, rtol=1e-3)


def test_soft_targets_make_the_step_of_the_models_own_loss(step):
    soft = (TOKENS[:, :3] / 8).astype(np.float32)
    found = step(ForwardLoss(NOISE).for_trainer(posterior=True), soft, 8)
    torch.testing.assert_close(found, step(None, soft), atol=1e-5, rtol=1e-3)


def test_mixed_precision_makes_nearly_the_same_step(step):
    exact, mixed = (step(ForwardLoss(NOISE).for_trainer(), GIVEN, 8, bf16=bf16) for bf16 in (False, True))
    assert 0 < (mixed - exact).norm() < 0.1 * exact.norm()


def test_the_trainers_loss_takes_any_form_of_outputs_and_needs_labels():
    loss, logits, labels = ForwardLoss(NOISE).for_trainer(), torch.ones(22, 3), torch.tensor(GIVEN)
    for outputs in (logits, (logits, None), {"logits": logits}):
        torch.testing.assert_close(loss(outputs, labels), ForwardLoss(NOISE)(logits, labels) / 3)
    with pytest.raises(ValueError, match="'labels'"):
        loss(logits, None)


def test_a_count_that_is_repeated_for_each_gpu_gives_the_loss_of_one():
    """Where one process sees several, the Trainer then multiplies the loss by their number."""
    loss, logits, labels = ForwardLoss(NOISE).for_trainer(), torch.ones(22, 3), torch.tensor(GIVEN)
    repeated = torch.full((4, 1), GIVEN.size)
    assert 4 * loss(logits, labels, repeated) == pytest.approx(loss(logits, labels, GIVEN.size))
