"""The notebook's data: loading, the labels and inputs of the paper's tasks, and a simulation."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.special import ndtri

from speechlab import corpora
from speechlab.audio import RATE, Signal
from speechlab.corpora import Recordings
from speechlab.cough import feature_extraction
from speechlab.cough.feature_extraction import MFCC_COUNT, NAMES
from speechlab.errors import InputError
from speechlab.evaluation import audit, inputs
from speechlab.evaluation.confounders import AuditWarning
from speechlab.phonetics.synthesis import apply_resonator

MIN_SPEAKERS_PER_CLASS = 5

_EXAMPLE_DURATION_RANGE_S = (0.25, 0.6)
_CLIPPING_LEVEL = 0.9  # of full scale, or of a cough's own peak
_MAX_NEAR_PEAK_FRACTION = 0.003  # of the samples of an unclipped cough


def load_recordings(data: str, *, seed: int, one_file_per_person: bool = False) -> Recordings:
    """Load labelled recordings, and make sure that no copy of one can cross a split.

    Parameters
    ----------
    data : str
        "demo" for `simulate_recordings`, or a corpus name, directory or table.
    seed : int
        Seed of the simulation.
    one_file_per_person : bool, default=False
        Without a speaker column, count each file as another speaker. An open corpus always does.

    Returns
    -------
    recordings : Recordings
    """
    recordings = corpora.load(
        data, demo=lambda: simulate_recordings(seed=seed), directory_columns=["label", "speaker"]
    )
    return audit.prepare(recordings, one_file_per_person=one_file_per_person or recordings.public)


def binarize_labels(recordings: Recordings, positive: str) -> Recordings:
    """Relabel recordings as "positive" or "negative", and drop those without a label.

    Parameters
    ----------
    recordings : Recordings
    positive : str
        The label to detect. If no recording has it, and there is only one label besides such as
        "healthy", that one is detected.

    Returns
    -------
    binary_recordings : Recordings
    """
    recordings = recordings.subset(recordings.table.label.notna())
    labels = recordings.table.label
    positive_label = " ".join(positive.casefold().split())
    if positive_label not in set(labels):
        other_labels = set(labels) - set(audit.NEGATIVE_LABELS)
        if len(other_labels) != 1:
            raise InputError(
                f"No recording of {recordings.name} has the label positive={positive!r}. "
                f"Set `positive` to one of: {', '.join(sorted(set(labels)))}."
            )
        (positive_label,) = other_labels
    return recordings.assign_labels(np.where(labels == positive_label, "positive", "negative"))


def select_symptoms(
    recordings: Recordings, not_inputs: list[str]
) -> tuple[pd.DataFrame, list[AuditWarning]]:
    """Select the columns of the table that the models may use as symptoms.

    Parameters
    ----------
    recordings : Recordings
    not_inputs : list of str
        Columns to exclude, besides those that the audit excludes and those that never vary.

    Returns
    -------
    symptoms : DataFrame of shape (n_recordings, n_symptoms)
    warnings : list of AuditWarning
        About the columns that the audit excluded or doubts.
    """
    columns, warnings = inputs.choose(recordings, not_inputs)
    varying_columns = columns.loc[:, columns.nunique(dropna=False) > 1]
    return varying_columns.drop(columns=list(NAMES), errors="ignore"), warnings


def build_task_inputs(features: pd.DataFrame, symptoms: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Build the inputs of the paper's tasks 1 to 3.

    Parameters
    ----------
    features : DataFrame of shape (n_samples, 44)
        Audio features, indexed by recording name.
    symptoms : DataFrame of shape (n_recordings, n_symptoms)

    Returns
    -------
    task_inputs : dict of str to DataFrame
        "cough", "symptoms" and "fused", or only "cough" if there are no symptoms.
    """
    if symptoms.empty:
        return {"cough": features}
    return {"cough": features, "symptoms": symptoms, "fused": features.join(symptoms)}


