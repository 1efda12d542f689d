"""Recording conditions, such as bandwidth and noise, that a classifier should not rely on."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage

from speechlab import audio
from speechlab.audio import spectra
from speechlab.corpora import Recordings
from speechlab.evaluation import recording_cache

# Each condition with its unit.
UNITS = {
    "bandwidth": "kHz",
    "noise floor": "dB",  # The quietest tenth of the frames, relative to the loudest frame.
    "hum": "dB",  # The peak at 50 or 60 Hz, relative to the neighboring frequencies.
    "spectral gaps": "%",  # Of the loud spectrogram cells. A lossy codec leaves many.
    "clipping": "%",  # Of the samples.
    "level": "dBFS",  # Of the loudest frame.
    "silence": "%",  # Of the frames.
}
_PAUSE_EDGES_HZ = np.array([0, 100, 200, 400, 700, 1000, 1500, 2000, 3000, 4000, 5500, 7000, 8000])
PAUSE_COLUMNS = [f"pauses from {frequency} Hz" for frequency in _PAUSE_EDGES_HZ[:-1]]

_MAX_DURATION_S = 60
_FRAME_DURATION_S = 0.032  # Frequency bins are 31.25 Hz apart at any sample rate.
_MIN_FRAME_COUNT = 4
_POWER_FLOOR = 1e-20

# Levels below the loudest frame.
_LOUD_RANGE_DB = 20
_SILENCE_DEPTH_DB = 30
_QUIET_PERCENTILE = 10

# A band limit is a drop of 25 dB within 500 Hz, above 2.5 kHz. Its edge is 20 dB down.
_CUTOFF_DROP_DB = 25
_CUTOFF_WIDTH_BINS = 16
_MIN_CUTOFF_BIN = 80
_CUTOFF_EDGE_DB = 20
_BANDWIDTH_STEP_HZ = 250

_HUM_RATE = 400
_HUM_FRAME_LENGTH = 200  # Frequency bins are 2 Hz apart.
_HUM_HOP_LENGTH = 50
_MAINS_BINS = [25, 30]  # 50 and 60 Hz.
_HUM_NEIGHBOR_BINS = slice(18, 38)
_MIN_HUM_DB = 6  # Any noise has peaks of this height.

# A gap is 20 dB below the same band two frames (32 ms) earlier and later.
_GAP_POWER_RATIO = 100
_GAP_FRAME_OFFSET = 2
_GAP_SMOOTHING_BINS = 3
_MIN_GAP_BIN = 10
_MAX_GAP_BIN = 220

_CLIPPING_FRACTION_OF_PEAK = 0.995
_MAX_UNCLIPPED_SAMPLE_COUNT = 10


def measure_recordings(recordings: Recordings) -> pd.DataFrame:
    """Tabulate the conditions, the pause spectrum and the file format of each recording."""
    rows = recording_cache.map_recordings(measure_signal, recordings, "Recording conditions")
    table = pd.DataFrame(np.array(rows, float), recordings.table.index, [*UNITS, *PAUSE_COLUMNS])
    table["hum"] = table.hum.where(table.hum > _MIN_HUM_DB, 0)
    if not recordings.simulated:
        table["format"] = [Path(path).suffix.lower() for path in recordings.table.path]
    return table


def measure_signal(signal: NDArray, sample_rate: int) -> NDArray[np.float32]:
    """Measure the conditions in `UNITS`, then `PAUSE_COLUMNS`, on the first minute of a signal."""
    signal = signal[: _MAX_DURATION_S * sample_rate]
    frame_length = round(_FRAME_DURATION_S * sample_rate)
    hop_length = frame_length // 2
    bin_width_hz = sample_rate / frame_length
    padded = audio.fit_length(signal, max(len(signal), _MIN_FRAME_COUNT * frame_length))
    power = _compute_power(padded, np.blackman(frame_length).astype(np.float32), hop_length)

    frame_db = audio.power_to_db(audio.frame_signal(padded, frame_length, hop_length).var(axis=1))
    peak_db = frame_db.max()
    is_loud = frame_db > peak_db - _LOUD_RANGE_DB
    is_quiet = frame_db <= np.percentile(frame_db, _QUIET_PERCENTILE)
    noise_floor_db = np.median(frame_db[is_quiet]) - peak_db

    cutoff_bin = _find_cutoff_bin(power[is_loud].mean(axis=0))
    bandwidth_hz = _BANDWIDTH_STEP_HZ * round(cutoff_bin * bin_width_hz / _BANDWIDTH_STEP_HZ)
    gap_bins = slice(_MIN_GAP_BIN, min(cutoff_bin, _MAX_GAP_BIN))
    conditions = {
        "bandwidth": bandwidth_hz / 1000,
        "noise floor": noise_floor_db,
        "hum": _measure_hum(signal, sample_rate),
        "spectral gaps": 100 * _measure_gap_fraction(power[:, gap_bins], is_loud),
        "clipping": 100 * _count_clipped_samples(signal) / len(signal),
        "level": peak_db,
        "silence": 100 * np.mean(frame_db < peak_db - _SILENCE_DEPTH_DB),
    }

    # A sustained vowel has no pauses, and its quietest frames are still the voice.
    pause_spectrum = np.full(len(PAUSE_COLUMNS), np.nan)
    if noise_floor_db < -_LOUD_RANGE_DB:
        pause_spectrum = _measure_pause_spectrum(power, is_quiet, bin_width_hz)
    return np.r_[[conditions[name] for name in UNITS], pause_spectrum].round(2).astype(np.float32)


def _compute_power(signal: NDArray, window: NDArray, hop_length: int) -> NDArray:
    """Compute the power spectrogram of whole frames, of shape (n_frames, n_bins)."""
    return np.abs(spectra.compute_stft(signal, window, hop_length)) ** 2


def _find_cutoff_bin(power_spectrum: NDArray) -> int:
    """Find the bin at which the spectrum drops steeply and stays low, or else the last bin."""
    spectrum_db = audio.power_to_db(power_spectrum, floor=_POWER_FLOOR)
    # The maximum over each bin and all higher bins.
    envelope_db = np.maximum.accumulate(spectrum_db[::-1])[::-1]
    searched_db = envelope_db[_MIN_CUTOFF_BIN:]
    drops_db = searched_db[:-_CUTOFF_WIDTH_BINS] - searched_db[_CUTOFF_WIDTH_BINS:]
    drop_indices = np.flatnonzero(drops_db > _CUTOFF_DROP_DB)
    if len(drop_indices) == 0:
        return len(spectrum_db) - 1
    passband_db = searched_db[drop_indices[0]]
    return int(np.sum(envelope_db > passband_db - _CUTOFF_EDGE_DB))


def _measure_pause_spectrum(power: NDArray, is_quiet: NDArray, bin_width_hz: float) -> NDArray:
    """Measure the band powers of the quiet frames, in dB relative to the loudest frame."""
    cumulative_power = np.r_[0, power[is_quiet].mean(axis=0).cumsum(dtype=float)]
    edge_bins = np.minimum(_PAUSE_EDGES_HZ // bin_width_hz, power.shape[1]).astype(int)
    band_power = np.diff(cumulative_power[edge_bins])
    return audio.power_to_db(band_power / power.sum(axis=1).max())


def _measure_hum(signal: NDArray, sample_rate: int) -> float:
    """Measure the height in dB of the mains peak in the median low-frequency spectrum."""
    signal = audio.resample(signal, sample_rate, _HUM_RATE)
    padded = audio.fit_length(signal, max(len(signal), _HUM_FRAME_LENGTH))
    power = _compute_power(padded, np.hanning(_HUM_FRAME_LENGTH), _HUM_HOP_LENGTH)
    spectrum_db = audio.power_to_db(np.median(power, axis=0), floor=_POWER_FLOOR)
    return float(spectrum_db[_MAINS_BINS].max() - np.median(spectrum_db[_HUM_NEIGHBOR_BINS]))


def _measure_gap_fraction(power: NDArray, is_loud: NDArray) -> float:
    """Measure the fraction of the loud frames' spectrogram cells that are brief gaps."""
    smoothed = ndimage.uniform_filter1d(power.astype(float), _GAP_SMOOTHING_BINS, axis=1)
    interior = slice(_GAP_FRAME_OFFSET, -_GAP_FRAME_OFFSET)
    earlier = smoothed[: -2 * _GAP_FRAME_OFFSET]
    later = smoothed[2 * _GAP_FRAME_OFFSET :]
    is_gap = smoothed[interior] < np.minimum(earlier, later) / _GAP_POWER_RATIO
    loud_gaps = is_gap[is_loud[interior]]
    return float(loud_gaps.mean()) if loud_gaps.size else 0.0


def _count_clipped_samples(signal: NDArray) -> int:
    """Count the samples at the positive and at the negative extreme, where there are many."""
    clipped_count = 0
    for polarity in (signal, -signal):
        extreme_count = int(np.sum(polarity > _CLIPPING_FRACTION_OF_PEAK * polarity.max()))
        if extreme_count > _MAX_UNCLIPPED_SAMPLE_COUNT:
            clipped_count += extreme_count
    return clipped_count
