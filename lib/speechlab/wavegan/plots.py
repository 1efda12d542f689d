"""The figures of the wavegan notebook. Each function draws into a new figure."""

from collections.abc import Mapping, Sequence
from math import ceil, isnan
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy import stats

from speechlab import audio
from speechlab.audio import RATE
from speechlab.notebook import plots
from speechlab.notebook.plots import Block
from speechlab.wavegan import probing
from speechlab.wavegan.discriminator_inputs import TRANSFORMS
from speechlab.wavegan.measurement import measure
from speechlab.wavegan.recipes import LATENT_COUNT, GANConfig

# The axis label of each column of `measure` that can be probed.
PROPERTY_LABELS = {
    "vot_ms": "voice onset time (ms)",
    "vowel_ms": "duration of the vowel (ms)",
    "closure_length_ms": "duration of the closure (ms)",
    "s_ms": "duration of the [s] (ms)",
    "intensity_ratio": "intensity ratio",
    "centre_hz": "centre of gravity (Hz)",
    "spread_hz": "spectral spread (Hz)",
    "skew": "skew",
    "kurtosis": "kurtosis",
}

_HISTORY_LABELS = {
    "frechet": "Fréchet distance",
    "periodicity": "periodicity of frication",
    "score_gap": "score gap",
}

_VOICING_COLOR, _RELEASE_COLOR, _S_COLOR, *_ = plots.COLORS
_MAX_COLUMN_COUNT = 3
_VISIBLE_VOWEL_MS = 50
_WIDEBAND_WINDOW_MS = 4
_VOT_BINS_MS = np.arange(-10, 151, 5)
_PLOTTED_RANK_COUNT = 40
_POSITION_GRID = np.linspace(0, 1, 11)


def label_source(source: str = "generator outputs") -> None:
    """Name the source of the current figure in its corner, in place of "simulated data".

    Parameters
    ----------
    source : str, default="generator outputs"
    """
    plt.gcf().supxlabel(source, x=0.995, ha="right", size=8, color="0.35")


def plot_onsets(clips: Sequence[NDArray | None], titles: Sequence[str] | None = None) -> None:
    """Plot waveforms above wideband spectrograms, three across, with automatic annotations.

    The [s] is shaded green, the release is a red line, and the voicing onset is a blue line.
    Each clip is cropped shortly after its vowel begins, so that a VOT of 15 ms is visible.

    Parameters
    ----------
    clips : sequence of ndarray of shape (n_samples,), or of None
        Signals at 16 kHz. None leaves a panel empty.
    titles : sequence of str, optional
        A title for each clip, above its shape and VOT.
    """
    column_count = min(_MAX_COLUMN_COUNT, len(clips))
    row_count = ceil(len(clips) / column_count)
    axes = plots.create_axes(
        2 * row_count, column_count, height=1.45, height_ratios=[1, 2] * row_count, squeeze=False
    )
    for ax in axes.flat:
        ax.set_axis_off()

    for index, clip in enumerate(clips):
        row, column = divmod(index, column_count)
        waveform_ax, spectrogram_ax = axes[2 * row : 2 * row + 2, column]
        description = "none found"
        if clip is not None:
            description = _plot_onset(waveform_ax, spectrogram_ax, clip)
        waveform_ax.set_title(description if titles is None else f"{titles[index]}\n{description}")
        if column > 0:
            waveform_ax.set_ylabel("")
            spectrogram_ax.set_ylabel("")


