"""Extraction of word onsets, #TV ("pit") and #sTV ("spit"), as fixed-length clips."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from speechlab import audio
from speechlab.audio import RATE, Signal
from speechlab.corpora.spooling import SliceableSignal
from speechlab.phonetics.alignment import Phone
from speechlab.phonetics.lexicon import VOWELS
from speechlab.wavegan.constants import CLIP_LENGTH
from speechlab.wavegan.measurement.annotator import MIN_CLIP_LENGTH
from speechlab.wavegan.measurement.envelopes import SAMPLES_PER_MS, Envelopes

VOICELESS_STOPS = ("P", "T", "K")
STOPS = (*VOICELESS_STOPS, "B", "D", "G")

PEAK_AMPLITUDE = 0.7
FADE_IN_LENGTH = 2 * SAMPLES_PER_MS
FADE_OUT_LENGTH = 8 * SAMPLES_PER_MS
MIN_VOWEL_DURATION_S = 0.035  # the aligner gives 30 ms to a vowel that was not spoken
CLOSURE_MARGIN_S = 0.02  # a closure may begin this long before its aligned boundary

# A single word's clip starts a closure's length before the first sound. In a noisy room, that
# sound is the noise, so the clip also starts no earlier than this before the loud part.
_LEADING_SILENCE_LENGTH = 40 * SAMPLES_PER_MS
_MAX_LENGTH_BEFORE_VOWEL = 240 * SAMPLES_PER_MS

_SMOOTHING_MS = 8
_CLOSURE_SEARCH_FRACTION = 0.8  # the rest of a stop's interval is its release
_CLOSURE_RANGE_DB = 10


class Onset(NamedTuple):
    """A clip of `CLIP_LENGTH` samples, and its start in the recording."""

    clip: Signal
    start_s: float


def extract_word_onsets(
    signal: SliceableSignal, phones: Sequence[Phone], *, stops: Sequence[str] = VOICELESS_STOPS
) -> Iterator[tuple[Onset, str]]:
    """Yield each word-initial sequence of an optional [s], a stop and a vowel, with its shape."""
    for index, first_phone in enumerate(phones):
        shape = "#sTV" if first_phone.label == "S" else "#TV"
        phone_count = len(shape.removeprefix("#"))
        sequence = phones[index : index + phone_count]
        if len(sequence) < phone_count or not _is_word_onset(sequence, stops):
            continue
        onset = extract_onset(signal, first_phone, vowel=sequence[-1])
        if onset is not None:
            yield onset, shape


def _is_word_onset(phones: Sequence[Phone], stops: Sequence[str]) -> bool:
    """Return whether `phones` begin one word, and end in one of `stops` and a full vowel."""
    *_, stop, vowel = phones
    return (
        phones[0].initial
        and not any(phone.initial for phone in phones[1:])
        and stop.label in stops
        and vowel.label in VOWELS
        and vowel.end - vowel.start > MIN_VOWEL_DURATION_S
    )


def extract_onset(signal: SliceableSignal, consonant: Phone, vowel: Phone) -> Onset | None:
    """Extract from an [s] or a closure to the end of `vowel`, or return None if that is empty.

    The end of the preceding word, which an aligner often includes, is removed.
    """
    is_s = consonant.label == "S"
    margin_s = 0 if is_s else CLOSURE_MARGIN_S
    start = max(0, round((consonant.start - margin_s) * RATE))
    end = min(round(vowel.end * RATE), start + RATE)
    segment = signal[start:end]
    if len(segment) < MIN_CLIP_LENGTH or not segment.any():
        return None

    consonant_end_ms = round(1000 * (consonant.end - start / RATE))
    find_start_ms = _find_s_start_ms if is_s else _find_closure_start_ms
    offset = find_start_ms(Envelopes(segment), consonant_end_ms) * SAMPLES_PER_MS
    return Onset(normalize_clip(segment[offset:]), (start + offset) / RATE)


def extract_first_onset(signal: SliceableSignal) -> Onset:
    """Extract the onset of a recording of a single word."""
    signal = signal[:]
    audible_spans = audio.split_on_silence(signal, below_db=40, min_duration_s=0)
    loud_spans = audio.split_on_silence(signal, below_db=15, min_duration_s=0)
    start = 0
    if len(audible_spans):
        start = max(
            0,
            audible_spans.min() - _LEADING_SILENCE_LENGTH,
            loud_spans.min() - _MAX_LENGTH_BEFORE_VOWEL,
        )
    return Onset(normalize_clip(signal[start:]), start / RATE)


def _find_closure_start_ms(envelopes: Envelopes, stop_end_ms: int) -> int:
    """Find the start of the quiet interval around the stop's minimum level."""
    level_db = envelopes.compute_band_level(500, 8000, smooth_ms=_SMOOTHING_MS)
    search_start_ms = _SMOOTHING_MS // 2
    search_end_ms = max(search_start_ms + 1, round(_CLOSURE_SEARCH_FRACTION * stop_end_ms))
    minimum_ms = search_start_ms + int(level_db[search_start_ms:search_end_ms].argmin())
    louder_ms = np.flatnonzero(level_db[:minimum_ms] > level_db[minimum_ms] + _CLOSURE_RANGE_DB)
    return int(louder_ms.max(initial=0))


def _find_s_start_ms(envelopes: Envelopes, s_end_ms: int) -> int:
    """Find where frication first exceeds the preceding word's voicing."""
    frication_db = envelopes.compute_band_level(3000, 8000, smooth_ms=_SMOOTHING_MS)
    voicing_db = envelopes.compute_band_level(0, 1000, smooth_ms=_SMOOTHING_MS)
    search_end_ms = max(1, s_end_ms // 2)
    return int(np.argmax(frication_db[:search_end_ms] > voicing_db[:search_end_ms]))


def normalize_clip(segment: Signal) -> Signal:
    """Fade both ends, scale to `PEAK_AMPLITUDE`, and truncate or zero-pad to `CLIP_LENGTH`."""
    segment = segment[:CLIP_LENGTH]
    segment = segment - segment.mean()
    indices = np.arange(len(segment))
    fade = np.minimum(indices / FADE_IN_LENGTH, indices[::-1] / FADE_OUT_LENGTH)
    faded = segment * np.minimum(1, fade)
    peak = np.abs(faded).max() or 1
    return audio.fit_length(faded * PEAK_AMPLITUDE / peak, CLIP_LENGTH).astype(np.float32)
