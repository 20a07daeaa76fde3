import json

import numpy as np
import pandas as pd
import pytest

import noisyml
from benchmarks import slices as benchmark
from noisyml import IFN, Votes, estimate_noise, plan_review
from noisyml._stats.intervals import Measurement
from noisyml._stats.small_areas import pooled_shares
from noisyml.cli import main
from noisyml.diagnostics import find_slices, slice_errors
from noisyml.diagnostics.slices.cutting import slicings
from noisyml.report import plot_slices
from tests.simulation import answers


def test_pooled_intervals_are_narrower_and_hold_also_for_an_odd_part():
    rng, true = np.random.default_rng(0), np.r_[np.full(7, 0.1), 0.4]
    holds, widths, errors, plain_holds = [], [], [], []
    for _ in range(150):
        own = [Measurement.counted(rng.binomial(20, share), 20) for share in true]
        point, lower, upper = pooled_shares(own, np.full(8, 0.1), np.full(8, 100.0), 0.95)
        holds.append((lower <= true) & (true <= upper))
        widths.append(np.mean(upper - lower) / np.mean([np.ptp(one.interval(0.95)) for one in own]))
        errors.append([np.abs(point - true).mean(), np.abs([one.share for one in own] - true).mean()])
        least, most = Measurement(np.mean([one.share for one in own]), 160).interval(0.95)
        plain_holds.append(least <= true[-1] <= most)
    assert np.mean(holds, axis=0).min() >= 0.93 > 0.1 > np.mean(plain_holds)
    assert np.mean(widths) < 0.92
    assert np.divide(*np.mean(errors, axis=0)) < 0.9


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (pd.to_datetime(["2026-01-04", "2026-01-05", None]), ["2025-12-29", "2026-01-05", "(empty)"]),
        (pd.to_datetime(["2025-01-04T10:00Z", "2026-01-05T10:00Z"]), ["2025-01", "2026-01"]),
        (["Acme", " acme", "1.10", "1.1", ""], ["Acme", "1.10", "1.1", "(empty)"]),
        (np.arange(100), ["0 to 19", "20 to 39", "40 to 59", "60 to 79", "80 to 99"]),
        ([3, 1, 3], ["3", "1"]),
    ],
)
def test_a_column_is_cut_by_its_kind(column, values):
    assert slicings({"a": column}, len(column))[0].values == values


@pytest.mark.parametrize("case", ["random", "planned", "consistent"])
def test_the_worst_vendor_comes_first_and_the_intervals_hold(case):
    found = benchmark.vendors(case, 0)
    assert (found["hold"], found["worst first"]) == (1, True)
    assert found["width"] < 0.17  # that of a plain count among 60 rows


@pytest.mark.parametrize("has_votes", [False, True])
def test_slices_of_tags_and_votes(has_votes):
    rng = np.random.default_rng(0)
    X, vendor = rng.normal(size=(3000, 3)), rng.choice(["good", "fair", "bad"], 3000)
    true = (X > 0.3).astype(int)
    Y = true ^ (rng.random(true.shape) < np.where(vendor == "bad", 0.3, 0.03)[:, None])
    by, wrong = {"vendor": vendor}, pd.Series((true != Y).mean(axis=1)).groupby(vendor).mean()
    if has_votes:
        Y = Votes(np.tile(np.arange(3000), 2), np.r_[vendor, ["own"] * 3000], np.vstack([Y, true]))
        by, wrong["own"] = {"vendor": pd.Series(Y.annotators).rename_axis("vote")}, 0
    for verified in (None, answers(true, slice(240))):
        estimate = estimate_noise(X, Y, cpe="linear", Y_verified=verified, random_state=0)
        table = slice_errors(estimate, by, Y).set_index("value")
        assert (table["lower"].le(wrong) & table["upper"].ge(wrong)).all()
        assert (table.index[0], table["lower"].iloc[0] > 0.15) == ("bad", True)
        assert table["estimate"].isna().all() == (table["upper"] == 1).all() == (verified is None)


