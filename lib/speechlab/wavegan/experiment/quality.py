"""Measures of how close generated clips are to the training data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.fft
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

from speechlab import audio
from speechlab.audio import spectra
from speechlab.evaluation import intervals
from speechlab.evaluation.intervals import Estimate
from speechlab.wavegan import measurement
from speechlab.wavegan.experiment.vot import DATA_ROW
from speechlab.wavegan.generator import (
    Generator,
)

PROBED_ROW = "probed"
COMPACT_ROW = "pretrained compact"
VOCODER_ROW = "pretrained vocoder"
SMALL_VOCODER_ROW = "pretrained small vocoder"
_QUALITY_TITLES = {
    "weights": "weights",
    "cost": "training cost",
    "frechet": "Fréchet distance",
    "measurable": "share with a VOT",
    "s_rate": "share with [s]",
    "vot_gap_ms": "VOT gap (ms)",
    "periodicity": "periodicity of frication",
}
_FRICATION_FRAME_LENGTH = 640
_MIN_FRICATION_RMS = 0.01
_MIN_ZERO_CROSSING_RATE = 0.5
_PITCH_LAGS = slice(40, 261)  # 400 to 62 Hz


def compute_log_mel(clips: NDArray) -> NDArray:
    """Compute the features on which clips are compared.

    Parameters
    ----------
    clips : ndarray of shape (n_clips, n_samples)
        Signals at 16 kHz.

    Returns
    -------
    features : ndarray of shape (n_clips, 20 * n_frames)
        Flattened 20-band log-mel spectrograms, with a window of 32 ms and a hop of 16 ms.
    """
    power = spectra.compute_mel_power(clips, frame_length=512, hop_length=256, band_count=20)
    return np.log(power + 1e-6).reshape(len(clips), -1).astype(float)


def compute_frechet_distance(first: NDArray, second: NDArray) -> float:
    """Compute the Fréchet distance between Gaussians fitted to two (clips, features) samples.

    It shrinks as the samples grow, so only distances for equal sample sizes are comparable.
    """
    if min(len(first), len(second)) < 2:
        return np.nan
    first_deviations = (first - first.mean(axis=0)) / np.sqrt(len(first) - 1)
    second_deviations = (second - second.mean(axis=0)) / np.sqrt(len(second) - 1)

    # The trace of the square root of the covariances' product is this sum of singular values.
    first_root = np.asarray(np.linalg.qr(first_deviations, mode="r"))
    second_root = np.asarray(np.linalg.qr(second_deviations, mode="r"))
    cross_trace = np.linalg.svdvals(first_root @ second_root.T).sum()

    mean_distance = np.sum((first.mean(axis=0) - second.mean(axis=0)) ** 2)
    first_trace = np.sum(first_deviations**2)
    second_trace = np.sum(second_deviations**2)
    return float(mean_distance + first_trace + second_trace - 2 * cross_trace)


def compute_frication_periodicity(clips: NDArray) -> NDArray:
    """Compute the peak normalized autocorrelation of each 40 ms frame of frication.

    It is near 0.2 for noise, and near 1 for a buzz.
    """
    frames = audio.frame_signal(clips, _FRICATION_FRAME_LENGTH, _FRICATION_FRAME_LENGTH)
    frames = frames.reshape(-1, _FRICATION_FRAME_LENGTH)
    zero_crossing_rates = np.diff(np.signbit(frames), axis=1).mean(axis=1)
    is_audible = frames.std(axis=1) > _MIN_FRICATION_RMS
    frication = frames[is_audible & (zero_crossing_rates > _MIN_ZERO_CROSSING_RATE)]

    power = np.abs(scipy.fft.rfft(frication, 2 * _FRICATION_FRAME_LENGTH)) ** 2
    autocorrelation = scipy.fft.irfft(power)
    return autocorrelation[:, _PITCH_LAGS].max(axis=1) / autocorrelation[:, 0]


def compute_progress_metrics(clips: NDArray, reference_features: NDArray) -> dict[str, float]:
    """Compute the metrics that a generator's training history records.

    Parameters
    ----------
    clips : ndarray of shape (n_clips, n_samples)
        The generator's outputs.
    reference_features : ndarray of shape (n_references, n_features)
        The result of `compute_log_mel` for the data.

    Returns
    -------
    metrics : dict
        `frechet` is the Fréchet distance, and `periodicity` the median periodicity of frication.
    """
    return {
        "frechet": compute_frechet_distance(compute_log_mel(clips), reference_features),
        "periodicity": float(pd.Series(compute_frication_periodicity(clips)).median()),
    }


def estimate_copy_rate(outputs: Sequence[NDArray], training_clips: NDArray) -> Estimate:
    """Estimate the share of outputs that are suspiciously near to a training clip.

    Parameters
    ----------
    outputs : sequence of ndarray of shape (n_outputs, n_samples)
    training_clips : ndarray of shape (n_clips, n_samples)

    Returns
    -------
    rate : Estimate
        The share that is nearer to a training clip, in log-mel features, than 99% of the training
        clips are to their nearest neighbour.
    """
    neighbors = NearestNeighbors(n_neighbors=1).fit(compute_log_mel(training_clips))
    training_distances, _ = neighbors.kneighbors()
    threshold = np.percentile(training_distances, 1)
    is_copy = []
    for clips in outputs:
        distances, _ = neighbors.kneighbors(compute_log_mel(clips))
        is_copy.append(distances.ravel() < threshold)
    return intervals.proportion(is_copy)


class Sample(NamedTuple):
    """A generator's outputs, for `tabulate_quality`.

    Attributes
    ----------
    generator : Generator
    clips : ndarray of shape (n_outputs, n_samples)
    table : DataFrame
        The result of ``measure(clips)``.
    """

    generator: Generator
    clips: NDArray
    table: pd.DataFrame


def sample_generator(generator: Generator, latents: NDArray) -> Sample:
    """Generate and measure outputs.

    Parameters
    ----------
    generator : Generator
    latents : ndarray of shape (n_outputs, 100)

    Returns
    -------
    sample : Sample
    """
    clips = generator(latents)
    return Sample(generator, clips, measurement.measure(clips))


def tabulate_quality(
    clips: NDArray,
    table: pd.DataFrame,
    *,
    probed: Sequence[Sample],
    compact: Sequence[Sample],
    vocoder: Sample,
    small_vocoder: Sequence[Sample],
    untrained: Sample,
    is_simulated: bool,
    seed: int,
) -> pd.DataFrame:
    """Compare the generators with each other and with the data.

    Parameters
    ----------
    clips : ndarray of shape (n_clips, n_samples)
        The data.
    table : DataFrame
        The result of ``measure(clips)``.
    probed : sequence of Sample
        One for each run of the probed generator.
    compact : sequence of Sample
        One for each pretrained compact generator, unless those are the probed ones.
    vocoder : Sample
    small_vocoder : sequence of Sample
    untrained : Sample
    is_simulated : bool
        Whether the data is simulated. If so, its row and the Fréchet distances from one half of
        it are left out, since they say nothing about a generator of real speech.
    seed : int
        Seed for halving the data.

    Returns
    -------
    quality : DataFrame indexed by source and run
        `format_quality` gives its columns their titles.
    """
    order = np.random.default_rng(seed).permutation(len(clips))
    size = min(len(clips) // 2, len(probed[0].clips))
    reference_features = compute_log_mel(clips)[order[:size]]

    def summarize(sample_clips: NDArray, sample_table: pd.DataFrame) -> dict[str, Any]:
        mean_vot_ms = sample_table.groupby("has_s").vot_ms.mean()
        return compute_progress_metrics(sample_clips[: max(1, size)], reference_features) | {
            "measurable": sample_table.vot_ms.notna().mean(),
            "s_rate": sample_table.has_s.mean(),
            "vot_gap_ms": mean_vot_ms.get(False, np.nan) - mean_vot_ms.get(True, np.nan),
        }

    rows = {(DATA_ROW, 1): summarize(clips[order[size:]], table) | {"weights": "", "cost": ""}}
    sources = {
        PROBED_ROW: probed,
        COMPACT_ROW: compact,
        VOCODER_ROW: [vocoder],
        SMALL_VOCODER_ROW: small_vocoder,
        "untrained": [untrained],
    }
    for source, samples in sources.items():
        for number, sample in enumerate(samples, start=1):
            rows[source, number] = summarize(sample.clips, sample.table) | {
                "weights": f"{sample.generator.network.count_params():,}",
                "cost": format_training_cost(sample.generator),
            }

    index = pd.MultiIndex.from_tuples(list(rows), names=["source", "run"])
    quality = pd.DataFrame(list(rows.values()), index, list(_QUALITY_TITLES))
    if is_simulated:
        return quality.drop(index=DATA_ROW, level="source").drop(columns="frechet")
    return quality


def format_training_cost(generator: Generator) -> str:
    """Format the processor time of a training on a CPU, or the elapsed time on another device."""
    if not generator.metadata.get("history"):
        return ""
    last_entry = generator.metadata["history"][-1]
    device = generator.metadata.get("device", "CPU")
    if device == "CPU":
        return f"{last_entry['cpu_s'] / 60:.0f} CPU-min"
    return f"{last_entry['wall_s'] / 60:.0f} min on {device}"


def format_quality(quality: pd.DataFrame) -> pd.DataFrame:
    """Give the result of `tabulate_quality` readable row and column labels.

    Parameters
    ----------
    quality : DataFrame

    Returns
    -------
    table : DataFrame
    """
    labels = [
        f"{source}, run {number}" if len(quality.loc[source]) > 1 else source
        for source, number in quality.index
    ]
    return quality.rename(columns=_QUALITY_TITLES).set_axis(labels)


def estimate_quality_metrics(quality: pd.DataFrame, *, has_training_data: bool) -> dict[str, Any]:
    """Extract the entries of ``results.json`` from the result of `tabulate_quality`.

    Parameters
    ----------
    quality : DataFrame
    has_training_data : bool
        Whether the data is what the probed generator learned from. If so, Fréchet distances are
        included, as multiples of the distance between the two halves of the data.

    Returns
    -------
    metrics : dict of str to Estimate or float
    """
    periodicity = intervals.estimate_across_runs(quality.periodicity[PROBED_ROW])
    metrics: dict[str, Any] = {"frication_periodicity": periodicity}
    if has_training_data and "frechet" in quality:
        ratios = quality.frechet / quality.frechet[DATA_ROW].item()
        metrics["frechet_over_real"] = intervals.estimate_across_runs(ratios[PROBED_ROW])
        metrics["vocoder_frechet_over_real"] = ratios[VOCODER_ROW].item()
    return metrics
