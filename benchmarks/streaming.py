"""Peak memory of ``noisyml audit`` and ``fit`` on a folder of Parquet files, as the rows grow tenfold.

python -m benchmarks.streaming [--quick]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import parser

N_FEATURES, N_TAGS, FILE_ROWS = 256, 5, 20_000


def write_folder(folder, n_rows):
    """An embedding column, and tags that depend on it, with 10% invented and 20% missed."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(N_FEATURES, N_TAGS))
    for first in range(0, n_rows, FILE_ROWS):
        X = rng.standard_normal((min(FILE_ROWS, n_rows - first), N_FEATURES), dtype=np.float32)
        true = X @ weights > 8
        given = true ^ (rng.random(true.shape) < np.where(true, 0.2, 0.1))
        columns = {f"tag{tag}": given[:, tag] for tag in range(N_TAGS)}
        columns["embedding"] = pa.FixedSizeListArray.from_arrays(X.ravel(), N_FEATURES)
        pq.write_table(pa.table(columns), folder / f"part-{first:09}.parquet")


def measure(*arguments):
    """The peak resident memory in MiB, and the CPU seconds, of one command."""
    process = subprocess.Popen(
        [sys.executable, "-m", "noisyml", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"noisyml {arguments[0]} failed.")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), usage.ru_utime + usage.ru_stime


def main():
    arguments = parser(__doc__, data=False).parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    print("command       rows  features (MiB)  peak (MiB)  CPU seconds")
    for n_rows in (500, 5000) if arguments.quick else (60_000, 600_000):
        with tempfile.TemporaryDirectory(dir=arguments.out) as scratch:
            data = Path(scratch, "data")
            write_folder(data, n_rows)
            for command in ("audit", "fit"):
                peak, seconds = measure(command, data, "--labels", "tag*", "--out", Path(scratch, command))
                size = n_rows * N_FEATURES * 4 / 2**20
                print(
                    f"{command:<7} {n_rows:>10,} {size:>15,.0f} {peak:>11,.0f} {seconds:>12.0f}", flush=True
                )


if __name__ == "__main__":
    main()
