"""Generated labels with the errors that machines make: the same ones on similar rows."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.seeds import as_generator
from noisyml._base.types import Seed
from noisyml.data.generated import check_n_rows
from noisyml.data.people import LabelledTask
from noisyml.labels.votes import Votes

TOPICS = {
    "billing": "invoice charged payment card receipt fee price subscription",
    "delivery": "parcel courier late tracking address shipped arrived driver",
    "returns": "exchange label damaged broken size faulty wrong replacement",
}
FILLERS = "please help my the order today again account thanks need still when issue about with this"
# The words that mislead a machine: each is common in one topic, and is taken for a sign of another.
TRAPS = {"refund": ("returns", "billing"), "postage": ("billing", "delivery")}
TOPIC_WORDS, STRAY_WORDS, FILLER_WORDS, TRAP_SHARE = 3, 1, 5, 0.4


def make_consistent_errors(n_rows: int, random_state: Seed = None, *, n_tags: int = 4) -> LabelledTask:
    """Labels from a machine that draws each tag's line at another angle than the truth does.

    About a fifth are wrong. A classifier learns the machine's lines, and so sees no error.

    Parameters
    ----------
    n_rows, n_tags : int
        How many rows and tags to draw. There are ten features.
    random_state : int, Generator or RandomState, default=None
        The seed. Each gives another task, so take training and test rows from one call.

    Returns
    -------
    LabelledTask

    Examples
    --------
    >>> task = make_consistent_errors(1000, random_state=0)
    >>> round(float((task.Y != task.Y_true).mean()), 1)
    0.2
    """
    check_n_rows(n_rows)
    rng = as_generator(random_state)
    X, true, stray = rng.normal(size=(n_rows, 10)), *rng.normal(size=(2, 10, n_tags))
    stray -= true * (true * stray).sum(axis=0) / (true * true).sum(axis=0)
    true, stray = (X @ (each / np.linalg.norm(each, axis=0)) for each in (true, stray))
    given = 0.8 * true + 0.6 * stray
    return LabelledTask(X.astype(np.float32), (given > 0.3).astype(np.uint8), (true > 0.3).astype(np.uint8))


def make_rule_votes(
    n_rows: int, random_state: Seed = None, *, n_classes: int = 3, n_rules: int = 12
) -> tuple[NDArray[np.float32], NDArray[np.int64], Votes]:
    """Features, true classes, and the votes of rules that each give one class or else abstain.

    A rule fires on 15 to 60% of its class's rows, and on 2 to 12% of the others. Some rows get no vote.

    Parameters
    ----------
    n_rows, n_classes, n_rules : int
        How many of each to draw. The rules take the classes in turn.
    random_state : int, Generator or RandomState, default=None
        The seed.

    Returns
    -------
    X, y, votes : rows × features, each row's true class, and the :class:`Votes`.

    Examples
    --------
    >>> X, y, votes = make_rule_votes(1000, random_state=0)
    >>> len(votes.annotator_ids), X.shape
    (12, (1000, 15))
    """
    check_n_rows(n_rows)
    rng, classes = as_generator(random_state), np.arange(n_rules) % n_classes
    y = rng.integers(n_classes, size=n_rows)
    own, other = rng.uniform([0.15, 0.02], [0.6, 0.12], (n_rules, 2)).T
    fires = rng.random((n_rows, n_rules)) < np.where(y[:, None] == classes, own, other)
    X = np.hstack([1.5 * np.eye(n_classes)[y] + rng.normal(size=(n_rows, n_classes)), fires])
    rows, rules = np.nonzero(fires)
    return (
        X.astype(np.float32),
        y,
        Votes(rows, rules, np.eye(n_classes, dtype=np.uint8)[classes[rules]], n_rows),
    )


def make_tickets(n_rows: int, random_state: Seed = None) -> pd.DataFrame:
    """Short support tickets with one topic each, as labelled by a machine that two words mislead.

    Parameters
    ----------
    n_rows : int
        How many to draw.
    random_state : int, Generator or RandomState, default=None
        The seed.

    Returns
    -------
    pandas.DataFrame
        The columns id, text, topic (the machine's), second (another source's, which is wrong on a random
        fifth of the rows) and true_topic.

    Examples
    --------
    >>> tickets = make_tickets(1000, random_state=0)
    >>> round(float((tickets["topic"] != tickets["true_topic"]).mean()), 1)
    0.3
    """
    check_n_rows(n_rows)
    rng, topics, lines = as_generator(random_state), list(TOPICS), []
    for true in rng.choice(topics, n_rows).tolist():
        words = rng.choice(TOPICS[true].split(), TOPIC_WORDS).tolist()
        words += rng.choice(" ".join(TOPICS.values()).split(), STRAY_WORDS).tolist()
        words += rng.choice(FILLERS.split(), FILLER_WORDS).tolist()
        given = true
        for word, (topic, taken_for) in TRAPS.items():
            if topic == true and rng.random() < TRAP_SHARE:
                words, given = [*words, word], taken_for
        second = true if rng.random() > 0.2 else str(rng.choice([each for each in topics if each != true]))
        lines.append((" ".join(rng.permutation(words)), given, second, true))
    table = pd.DataFrame(lines, columns=["text", "topic", "second", "true_topic"])
    return table.rename_axis("id").reset_index()
