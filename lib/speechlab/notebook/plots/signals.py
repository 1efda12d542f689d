"""Plots of waveforms, spectrograms and feature matrices."""

from typing import Any

import librosa
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.ticker import AutoLocator, MaxNLocator
from numpy.typing import NDArray

from speechlab.audio import RATE

_DYNAMIC_RANGE_DB = 65
_MIN_FFT_LENGTH = 256
_MAX_SPECTROGRAM_FRAMES = 800


def plot_waveform(ax: Axes, signal: NDArray, rate: int = RATE, *, title: str = "") -> None:
    """Plot a signal's amplitude against time in seconds.

    Parameters
    ----------
    ax : Axes
    signal : ndarray of shape (n_samples,)
    rate : int, default=16000
        Sample rate, in Hz.
    title : str, optional
    """
    ax.plot(np.arange(len(signal)) / rate, signal, linewidth=0.5)
    ax.set(title=title, xlabel="time (s)", ylabel="amplitude", xlim=(0, len(signal) / rate))


def plot_spectrogram(
    ax: Axes,
    signal: NDArray,
    rate: int = RATE,
    *,
    title: str = "",
    window_ms: float = 16,
    colorbar: bool = True,
) -> None:
    """Plot the top 65 dB of a signal's spectrogram. Darker is louder.

    The data coordinates are seconds and Hz. The frequency ticks are labeled in kHz.

    Parameters
    ----------
    ax : Axes
    signal : ndarray of shape (n_samples,)
    rate : int, default=16000
        Sample rate, in Hz.
    title : str, optional
    window_ms : float, default=16
        Length of the analysis window. 5 ms gives a wideband spectrogram, which resolves bursts.
    colorbar : bool, default=True
        Whether to add a color bar.
    """
    window_length = round(window_ms * rate / 1000)
    hop_length = max(window_length // 4, len(signal) // _MAX_SPECTROGRAM_FRAMES)
    spectrum = librosa.stft(
        np.asarray(signal),
        n_fft=max(_MIN_FFT_LENGTH, window_length),
        win_length=window_length,
        hop_length=hop_length,
    )
    level_db = librosa.amplitude_to_db(np.abs(spectrum), ref=np.max, top_db=_DYNAMIC_RANGE_DB)
    plot_features(
        ax,
        level_db.T,
        rate / hop_length,
        frequencies_hz=np.linspace(0, rate / 2, len(level_db)),
        title=title,
        unit="dB from the peak" if colorbar else None,
    )


def plot_features(
    ax: Axes,
    features: NDArray,
    frame_rate: float,
    *,
    frequencies_hz: NDArray | None = None,
    title: str = "",
    ylabel: str = "",
    unit: str | None = None,
    cmap: str = "gray_r",
    **mesh_options: Any,
) -> QuadMesh:
    """Plot a feature matrix against time, such as MFCCs, a mel spectrogram or a saliency map.

    Parameters
    ----------
    ax : Axes
    features : ndarray of shape (n_frames, n_features)
    frame_rate : float
        Frames per second.
    frequencies_hz : ndarray of shape (n_features,), optional
        Center frequency of each feature. If given, the vertical axis is linear in frequency.
        Otherwise it is the feature index.
    title, ylabel : str, optional
    unit : str, optional
        Label of the color bar. If None, no color bar is added.
    cmap : str, default="gray_r"
    **mesh_options
        Passed to `librosa.display.specshow`, such as ``vmin`` and ``vmax``.

    Returns
    -------
    mesh : QuadMesh
        The drawn image, for a color bar that several axes share.
    """
    frame_count, feature_count = features.shape
    mesh = librosa.display.specshow(
        features.T,
        x_coords=np.arange(frame_count) / frame_rate,
        y_coords=np.arange(feature_count) if frequencies_hz is None else frequencies_hz,
        x_axis="s",
        y_axis="frames" if frequencies_hz is None else "hz",
        auto_aspect=False,
        cmap=cmap,
        ax=ax,
        **mesh_options,
    )
    ax.xaxis.set_major_locator(AutoLocator())
    ax.xaxis.set_major_formatter("{x:g}")
    if frequencies_hz is None:
        ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    else:
        ax.yaxis.set_major_formatter(lambda frequency_hz, _: f"{frequency_hz / 1000:g}")
        ylabel = ylabel or "frequency (kHz)"
    ax.set(title=title, xlabel="time (s)", ylabel=ylabel)
    if unit is not None:
        ax.figure.colorbar(mesh, ax=ax, label=unit, pad=0.02)
    return mesh