def select_multiclass(recordings: Recordings, column: str, *, folds: int) -> Recordings | None:
    """Select the classes of the paper's task 4.

    Parameters
    ----------
    recordings : Recordings
    column : str
        If there are only two labels, this yes/no column splits a third class off the negative one.
    folds : int
        A class needs a speaker for every fold, and at least 5.

    Returns
    -------
    multiclass_recordings : Recordings or None
        None if fewer than three classes have enough speakers.
    """
    table = recordings.table
    if table.label.nunique() == 2 and column in table:
        is_third_class = table.label.isin(audit.NEGATIVE_LABELS) & (table[column] == 1)
        recordings = recordings.assign_labels(table.label.mask(is_third_class, column))
    speaker_counts = recordings.table.groupby("label").speaker.transform("nunique")
    recordings = recordings.subset(speaker_counts >= max(MIN_SPEAKERS_PER_CLASS, folds))
    return recordings if recordings.table.label.nunique() > 2 else None


def split_by_channel(recordings: Recordings, *, folds: int) -> dict[str, Recordings]:
    """Return all recordings, and then each value of their `channel` column with enough speakers."""
    subsets = {"all": recordings}
    if "channel" in recordings.table:
        for channel, names in recordings.table.groupby("channel").groups.items():
            subset = recordings.subset(names)
            if audit.has_enough_speakers(subset, folds):
                subsets[f"{channel} only"] = subset
    return subsets


def select_samples(X: pd.DataFrame, recordings: Recordings) -> pd.DataFrame:
    """Select the samples that belong to a subset of the recordings.

    Parameters
    ----------
    X : DataFrame
        Samples, indexed by recording name.
    recordings : Recordings

    Returns
    -------
    X_subset : DataFrame
    """
    return X[X.index.isin(recordings.table.index)]


def add_synthetic_cue(
    X: pd.DataFrame, recordings: Recordings, *, effect_size: float, seed: int
) -> pd.DataFrame:
    """Replace the mean MFCCs with one number that separates the classes, as a positive control.

    Parameters
    ----------
    X : DataFrame
        Samples with the 44 features, indexed by recording name.
    recordings : Recordings
        With the labels "positive" and "negative".
    effect_size : float
        Distance between the classes' means, in standard deviations between speakers.
    seed : int
        Seed of each speaker's value.

    Returns
    -------
    X_with_cue : DataFrame
    """
    table = recordings.table.loc[X.index]
    speaker_indices, _ = pd.factorize(table.speaker)
    speaker_values = np.random.default_rng(seed).standard_normal(len(X))
    cue = speaker_values[speaker_indices] + effect_size * (table.label == "positive").to_numpy()
    return X.assign(**dict.fromkeys(NAMES[:MFCC_COUNT], cue))


def select_example_coughs(recordings: Recordings, *, max_count: int = 4) -> dict[str, Signal]:
    """Select one cough of each class to show.

    It is the loudest cough of the class's first recording where that cough is unclipped and 0.25
    to 0.6 s long. If there is no such recording, the first one is used.

    Parameters
    ----------
    recordings : Recordings
    max_count : int, default=4
        Maximum number of classes.

    Returns
    -------
    coughs : dict of str to ndarray of shape (n_samples,)
        By label, at 16 kHz and a normalized level.
    """
    labels = recordings.table.label
    return {
        label: _select_example_cough(recordings.subset(labels == label))
        for label in sorted(set(labels.dropna()))[:max_count]
    }


