import numpy as np
import pandas as pd
import pytest

from noisyml import Featurizer, estimate_noise
from noisyml.features import differing_copies, find_copies


def random_texts(n, length=14, seed=0):
    words = np.random.default_rng(seed).zipf(1.2, (n, length)) % 5000
    return [" ".join(f"w{word}" for word in row) for row in words]


def change_two_words(text):
    words = text.split()
    words[3], words[9] = "other", "words"
    return " ".join(words)


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.upper,
        lambda text: f"  {text.replace(' ', ',  ')}!\n",
        lambda text: text.replace(" ", "", 2),
        lambda text: f"{text}\n--\nKind regards, the support team. Sent from my phone",
        lambda text: f"Fwd: {text}",
        change_two_words,
    ],
)
def test_changed_copies_join_their_original_and_nothing_else(change):
    texts = random_texts(1000)
    groups = find_copies([*texts, *map(change, texts[:200])])
    np.testing.assert_array_equal(groups[:1000], np.arange(1000))
    assert np.mean(groups[1000:] == np.arange(200)) >= 0.98


def test_long_texts_and_scripts_without_spaces():
    long = random_texts(30, 800)
    chinese = "我的包裹晚了三天才到而且盒子是湿的"
    groups = find_copies(
        [*long, change_two_words(long[0]), chinese, chinese.replace("三", "五"), "我被收了两次钱", "\ud800 a"]
    )
    assert groups.tolist() == [*range(30), 0, 30, 30, 31, 32]


@pytest.mark.parametrize("n_rows", [15, 3000])
def test_a_template_makes_no_group(n_rows):
    slots = np.random.default_rng(0).integers(300, size=(n_rows, 2))
    texts = [
        f"Dear c{name}, your order {at} has left our store and will reach t{town} within three working days"
        for at, (name, town) in enumerate(slots)
    ]
    sizes = np.bincount(find_copies(texts))
    assert sizes.max() <= 3
    assert len(sizes) > 0.97 * n_rows


def test_a_chain_of_small_changes_makes_no_giant_group():
    texts = [" ".join(f"w{word}" for word in range(at, at + 12)) for at in range(500)]
    assert np.bincount(find_copies(texts)).max() <= 20


def test_empty_short_and_stock_texts_stay_apart():
    texts = ["", "", None, np.nan, "?", "!", "I love this film", "I hate this film", *["see above"] * 30]
    np.testing.assert_array_equal(find_copies(texts), np.arange(38))
    assert find_copies(["", None]).tolist() == [0, 1]
    assert find_copies([]).tolist() == []
    with pytest.raises(ValueError, match="one text per row"):
        find_copies("one text")


def test_differing_copies_names_the_tags_and_ignores_unknown_cells():
    Y = pd.DataFrame({"a": [1, 1, 1, np.nan, 0, 1], "b": [0, 1, 1, 1, 0, 0]})
    found = differing_copies(["x", "y", "x", "y", "z", "x"], Y)
    assert found.to_numpy().tolist() == [["x", 0, ["b"], []], ["x", 2, ["b"], ["b"]], ["x", 5, ["b"], []]]
    assert differing_copies(range(6), Y).shape == (0, 4)
    with pytest.raises(ValueError, match="one value per row"):
        differing_copies([0, 1], Y)


def test_copies_with_another_feature_do_not_hide_the_noise():
    rng = np.random.default_rng(0)
    true = rng.random((250, 2)) < 0.5
    given = np.tile(true & (rng.random(true.shape) > 0.25), (2, 1))
    texts = [
        f"{'late parcel' * a} {'double charge' * b} {' '.join(f'w{w}' for w in rng.integers(2000, size=6))}"
        for a, b in true.tolist()
    ]
    table = pd.DataFrame({"text": texts * 2, "source": ["web"] * 250 + ["mail"] * 250})
    featurizer = Featurizer(text="text").fit(table)
    groups, X = featurizer.find_copies(table), featurizer.transform(table)
    np.testing.assert_array_equal(groups, np.tile(np.arange(250), 2))
    assert featurizer.find_copies(table[:250]) is None

    def miss_rate(**options):
        rates = estimate_noise(X, given, random_state=0, **options).rates
        return rates.estimate[rates.parameter == "false_negative"].mean()

    fold = np.arange(500) % 3
    apart = [(np.flatnonzero(fold != at), np.flatnonzero(fold == at)) for at in range(3)]
    assert miss_rate(cv=apart) < 0.05
    assert miss_rate(row_groups=groups) > 0.12
    assert miss_rate() > 0.12
