from pathlib import Path

import pytest

from noisyml.diagnostics import rate_cost
from noisyml.storage import load_audit


def test_an_audits_folder_leads_with_the_three_figures_and_a_bare_file_does_not(run, pets):
    pets.numbers().to_csv("pets.csv", index=False)
    assert run("audit pets.csv --labels cat,dog,fish --out a").status == 0
    estimate = load_audit("a").estimate
    cost, text = rate_cost(estimate), run("bounds a --plot cost.svg").out
    assert text.splitlines()[:4] == cost.summary().splitlines()[:4]
    assert "further random rows" in Path("cost.svg").read_text()
    result, bare = run("bounds a --loss f1 --json").json, run("bounds a/rates.csv --loss f1 --json").json
    assert result["cost"]["at_most"] == pytest.approx(rate_cost(estimate, loss="f1").at_most)
    assert [row["n_checked"] for row in result["cost"]["forecast"]] == [0, 100, 300, 900]
    assert list(bare) == ["algorithm", "bounds"]
    assert result["bounds"][0]["sharp_total"] == pytest.approx(bare["bounds"][0]["sharp_total"], rel=0.01)


def test_a_folder_with_only_rates_gives_the_bounds_for_the_worst_data(run):
    Path("old").mkdir()
    assert "holds no audit" in run("bounds old").error
    Path("old/rates.csv").write_text(
        "target,parameter,estimate\na,false_positive,0.1\na,false_negative,0.3\n"
    )
    text = run("bounds old --rate-error 0.03 0.5").out
    assert text.startswith("This folder holds no out-of-fold probabilities")
    narrow, wide = (line for line in text.splitlines() if line.split()[:1] == ["all"])
    assert "0.1000" in narrow
    assert "says nothing" in wide
    assert "says nothing" not in narrow
