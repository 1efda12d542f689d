"""The automatic annotations of release 0.3.0, whose TextGrids do not record them.

Only they show which intervals of such a file its user corrected, and which were removed. They also
select the stop detector's training clips. No new measurement uses them. Their thresholds are fixed.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import nan
from pathlib import Path

import numpy as np

from speechlab.audio import RATE, Signal
from speechlab.corpora.spooling import SliceableSignal
from speechlab.phonetics import annotation_readers
from speechlab.phonetics.alignment import Phone
from speechlab.phonetics.lexicon import SILENCE
from speechlab.phonetics.textgrids import Interval, Tiers
from speechlab.wavegan.measurement import corrections, onsets, stop_detector
from speechlab.wavegan.measurement.annotation import Annotation
from speechlab.wavegan.measurement.annotator import (
    MIN_CLIP_LENGTH,
    find_clip_problem,
    is_single_word,
)
from speechlab.wavegan.measurement.corrections import TIME_DECIMALS
from speechlab.wavegan.measurement.envelopes import Envelopes
from speechlab.wavegan.measurement.segmentation import (
    Span,
    find_first_above,
    find_spans,
    segment_onset,
)
from speechlab.wavegan.measurement.stops import measure_stops
from speechlab.wavegan.measurement.tokens import BOUNDARY_TOLERANCE_S, Token
from speechlab.wavegan.measurement.transcription import PhoneSource, Track

MAX_STOP_DURATION_S = 0.26  # after a pause, including any prevoicing
MAX_VOT_MS = 180
MIN_PREVOICING_MS = 20
MIN_BURST_DB = 7


def restore_track(track: Track, tiers: Tiers, path: Path) -> Track:
    """Give `track` the phones that it had when `tiers` were written to the TextGrid at `path`."""
    stored_phones = annotation_readers.convert_tiers(tiers, path).get(track.name)
    if stored_phones is None and is_single_word(track.signal):
        return replace(track, phones=[], source=PhoneSource.SINGLE_WORD)
    if stored_phones is None or stored_phones == track.phones:
        return track

    # The pauses of an alignment were written as gaps.
    phones = []
    position_s = 0.0
    for phone in stored_phones:
        if phone.start > position_s:
            phones.append(Phone(SILENCE, position_s, phone.start, initial=False))
        phones.append(phone)
        position_s = phone.end
    return replace(track, phones=phones, source=PhoneSource.ALIGNED)


def reconstruct_originals(
    track: Track, tokens: list[Token], intervals: Sequence[Interval]
) -> tuple[list[Token], list[corrections.Original]]:
    """Reconstruct the automatic annotations of a `vot` tier that has no record of them.

    Parameters
    ----------
    track : Track
        From `restore_track`.
    tokens : list of Token
        The recording's stops, as they are measured now.
    intervals : sequence of (start_s, end_s, label)
        The tier.

    Returns
    -------
    tokens : list of Token
        The same stops. Those that release 0.3.0 measured have its values.
    originals : list of Original
        The present model's if they explain more of `intervals`, as when a user removed the record.
    """
    duration_s = len(track.signal) / RATE
    legacy_tokens = measure_track(track)
    legacy_originals = corrections.list_originals(legacy_tokens, duration_s)
    current_originals = corrections.list_originals(tokens, duration_s)
    legacy_matches = corrections.count_matches(intervals, legacy_originals)
    if corrections.count_matches(intervals, current_originals) > legacy_matches:
        return tokens, current_originals

    legacy_tokens_by_start = {round(token.start_s, TIME_DECIMALS): token for token in legacy_tokens}

    def restore_values(token: Token) -> Token:
        legacy = legacy_tokens_by_start.get(round(token.start_s, TIME_DECIMALS))
        if legacy is None:
            return token
        return replace(
            token,
            release_s=legacy.release_s,
            vot_ms=legacy.vot_ms,
            reason=legacy.reason,
            confidence=nan,
        )

    return list(map(restore_values, tokens)), legacy_originals


def measure_track(track: Track) -> list[Token]:
    """Measure a track's stops as release 0.3.0 did."""
    return measure_stops(track, _measure_stop, _measure_onset)


def _measure_stop(
    signal: SliceableSignal, token: Token, vowel: Phone, pause_start_s: float | None
) -> Token:
    """Measure a stop in running speech as release 0.3.0 did."""
    if pause_start_s is None:
        stop = Phone(token.stop.upper(), token.start_s, token.end_s, initial=False)
        onset = onsets.extract_onset(signal, stop, vowel)
    else:
        start_s = max(min(pause_start_s, token.start_s), token.end_s - MAX_STOP_DURATION_S)
        segment = signal[round(start_s * RATE) : round(vowel.end * RATE)]
        is_long_enough = len(segment) > MIN_CLIP_LENGTH
        onset = onsets.Onset(onsets.normalize_clip(segment), start_s) if is_long_enough else None
    return _measure_onset(token, onset) if onset else replace(token, reason="too little sound")


