"""Random changes of an example's context, prevoicing and recording conditions."""

from dataclasses import replace
from functools import cache
from math import isnan

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy.signal import butter, lfilter
from scipy.special import expit, logit

from speechlab.audio import RATE, Signal, augmentation
from speechlab.wavegan.measurement.envelopes import SAMPLES_PER_MS
from speechlab.wavegan.measurement.network import MIN_PREVOICING_MS
from vot_network.examples import Example

SPEED_RANGE = (0.82, 1.15)
CLIP_PROBABILITY = 0.3  # cut from running speech, as the study's onsets are
ISOLATION_PROBABILITY = 0.35  # after silence, as a single word is
PREVOICING_PROBABILITY = 0.6  # of an isolated stop that is voiced or unaspirated
MAX_UNASPIRATED_VOT_MS = 30
MAX_PREVOICING_MS = 210
MAX_VOICE_BAR_RISE_MS = 30
VOICE_BAR_ONSET_GAIN = 0.3  # prevoicing starts where it reaches this fraction of its amplitude
INTERRUPTION_PROBABILITY = 0.25  # that prevoicing stops before the release
NOISE_GATE_PROBABILITY = 0.4  # that the noise before an isolated onset starts abruptly
MIN_VOICE_BAR_DB = -22  # of a closure that counts as voiced, relative to the vowel

ROOM_PROBABILITY = 0.15
NOISE_PROBABILITY = 0.4
TELEPHONE_PROBABILITY = 0.1
BUZZ_PROBABILITY = 0.12
AIR_PUFF_PROBABILITY = 0.2
MAX_NOISE_TO_PREVOICING = 0.5  # in amplitude; louder noise would mask what is labelled
BUZZ_PERIOD = 74  # samples between a mobile phone's clicks


def augment_example(example: Example, rng: np.random.Generator) -> Example:
    """Return a random variant of `example`."""
    speed = rng.uniform(*SPEED_RANGE)
    resampled = soxr.resample(example.signal, RATE * speed, RATE, "QQ")
    example = example.transform_times(resampled, scale=1 / speed)

    context_draw = rng.random()
    is_isolated = context_draw < ISOLATION_PROBABILITY
    is_clip = context_draw > 1 - CLIP_PROBABILITY
    if is_isolated:
        example = isolate_onset(example, rng)
    example = replace(example, signal=degrade_signal(example, rng))

    end_ms = max(example.vowel_end_ms, example.vowel_ms + 35)
    if is_isolated:
        first_sound_ms = np.fmin(example.start_ms, example.prevoicing_ms)
        if rng.random() < NOISE_GATE_PROBABILITY:
            gate_ms = max(0, first_sound_ms - rng.uniform(20, 120))
            _get_segment(example, 0, gate_ms)[:] *= 10 ** (rng.uniform(-30, -5) / 20)
        return example.crop(first_sound_ms - rng.uniform(15, 250), end_ms + rng.uniform(0, 60))
    if is_clip:
        start_ms = example.start_ms + rng.uniform(-10, 10)
        if example.is_exact:
            start_ms = np.fmin(start_ms, example.release_ms - 4)
        clip = example.crop(start_ms, end_ms)
        return replace(clip, signal=np.pad(clip.signal, (0, rng.choice([0, 3000]))))
    return example


