import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import noisyml

READ = "--text review --features x0 --labels tags --id name"
# Each process runs several commands, since importing torch takes longer than they do.
SCRIPT = """
import os, sys
from noisyml.cli import main
for command, port in zip(sys.argv[1::2], sys.argv[2::2]):
    os.environ["MASTER_PORT"] = port
    if "dying" in command and os.environ["RANK"] == "1":
        import noisyml.cpe.linear.solver
        noisyml.cpe.linear.solver.LinearProblem.solve = lambda *_: os._exit(9)
    if status := main(command.split()):
        sys.exit(status)
"""


def write_parts(frame, folder, cuts):
    Path(folder).mkdir()
    for number, rows in enumerate(np.split(np.arange(len(frame)), cuts)):
        frame.iloc[rows].to_parquet(f"{folder}/part-{number}.parquet", index=False)


def estimates(result):
    return [rate["estimate"] for rate in result["rates"]]


def test_a_folder_in_batches_matches_one_file(run, pets, sheet, monkeypatch):
    monkeypatch.setattr("noisyml.readers.formats.parquet.BATCH_ROWS", 128)
    frame = pets.texts().assign(x0=pets.frame["x0"], kind=["a"] * 450 + ["7"] * 450)
    frame.to_parquet("whole.parquet")
    write_parts(frame, "parts", [100, 110, 700])
    whole, parts, one_part = (
        run("audit --json", READ, f"--features x0,kind {name} --out out-{Path(name).name}").json
        for name in ("whole.parquet", "parts", "parts/part-2.parquet")
    )
    assert parts["rows"] == whole["rows"] == 900
    assert estimates(parts) == pytest.approx(estimates(whole), abs=0.006)
    assert estimates(one_part) != pytest.approx(estimates(whole), abs=0.006)
    assert sheet("out-parts/to_check.csv")[:100].equals(sheet("out-whole.parquet/to_check.csv")[:100])
    assert run("fix parts --fixes out-parts/label_errors.csv --out fixed").status == 0
    fixed = pd.read_parquet("fixed")["tags"].str.get_dummies(";")[["cat", "dog", "fish"]]
    assert (fixed != pets.true).mean(axis=None) < 0.05 < (pets.given != pets.true).mean()


def test_a_partitioned_folder_and_a_partial_learner(run, pets):
    pets.numbers().assign(year=np.arange(900) % 2).to_parquet("parts", partition_cols=["year"])
    result = run("fit parts --labels cat,dog,fish --method natal --out model --json").json
    assert (result["rows"], result["feature_columns"]) == (900, ["x0", "x1", "x2", "year"])


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def test_two_processes_match_one_and_stop_together(run, pets, sheet):
    frame = pets.texts().assign(x0=pets.frame["x0"])
    write_parts(frame, "uneven", [150, 200])
    write_parts(pets.numbers(), "single", [])
    pets.numbers()[:400].to_csv("small.csv", index=False)
    commands = [
        f"audit uneven {READ} --json --out ?-audit",
        "fit single --labels cat,dog,fish --json --out ?-model",
        "fit small.csv --labels cat,dog,fish --cpe mlp --noise none --json --out ?-network",
        "predict ?-model single --json --out ?-tags.csv",
    ]
    jobs = [*(command.replace("?", "two") for command in commands), f"audit uneven {READ} --out dying"]
    arguments = [str(word) for pair in zip(jobs, free_ports(len(jobs)), strict=True) for word in pair]
    environment = os.environ | {
        "PYTHONPATH": str(Path(noisyml.__file__).parents[1]),
        "MASTER_ADDR": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "1",
        "WORLD_SIZE": "2",
    }
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", SCRIPT, *arguments],
            env=environment | {"RANK": str(rank)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]
    try:
        (out, err), (other_out, other_err) = (process.communicate(timeout=240) for process in processes)
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [1, 9], err + other_err
    assert err.endswith("Another process of this job has stopped. Nothing was written.\n")
    assert other_out == ""
    assert not [path for path in Path().iterdir() if path.name.startswith((".", "dying"))]

    two = json.loads("[" + out.replace("\n}\n{", "\n},{") + "]")
    one = [run(command.replace("?", "one")).json for command in commands]
    for ours, theirs in zip(one[:2], two[:2], strict=True):
        assert ours["rows"] == theirs["rows"] == 900
        assert estimates(ours) == pytest.approx(estimates(theirs), abs=0.01)
    assert sheet("one-audit/to_check.csv")[:100].equals(sheet("two-audit/to_check.csv")[:100])
    proba = [pd.read_csv(f"{name}-tags.csv").filter(like="probability").to_numpy() for name in ("one", "two")]
    np.testing.assert_allclose(*proba, atol=0.02)
    predicted = noisyml.load("two-network").predict(pets.frame)
    assert (predicted != pets.true).mean() < 0.1 < (pets.given != pets.true).mean()

    # The rival sees only half the rows, as a process would that did not hear from the other.
    pets.numbers()[:450].to_csv("half.csv", index=False)
    half = run("fit half.csv --labels cat,dog,fish --json --out half-model").json
    assert estimates(half) != pytest.approx(estimates(two[1]), abs=0.01)
    assert run("predict half-model single --out half-tags.csv").status == 0
    assert np.abs(pd.read_csv("half-tags.csv").filter(like="probability").to_numpy() - proba[1]).max() > 0.02
