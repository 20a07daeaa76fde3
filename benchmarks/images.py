"""A folder of MNIST digits with a fifth of them misfiled: how well the flags find those, and how fast."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import precision_recall_fscore_support

from benchmarks import common
from noisyml import Featurizer, estimate_noise, find_label_errors, read_dataset

MISFILED_SHARE = 0.2


def build_folder(data, folder, n_pictures, seed=0):
    """Write the first digits as ``CLASS/NUMBER.png``. The file's number gives its true class."""
    with np.load(Path(data) / "mnist.npz", allow_pickle=False) as file:
        images, digits = file["images"][:n_pictures], file["digits"][:n_pictures].astype(int)
    rng = np.random.default_rng(seed)
    is_misfiled = rng.permutation(n_pictures) < MISFILED_SHARE * n_pictures
    filed_as = (digits + is_misfiled * rng.integers(1, 10, n_pictures)) % 10
    for number, (image, digit) in enumerate(zip(images, filed_as, strict=True)):
        (folder / str(digit)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / str(digit) / f"{number:05}.png")
    return digits


def score(folder, digits, encoder, model):
    """A picture is flagged if any of its labels is."""
    dataset = read_dataset(folder)
    paths = [Path(path) for path in dataset.ids]
    is_misfiled = [int(path.parent.name) != digits[int(path.stem)] for path in paths]
    start = time.process_time()
    X = Featurizer(image="path", image_encoder=encoder, image_folder=folder).fit_transform(dataset.X)
    seconds = time.process_time() - start
    given = dataset.Y.argmax(axis=1) if model == "classes" else dataset.Y
    estimate = estimate_noise(X, given, model=model, random_state=0)
    rows = find_label_errors(X, given, estimate=estimate)["row"]
    found = precision_recall_fscore_support(is_misfiled, np.isin(range(len(X)), rows), average="binary")
    return dict(zip(("precision", "recall", "f1"), found, strict=False)) | {"cpu_ms": 1000 * seconds / len(X)}


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--pictures", type=int, default=1000, help="how many digits to file")
    parser.add_argument("--encoder", help="a vision model, in place of the default")
    parser.add_argument("--model", default="classes", help="the noise model to estimate")
    arguments = parser.parse_args(argv)
    n_pictures = 150 if arguments.quick else arguments.pictures
    folder = arguments.out / f"digits-{n_pictures}"
    digits = build_folder(arguments.data, folder, n_pictures)
    result = score(folder, digits, arguments.encoder, arguments.model)
    common.show(f"Flags on {folder}, and CPU time per picture (less if cached)", pd.DataFrame([result]))


if __name__ == "__main__":
    main()