def isolate_onset(example: Example, rng: np.random.Generator) -> Example:
    """Replace what precedes the onset with faint noise, and prevoice some voiced stops."""
    padding_ms = MAX_PREVOICING_MS + MAX_VOICE_BAR_RISE_MS
    padded = np.pad(example.signal, (padding_ms * SAMPLES_PER_MS, 0))
    example = example.transform_times(padded, offset_ms=padding_ms)
    has_known_release = example.is_exact and not isnan(example.release_ms) and not example.has_s
    is_unaspirated = example.vowel_ms - example.release_ms <= MAX_UNASPIRATED_VOT_MS
    can_be_prevoiced = has_known_release and (example.is_voiced_stop or is_unaspirated)
    is_prevoiced = can_be_prevoiced and rng.random() < PREVOICING_PROBABILITY

    if not has_known_release:
        signal = _fade_in(padded, example.start_ms, rng.uniform(5, 40))
    elif is_prevoiced and _has_voiced_closure(example):
        # The speaker's own voicing in the closure now starts from silence.
        rise_ms = rng.uniform(2, 15)
        signal = _fade_in(padded, example.start_ms, rise_ms)
        example = replace(example, prevoicing_ms=example.start_ms + VOICE_BAR_ONSET_GAIN * rise_ms)
    else:
        signal = _fade_in(padded, example.release_ms - 4, 3)
        example = replace(example, start_ms=example.release_ms)
        if is_prevoiced:
            lead_ms = int(rng.integers(MIN_PREVOICING_MS + 2, MAX_PREVOICING_MS))
            voice_bar = _make_voice_bar(example, lead_ms, rng)
            release = round(example.release_ms * SAMPLES_PER_MS)
            signal[release - len(voice_bar) : release] += voice_bar
            example = replace(example, prevoicing_ms=example.release_ms - lead_ms)

    example = replace(example, signal=signal)
    return replace(example, signal=signal + _make_noise(example, rng.uniform(25, 65), rng))


def _fade_in(signal: NDArray, start_ms: float, duration_ms: float) -> NDArray:
    """Silence `signal` until `start_ms`, and raise its gain to 1 within `duration_ms`."""
    times_ms = np.arange(len(signal), dtype=np.float32) / SAMPLES_PER_MS
    return signal * np.clip((times_ms - start_ms) / duration_ms, 0, 1)


def _get_segment(example: Example, start_ms: float, end_ms: float) -> Signal:
    """Return a view of the signal between two times."""
    return example.signal[round(start_ms * SAMPLES_PER_MS) : round(end_ms * SAMPLES_PER_MS)]


def _get_vowel(example: Example) -> Signal:
    """Return the first 60 ms of the vowel."""
    return _get_segment(example, example.vowel_ms, example.vowel_ms + 60)


def _has_voiced_closure(example: Example) -> bool:
    """Return whether the closure is long enough for prevoicing, and still loud at its end."""
    if example.release_ms - example.start_ms < MIN_PREVOICING_MS + 5:
        return False
    # Some recordings have a subsonic drift that is as strong as voicing.
    example = replace(example, signal=lfilter(*_design_filter(80, "highpass"), example.signal))
    closure_end = _get_segment(example, example.release_ms - 15, example.release_ms - 2)
    return bool(closure_end.std() > _get_vowel(example).std() * 10 ** (MIN_VOICE_BAR_DB / 20))


@cache
def _design_filter(cutoff_hz: int, kind: str) -> tuple[NDArray, NDArray]:
    """Design a third-order Butterworth filter."""
    return butter(3, cutoff_hz, kind, fs=RATE)


def _make_voice_bar(example: Example, lead_ms: int, rng: np.random.Generator) -> NDArray:
    """Make prevoicing that reaches `VOICE_BAR_ONSET_GAIN` at `lead_ms` before its end.

    It consists of two harmonics, or of the example's own vowel after a low-pass filter.
    """
    length = (MAX_VOICE_BAR_RISE_MS + lead_ms) * SAMPLES_PER_MS
    vowel = _get_vowel(example)
    if rng.random() < 0.6:
        pitch_hz = rng.uniform(80, 260) * _draw_contour(length, 0.08, rng)
        phase = 2 * np.pi * np.cumsum(pitch_hz) / RATE + rng.uniform(0, 2 * np.pi)
        voice_bar = np.sin(phase) + rng.uniform(0, 0.7) ** 2 * np.sin(2 * phase)
    else:
        source = np.pad(vowel, (0, length), mode="reflect")
        cutoff_hz = int(rng.choice([150, 220, 300, 450]))
        voice_bar = lfilter(*_design_filter(cutoff_hz, "lowpass"), source)[-length:]

    # The vocal folds' oscillation grows over several periods, and fades as the pressure rises.
    times_ms = np.arange(length) / SAMPLES_PER_MS - MAX_VOICE_BAR_RISE_MS
    envelope = expit(times_ms / rng.uniform(1, 9) + logit(VOICE_BAR_ONSET_GAIN))
    envelope *= np.geomspace(1, rng.choice([2, 1, 1, 0.5, 0.15]), length)
    envelope *= _draw_contour(length, 0.25, rng)
    if lead_ms > 2 * MIN_PREVOICING_MS and rng.random() < INTERRUPTION_PROBABILITY:
        end_ms = lead_ms * rng.uniform(0.55, 0.9)
        envelope *= expit((end_ms - times_ms) / rng.uniform(2, 8))
    voice_bar *= envelope
    return voice_bar / voice_bar.std() * vowel.std() * 10 ** (rng.uniform(-32, -5) / 20)


