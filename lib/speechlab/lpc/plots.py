"""The figures of the lpc notebook."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from numpy.typing import NDArray

from speechlab.lpc import experiment
from speechlab.lpc.adaptive_filter import RLSResult
from speechlab.notebook import plots
from speechlab.phonetics.alignment import Phone

_SURFACE_RESOLUTION = 60  # grid points per axis
_CONTOUR_COUNT = 15
_MIN_LABELED_PHONE_FRACTION = 0.02  # of the excerpt's duration
# Below this forgetting factor, rounding errors and the filter's guards determine the errors.
_MIN_RELIABLE_FORGETTING = 0.1
_FACTOR_TICK_STRIDE = 4


def plot_excerpt(signal: NDArray, rate: int, phones: Sequence[Phone]) -> None:
    """Plot a waveform above its spectrogram, divided into phones: the paper's figures 1 and 2.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
    rate : int
        Sample rate, in Hz.
    phones : sequence of Phone
        With times in seconds from the start of `signal`.
    """
    waveform_ax, spectrogram_ax = plots.create_axes(2, height=2, sharex=True, height_ratios=[1, 2])
    plots.plot_waveform(waveform_ax, signal, rate)
    plots.plot_spectrogram(spectrogram_ax, signal, rate)
    waveform_ax.set_xlabel("")

    min_duration_s = _MIN_LABELED_PHONE_FRACTION * len(signal) / rate
    for phone in phones:
        for ax in (waveform_ax, spectrogram_ax):
            ax.axvline(phone.start, color=plots.COLORS[1], linewidth=0.8)
        if phone.end - phone.start >= min_duration_s:
            center_s = (phone.start + phone.end) / 2
            transform = waveform_ax.get_xaxis_transform()
            waveform_ax.text(center_s, 1.03, phone.label, ha="center", transform=transform)


def plot_synthesis(
    target: NDArray, results: Mapping[Any, RLSResult], rate: int, *, noisy: NDArray | None = None
) -> None:
    """Plot each model's synthetic speech and learning curves: the paper's figures 3 and 4.

    The synthetic speech is the a posteriori estimate of `target`.

    Parameters
    ----------
    target : ndarray of shape (n_samples,)
        The original speech, which is drawn in the first row.
    results : mapping to RLSResult
        By the model or its name.
    rate : int
        Sample rate, in Hz.
    noisy : ndarray of shape (n_samples,), optional
        The models' noisy input, whose spectrogram is drawn beside the original's.
    """
    axes = plots.create_axes(1 + len(results), 3, height=1.7, sharex=True)
    (original_ax, input_ax, spectrogram_ax), *model_rows = axes
    plots.plot_waveform(original_ax, target, rate, title="Original")
    plots.plot_spectrogram(spectrogram_ax, target, rate, title="Original", colorbar=False)
    if noisy is None:
        input_ax.set_axis_off()
    else:
        plots.plot_spectrogram(input_ax, noisy, rate, title="Noisy input", colorbar=False)

    first_curve_ax = axes[1, 1]
    for (model, result), row_axes in zip(results.items(), model_rows, strict=True):
        waveform_ax, curve_ax, spectrogram_ax = row_axes
        synthetic = target - result.posterior_error
        plots.plot_waveform(waveform_ax, synthetic, rate, title=str(model))
        plots.plot_spectrogram(spectrogram_ax, synthetic, rate, title=str(model), colorbar=False)
        _plot_learning_curves(curve_ax, result, rate)
        waveform_ax.sharey(original_ax)
        if curve_ax is not first_curve_ax:
            curve_ax.sharey(first_curve_ax)

    first_curve_ax.autoscale(axis="y")
    first_curve_ax.legend(loc="lower center", bbox_to_anchor=(0.5, 0.97), ncols=2, fontsize=8)
    for ax in axes[:-1].ravel():
        ax.set_xlabel("")


def plot_error_levels(levels: Mapping[str, pd.DataFrame]) -> None:
    """Plot the level of each kind of error on clean speech against the forgetting factor.

    Parameters
    ----------
    levels : mapping of str to DataFrame
        For each legend label, `experiment.tabulate_levels` with a row per factor, in descending
        order.
    """
    axes = plots.create_axes(1, len(experiment.ERROR_KINDS), height=3.2, sharey=True)
    for ax, kind in zip(axes, experiment.ERROR_KINDS, strict=True):
        curves = pd.DataFrame({label: table[kind] for label, table in levels.items()})
        factors = curves.index
        sns.lineplot(curves.reset_index(drop=True), markers=True, ax=ax, legend=ax is axes[0])
        ax.axhline(
            experiment.PAPER_FRLS_LEVEL_DB, color="0.4", linestyle=":", label="the paper's FRLS"
        )

        reliable_count = np.count_nonzero(factors >= _MIN_RELIABLE_FORGETTING)
        ax.axvspan(reliable_count - 0.5, len(factors) - 0.5, color="0.92", zorder=0)
        tick_labels = [f"{factor:g}" for factor in factors[::_FACTOR_TICK_STRIDE]]
        ax.set_xticks(range(0, len(factors), _FACTOR_TICK_STRIDE), tick_labels)
        ax.set(
            title=kind.capitalize(),
            xlabel="forgetting factor (not to scale)",
            ylabel="error level (dB)",
        )
    axes[0].legend(loc="center left", fontsize=9)


def plot_surface(ax: Axes, predict: Callable[[NDArray], NDArray], signal: NDArray) -> None:
    """Plot a model's prediction as a function of two past samples.

    Parameters
    ----------
    ax : Axes
    predict : callable
        Maps lags of shape (n_points, 2) to predictions of shape (n_points,).
    signal : ndarray of shape (n_samples,)
        Its range sets the axes, and each pair of consecutive samples is drawn as a dot.
    """
    coordinates = np.linspace(signal.min(), signal.max(), _SURFACE_RESOLUTION)
    first_lags, second_lags = np.meshgrid(coordinates, coordinates)
    lags = np.column_stack([first_lags.ravel(), second_lags.ravel()])
    predictions = predict(lags).reshape(first_lags.shape)

    limit = np.abs(predictions).max()
    contours = ax.contourf(
        first_lags, second_lags, predictions, _CONTOUR_COUNT, cmap="RdBu_r", vmin=-limit, vmax=limit
    )
    ax.plot(signal[1:], signal[:-1], ",", color="black", alpha=0.4)
    ax.set(xlabel="x[t-1]", ylabel="x[t-2]")
    ax.figure.colorbar(contours, ax=ax, label="predicted x[t]")


def plot_rate_distortion(points: pd.DataFrame) -> None:
    """Plot each coder's mean SNR and segmental SNR against its bit rate, up to 42 kbit/s.

    Parameters
    ----------
    points : DataFrame
        From `experiment.measure_rate_distortion`.
    """
    means = points.groupby(["coder", "setting"], sort=False).mean(numeric_only=True).reset_index()
    snr_ax, segmental_ax = plots.create_axes(1, 2, height=3.4)
    for ax, score in ((snr_ax, "SNR"), (segmental_ax, "segmental SNR")):
        sns.lineplot(
            means,
            x="kbit_per_s",
            y=score,
            hue="coder",
            style="coder",
            markers=True,
            legend=ax is segmental_ax,
            ax=ax,
        )
        ax.set(xlabel="bit rate (kbit/s)", ylabel=f"{score} (dB)", xlim=(0, 42), ylim=(0, 50))
        ax.set_xticks(range(0, 41, 8))
        ax.grid(color="0.92")
    segmental_ax.legend(title=None, loc="upper left", ncols=2, fontsize=9)


def _plot_learning_curves(ax: Axes, result: RLSResult, rate: int) -> None:
    """Plot the a priori and the a posteriori squared error against time in seconds."""
    errors = {"a priori": result.prior_error, "a posteriori": result.posterior_error}
    for label, error in errors.items():
        curve_db = experiment.compute_learning_curve(error)
        times_s = np.arange(len(curve_db)) * experiment.LEARNING_CURVE_BLOCK_LENGTH / rate
        ax.plot(times_s, curve_db, linewidth=1, label=label)
    ax.set(xlabel="time (s)", ylabel="error (dB)")
