"""Validation of the annotator."""

from speechlab import corpora
from speechlab.wavegan import validation


def test_annotate_non_stop_words_rarely_gives_vot_in_real_speech(sample):
    recordings = corpora.load(str(sample / "librispeech"))

    words = validation.annotate_non_stop_words(recordings, recording_count=15)

    assert len(words) > 30
    assert words.has_vot.mean() < 0.1
