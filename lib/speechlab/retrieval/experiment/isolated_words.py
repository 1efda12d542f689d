"""A test of the matches' times, on words that are set apart by seconds of simulated room noise."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from speechlab.audio import RATE, Signal
from speechlab.corpora import Recordings
from speechlab.phonetics.features import trim_silence
from speechlab.progress import show_progress
from speechlab.retrieval.experiment.scores import (
    SEARCH_DEPTH,
    QueryScores,
    compute_average_precision,
)
from speechlab.retrieval.phrase_search.dtw import CodeDatabase
from speechlab.retrieval.phrase_search.hasher import Hasher

_PAUSE_RANGE_S = (1, 4)
_SNR_DB = 30
_NOISE_POLE = 0.9  # of the low-pass filter that makes white noise resemble a room's
_MAX_OVERRUN_S = 0.3  # by which a match may extend beyond either end of its word


def score_isolated_words(recordings: Recordings, hasher: Hasher, *, seed: int) -> QueryScores:
    """Search for each word in the other speakers' word lists.

    A match is relevant only if it lies on the word: its midpoint is inside the word, and neither
    end is more than 0.3 s outside.

    Parameters
    ----------
    recordings : Recordings
        Single words, with a ``label`` and a ``speaker``.
    hasher : Hasher
    seed : int
        Seed of the words' order, the pauses and the noise.

    Returns
    -------
    scores : QueryScores
    """
    rng = np.random.default_rng(seed)
    table = recordings.table.sample(frac=1, random_state=seed)
    frame_codes = {}
    for speaker, rows in show_progress(table.groupby("speaker"), "Hashing"):
        words = [trim_silence(recordings.signal(name)) for name in rows.index]
        signal, times_s = join_with_pauses(words, rng)
        table.loc[rows.index, ["start_s", "end_s"]] = times_s
        frame_codes[speaker] = hasher.encode_recording(signal)

    precisions = {}
    for speaker, rows in table.groupby("speaker"):
        other_speakers = [other for other in frame_codes if other != speaker]
        database = CodeDatabase([frame_codes[other] for other in other_speakers], hasher)
        for name, label in rows.label.items():
            targets = table[(table.label == label) & (table.speaker != speaker)]
            if targets.empty:
                continue
            query = hasher.encode_query(recordings.signal(name))
            matches = database.search(query, SEARCH_DEPTH + len(targets))
            matches["speaker"] = [other_speakers[position] for position in matches.recording]
            is_relevant = _mark_relevant(matches, targets)
            precisions[name] = compute_average_precision(is_relevant, len(targets))
    run = pd.DataFrame({"mAP": pd.Series(precisions, dtype=float)})
    return QueryScores([run], table.label[run.index])


def join_with_pauses(words: list[Signal], rng: np.random.Generator) -> tuple[Signal, np.ndarray]:
    """Join 16 kHz words with pauses of 1 to 4 s, and add noise that is 30 dB below them.

    Returns the signal, and the (n_words, 2) start and end of each word in seconds.
    """
    pause_lengths = (rng.uniform(*_PAUSE_RANGE_S, len(words)) * RATE).astype(int)
    parts = [np.pad(word, (length, 0)) for word, length in zip(words, pause_lengths, strict=True)]
    ends = np.cumsum(list(map(len, parts)))
    starts = ends - list(map(len, words))
    signal = np.concatenate([*parts, np.zeros(RATE)])

    noise = lfilter([1], [1, -_NOISE_POLE], rng.standard_normal(len(signal)))
    noise *= np.concatenate(words).std() / noise.std() / 10 ** (_SNR_DB / 20)
    return (signal + noise).astype(np.float32), np.column_stack([starts, ends]) / RATE


def _mark_relevant(matches: pd.DataFrame, targets: pd.DataFrame) -> np.ndarray:
    """Return whether each match is the best one that lies on one of the `targets`."""
    speakers = matches.speaker.to_numpy()
    starts_s = matches.start_s.to_numpy()
    ends_s = matches.end_s.to_numpy()
    midpoints_s = (starts_s + ends_s) / 2
    is_relevant = np.zeros(len(matches), bool)
    for target in targets.itertuples():
        is_on_word = (
            (speakers == target.speaker)
            & (target.start_s <= midpoints_s)
            & (midpoints_s <= target.end_s)
            & (starts_s >= target.start_s - _MAX_OVERRUN_S)
            & (ends_s <= target.end_s + _MAX_OVERRUN_S)
        )
        is_relevant[np.flatnonzero(is_on_word)[:1]] = True
    return is_relevant
