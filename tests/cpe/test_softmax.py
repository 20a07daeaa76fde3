import numpy as np
import pandas as pd
import pytest
import torch

from noisyml.cpe import LinearCPE
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.objectives import Softmax, class_objective
from noisyml.labels import as_labels
from tests.class_noise import many_rare_classes, uniform


def test_the_loss_is_the_likelihood_through_the_matrix_and_the_gradient_is_its_own():
    generator = torch.Generator().manual_seed(0)
    matrix = torch.rand(3, 3, generator=generator, dtype=torch.float64).softmax(dim=1)
    given = torch.tensor([0, 2, 1, 1])
    logits = torch.randn(4, 2, 3, 1, generator=generator, dtype=torch.float64, requires_grad=True)
    known = torch.tensor([1, 1, 1, 0])[:, None]
    objective = class_objective(Softmax, matrix.T[given] * known)
    expected = -(logits[..., 0].softmax(dim=2) @ matrix)[torch.arange(4), :, given].log() * known
    torch.testing.assert_close(objective.loss(logits)[..., 0, 0], expected)
    (gradient,) = torch.autograd.grad(expected.sum(), logits)
    torch.testing.assert_close(objective.gradient(logits.detach().clone()), gradient)


@pytest.mark.parametrize("seed", range(4))
def test_no_fold_ends_on_the_plateau_where_one_class_takes_every_row(seed):
    X, true, given = many_rare_classes(seed)
    data = TrainingSet(X, as_labels(np.eye(34)[given]), device="cpu", random_state=seed)
    likelihoods = data.tensor(uniform(34, 0.2)[given], torch.float32)
    predicted = LinearCPE().cross_fit(data, class_objective(Softmax, likelihoods))[..., 0].argmax(dim=1)
    assert pd.Series(predicted.numpy() == true).groupby(data.folds.numpy()).mean().min() > 0.8
