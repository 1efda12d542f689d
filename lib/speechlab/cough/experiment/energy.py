"""The energy of a cough over time and frequency, and the levels of its phases."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab import audio
from speechlab.audio import RATE, Signal
from speechlab.corpora import Recordings
from speechlab.cough import feature_extraction
from speechlab.evaluation.audit import Audit
from speechlab.evaluation.confounders import adjustment
from speechlab.evaluation.intervals import Estimate
from speechlab.progress import show_progress

_TIME_BIN_COUNT = 20
_FREQUENCY_BIN_COUNT = 32
_MIN_COUGH_LENGTH = 3 * feature_extraction.BURST_LENGTH
_MAX_COUGH_LENGTH = RATE


class PhaseLevels(NamedTuple):
    """One phase's level for each subject who has that phase.

    Attributes
    ----------
    levels_db : ndarray of shape (n_subjects,)
        Relative to phase 1.
    is_positive : ndarray of bool, shape (n_subjects,)
    speaker_ids : ndarray of shape (n_subjects,)
    covariates : DataFrame of shape (n_subjects, n_covariates)
    """

    levels_db: NDArray
    is_positive: NDArray
    speaker_ids: NDArray
    covariates: pd.DataFrame


def compute_energy_profiles(recordings: Recordings) -> pd.DataFrame:
    """Measure the energy of each recording's coughs by phase, time and frequency.

    Parameters
    ----------
    recordings : Recordings

    Returns
    -------
    profiles : DataFrame of shape (n_recordings, 54)
        In dB, averaged over the coughs of 0.15 to 1 s, or NaN if there is none. The columns under
        "phase" are phases 2 and 3, relative to phase 1, in the coughs that have them. Those under
        "time" (in percent of the cough) and "frequency" (in kHz) are relative to the cough's mean
        power.
    """
    time_centers = _get_bin_centers(100, _TIME_BIN_COUNT)
    frequency_centers = _get_bin_centers(RATE / 2 / 1000, _FREQUENCY_BIN_COUNT)
    columns = pd.MultiIndex.from_tuples(
        [
            *(("phase", number) for number in (2, 3)),
            *(("time", percent) for percent in time_centers),
            *(("frequency", frequency_khz) for frequency_khz in frequency_centers),
        ]
    )
    rows = []
    for signal in show_progress(recordings.signals(), "Energy", total=len(recordings)):
        profiles = [
            _compute_energy_profile(cough)
            for cough in feature_extraction.split_coughs(signal)
            if _MIN_COUGH_LENGTH <= len(cough) <= _MAX_COUGH_LENGTH
        ]
        profile_matrix = np.ma.masked_invalid(np.reshape(profiles, (-1, len(columns))))
        rows.append((profile_matrix.sum(axis=0) / profile_matrix.count(axis=0)).filled(np.nan))
    return pd.DataFrame(rows, recordings.table.index, columns)


def average_phase_levels(
    profiles: pd.DataFrame, audit: Audit, covariate_names: Sequence[str], *, phase: int
) -> PhaseLevels:
    """Average the level of one phase for each subject.

    Parameters
    ----------
    profiles : DataFrame
        From `compute_energy_profiles`.
    audit : Audit
        With the labels "positive" and "negative".
    covariate_names : sequence of str
        The variables to adjust for, as in `Audit.matched`.
    phase : {2, 3}

    Returns
    -------
    levels : PhaseLevels
    """
    levels_db = profiles["phase"][phase].groupby([audit.table.speaker, audit.table.label]).mean()
    has_phase = levels_db.notna().to_numpy()
    subjects = audit.subjects[has_phase]
    return PhaseLevels(
        levels_db.to_numpy()[has_phase],
        is_positive=(subjects.label == "positive").to_numpy(),
        speaker_ids=subjects.speaker.to_numpy(),
        covariates=audit.get_subject_variables(subjects, covariate_names),
    )


def compare_phase_levels(levels: PhaseLevels) -> Estimate:
    """Estimate how much louder a phase is in positives than in negatives with equal covariates.

    Parameters
    ----------
    levels : PhaseLevels

    Returns
    -------
    difference : Estimate
        In dB.
    """
    return adjustment.estimate_adjusted_difference(*levels)


def shuffle_phase_levels(levels: PhaseLevels, *, seed: int, added_db: float = 0) -> PhaseLevels:
    """Shuffle the levels among the subjects, as a control.

    Parameters
    ----------
    levels : PhaseLevels
    seed : int
    added_db : float, default=0
        A synthetic effect, which is then added to the levels of the positives.

    Returns
    -------
    shuffled_levels : PhaseLevels
    """
    shuffled_db = np.random.default_rng(seed).permutation(levels.levels_db)
    return levels._replace(levels_db=shuffled_db + added_db * levels.is_positive)


def _get_bin_centers(upper_limit: float, bin_count: int) -> NDArray:
    """Return the centers of equal bins from 0 to `upper_limit`."""
    return (np.arange(bin_count) + 0.5) * upper_limit / bin_count


def _compute_energy_profile(cough: Signal) -> NDArray:
    """Compute one cough's row of `compute_energy_profiles`."""
    phases = feature_extraction.split_phases(cough)
    phase_powers = np.array([phase.var() if len(phase) else np.nan for phase in phases])
    burst_db, *later_phases_db = audio.power_to_db(phase_powers)

    bin_length = len(cough) // _TIME_BIN_COUNT
    power_by_time = cough[: bin_length * _TIME_BIN_COUNT].reshape(_TIME_BIN_COUNT, -1).var(axis=1)
    spectrum_without_dc = np.abs(np.fft.rfft(cough, RATE)[1:]) ** 2
    power_by_frequency = spectrum_without_dc.reshape(_FREQUENCY_BIN_COUNT, -1).mean(axis=1)
    return np.concatenate(
        [
            np.array(later_phases_db) - burst_db,
            audio.power_to_db(power_by_time / power_by_time.mean()),
            audio.power_to_db(power_by_frequency / power_by_frequency.mean()),
        ]
    )
