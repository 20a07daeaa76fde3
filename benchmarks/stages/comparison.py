"""Each change beside the noise between seeds."""

import numpy as np
import pandas as pd

BASELINE = "nothing"
LEAST_NOISE = 0.02  # all measures are in percent or points; a change of less matters to nobody
CLEARLY = 3  # times the noise


def changes(runs):
    """One line for each stage, measure and view of a benchmark's ``runs``.

    The views are the mean over the settings, the worst setting, and each setting. ``on`` and ``off`` are
    their means over the seeds, and ``noise`` is their standard deviation with the stage on.
    """
    values = runs.melt(["off", "setting", "seed"], var_name="measure").dropna()
    baseline = values[values["off"] == BASELINE].drop(columns="off")
    pairs = values[values["off"] != BASELINE].rename(columns={"off": "stage", "value": "off"})
    pairs = pairs.merge(baseline.rename(columns={"value": "on"}))
    is_changed = ~np.isclose(pairs["on"], pairs["off"], rtol=1e-6)
    changed = pairs.assign(changed=is_changed).groupby(["stage", "setting", "seed"])["changed"].any()
    by_seed = pairs.groupby(["stage", "measure", "seed"], sort=False)[["on", "off"]]
    by_setting = pairs.rename(columns={"setting": "view"}).set_index(["view", "stage", "measure", "seed"])
    by_seed = pd.concat({"mean": by_seed.mean(), "worst": by_seed.max()}, names=["view"])
    by_seed = pd.concat([by_seed, by_setting[["on", "off"]]])
    views = by_seed.groupby(["stage", "measure", "view"], sort=False)
    table = views.mean().assign(noise=views["on"].std().fillna(0).clip(LEAST_NOISE))
    table["times the noise"] = (table["off"] - table["on"]) / table["noise"]
    table["worse seeds"] = (by_seed["off"] > by_seed["on"]).groupby(table.index.names, sort=False).mean()
    return table.reset_index().join(changed.groupby("stage").sum(), on="stage")


def clearly_earned(table):
    """The stages without which every seed of some figure is worse, and their mean far beyond the noise."""
    return set(table["stage"][(table["times the noise"] > CLEARLY) & (table["worse seeds"] == 1)])
