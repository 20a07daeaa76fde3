"""The true tags and each annotator's rates, from votes whose annotators are known."""

from noisyml.estimation.annotators.analysis import VoteAnalysis, analyze_votes, feature_targets

__all__ = ["VoteAnalysis", "analyze_votes", "feature_targets"]
