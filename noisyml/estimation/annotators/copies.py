"""Sources that repeat another's votes, and so add nothing."""

import numpy as np
import pandas as pd

from noisyml._base.messages import note
from noisyml.labels.names import name_some
from noisyml.labels.votes import Votes

# Good annotators agree on easy rows too. So two are copies only if the others also outvote them this often,
# or if they are rules, which chose the same rows. A judgement.
FEWEST_SHARED_ERRORS = 20


def without_copies(votes: Votes) -> Votes:
    """The votes, less those of each source that gives an earlier one's answers, on the same rows."""
    answers = answer_codes(votes)
    lines = pd.DataFrame({"row": votes.rows, "answer": answers, "source": votes.annotator_codes})
    prints = pd.util.hash_pandas_object(lines[["row", "answer"]], index=False).groupby(lines["source"]).sum()
    copies: list[int] = []
    for _, alike in prints[prints.duplicated(keep=False)].groupby(prints):
        own = lines[lines["source"] == alike.index[0]].set_index("row")["answer"]
        if len(own) < FEWEST_SHARED_ERRORS:
            continue
        others = lines[~lines["source"].isin([*alike.index, *prints.index[prints.duplicated()]])]
        agrees = (others["answer"] == others["row"].map(own))[others["row"].isin(own.index)]
        by_row = agrees.groupby(others["row"]).agg(["sum", "size"])
        is_rule = own.nunique() == 1 and len(own) < lines["row"].nunique()
        if is_rule or (by_row["size"] - 2 * by_row["sum"] > 1).sum() >= FEWEST_SHARED_ERRORS:
            copies += list(alike.index[1:])
    if not copies:
        return votes
    note(f"The votes of {name_some(votes.annotator_ids[copies])} repeat another source's, and are left out.")
    kept = ~np.isin(votes.annotator_codes, copies)
    return Votes(votes.rows[kept], votes.annotators[kept], votes.Y.take(kept), len(votes), index=votes.index)


def answer_codes(votes: Votes) -> np.ndarray:
    """A number for each vote, which is equal for equal answers."""
    packed = np.packbits(np.hstack([votes.Y.values > 0, votes.Y.known]), axis=1)
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(packed), index=False))[0]
