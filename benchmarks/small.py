"""The commonest job, 3,000 texts with one class each: the audit as a process, and one prediction."""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

import noisyml
from benchmarks import common
from benchmarks.audit import SCRIPT, seconds_to_run
from benchmarks.scripted_audit import text_features
from noisyml.storage import load_audit

N_CLASSES, FLIPPED = 6, 0.1


def texts_with_classes(folder, n_rows):
    """Texts of GoEmotions that have one of its commonest tags alone, with a tenth of those replaced."""
    table = pd.read_csv(folder / "goemotions.csv.gz", keep_default_na=False)[["text", "labels"]]
    classes = table["labels"].value_counts().index[1 : N_CLASSES + 1]
    table = table[table["labels"].isin(classes)].sample(n_rows, random_state=0).reset_index(drop=True)
    rng = np.random.default_rng(0)
    given = table["labels"].mask(rng.random(n_rows) < FLIPPED, rng.choice(classes, n_rows))
    return table.assign(labels=given), (given != table["labels"]).to_numpy()


def audits(table, is_wrong, out, repeats):
    table.to_csv(data := out / "texts.csv", index=False)
    commands = {
        "noisyml audit": (
            "-m",
            "noisyml",
            "audit",
            data,
            "--text",
            "text",
            "--labels",
            "labels",
            "--out",
            out,
        ),
        "script": (SCRIPT, data, out, "lbfgs"),
    }
    runs = pd.DataFrame(
        [{name: seconds_to_run(*words) for name, words in commands.items()} for _ in range(repeats)]
    )
    with np.load(out / "out_of_fold.npz") as file:
        theirs = file["proba"], pd.read_csv(out / "suspects.csv").iloc[:, 0]
    ours = load_audit(out).estimate.proba, pd.read_csv(out / "label_errors.csv")["row"]
    return pd.DataFrame(
        {
            "seconds": runs.median(),
            "times ours": runs.median() / runs.median().iloc[0],
            "log-loss": [log_loss(table["labels"], proba) for proba, _ in (ours, theirs)],
            "F1 of the flags": [
                2 * is_wrong[rows].sum() / (len(rows) + is_wrong.sum()) for _, rows in (ours, theirs)
            ],
        }
    )


def predictions(table, out, repeats):
    """Ours takes a frame of one row, and scikit-learn's a list of one text."""
    noisyml.save(noisyml.fit(table, text="text", labels="labels"), out / "model.noisyml")
    ours = noisyml.load(out / "model.noisyml")
    theirs = make_pipeline(text_features(), LogisticRegression(max_iter=1000)).fit(
        table["text"], table["labels"]
    )
    seconds = []
    for text in table["text"][:repeats]:
        seconds.append([])
        for model, row in ((ours, pd.DataFrame({"text": [text]})), (theirs, [text])):
            start = time.perf_counter()
            model.predict(row)
            seconds[-1].append(time.perf_counter() - start)
    medians = pd.Series(1000 * np.median(seconds, axis=0), ["noisyml", "scikit-learn"])
    return pd.DataFrame({"milliseconds": medians, "times scikit-learn's": medians / medians.iloc[1]})


def main(argv=None):
    arguments = common.parser(__doc__).parse_args(argv)
    out, quick = arguments.out / "small", arguments.quick
    out.mkdir(parents=True, exist_ok=True)
    warnings.filterwarnings("ignore", module="sklearn|noisyml")
    table, is_wrong = texts_with_classes(arguments.data, 300 if quick else 3000)
    common.show("The whole audit as a process", audits(table, is_wrong, out, 1 if quick else 5), 3)
    common.show("One prediction", predictions(table, out, 5 if quick else 500), 2)


if __name__ == "__main__":
    main()
