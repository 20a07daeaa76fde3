"""Tables 6 to 8 and 12 to 14: convolutional networks on images of three MNIST digits."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from benchmarks import common
from benchmarks.paper import published, tables
from benchmarks.paper.trials import Split, Trial
from noisyml.cpe import NetworkCPE
from noisyml.data.generated import DIGIT_GROUPS, compose_digits

N_TAGS = 10
ESTIMATION_FOLDS = 3


@dataclass(frozen=True)
class Size:
    n_train: int
    n_test: int
    digit: int  # the side of a digit in pixels; an image is three digits wide
    height: int
    channels: tuple[int, ...]
    batch_size: int
    learning_rate: float
    epochs: int
    trials: int


SIZES = {
    "paper": Size(55_040, 13_760, 28, 84, (32, 64, 128), 128, 1e-3, epochs=50, trials=5),
    "small": Size(6_000, 3_000, 14, 14, (8, 16, 32), 64, 3e-3, epochs=10, trials=1),
    "quick": Size(200, 100, 7, 8, (4,), 64, 3e-3, epochs=1, trials=1),
}


def three_digits(folder, size):
    """Training and test images, from MNIST's training and test digits."""
    with np.load(folder / "mnist.npz", allow_pickle=False) as file:
        images, digits, is_test = file["images"], file["digits"], file["is_test"]
    shrunk = nn.functional.adaptive_avg_pool2d(torch.from_numpy(images) / 255, size.digit).numpy()
    rng = np.random.default_rng(0)
    (X_train, Y_train), (X_test, Y_test) = (
        compose_digits(shrunk[pool], digits[pool], n_rows, 3, rng)
        for pool, n_rows in ((~is_test, size.n_train), (is_test, size.n_test))
    )
    X_train, X_test = (at_random_heights(X, size.height, rng) for X in (X_train, X_test))
    return Split(X_train, X_test, Y_train, Y_test, DIGIT_GROUPS)


def at_random_heights(strips, height, rng):
    """Rows × 1 × height × width images, in which each square digit of a strip keeps its columns."""
    n_rows, side, width = strips.shape
    images = np.zeros((n_rows, 1, height, width), dtype=np.float32)
    for left in range(0, width, side):
        lines = rng.integers(height - side + 1, size=(n_rows, 1)) + np.arange(side)
        images[np.arange(n_rows)[:, None], 0, lines, left : left + side] = strips[:, :, left : left + side]
    return images


def network(channels, n_outputs):
    """The paper's network. Its hidden layer is wider for F1, which has more outputs than tags."""
    layers = []
    for inputs, outputs in pairwise((1, *channels)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()]
    body = nn.Sequential(*layers).to(memory_format=torch.channels_last)
    hidden = 512 if n_outputs > 2 * N_TAGS else 128
    return nn.Sequential(body, nn.Flatten(), nn.LazyLinear(hidden), nn.ReLU(), nn.Linear(hidden, n_outputs))


def main(argv=None):
    parser = tables.parser(__doc__, published.MNIST)
    parser.add_argument("--paper-size", action="store_true", help="the paper's rows, images and networks")
    parser.add_argument("--device", default="cpu", help="cpu, or cuda, which --paper-size needs in practice")
    parser.add_argument("--epochs", type=int, help="the most epochs for one network")
    arguments = parser.parse_args(argv)
    name = "quick" if arguments.quick else "paper" if arguments.paper_size else "small"
    size = replace(SIZES[name], epochs=arguments.epochs or SIZES[name].epochs)
    print(size)
    split = three_digits(arguments.data, size)
    cpe = NetworkCPE(
        partial(network, size.channels),
        learning_rate=size.learning_rate,
        batch_size=size.batch_size,
        max_epochs=size.epochs,
        patience=3,
    )
    tables.reproduce(
        common.Results(arguments, "paper-mnist"),
        published.MNIST,
        arguments,
        lambda level, seed: Trial(split, level, seed, cpe, arguments.device, ESTIMATION_FOLDS),
        size.trials,
        size=name,
        epochs=size.epochs,
        device=arguments.device,
    )


if __name__ == "__main__":
    main()
