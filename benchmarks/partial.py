"""Partial multi-label learning: all methods and controls, PASE's ablation, and the times."""

import warnings

import numpy as np
import scipy.sparse as sp

from benchmarks import common
from noisyml import NCPLUG
from noisyml.comparison import Comparison, compare, make_method
from noisyml.comparison.tables import METRICS
from noisyml.cpe import show_progress
from noisyml.report import plot_comparison, plot_times

INJECTED = ("scene", "yeast", "emotions", "enron", "tmc2007", "bibtex")
REAL = ("yeastmf", "yeastcc")
RATES = (0.5, 0.65, 0.8)
VARIANTS = ("pase-scaling", "pase-translation", "pase-none")
RIVALS = ("pmlmd", "fpml", "natal", "parvls", "upml-hl", "upml-rl")
CONTROLS = ("candidates-only", "verified-only", "auto-one-sided")
SIZES = {  # folds, and the most rows, tags and features
    "full": (10, None, None, None),
    "small": (2, 3000, 15, 1000),
    "quick": (2, 150, 4, 20),
}


def dataset(folder, name, n_rows, n_tags, n_features):
    """X and Y, and a real set's candidates: random rows, the commonest tags and the fullest columns."""
    X, Y, _ = common.load(folder, name)
    labels = [Y]
    if name in REAL:
        with np.load(folder / f"{name}.npz", allow_pickle=False) as file:
            labels.append(file["Y_noisy"])
    rows = np.random.default_rng(0).permutation(len(Y))[:n_rows]
    tags = np.argsort(-labels[-1].sum(axis=0, dtype=np.int64), kind="stable")[:n_tags]
    columns = np.sort(np.argsort(-sp.csr_matrix(X).getnnz(axis=0), kind="stable")[:n_features])
    return X[rows][:, columns], *(matrix[rows][:, tags] for matrix in labels)


def with_plausible_candidates(X, Y):
    """Candidates that depend on the row: 90% of the likeliest false tags (a third of all), 10% of others."""
    scores = np.where(Y == 1, -np.inf, NCPLUG(noise=None, random_state=0).fit(X, Y).predict_proba(X))
    plausible = (-scores).argsort(axis=1).argsort(axis=1) < Y.shape[1] // 3
    return X, Y, Y | (np.random.default_rng(0).random(Y.shape) < np.where(plausible, 0.9, 0.1))


def only(result, methods):
    return Comparison(result.scores[result.scores["method"].isin(methods)])


def show_tests(title, result):
    table = result.wilcoxon("pase")
    table["p_value"], table["p_holm"] = (
        table[column].map("{:.1e}".format) for column in ("p_value", "p_holm")
    )
    common.show(title, table.set_index(["metric", "against"]).drop(columns="reference"))


def report(result, injected):
    by_set = result.means().groupby("dataset", sort=False).mean()
    common.show("Average precision, mean over the rates", by_set.T)
    scores = result.scores[result.scores["dataset"].isin(injected)]
    common.show("Mean over the injected sets", scores.groupby("method", sort=False)[list(METRICS)].mean())
    for control in CONTROLS[:2]:
        wins = by_set.loc[list(injected)].gt(by_set.loc[list(injected), control], axis=0).sum()
        common.show(
            f"Injected sets (of {len(injected)}) with a higher average precision than {control}", wins
        )
    print("\nPairs from one data set share their rows and are not independent: the p-values are optimistic.")
    show_tests("Ablation: PASE against its variants", only(result, ("pase", *VARIANTS)))
    show_tests("PASE against the other methods", only(result, ("pase", *RIVALS, *CONTROLS)))
    for column in ("fit_seconds", "predict_seconds"):
        common.show(column, result.times.pivot_table(column, "method", "dataset", sort=False))


def main():
    parser = common.parser(__doc__)
    parser.add_argument(
        "--small", action="store_true", help="2 folds; at most 3,000 rows, 15 tags, 1,000 features"
    )
    arguments = parser.parse_args()
    size = "quick" if arguments.quick else "small" if arguments.small else "full"
    folds, *limits = SIZES[size]
    injected, real, rates = (INJECTED[:1], (), RATES[:1]) if arguments.quick else (INJECTED, REAL, RATES)
    datasets = {name: dataset(arguments.data, name, *limits) for name in (*injected, *real)}
    methods = {name: name for name in ("pase", *VARIANTS, *RIVALS, *CONTROLS)}
    methods["pase, no rates"] = make_method("pase", false_positive=0.0, verified_weight=0.0, random_state=0)
    methods["verified-only, mlp"] = make_method("verified-only", cpe="mlp", random_state=0)
    out = arguments.out / f"partial-{size}"
    warnings.filterwarnings("ignore", ".* fewer than 5 positive")
    with show_progress():
        result = compare(datasets, methods, false_positive=rates, cv=folds, folder=out / "folds")
        plausible = {name: with_plausible_candidates(*datasets[name]) for name in injected}
        by_row = compare(plausible, ["pase", "pase-none", *CONTROLS], cv=folds, folder=out / "folds")
    report(result, injected)
    for metric in METRICS[:2]:
        common.show(f"Plausible false candidates: {metric}", by_row.means(metric).droplevel("noise").T)
    result.summary.to_csv(out / "summary.csv", index=False)
    plot_comparison(only(result, ("pase", *RIVALS, *CONTROLS))).savefig(out / "scores.png")
    ablation = only(result, ("pase", *VARIANTS))
    plot_comparison(ablation, ("average_precision", "one_error", "ranking_loss")).savefig(
        out / "ablation.png"
    )
    plot_times(only(result, ("pase", *RIVALS, *CONTROLS))).savefig(out / "times.png")


if __name__ == "__main__":
    main()