def _measure_onset(token: Token, onset: onsets.Onset) -> Token:
    """Measure a stop's clip, or a single word's onset, as release 0.3.0 did."""
    annotation = annotate_clip(onset.clip, known_stop=bool(token.stop))
    release_s = round(onset.start_s + annotation.release_ms / 1000, 4)
    if release_s > token.end_s + BOUNDARY_TOLERANCE_S:
        return replace(token, reason="no release")
    return replace(token, release_s=release_s, vot_ms=annotation.vot_ms, reason=annotation.reason)


def annotate_clip(clip: Signal, *, known_stop: bool) -> Annotation:
    """Locate the release, the voicing and the vowel's start as release 0.3.0 did."""
    if problem := find_clip_problem(clip):
        return Annotation(reason=problem)
    envelopes = Envelopes(clip)
    vowel, s, first_stop, has_closure = segment_onset(envelopes)
    if not vowel:
        return Annotation(reason="no voiced vowel")
    if s and not has_closure:
        return Annotation(reason="no closure")

    shape = "#TV"
    voicing_ms = vowel.start
    voice_bar = None if s else _find_voice_bar(envelopes, vowel.start)
    if voice_bar and (release_ms := _find_release(envelopes, voice_bar.end - 20, vowel.start + 4)):
        if _starts_anew(envelopes, voice_bar) and release_ms - voice_bar.start >= MIN_PREVOICING_MS:
            voicing_ms = voice_bar.start
    else:
        earliest_ms = vowel.start - MAX_VOT_MS
        if first_noise := s or first_stop:
            shape = "#sTV" if s else "#TTV"
            earliest_ms = max(earliest_ms, first_noise.end)
        release_ms = _find_release(envelopes, earliest_ms, vowel.start)

    if release_ms is None:
        return Annotation(reason="no release")
    if not (known_stop or stop_detector.is_stop(envelopes, release_ms, vowel.start)):
        return Annotation(reason="no stop")
    return Annotation(
        shape, release_ms=release_ms, voicing_ms=voicing_ms, vowel_start_ms=vowel.start
    )


def _find_voice_bar(envelopes: Envelopes, vowel_ms: int) -> Span | None:
    """Find unaspirated, low-frequency voicing that lasts until shortly before the vowel."""
    low_db = envelopes.low
    oral_db = envelopes.oral
    vowel_low_db = low_db[vowel_ms : vowel_ms + 50].max()
    vowel_oral_db = oral_db[vowel_ms : vowel_ms + 50].max()
    max_noise_db = max(vowel_oral_db - 30, envelopes.noise[: vowel_ms + 1].min() + 12)
    is_voice_bar = (
        (low_db - oral_db > 8)
        & (low_db > vowel_low_db - 30)
        & (oral_db < vowel_oral_db - 20)
        & (envelopes.noise < max_noise_db)
    )
    spans = [
        span
        for span in find_spans(is_voice_bar[:vowel_ms])
        if np.sum(envelopes.periodicity[slice(*span)] > 0.85) >= 12
    ]
    if not spans or vowel_ms - spans[-1].end > 60:
        return None

    start_ms, end_ms = spans[-1]
    for span in reversed(spans[:-1]):  # the voicing may be interrupted
        if start_ms - span.end < 25:
            start_ms = span.start
    threshold_db = np.percentile(low_db[start_ms:end_ms], 75) - 15
    start_ms = find_first_above(low_db, start_ms, threshold_db)
    while start_ms > 0 and low_db[start_ms - 1] > threshold_db:
        start_ms -= 1
    return Span(start_ms, end_ms)


def _starts_anew(envelopes: Envelopes, voice_bar: Span) -> bool:
    """Return whether the voicing does not continue from an earlier sound or the clip's start."""
    if voice_bar.start < 8:
        return False
    return bool(envelopes.low[: voice_bar.start].max() < envelopes.low[slice(*voice_bar)].max())


def _find_release(envelopes: Envelopes, earliest_ms: int, voicing_ms: int) -> int | None:
    """Find the first rise that is comparable to the sharpest one before the voicing."""
    earliest_ms = max(earliest_ms, 4)
    noise_db = envelopes.noise[earliest_ms : max(earliest_ms, voicing_ms - 5)]
    for silence in reversed(find_spans(noise_db < noise_db.min(initial=0) + 6, 12)):
        if noise_db[silence.end :].max(initial=-99) > noise_db[: silence.end].max() + 3:
            earliest_ms += silence.end - 8  # a weaker click before this silence is no release
            break
    rises_db = envelopes.rises[earliest_ms : max(earliest_ms, voicing_ms - 2)]
    if rises_db.max(initial=0) < MIN_BURST_DB:
        return None
    start = int(np.argmax(rises_db >= max(MIN_BURST_DB, 0.65 * rises_db.max())))
    return earliest_ms + start + int(rises_db[start : start + 5].argmax())
