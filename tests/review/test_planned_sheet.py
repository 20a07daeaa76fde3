import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from noisyml import estimate_noise, find_label_errors, read_dataset
from noisyml.labels.plan import sampling_weights
from noisyml.review import (
    after_fixes,
    apply_fixes,
    check_sheet,
    is_filled_in,
    plan_review,
    read_verified,
    sample_size,
    write_table,
)
from noisyml.review.plan import FOCUS, LEAST_VARIANCE

TAGS, N_ROWS = ["cat", "dog", "owl"], 600


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    """The data, its true labels, the probabilities and an estimate."""
    rng = np.random.default_rng(0)
    chance = rng.beta(0.2, 0.3, (N_ROWS, 3))
    true = (rng.random(chance.shape) < chance).astype(int)
    given = np.where(rng.random(chance.shape) < 0.12, 1 - true, true)
    path = tmp_path_factory.mktemp("planned") / "data.csv"
    tags = [";".join(np.array(TAGS)[row == 1]) or ";" for row in given]
    pd.DataFrame({"x": np.arange(N_ROWS) + 0.5, "tags": tags}).to_csv(path, index=False)
    dataset, proba = read_dataset(path), 0.12 + 0.76 * chance
    assert dataset.tags == TAGS
    return dataset, true, proba, estimate_noise(None, dataset.labels, proba=proba)


def answer(sheet, true, lines):
    sheet.loc[lines, TAGS] = true[sheet.loc[lines, "row"]].astype(str)
    return sheet


def read_back(sheet, dataset, tmp_path):
    write_table(sheet, tmp_path / "sheet.csv")
    return read_verified(tmp_path / "sheet.csv", dataset)


@pytest.fixture
def drawn(task):
    dataset, _, _, estimate = task
    plan = plan_review(estimate, dataset.labels, random_state=0)
    return plan, check_sheet(dataset, None, 200, plan=plan)[0]


def test_a_sorted_and_rounded_sheet_gives_the_plans_weights_where_the_reviewer_stopped(task, drawn, tmp_path):
    (dataset, true, *_), (plan, sheet) = task, drawn
    assert sheet["inclusion_probability"].astype(float).to_numpy() == pytest.approx(plan.inclusion(200), 1e-5)
    assert sheet["drawn_as"].str.len().nunique() == 1
    write_table(sheet, tmp_path / "blank.csv")
    assert not is_filled_in(tmp_path / "blank.csv")

    sheet = answer(sheet, true, [line for line in range(120) if line not in (3, 40)])
    sheet.loc[3, "true_tags"] = "Unsure"
    sheet = sheet.sort_values("key").assign(
        inclusion_probability="0,1", drawn_as=sheet["drawn_as"].str.upper()
    )
    verified = read_back(sheet, dataset, tmp_path)
    weights, sampled = sampling_weights(verified.sampling, verified.cells)
    assert weights[plan.rows[:120]] == pytest.approx(1 / plan.inclusion(120))
    assert (sampled.sum(), len(verified.rows), verified.as_drawn) == (120, 118, None)


def test_a_second_round_carries_the_first(task, drawn, tmp_path):
    dataset, true, _, estimate = task
    first = read_back(answer(drawn[1], true, [0, *range(2, 80)]), dataset, tmp_path)
    estimate = replace(estimate, verified=first.cells, verified_sampling=first.sampling)
    plan = plan_review(estimate, dataset.labels, random_state=0)
    sheet, n_new = check_sheet(dataset, None, 60, verified=first, plan=plan)
    both = read_back(answer(sheet, true, range(80, 130)).iloc[::-1], dataset, tmp_path)
    assert (n_new, len(both.rows)) == (60, 129)
    expected = sampling_weights(plan, both.cells).weights
    assert sampling_weights(both.sampling, both.cells).weights == pytest.approx(expected)


def test_a_sample_still_measures_after_its_rows_are_fixed(task, drawn, tmp_path):
    dataset, true, proba, _ = task
    before = read_back(answer(drawn[1], true, range(200)), dataset, tmp_path)
    counts = apply_fixes(dataset.origin.path, tmp_path / "sheet.csv", tmp_path / "fixed.csv")
    n_fixed, fixed = counts["tags_added"] + counts["tags_removed"], read_dataset(tmp_path / "fixed.csv")
    with warnings.catch_warnings(action="error"):
        after = read_verified(tmp_path / "sheet.csv", fixed)
    assert np.array_equal(after.as_drawn.values, dataset.labels.values)

    old, new = (
        estimate_noise(None, Y, proba=proba, Y_verified=one.cells, verified_sampling=one.sampling)
        for Y, one in ((dataset.labels, before), (after.as_drawn, after))
    )
    new = after_fixes(new, fixed.labels)
    assert n_fixed > 60
    assert new.rates.equals(old.rates)
    assert new.errors == pytest.approx([end - n_fixed for end in old.errors], abs=1)
    assert new.errors.lower < (fixed.labels.values != true).sum() < new.errors.upper
    assert not set(find_label_errors(None, replace(fixed.labels, index=None), estimate=new).row) & {
        *after.rows
    }


