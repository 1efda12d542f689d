"""The differentiable representations of a clip that our discriminators are given.

Each has the shape (n_clips, n_steps, n_channels), and is scaled to lie near ±1.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.fft
from keras import ops

from speechlab.nn.backend import Tensor
from speechlab.wavegan.constants import VOCODER_BAND_COUNT
from speechlab.wavegan.recipes import GANConfig

POWER_FLOOR = 1e-7  # 67 dB below a clip's peak
MAX_DELAY = 256  # samples

_AUTOCORRELATION_HOP_LENGTH = 256
_AUTOCORRELATION_FRAME_LENGTH = 640
_AUTOCORRELATION_FFT_LENGTH = 1024
_PITCH_LAGS = slice(24, 281)  # samples: 667 Hz down to 57 Hz
# A buzz shows at a single lag, which a discriminator with a gradient penalty overlooks unless the
# values are scaled up.
_AUTOCORRELATION_GAIN = 6
_SAMPLES_PER_MS = 16
_WAVEFORM_GAIN = 4


def compute_log_spectrogram(clips: Tensor, window_length: int) -> Tensor:
    """Return the scaled log power in half-overlapping Hann windows.

    Parameters
    ----------
    clips : tensor of shape (n_clips, n_samples)
    window_length : int
        Length of a window, in samples.

    Returns
    -------
    tensor of shape (n_clips, 2 * n_samples / window_length, window_length / 2 + 1)
    """
    window = np.hanning(window_length + 1)[:-1].astype(np.float32)
    frames = _split_frames(clips, window_length // 2, 2) * (window / np.linalg.norm(window))
    log_power = ops.log(_compute_power(frames, window_length) + POWER_FLOOR)
    return _standardize(log_power, mean=-12)


def compute_autocorrelation(clips: Tensor) -> Tensor:
    """Return each 40 ms frame's normalized autocorrelation at pitch lags, and its log energy.

    Parameters
    ----------
    clips : tensor of shape (n_clips, n_samples)

    Returns
    -------
    tensor of shape (n_clips, n_samples / 256, 258)
    """
    frames = _split_frames(clips, _AUTOCORRELATION_HOP_LENGTH, 3)
    frames = frames[..., :_AUTOCORRELATION_FRAME_LENGTH]
    power = _compute_power(frames, _AUTOCORRELATION_FFT_LENGTH)
    autocorrelation = ops.irfft((power, ops.zeros_like(power))) / _AUTOCORRELATION_FRAME_LENGTH
    energy = autocorrelation[..., :1] + 10 * POWER_FLOOR
    periodicity = _AUTOCORRELATION_GAIN * autocorrelation[..., _PITCH_LAGS] / energy
    return ops.concatenate([periodicity, _standardize(ops.log(energy), mean=-9)], axis=-1)


def fold_samples(clips: Tensor) -> Tensor:
    """Return the waveform itself, with the samples of each millisecond as one step's channels."""
    return _WAVEFORM_GAIN * ops.reshape(clips, (clips.shape[0], -1, _SAMPLES_PER_MS))


TRANSFORMS: dict[str, Callable[[Tensor], Tensor]] = {
    "short": partial(compute_log_spectrogram, window_length=128),
    "long": partial(compute_log_spectrogram, window_length=512),
    "autocorrelation": compute_autocorrelation,
    "samples": fold_samples,
}


def compute_discriminator_inputs(batch: Tensor, config: GANConfig, delay: Tensor) -> list[Tensor]:
    """Return the input of each discriminator for real or generated examples.

    Parameters
    ----------
    batch : tensor of shape (n_clips, output_length, channel_count)
    config : GANConfig
        Selects the representations. WaveGAN's one discriminator gets `batch` as it is.
    delay : int32 scalar tensor
        Delay before the transforms, in samples, below `MAX_DELAY`. Without a random delay the
        generator aligns clicks with their frames.
    """
    if config.use_vocoder:
        return [_weight_vocoder_frames(batch)]
    if not config.discriminator_inputs:
        return [batch]
    clips = batch[..., 0]
    padded_clips = ops.pad(clips, [(0, 0), (MAX_DELAY, 0)])
    # A slice would make TensorFlow's XLA compile its gradient again for each delay.
    sample_indices = ops.arange(clips.shape[1], dtype="int32") + MAX_DELAY - delay
    delayed_clips = ops.take(padded_clips, sample_indices, axis=1)
    return [TRANSFORMS[name](delayed_clips) for name in config.discriminator_inputs]


def _weight_vocoder_frames(frames: Tensor) -> Tensor:
    """Remove what is inaudible from vocoder frames, and weight their formants above their level."""
    sections = [VOCODER_BAND_COUNT, VOCODER_BAND_COUNT + 1]
    band_levels, voicing, pitch = ops.split(frames, sections, axis=-1)

    lifter = np.r_[0.7, 1.0, np.full(VOCODER_BAND_COUNT - 2, 1.4)]  # level, tilt, fine detail
    cepstral_basis = scipy.fft.dct(np.eye(VOCODER_BAND_COUNT), norm="ortho") * lifter
    audible_levels = ops.maximum(band_levels, -1)
    cepstrum = ops.matmul(audible_levels, cepstral_basis.astype(np.float32))

    voicing = ops.clip(voicing, -1, 1)
    voiced_pitch = pitch * ops.stop_gradient(voicing + 1) / 2
    return ops.concatenate([cepstrum, voicing, voiced_pitch], axis=-1)


def _standardize(log_power: Tensor, *, mean: float, std: float = 4) -> Tensor:
    return (log_power - mean) / std


def _split_frames(clips: Tensor, hop_length: int, hops_per_frame: int) -> Tensor:
    """Return overlapping frames by concatenation, whose gradient is faster than a gather's."""
    frame_count = clips.shape[1] // hop_length
    blocks = ops.reshape(clips, (clips.shape[0], frame_count, hop_length))
    blocks = ops.pad(blocks, [(0, 0), (0, hops_per_frame - 1), (0, 0)])
    shifted_blocks = [blocks[:, offset : offset + frame_count] for offset in range(hops_per_frame)]
    return ops.concatenate(shifted_blocks, axis=-1)


def _compute_power(frames: Tensor, fft_length: int) -> Tensor:
    """Return the power spectrum. The default gradient would take a complex FFT, twice as large."""
    frame_length = frames.shape[-1]
    bin_weights = np.r_[2, np.ones(fft_length // 2 - 1), 2].astype(np.float32) * fft_length

    @ops.custom_gradient
    def compute_power(inputs: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
        real, imaginary = ops.rfft(inputs, fft_length)

        def compute_gradient(*arguments: Tensor, upstream: Tensor = None) -> Tensor:
            weighted = bin_weights * (arguments[0] if upstream is None else upstream)
            return ops.irfft((weighted * real, weighted * imaginary))[..., :frame_length]

        return real**2 + imaginary**2, compute_gradient

    return compute_power(frames)
