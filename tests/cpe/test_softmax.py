import torch

from noisyml.cpe.objectives import Softmax, class_objective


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
