"""Assessment of a reading: its miscues, and ratings of its words and phones. Not a diagnosis."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechlab.audio import RATE, Signal
from speechlab.corpora import Recordings
from speechlab.defects.assessment import features, miscues, regressor
from speechlab.defects.assessment.assessor import (
    MAX_DURATION_S,
    Assessor,
    decode_verbatim,
    load_assessor,
    validate_signal,
)
from speechlab.defects.assessment.results import (
    MISSED_THRESHOLD,
    Assessment,
    AssessmentTables,
    RatedPhrase,
    build_assessment,
    summarize_missed_phones,
)
from speechlab.errors import RecordingError
from speechlab.phonetics import acoustic_model
from speechlab.phonetics.alignment import Alignment
from speechlab.phonetics.features import compute_log_mel

__all__ = [
    "MAX_DURATION_S",
    "MISSED_THRESHOLD",
    "AlignedReading",
    "Assessment",
    "AssessmentTables",
    "Assessor",
    "align_reading",
    "assess",
    "assess_recordings",
    "assess_verbatim",
    "assess_with_gop",
    "load_assessor",
    "summarize_missed_phones",
]


@dataclass(frozen=True)
class AlignedReading:
    """A recording's phone posteriors, with its text force-aligned to them.

    Attributes
    ----------
    log_probabilities : ndarray of shape (n_frames, n_phone_classes)
        One row for every 20 ms, in the order of ``PHONES``.
    aligned : Alignment
        The ``words`` as they were spoken, and the ``phone_ids``, ``start_frames`` and
        ``end_frames`` of their phones.
    """

    log_probabilities: NDArray
    aligned: Alignment

    def compute_gop(self) -> NDArray:
        """Compute each phone's goodness of pronunciation.

        Returns
        -------
        gop : ndarray of shape (n_phones,)
            In nats per frame.
        """
        return features.compute_gop(self.log_probabilities, self.aligned)


def assess(signal: ArrayLike, text: str, *, check: bool = True) -> Assessment:
    """Find the miscues in a reading of an English text, and rate it, each word and each phone.

    Parameters
    ----------
    signal : array-like of shape (n_samples,)
        Audio at 16 kHz, at most 15 minutes long.
    text : str
        What the speaker was asked to read. Numbers, dates and abbreviations may be read in any
        usual way, and a transcriber's notes in brackets are ignored.
    check : bool, default=True
        Whether to refuse a recording that is not speech.

    Returns
    -------
    assessment : Assessment
        Its ``matches_text`` is False if the recording may be of another text.

    Raises
    ------
    InputError
        If the recording is refused, or `signal` or `text` is unusable.
    """
    return load_assessor().assess(signal, text, check=check)


def assess_verbatim(signal: ArrayLike, text: str) -> Assessment:
    """Rate a reading as if each word was read once and in order, so that every word has times.

    Raises RecordingError if the recording is not speech, or does not match the whole `text`.
    """
    assessment = load_assessor().assess(signal, text, verbatim=True)
    if not assessment.matches_text or assessment.counts["not_reached"]:
        raise RecordingError("does not sound like its text")
    return assessment


def align_reading(signal: ArrayLike, text: str) -> AlignedReading:
    """Compute the phone posteriors of `assess`, and force-align every word of the text.

    Parameters
    ----------
    signal : array-like of shape (n_samples,)
        Audio at 16 kHz, of a sentence or a few.
    text : str
        English text.

    Returns
    -------
    reading : AlignedReading
    """
    _, log_probabilities = load_assessor().compute_outputs(compute_log_mel(validate_signal(signal)))
    decoded = decode_verbatim(log_probabilities, text)
    pronunciations = [decoded.get_pronunciation(attempt) for attempt in decoded.attempts]
    aligned = features.align_pronunciations(log_probabilities, pronunciations)
    words = tuple(decoded.words[: len(pronunciations)])
    return AlignedReading(log_probabilities, aligned._replace(words=words))


def assess_with_gop(signal: Signal, text: str) -> Assessment:
    """Rate a reading by the baseline: forced alignment, and the unadapted model's mean GOP."""
    outputs = acoustic_model.compute_logits(compute_log_mel(signal))
    log_probabilities = features.compute_log_probabilities(outputs)
    decoded = decode_verbatim(log_probabilities, text)
    rated_phrases = []
    for phrase in miscues.align_phrases(log_probabilities, decoded):
        gop = features.compute_gop(log_probabilities[phrase.frames], phrase.aligned)
        contexts = regressor.build_contexts(phrase.aligned.word_indices)
        sentence_gops = [contexts.sentence @ gop] * len(regressor.SENTENCE_SCALES)
        ratings = np.column_stack([gop, contexts.word @ gop, *sentence_gops])
        rated_phrases.append(RatedPhrase(phrase, ratings))
    return build_assessment(
        rated_phrases,
        decoded,
        log_probabilities,
        duration_s=len(signal) / RATE,
        matches_text=True,
        limit_by_words=False,
    )


def assess_recordings(
    recordings: Recordings,
    assess_function: Callable[[Signal, str], Assessment] = assess,
    *,
    fill_gaps: bool = True,
) -> AssessmentTables:
    """Rate every recording of a table with a ``text`` column.

    Parameters
    ----------
    recordings : Recordings
        A recording that is refused moves from its ``table`` to its ``skipped`` list.
    assess_function : callable, default=assess
        Rates one signal and its text.
    fill_gaps : bool, default=True
        Whether a late start and dropouts count as silence, so that times are a player's. Otherwise
        times count only the recorded samples.

    Returns
    -------
    tables : AssessmentTables
    """
    recordings.require_column(
        "text", "It must say what each recording's speaker was asked to read."
    )
    texts = recordings.table.text

    def assess_recording(name: str) -> Assessment:
        return assess_function(recordings.signal(name, fill_gaps=fill_gaps), texts[name])

    return AssessmentTables.from_assessments(recordings.map(assess_recording, "Assessing"))
