"""What the experiments on real data share: choosing the runs, and printing them beside the paper's."""

from functools import lru_cache

import pandas as pd

from benchmarks import common
from benchmarks.paper.published import IFN_LEVELS, STSN_LEVELS
from benchmarks.paper.trials import ESTIMATED, METRIC_NAMES, mean_rates

LEVELS = IFN_LEVELS + STSN_LEVELS


def parser(description, tables):
    arguments = common.parser(description)
    arguments.add_argument("--tables", type=int, nargs="+", choices=tables, default=list(tables))
    arguments.add_argument("--noise", nargs="+", choices=LEVELS, help="only these noise levels")
    arguments.add_argument("--trials", type=int, help="how many draws of the noise")
    return arguments


def reproduce(results, tables, arguments, make_trial, n_trials, **settings):
    """Run and print the tables. ``make_trial(level, seed)`` gives a Trial; ``settings`` key the results."""
    levels = arguments.noise or ((IFN_LEVELS[0], STSN_LEVELS[0]) if arguments.quick else LEVELS)
    chosen = {number: tables[number] for number in arguments.tables}
    make_trial = lru_cache(1)(make_trial)

    def run(table, level, trial, method, **_):
        return make_trial(level, trial).run(method, tables[table].metric)

    for trial in range(arguments.trials or n_trials):
        for level in levels:
            for number, method in _methods(chosen, level):
                results.run(run, table=number, level=level, trial=trial, method=method, **settings)
    if not results.rows:
        raise SystemExit("None of these tables has any of these noise levels.")
    for number, rows in results.frame().groupby("table"):
        show_table(number, tables[number], rows)


def _methods(tables, level):
    tables = {number: table for number, table in tables.items() if level in table.levels}
    known = [(number, method) for number, table in tables.items() for method in table.scores]
    return known + [(number, table.estimated + ESTIMATED) for number, table in tables.items()]


def show_table(number, table, rows):
    scores = rows.groupby(["level", "method"], sort=False)["score"].agg(["mean", "sem"])
    cells = pd.DataFrame({"noisy rows": rows.groupby("level", sort=False)["noisy_rows"].mean()})
    for (level, method), (mean, sem) in scores.iterrows():
        error = "" if pd.isna(sem) else f" ± {sem:.2f}"
        paper = f" ({table.scores[method][table.levels.index(level)]})" if method in table.scores else ""
        cells.loc[level, method] = f"{mean:.2f}{error}{paper}"
    estimated = rows.dropna(subset="rates").groupby("level")
    cells["mean estimate"] = estimated["rates"].agg(mean_rates)
    cells["rates without evidence"] = 100 * estimated["no_evidence"].mean()
    common.show(
        f"Table {number}: {METRIC_NAMES[table.metric]} in %, mean ± standard error (the paper's)", cells, 1
    )

    times = rows.groupby("method", sort=False)[["estimate_seconds", "fit_seconds", "predict_seconds"]].mean()
    paper = pd.DataFrame(table.seconds, index=["paper: fit", "paper: predict"]).T
    common.show(f"Table {number}: mean seconds", times.join(paper), 2)
