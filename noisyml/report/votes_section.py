"""The values that the report's section on annotators shows; ``templates/annotators.html`` lays them out."""

from collections.abc import Callable

from noisyml.estimation.annotators import VoteAnalysis
from noisyml.report.annotators import plot_annotators
from noisyml.report.figures import data_uri

LISTED_ANNOTATORS = 200  # annotators.csv has them all
LISTED_PAIRS = LISTED_ROWS = 10
# A pair is listed as confused if its swaps are this many standard deviations above chance, by Poisson's law.
CONFUSED_SCORE = 3.0


def votes_section(votes: VoteAnalysis, describe_row: Callable[[int], dict[str, object]]) -> dict[str, object]:
    """The annotators, flagged ones first; agreement per tag; confused pairs; and the rows to vote on next."""
    annotators, pairs = votes.annotators, votes.confused_pairs
    listed = annotators.assign(flagged=annotators.index.isin(votes.flagged.index))
    listed = listed.sort_values(["flagged", "error_rate_lower"], ascending=False, kind="stable")
    is_confused = pairs["n_swaps"] - pairs["by_chance"] > CONFUSED_SCORE * (pairs["by_chance"] + 1) ** 0.5
    next_rows = [row for row in votes.rows_to_vote_on[:LISTED_ROWS].tolist() if votes.vote_gain[row] > 0]
    return {
        "plot": data_uri(plot_annotators(annotators)),
        "n_annotators": len(annotators),
        "n_flagged": len(votes.flagged),
        "annotators": listed.dropna(subset="error_rate").head(LISTED_ANNOTATORS).to_dict("records"),
        "agreement": votes.tags.dropna(subset="agreement").sort_values("agreement").to_dict("records"),
        "pairs": pairs[is_confused].head(LISTED_PAIRS).to_dict("records"),
        "next_rows": list(map(describe_row, next_rows)),
    }
