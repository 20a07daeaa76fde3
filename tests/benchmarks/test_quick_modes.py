from importlib import import_module

import pytest


@pytest.mark.parametrize(
    ("name", "needs_data", "heading"),
    [
        ("estimation", True, "Mean absolute rate error"),
        ("people", True, "relative to ignoring the noise"),
        ("hard_cases", False, "under mix-ups"),
        ("review", True, "A planned review"),
        ("regret", True, "Measured regret against"),
        ("groups", True, "Mean error of σ"),
        ("known_losses", True, "ridge by log-loss"),
        ("coverage", False, "Coverage over"),
        ("devices", False, "Estimate, train and predict"),
        ("speed", True, "Seconds, and log-loss"),
        ("audit", True, "The whole audit"),
        ("scaling", True, "Fit and predict"),
    ],
)
def test_a_quick_run_prints_its_tables(name, needs_data, heading, request, tmp_path, capsys):
    data = ["--data", str(request.getfixturevalue("data_dir"))] if needs_data else []
    import_module(f"benchmarks.{name}").main(["--quick", "--out", str(tmp_path), *data])
    output = capsys.readouterr().out
    assert heading in output
    assert "NaN" not in output
