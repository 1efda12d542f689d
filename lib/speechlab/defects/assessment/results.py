"""The results of an assessment, and their construction from the ratings of each phrase."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.defects.assessment import features, miscues, regressor
from speechlab.defects.assessment.features import FRAME_DURATION_S, OMITTED
from speechlab.defects.assessment.miscues import DecodedReading, Phrase
from speechlab.defects.assessment.regressor import SENTENCE_SCALES
from speechlab.phonetics.lexicon import PHONES

MISSED_THRESHOLD = 1.5  # a phone with a lower score counts as missed
MISPRONOUNCED_THRESHOLD = 7.0  # a word with a lower score counts as mispronounced
UNCLEAR = "unclear"  # a missed phone that is still more probable than any other

# The statuses of a word, besides OMITTED.
CORRECT = "correct"
REPEATED = "repeated"
MISPRONOUNCED = "mispronounced"
NOT_REACHED = "not reached"

COUNT_COLUMNS = ["correct", "mispronounced", "omitted", "not_reached", "repetitions", "insertions"]

_SCALES_LIMITED_BY_WORDS = ("total", "accuracy")
_OMITTED_WORD_SCORE = 3  # in the mean that limits those scales
_MAX_EXAMPLE_WORDS = 3


@dataclass(frozen=True)
class Assessment:
    """The ratings of one recording.

    Attributes
    ----------
    total, fluency, accuracy, prosodic : float
        Ratings of what was read, from 0 to 10.
    words : DataFrame
        A row for each word of the text: ``word_index``, ``word``, ``start_s``, ``end_s``, a
        ``score`` from 0 to 10, and a ``status``, which is "correct", "repeated", "mispronounced",
        "omitted" or "not reached". The last two have NaN for their times and score. ``confident``
        is False if the recording's bandwidth cannot show one of the word's phones.
    phones : DataFrame
        A row for each phone of the words that were read: ``word_index``, ``word``, ``phone`` in
        ARPAbet, ``start_s``, ``end_s``, a ``score`` from 0 (wrong) to 2 (correct) and, for a missed
        phone, what was ``heard`` instead. The score is NaN if the bandwidth cannot show the phone.
    extra_speech : DataFrame
        A row for each "repetition", "insertion" and stretch of "other speech": its ``kind``, the
        ``word_index`` of the repeated or the following word, ``start_s`` and ``end_s``.
    counts : dict of str to int
        Numbers of words that are ``correct`` (repeated ones included), ``mispronounced``,
        ``omitted`` and ``not_reached``, and of ``repetitions`` and ``insertions``.
    reading_time_s : float
        From the first attempt at a word to the end of the last.
    matches_text : bool
        False if the recording may be of another text. It is then rated as if it were this one.
    """

    total: float
    fluency: float
    accuracy: float
    prosodic: float
    words: pd.DataFrame
    phones: pd.DataFrame
    extra_speech: pd.DataFrame
    counts: dict[str, int]
    reading_time_s: float
    matches_text: bool

    @property
    def words_correct_per_minute(self) -> float:
        """The oral reading rate. Repetitions and insertions cost time, but are not errors."""
        return 60 * self.counts["correct"] / self.reading_time_s


@dataclass(frozen=True)
class AssessmentTables:
    """The ratings of many recordings.

    Attributes
    ----------
    sentences : DataFrame
        The four ratings of each `Assessment`, indexed by the name of the recording.
    readings : DataFrame
        Its ``words_correct_per_minute``, ``reading_time_s``, ``matches_text`` and counts.
    words, phones, extra_speech : DataFrame
        Its tables.
    """

    sentences: pd.DataFrame
    readings: pd.DataFrame
    words: pd.DataFrame
    phones: pd.DataFrame
    extra_speech: pd.DataFrame

    @classmethod
    def from_assessments(cls, assessments: Mapping[str, Assessment]) -> Self:
        """Combine at least one assessment, given by the name of its recording."""
        names = pd.Index(list(assessments), name="recording")
        results = assessments.values()

        def tabulate(attributes: Sequence[str]) -> pd.DataFrame:
            rows = [[getattr(result, name) for name in attributes] for result in results]
            return pd.DataFrame(rows, names, attributes)

        def concatenate(tables: list[pd.DataFrame]) -> pd.DataFrame:
            return pd.concat(tables).set_axis(names.repeat(list(map(len, tables))))

        readings = tabulate(["words_correct_per_minute", "reading_time_s", "matches_text"])
        return cls(
            sentences=tabulate(SENTENCE_SCALES),
            readings=readings.join(pd.DataFrame([result.counts for result in results], names)),
            words=concatenate([result.words for result in results]),
            phones=concatenate([result.phones for result in results]),
            extra_speech=concatenate([result.extra_speech for result in results]),
        )


class RatedPhrase(NamedTuple):
    """A phrase with its ratings of shape (n_phones, len(SCALES))."""

    phrase: Phrase
    ratings: NDArray


def summarize_missed_phones(phones: pd.DataFrame) -> pd.DataFrame:
    """Count how often each phone was missed.

    Parameters
    ----------
    phones : DataFrame
        The ``phones`` of an `Assessment` or of `AssessmentTables`.

    Returns
    -------
    summary : DataFrame
        A row for each missed phone, the most often missed first. It was ``missed`` that many times
        ``of`` those scored, was usually ``heard`` as another sound, and mostly in some
        ``words``.
    """
    missed_by_phone = phones[phones.score < MISSED_THRESHOLD].groupby("phone")
    summary = missed_by_phone.agg(
        missed=("score", "size"),
        heard=("heard", lambda labels: labels.value_counts().index[0]),
        words=("word", lambda words: ", ".join(words.value_counts().index[:_MAX_EXAMPLE_WORDS])),
    )
    summary.insert(1, "of", phones.groupby("phone").score.count().reindex(summary.index))
    return summary.sort_values(["missed", "of"], ascending=[False, True])


def build_assessment(
    rated_phrases: Sequence[RatedPhrase],
    decoded: DecodedReading,
    log_probabilities: NDArray,
    *,
    duration_s: float,
    matches_text: bool,
    limit_by_words: bool = True,
) -> Assessment:
    """Tabulate the phones, words and extra speech of a recording, and summarize them.

    With `limit_by_words`, the total and the accuracy are at most the mean of the words' scores.
    """
    ratings = np.vstack([ratings for _, ratings in rated_phrases]).astype(float)
    phrases = [phrase for phrase, _ in rated_phrases]
    phones = _tabulate_phones(phrases, ratings, decoded, log_probabilities, duration_s)
    words = _tabulate_words(phones, ratings, decoded)
    extra_speech = _tabulate_extra_speech(decoded, duration_s)

    statuses = list(words["status"])
    kinds = list(extra_speech["kind"])
    counts = {
        "correct": statuses.count(CORRECT) + statuses.count(REPEATED),
        "mispronounced": statuses.count(MISPRONOUNCED),
        "omitted": statuses.count(OMITTED),
        "not_reached": statuses.count(NOT_REACHED),
        "repetitions": kinds.count(miscues.REPETITION),
        "insertions": kinds.count(miscues.INSERTION),
    }

    # Each phrase counts by its number of phones.
    mean_ratings = ratings[:, regressor.SENTENCE_COLUMNS].mean(axis=0).tolist()
    scores = dict(zip(SENTENCE_SCALES, mean_ratings, strict=True))
    reached_scores = words["score"][words["status"] != NOT_REACHED]
    mean_word_score = float(np.nan_to_num(reached_scores, nan=_OMITTED_WORD_SCORE).mean())
    for scale in _SCALES_LIMITED_BY_WORDS if limit_by_words else ():
        scores[scale] = min(scores[scale], mean_word_score)

    is_repetition = extra_speech["kind"] == miscues.REPETITION
    start_s = extra_speech["start_s"][is_repetition].min(initial=phones["start_s"][0])
    end_s = extra_speech["end_s"][is_repetition].max(initial=phones["end_s"][-1])
    return Assessment(
        **scores,
        words=pd.DataFrame(words, copy=False),
        phones=pd.DataFrame(phones, copy=False),
        extra_speech=pd.DataFrame(extra_speech, copy=False),
        counts=counts,
        reading_time_s=round(float(end_s - start_s), 3),
        matches_text=matches_text,
    )


def _convert_to_seconds(frames: NDArray, duration_s: float) -> NDArray:
    """Convert frame indices to times within the recording."""
    return np.minimum(FRAME_DURATION_S * frames, duration_s).round(3)


def _tabulate_phones(
    phrases: Sequence[Phrase],
    ratings: NDArray,
    decoded: DecodedReading,
    log_probabilities: NDArray,
    duration_s: float,
) -> dict[str, NDArray]:
    """Return the columns of `Assessment.phones`."""
    phrase_columns = [
        (
            word_indices[aligned.word_indices],
            aligned.phone_ids,
            frames.start + aligned.start_frames,
            frames.start + aligned.end_frames,
            features.identify_phones(log_probabilities[frames], aligned),
        )
        for frames, aligned, word_indices in phrases
    ]
    word_indices, phone_ids, start_frames, end_frames, predicted_labels = map(
        np.concatenate, zip(*phrase_columns, strict=True)
    )
    scores = ratings[:, regressor.PHONE_COLUMN]
    labels = np.array(PHONES)[phone_ids]
    substitutes = np.where(labels == predicted_labels, UNCLEAR, predicted_labels)
    return {
        "word_index": word_indices,
        "word": np.array(decoded.words)[word_indices],
        "phone": labels,
        "start_s": _convert_to_seconds(start_frames, duration_s),
        "end_s": _convert_to_seconds(end_frames, duration_s),
        "score": scores,
        "heard": np.where(scores < MISSED_THRESHOLD, substitutes, ""),
    }


def _tabulate_words(
    phones: Mapping[str, NDArray], ratings: NDArray, decoded: DecodedReading
) -> dict[str, NDArray]:
    """Return the columns of `Assessment.words`."""
    word_indices = np.arange(len(decoded.words))
    read_indices, first_rows = np.unique(phones["word_index"], return_index=True)
    last_rows = np.append(first_rows[1:], len(ratings)) - 1
    start_s, end_s, scores = np.full((3, len(word_indices)), np.nan)
    start_s[read_indices] = phones["start_s"][first_rows]
    end_s[read_indices] = phones["end_s"][last_rows]
    scores[read_indices] = np.minimum.reduceat(ratings[:, regressor.WORD_COLUMN], first_rows)

    # Each assignment takes precedence over those before it.
    statuses = np.full(len(word_indices), CORRECT, object)
    for extra in decoded.extra_speech:
        if extra.kind == miscues.REPETITION:
            statuses[extra.word_index] = REPEATED
    statuses[scores < MISPRONOUNCED_THRESHOLD] = MISPRONOUNCED
    statuses[np.isnan(scores)] = OMITTED
    statuses[read_indices[-1] + 1 :] = NOT_REACHED

    is_confident = np.ones(len(word_indices), bool)
    is_confident[phones["word_index"][np.isnan(phones["score"])]] = False
    return {
        "word_index": word_indices,
        "word": np.array(decoded.words),
        "start_s": start_s,
        "end_s": end_s,
        "score": scores,
        "status": statuses,
        "confident": is_confident,
    }


def _tabulate_extra_speech(decoded: DecodedReading, duration_s: float) -> dict[str, NDArray]:
    """Return the columns of `Assessment.extra_speech`."""
    numbers = np.array([extra[1:] for extra in decoded.extra_speech], int).reshape(-1, 3)
    word_indices, start_frames, end_frames = numbers.T
    return {
        "kind": np.array([extra.kind for extra in decoded.extra_speech], str),
        "word_index": word_indices,
        "start_s": _convert_to_seconds(start_frames, duration_s),
        "end_s": _convert_to_seconds(end_frames, duration_s),
    }
