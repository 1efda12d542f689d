"""The paper's preprocessing and its 44 audio features.

A recording is normalized to -28 dBFS and split into coughs at its silences. Each 25 ms frame of a
cough gets 22 measures. Their means and standard deviations over a chunk of ten frames are the
44 features.
"""

from functools import cache
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import scipy.fft
from numpy.typing import ArrayLike, NDArray

from speechlab import audio, corpora
from speechlab.audio import RATE, Signal, spectra
from speechlab.corpora import Recordings
from speechlab.errors import InputError, RecordingError

LEVEL_DBFS = -28
BURST_LENGTH = RATE // 20  # samples: phase 1 of a cough is taken to be its first 50 ms
MIN_CLOSURE_FRAME_COUNT = 2  # noise often has a single frame that seems voiced
FRAME_LENGTH = 400  # samples, without overlap
FRAMES_PER_CHUNK = 10
FFT_LENGTH = 512
MEL_BAND_COUNT = 26
MFCC_COUNT = 12
LPC_ORDER = 14
FORMANT_COUNT = 4
PREEMPHASIS = 0.97
MIN_PITCH_LAG = 32  # samples, or 500 Hz
MAX_PITCH_LAG = 267  # samples, or 60 Hz
CLIPPING_FRACTION = 0.5  # of a frame's peak, which center clipping removes
VOICING_THRESHOLD = 0.3  # on the normalized autocorrelation
POWER_FLOOR = 1e-10

# The columns of `compute_frame_measures`.
MEASURE_NAMES = (
    *(f"mfcc{number}" for number in range(1, MFCC_COUNT + 1)),
    "entropy",
    "log_energy",
    "zero_crossing_rate",
    "skewness",
    "kurtosis",
    *(f"f{number}_hz" for number in range(1, FORMANT_COUNT + 1)),
    "f0_hz",
)
NAMES = tuple(f"{measure}_{statistic}" for statistic in ("mean", "sd") for measure in MEASURE_NAMES)

# Column indices, as constants that numba can compile.
_ENTROPY = MEASURE_NAMES.index("entropy")
_LOG_ENERGY = MEASURE_NAMES.index("log_energy")
_ZERO_CROSSING_RATE = MEASURE_NAMES.index("zero_crossing_rate")
_SKEWNESS = MEASURE_NAMES.index("skewness")
_KURTOSIS = MEASURE_NAMES.index("kurtosis")
_FIRST_FORMANT = MEASURE_NAMES.index("f1_hz")
_PITCH = MEASURE_NAMES.index("f0_hz")