def _plot_onset(waveform_ax: Axes, spectrogram_ax: Axes, clip: NDArray) -> str:
    """Plot one annotated clip, and return a description of its shape and VOT."""
    annotation = measure([clip]).iloc[0]
    if not isnan(annotation.vowel_start_ms):
        end_ms = annotation.vowel_start_ms + _VISIBLE_VOWEL_MS
        clip = audio.fit_length(clip, round(end_ms * RATE / 1000))

    plots.plot_waveform(waveform_ax, clip)
    plots.plot_spectrogram(spectrogram_ax, clip, window_ms=_WIDEBAND_WINDOW_MS, colorbar=False)
    if annotation.has_s:
        s_span_s = annotation[["s_start_ms", "s_end_ms"]] / 1000
        waveform_ax.axvspan(*s_span_s, color=_S_COLOR, alpha=0.2, linewidth=0)
    for ax in (waveform_ax, spectrogram_ax):
        ax.set_axis_on()
        ax.axvline(annotation.release_ms / 1000, color=_RELEASE_COLOR, linewidth=1)
        ax.axvline(annotation.voicing_ms / 1000, color=_VOICING_COLOR, linewidth=1)
        ax.set_xlim(0, len(clip) / RATE)
    waveform_ax.lines[0].set_color("0.2")
    waveform_ax.set(xlabel="", xticklabels=[])
    spectrogram_ax.xaxis.set_major_formatter(lambda time_s, _: f"{1000 * time_s:.0f}")
    spectrogram_ax.set_xlabel("time (ms)")

    if isnan(annotation.vot_ms):
        return f"{annotation['shape']} ({annotation.reason})"
    return f"{annotation['shape']}, VOT {annotation.vot_ms:.0f} ms"


def plot_vot_histograms(tables: Mapping[str, pd.DataFrame]) -> None:
    """Plot the distribution of VOT without and with [s]. The outer bins include any outliers.

    Parameters
    ----------
    tables : mapping of str to DataFrame
        Results of `measure`, by panel title.
    """
    axes = plots.create_axes(1, len(tables), height=2.6, sharey=True, squeeze=False)
    for ax, (title, table) in zip(axes.flat, tables.items(), strict=True):
        groups = {"without [s]": ~table.has_s, "after [s]": table.has_s}
        for color, (label, mask) in zip(plots.COLORS, groups.items(), strict=False):
            vot_ms = table.vot_ms[mask].dropna().clip(_VOT_BINS_MS.min(), _VOT_BINS_MS.max())
            if len(vot_ms):
                sns.histplot(
                    x=vot_ms,
                    bins=_VOT_BINS_MS.tolist(),
                    stat="percent",
                    element="step",
                    alpha=0.4,
                    color=color,
                    label=f"{label} ({len(vot_ms)})",
                    ax=ax,
                )
                ax.legend()
        ax.set(title=title, xlabel=PROPERTY_LABELS["vot_ms"], ylabel="share of its group (%)")


def plot_compact_generator(config: GANConfig) -> None:
    """Draw a diagram of the compact generator.

    Parameters
    ----------
    config : GANConfig
        A recipe with `upsampling_layers`.
    """
    (length, width), *hidden_layers, (band_stride, band_count), _ = config.upsampling_layers
    stages: list[Any] = [
        Block("Latents", "normalized to one length", str(LATENT_COUNT)),
        Block("Dense", "leaky ReLU", f"{length} x {width}"),
    ]
    for stride, filters in hidden_layers:
        length *= stride
        title = f"Transposed convolution ({filters} filters, stride {stride})"
        stages.append(Block(title, "leaky ReLU", f"{length} x {filters}"))

    output_shape = f"{config.output_length} x 1"
    band_shape = f"{length * band_stride} x {band_count}"
    full_band = [
        Block("Transposed convolution", "times a smooth gain for each channel", band_shape),
        Block("Transposed convolution", "to samples", output_shape),
    ]
    low_band = [
        Block("Transposed convolution", "to the band below 1 kHz, times a smooth gain"),
        Block("Sinc interpolation", "to the full sample rate", output_shape),
    ]
    stages += [[full_band, low_band], Block("Sum", "times a smooth gain, then tanh", output_shape)]
    plots.plot_network(stages)


def plot_discriminator_inputs(clip: NDArray) -> None:
    """Plot the four representations of a clip that the compact discriminators receive.

    Parameters
    ----------
    clip : ndarray of shape (6144,)
        A signal at 16 kHz.
    """
    inputs = {name: np.asarray(apply(clip[np.newaxis]))[0] for name, apply in TRANSFORMS.items()}
    duration_s = len(clip) / RATE
    axes = plots.create_axes(2, 2, height=2.3, sharex=True)
    short_ax, long_ax, waveform_ax, autocorrelation_ax = axes.flat

    for ax, name, title in [(short_ax, "short", "8 ms"), (long_ax, "long", "32 ms")]:
        frame_count, bin_count = inputs[name].shape
        plots.plot_features(
            ax,
            inputs[name],
            frame_count / duration_s,
            frequencies_hz=np.linspace(0, RATE / 2, bin_count),
            title=f"Spectrogram with a window of {title}",
        )
    plots.plot_waveform(waveform_ax, inputs["samples"].ravel(), title="Samples")

    # The last channel is the frame's energy.
    autocorrelation = inputs["autocorrelation"][:, :-1]
    plots.plot_features(
        autocorrelation_ax,
        autocorrelation,
        len(autocorrelation) / duration_s,
        title="Autocorrelation",
        ylabel="lag (samples above 24)",
        vmin=0,
    )


