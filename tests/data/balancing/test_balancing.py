import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lesionforge.data.balancing.sources import ARMS
from lesionforge.data.balancing.training_sets import (
    bank_counts,
    build_training_set,
    class_mix,
    materialise,
    source_reveals_class,
    source_shares,
)
from lesionforge.data.sampling import draw_evenly
from lesionforge.data.settings import BalanceSettings


def rows(prefix, counts):
    labels = np.repeat(list(dict(counts)), list(dict(counts).values()))
    ids = [f"{prefix}{number}" for number in range(len(labels))]
    return pd.DataFrame({"image_id": ids, "label": labels, "parent": "", "row": 0, "digest": ids})


def arm(name, real, generated=None, **options):
    balance, real = BalanceSettings(**options), rows("real", real)
    generated = dict.fromkeys(real["label"], 50) if generated is None else generated
    bank = rows("bank", bank_counts(real, balance))
    return build_training_set(name, real, {"bank": bank, "gan": rows("gan", generated)}, balance)


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(st.lists(st.integers(1, 300), min_size=2, max_size=6), st.floats(0, 1))
def test_balanced_arms_share_the_class_mix_and_no_source_reveals_a_class(sizes, power):
    wanted = np.array(sizes) ** power
    for name in ARMS[1:]:
        table = arm(name, dict(zip("abcdef", sizes, strict=False)), power=power)
        assert class_mix(table).to_numpy() == pytest.approx(wanted / wanted.sum())
        assert not source_reveals_class(table)
        assert set(table["source"]) == {"real", *name.split("+")} - {"resample"}


def test_the_unbalanced_arm_is_the_data_as_it_is():
    assert class_mix(arm("none", {"a": 90, "b": 10})).tolist() == pytest.approx([0.9, 0.1])


@pytest.mark.parametrize(("kept", "from_gan"), [({"a": 50}, 0), ({"a": 50, "b": 2}, 0.04)])
def test_the_bank_fills_in_for_rejected_samples_and_the_arm_is_flagged(kept, from_gan):
    table = arm("gan", {"a": 90, "b": 10}, kept)
    expected = [[0.75, 0, 0.25], [0.75, 0.25 - from_gan, from_gan]]
    assert source_shares(table).to_numpy() == pytest.approx(np.array(expected))
    assert source_reveals_class(table)


def test_with_every_class_rejected_the_gan_arm_is_the_bank_arm():
    real = {"a": 90, "b": 10}
    assert arm("gan", real, {}).to_dict("list") == arm("bank", real).to_dict("list")


def test_generated_images_can_be_kept_to_the_first_half():
    table = arm("gan", {"a": 90, "b": 10}, gan_early_only=True)
    sums = table.groupby("source")[["weight", "late_weight"]].sum()
    assert sums.to_numpy() == pytest.approx(np.array([[0.25, 0], [0.75, 1]]))


def test_a_fixed_count_cuts_the_majority_and_the_bank_fills_only_the_rest():
    options = {"count": 40, "rare_only": True}
    table = arm("bank", {"a": 90, "b": 10}, **options)
    assert pd.crosstab(table["label"], table["source"]).to_numpy().tolist() == [[0, 40], [30, 10]]
    assert table["weight"].to_numpy() == pytest.approx(1 / 80)
    assert source_reveals_class(table)


def test_dropping_the_majority_levels_the_classes_without_repeats():
    table = arm("resample", {"a": 90, "b": 10}, drop_majority=True)
    assert table["label"].value_counts().tolist() == [10, 10]
    assert table["weight"].to_numpy() == pytest.approx(1 / 20)


def test_the_bank_is_capped_for_a_huge_majority():
    counts = bank_counts(rows("real", {"a": 400_000, "b": 393}), BalanceSettings(power=0))
    assert counts.tolist() == [6667, 6667]


def test_a_materialised_set_is_level_and_loses_no_real_image():
    table = materialise(arm("bank", {"a": 90, "b": 10}, power=0), BalanceSettings())
    assert pd.crosstab(table["label"], table["source"]).to_numpy().tolist() == [[30, 90], [30, 90]]
    assert table["image_id"][table["source"] == "real"].nunique() == 100


def test_even_draws_stay_within_one_of_their_weights():
    weights = np.array([0.5, 0, 0.3, 0.15, 0.05])
    counts = np.bincount(draw_evenly(weights, 110, np.random.default_rng(0)))
    assert np.abs(counts - 110 * weights).max() < 1
