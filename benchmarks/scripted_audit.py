"""The audit that a user would script with scikit-learn and cleanlab. Two benchmarks time it.

Arguments: a CSV file with the columns text and labels, a folder for the results, and a solver.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.multilabel_classification.filter import find_multilabel_issues_per_class
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union


def text_features():
    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), min_df=2, sublinear_tf=True),
    )


def main(data, out, solver):
    table = pd.read_csv(data, keep_default_na=False)
    Y, X = table["labels"].str.get_dummies(";").to_numpy(), text_features().fit_transform(table["text"])
    X.sort_indices()  # the workers get it read-only
    regression = LogisticRegression(solver=solver, dual=solver == "liblinear", max_iter=1000)
    folds = {"cv": KFold(5, shuffle=True, random_state=0), "method": "predict_proba"}
    if solver != "liblinear" and (Y.sum(axis=1) == 1).all():
        proba = cross_val_predict(regression, X, Y.argmax(axis=1), **folds)
        is_suspect = find_label_issues(Y.argmax(axis=1), proba, n_jobs=1)
    else:
        proba = cross_val_predict(OneVsRestClassifier(regression, n_jobs=2), X, Y, **folds)
        lists = [np.flatnonzero(row).tolist() for row in Y]
        is_suspect = find_multilabel_issues_per_class(lists, proba).any(axis=1)
    table[is_suspect].to_csv(Path(out) / "suspects.csv")
    np.savez(Path(out) / "out_of_fold.npz", Y=Y, proba=proba)


if __name__ == "__main__":
    main(*sys.argv[1:])
