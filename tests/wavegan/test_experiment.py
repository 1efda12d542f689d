"""The statistics, controls and quality measures of the notebook."""

from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest
import scipy.linalg

from speechlab.wavegan import experiment
from speechlab.wavegan.generator import Generator, build_default_generator
from speechlab.wavegan.recipes import RECIPES
from speechlab.wavegan.training import build_default_discriminator


def test_compute_frication_periodicity_separates_buzz_from_noise(rng):
    noise = np.diff(rng.standard_normal((1, 6401)))
    buzz = np.tile(noise[:, :64], 100)

    assert experiment.compute_frication_periodicity(noise).max() < 0.25
    assert experiment.compute_frication_periodicity(buzz).min() > 0.85


def test_compute_frechet_distance_matches_its_formula(rng):
    first = rng.standard_normal((200, 5))
    second = 1 + rng.standard_normal((150, 5)) @ rng.random((5, 5))
    first_covariance = np.cov(first.T)
    second_covariance = np.cov(second.T)
    root = scipy.linalg.sqrtm(first_covariance @ second_covariance).real
    mean_distance = np.sum((first.mean(axis=0) - second.mean(axis=0)) ** 2)
    expected = mean_distance + np.trace(first_covariance + second_covariance - 2 * root)

    assert experiment.compute_frechet_distance(first, second) == pytest.approx(expected)


def test_estimate_copy_rate_counts_copied_clips(rng):
    training_clips = rng.standard_normal((200, 2048))
    outputs = np.vstack([training_clips[:10], 5 * rng.standard_normal((30, 2048))])

    assert experiment.estimate_copy_rate([outputs], training_clips).value == pytest.approx(0.25)


def test_estimate_vot_gap_recovers_true_gap_until_labels_are_shuffled(rng):
    has_s = rng.random(600) < 0.3
    table = pd.DataFrame({"has_s": has_s, "vot_ms": rng.normal(60 - 30 * has_s, 8)})

    gap = experiment.estimate_vot_gap([table])
    shuffled_gap = experiment.estimate_vot_gap(experiment.shuffle_s_labels([table], seed=0))

    assert 27 < gap.low < 30 < gap.high < 33
    assert shuffled_gap.low < 0 < shuffled_gap.high


def test_estimate_confident_gap_ignores_unconfident_tokens():
    has_s = np.arange(40) < 16
    is_confident = np.arange(40) % 2 == 0
    table = pd.DataFrame(
        {
            "has_s": has_s,
            "confidence": np.where(has_s, 0.1, 0.5) + 0.2 * is_confident,
            "vot_ms": np.where(is_confident & has_s, 20.0, 60.0),
        }
    )

    assert experiment.estimate_confident_gap([table]).value == pytest.approx(40)


def test_estimate_excess_counts_each_form_separately():
    reference = pd.DataFrame({"shape": "#sTV", "has_s": True, "vot_ms": np.full(200, 20.0)})
    reference.loc[:1, "shape"] = "#sV"
    table = reference[100:].reset_index(drop=True)
    table.loc[:9, "vot_ms"] = 80
    table.loc[10:12, "shape"] = "#TTV"

    excess = {
        form: experiment.estimate_excess(form, [table], reference).value
        for form in ("#sV", "#TTV", "long #sTV")
    }

    assert excess == pytest.approx({"#sV": -1, "#TTV": 3, "long #sTV": 10})
    assert experiment.count_form("#sV", [table, table], reference) == {
        "flagged_outputs": 0,
        "output_count": 200,
        "flagged_clips": 2,
        "clip_count": 200,
    }


@pytest.fixture
def default_builders():
    return dict.fromkeys(
        ["published", "laptop"], (build_default_generator, build_default_discriminator)
    )


def build_dense_generator(config):
    output_shape = (config.output_length, config.channel_count)
    dense = keras.layers.Dense(int(np.prod(output_shape)))
    return keras.Sequential([keras.Input((100,)), dense, keras.layers.Reshape(output_shape)])


def build_broken_discriminator(config, input_shape):
    raise ValueError("this edit does not fit the recipe")


def test_find_edited_networks_names_only_edited_builders(default_builders):
    builders = default_builders | {"laptop": (build_dense_generator, build_broken_discriminator)}

    edits = experiment.find_edited_networks(builders)

    assert edits == {"laptop": ["build_dense_generator", "build_broken_discriminator"]}


@pytest.mark.parametrize(
    ("recipe", "expected_names"),
    [(None, ["build_a", "build_b"]), ("published", ["build_b"]), ("waveform", ["build_a"])],
)
def test_list_unused_edits_warns_of_each_edit_that_is_not_trained(recipe, expected_names):
    edits = {"published": ["build_a"], "laptop": ["build_a"], "waveform": ["build_b"]}

    warnings = experiment.list_unused_edits(edits, recipe)

    assert len(warnings) == len(expected_names)
    for warning, name in zip(warnings, expected_names, strict=True):
        assert name in warning.text


@pytest.mark.parametrize(
    ("config", "steps", "is_edited", "is_substitute"),
    [
        (RECIPES["published"], 12_255, False, False),
        (RECIPES["published"], 12_255, True, True),
        (RECIPES["published"], 100, False, True),
        (replace(RECIPES["published"], width=4), 12_255, False, True),
        (RECIPES["waveform"], 12_255, False, True),
        (RECIPES["laptop"], 12_255, False, True),
    ],
)
def test_describe_substitute_is_empty_only_for_published_training(
    config, steps, is_edited, is_substitute
):
    generator = Generator(config, network=None, metadata={"steps": steps})

    assert bool(experiment.describe_substitute(generator, is_edited=is_edited)) == is_substitute


@pytest.mark.parametrize(("steered_count", "is_better"), [(100, True), (82, False), (40, False)])
def test_describe_steering_claims_gain_only_over_strongest_baseline(steered_count, is_better):
    def make_tables(stv_count):
        return [pd.DataFrame({"shape": np.where(np.arange(100) < stv_count, "#sTV", "other")})]

    baselines = {"weak": make_tables(10), "strong": make_tables(80)}

    text = experiment.describe_steering(
        experiment.compare_well_formed(make_tables(steered_count), baselines)
    )

    assert "(strong)" in text
    assert ("steering is better" in text) == is_better


@pytest.mark.parametrize(
    ("vocoder_distance", "expected"),
    [
        (300, "our vocoder generator is worse than the probed generator"),
        (50, "the probed generator is worse than our vocoder generator"),
    ],
)
def test_describe_quality_names_generator_with_larger_distance(vocoder_distance, expected):
    sources = ["the data", "probed", "pretrained vocoder"]
    index = pd.MultiIndex.from_product([sources, [1]], names=["source", "run"])
    quality = pd.DataFrame({"measurable": 0.8, "frechet": [40, 80, vocoder_distance]}, index)

    assert expected in experiment.describe_quality(quality, clip_count=4000)