def test_a_harder_slice_is_not_called_wrong():
    rng = np.random.default_rng(0)
    true, is_hard = rng.integers(2, size=4000), np.arange(4000) < 1000
    X = np.column_stack([np.where(is_hard, 0.3, 4) * (true - 0.5) + rng.normal(size=4000) / 2, is_hard])
    table = slice_errors(estimate_noise(X, true, "classes", random_state=0), {"hard": is_hard})
    assert table["disagreement"].max() > 0.3
    assert table["lower"].max() < 0.01


def test_a_plan_gives_a_small_slice_enough_rows():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    Y, is_small = IFN(0.05, 0.1).corrupt(X > 0, 0), np.arange(3000) < 120
    estimate = estimate_noise(X, Y, cpe="linear", random_state=0)
    assert is_small[plan_review(estimate, Y, 100, 0).rows].sum() < 12
    assert is_small[plan_review(estimate, Y, 100, 0, by={"small": is_small}).rows].sum() >= 22


@pytest.mark.parametrize(("case", "expected"), [("5%", True), ("0%", False), ("0% planned", False)])
def test_a_faulty_rule_is_found_and_slips_give_nothing(case, expected):
    found = benchmark.rules(case, 1)
    assert (found["rule found"], found["another found"]) == (expected, False)
    assert not expected or found["size, over the real"] == pytest.approx(1, abs=0.25)


def test_categories_and_ranges_are_found_for_tags():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"amount": rng.uniform(0, 100, 4000), "shop": rng.choice(list("abcdefgh"), 4000)})
    X = rng.normal(size=(4000, 2))
    true = pd.DataFrame(X > 0, columns=["late", "paid"]).astype(int)
    given = true.assign(
        late=true["late"] * (table["amount"] < 80), paid=true["paid"] | (table["shop"] == "c")
    )
    estimate = estimate_noise(
        X, given, Y_verified=true.where(true.index.to_series() < 400, axis=0), random_state=0
    )
    found = find_slices(estimate, table).set_index("column")
    assert found.loc["shop", "sentence"].startswith(
        "Rows whose 'shop' is 'c' are given 'paid' wrongly: about 2"
    )
    assert found.loc["amount", "value"].startswith(("above 79", "above 80"))
    assert found.loc["amount", "wrong_rows"] == pytest.approx((true != given)["late"].sum(), rel=0.25)
    assert find_slices(estimate_noise(X, given, random_state=0), table).empty


def test_the_gate_stops_a_bad_week_after_writing_the_audit(tmp_path, capsys):
    rng = np.random.default_rng(0)
    (X, true), week = benchmark.blobs(rng, 1800, 3, 3), np.repeat([0, 1, 2], 600)
    days = pd.Timestamp("2026-03-02") + pd.to_timedelta(7 * week + rng.integers(7, size=1800), "D")
    given = benchmark.slipped(rng, true, np.where(week == 2, 0.5, 0.05), 3)
    table = pd.DataFrame(X[:, :3], columns=list("xyz")).assign(day=days, label=np.array(list("abc"))[given])
    table.to_csv(tmp_path / "data.csv", index=False)
    command = ["audit", str(tmp_path / "data.csv"), "--by", "day", "--out", str(tmp_path / "out"), "--json"]
    assert main([*command, "--fail-above", "25%"]) == 3
    result = json.loads(capsys.readouterr().out)
    assert result["feature_columns"] == list("xyz")
    assert [one["value"] for one in result["gate"]["failures"]] == ["2026-03-16"]
    assert "'day' = '2026-03-16'" in result["gate"]["reason"]
    assert "clear-cut" in result["gate"]["rests_on"]
    written = pd.read_csv(tmp_path / "out" / "slices.csv")
    assert list(written)[:7] == ["column", "value", "rows", "verified_rows", "estimate", "lower", "upper"]
    assert "by week" in plot_slices(written).axes[0].get_title(loc="left")

    good = noisyml.audit(table[:1200], by="day", features="x,y,z,day", fail_above=0.25, out=tmp_path / "out")
    assert (good.gate.passed, "may still be above" in good.gate.reason) == (True, True)
    noisyml.audit(table[:1200].drop(columns="day"), out=tmp_path / "out")
    assert not (tmp_path / "out" / "slices.csv").exists()
