import numpy as np
import pandas as pd

import train_whisper_hasher
from speechlab.phonetics import lexicon
from speechlab.phonetics.acoustic_model import Affine
from speechlab.phonetics.sentences import simulate_readings
from speechlab.retrieval.phrase_search.dtw import CodeDatabase
from speechlab.retrieval.phrase_search.whisper_hasher import WhisperHasher

WORDS = ["yellow", "rabbit", "window", "mountain", "garden", "basket", "winter", "silver"]
FEATURE_COUNT = 160
PHONE_FRAMES = 4


class LevelEncoder:
    """A replacement for Whisper, whose only state is the level of each frame."""

    def compute_padded_states(self, signals, padding_memory):
        frames = (np.pad(signal, (0, -len(signal) % 320)).reshape(-1, 320) for signal in signals)
        return [values.std(axis=1)[None, :, None] for values in frames]


def simulate_utterance(word, phone_means, rng):
    """Features that are the phone's mean plus noise, with a large offset that is the voice's."""
    phone_ids = np.array([lexicon.PHONE_IDS[phone] for phone in lexicon.pronounce(word)])
    starts = (1 + np.arange(len(phone_ids))) * PHONE_FRAMES
    features = phone_means[np.pad(phone_ids, 1).repeat(PHONE_FRAMES)]
    features += rng.standard_normal(features.shape)
    features[:, :8] += 20 * rng.standard_normal(8)
    phones = {"phone_id": phone_ids, "start": starts, "end": starts + PHONE_FRAMES}
    return train_whisper_hasher.Utterance(
        features, pd.DataFrame(phones).assign(word=word, word_index=0)
    )


def test_fitted_hasher_finds_typed_word_in_new_voice(rng, tmp_path):
    phone_means = rng.standard_normal((40, FEATURE_COUNT))
    utterances = [simulate_utterance(word, phone_means, rng) for word in WORDS * 12]
    speakers = np.arange(len(utterances)) // len(WORDS)
    empty = np.empty(0, np.int64)
    untrained = WhisperHasher("", empty, Affine(empty, empty), [], empty, None)

    hasher = train_whisper_hasher.fit_hasher(untrained, utterances, speakers)
    hasher.save(tmp_path / "hasher.npz", {})

    hasher = WhisperHasher.load(tmp_path / "hasher.npz")
    held_out = [simulate_utterance(word, phone_means, rng) for word in WORDS]
    codes = [train_whisper_hasher.hash_utterance(utterance, hasher) for utterance in held_out]
    matches = CodeDatabase(codes, hasher).search(hasher.encode_text("window"), 3)
    assert matches.recording[matches.found].tolist() == [WORDS.index("window")]


def test_encode_utterances_keeps_words_and_aligns_their_frames():
    recordings = simulate_readings(voice_count=1, sentence_count=1, seed=0)
    ((name, text),) = recordings.table.text.items()

    utterances = train_whisper_hasher.encode_utterances(
        recordings.signal(name), text, LevelEncoder(), np.empty(0), [0, 0]
    )

    phones = pd.concat([utterance.phones for utterance in utterances])
    assert phones.drop_duplicates("word_index").word.tolist() == text.lower().split()
    levels = np.concatenate([utterance.features[:, 0] for utterance in utterances])
    is_speech = np.concatenate(list(map(train_whisper_hasher.label_frames, utterances))) != ""
    assert np.median(levels[is_speech]) > 3 * np.median(levels[~is_speech])
