"""Each benchmark runs in quick mode, and reaches a figure that a broken method would miss. None is a time."""

import pytest


def test_estimated_rates_are_closer_than_the_rivals_and_pay(quick):
    table = quick("estimation")
    errors = table("Mean absolute rate error")["all"]
    assert max(errors["error ours"], errors["error verified"]) < min(0.05, errors["error cleanlab"] / 2)
    assert table("Ours over ignoring the noise").loc["emotions", "shared"] < 0.9


def test_checked_rows_narrow_the_ranges_of_peoples_labels_and_train_a_better_model(quick):
    table = quick("people")
    alone, checked = (
        table(f"Ranges, and flags on unchecked rows: {kind}").loc["mean"]
        for kind in ("unverified", "verified")
    )
    assert min(alone["hold"], checked["hold"]) >= 0.9
    assert checked["width"] < 0.6 * alone["width"]
    assert checked["AP gain"] > 0.15
    assert table("Hamming loss relative to ignoring").loc["mean", "ours, verified"] < 0.75


def test_hard_cases_flag_no_clean_label_and_find_the_wrong_ones(quick):
    table = quick("hard_cases", needs_data=False)
    assert table("Clean labels that are flagged")["% above 0.5", "max"].max() < 0.5
    assert table("Hamming loss under heavy noise")["over ignoring", "max"].max() < 1.05
    assert table("F1 of the flags under mix-ups")["ours", "min"].min() > 0.8
    wide = table("F1 of the flags on few wide rows").iloc[0]
    assert wide["ours", "mean"] > wide["cleanlab", "mean"]


def test_a_planned_review_finds_more_errors_and_still_measures(quick):
    whole = quick("review")("A planned review: one plan").loc["the five"]
    assert whole["errors found"] > 1.1
    assert whole["our error"] < 0.07
    assert whole["intervals hold"] >= 0.9


def test_the_measured_regret_is_near_the_real_one_and_the_bound_holds(quick):
    table = quick("regret")
    assert table("Measured regret against")["gap / |real|"].max() < 0.25
    assert (table("The data bound; medians")["holds"] == 1).all()


def test_swaps_in_groups_are_estimated_and_corrected(quick):
    table = quick("groups")
    known, errors = table("Mediamill-17, σ = 0.6 known"), table("Mean error of σ")
    assert min(known["F1 NCOC"], known["F1 NCEFP"]) > known["F1 OC"] + 10
    assert known["Hamming NCOC"] < known["Hamming BR"] / 2
    assert errors["ours"].max(axis=None) < 0.05 < errors["argmax"].min(axis=None)


def test_the_known_losses_stay_small(quick):
    table = quick("known_losses")
    hamming = table("Hamming loss in %").iloc[0]
    assert hamming["NCPLUG"] < hamming["no correction"] + 1.5
    assert table("F1 in %").loc[["NCEFP", "NCEFP, estimated"], "over EFP, mean"].min() > -1
    precision = table("Noisy candidates: average_precision").iloc[0]
    assert precision["auto"] > precision["verified-only"] + 0.05


def test_the_intervals_cover_the_true_rates(quick):
    coverage = quick("coverage", needs_data=False)("Coverage over")
    assert coverage[["upper bound", "lower bound", "verified, both"]].min(axis=None) >= 0.9
    assert coverage["rate error"].max() < 0.04
    assert coverage.loc[8, "rate error"] < 0.01


def test_wrong_classes_are_ranked_as_well_as_by_cleanlab_and_their_share_is_bounded(quick):
    table = quick("classes")
    precision, share = table("Average precision").iloc[0], table("The share of wrong labels").iloc[0]
    assert precision["ap_noisyml"] > max(0.8, precision["ap_cleanlab"] - 0.01)
    assert 0 < share["lower"] < share["wrong"] / 2 < share["estimate"] < share["wrong"]
    assert table("Accuracy on the true classes")["gain"].item() > -0.02


