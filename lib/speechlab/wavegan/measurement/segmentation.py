"""Rules on band levels that locate the vowel of a word onset, and any [s] or first stop before it.

Times are in ms from the start of the clip. `network` locates the events of the stop itself.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d

from speechlab import audio
from speechlab.wavegan.measurement.annotation import MIN_STOP_DURATION_MS
from speechlab.wavegan.measurement.envelopes import Envelopes

MIN_PERIODICITY = 0.7  # correlation between one period of a vowel and the next
VOICED_RANGE_DB = 28  # below the clip's peak
MIN_VOICED_DURATION_MS = 12
MIN_SYLLABLE_DURATION_MS = 40
FIRST_PEAK_WINDOW_MS = 25
VOICING_RANGE_DB = 9  # voicing has begun this far below the vowel's first peak
OPENING_RANGE_DB = 13  # the mouth has opened this far below the first peak above 500 Hz
VOWEL_RANGE_DB = 25  # the vowel ends this far below its peak

MIN_NOISE_DURATION_MS = 15
AUDIBLE_RANGE_DB = 40  # below the clip's peak
MIN_CLOSURE_DEPTH_DB = 7  # below the noise on each side
MIN_SILENCE_DURATION_MS = 15  # between two stops
MIN_S_DURATION_MS = 40
MIN_S_DURATION_WITHOUT_CLOSURE_MS = 70
MIN_SIBILANCE_DB = 12  # of the high band over the low band; white noise has 7


class Span(NamedTuple):
    """An interval in ms."""

    start: int
    end: int

    @property
    def duration(self) -> int:
        return self.end - self.start


class Segmentation(NamedTuple):
    """The parts of an onset, each of which is None if it is absent."""

    vowel: Span | None
    s: Span | None
    first_stop: Span | None  # the release noise of the first of two stops
    has_closure: bool  # between the first noise and the vowel


def segment_onset(envelopes: Envelopes) -> Segmentation:
    """Locate the vowel, and classify the first noise before it."""
    vowel = _find_vowel(envelopes)
    vowel_ms = vowel.start if vowel else envelopes.duration_ms
    noise, closure_ms = _find_first_noise(envelopes.noise, vowel_ms)
    if noise is None:
        return Segmentation(vowel, None, None, has_closure=False)
    if vowel_ms - noise.end < MIN_STOP_DURATION_MS:  # aspiration often fades before the vowel
        closure_ms = None

    has_closure = closure_ms is not None
    # Without a vowel, any hiss could pass for an [s], so it must be sibilant.
    is_plausible = vowel is not None or _measure_sibilance(envelopes, noise) > MIN_SIBILANCE_DB
    if is_plausible and _is_s(envelopes, noise, closure_ms):
        return Segmentation(vowel, noise, None, has_closure)
    if closure_ms and _is_first_stop(envelopes.noise, noise, closure_ms, vowel_ms):
        return Segmentation(vowel, None, noise, has_closure)
    return Segmentation(vowel, None, None, has_closure)


def find_spans(mask: NDArray, min_duration_ms: int = 0) -> list[Span]:
    """List the runs of True values that last at least `min_duration_ms`."""
    spans = [Span(int(start), int(end)) for start, end in audio.find_runs(mask)]
    return [span for span in spans if span.duration >= min_duration_ms]


def find_first_above(level_db: NDArray, start_ms: int, threshold_db: float) -> int:
    """Return the first time from `start_ms` with a level above the threshold, or `start_ms`."""
    return start_ms + int(np.argmax(level_db[start_ms:] > threshold_db))


def _find_vowel(envelopes: Envelopes) -> Span | None:
    """Find the first strong interval of low, periodic sound."""
    low_db = envelopes.low
    is_loud = low_db > max(low_db.max(), envelopes.high.max()) - VOICED_RANGE_DB
    spans = find_spans(is_loud & (envelopes.periodicity > MIN_PERIODICITY), MIN_VOICED_DURATION_MS)
    if not spans:
        return None

    start_ms, peak_ms = _find_first_nucleus(envelopes, spans)
    for span in reversed(spans):  # a pitch jump may have split the vowel
        if span.start < start_ms and low_db[span.start : peak_ms].min() > low_db[peak_ms] - 15:
            start_ms = span.start

    onset_ms = _find_vowel_onset(envelopes, start_ms, peak_ms)
    peak_ms = max(peak_ms, onset_ms)
    faded_ms = peak_ms + np.flatnonzero(low_db[peak_ms:] < low_db[peak_ms] - VOWEL_RANGE_DB)
    return Span(onset_ms, int(faded_ms.min(initial=len(low_db))))


def _find_first_nucleus(envelopes: Envelopes, spans: list[Span]) -> tuple[int, int]:
    """Return the start and the peak of the first voiced span that is a syllable's nucleus."""
    # Sonority is low in frication, and in voicing behind a closure.
    sonority_db = np.minimum(envelopes.low, envelopes.oral + 10)
    nucleus = max(spans, key=lambda span: np.sum(10 ** (sonority_db[slice(*span)] / 20)))
    min_syllable_db = sonority_db[slice(*nucleus)].max() - VOICING_RANGE_DB
    for span in reversed(spans):
        is_earlier = span.end < nucleus.start and span.duration >= MIN_SYLLABLE_DURATION_MS
        if is_earlier and np.median(sonority_db[slice(*span)]) > min_syllable_db:
            nucleus = span

    peak_ms = nucleus.start + int(sonority_db[slice(*nucleus)].argmax())
    following_db = sonority_db[peak_ms : nucleus.end + 60]
    if following_db.max() > sonority_db[peak_ms] + 15:  # a creaky vowel after prevoicing
        peak_ms += int(following_db.argmax())
    return nucleus.start, peak_ms


