import numpy as np
import pandas as pd
import pytest

from noisyml.comparison import Comparison
from noisyml.comparison.tables import METRICS
from noisyml.report.comparison_plots import plot_comparison, plot_times

GAINS = np.arange(1, 7) / 100
VALUES = {
    "ours": 0.5 + 0 * GAINS,
    "lower": 0.5 - GAINS,
    "mixed": 0.5 - GAINS * [-1, 1, 1, 1, 1, 1],
    r"_$\same$": 0.5 + 0 * GAINS,
    "sets only": np.nan * GAINS,
}


@pytest.fixture
def comparison():
    rows = [
        {"dataset": f"$set {case}^$", "noise": "given", "method": method, "fold": fold}
        | dict.fromkeys(METRICS, value + 0.01 * (-1) ** fold)
        | {"fit_seconds": 2.0 + fold, "predict_seconds": 0.1}
        for method, values in VALUES.items()
        for case, value in enumerate(values)
        for fold in range(2)
    ]
    return Comparison(pd.DataFrame(rows))


def test_wilcoxon_gives_the_exact_p_values_and_holms_adjustment(comparison):
    table = comparison.wilcoxon().set_index(["metric", "against"])
    precision, loss = table.loc["average_precision"], table.loc["hamming_loss"]
    assert precision[["wins", "ties", "losses"]].to_numpy().tolist() == [[6, 0, 0], [5, 0, 1], [0, 6, 0]]
    assert precision["p_value"].tolist() == pytest.approx([2 / 64, 4 / 64, 1])
    assert precision["p_holm"].tolist() == pytest.approx([3 * 2 / 64, 2 * 4 / 64, 1])
    assert precision["outcome"].tolist() == ["win", "tie", "tie"]
    assert loss["outcome"].tolist() == ["loss", "tie", "tie"]
    assert table["outcome_holm"].eq("tie").all()
    assert comparison.wilcoxon("lower", alpha=0.1).loc[0, "outcome_holm"] == "loss"


def test_a_single_case_is_paired_by_fold(comparison):
    first = Comparison(comparison.scores[comparison.scores["dataset"] == "$set 0^$"])
    assert first.wilcoxon().loc[0, "wins"] == 2


def test_unknown_names_are_refused(comparison):
    with pytest.raises(ValueError, match="reference must be one of 'ours'"):
        comparison.wilcoxon("theirs")
    with pytest.raises(ValueError, match="metric must be one of"):
        plot_comparison(comparison, ["f1"])


def test_plots_show_the_tables_and_keep_names_as_text(comparison, tmp_path):
    scores, times = plot_comparison(comparison, ["coverage"]), plot_times(comparison)
    np.testing.assert_allclose(
        scores.axes[0].containers[1].lines[0].get_ydata().astype(float), VALUES["lower"]
    )
    assert [bar.get_height() for bar in times.axes[0].containers[0]] == [2.5] * 6
    assert times.axes[0].get_yscale() == "log"
    for figure in (scores, times):
        assert len(figure.legends[0].get_texts()) == len(VALUES)
        figure.savefig(tmp_path / "plot.svg")  # names read as formulas would fail here
