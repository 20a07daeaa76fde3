"""The values that the report's section on annotators shows; ``templates/annotators.html`` lays them out."""

import pandas as pd

from noisyml.estimation.annotators import VoteAnalysis
from noisyml.report.annotators import plot_annotators, worst_first
from noisyml.report.figures import data_uri
from noisyml.report.suspects_section import Fields, RowViews

LISTED_PAIRS = LISTED_ROWS = 10
# A pair is listed as confused if its swaps are this many standard deviations above chance, by Poisson's law.
CONFUSED_SCORE = 3.0


def annotators_section(annotators: pd.DataFrame, votes: VoteAnalysis | None, views: RowViews) -> Fields:
    """The annotators, flagged ones first, and what an analysis of ``votes`` on tags adds."""
    return {
        "plot": data_uri(plot_annotators(annotators)),
        "n_annotators": len(annotators),
        "lines": worst_first(annotators).to_dict("records"),
        "analysis": None if votes is None else _analysis(votes, views),
    }


def _analysis(votes: VoteAnalysis, views: RowViews) -> Fields:
    """Agreement per tag, confused pairs, and the rows to vote on next."""
    pairs, next_rows = votes.confused_pairs, votes.rows_to_vote_on[:LISTED_ROWS].tolist()
    is_confused = pairs["n_swaps"] - pairs["by_chance"] > CONFUSED_SCORE * (pairs["by_chance"] + 1) ** 0.5
    return {
        "n_flagged": len(votes.flagged),
        "agreement": votes.tags.dropna(subset="agreement").sort_values("agreement").to_dict("records"),
        "pairs": pairs[is_confused].head(LISTED_PAIRS).to_dict("records"),
        "next_rows": [views[row] for row in next_rows if votes.vote_gain[row] > 0],
    }
