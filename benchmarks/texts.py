"""People's labels on texts: the words alone, an encoder beside them, and the fine-tuned encoder."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks import common, crowds
from noisyml import Featurizer, NoisyClassifier

ENGLISH, MULTILINGUAL = "all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2"
ENCODERS = {
    "conll-crowd": ENGLISH,
    "medical-relations": ENGLISH,
    "brighter-hin": MULTILINGUAL,
    "brighter-deu": MULTILINGUAL,
}
WAYS = ("words", "encoder", "fine-tune")


def measure(folder, name, way, seed):
    items = pd.read_csv(Path(folder) / "people" / f"{name}.items.csv.gz", keep_default_na=False, dtype=str)
    crowd = crowds.draw(folder, name, seed)
    parts = common.split(items[["text"]].iloc[crowd.items], crowd.votes, crowd.reference, seed=seed)
    texts, test_texts, Y, _, reference, test_reference = parts
    encoder = None if way == "words" else ENCODERS[name]
    featurizer = Featurizer(text="text", encoder=encoder, fine_tune=way == "fine-tune")
    model = NoisyClassifier(cpe="fine-tune" if way == "fine-tune" else "auto", random_state=seed)
    _, seconds = common.timed(model.fit, featurizer.fit_transform(texts), Y)
    estimate = model.estimate_
    return {
        "AP": average_precision_score((reference != Y).ravel(), np.abs(Y - estimate.posterior).ravel()),
        "out of fold": np.mean((estimate.proba > 0.5) != reference),
        "trained": np.mean(model.predict(featurizer.transform(test_texts)) != test_reference),
        "seconds": seconds,
        "stack": estimate.witness.note(),
    }


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sets", nargs="+", default=list(ENCODERS), choices=ENCODERS)
    parser.add_argument(
        "--ways", nargs="+", default=WAYS[1:2], choices=WAYS[1:], help="beside the words alone"
    )
    arguments = parser.parse_args(argv)
    if arguments.quick:
        arguments.seeds, arguments.sets, arguments.ways = [0], ["brighter-hin"], []
    warnings.filterwarnings("ignore", "Without a GPU")
    results = common.Results(arguments, "texts")
    for name in arguments.sets:
        for seed in arguments.seeds:
            for way in ("words", *arguments.ways):
                results.run(partial(measure, arguments.data), name=name, way=way, seed=seed)
    runs = results.frame().drop(columns=["seed", "stack"]).groupby(["way", "name"], sort=False).mean()
    words = runs.loc["words"]
    common.show("The words alone: AP, and the Hamming loss on the reference", words)
    for way in arguments.ways:
        table = runs.loc[way] / words
        table["AP"], table["seconds"] = runs.loc[way]["AP"] - words["AP"], runs.loc[way]["seconds"]
        table.loc["mean"] = table.mean()
        common.show(f"{way}: AP less that of the words, and the Hamming loss over theirs", table)


if __name__ == "__main__":
    main()
