import pkgutil

import pandas as pd
import pytest

from benchmarks.stages import comparison
from benchmarks.stages.__main__ import TABLE
from benchmarks.stages.cases import BENCHMARKS
from benchmarks.stages.reuse import Reuse
from benchmarks.stages.switches import STAGES, switched_off


@pytest.mark.parametrize("name", STAGES)
def test_a_switch_finds_its_target_and_puts_it_back(name):
    def targets():
        return [pkgutil.resolve_name(f"noisyml.{target}") for target in STAGES[name].patches]

    before = targets()
    with switched_off([name]):
        assert all(off != on for off, on in zip(targets(), before, strict=True))
    assert targets() == before


def test_each_figure_of_the_methods_page_comes_from_a_benchmark_that_reaches_its_stage():
    lines = pd.read_csv(TABLE)
    without_figure = {  # the page gives their reasons in words
        "merge copies before a small fit",
        "allow for unseen rows with errors",
        "recalibrate only on clear evidence",
    }
    assert set(STAGES) - set(lines["stage"]) == without_figure
    for line in lines.itertuples():
        benchmark = BENCHMARKS[line.benchmark]
        assert benchmark.kind in STAGES[line.stage].kinds
        assert line.view in ("mean", "worst", *benchmark.named_settings)


def test_kept_results_are_those_of_a_new_run():
    benchmark, reuse = BENCHMARKS["mix-ups"], Reuse()
    case = benchmark.make(None, 0, *benchmark.settings[0])
    with switched_off(["allow for impure anchors"]):
        new = benchmark.measure(case, 0)
    with reuse.installed():
        all_on = benchmark.measure(case, 0)
        reuse.targets = list(STAGES["allow for impure anchors"].patches)
        with switched_off(["allow for impure anchors"]):
            kept = benchmark.measure(case, 0)
    assert kept == pytest.approx(new, nan_ok=True)
    assert kept != pytest.approx(all_on, nan_ok=True)


def test_a_change_counts_only_beyond_the_noise_between_seeds():
    losses = {comparison.BASELINE: [9, 10, 11], "slight": [9.5, 10.5, 11.5], "needed": [14, 15, 16]}
    runs = [(off, "one", seed, loss) for off, by_seed in losses.items() for seed, loss in enumerate(by_seed)]
    table = comparison.changes(pd.DataFrame(runs, columns=["off", "setting", "seed", "loss"]))
    assert table.query("view == 'mean'")["times the noise"].tolist() == [0.5, 5]
    assert comparison.clearly_earned(table) == {"needed"}


def test_a_quick_run_tells_a_stage_that_helps_from_one_that_is_not_reached(quick):
    table = quick("stages.__main__")("mix-ups: changes")
    precision = table.loc["search for mix-ups", "1 - average precision, %", "mean"]
    assert precision["on"] < 5 < precision["off"]
    assert "count copies once" not in table.index
