from dataclasses import replace

import librosa
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cosine
from sklearn.metrics import average_precision_score

from speechlab import corpora
from speechlab.retrieval import datasets, experiment
from speechlab.retrieval.network import HashNetworkConfig, build_encoder, build_hash_network


def test_average_precision_equals_scikit_learn(rng):
    distances = rng.random((30, 30))
    labels = np.arange(30) % 4
    expected = [
        average_precision_score(np.delete(labels == labels[query], query), -np.delete(row, query))
        for query, row in enumerate(distances)
    ]

    np.testing.assert_allclose(experiment.score_rankings(distances, labels).mAP, expected)


def test_score_rankings_breaks_ties_at_random():
    scores = experiment.score_rankings(np.zeros((400, 400)), np.repeat([0, 1], 200))

    assert scores.mAP[:200].mean() == pytest.approx(0.5, abs=0.03)


def test_difference_interval_covers_spread_over_runs(rng):
    def make_scores(*offsets):
        runs = [pd.DataFrame({"mAP": rng.normal(0.5 + offset, 0.01, 50)}) for offset in offsets]
        return experiment.QueryScores(runs, np.arange(50))

    baseline = make_scores(0, 0, 0)

    assert make_scores(0.07, 0.02, -0.03).compute_difference(baseline).low < 0
    assert make_scores(0.02, 0.02, 0.02).compute_difference(baseline).low > 0


def test_dtw_distance_equals_librosa(rng):
    first = rng.standard_normal((40, 13), np.float32)
    second = rng.standard_normal((56, 13), np.float32)
    costs = librosa.sequence.dtw(
        first[::2].T,
        second[::2].T,
        metric="cosine",
        weights_mul=np.array([2, 1, 1]),
        backtrack=False,
    )
    # librosa counts the first pair of frames once.
    expected = (costs[-1, -1] + cosine(first[0], second[0])) / (20 + 28)

    distances = experiment.compute_dtw_distances([first, second])

    np.testing.assert_allclose(distances, [[0, expected], [expected, 0]], rtol=1e-4)


def test_phrase_hasher_finds_phrases_in_real_speech(sample):
    recordings = corpora.load(str(sample / "vcc2016"))
    queries = datasets.sample_spoken_queries(recordings, 1, count=30, seed=0, reverberation_s=0.6)

    assert experiment.PhraseBenchmark(recordings).score_hasher(queries).score().value > 0.9
    assert experiment.score_whole_recordings(recordings, count=30, seed=0).score().value > 0.99


def test_phrase_hasher_finds_words_in_another_language(sample):
    words = corpora.load(str(sample / "arabic"), directory_columns=["label"])

    assert experiment.score_whole_recordings(words, count=len(words), seed=0).score().value > 0.8


def test_has_library_architecture_detects_edited_network():
    config = HashNetworkConfig(width=4, stack_count=1, bit_count=48)
    model = build_hash_network(config, build_encoder(config))
    edited_model = build_hash_network(config, build_encoder(replace(config, stack_count=2)))

    assert experiment.has_library_architecture(model, config)
    assert not experiment.has_library_architecture(edited_model, config)


def test_describe_substitute_lists_differences_at_full_size(sentence_readings):
    description = experiment.describe_substitute(
        HashNetworkConfig(), [sentence_readings], is_edited=False
    )

    assert description == (
        "a network with a batch normalization before the code, pauses removed, English speech, "
        "and 2 speakers in stage 2 where the paper has 30"
    )
