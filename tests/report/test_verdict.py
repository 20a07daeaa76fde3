import pandas as pd
import pytest

from noisyml.report.rates import RateRow, Target
from noisyml.report.verdict import verdict


@pytest.mark.parametrize(("upper", "qualified"), [(0.05, False), (0.5, True)])
def test_wide_intervals_qualify_the_count_of_errors(upper, qualified):
    target = Target("a", [RateRow("missed", 0.01, 0.0, upper, "pooled", None)], 10, 0, [], [])
    amount = verdict([target], 1000, pd.DataFrame({"status": ["passed"]}), 0)[0]
    assert amount.startswith("About 10 of the 1,000 labels")
    assert ("room for far more" in amount) == qualified
