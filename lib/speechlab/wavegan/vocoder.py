"""A fixed source-filter vocoder, whose frames the `laptop` recipe generates in place of samples.

Analysis gives one frame every 4 ms: 32 band levels, the degree of voicing, and the pitch.
Synthesis filters a mixture of pulses and white noise, so frication is true noise.
The vocoder has no knowledge of [s], stops or VOT.
"""

import zlib
from functools import cache

import numpy as np
import parselmouth
import scipy.fft
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.signal import get_window

from speechlab import audio
from speechlab.audio import RATE
from speechlab.audio.spectra import compute_stft
from speechlab.wavegan.constants import VOCODER_BAND_COUNT as BAND_COUNT
from speechlab.wavegan.constants import VOCODER_HOP_LENGTH as HOP_LENGTH

_SAMPLES_PER_MS = RATE // 1000
_FFT_LENGTH = 256
_WARPING_HZ = 1500  # band centres are evenly spaced below this frequency, and logarithmic above

# A frame holds values of about -1 to 1, on these scales.
_REFERENCE_DB = -50.0
_DB_PER_UNIT = 25.0
_REFERENCE_PITCH_HZ = 160.0
_UNITS_PER_OCTAVE = 2
_PITCH_RANGE_UNITS = (-2.4, 2.7)  # 70 to 408 Hz

_FLOOR_DB = -75.0
_FLOOR_POWER = 10 ** (_FLOOR_DB / 10)
_CEILING_DB = 20

_PITCH_PADDING = 30 * _SAMPLES_PER_MS
_SHORT_WINDOW_LENGTH = 3 * _SAMPLES_PER_MS
_LONG_WINDOW_LENGTH = 10 * _SAMPLES_PER_MS
_LOW_BAND_COUNT = 6  # these bands are too narrow for the short window
_MIN_VOICED_SPAN_MS = 4
_UNVOICED_SPAN_MS = 3

# The fraction of noise in fully voiced sound, by frequency.
_BREATHINESS_HZ = (0, 2000, 8000)
_BREATHINESS = (0.002, 0.02, 0.6)