def test_trees_leave_clean_bands_alone_and_find_the_flips_in_them(quick):
    table = quick("tables")
    assert table("Clean labels: % flagged").loc["mean", ["trees", "auto"]].max() <= 0.5
    precision = table("With flips: average precision").loc["mean"]
    assert 0.7 < precision["rival"] - 0.03 < precision[["linear", "trees", "auto"]].min()
    accuracy = table("With flips: accuracy").loc["mean"]
    assert accuracy["linear"] < 0.7 < accuracy["rival"] - 0.02 < min(accuracy["trees"], accuracy["auto"])


def test_the_words_of_peoples_texts_find_errors(quick):
    words = quick("texts")("The words alone").iloc[0]
    assert words["AP"] > 0.2
    assert words["trained"] < 0.07


def test_wrong_tags_are_ranked_as_well_as_by_self_confidence(quick):
    mean = quick("label_errors")("Injected noise, mean")
    assert mean["ours"] > max(0.34, mean["self_confidence"] - 0.01)


def test_thresholds_raise_the_macro_f1_and_checked_rows_raise_it_further(quick):
    macro = quick("macro_f1")("macro F1").loc["mean"]
    assert macro["hamming"] + 0.15 < macro["ours"] < macro["verified"]
    assert macro["ours"] > macro["tuned"] - 0.03


def test_votes_beat_the_majority_and_the_rivals(quick):
    pytest.importorskip("crowdkit")
    table = quick("annotators", "--parts", "rivals", "ours", "training", "simulated")
    wrong, generated = table("Mean over the sets").iloc[0], table("Annotators' ranges on generated").iloc[0]
    assert wrong["ours"] < 0.8 * min(1, wrong["dawid_skene"], wrong["crowdlab"])
    assert generated["wrong cells"] < 0.7
    assert generated["error_rate held"] >= 0.9


def test_each_cpe_finds_the_rates_on_each_device(quick):
    runs = quick("devices", needs_data=False)("Estimate, train and predict")
    assert set(runs["cpe"]) == {"linear", "mlp"}
    assert runs["rate error"].max() < 0.05
    assert runs["hamming"].max() < 0.17


def test_the_solver_fits_as_well_as_those_that_it_is_timed_against(quick):
    table = quick("speed")
    recipe, jobs = table("Mediamill-17"), table("Seconds, and log-loss")
    assert (recipe["ours F1"] > recipe["recipe F1"].clip(lower=80)).all()
    assert (jobs["ours test"] < jobs["theirs test"]).all()


def test_the_audit_fits_as_well_as_the_script_that_it_is_timed_against(quick):
    loss = quick("audit")("The whole audit")["log-loss"]
    assert loss["noisyml audit"] < min(0.23, loss["script, liblinear"])


def test_a_small_job_learns_in_little_memory(quick):
    base = quick("scaling")("Fit and predict").iloc[0]
    assert base["F1"] > 0.45
    assert base["above idle"] < 200


def test_verified_rows_mend_the_labels_of_rules(quick):
    table = quick("machines")
    assert (
        table("Test loss over").loc["hausa-rules", "words"] < 1.02 < table("Test loss over")["ignoring"].min()
    )
    assert table("Flags on the unchecked").loc["hausa-rules", "removed"] > 0.28


def test_the_counts_on_the_labels_of_rules_hold(quick):
    table = quick("claims")
    assert table("The range of counts, by the verified rows: holds").loc["mean"].mean() >= 0.75
    assert table("The range of counts, by the verified rows: width").loc["mean"].is_monotonic_decreasing


def test_groups_are_found(quick):
    found = quick("found_groups")("Switching noise").loc["digit pairs"]
    assert found["pairwise F1"] > 0.8
    assert found["Hamming, found"] < 1.1 * found["Hamming, true"]


def test_a_small_audit_flags_as_well_as_the_script_that_it_is_timed_against(quick):
    flags = quick("small")("The whole audit")["F1 of the flags"]
    assert flags["noisyml audit"] > flags["script"] - 0.05


def test_many_votes_leave_few_labels_wrong(quick):
    assert quick("large", "--cases", "votes")("Time, memory")["misjudged"].item() < 0.08
