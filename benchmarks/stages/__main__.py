"""Runs the benchmarks with each stage off in turn, paired with all stages on, and shows what changes."""

import warnings
from functools import cache, partial
from pathlib import Path

import pandas as pd

from benchmarks import common
from benchmarks.stages.cases import BENCHMARKS
from benchmarks.stages.comparison import BASELINE, changes, clearly_earned
from benchmarks.stages.reuse import Reuse
from benchmarks.stages.switches import STAGES, switched_off

TABLE = Path(__file__).with_name("table.csv")  # for each stage, the figure that docs/methods.md shows
TOGETHER = " + "
QUICK = {"benchmarks": ["mix-ups"], "stages": ["search for mix-ups", "count copies once"], "seeds": 2}


def run(arguments, name, variants, n_seeds, view="mean"):
    """The ``changes`` in a benchmark, or in the one setting that ``view`` names."""
    benchmark, reuse = BENCHMARKS[name], Reuse()
    results = common.Results(arguments, f"stages-{name.replace(',', '').replace(' ', '-')}")
    settings = benchmark.named_settings
    if view in settings:
        settings = {view: settings[view]}

    def measure(make_case, off, setting, seed):
        stages = [] if off == BASELINE else off.split(TOGETHER)
        reuse.targets = [target for stage in stages for target in STAGES[stage].patches]
        with switched_off(stages):
            return benchmark.measure(make_case(), seed)

    with reuse.installed(), warnings.catch_warnings(action="ignore"):
        for setting, values in list(settings.items())[: 1 if arguments.quick else None]:
            for seed in range(n_seeds):
                make_case = cache(partial(benchmark.make, arguments.data, seed, *values))
                reuse.results.clear()
                for off in (BASELINE, *variants):
                    results.run(partial(measure, make_case), off=off, setting=setting, seed=seed)
    return changes(results.frame())


def show_changes(arguments):
    left, tables = list(arguments.stages), []
    for name in arguments.benchmarks:
        reached = [stage for stage in left if BENCHMARKS[name].kind in STAGES[stage].kinds]
        if not reached:
            continue
        table = run(
            arguments, name, [TOGETHER.join(reached)] if arguments.together else reached, arguments.seeds
        )
        tables.append(table.assign(benchmark=name))
        notable = table[table["view"].isin(["mean", "worst"]) & (table["times the noise"].abs() > 1)]
        common.show(f"{name}: changes beyond the noise", notable.set_index(["stage", "measure", "view"]), 2)
        if not arguments.everywhere:
            left = [stage for stage in left if stage not in clearly_earned(table)]
    if not tables:
        raise SystemExit("None of these benchmarks reaches any of these stages.")
    table = pd.concat(tables, ignore_index=True)
    largest = table.loc[table.groupby("stage", sort=False)["times the noise"].idxmax()].set_index("stage")
    largest["changed"] = table.drop_duplicates(["benchmark", "stage"]).groupby("stage")["changed"].sum()
    common.show("What gets worse most with each stage off, and how many cases change at all", largest, 2)


def show_table(arguments):
    wanted = pd.read_csv(TABLE)
    wanted = wanted[wanted["stage"].isin(arguments.stages) & wanted["benchmark"].isin(arguments.benchmarks)]
    found = [
        lines.merge(run(arguments, name, lines["stage"].unique(), n_seeds, view))
        for (name, view, n_seeds), lines in wanted.groupby(["benchmark", "view", "seeds"], sort=False)
    ]
    for part, lines in wanted.merge(pd.concat(found)).groupby("part", sort=False):
        columns = ["case", "measure", "on", "off", "noise", "seeds", "worse seeds"]
        common.show(part, lines.set_index("stage")[columns], 2)


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="how many draws of each case")
    parser.add_argument(
        "--benchmarks", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS), metavar="NAME"
    )
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES), metavar="NAME")
    parser.add_argument("--together", action="store_true", help="switch the stages off all at once")
    parser.add_argument("--everywhere", action="store_true", help="go on with stages that clearly help")
    parser.add_argument("--table", action="store_true", help="measure only the figures of docs/methods.md")
    arguments = parser.parse_args(argv)
    if arguments.quick:
        vars(arguments).update(QUICK)
    (show_table if arguments.table else show_changes)(arguments)


if __name__ == "__main__":
    main()
