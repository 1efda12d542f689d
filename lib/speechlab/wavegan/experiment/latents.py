"""Statistics and controls for the interventions inside the latents' training range."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from speechlab.evaluation import intervals
from speechlab.evaluation.intervals import Estimate
from speechlab.wavegan.experiment.vot import stack_column
from speechlab.wavegan.probing import TOP_LATENT_COUNT, LatentProbe

STEERING_ROW = "steering"
STV_SHARE_COLUMN = "share of #sTV"
STEERING_GAIN_COLUMN = "gain from steering"


def estimate_rate(outcomes: ArrayLike) -> Estimate:
    """Estimate the share of trials with an outcome, such as an [s].

    Parameters
    ----------
    outcomes : array-like of bool, of shape (n_trials,) or (n_runs, n_trials)

    Returns
    -------
    rate : Estimate
    """
    return intervals.proportion(outcomes)


def estimate_paired_gain(outcomes: ArrayLike, baseline_outcomes: ArrayLike) -> Estimate:
    """Estimate the difference between two interventions' rates on the same starting points.

    Parameters
    ----------
    outcomes, baseline_outcomes : array-like of bool, of shape (n_runs, n_trials)

    Returns
    -------
    gain : Estimate
    """
    differences = np.asarray(outcomes, float) - np.asarray(baseline_outcomes, float)
    return intervals.mean(differences, np.arange(differences.shape[1]))


def compare_well_formed(
    steered_tables: Sequence[pd.DataFrame], baselines: Mapping[str, Sequence[pd.DataFrame]]
) -> pd.DataFrame:
    """Compare steering with other interventions, on the share of outputs that are #sTV.

    Parameters
    ----------
    steered_tables : sequence of DataFrame
        Results of `measure` for the steered outputs.
    baselines : mapping of str to sequence of DataFrame
        The same for each other intervention, from the same starting points.

    Returns
    -------
    comparison : DataFrame of Estimate
        The row "steering" and one for each baseline, with the columns "share of #sTV" and
        "gain from steering".
    """
    is_steered_stv = stack_column(steered_tables, "shape") == "#sTV"
    rows = {STEERING_ROW: {STV_SHARE_COLUMN: intervals.proportion(is_steered_stv)}}
    for name, tables in baselines.items():
        is_stv = stack_column(tables, "shape") == "#sTV"
        rows[name] = {
            STV_SHARE_COLUMN: intervals.proportion(is_stv),
            STEERING_GAIN_COLUMN: estimate_paired_gain(is_steered_stv, is_stv),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def push_random_latents(probe: LatentProbe, starts: NDArray, *, seed: int) -> NDArray:
    """Set seven random latents of each start in their direction of [s], as a negative control.

    Parameters
    ----------
    probe : LatentProbe
    starts : ndarray of shape (n_trials, n_latents)
    seed : int

    Returns
    -------
    pushed : ndarray of shape (n_trials, n_latents)
    """
    index_sets = np.random.default_rng(seed).random(starts.shape).argsort()[:, :TOP_LATENT_COUNT]
    pairs = zip(starts, index_sets, strict=True)
    return np.array([probe.push_latents(start, indices) for start, indices in pairs])