def test_a_deleted_line_ends_the_sample(task, drawn, tmp_path):
    with pytest.warns(UserWarning, match="lacks the line with check_order 31"):
        verified = read_back(answer(drawn[1], task[1], range(60)).drop(30), task[0], tmp_path)
    assert (len(verified.sampling.rows), len(verified.rows)) == (30, 59)


def test_answers_that_ignore_the_order_set_no_rate(task, drawn, tmp_path):
    with pytest.warns(UserWarning, match="Work in the order"):
        assert (
            read_back(answer(drawn[1], task[1], range(9, 200, 10)), task[0], tmp_path).sampling == "selected"
        )


def test_other_changed_labels_are_pointed_out(task, drawn, tmp_path):
    dataset, true, *_ = task
    values = dataset.labels.values.copy()
    values[drawn[0].rows[-1], 0] ^= 1
    changed = replace(dataset, labels=replace(dataset.labels, values=values))
    with pytest.warns(UserWarning, match="deleted or relabelled"):
        read_back(answer(drawn[1], true, range(60)), changed, tmp_path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda words: words.str[:-2], "is damaged"),
        (lambda words: words.to_numpy()[::-1], "Sort whole lines"),
    ],
)
def test_an_edited_record_is_refused(task, drawn, tmp_path, edit, message):
    sheet = answer(drawn[1], task[1], range(60))
    with pytest.raises(ValueError, match=message):
        read_back(sheet.assign(drawn_as=edit(sheet["drawn_as"])), task[0], tmp_path)


def test_classes_are_planned_measured_and_fixed_alike(tmp_path):
    rng, classes = np.random.default_rng(0), np.array(TAGS)
    true = rng.integers(3, size=N_ROWS)
    given = np.where(rng.random(N_ROWS) < 0.2, (true + 1) % 3, true)
    proba, hot = 0.01 + 0.77 * np.eye(3)[true] + 0.2 * np.eye(3)[(true + 1) % 3], np.eye(3, dtype=int)
    pd.DataFrame({"x": np.arange(N_ROWS) + 0.5, "tags": classes[given]}).to_csv(
        tmp_path / "d.csv", index=False
    )
    dataset = read_dataset(tmp_path / "d.csv")
    estimate = estimate_noise(None, dataset.labels, "classes", proba=proba, random_state=0)
    assert 100 < sample_size(estimate, dataset.labels) <= 2000
    plan = plan_review(estimate, classes[given], 100, random_state=0)
    assert (given != true)[plan.rows].mean() > 2 * (given != true).mean()

    sheet = answer(check_sheet(dataset, None, 100, plan=plan)[0], hot[true], range(100))
    verified = read_back(sheet, dataset, tmp_path)
    answers = {"Y_verified": verified.cells, "verified_sampling": verified.sampling}
    measured = estimate_noise(None, dataset.labels, "classes", proba=proba, random_state=0, **answers)
    assert measured.errors.lower < (given != true).sum() < measured.errors.upper
    later = plan_review(measured, dataset.labels, random_state=0)
    assert (later.earlier_rows.tolist(), later.earlier_sample) == (sorted(plan.rows), 100)
    assert later.earlier_weights == pytest.approx(1 / plan.inclusion(100)[np.argsort(plan.rows)])

    n_fixed = apply_fixes(tmp_path / "d.csv", tmp_path / "sheet.csv", tmp_path / "fixed.csv")["rows_changed"]
    assert n_fixed == (given != true)[plan.rows].sum()
    remaining = after_fixes(measured, read_dataset(tmp_path / "fixed.csv").labels).errors
    assert remaining.estimate == pytest.approx(measured.errors.estimate - n_fixed)


def test_a_row_with_one_class_weighs_by_its_chance_of_being_wrong():
    """Also a sure error of a common class, which the weights of tags would list late."""
    rng = np.random.default_rng(0)
    true = rng.choice(3, size=N_ROWS, p=[0.8, 0.15, 0.05])
    given = np.where(rng.random(N_ROWS) < 0.2, rng.integers(3, size=N_ROWS), true)
    proba = np.array([rng.dirichlet(1 + 12 * row) for row in np.eye(3)[true]])
    estimate = estimate_noise(None, given, "classes", proba=proba, random_state=0)
    one_hot = np.eye(3)[given]
    cells = np.maximum(np.abs(one_hot - estimate.posterior), 0.7 * np.abs(one_hot - proba))
    wrong = cells[np.arange(N_ROWS), given]
    plan = plan_review(estimate, given, random_state=0)
    spread = np.sqrt(
        (np.maximum(cells * (1 - cells), LEAST_VARIANCE) / one_hot.mean(axis=0) ** 2).sum(axis=1)
    )
    parts = np.column_stack([wrong ** FOCUS[False], spread])[plan.rows]
    fit = LinearRegression().fit(parts, plan.weights)
    assert fit.score(parts, plan.weights) > 0.998
    assert np.corrcoef(plan.weights, parts[:, 0])[0, 1] > 0.99