_FRAMES_PER_BLOCK = 256  # so that a block's spectra stay in the CPU cache
_PADDED_LAG_COUNT = 256  # a power of two vectorizes best
_MIN_SUM_OF_SQUARES = 1e-20  # below it, a frame is constant
_WINDOW = np.hamming(FRAME_LENGTH)
_COSINES = np.cos(
    2 * np.pi / FFT_LENGTH * np.outer(np.arange(LPC_ORDER + 1), np.arange(FFT_LENGTH // 2 + 1))
)

_jit = numba.njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"}
)


def feature_table(data: str | Path | Recordings) -> pd.DataFrame:
    """Extract the 44 features of every chunk of every cough in a set of recordings.

    One recording is in memory at a time. A recording without any sound is left out, and listed in
    `Recordings.skipped`.

    Parameters
    ----------
    data : str, Path or Recordings
        A corpus name, directory, table or audio file, or recordings that are already loaded.

    Returns
    -------
    table : DataFrame of shape (n_chunks, 44)
        Indexed by recording name, with the columns `NAMES`.
    """
    recordings = data if isinstance(data, Recordings) else corpora.load(str(data), labels=())
    tables = recordings.map(
        lambda name: extract_chunk_features(recordings.signal(name)), "Cough features"
    )
    return pd.concat(tables, names=["recording", "chunk"]).droplevel("chunk")


def extract_chunk_features(signal: Signal) -> pd.DataFrame:
    """Split a 16 kHz recording into coughs, and return their features: (n_chunks, 44)."""
    chunk_features = np.concatenate([features(cough) for cough in split_coughs(signal)])
    return pd.DataFrame(chunk_features, columns=NAMES)


def normalize_level(signal: Signal) -> Signal:
    """Remove a signal's mean, and scale it to an RMS of `LEVEL_DBFS`."""
    centered = signal - signal.mean()
    return centered * np.float32(10 ** (LEVEL_DBFS / 20) / (centered.std() or 1))


def find_cough_spans(signal: Signal) -> NDArray:
    """Return the start and end sample of each cough in a 16 kHz recording: (n_coughs, 2)."""
    spans = audio.split_on_silence(signal, below_db=30, gap_s=0.06, min_duration_s=0.03)
    if len(spans) == 0:
        raise RecordingError("holds no sound as long as 30 ms")
    return spans


def split_coughs(signal: Signal) -> list[Signal]:
    """Normalize the level of a 16 kHz recording, and split it into coughs."""
    normalized = normalize_level(signal)
    return [normalized[start:end] for start, end in find_cough_spans(normalized)]


def split_phases(cough: Signal) -> list[Signal]:
    """Split a cough into its three phases.

    Parameters
    ----------
    cough : ndarray of shape (n_samples,)
        One cough at 16 kHz.

    Returns
    -------
    phases : list of ndarray
        The burst (the first 50 ms), the airflow, and the glottal closure. The closure is the
        longest run of voiced frames in the second half. Without a run of 50 ms it is empty, and
        the airflow lasts to the end.
    """
    is_voiced = np.isfinite(compute_frame_measures(cough)[:, _PITCH])
    is_voiced[: len(is_voiced) // 2] = False
    runs = np.flatnonzero(np.diff(is_voiced, prepend=False, append=False)).reshape(-1, 2)
    run_lengths = runs[:, 1] - runs[:, 0]
    start = end = len(cough)
    if run_lengths.max(initial=0) >= MIN_CLOSURE_FRAME_COUNT:
        start, end = FRAME_LENGTH * runs[run_lengths.argmax()]
    return [cough[:BURST_LENGTH], cough[BURST_LENGTH:start], cough[start:end]]


def features(signal: ArrayLike) -> NDArray:
    """Compute the paper's 44 features for each 250 ms chunk of a signal.

    Five or more remaining frames make a last, shorter chunk. A signal that is too short for that
    is one chunk. A pitch or formant is averaged over the frames that have it, and is 0 in a chunk
    where none does.

    Parameters
    ----------
    signal : array-like of shape (n_samples,)
        Mono audio at 16 kHz.

    Returns
    -------
    features : ndarray of shape (n_chunks, 44)
        In the order of `NAMES`.
    """
    return _summarize_chunks(compute_frame_measures(signal))


def compute_frame_measures(signal: ArrayLike) -> NDArray:
    """Compute the 22 measures of each 25 ms frame of a signal.

    Parameters
    ----------
    signal : array-like of shape (n_samples,)
        Mono audio at 16 kHz. It is padded to one frame if it is shorter.

    Returns
    -------
    measures : ndarray of shape (n_frames, 22)
        In the order of `MEASURE_NAMES`. MFCCs are in dB, the entropy is in bits, and formants and
        pitch are in Hz, or NaN where a frame has none.
    """
    signal = np.ascontiguousarray(signal, np.float32)
    if signal.ndim != 1:
        raise InputError(f"signal.shape={signal.shape} must be (n_samples,), which is mono.")
    if not np.isfinite(signal).all():
        raise InputError("signal must be finite, but has samples that are NaN or infinite.")
    if len(signal) < FRAME_LENGTH:
        signal = np.pad(signal, (0, FRAME_LENGTH - len(signal)))

    frame_count = len(signal) // FRAME_LENGTH
    frames = signal[: frame_count * FRAME_LENGTH].reshape(frame_count, FRAME_LENGTH)
    measures = np.empty((frame_count, len(MEASURE_NAMES)))
    for start in range(0, frame_count, _FRAMES_PER_BLOCK):
        block = slice(start, start + _FRAMES_PER_BLOCK)
        windowed_frames = _measure_waveforms(frames[block], _WINDOW, _COSINES, measures[block])
        _measure_spectra(windowed_frames, measures[block])
    return measures


def _measure_spectra(windowed_frames: NDArray, measures: NDArray) -> None:
    """Write each frame's MFCCs and spectral entropy into `measures`."""
    mel_filters, dct_matrix = _get_mfcc_matrices()
    power = np.square(np.abs(scipy.fft.rfft(windowed_frames)))
    log_mel = np.log(np.maximum(power @ mel_filters, POWER_FLOOR))
    measures[:, :MFCC_COUNT] = log_mel @ dct_matrix

    # The entropy of the spectrum as a probability distribution, without normalizing it first.
    power += POWER_FLOOR
    total_power = power.sum(axis=1)
    measures[:, _ENTROPY] = np.log2(total_power) - np.vecdot(power, np.log2(power)) / total_power


@cache
def _get_mfcc_matrices() -> tuple[NDArray, NDArray]:
    """Return the mel filters, and the matrix from log band powers to MFCCs 1 to 12 in dB."""
    mel_filters = spectra.get_mel_filters(FFT_LENGTH, MEL_BAND_COUNT)
    # The first coefficient, c0, is the level, which `log_energy` measures instead.
    dct_matrix = spectra.compute_cepstra(np.eye(MEL_BAND_COUNT), MFCC_COUNT + 1)[:, 1:]
    return mel_filters, (dct_matrix * 10 / np.log(10)).astype(np.float32)


@_jit
def _measure_waveforms(
    frames: NDArray, window: NDArray, cosines: NDArray, measures: NDArray
) -> NDArray:
    """Write the time-domain measures into `measures`. Return the windowed, zero-padded frames."""
    windowed_frames = np.zeros((len(frames), FFT_LENGTH), np.float32)
    # Both buffers end in zeros, so that their autocorrelations need no bounds checks.
    emphasized = np.zeros(FRAME_LENGTH + LPC_ORDER)
    clipped = np.zeros(FRAME_LENGTH + MIN_PITCH_LAG + _PADDED_LAG_COUNT, np.float32)

    for frame_index in range(len(frames)):
        frame = frames[frame_index]
        row = measures[frame_index]

        mean = 0.0
        energy = 0.0
        for i in range(FRAME_LENGTH):
            windowed_sample = frame[i] * window[i]
            windowed_frames[frame_index, i] = windowed_sample
            mean += frame[i] / FRAME_LENGTH
            energy += windowed_sample * windowed_sample
        row[_LOG_ENERGY] = np.log(energy + POWER_FLOOR)

        crossing_count = 0
        emphasized[0] = frame[0] * window[0]
        for i in range(1, FRAME_LENGTH):
            crossing_count += (frame[i] < 0) != (frame[i - 1] < 0)
            emphasized[i] = (frame[i] - PREEMPHASIS * frame[i - 1]) * window[i]
        row[_ZERO_CROSSING_RATE] = crossing_count / FRAME_LENGTH

        sum_of_squares, sum_of_cubes, sum_of_fourth_powers = _sum_central_powers(frame, mean)
        row[_SKEWNESS] = 0.0
        row[_KURTOSIS] = 0.0
        row[_FIRST_FORMANT:] = np.nan
        if sum_of_squares > _MIN_SUM_OF_SQUARES:
            row[_SKEWNESS] = sum_of_cubes / sum_of_squares**1.5 * FRAME_LENGTH**0.5
            row[_KURTOSIS] = sum_of_fourth_powers / sum_of_squares**2 * FRAME_LENGTH - 3
            formants_hz = row[_FIRST_FORMANT : _FIRST_FORMANT + FORMANT_COUNT]
            _find_formants(_fit_lpc(emphasized), cosines, formants_hz)
            row[_PITCH] = _estimate_pitch(frame, np.float32(mean), clipped)
    return windowed_frames


@_jit
def _sum_central_powers(frame: NDArray, mean: float) -> tuple[float, float, float]:
    """Sum the second, third and fourth powers of the samples' deviations from `mean`."""
    sum_of_squares = 0.0
    sum_of_cubes = 0.0
    sum_of_fourth_powers = 0.0
    for i in range(FRAME_LENGTH):
        deviation = frame[i] - mean
        sum_of_squares += deviation * deviation
        sum_of_cubes += deviation * deviation * deviation
        sum_of_fourth_powers += deviation * deviation * deviation * deviation
    return sum_of_squares, sum_of_cubes, sum_of_fourth_powers


@_jit
def _fit_lpc(padded_frame: NDArray) -> NDArray:
    """Return the coefficients of the LPC polynomial A(z), by the Levinson-Durbin recursion."""
    autocorrelation = np.empty(LPC_ORDER + 1)
    for lag in range(LPC_ORDER + 1):
        shifted = padded_frame[lag:]
        total = 0.0
        for i in range(FRAME_LENGTH):
            total += padded_frame[i] * shifted[i]
        autocorrelation[lag] = total

    coefficients = np.zeros(LPC_ORDER + 1)
    coefficients[0] = 1.0
    previous_coefficients = np.empty(LPC_ORDER + 1)
    error_power = autocorrelation[0]
    for order in range(1, LPC_ORDER + 1):
        reflection = 0.0
        for j in range(order):
            reflection -= coefficients[j] * autocorrelation[order - j] / error_power
            previous_coefficients[j] = coefficients[j]
        for j in range(order):
            coefficients[order - j] += reflection * previous_coefficients[j]
        error_power *= 1 - reflection**2
    return coefficients


@_jit
def _find_formants(coefficients: NDArray, cosines: NDArray, formants_hz: NDArray) -> None:
    """Write the frequencies of the first peaks of the LPC spectrum into `formants_hz`."""
    # |A|^2 is the cosine transform of the coefficients' autocorrelation. Its minima are the peaks.
    inverse_spectrum = np.zeros(cosines.shape[1])
    for lag in range(LPC_ORDER + 1):
        multiplicity = 2.0 if lag else 1.0
        weight = 0.0
        for j in range(LPC_ORDER + 1 - lag):
            weight += multiplicity * coefficients[j] * coefficients[j + lag]
        for k in range(len(inverse_spectrum)):
            inverse_spectrum[k] += weight * cosines[lag, k]

    formant_count = 0
    for k in range(1, len(inverse_spectrum) - 1):
        left = inverse_spectrum[k - 1]
        center = inverse_spectrum[k]
        right = inverse_spectrum[k + 1]
        if center < left and center < right:
            parabola_offset = 0.5 * (left - right) / (left - 2 * center + right)
            formants_hz[formant_count] = (k + parabola_offset) * RATE / FFT_LENGTH
            formant_count += 1
            if formant_count == len(formants_hz):
                break


@_jit
def _estimate_pitch(frame: NDArray, mean: float, clipped: NDArray) -> float:
    """Estimate the pitch in Hz by center-clipped autocorrelation, or return NaN if unvoiced."""
    peak = np.float32(0)
    for i in range(FRAME_LENGTH):
        peak = max(peak, abs(frame[i] - mean))
    clipping_level = peak * np.float32(CLIPPING_FRACTION)

    energy = np.float32(0)
    for i in range(FRAME_LENGTH):
        sample = frame[i] - mean
        clipped[i] = sample - min(max(sample, -clipping_level), clipping_level)
        energy += clipped[i] * clipped[i]

    # Most clipped samples are zero, and skipping them is faster than an FFT.
    autocorrelation = np.zeros(_PADDED_LAG_COUNT, np.float32)
    for i in range(FRAME_LENGTH - MIN_PITCH_LAG):
        sample = clipped[i]
        if sample != 0:
            shifted = clipped[i + MIN_PITCH_LAG :]
            for lag_index in range(_PADDED_LAG_COUNT):
                autocorrelation[lag_index] += sample * shifted[lag_index]

    best_index = autocorrelation[: MAX_PITCH_LAG - MIN_PITCH_LAG].argmax()
    if autocorrelation[best_index] > VOICING_THRESHOLD * energy:
        return RATE / (MIN_PITCH_LAG + best_index)
    return np.nan


@numba.njit(cache=True)
def _summarize_chunks(measures: NDArray) -> NDArray:
    """Return each chunk's means, then its standard deviations: (n_frames, n) -> (n_chunks, 2 n)."""
    frame_count, measure_count = measures.shape
    chunk_count = max(1, (frame_count + FRAMES_PER_CHUNK // 2) // FRAMES_PER_CHUNK)
    summary = np.zeros((chunk_count, 2 * measure_count))
    for chunk_index in range(chunk_count):
        start = chunk_index * FRAMES_PER_CHUNK
        for column in range(measure_count):
            values = measures[start : start + FRAMES_PER_CHUNK, column]
            mean = np.nanmean(values)
            if not np.isnan(mean):
                summary[chunk_index, column] = mean
                summary[chunk_index, measure_count + column] = np.nanstd(values)
    return summary
