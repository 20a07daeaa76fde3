"""Scores for predictions, with or without a correction for noise in the test labels."""

from noisyml.evaluation.corrected import CorrectedScore, corrected_score, corrected_scorer, f1_score
from noisyml.evaluation.ranking import average_precision, coverage, hamming_loss, one_error, ranking_loss

__all__ = [
    "CorrectedScore",
    "average_precision",
    "corrected_score",
    "corrected_scorer",
    "coverage",
    "f1_score",
    "hamming_loss",
    "one_error",
    "ranking_loss",
]
