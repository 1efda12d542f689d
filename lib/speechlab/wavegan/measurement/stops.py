"""The stops of a track that a vowel of the same word follows."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from speechlab.audio import RATE
from speechlab.corpora.spooling import SliceableSignal
from speechlab.phonetics.alignment import Phone
from speechlab.phonetics.lexicon import SILENCE, VOWELS
from speechlab.wavegan.measurement import onsets
from speechlab.wavegan.measurement.tokens import BOUNDARY_TOLERANCE_S, Token
from speechlab.wavegan.measurement.transcription import PhoneSource, Track

# Takes the signal, the token, its vowel, and the start in seconds of a pause before it, if any.
StopMeasurer = Callable[[SliceableSignal, Token, Phone, float | None], Token]
OnsetMeasurer = Callable[[Token, onsets.Onset], Token]


def measure_stops(
    track: Track, measure_stop: StopMeasurer, measure_onset: OnsetMeasurer
) -> list[Token]:
    """Apply `measure_stop` to each stop, or `measure_onset` to the onset of a single word."""
    if track.source == PhoneSource.SINGLE_WORD:
        token = Token(0, len(track.signal) / RATE)
        return [measure_onset(token, onsets.extract_first_onset(track.signal))]

    tokens = []
    preceding_phones = [Phone(SILENCE, 0, 0, False), *track.phones]
    for previous, (stop, vowel) in zip(preceding_phones, pairwise(track.phones), strict=False):
        is_adjacent = not vowel.initial and vowel.start - stop.end <= BOUNDARY_TOLERANCE_S
        if not (stop.label in onsets.STOPS and vowel.label in VOWELS and is_adjacent):
            continue
        position = _get_position(previous, stop)
        token = Token(stop.start, stop.end, stop.word, stop.label.lower(), position)
        if vowel.start * RATE >= len(track.signal):
            tokens.append(replace(token, reason="past the recording's end"))
        else:
            tokens.append(measure_stop(track.signal, token, vowel, _find_pause(previous, stop)))
    return tokens


def _find_pause(previous: Phone, stop: Phone) -> float | None:
    """Return the start in seconds of a pause directly before `stop`, or None if there is none."""
    if previous.label == SILENCE:
        return previous.start
    return previous.end if stop.start - previous.end > BOUNDARY_TOLERANCE_S else None


def _get_position(previous: Phone, stop: Phone) -> str:
    """Return the stop's position in its word, or "" if the words are unknown."""
    if stop.initial:
        return "initial"
    if previous.label == "S" and _find_pause(previous, stop) is None:
        return "after s"
    return "medial" if stop.word else ""
