"""Scores for predictions, with or without a correction for noise in the test labels."""

from noisyml.evaluation.corrected import CorrectedScore, corrected_score, f1_score, hamming_loss
from noisyml.evaluation.counts import tag_scores
from noisyml.evaluation.cross_validation import cross_val_predict
from noisyml.evaluation.matching import match_tags
from noisyml.evaluation.model import ModelScores, evaluate_model
from noisyml.evaluation.ranking import average_precision, coverage, one_error, ranking_loss
from noisyml.evaluation.scorer import corrected_scorer
from noisyml.evaluation.slips import noise_for_scores

__all__ = [
    "CorrectedScore",
    "ModelScores",
    "average_precision",
    "corrected_score",
    "corrected_scorer",
    "coverage",
    "cross_val_predict",
    "evaluate_model",
    "f1_score",
    "hamming_loss",
    "match_tags",
    "noise_for_scores",
    "one_error",
    "ranking_loss",
    "tag_scores",
]