def plot_training_histories(histories: Sequence[Sequence[Mapping[str, float]]]) -> None:
    """Plot each metric that was recorded during training against the step.

    Parameters
    ----------
    histories : sequence of sequence of mapping
        The history of each training run.
    """
    tables = [pd.DataFrame(history) for history in histories]
    columns = [column for column in _HISTORY_LABELS if column in tables[0]]
    axes = plots.create_axes(1, len(columns), height=2.5, squeeze=False).ravel()
    for ax, column in zip(axes, columns, strict=True):
        for number, table in enumerate(tables, start=1):
            ax.plot(table.step, table[column], marker=".", label=f"run {number}")
        ax.set(xlabel="generator update", ylabel=_HISTORY_LABELS[column])
        if column != "score_gap":
            ax.set_ylim(bottom=0)
    axes[0].legend()
    label_source("the generator's training record")


def plot_ranking(importances: pd.DataFrame) -> None:
    """Plot each model's sorted effects, relative to its largest one.

    Parameters
    ----------
    importances : DataFrame
        The result of `probing.compute_importances`.
    """
    # Chi-squares and impurity importances grow with the square of an effect.
    is_slope = importances.columns.isin(probing.SLOPE_MODEL_NAMES)
    effects = importances ** np.where(is_slope, 1, 0.5)
    sorted_effects = effects.apply(lambda column: np.sort(column)[::-1]).head(_PLOTTED_RANK_COUNT)
    sorted_effects.index += 1

    ax = plots.create_axes()
    sns.lineplot((sorted_effects / sorted_effects.max()).fillna(0), palette="colorblind", ax=ax)
    ax.axvline(probing.TOP_LATENT_COUNT + 0.5, color="0.5", linestyle=":")
    ax.set(xlabel="rank of the latent", ylabel="effect (share of the largest)")
    sns.move_legend(ax, "upper left", bbox_to_anchor=(1, 1))
    label_source()


def plot_interpolations(steps: pd.DataFrame, latents: Sequence[int]) -> None:
    """Plot the mean intensity ratio and spectral moments along each latent, with 95% bands.

    Parameters
    ----------
    steps : DataFrame
        The result of `probing.interpolate_latents`.
    latents : sequence of int
        The latents to plot.
    """
    columns = ("intensity_ratio", *probing.SPECTRAL_MOMENTS)
    axes = plots.create_axes(2, 2, height=2.4, sharex=True)
    colors = sns.color_palette("colorblind", len(latents))
    for ax, column in zip(axes.flat, columns, strict=True):
        for latent, color in zip(latents, colors, strict=True):
            latent_steps = steps[steps.latent == latent].dropna(subset=column)
            _plot_mean_trajectory(ax, latent_steps, column, label=f"z{latent}", color=color)
        ax.set_ylabel(PROPERTY_LABELS[column])
    for ax in axes[-1]:
        ax.set_xlabel("position, from the strong end to the last [s]")
    handles, labels = axes[0, 0].get_legend_handles_labels()
    plt.gcf().legend(handles, labels, loc="outside upper center", ncols=len(latents))
    label_source()


def _plot_mean_trajectory(
    ax: Axes, steps: pd.DataFrame, column: str, *, label: str, color: Any
) -> None:
    """Plot the mean of the paths' trajectories, with a Student's t interval over paths."""
    trajectories = [
        np.interp(_POSITION_GRID, path.position, path[column]) for _, path in steps.groupby("path")
    ]
    if len(trajectories) < 2:
        return
    mean = np.mean(trajectories, axis=0)
    margin = stats.t.ppf(0.975, len(trajectories) - 1) * stats.sem(trajectories)
    ax.plot(_POSITION_GRID, mean, label=label, color=color)
    ax.fill_between(
        _POSITION_GRID, mean - margin, mean + margin, color=color, alpha=0.15, linewidth=0
    )
