"""Estimating, training and predicting on generated data, on CUDA and on the CPU."""

import numpy as np
import pandas as pd
import torch

from benchmarks import common
from noisyml import NoisyClassifier
from noisyml.cpe import MLP


def job(X, Y, given, cpe, device):
    def work():
        classifier = NoisyClassifier(cpe=cpe, device=device, random_state=0).fit(X, given)
        return classifier.noise_, classifier.predict(X)

    (noise, predicted), seconds = common.timed(work)
    error = (np.abs(noise.false_positive - 0.1).mean() + np.abs(noise.false_negative - 0.3).mean()) / 2
    return {"seconds": seconds, "rate error": error, "hamming": np.mean(predicted != Y)}


def main(argv=None):
    parser = common.parser(__doc__, data=False)
    parser.add_argument("--large", action="store_true", help="also 1,000,000 × 768 with 100 tags, on CUDA")
    arguments = parser.parse_args(argv)
    devices = ["cuda", "cpu"] if torch.cuda.is_available() else ["cpu"]
    print(
        torch.cuda.get_device_name() if "cuda" in devices else "No GPU",
        f"and {torch.get_num_threads()} threads",
    )
    cases = [("linear", (100_000, 768, 100), devices), ("mlp", (50_000, 256, 30), devices)]
    if arguments.quick:
        cases = [(name, (500, 8, 3), devices) for name, _, _ in cases]
    if arguments.large:
        cases.append(("linear", (1_000_000, 768, 100), ["cuda"]))
    rows = []
    for name, shape, own_devices in cases:
        cpe, data = MLP(batch_size=1024, max_epochs=20) if name == "mlp" else name, common.generated(*shape)
        for device in own_devices:
            job(*(part[:500] for part in data), cpe, device)  # the first call pays for imports and start-up
            rows.append({"cpe": name, "shape": shape, "device": device} | job(*data, cpe, device))
    common.show("Estimate, train and predict", pd.DataFrame(rows), 4)


if __name__ == "__main__":
    main()
