"""What the synthetic experiments share: the score against the number of training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import pandas as pd
from matplotlib.figure import Figure

from benchmarks import common
from benchmarks.paper.published import SYNTHETIC_SECONDS
from benchmarks.paper.trials import BASELINES, ESTIMATED, METRIC_NAMES, METRICS, Split, Trial
from noisyml.report.figures import plot_style, save_figure

SIZES = (1_000, 2_000, 5_000, 10_000, 20_000, 40_000)
QUICK_SIZES = (200, 400)
N_TEST = 10_000


@dataclass(frozen=True)
class Study:
    """``make_task`` is the generator, and ``timed_rows`` the size at which the paper gives training times."""

    name: str
    make_task: Callable
    metric: str
    levels: tuple[str, ...]
    level_name: str
    methods: tuple[str, ...]
    timed_rows: int


def reproduce(study, description, argv=None):
    parser = common.parser(description, data=False)
    parser.add_argument("--trials", type=int, default=3, help="how many draws of the task and the noise")
    arguments = parser.parse_args(argv)
    results = common.Results(arguments, study.name)
    if arguments.quick:
        rows = run_all(study, results, 1, study.levels[:1], QUICK_SIZES, QUICK_SIZES[-1])
    else:
        rows = run_all(study, results, arguments.trials, study.levels, SIZES, N_TEST)

    scores = rows.pivot_table("score", ["level", "n_rows"], "method", sort=False)
    common.show(
        f"{METRIC_NAMES[study.metric]} in %; the Bayes optimum is {rows['bayes'].mean():.2f}", scores, 2
    )
    timed = rows[rows["n_rows"] == min(study.timed_rows, rows["n_rows"].max())]
    times = timed.groupby("method", sort=False)[["estimate_seconds", "fit_seconds", "predict_seconds"]].mean()
    times["paper: fit"] = pd.Series(SYNTHETIC_SECONDS)
    common.show(f"Mean seconds at {timed['n_rows'].max():,} rows", times, 2)
    with plot_style():
        save_figure(plot(study, rows), results.path.with_suffix(".png"))


def run_all(study, results, n_trials, levels, sizes, n_test):
    """Each trial draws one task. Its first rows are the test set, and the training sets are nested."""
    make_task = lru_cache(1)(lambda seed: study.make_task(n_test + max(sizes), seed))

    @lru_cache(1)
    def make_trial(seed, level, n_rows):
        task, train = make_task(seed), slice(n_test, n_test + n_rows)
        split = Split(task.X[train], task.X[:n_test], task.Y[train], task.Y[:n_test], task.tag_groups)
        return Trial(split, level, seed)

    def run(trial, level, n_rows, method):
        task = make_task(trial)
        bayes = 100 * METRICS[study.metric](task.Y[:n_test], task.Y_bayes[:n_test])
        return make_trial(trial, level, n_rows).run(method, study.metric) | {"bayes": bayes}

    for trial, level, n_rows, method in product(range(n_trials), levels, sizes, study.methods):
        results.run(run, trial=trial, level=level, n_rows=n_rows, method=method)
    return results.frame()


def plot(study, rows):
    """One panel for each noise level: means over the trials, with a band of one standard error."""
    levels, bayes = rows.groupby("level", sort=False), rows["bayes"].mean()
    figure = Figure(figsize=(8.5, 3.1), layout="constrained")
    panels = figure.subplots(1, len(levels), sharey=True, squeeze=False)[0]
    for panel, (level, at_level) in zip(panels, levels, strict=True):
        panel.axhline(bayes, color="black", linewidth=1, label="Bayes optimum")
        for method, runs in at_level.groupby("method", sort=False):
            _draw_curve(panel, method, runs, f"C{study.methods.index(method.removesuffix(ESTIMATED))}")
        panel.set(title=f"{study.level_name} {level}", xscale="log", xlabel="training rows, thousands")
        sizes = at_level["n_rows"].unique()
        panel.set_xticks(sizes, [f"{size / 1000:g}" for size in sizes])
        panel.minorticks_off()
    panels[0].set_ylabel(f"{METRIC_NAMES[study.metric]} on clean labels, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=7, frameon=False)
    return figure


def _draw_curve(panel, method, runs, color):
    scores = runs.groupby("n_rows")["score"]
    mean, error = scores.mean(), scores.sem()
    style = ":" if method in BASELINES else "--" if method.endswith(ESTIMATED) else "-"
    panel.plot(mean, style, color=color, marker=".", linewidth=1.2, label=method)
    panel.fill_between(mean.index, mean - error, mean + error, color=color, alpha=0.12, linewidth=0)
