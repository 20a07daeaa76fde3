"""A command's messages name flags, never the library's arguments; and users' own words stay as they are."""

import re

import numpy as np
import pandas as pd
import pytest

import noisyml

LIBRARY_TERMS = re.compile(
    r"tag_groups|row_groups|Y_verified|shared_rates|on_conflict|\w=(?!\w)|\w\(|Votes|\b[Yy]\b"
)
VOTES = "audit votes.csv --labels cat,dog,fish --id row --annotator who"
PETS = "pets.csv --labels cat,dog,fish --features x0,x1,x2"


@pytest.fixture
def files(run, pets):
    numbers = pets.numbers()[:200]
    numbers.assign(site="a", kind="cat", tags=["a;b", "a,b", "a|b", "b"] * 50).to_csv("pets.csv", index=False)
    votes = pd.concat([numbers.assign(row=range(200), who=who) for who in "ab"])
    votes.to_csv("votes.csv", index=False)
    pd.DataFrame({"target": ["cat", "dog", "fish"], "parameter": "sigma", "estimate": 0.1}).to_csv(
        "rates.csv"
    )


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("audit pets.csv --text body", "--text names 'body'"),
        ("audit pets.csv --no-header --header-line 2", "--no-header and --header-line"),
        ("audit pets.csv --labels tags --features x0", "--tag-separator"),
        (f"audit {PETS} --noise group --groups cat,dog", "pass --on-conflict unknown"),
        (f"audit {PETS} --noise stsn", "needs --groups, such as 'a,b;c,d'"),
        (f"audit {PETS} --groups cat,bird", "'bird'"),
        (f"audit {PETS} --groups cat,dog;dog,fish", "'dog'"),
        (f"audit {PETS} --noise ccn --shared-rates", "--shared-rates does not apply"),
        (f"audit {PETS} --noise ccn --false-positive 0.1", "--false-positive"),
        (f"audit {PETS} --noise classes --on-conflict unknown", "--on-conflict is for rows"),
        (f"audit {PETS} --noise classes --false-negative 0", "--false-negative is for rows"),
        (f"audit {PETS} --noise classes", "The data needs one class per row.*leave out --noise classes"),
        (f"audit {PETS} --noise rates.csv --groups cat,dog", "Leave out --groups"),
        (f"audit {PETS} --fold-by site", "--fold-by puts all rows in one group"),
        ("audit pets.csv --labels kind --features x0 --noise classes", "The data has only one class"),
        (f"{VOTES} --noise ccn", r"--noise ccn does not apply to annotators' votes.*Leave it out\.$"),
        (f"{VOTES} --false-positive 0.1", "--false-positive does not apply to annotators' votes"),
        (f"fit {PETS} --method pase", "Pass --verified: .*--method auto-one-sided"),
        (f"fit {PETS} --method pase --groups cat,dog", "has no option --groups"),
        (f"fit {PETS} --noise none --shared-rates", "--shared-rates"),
        (f"compare {PETS} --methods pase --groups cat,dog", "has the option --groups"),
    ],
)
@pytest.mark.usefixtures("files")
def test_an_error_names_flags(run, command, expected):
    error = run(command, "--out out").error
    assert re.search(expected, error), error
    assert not LIBRARY_TERMS.search(error), error


@pytest.mark.usefixtures("files")
def test_a_warning_names_a_flag_or_a_keyword(run):
    assert (
        "warning: --groups has no effect" in run(f"audit {PETS} --noise ifn --groups cat,dog --out out").err
    )
    with pytest.warns(UserWarning, match="^groups= has no effect"):
        noisyml.audit("pets.csv", labels="cat,dog,fish", features="x0", noise="ifn", groups="cat,dog")


@pytest.mark.parametrize("command", ["audit", "fit"])
def test_notes_name_flags_and_leave_the_users_names_alone(run, command):
    rng, names = np.random.default_rng(0), ["row_groups", "tag_groups", "Y_verified"]
    table = pd.DataFrame(rng.integers(2, size=(200, 3)), columns=names).assign(x=rng.normal(size=200))
    table.assign(on_conflict=1).to_csv("odd.csv", index=False)
    words = f"{command} odd.csv --out out --labels {','.join(names)}"
    outcome, notes = run(words), " ".join(run(words, "--json").json["notes"])
    for said in (" ".join(outcome.out.split()), notes):
        assert "cannot tell a rate of 'row_groups', 'tag_groups', 'Y_verified'" in said
        assert "(fill in to_check.csv)" in said
    assert "the same value in every row: 'on_conflict'" in outcome.err
    assert "The columns are 'row_groups', 'tag_groups', 'Y_verified'" in run(words, "--text body").error
