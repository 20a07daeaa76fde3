import numpy as np
import pandas as pd
import pytest

from noisyml.evaluation import match_tags

TAGS = ["joy", "enjoy"]


def test_columns_match_by_name_and_keep_unknown_cells():
    frame = pd.DataFrame({"Enjoy ": [1, np.nan], "anger": [1, 1], "JOY": [0, 1]})
    with pytest.warns(UserWarning, match="does not know the tag 'anger'"):
        labels = match_tags(frame, TAGS)
    assert labels.tags == tuple(TAGS)
    assert labels.values.tolist() == [[0, 1], [1, 0]]
    assert labels.known.tolist() == [[True, True], [True, False]]


def test_a_column_goes_to_the_longest_tag_in_its_name():
    with pytest.warns(UserWarning, match="are taken for the tags"):
        labels = match_tags(pd.DataFrame({"enjoy_true": [1, 1], "joy_true": [0, 1]}), TAGS)
    assert labels.values.tolist() == [[0, 1], [1, 1]]


def test_unnamed_columns_match_by_position():
    labels = match_tags(np.array([[0, 1], [1, 1]]), TAGS)
    assert (labels.tags, labels.values.tolist()) == (tuple(TAGS), [[0, 1], [1, 1]])


def test_only_lists_may_leave_a_tag_out():
    assert match_tags([["enjoy"], []], TAGS, from_lists=True).values.tolist() == [[0, 1], [0, 0]]
    with pytest.raises(ValueError, match="lack the model's tag 'joy'"):
        match_tags(pd.DataFrame({"enjoy": [1, 0]}), TAGS)
    with pytest.raises(ValueError, match="lack the model's tag 'joy', 'enjoy'"):
        match_tags([["anger"], []], TAGS, from_lists=True)
