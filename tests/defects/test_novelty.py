import json

import numpy as np
import pandas as pd
import pytest

from speechlab import corpora
from speechlab.defects import voice_features
from speechlab.defects.novelty import SPEECH_TASK, VOWEL_TASK, NoveltyDetector, infer_task
from speechlab.errors import RecordingError

BANDWIDTH_HZ = 4000  # VOICED is sampled at 8 kHz


def extract_sample_features(directory, count):
    recordings = corpora.listing(str(directory)).sample(count, seed=0).screen()
    return voice_features.tabulate_features(recordings, BANDWIDTH_HZ)


@pytest.fixture(scope="module")
def vowel_features(sample):
    return extract_sample_features(sample / "voiced", 20)


@pytest.fixture(scope="module")
def speech_features(sample):
    """Healthy speakers' single words, and healthy and disordered speakers' sentences."""
    return pd.concat(extract_sample_features(sample / name, 10) for name in ("arabic", "svd"))


def list_refusals(detector, features):
    messages = []
    for _, row in features.iterrows():
        try:
            detector.validate(row)
        except RecordingError as error:
            messages.append(str(error))
    return messages


def test_vowel_model_accepts_held_out_vowels_and_refuses_speech(vowel_features, speech_features):
    training_features = vowel_features[:14]
    detector = NoveltyDetector.fit(training_features, training_features.index)

    refusals = list_refusals(detector, speech_features)

    assert len(list_refusals(detector, vowel_features[14:])) <= 1
    assert len(refusals) == len(speech_features)
    assert "trained on sustained vowels, and this sounds like words or sentences" in refusals[0]


def test_speech_model_accepts_held_out_speech_and_refuses_vowels(vowel_features, speech_features):
    is_held_out = np.arange(len(speech_features)) % 4 == 0
    training_features = speech_features[~is_held_out]
    detector = NoveltyDetector.fit(training_features, training_features.index)

    assert len(list_refusals(detector, speech_features[is_held_out])) <= 1
    assert len(list_refusals(detector, vowel_features)) == len(vowel_features)


def test_fit_accepts_both_tasks_of_mixed_data(vowel_features, speech_features):
    features = pd.concat([vowel_features, speech_features[:3]])

    detector = NoveltyDetector.fit(features, features.index)

    assert set(detector.tasks) == {VOWEL_TASK, SPEECH_TASK}
    assert not list_refusals(detector, speech_features[:3])


@pytest.mark.parametrize("group", ["voice", "spectrum", "encoder"])
def test_from_moments_infers_task_from_any_feature_group(vowel_features, speech_features, group):
    mixed_features = pd.concat([vowel_features, speech_features])
    cases = [
        (vowel_features, (VOWEL_TASK,)),
        (speech_features, (SPEECH_TASK,)),
        (mixed_features, ()),
    ]
    for features, expected_tasks in cases:
        columns = features.filter(regex=f"^{group}_")
        detector = NoveltyDetector.from_moments(columns.mean(), columns.std(ddof=0))
        assert detector.tasks == expected_tasks
        assert not list_refusals(detector, features)


def test_validate_refuses_shifted_features_after_storage(rng):
    features = pd.DataFrame(rng.standard_normal((400, 30))).rename(columns=str)
    features["constant"] = 1.0
    features.loc[::7, "0"] = np.nan
    fitted = NoveltyDetector.fit(features[:200], np.arange(200) // 2)
    detector = NoveltyDetector.from_metadata(json.loads(json.dumps(fitted.to_metadata())))

    refusals = list_refusals(detector, features[200:] + 2)

    assert infer_task(features.iloc[0]) is None
    assert len(list_refusals(detector, features[200:])) <= 2
    assert len(refusals) == 200
    assert f"the limit is {fitted.max_distance:.2f}" in refusals[0]
