"""Recording-level features of a voice or a cough, as named columns for a classifier."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import parselmouth
import scipy.fft
from numpy.typing import NDArray
from parselmouth.praat import call
from scipy.ndimage import uniform_filter

from speechlab import audio
from speechlab.audio import RATE, spectra

Features = dict[str, float]

_CPP_RATE = 8000
_CPP_FRAME_LENGTH = 512
_CPP_HOP_LENGTH = 80
_CPP_SMOOTHING = (5, 3)  # frames, quefrency bins
_CPP_TREND_QUEFRENCIES = np.arange(8, 200)  # samples
_CPP_PEAK_QUEFRENCY_RANGE = (16, 133)  # samples, for a pitch of 500 Hz to 60 Hz
_CPP_MIN_RELATIVE_POWER = 0.01

_PITCH_FLOOR_HZ = 65
_PITCH_CEILING_HZ = 500
_SEMITONE_REFERENCE_HZ = 100
_PITCH_PADDING_SAMPLES = 800
_MAX_VOICING_STRENGTH = 0.9999
# Praat's defaults: the whole time range, periods of 0.1 to 20 ms, and the maximum period factor.
_JITTER_ARGUMENTS = (0, 0, 0.0001, 0.02, 1.3)
_SHIMMER_ARGUMENTS = (*_JITTER_ARGUMENTS, 1.6)  # and the maximum amplitude factor

_SPECTRAL_BAND_COUNT = 32
_SPECTRAL_COEFFICIENT_COUNT = 20
_MIN_RELATIVE_LOUDNESS_DB = -30
_FRAME_MS = 1000 // audio.FRAMES_PER_SECOND

_MAX_SEGMENT_SAMPLES = 60 * RATE


def compute_cepstral_peak_prominence(signal: NDArray) -> NDArray:
    """Compute the smoothed cepstral peak prominence (Hillenbrand and Houde 1996) below 4 kHz.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz.

    Returns
    -------
    prominence_db : ndarray of shape (n_loud_frames,)
        Height of the cepstral pitch peak above the cepstrum's linear trend, for each 10 ms frame
        within 20 dB of the loudest.
    """
    signal = audio.resample(signal, RATE, _CPP_RATE)
    signal = audio.fit_length(signal, max(len(signal), _CPP_FRAME_LENGTH))
    stft = spectra.compute_stft(signal, np.hanning(_CPP_FRAME_LENGTH), _CPP_HOP_LENGTH)
    power = np.abs(stft) ** 2
    frame_power = power.sum(axis=1)
    is_loud = frame_power >= _CPP_MIN_RELATIVE_POWER * frame_power.max()

    quefrencies = _CPP_TREND_QUEFRENCIES
    cepstrum = scipy.fft.irfft(audio.power_to_db(power, floor=1e-9 * power.max()))
    cepstral_power = uniform_filter(cepstrum[:, quefrencies] ** 2, _CPP_SMOOTHING)
    cepstrum_db = audio.power_to_db(cepstral_power)[is_loud]

    slope, intercept = np.polyfit(quefrencies, cepstrum_db.T, 1)
    prominence_db = cepstrum_db - slope[:, None] * quefrencies - intercept[:, None]
    min_quefrency, max_quefrency = _CPP_PEAK_QUEFRENCY_RANGE
    is_pitch = (quefrencies >= min_quefrency) & (quefrencies <= max_quefrency)
    return prominence_db[:, is_pitch].max(axis=1)


def extract_clinical_features(signal: NDArray) -> Features:
    """Measure pitch, jitter, shimmer and harmonicity with Praat, and cepstral peak prominence.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz.

    Returns
    -------
    features : dict of str to float
        Keys start with ``"voice_"``. A feature that needs voicing is NaN if there is none.
    """
    sound = parselmouth.Sound(np.pad(signal, _PITCH_PADDING_SAMPLES).astype(float), RATE)
    pitch = sound.to_pitch(pitch_floor=_PITCH_FLOOR_HZ, pitch_ceiling=_PITCH_CEILING_HZ)
    pulses = call([sound, pitch], "To PointProcess (cc)")
    perturbations = {
        "jitter": call(pulses, "Get jitter (local)", *_JITTER_ARGUMENTS),
        "jitter_ppq5": call(pulses, "Get jitter (ppq5)", *_JITTER_ARGUMENTS),
        "shimmer": call([sound, pulses], "Get shimmer (local)", *_SHIMMER_ARGUMENTS),
        "shimmer_apq5": call([sound, pulses], "Get shimmer (apq5)", *_SHIMMER_ARGUMENTS),
    }

    pitch_hz = pitch.selected_array["frequency"]
    is_voiced = pitch_hz > 0
    semitones = 12 * np.log2(pitch_hz[is_voiced] / _SEMITONE_REFERENCE_HZ)
    strength = np.minimum(pitch.selected_array["strength"][is_voiced], _MAX_VOICING_STRENGTH)

    features = {
        f"voice_log_{name}": float(np.log(value + 1e-5)) for name, value in perturbations.items()
    }
    features["voice_voiced_share"] = float(is_voiced.mean())
    features |= _summarize("voice_pitch_st", semitones)
    features |= _summarize("voice_log_pitch_step", np.log(np.abs(np.diff(semitones)) + 1e-3))
    features |= _summarize("voice_harmonicity_db", audio.power_to_db(strength / (1 - strength)))
    features |= _summarize("voice_cpp_db", compute_cepstral_peak_prominence(signal))
    return features


def extract_spectral_features(signal: NDArray) -> Features:
    """Compute level-independent MFCC statistics over the frames within 30 dB of the loudest.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz.

    Returns
    -------
    features : dict of str to float
        Keys start with ``"spectrum_"``.
    """
    power = spectra.compute_mel_power(signal, band_count=_SPECTRAL_BAND_COUNT)
    log_mel = audio.power_to_db(power / power.max(), floor=1e-8)
    frame_power = power.sum(axis=1)
    loudness_db = audio.power_to_db(frame_power / frame_power.max())
    is_loud = loudness_db > _MIN_RELATIVE_LOUDNESS_DB

    mfcc = spectra.compute_cepstra(log_mel, _SPECTRAL_COEFFICIENT_COUNT)[:, 1:]
    mfcc_steps = np.abs(np.diff(mfcc, axis=0, prepend=mfcc[:1]))
    statistics = {
        "mean": mfcc[is_loud].mean(axis=0),
        "sd": mfcc[is_loud].std(axis=0),
        "step": mfcc_steps[is_loud].mean(axis=0),
    }
    features = {
        f"spectrum_c{number}_{statistic}": float(value)
        for statistic, values in statistics.items()
        for number, value in enumerate(values, start=1)
    }
    durations_ms = _FRAME_MS * np.diff(audio.find_runs(is_loud)).ravel()
    features |= _summarize("spectrum_loudness_db", loudness_db[is_loud])
    features |= _summarize("spectrum_log_sound_ms", np.log(durations_ms))
    return features


def average_over_segments(
    extract_features: Callable[[NDArray], Features], signal: NDArray
) -> Features:
    """Average features over equal segments of at most a minute, which bounds the memory.

    Parameters
    ----------
    extract_features : callable
        Maps a signal to named features. It is not called for a constant segment.
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz.

    Returns
    -------
    features : dict of str to float
    """
    segments = np.array_split(signal, 1 + len(signal) // _MAX_SEGMENT_SAMPLES)
    rows = [extract_features(segment) for segment in segments if np.ptp(segment) > 0]
    return pd.DataFrame(rows).mean().to_dict()


def _summarize(name: str, values: NDArray) -> Features:
    """Return the 10th percentile, the median, and the range up to the 90th percentile."""
    low, median, high = np.percentile(values, [10, 50, 90]) if len(values) else np.full(3, np.nan)
    return {f"{name}_low": low, f"{name}_median": median, f"{name}_range": high - low}
