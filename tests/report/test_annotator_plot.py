from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from noisyml.report.annotators import plot_annotators
from noisyml.report.figures import render

NAMES = ["<b>Ann</b> & co", "$5 and $x^{", "مريم", ("team", 2), "tab\there\x00", "x" * 200]


def crowd(size):
    rng = np.random.default_rng(0)
    added, missed = rng.beta(2, 30, size), rng.beta(3, 9, size)
    rates = 0.75 * added + 0.25 * missed
    table = {
        "annotator": [*NAMES, *range(size)][:size],
        "n_rows": rng.integers(5, 300, size),
        "error_rate": rates,
        "error_rate_lower": rates / 2,
        "error_rate_upper": rates * 1.5,
        "false_positive": added,
        "false_negative": missed,
        "same_answer": np.arange(size) == 30,
        "no_better_than_chance": np.isin(np.arange(size), [30, 31]),
    }
    return pd.DataFrame(table)


def test_names_stay_text_and_the_worst_comes_first(tmp_path):
    table = crowd(6)
    figure = plot_annotators(table, tmp_path / "plot.svg")
    texts = [element.text for element in ElementTree.parse(tmp_path / "plot.svg").findall(".//{*}text")]
    shown = [*NAMES[:3], "('team', 2)", "tab here ", "x" * 23 + "…"]
    assert set(shown) <= set(texts)
    assert [name.get_text() for name in figure.axes[0].get_yticklabels()] == [
        shown[at] for at in np.argsort(-table["error_rate"])
    ]


def test_a_large_crowd_names_the_flagged_and_shows_everyone_in_a_small_file():
    figure = plot_annotators(crowd(5000))
    names = [name.get_text() for name in figure.axes[0].get_yticklabels()]
    assert len(names) == 20
    assert {"24", "25"} <= set(names)
    assert [len(points.get_offsets()) for points in figure.axes[1].collections] == [4998, 1, 1]
    assert len(render(figure, "svg")) < 300_000


@pytest.mark.parametrize("table", [None, crowd(3)[:0], crowd(3).drop(columns="n_rows")])
def test_another_table_is_refused(table):
    with pytest.raises(ValueError, match="annotators table"):
        plot_annotators(table)
