from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from speechlab.retrieval import experiment
from speechlab.retrieval.network import HashNetworkConfig

LABELS = pd.Series(np.repeat(np.arange(20), 3))


@pytest.fixture
def benchmark():
    """A benchmark with labels but no audio, which can score codes."""
    benchmark = object.__new__(experiment.SentenceBenchmark)
    benchmark.labels = LABELS
    benchmark.seed = 0
    return benchmark


@pytest.fixture
def random_codes(rng):
    return rng.integers(256, size=(len(LABELS), 96), dtype=np.uint8)


def make_scores(*runs):
    """Return scores with the given average precision for each query, or one for all, by run."""
    return experiment.QueryScores(
        [pd.DataFrame({"mAP": run}, index=LABELS.index) for run in runs], LABELS
    )


def make_source(text):
    return SimpleNamespace(table=pd.DataFrame({"text": [text]}), simulated=False)


def test_ablations_each_change_the_config():
    config = HashNetworkConfig()

    configs = {replace(config, **changes) for changes in experiment.ABLATIONS.values()}

    assert len(configs - {config}) == len(experiment.ABLATIONS)


def test_select_ablations_requires_full_length_and_chinese_text_for_their_claims():
    def select_names(full_length, text):
        config = HashNetworkConfig(full_length=full_length)
        return set(experiment.select_ablations(config, [make_source(text)]))

    assert select_names(True, "你好") == set(experiment.ABLATIONS)
    assert select_names(True, "привет") == set(experiment.ABLATIONS) - {"character labels"}
    assert select_names(False, "hello") == {"a Bi-LSTM", "a frozen encoder", "no pre-training"}


def test_ablation_study_compares_with_trained_ablations_only(benchmark, random_codes):
    perfect_codes = random_codes[LABELS]
    ablation_codes = {"random": [random_codes], "same": [perfect_codes]}
    study = experiment.AblationStudy(benchmark, [perfect_codes], ablation_codes)

    assert study.compare("random").low > 0.7
    assert study.compare("same").value == 0
    assert study.compare("same", reference="random").high < -0.7
    assert study.build_test("untrained")["observed"] is None


def test_ablation_controls_find_only_the_bits_that_are_cut(benchmark, random_codes):
    codes = random_codes[LABELS]
    codes[:, :4] = random_codes[:, :4]  # the first 32 bits are uninformative
    study = experiment.AblationStudy(benchmark, [codes], {"random": [random_codes]})

    test = study.build_test("random")

    (positive,), (negative,) = test["positive"].values(), test["negative"].values()
    assert positive().low > 0.7
    assert negative().low < 0 < negative().high


def test_noise_study_judges_the_retained_fraction_against_dtw(benchmark, random_codes, rng):
    difficulty = rng.uniform(0.5, 1, len(LABELS))
    scores = {
        "paper's network": {
            "clean": make_scores(difficulty),
            "10 dB": make_scores(0.8 * difficulty),
        },
        "sentence encoder": {"clean": make_scores(1.0), "10 dB": make_scores(1.0)},
        "DTW": {"clean": make_scores(0.5), "10 dB": make_scores(0.45)},
    }
    study = experiment.NoiseStudy(benchmark, scores, [{"10 dB": random_codes[LABELS]}])

    test = study.build_test("10 dB")

    # The network has the higher mAP in noise, but retains the smaller fraction.
    difference = test["statistic"](test["observed"])
    assert [difference.low, difference.high] == pytest.approx([-0.1, -0.1])
    assert test["values"]["network"].value == pytest.approx(0.8)
    assert test["values"]["dtw"].value == pytest.approx(0.9)
    assert test["statistic"](test["positive"]["the sentence encoder"]).low > 0
    (shuffle_labels,) = test["negative"].values()
    assert test["statistic"](shuffle_labels()).high < -0.5
    assert study.build_test("30 dB") == {"observed": None}


def test_score_chance_equals_the_expected_precision_of_a_random_ranking(benchmark):
    # With 2 relevant items among 59, both ranks are uniform.
    first_ranks, second_ranks = np.add(np.triu_indices(59, 1), 1)
    expected = np.mean(1 / first_ranks + 2 / second_ranks) / 2

    chance = benchmark.score_chance()

    assert chance.value == pytest.approx(expected, abs=0.04)


def test_headlines_compare_with_dtw_in_clean_speech_and_in_noise():
    def make_conditions(clean_map, noisy_map):
        return {"clean": make_scores(clean_map), "10 dB": make_scores(noisy_map)}

    scores = {
        "sentence encoder": make_conditions(1.0, 1.0),
        "paper's network": make_conditions(0.9, 0.7),
        "random projection": make_conditions(0.6, 0.6),
        "DTW": make_conditions(0.8, 0.75),
    }

    metrics = experiment.name_sentence_metrics(scores)
    gains = experiment.compare_with_baselines(scores["paper's network"]["clean"], scores)
    sentence = experiment.describe_gains(scores, "10 dB")

    assert metrics["published_minus_time_warping_map"].value == pytest.approx(0.1)
    assert metrics["published_minus_time_warping_map_10db"].value == pytest.approx(-0.05)
    assert {name: gain.value for name, gain in gains.items()} == pytest.approx(
        {"DTW": 0.1, "random projection": 0.3}
    )
    assert "is DTW, with an mAP of 0.75" in sentence
    assert "the paper's network is behind by 0.05" in sentence


def test_explain_no_verdict_requires_the_scores_of_dtw_and_independent_runs():
    sources = [make_source("hello")]

    assert experiment.explain_no_verdict(sources, {"clean": make_scores(0.8)}) == ""
    assert "DTW" in experiment.explain_no_verdict(sources, {})
    assert "stage 1" in experiment.explain_no_verdict(sources, {}, is_pretrained=True)