def _select_example_cough(recordings: Recordings) -> Signal:
    """Return the first suitable cough of `recordings`, or at most 1 s of the first cough."""
    min_duration_s, max_duration_s = _EXAMPLE_DURATION_RANGE_S
    unsuitable_coughs = []
    for signal in recordings.signals():
        spans = feature_extraction.find_cough_spans(signal)
        start, end = spans[np.argmax([np.linalg.norm(signal[start:end]) for start, end in spans])]
        cough = feature_extraction.normalize_level(signal)[start:end]

        magnitude = np.abs(signal[start:end])
        near_peak_fraction = np.mean(magnitude > _CLIPPING_LEVEL * magnitude.max())
        is_clipped = (
            magnitude.max() > _CLIPPING_LEVEL or near_peak_fraction > _MAX_NEAR_PEAK_FRACTION
        )
        if not is_clipped and min_duration_s <= len(cough) / RATE <= max_duration_s:
            return cough
        unsuitable_coughs.append(cough[:RATE].copy())
    return unsuitable_coughs[0]


# The simulation. Every difference between its classes is invented.


class _CoughProfile(NamedTuple):
    """Amplitudes of phases 2 and 3 relative to the burst, and of two effects within phase 2."""

    airflow: float
    closure: float
    wheeze: float
    rattle: float


_PROFILES = {
    "healthy": _CoughProfile(airflow=0.25, closure=0.25, wheeze=0.12, rattle=0.15),
    "positive": _CoughProfile(airflow=0.32, closure=0.32, wheeze=0.18, rattle=0.22),
    "asthma": _CoughProfile(airflow=0.22, closure=0.25, wheeze=0.5, rattle=0.15),
    "bronchitis": _CoughProfile(airflow=0.22, closure=0.25, wheeze=0.12, rattle=0.6),
}
_RELATIVE_CLASS_SIZES = {"healthy": 2, "positive": 2, "asthma": 1, "bronchitis": 1}

# The probability of each symptom, in the order of `_PROFILES`.
_SYMPTOM_PROBABILITIES = {
    "fever": (0.05, 0.75, 0.05, 0.25),
    "loss_of_smell": (0.02, 0.6, 0.02, 0.02),
    "breathing_difficulty": (0.05, 0.3, 0.8, 0.3),
    "sore_throat": (0.1, 0.3, 0.1, 0.7),
    "headache": (0.3, 0.3, 0.3, 0.3),
    "smoker": (0.2, 0.2, 0.2, 0.2),
}
INFORMATIVE_SYMPTOMS = ("fever", "loss_of_smell")  # these mark the simulated positives
UNINFORMATIVE_SYMPTOMS = ("headache", "smoker")  # these are alike in every simulated class

_FIRST_DATE = np.datetime64("2020-04-01")
_NEGATIVE_DAY_RANGE = (0, 160)
_POSITIVE_DAY_RANGE = (120, 240)
_TILT_PER_DAY = 0.0018  # drift of the microphone's pre-emphasis coefficient
_NEUTRAL_TILT_DAY = 120
_TILT_DEVIATION = 0.15  # between the microphones of one day
_PROFILE_LOG_DEVIATION = 0.55  # between speakers

_COUGHS_PER_RECORDING = 3
_FORMANTS_HZ = (500, 1500, 2600)
_FORMANT_BANDWIDTH_HZ = 300
_WHEEZE_HZ = 420
_RATTLE_HZ = 28
_FADE_OUT_S = 0.02
_NOISE_FLOOR = 0.001
_CLOSURE_NOISE_LEVEL = 0.2
_GLOTTAL_PULSE_HEIGHT = 9


