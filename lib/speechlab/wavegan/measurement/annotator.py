"""Automatic annotation of a word onset, by `segmentation`, `network` and `stop_detector`."""

from dataclasses import replace
from math import nan

import numpy as np
from numpy.typing import NDArray

from speechlab import audio
from speechlab.corpora.spooling import SliceableSignal, SpooledSignal
from speechlab.wavegan.measurement import network, stop_detector
from speechlab.wavegan.measurement.annotation import Annotation
from speechlab.wavegan.measurement.envelopes import SAMPLES_PER_MS, Envelopes
from speechlab.wavegan.measurement.segmentation import segment_onset

MIN_CLIP_LENGTH = 40 * SAMPLES_PER_MS
MIN_PEAK_TO_PEAK = 1e-4
MAX_WORD_DURATION_S = 1.2
MAX_CLOSURE_MS = 300  # a longer silence is a pause, in which the closure's start is inaudible
MIN_STOP_PROBABILITY = 0.6  # chosen on the validation speakers
RISE_SEARCH_MS = 4


def is_single_word(signal: SliceableSignal) -> bool:
    """Return whether the sound in a 16 kHz array spans at most `MAX_WORD_DURATION_S`."""
    if isinstance(signal, SpooledSignal):
        return False
    speech_spans = audio.split_on_silence(signal, below_db=25, min_duration_s=0)
    if len(speech_spans) == 0:
        return True
    return bool(np.ptp(speech_spans) <= MAX_WORD_DURATION_S * audio.RATE)


def find_clip_problem(clip: NDArray) -> str:
    """Return the reason why a clip cannot be annotated, or "" if it can."""
    if len(clip) < MIN_CLIP_LENGTH or not np.isfinite(clip).all():
        return "too little sound"
    if np.ptp(clip) < MIN_PEAK_TO_PEAK:
        return "too little sound"
    return "" if is_single_word(clip) else "longer than a word"


def has_initial_s(clip: NDArray) -> bool:
    """Return whether `annotate_clip` would find an [s], without running the network."""
    return not find_clip_problem(clip) and segment_onset(Envelopes(clip)).s is not None


def annotate_clip(clip: NDArray, *, known_stop: bool = False) -> Annotation:
    """Locate the [s], the closure, the release and the voicing in one 16 kHz onset.

    With `known_stop`, the most probable release is annotated, however improbable it is.
    """
    if problem := find_clip_problem(clip):
        return Annotation(reason=problem)

    envelopes = Envelopes(clip)
    vowel, s, first_stop, has_closure = segment_onset(envelopes)
    annotation = Annotation(s_start_ms=s.start, s_end_ms=s.end) if s else Annotation()
    if not vowel:
        return replace(annotation, reason="no voiced vowel")
    annotation = replace(
        annotation, voicing_ms=vowel.start, vowel_start_ms=vowel.start, vowel_end_ms=vowel.end
    )
    if s and not has_closure:
        return replace(annotation, shape="#sV", reason="no closure")

    stop = network.predict_stop(clip, vowel.start, earliest_ms=s.end if s else 0)
    # A closure after [s] shows that there is a stop, even if its burst is blurred.
    is_probable = s is not None or stop.release_probability >= MIN_STOP_PROBABILITY
    if not (known_stop or (is_probable and _is_stop(envelopes, stop, vowel.start))):
        return replace(annotation, reason="no stop")

    if s:
        shape = "#sTV"
        closure_ms = s.end
    elif first_stop and first_stop.end < min(stop.release_ms, stop.voicing_ms):
        shape = "#TTV"
        closure_ms = first_stop.end
    else:
        shape = "#TV"
        closure_ms = 0
    return replace(
        annotation,
        shape=shape,
        closure_ms=closure_ms if stop.release_ms - closure_ms <= MAX_CLOSURE_MS else nan,
        release_ms=stop.release_ms,
        voicing_ms=stop.voicing_ms,
        vowel_start_ms=stop.vowel_start_ms,
        vowel_end_ms=vowel.end if vowel.end > stop.vowel_start_ms else nan,
        confidence=stop.confidence,
    )


def _is_stop(envelopes: Envelopes, stop: network.StopPrediction, vowel_start_ms: int) -> bool:
    """Return whether the stop detector accepts the release."""
    # The detector's features are aligned with the steepest rise of the burst.
    start_ms = max(0, stop.release_ms - RISE_SEARCH_MS)
    rise_ms = start_ms + int(envelopes.rises[start_ms : stop.release_ms + RISE_SEARCH_MS].argmax())
    return stop_detector.is_stop(envelopes, rise_ms, max(vowel_start_ms, rise_ms))
