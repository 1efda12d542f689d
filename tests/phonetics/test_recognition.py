import numpy as np

from speechlab import corpora
from speechlab.phonetics.normalization import split_words
from speechlab.phonetics.recognition import recognize_phones


def test_recognize_phones_finds_most_words_of_real_speech(sample):
    recordings = corpora.listing(str(sample / "librispeech")).sample(2, seed=0)
    for signal, text in zip(recordings.signals(), recordings.table.text, strict=True):
        recognized_words = {phone.word for phone in recognize_phones(signal)}
        assert np.mean([word in recognized_words for word in split_words(text)]) > 0.6


def test_recognize_phones_finds_no_word_in_silence():
    assert not any(phone.initial for phone in recognize_phones(np.zeros(8000, np.float32)))


def test_recognize_phones_gives_same_phones_without_pruning(speech, monkeypatch):
    pruned = recognize_phones(speech)
    monkeypatch.setattr("speechlab.phonetics.recognition._BEAM", np.inf)

    assert any(phone.word for phone in pruned)
    assert pruned == recognize_phones(speech)