def _draw_contour(length: int, deviation: float, rng: np.random.Generator) -> NDArray:
    """Draw a slowly varying factor around 1, whose logarithm has the standard `deviation`."""
    knots = rng.normal(0, deviation, 5)
    return np.exp(np.interp(np.linspace(0, len(knots) - 1, length), range(len(knots)), knots))


def _make_noise(example: Example, snr_db: float, rng: np.random.Generator) -> NDArray:
    """Make white or low-pass noise, which is attenuated if it would mask the prevoicing."""
    white_noise = rng.standard_normal(len(example.signal))
    noise = lfilter([1], [1, -rng.choice([0, 0.8, 0.98, 0.995])], white_noise)
    amplitude = example.signal.std() * 10 ** (-snr_db / 20)
    if not isnan(example.prevoicing_ms):
        prevoicing = _get_segment(example, example.prevoicing_ms, example.release_ms - 2)
        amplitude = min(amplitude, MAX_NOISE_TO_PREVOICING * prevoicing.std())
    return amplitude * noise / noise.std()


def _make_buzz(length: int, rng: np.random.Generator) -> NDArray:
    """Make a mobile phone's clicks, with a peak of 1, in a random part of `length` samples."""
    start = rng.integers(-length // 2, length // 2)
    end = rng.integers(length // 3, 3 * length // 2)
    phases = (np.arange(length) - start) % BUZZ_PERIOD
    buzz = (phases < rng.integers(1, 10)) * rng.choice([-1.0, 1.0])
    buzz[: max(0, start)] = 0
    buzz[end:] = 0
    return lfilter([1, -rng.choice([0, 0.5, 1])], [1], buzz)


def degrade_signal(example: Example, rng: np.random.Generator) -> Signal:
    """Apply a random spectral tilt, and sometimes a room, noise, interference or a telephone."""
    signal = lfilter([1, rng.uniform(-0.7, 0.7)], [1, rng.uniform(-0.6, 0.3)], example.signal)
    times_ms = np.arange(len(signal)) / SAMPLES_PER_MS
    if rng.random() < AIR_PUFF_PROBABILITY:  # aspiration that hits a close microphone
        is_aspiration = (times_ms > example.release_ms) & (times_ms < example.vowel_ms)
        if example.is_exact and is_aspiration.any():
            low_pass = _design_filter(int(rng.choice([50, 80, 120])), "lowpass")
            puff = lfilter(*low_pass, is_aspiration * rng.standard_normal(len(signal)))
            signal += rng.uniform(0.1, 1) * np.abs(signal).max() * puff / np.abs(puff).max()
    if rng.random() < ROOM_PROBABILITY:
        reverberation_time_s = rng.uniform(0.15, 0.6)
        direct_db = rng.uniform(3, 18)
        signal = augmentation.reverberate(signal, reverberation_time_s, rng, direct_db=direct_db)
    if rng.random() < BUZZ_PROBABILITY:
        signal += rng.uniform(0.01, 0.15) * np.abs(signal).max() * _make_buzz(len(signal), rng)
    if rng.random() < NOISE_PROBABILITY:
        signal += _make_noise(replace(example, signal=signal), rng.uniform(12, 45), rng)

    signal = signal.astype(np.float32)
    if rng.random() < TELEPHONE_PROBABILITY:
        signal = augmentation.limit_bandwidth(signal)
        if isnan(example.prevoicing_ms):  # the telephone's low cutoff would remove it
            signal = lfilter(*_design_filter(300, "highpass"), signal)
    return signal
