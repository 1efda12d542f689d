"""Syllables with manual, aligned or simulated times."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import isnan, nan
from typing import Self

import numpy as np

from speechlab.audio import Signal
from speechlab.corpora import Recordings
from speechlab.phonetics import alignment
from speechlab.phonetics.alignment import Phone
from speechlab.phonetics.lexicon import SILENCE, VOWELS
from speechlab.phonetics.synthesis import Segment, Voice, synthesize_segments
from speechlab.wavegan import emodb, validation
from speechlab.wavegan.measurement import onsets
from speechlab.wavegan.measurement.envelopes import SAMPLES_PER_MS, Envelopes
from speechlab.wavegan.measurement.segmentation import segment_onset

OTHER_CONSONANTS = (*validation.NON_STOP_CONSONANTS, "L", "R", "W", "Y", "TH", "V", "Z")
SIMULATED_CONTEXTS = (SILENCE, SILENCE, "S", "AA", "IY", "N", "T")
CONTEXT_BEFORE_MS = 360
CONTEXT_AFTER_MS = 200
MAX_REFINEMENT_MS = 30


@dataclass(frozen=True)
class Example:
    """A signal around one vowel's start. Times are in ms from the start of the signal."""

    signal: Signal
    start_ms: float  # of the closure or the consonant, or of an [s] before them
    release_ms: float  # NaN without a stop; if not `is_exact`, the earliest possible time
    vowel_ms: float
    vowel_end_ms: float
    is_exact: bool  # False if the times are an aligner's
    has_refined_vowel: bool = False  # whether `segmentation` improved an aligner's `vowel_ms`
    is_voiced_stop: bool = False
    has_s: bool = False
    prevoicing_ms: float = nan

    def transform_times(self, signal: Signal, *, scale: float = 1, offset_ms: float = 0) -> Self:
        """Replace the signal with a resampled or shifted one, and move the times with it."""
        names = ("start_ms", "release_ms", "vowel_ms", "vowel_end_ms", "prevoicing_ms")
        times_ms = {name: getattr(self, name) * scale + offset_ms for name in names}
        return replace(self, signal=signal, **times_ms)

    def crop(self, start_ms: float, end_ms: float) -> Self:
        """Keep a copy of the signal between two times."""
        start_ms = max(0, round(start_ms))
        signal = self.signal[start_ms * SAMPLES_PER_MS : round(end_ms) * SAMPLES_PER_MS]
        return self.transform_times(signal.astype(np.float32), offset_ms=-start_ms)

    def crop_context(self) -> Self:
        """Keep only what a window can reach."""
        return self.crop(self.vowel_ms - CONTEXT_BEFORE_MS, self.vowel_ms + CONTEXT_AFTER_MS)


def collect_manual_examples(recordings: Recordings) -> Iterator[Example]:
    """Yield the syllables of EMO-DB's recordings."""
    for name, path in recordings.table.path.items():
        signal = recordings.signal(name)
        for syllable in emodb.read_syllables(path):
            yield Example(
                signal,
                start_ms=1000 * syllable.start_s,
                release_ms=1000 * syllable.release_s,
                vowel_ms=1000 * syllable.vowel_start_s,
                vowel_end_ms=1000 * syllable.vowel_end_s,
                is_exact=True,
                is_voiced_stop=syllable.consonant in ("b", "d", "g"),
            ).crop_context()


def collect_aligned_examples(recordings: Recordings) -> Iterator[Example]:
    """Yield the word onsets of English recordings, by forced alignment of their `text`."""
    for name, text in recordings.table.text.items():
        signal = recordings.signal(name)
        phones = alignment.align_text(signal, text).to_phones()
        for example in _extract_aligned_examples(signal, phones):
            yield example.crop_context()


def _extract_aligned_examples(signal: Signal, phones: Sequence[Phone]) -> Iterator[Example]:
    """Yield the words that begin with a stop, [s] and a stop, another consonant, or a vowel."""
    for previous, (consonant, vowel) in zip(phones, pairwise(phones[1:]), strict=False):
        if vowel.label not in VOWELS or vowel.end - vowel.start <= onsets.MIN_VOWEL_DURATION_S:
            continue
        example = Example(
            signal,
            start_ms=1000 * consonant.start,
            release_ms=nan,
            vowel_ms=1000 * vowel.start,
            vowel_end_ms=1000 * vowel.end,
            is_exact=False,
        )
        has_s = previous.label == "S" and previous.initial and not consonant.initial
        if validation.is_pause(consonant):
            # The glottal attack of a vowel after a pause is not an oral stop.
            yield replace(example, start_ms=1000 * (vowel.start - validation.PAUSE_CONTEXT_S))
        elif vowel.initial:
            continue
        elif consonant.initial and consonant.label in OTHER_CONSONANTS:
            yield example
        elif consonant.label in onsets.STOPS and (consonant.initial or has_s):
            onset = onsets.extract_onset(signal, previous if has_s else consonant, vowel)
            if onset is not None:
                yield replace(
                    _refine_vowel(example, onset),
                    start_ms=1000 * onset.start_s,
                    release_ms=1000 * max(consonant.start, onset.start_s),
                    is_voiced_stop=consonant.label not in onsets.VOICELESS_STOPS,
                    has_s=has_s,
                )


def _refine_vowel(example: Example, onset: onsets.Onset) -> Example:
    """Take the vowel's start from the band levels, if that is near the aligner's boundary."""
    vowel = segment_onset(Envelopes(onset.clip)).vowel
    vowel_ms = 1000 * onset.start_s + vowel.start if vowel else nan
    if abs(vowel_ms - example.vowel_ms) <= MAX_REFINEMENT_MS:
        return replace(example, vowel_ms=vowel_ms, has_refined_vowel=True)
    return example


def simulate_example(rng: np.random.Generator) -> Example:
    """Synthesize a syllable after a random context. Three in four have a stop."""
    is_stop = rng.random() < 0.75
    consonant = str(rng.choice(onsets.STOPS if is_stop else OTHER_CONSONANTS))
    is_voiced_stop = is_stop and consonant not in onsets.VOICELESS_STOPS
    context_phone = str(rng.choice(SIMULATED_CONTEXTS))
    context_vot_ms = 40 if context_phone in onsets.STOPS else 0
    context = Segment(context_phone, int(rng.integers(60, 130)), context_vot_ms)
    if is_stop:
        vot_ms = int(rng.integers(6, 35 if is_voiced_stop else 130))
        onset = Segment(consonant, int(rng.integers(30, 90)), vot_ms)
    else:
        onset = Segment(consonant, int(rng.integers(60, 130)))
    vowel = Segment(str(rng.choice(sorted(VOWELS))), int(rng.integers(60, 160)))
    silence = Segment(SILENCE, 150)

    has_s = is_stop and context_phone == "S"
    onset_start_ms = silence.ms + context.ms + context.vot_ms
    vowel_ms = onset_start_ms + onset.ms + onset.vot_ms
    return Example(
        synthesize_segments([silence, context, onset, vowel], Voice.random(rng), rng),
        start_ms=silence.ms if has_s else onset_start_ms,
        release_ms=onset_start_ms + onset.ms if is_stop else nan,
        vowel_ms=vowel_ms,
        vowel_end_ms=vowel_ms + vowel.ms,
        is_exact=True,
        is_voiced_stop=is_voiced_stop,
        has_s=has_s,
    ).crop_context()


def split_by_release(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Return the examples with a stop, and those without."""
    stops = [example for example in examples if not isnan(example.release_ms)]
    others = [example for example in examples if isnan(example.release_ms)]
    return stops, others
