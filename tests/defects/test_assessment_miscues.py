"""The miscue decoder, on posteriors whose phones are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechlab.defects.assessment import decoder, features, miscues
from speechlab.phonetics import alignment
from speechlab.phonetics.lexicon import PHONE_IDS, PHONES, pronounce

TEXT = "seven yellow horses jumped over the big fence"
WORDS = TEXT.split()
PHONE_FRAMES = 5


def make_log_probabilities(spoken_words):
    """Give each phone five frames, with a pause around each word."""
    phones = ["SIL", *(phone for word in spoken_words for phone in (*pronounce(word), "SIL"))]
    one_hot = np.eye(len(PHONES), dtype=np.float32)[[PHONE_IDS[phone] for phone in phones]]
    return np.log(np.repeat(one_hot, PHONE_FRAMES, axis=0) + 1e-4)


def summarize(decoded):
    read_indices = [attempt.word_index for attempt in decoded.attempts]
    return read_indices, [(extra.kind, extra.word_index) for extra in decoded.extra_speech]


@pytest.mark.parametrize(
    ("spoken_text", "read_indices", "extra_speech"),
    [
        (TEXT, range(8), []),
        ("seven horses jumped over big fence", [0, 2, 3, 4, 6, 7], []),
        ("seven big fence", [0, 6, 7], []),
        ("horses jumped over the big fence", range(2, 8), []),
        ("seven yellow horses", range(3), []),
        ("seven yellow yellow yellow horses", range(3), [("repetition", 1)] * 2),
        ("seven yellow seven yellow horses", range(3), [("repetition", 0), ("repetition", 1)]),
        ("seven yellow horses yellow", range(3), [("repetition", 1)]),
        ("seven yellow haw horses", range(3), [("repetition", 2)]),
        ("seven yellow mimicking horses", range(3), [("insertion", 2)]),
        (f"{TEXT} mimicking cats", range(8), [("other speech", 8)]),
        (f"mimicking cats {TEXT}", range(8), [("other speech", 0)]),
        ("seven yellow horses thank you that will do", range(3), [("other speech", 3)]),
        ("seven yellow cat jumped over", range(5), []),
        ("seven yellow horses jumped over the mimicking cat", range(8), []),
    ],
)
def test_decode_text_finds_miscues(spoken_text, read_indices, extra_speech):
    decoded = miscues.decode_text(make_log_probabilities(spoken_text.split()), TEXT)

    assert summarize(decoded) == (list(read_indices), extra_speech)


def has_few_gaps(read_counts):
    """A word or two after a long skip are taken for other speech."""
    return read_counts.count(0) <= 2


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(0, 3), min_size=len(WORDS), max_size=len(WORDS)).filter(has_few_gaps))
def test_decode_text_recovers_how_often_each_word_was_read(read_counts):
    words = [word.replace("the", "that") for word in WORDS]  # a skip costs more than "the" gains

    decoded = miscues.decode_words(make_log_probabilities(np.repeat(words, read_counts)), words)

    read_indices, extra_speech = summarize(decoded)
    indices = read_indices + [index for kind, index in extra_speech if kind == "repetition"]
    assert list(np.bincount(indices, minlength=len(WORDS))) == read_counts


def test_verbatim_decoding_equals_forced_alignment(rng):
    words = ["seven", "yellow", "big", "fence"]  # each has one pronunciation
    log_probabilities = rng.normal(size=(120, len(PHONES))).astype(np.float32)

    decoded = miscues.decode_words(log_probabilities, words, decoder.VERBATIM_COSTS)

    expected = alignment.align_words(log_probabilities, words, min_phone_frames=2)
    is_initial = np.diff(expected.word_indices, prepend=-1) > 0
    start_frames = [attempt.start_frame for attempt in decoded.attempts]
    assert start_frames == list(expected.start_frames[is_initial])


def test_decode_words_follows_passage_beyond_search_window(rng):
    words = list(rng.choice(["seven", "yellow", "fence", "mimic", "garden", "push", "joy"], 700))
    words[600] = "octopus"
    words[650] = "zebra"
    log_probabilities = make_log_probabilities([*words[:600], *words[601:651], *words[650:690]])

    decoded = miscues.decode_words(log_probabilities, words)
    phrases = miscues.align_phrases(log_probabilities, decoded)

    read_indices = [index for index in range(690) if index != 600]
    assert summarize(decoded) == (read_indices, [("repetition", 650)])
    assert list(np.concatenate([phrase.word_indices for phrase in phrases])) == read_indices
    for frames, aligned, _ in phrases:
        assert len(aligned.phone_ids) <= features.MAX_PHRASE_PHONES
        assert not features.compute_gop(log_probabilities[frames], aligned).any()


@pytest.mark.parametrize("vowel", ["IY", "EH"])
def test_align_phrases_finds_frames_and_spoken_pronunciation(vowel):
    log_probabilities = make_log_probabilities(["W IY", f"R {vowel} D"])

    decoded = miscues.decode_text(log_probabilities, "We read.")
    ((_, aligned, _),) = miscues.align_phrases(log_probabilities, decoded)

    assert aligned.words == ("we", "read")
    assert [PHONES[phone_id] for phone_id in aligned.phone_ids] == ["W", "IY", "R", vowel, "D"]
    assert list(aligned.start_frames) == [5, 10, 20, 25, 30]
    assert list(aligned.word_indices) == [0, 0, 1, 1, 1]


def test_decode_text_selects_spoken_reading_of_number_before_early_stop():
    spoken_words = "in one thousand eight hundred fifty one they".split()

    decoded = miscues.decode_text(make_log_probabilities(spoken_words), "In 1851 they paid $40.")

    assert decoded.words == [*spoken_words, "paid", "forty", "dollars"]
    assert summarize(decoded) == (list(range(len(spoken_words))), [])


def test_identify_phones_reports_omission():
    log_probabilities = make_log_probabilities(["S UW N"])

    aligned = features.align_pronunciations(log_probabilities, ["S P UW N"])

    assert features.identify_phones(log_probabilities, aligned) == ["S", "omitted", "UW", "N"]