def _find_vowel_onset(envelopes: Envelopes, start_ms: int, peak_ms: int) -> int:
    """Find where both the voicing band and the band above it approach their first peaks."""
    low_db = envelopes.low
    rise_ms = find_first_above(low_db, start_ms, low_db[peak_ms] - 10)
    threshold_db = low_db[rise_ms : rise_ms + FIRST_PEAK_WINDOW_MS].max() - VOICING_RANGE_DB
    onset_ms = find_first_above(low_db, rise_ms, threshold_db)
    earliest_ms = max(0, start_ms - MIN_VOICED_DURATION_MS)
    while onset_ms > earliest_ms and low_db[onset_ms - 1] > threshold_db:
        onset_ms -= 1

    # Voicing behind a closure, and a puff of air on the microphone, have nothing above 500 Hz.
    oral_db = envelopes.oral
    opening_ms = find_first_above(oral_db, onset_ms, oral_db[peak_ms] - 20)
    threshold_db = oral_db[opening_ms : opening_ms + FIRST_PEAK_WINDOW_MS].max() - OPENING_RANGE_DB
    return find_first_above(oral_db, onset_ms, threshold_db)


def _find_first_noise(level_db: NDArray, vowel_ms: int) -> tuple[Span | None, int | None]:
    """Find the first long noise before the vowel, and the minimum of any closure after it."""
    if vowel_ms < MIN_S_DURATION_MS:
        return None, None
    margin_ms = 8
    sustained_db = minimum_filter1d(level_db[:vowel_ms], MIN_NOISE_DURATION_MS)
    earlier_peak_db = np.maximum.accumulate(sustained_db)
    later_peak_db = np.maximum.accumulate(level_db[: vowel_ms + margin_ms][::-1])[::-1][:vowel_ms]
    depth_db = np.minimum(earlier_peak_db, later_peak_db) - level_db[:vowel_ms]
    depth_db = np.where(earlier_peak_db > level_db.max() - AUDIBLE_RANGE_DB, depth_db, 0)

    deepest_ms = int(depth_db[:-margin_ms].argmax())
    has_closure = depth_db[deepest_ms] >= MIN_CLOSURE_DEPTH_DB
    end_ms = deepest_ms if has_closure else vowel_ms
    range_db = min(12, 0.6 * depth_db[deepest_ms]) if has_closure else 15
    is_loud = level_db[:end_ms] > earlier_peak_db[end_ms - 1] - range_db
    spans = find_spans(is_loud, MIN_NOISE_DURATION_MS)
    noise = Span(spans[0].start, spans[-1].end) if spans else None
    return noise, deepest_ms if has_closure else None


def _measure_sibilance(envelopes: Envelopes, span: Span) -> float:
    """Return the median level of the high band over the low band, in dB."""
    return float(np.median((envelopes.high - envelopes.low)[slice(*span)]))


def _is_s(envelopes: Envelopes, noise: Span, closure_ms: int | None) -> bool:
    """Return whether `noise` is high-pitched and long, and does not begin with a burst."""
    high_db = envelopes.high[slice(*noise)]
    median_db = np.median(high_db)
    is_audible = median_db > max(envelopes.low.max(), envelopes.high.max()) - 42
    min_sibilance_db = 2 if closure_ms else 5
    if not is_audible or _measure_sibilance(envelopes, noise) <= min_sibilance_db:
        return False

    attack_end_ms = find_first_above(envelopes.high, noise.start, high_db.max() - 8) + 5
    if closure_ms is None:  # a long, noisy release is similar, so the conditions are stricter
        is_gradual = envelopes.rises[6:attack_end_ms].max(initial=0) < 9
        return bool(is_gradual and noise.duration >= MIN_S_DURATION_WITHOUT_CLOSURE_MS)
    has_burst = noise.start > 18 and envelopes.rises[noise.start - 10 : attack_end_ms].max() > 14
    is_strong = median_db > envelopes.high[closure_ms:].max() - 20
    return bool(is_strong and noise.duration >= MIN_S_DURATION_MS and not has_burst)


def _is_first_stop(level_db: NDArray, noise: Span, closure_ms: int, vowel_ms: int) -> bool:
    """Return whether `noise` is about as loud as the next release, with silence in between."""
    if vowel_ms - closure_ms < MIN_SILENCE_DURATION_MS:
        return False
    first_db = level_db[slice(*noise)].max()
    second_db = level_db[closure_ms : vowel_ms - 4].max()
    silence_ms = np.sum(level_db[noise.end : vowel_ms] < min(first_db, second_db) - 15)
    return bool(first_db > second_db - 10 and silence_ms >= MIN_SILENCE_DURATION_MS)
