"""Pushing one latent far outside its training range, and the controls for that."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from speechlab.evaluation import intervals
from speechlab.evaluation.intervals import Estimate
from speechlab.wavegan import measurement
from speechlab.wavegan.experiment.quality import compute_log_mel
from speechlab.wavegan.experiment.vot import stack_column
from speechlab.wavegan.generator import Generator
from speechlab.wavegan.probing import LatentProbe

_TRIALS_PER_SELECTION_POINT = 8


class Push(NamedTuple):
    """The outputs with each generator's best latent at one magnitude.

    Attributes
    ----------
    clips : ndarray of shape (n_trials, n_samples)
        The first generator's outputs.
    tables : list of DataFrame
        The result of `measure` for each generator.
    diversity : float
        The mean distance between the log-mel spectrograms of two trials, over that of the same
        trials without the push. It is 0 if the outputs are copies of each other.
    """

    clips: NDArray
    tables: list[pd.DataFrame]
    diversity: float

    @property
    def s_rate(self) -> Estimate:
        """The share of outputs with [s]."""
        return intervals.proportion(stack_column(self.tables, "has_s"))

    @property
    def stv_rate(self) -> Estimate:
        """The share of outputs that are a well-formed #sTV."""
        return intervals.proportion(stack_column(self.tables, "shape") == "#sTV")


def normalizes_latents(generator: Generator) -> bool:
    """Return whether a generator scales its latents to one length.

    Parameters
    ----------
    generator : Generator

    Returns
    -------
    is_normalized : bool
    """
    return any(type(layer).__name__ == "UnitNormalization" for layer in generator.network.layers)


def push_best_latents(
    probes: Sequence[LatentProbe], latents: NDArray, starts: NDArray, magnitudes: Sequence[float]
) -> dict[float, Push]:
    """Select each generator's best top latent, and push it to each magnitude in new outputs.

    Parameters
    ----------
    probes : sequence of LatentProbe
    latents : ndarray of shape (n_outputs, n_latents)
        The first of these select the latent that gives [s] most often.
    starts : ndarray of shape (n_trials, n_latents)
        The points that it is tested on.
    magnitudes : sequence of float

    Returns
    -------
    pushes : dict of float to Push
        By magnitude.
    """
    selection_points = latents[: len(starts) // _TRIALS_PER_SELECTION_POINT + 1]
    best_latents = [_select_best_latent(probe, selection_points, magnitudes) for probe in probes]
    original_distances = [_compute_mean_distance(probe.generator(starts)) for probe in probes]

    pushes = {}
    for magnitude in magnitudes:
        outputs = [
            probe.generator(probe.push_latents(starts, latent, magnitude))
            for probe, latent in zip(probes, best_latents, strict=True)
        ]
        distances = [_compute_mean_distance(clips) for clips in outputs]
        diversity = float(np.mean(np.divide(distances, original_distances)))
        tables = [measurement.measure(clips) for clips in outputs]
        pushes[magnitude] = Push(outputs[0], tables, diversity)
    return pushes


def _select_best_latent(probe: LatentProbe, points: NDArray, magnitudes: Sequence[float]) -> int:
    """Return the top latent that gives [s] most often, over all `points` and `magnitudes`."""
    pushed = [
        probe.push_latents(points, latent, magnitude)
        for latent in probe.top_latents
        for magnitude in magnitudes
    ]
    has_s = probe.detect_s(np.vstack(pushed)).reshape(len(probe.top_latents), -1)
    return int(probe.top_latents[has_s.mean(axis=1).argmax()])


def _compute_mean_distance(clips: NDArray) -> float:
    """Return the mean Euclidean distance between two log-mel spectrograms, or NaN for one clip."""
    return float(pdist(compute_log_mel(clips)).mean()) if len(clips) > 1 else np.nan


def tabulate_pushes(pushes: Mapping[str, Mapping[float, Push]]) -> pd.DataFrame:
    """Tabulate what the push does to each kind of generator.

    Parameters
    ----------
    pushes : mapping of str to mapping of float to Push
        Results of `push_best_latents`, by the generator's name.

    Returns
    -------
    table : DataFrame with one row for each generator and magnitude
    """
    rows = {
        f"{name}, at {magnitude:g}": {
            "share with [s]": push.s_rate,
            "share of #sTV": push.stv_rate,
            "diversity": push.diversity,
        }
        for name, generator_pushes in pushes.items()
        for magnitude, push in generator_pushes.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def estimate_weakest_latent_rate(
    probes: Sequence[LatentProbe], starts: NDArray, magnitude: float
) -> Estimate:
    """Estimate the share with [s] when the latent with the smallest slope is pushed.

    Parameters
    ----------
    probes : sequence of LatentProbe
    starts : ndarray of shape (n_trials, n_latents)
    magnitude : float

    Returns
    -------
    rate : Estimate
    """
    has_s = []
    for probe in probes:
        weakest_latent = np.abs(probe.slopes).argmin()
        has_s.append(probe.detect_s(probe.push_latents(starts, weakest_latent, magnitude)))
    return intervals.proportion(has_s)


def estimate_direction_rate(
    probes: Sequence[LatentProbe], starts: NDArray, distance: float
) -> Estimate:
    """Estimate the share with [s] after moving along the regression's direction.

    Parameters
    ----------
    probes : sequence of LatentProbe
    starts : ndarray of shape (n_trials, n_latents)
    distance : float

    Returns
    -------
    rate : Estimate
    """
    has_s = [probe.detect_s(starts + distance * probe.direction) for probe in probes]
    return intervals.proportion(has_s)
