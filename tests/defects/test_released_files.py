"""Models that earlier releases saved still load, and give those releases' answers.

The files in stored/0.2.0 (51a2a55) and stored/0.3.0 (136a2e7) were written by those releases, from
synthesized speech.
"""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from speechlab import audio, corpora
from speechlab.defects import assessment
from speechlab.defects.classifier import DisorderClassifier
from speechlab.phonetics.synthesis import Segment, Voice, synthesize_segments


@pytest.fixture
def stored_directory(root):
    return root / "tests" / "stored" / "0.3.0" / "defects"


@pytest.fixture
def stored_answers(stored_directory):
    return json.loads((stored_directory / "answers.json").read_text())


def assert_columns_match(actual, expected, *, atol):
    """Compare the columns that `expected` has. A release may add columns."""
    pd.testing.assert_frame_equal(
        actual[expected.columns],
        expected,
        atol=atol,
        rtol=1e-3,
        check_dtype=False,
        check_names=False,
    )


def test_classifier_from_0_2_0_reproduces_scores(root):
    """The model reads a hidden layer of the acoustic model, so new weights fail this test."""
    directory = root / "tests" / "stored" / "0.2.0"
    expected = pd.DataFrame(json.loads((directory / "answers.json").read_text())["defects"])

    scores = DisorderClassifier.load(directory / "defects.npz").score(
        corpora.load(str(directory / "speech"))
    )

    np.testing.assert_allclose(scores.loc[expected.index, expected.columns], expected, atol=2e-3)


def test_classifier_from_0_3_0_reproduces_scores(stored_directory, stored_answers, monkeypatch):
    """The CNN's words are cut by the assessor, whose weights differ from that release's."""
    recordings = corpora.load(str(stored_directory / "readings.csv"))
    classifier = DisorderClassifier.load(stored_directory / "model.npz")
    stored_results = {
        text: SimpleNamespace(words=pd.DataFrame(stored_answers["assess"][name]["words"]))
        for name, text in recordings.table.text.items()
    }

    realigned_scores = classifier.score(recordings)
    monkeypatch.setattr(assessment, "assess_verbatim", lambda _, text: stored_results[text])
    scores = classifier.score(recordings)

    expected = pd.DataFrame(stored_answers["score"]).drop(columns="warnings")
    assert_columns_match(scores, expected, atol=1e-3)
    assert_columns_match(realigned_scores, expected.drop(columns="cnn answer"), atol=0.02)
    for name, stored_warnings in stored_answers["score"]["warnings"].items():
        assert stored_warnings in scores.warnings[name]


@pytest.mark.parametrize("file_name", ["dysphonia.flac", "typical.flac"])
def test_assess_keeps_columns_and_word_times_of_0_3_0(stored_directory, stored_answers, file_name):
    """The scores differ, because that release shipped other weights."""
    text = pd.read_csv(stored_directory / "readings.csv", index_col="path").text[file_name]
    expected = stored_answers["assess"][file_name]

    result = assessment.assess_verbatim(audio.load(stored_directory / file_name), text)

    assert_columns_match(
        result.words, pd.DataFrame(expected["words"]).drop(columns="score"), atol=0.1
    )
    assert set(expected["phones"]) <= set(result.phones)
    assert all(0 < getattr(result, scale) <= 10 for scale in expected["sentence"])


def test_classifier_from_0_3_0_refuses_vowels_after_training_on_sentences(
    stored_directory, tmp_path, write_audio, rng
):
    write_audio(
        tmp_path / "vowel.wav", synthesize_segments([Segment("AA", 2000)], Voice(pitch=240), rng)
    )
    shutil.copy(stored_directory / "typical.flac", tmp_path)

    scores = DisorderClassifier.load(stored_directory / "model.npz").score(
        corpora.load(str(tmp_path))
    )

    assert "this sounds like sustained vowels" in scores.problem["vowel.wav"]
    assert list(scores["cnn answer"].dropna().index) == ["typical.flac"]


def test_classifier_from_0_3_0_is_unchanged_by_saving_again(stored_directory, tmp_path):
    recordings = corpora.load(str(stored_directory / "readings.csv"))
    classifier = DisorderClassifier.load(stored_directory / "model.npz")

    classifier.save(tmp_path / "model.npz")

    scores = DisorderClassifier.load(tmp_path / "model.npz").score(recordings)
    pd.testing.assert_frame_equal(scores, classifier.score(recordings))
