import pytest

from speechlab import corpora
from speechlab.defects import speech_detector
from speechlab.errors import RecordingError
from train_speech_detector import NON_SPEECH_KINDS, synthesize_non_speech


@pytest.mark.parametrize("corpus_name", ["voiced", "svd", "arabic"])
def test_validate_speech_accepts_disordered_voices_and_other_languages(sample, corpus_name):
    recordings = corpora.listing(str(sample / corpus_name)).sample(10, seed=0)
    recordings.skipped = []

    recordings.map(lambda name: speech_detector.validate_speech(recordings.signal(name)), "Testing")

    assert len(recordings.skipped) <= 1


@pytest.mark.parametrize("kind", NON_SPEECH_KINDS)
def test_validate_speech_refuses_synthetic_sounds(kind, rng):
    with pytest.raises(RecordingError, match="like speech"):
        speech_detector.validate_speech(synthesize_non_speech(kind, rng))