def analyze_clip(clip: NDArray) -> NDArray[np.float32]:
    """Convert a clip to vocoder frames.

    Parameters
    ----------
    clip : ndarray of shape (n_samples,)
        A signal at 16 kHz.

    Returns
    -------
    frames : ndarray of shape (n_samples // 64, 34)
        32 band levels, the voicing and the log pitch, each scaled to about [-1, 1].
    """
    times_s = np.arange(len(clip) // HOP_LENGTH) * HOP_LENGTH / RATE
    voicing, pitch_hz = _track_pitch(clip, times_s)

    # A short window keeps a burst sharp. Voicing and the lowest bands need a longer one.
    is_unvoiced = np.repeat(voicing, HOP_LENGTH // _SAMPLES_PER_MS) < 0.5
    use_short_window = is_unvoiced[:, np.newaxis] & (np.arange(BAND_COUNT) >= _LOW_BAND_COUNT)
    power_per_ms = np.where(
        use_short_window,
        _compute_band_power(clip, _SHORT_WINDOW_LENGTH),
        _compute_band_power(clip, _LONG_WINDOW_LENGTH),
    )

    # Averaging voiced sound over one period keeps single pulses out of the levels.
    period_ms = np.maximum(_MIN_VOICED_SPAN_MS, 1000 / pitch_hz)
    span_ms = np.where(voicing > 0.5, period_ms, _UNVOICED_SPAN_MS)
    distance_ms = np.abs(np.arange(len(power_per_ms)) - 1000 * times_s[:, np.newaxis])
    weights = np.clip(span_ms[:, np.newaxis] / 2 + 0.5 - distance_ms, 0, 1)
    power = weights @ power_per_ms / weights.sum(axis=1, keepdims=True)

    levels = (audio.power_to_db(power + _FLOOR_POWER) - _REFERENCE_DB) / _DB_PER_UNIT
    signed_voicing = 2 * uniform_filter1d(voicing, 3) - 1
    log_pitch = np.log2(pitch_hz / _REFERENCE_PITCH_HZ) * _UNITS_PER_OCTAVE
    return np.column_stack([levels, signed_voicing, log_pitch]).astype(np.float32)


def synthesize_clips(frames: NDArray, noise_keys: NDArray) -> NDArray[np.float32]:
    """Convert vocoder frames to clips.

    Parameters
    ----------
    frames : ndarray of shape (n_clips, n_frames, 34)
        Frames as `analyze_clip` gives them.
    noise_keys : ndarray of shape (n_clips, ...)
        The bytes of row i seed the noise of clip i, so a clip does not depend on its batch.

    Returns
    -------
    clips : ndarray of shape (n_clips, 64 * n_frames)
        Signals at 16 kHz, within [-1, 1].
    """
    levels, signed_voicing, log_pitch = np.split(frames, [BAND_COUNT, BAND_COUNT + 1], axis=-1)
    pulses = _generate_pulses(log_pitch.squeeze(axis=-1))
    noise = np.stack([_generate_noise(key, pulses.shape[1]) for key in noise_keys])

    frequencies_hz = scipy.fft.rfftfreq(_FFT_LENGTH, 1 / RATE)
    breathiness = np.interp(frequencies_hz, _BREATHINESS_HZ, _BREATHINESS).astype(np.float32)
    periodic_fraction = np.clip(0.5 + signed_voicing, 0, 1) * (1 - breathiness)
    pulse_spectra = _compute_spectra(pulses) * np.sqrt(periodic_fraction)
    noise_spectra = _compute_spectra(noise) * np.sqrt(1 - periodic_fraction)
    source_spectra = pulse_spectra + noise_spectra

    # Analysis added the floor's power, so that silence has a finite level. Subtract it again.
    levels_db = np.clip(levels * _DB_PER_UNIT + _REFERENCE_DB, _FLOOR_DB, _CEILING_DB)
    power = np.maximum(10 ** (levels_db / 10) - _FLOOR_POWER, 1e-10)
    log_response = (0.5 * np.log(power)) @ _build_minimum_phase_matrix()

    clips = _overlap_add(scipy.fft.irfft(source_spectra * np.exp(log_response)))
    return clips / np.maximum(1, np.abs(clips).max(axis=1, keepdims=True))


def _track_pitch(clip: NDArray, times_s: NDArray) -> tuple[NDArray, NDArray]:
    """Return the voicing (0 to 1) and the pitch in Hz, interpolated through unvoiced frames."""
    sound = parselmouth.Sound(np.pad(clip, _PITCH_PADDING).astype(float), RATE)
    pitch = sound.to_pitch_cc(time_step=HOP_LENGTH / RATE, pitch_floor=70, pitch_ceiling=400)
    pitch_times_s = pitch.xs() - _PITCH_PADDING / RATE
    pitch_hz = pitch.selected_array["frequency"]
    is_voiced = pitch_hz > 0

    voicing = np.interp(times_s, pitch_times_s, is_voiced)
    if not is_voiced.any():
        return voicing, np.full(len(times_s), _REFERENCE_PITCH_HZ)
    return voicing, np.interp(times_s, pitch_times_s[is_voiced], pitch_hz[is_voiced])


@cache
def _build_filter_bank() -> NDArray:
    """Build the (bands, bins) triangular weights that interpolate between band centres."""
    warped_centers = np.linspace(0, np.log1p(RATE / 2 / _WARPING_HZ), BAND_COUNT)
    centers_hz = _WARPING_HZ * np.expm1(warped_centers)
    frequencies_hz = scipy.fft.rfftfreq(_FFT_LENGTH, 1 / RATE)
    triangles = [np.interp(frequencies_hz, centers_hz, row) for row in np.eye(BAND_COUNT)]
    return np.array(triangles, np.float32)


def _compute_band_power(clip: NDArray, window_length: int) -> NDArray:
    """Compute the (milliseconds, bands) power through a centred Hann window."""
    window = get_window("hann", window_length)
    padded = np.pad(clip, window_length // 2)
    stft = compute_stft(padded, window, _SAMPLES_PER_MS, fft_length=_FFT_LENGTH)
    power = np.abs(stft[:-1]) ** 2
    filter_bank = _build_filter_bank()
    band_weights = filter_bank / filter_bank.sum(axis=1, keepdims=True)
    return power @ band_weights.T / np.sum(window**2)


@cache
def _build_minimum_phase_matrix() -> NDArray:
    """Build the linear map from band log amplitudes to a causal filter's complex log spectrum."""
    cepstrum = scipy.fft.irfft(_build_filter_bank())
    cepstrum[:, 1 : _FFT_LENGTH // 2] *= 2
    cepstrum[:, _FFT_LENGTH // 2 + 1 :] = 0
    return scipy.fft.rfft(cepstrum)


def _generate_pulses(log_pitch: NDArray) -> NDArray[np.float32]:
    """Generate (clips, samples) pulse trains of unit power from the (clips, frames) pitch."""
    octaves = np.clip(log_pitch, *_PITCH_RANGE_UNITS) / _UNITS_PER_OCTAVE
    pitch_hz = np.repeat(_REFERENCE_PITCH_HZ * 2**octaves, HOP_LENGTH, axis=1)
    phase = np.cumsum(pitch_hz / RATE, axis=1, dtype=float) % 1

    # Each pulse is shared between the two samples around its exact time.
    samples_from_pulse = np.minimum(phase, 1 - phase) * RATE / pitch_hz
    amplitudes = np.maximum(0, 1 - samples_from_pulse)
    return (amplitudes * np.sqrt(RATE / pitch_hz)).astype(np.float32)


def _generate_noise(key: NDArray, length: int) -> NDArray[np.float32]:
    """Generate white noise of unit power, seeded by the bytes of `key`."""
    return np.random.default_rng(zlib.crc32(key.tobytes())).standard_normal(length, np.float32)


def _compute_spectra(sources: NDArray) -> NDArray:
    """Compute the (clips, frames, bins) spectra of half-overlapping Hann windows."""
    window = get_window("hann", 2 * HOP_LENGTH).astype(np.float32)
    padded = np.pad(sources, [(0, 0), (HOP_LENGTH, 0)])
    return compute_stft(padded, window, HOP_LENGTH, fft_length=_FFT_LENGTH)


def _overlap_add(segments: NDArray) -> NDArray[np.float32]:
    """Sum (clips, frames, FFT length) segments, and remove the padding of `_compute_spectra`."""
    clip_count, frame_count, _ = segments.shape
    length = frame_count * HOP_LENGTH
    clips = np.zeros((clip_count, length + _FFT_LENGTH), np.float32)
    for offset in range(0, _FFT_LENGTH, HOP_LENGTH):
        blocks = segments[..., offset : offset + HOP_LENGTH]
        clips[:, offset : offset + length] += blocks.reshape(clip_count, -1)
    return clips[:, HOP_LENGTH : HOP_LENGTH + length]
