"""Labels from LLMs and rules: the flags and the classifier, beside plain rivals."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.metrics import average_precision_score

from benchmarks import common, crowds
from benchmarks.machine_sets import THE_SEVEN, load
from benchmarks.people import cleanlab_flags
from noisyml import Votes, estimate_noise

SEVERAL_SOURCES = ("babe-13", "morals-4", "trec-rules", "youtube-rules")
OPINIONS = {
    "none": (),
    "two": ("zephyr", "flan_ul2"),
    "two and copies": ("zephyr", "flan_ul2", "zephyr", "gpt_3_5"),
}
PARTS = ("rivals", "words", "encoder", "sources", "opinions")


def flags(task, posterior, rows=slice(None)):
    wrong, doubt = task.wrong(task.given)[rows], task.doubt(posterior)[rows]
    return {
        "removed": 1 - task.wrong(task.fixed(posterior))[rows].sum() / wrong.sum(),
        "AP": average_precision_score(wrong.ravel(), doubt.ravel()),
        "flags": (doubt >= 0.5).sum(),
        "expected": doubt[doubt >= 0.5].sum(),
        "found": wrong[doubt >= 0.5].sum(),
    }


def plain(task, Y, rows=slice(None)):
    """The test loss of a classifier that takes these labels as they are."""
    return task.loss(task.learner(noise=None).fit(task.X[rows], Y[rows]))


def rivals(folder, name, seed):
    task = load(folder, name, seed)
    verified, given = task.verified(), task.given
    checked = ~np.isnan(verified[:, 0])
    proba = estimate_noise(task.X, given, task.model, cpe="linear", random_state=seed).proba
    if task.is_one_class:
        doubted = find_label_issues(given.argmax(axis=1), proba.astype(np.float64), n_jobs=1)[:, None]
    else:
        doubted = cleanlab_flags(given, proba)
    return {
        "ignoring": plain(task, given),
        "verified alone": plain(task, task.reference, checked),
        "together": plain(task, np.where(checked[:, None], task.reference, given)),
        "cleanlab": plain(task, np.where(doubted, np.nan, given)),
        "reference": plain(task, task.reference),
    }


def with_verified(folder, with_encoder, name, seed):
    """People's labels are only audited here: benchmarks/people.py trains on them."""
    task = load(folder, name, seed, with_encoder)
    verified = task.verified()
    if name not in THE_SEVEN:
        estimate = estimate_noise(task.X, task.Y, Y_verified=verified, random_state=seed)
        return flags(task, estimate.posterior, np.isnan(verified[:, 0]))
    learner = task.learner().fit(task.X, task.Y, verified)
    return flags(task, learner.estimate_.posterior, np.isnan(verified[:, 0])) | {"ours": task.loss(learner)}


def dawid_skene(task):
    from benchmarks.annotators import dawid_skene as by_tag

    if not task.is_one_class:
        return by_tag(task.Y)
    from crowdkit.aggregation import DawidSkene

    votes = {"task": task.Y.rows, "worker": task.Y.annotator_codes, "label": task.Y.Y.values.argmax(axis=1)}
    return np.eye(task.Y.shape[1])[DawidSkene(n_iter=100).fit_predict(pd.DataFrame(votes)).sort_index()]


def several_sources(folder, name, seed):
    task = load(folder, name, seed)
    assert isinstance(task.Y, Votes)
    learner, by_majority = task.learner().fit(task.X, task.Y), task.wrong(task.given).sum()
    merged = {
        "Dawid-Skene": dawid_skene(task),
        "no features": task.fixed(estimate_noise(None, task.Y, task.model).posterior),
        "consensus": task.fixed(learner.estimate_.posterior),
    }
    found = {way: task.wrong(labels).sum() / by_majority for way, labels in merged.items()}
    return found | {"loss": task.loss(learner), "majority's loss": plain(task, task.given)}


def with_opinions(folder, opinions, seed):
    task = load(folder, "babe-gpt3.5", seed)
    sources, verified = [task.sources[name] for name in OPINIONS[opinions]] or None, task.verified()
    learner = task.learner().fit(task.X, task.Y, opinions=sources)
    taught = estimate_noise(
        task.X, task.Y, task.model, Y_verified=verified, opinions=sources, random_state=seed
    )
    return {
        "AP": flags(task, learner.estimate_.posterior)["AP"],
        "test loss": task.loss(learner),
        "removed, verified": flags(task, taught.posterior, np.isnan(verified[:, 0]))["removed"],
    }


def with_means(table):
    groups = {"the seven": table.index.isin(THE_SEVEN), "the five": table.index.isin(crowds.THE_FIVE)}
    return pd.concat(
        [table, *(table[rows].mean().to_frame(name).T for name, rows in groups.items() if rows.any())]
    )


def report(tables):
    if "rivals" in tables:
        best = tables["rivals"][["ignoring", "verified alone"]].min(axis=1)
        losses = tables["rivals"].assign(**{way: tables[way]["ours"] for way in PARTS[1:3] if way in tables})
        title = "Test loss over the better of ignoring the noise and the verified rows alone"
        common.show(title, with_means(losses.div(best, axis=0).assign(**{"that loss": best})))
    for way in (way for way in PARTS[1:3] if way in tables):
        table = with_means(tables[way])
        shares = {"stated": table["expected"] / table["flags"], "precision": table["found"] / table["flags"]}
        common.show(f"Flags on the unchecked rows: {way}", table[["removed", "AP", "flags"]].assign(**shares))
    if (table := tables.get("sources")) is not None:
        table["test loss"] = table.pop("loss") / table.pop("majority's loss")
        common.show("Several sources and no verified row, over their majority", table)
    if "opinions" in tables:
        common.show("babe-llm's gpt_3_5, by its opinions", tables["opinions"])


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    arguments = parser.parse_args(argv)
    folder, everything = arguments.data, (*THE_SEVEN, *crowds.THE_FIVE)
    runs = {
        "rivals": (partial(rivals, folder), "name", THE_SEVEN),
        "words": (partial(with_verified, folder, False), "name", everything),
        "encoder": (partial(with_verified, folder, True), "name", everything),
        "sources": (partial(several_sources, folder), "name", SEVERAL_SOURCES),
        "opinions": (partial(with_opinions, folder), "opinions", OPINIONS),
    }
    warnings.simplefilter("ignore")
    tables = {}
    for part in PARTS[:2] if arguments.quick else arguments.parts:
        (function, key, values), results = runs[part], common.Results(arguments, f"machines-{part}")
        for seed in [0] if arguments.quick else arguments.seeds:
            for value in ["hausa-rules"] if arguments.quick else values:
                results.run(function, **{key: value}, seed=seed)
        tables[part] = results.frame().drop(columns="seed").groupby(key, sort=False).mean()
    report(tables)


if __name__ == "__main__":
    main()