def simulate_recordings(*, seed: int, class_size: int = 24) -> Recordings:
    """Simulate speakers with three-phase coughs, symptoms and recording dates.

    The simulation is built to show confounding, and so is no evidence of it. Positives cough
    slightly differently. They were also mostly recorded later, and the microphones get brighter
    with the date, which changes the sound more.

    Parameters
    ----------
    seed : int
    class_size : int, default=24
        Number of speakers with asthma, and with bronchitis. Twice as many are healthy, and twice
        as many are positive.

    Returns
    -------
    recordings : Recordings
        One for each speaker.
    """
    rng = np.random.default_rng(seed)
    rows: list[dict[str, object]] = []
    for class_index, (label, profile) in enumerate(_PROFILES.items()):
        day_range = _POSITIVE_DAY_RANGE if label == "positive" else _NEGATIVE_DAY_RANGE
        speaker_count = class_size * _RELATIVE_CLASS_SIZES[label]
        # Stratified sampling keeps the differences between the classes the same for every seed.
        days = rng.permutation(np.linspace(*day_range, speaker_count).astype(int))
        quantiles = (np.arange(speaker_count) + 0.5) / speaker_count
        factors = np.exp(_PROFILE_LOG_DEVIATION * ndtri(quantiles))
        amplitudes = np.column_stack([mean * rng.permutation(factors) for mean in profile])

        for day, speaker_amplitudes in zip(days, amplitudes, strict=True):
            name = f"person{len(rows) + 1:03}"
            row = {
                "name": name,
                "speaker": name,
                "label": label,
                "signal": _synthesize_recording(_CoughProfile(*speaker_amplitudes), day, rng),
                "date": str(_FIRST_DATE + day),
                "age": float(rng.integers(18, 70)),
                "sex": str(rng.choice(["female", "male"])),
            }
            for symptom, probabilities in _SYMPTOM_PROBABILITIES.items():
                row[symptom] = float(rng.random() < probabilities[class_index])
            rows.append(row)
    return Recordings.from_simulation(rows)


def _synthesize_recording(profile: _CoughProfile, day: int, rng: np.random.Generator) -> Signal:
    """Synthesize one speaker's coughs, through a microphone typical of `day`."""
    formant_scale = rng.uniform(0.85, 1.2)
    pitch_hz = rng.uniform(150, 350)

    pause = np.zeros(RATE // 5)
    parts = [pause]
    for _ in range(_COUGHS_PER_RECORDING):
        parts += [_synthesize_cough(profile, formant_scale, pitch_hz, rng), pause]

    tilt = rng.normal(_TILT_PER_DAY * (day - _NEUTRAL_TILT_DAY), _TILT_DEVIATION)
    signal = lfilter([1, -tilt], [1], np.concatenate(parts))
    signal = signal / np.abs(signal).max() + _NOISE_FLOOR * rng.standard_normal(len(signal))
    gain = rng.uniform(0.1, 0.9)
    return (gain * signal).astype(np.float32)


def _synthesize_cough(
    profile: _CoughProfile, formant_scale: float, pitch_hz: float, rng: np.random.Generator
) -> NDArray:
    """Synthesize one cough: a noise burst, noisy airflow, and a voiced closure."""
    phase_durations_s = np.array([0.05, rng.uniform(0.16, 0.26), rng.uniform(0.07, 0.09)])
    phase_lengths = (RATE * phase_durations_s).astype(int)
    time_s = np.arange(phase_lengths.sum()) / RATE
    is_airflow = np.repeat([False, True, False], phase_lengths)
    is_closure = np.repeat([False, False, True], phase_lengths)

    source = rng.standard_normal(len(time_s))
    starts_period = np.diff(np.floor(time_s * pitch_hz), prepend=0) > 0
    source[is_closure] *= _CLOSURE_NOISE_LEVEL
    source[is_closure & starts_period] += _GLOTTAL_PULSE_HEIGHT

    resonances = [
        apply_resonator(source, formant_scale * formant_hz, _FORMANT_BANDWIDTH_HZ)
        for formant_hz in _FORMANTS_HZ
    ]
    cough = np.diff(np.sum(resonances, axis=0), prepend=0)
    cough /= cough.std()
    cough += profile.wheeze * is_airflow * np.sin(2 * np.pi * formant_scale * _WHEEZE_HZ * time_s)
    cough *= 1 + profile.rattle * is_airflow * np.sin(2 * np.pi * _RATTLE_HZ * time_s)

    envelope = np.repeat([1, profile.airflow, profile.closure], phase_lengths)
    fade_out = np.minimum(1, (time_s[-1] - time_s) / _FADE_OUT_S)
    return cough * envelope * fade_out
