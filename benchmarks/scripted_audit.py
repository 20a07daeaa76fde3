"""The audit that a user would script with scikit-learn and cleanlab. ``benchmarks.audit`` times it.

Arguments: a CSV file with the columns text and labels, a folder for the results, and a solver.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multilabel_classification.filter import find_multilabel_issues_per_class
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union


def main(data, out, solver):
    table = pd.read_csv(data, keep_default_na=False)
    Y = table["labels"].str.get_dummies(";").to_numpy()
    X = make_union(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), min_df=2, sublinear_tf=True),
    ).fit_transform(table["text"])
    X.sort_indices()  # the workers get it read-only
    regression = LogisticRegression(solver=solver, dual=solver == "liblinear", max_iter=1000)
    model = OneVsRestClassifier(regression, n_jobs=2)
    proba = cross_val_predict(model, X, Y, cv=KFold(5, shuffle=True, random_state=0), method="predict_proba")
    is_suspect = find_multilabel_issues_per_class([np.flatnonzero(row).tolist() for row in Y], proba)
    table[is_suspect.any(axis=1)].to_csv(Path(out) / "suspects.csv")
    np.savez(Path(out) / "out_of_fold.npz", Y=Y, proba=proba)


if __name__ == "__main__":
    main(*sys.argv[1:])
