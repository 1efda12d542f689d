"""The assessor's training data, and the division of speechocean's training speakers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab import corpora
from speechlab.audio import Signal
from speechlab.corpora import Recordings, speechocean
from speechlab.defects.assessment.regressor import SCALES
from speechlab.phonetics import lexicon, normalization

FOLD_COUNT = 6
VALIDATION_FOLD = 0  # no acoustic model is adapted to it
MAX_PHONE_RATING = SCALES["phone"].maximum


@dataclass(frozen=True)
class RatedReading:
    """A recording with its ratings.

    Attributes
    ----------
    signal : ndarray of shape (n_samples,)
        Audio at 16 kHz.
    pronunciations : list of str
        Each word, written as phones.
    phone_ratings : ndarray of shape (n_phones,)
        From 0 to 2.
    accuracy : float
        Rating of the sentence, from 0 to 10.
    speaker : str
    is_native : bool, default=False
    """

    signal: Signal
    pronunciations: list[str]
    phone_ratings: NDArray
    accuracy: float
    speaker: str
    is_native: bool = False


def assign_folds(recordings: Recordings) -> pd.Series:
    """Assign the speakers to folds in turn, in order of age."""
    speakers = recordings.table.sort_values(["age", "speaker"]).speaker.unique()
    return recordings.table.speaker.map(pd.Series(np.arange(len(speakers)) % FOLD_COUNT, speakers))


def load_learner_readings(recordings: Recordings) -> dict[str, RatedReading]:
    """Load speechocean's recordings with the experts' pronunciations and ratings."""
    _, phones = speechocean.ratings(recordings)
    return {
        name: RatedReading(
            signal=recordings.signal(name),
            pronunciations=list(rows.groupby("word_index").phone.agg(" ".join)),
            phone_ratings=rows.accuracy.to_numpy(),
            accuracy=recordings.table.accuracy[name],
            speaker=recordings.table.speaker[name],
        )
        for name, rows in phones.groupby("recording")
    }


def load_native_readings(reading_count: int) -> list[RatedReading]:
    """Load LibriSpeech recordings, which count as perfectly pronounced."""
    recordings = corpora.listing("librispeech").sample(reading_count, seed=0)
    readings = []
    for name, text in recordings.table.text.items():
        pronunciations = [
            " ".join(lexicon.pronounce(word)) for word in normalization.split_words(text)
        ]
        phone_count = len(" ".join(pronunciations).split())
        reading = RatedReading(
            signal=recordings.signal(name),
            pronunciations=pronunciations,
            phone_ratings=np.full(phone_count, MAX_PHONE_RATING, float),
            accuracy=SCALES["accuracy"].maximum,
            speaker=f"librispeech {recordings.table.speaker[name]}",
            is_native=True,
        )
        readings.append(reading)
    return readings
