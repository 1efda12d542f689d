"""The models' inputs, and the evaluations that need inputs of their own."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.audio import spectra
from speechlab.corpora import Recordings
from speechlab.defects import datasets, preprocessing, voice_features, word_alignment
from speechlab.defects.assessment import (
    AssessmentTables,
    assess_recordings,
    assess_verbatim,
)
from speechlab.defects.word_alignment import AlignedWords
from speechlab.errors import InputError
from speechlab.evaluation import audit, ratings
from speechlab.evaluation.predictions import Predictions
from speechlab.nn import whisper

# The caption of the table from `tabulate_scores`.
SCORES_CAPTION = (
    'Scores with 95% intervals. With a healthy or typical class, the AUC asks only "that class or '
    'not". Any matched columns are for speakers who are matched on the covariates.'
)

_MFCC_COUNT = 20
_MIN_ASSESSED_FRACTION = 0.9
_MIN_ALIGNED_FRACTION = 0.5


@dataclass(frozen=True)
class ModelInputs:
    """Everything that the models read from one corpus.

    Attributes
    ----------
    bandwidth_hz : float
        Highest frequency that every file can hold.
    images : ndarray of shape (n_words, 64, 64, 1)
        The CNN's input.
    recording_ids : ndarray of shape (n_words,)
        Name of each word's recording.
    mean_mfccs : DataFrame of shape (n_words, 20)
        Each word's MFCCs, averaged over its frames.
    features : DataFrame of shape (n_recordings, n_features)
        Each recording's voice features.
    alignments : dict of str to AlignedWords
        By the name of the recording. The recordings that it lacks were cut at their pauses.
    """

    bandwidth_hz: float
    images: NDArray
    recording_ids: NDArray
    mean_mfccs: pd.DataFrame
    features: pd.DataFrame
    alignments: dict[str, AlignedWords]


def assess_if_readings(recordings: Recordings) -> AssessmentTables | None:
    """Assess the recordings, if at least nine in ten are readings of their English text.

    Parameters
    ----------
    recordings : Recordings
        They are not modified, even if some are refused.

    Returns
    -------
    assessments : AssessmentTables or None
    """
    if "text" not in recordings.table:
        return None
    try:
        assessments = assess_recordings(
            replace(recordings, skipped=[]), assess_verbatim, fill_gaps=False
        )
    except InputError:  # every recording was refused
        return None
    if len(assessments.sentences) < _MIN_ASSESSED_FRACTION * len(recordings):
        return None
    return assessments


def locate_words(
    recordings: Recordings, name: str, inputs: ModelInputs
) -> tuple[NDArray, tuple[str, ...]]:
    """Find one recording's words: by forced alignment if it has one, or else at its pauses.

    Parameters
    ----------
    recordings : Recordings
    name : str
        Name of the recording.
    inputs : ModelInputs

    Returns
    -------
    spans : ndarray of shape (n_words, 2)
        Start and end of each word, in samples.
    words : tuple of str
        The aligned words. It is empty without an alignment.
    """
    if name in inputs.alignments:
        return inputs.alignments[name]
    return preprocessing.split_words(recordings.signal(name)), ()


def prepare_inputs(recordings: Recordings, *, max_words: int) -> ModelInputs:
    """Compute every model's input. Words are force-aligned if most recordings match their text.

    Parameters
    ----------
    recordings : Recordings
        A recording that holds no word moves to its ``skipped`` list.
    max_words : int
        Maximum number of words from one recording.

    Returns
    -------
    inputs : ModelInputs
    """
    bandwidth_hz = datasets.get_bandwidth_hz(recordings)
    alignments = _align_if_readings(recordings)

    def compute_images(name: str) -> NDArray:
        spans = alignments[name].spans if name in alignments else None
        return preprocessing.compute_images(
            recordings.signal(name), bandwidth_hz, spans=spans, max_count=max_words
        )

    images_by_recording = recordings.map(compute_images, "Computing spectrograms")
    word_counts = [len(images) for images in images_by_recording.values()]
    images = np.concatenate(list(images_by_recording.values()))
    return ModelInputs(
        bandwidth_hz=bandwidth_hz,
        images=images,
        recording_ids=np.repeat(list(images_by_recording), word_counts),
        mean_mfccs=_compute_mean_mfccs(images),
        features=voice_features.tabulate_features(recordings, bandwidth_hz),
        alignments=alignments,
    )


def cross_validate_whisper(evaluator: audit.Audit, encoder: str) -> dict[str, Predictions]:
    """Cross-validate a logistic regression on frozen Whisper embeddings, if `encoder` is set.

    Parameters
    ----------
    evaluator : Audit
    encoder : str
        Hub name or directory of a Whisper model, or an empty string.

    Returns
    -------
    predictions : dict of str to Predictions
        The entry "Whisper", or none. The layer is chosen in each training fold.
    """
    if not encoder:
        return {}
    embeddings = whisper.Encoder(encoder).table(evaluator.recordings)
    learner = whisper.best_layer(embeddings, seed=evaluator.seed)
    return {"Whisper": evaluator.by_person(learner, embeddings)}


def make_rating_evaluator(evaluator: audit.Audit) -> ratings.Ratings:
    """Make the cross-validation for the column ``rating``, with the settings of `evaluator`.

    Parameters
    ----------
    evaluator : Audit

    Returns
    -------
    rating_evaluator : Ratings
    """
    recordings = evaluator.recordings
    return ratings.Ratings(
        recordings.assign_labels(recordings.table.rating),
        folds=evaluator.folds,
        repeats=evaluator.repeats,
        seed=evaluator.seed,
    )


def _align_if_readings(recordings: Recordings) -> dict[str, AlignedWords]:
    """Return the alignments that succeed, or none unless most recordings have one."""
    if "text" not in recordings.table:
        return {}
    texts = recordings.table.text
    results = recordings.map(
        lambda name: word_alignment.align_words(recordings.signal(name), texts[name]), "Aligning"
    )
    alignments = {name: aligned for name, aligned in results.items() if aligned is not None}
    return alignments if len(alignments) > _MIN_ALIGNED_FRACTION * len(results) else {}


def _compute_mean_mfccs(images: NDArray) -> pd.DataFrame:
    """Return the MFCCs of each image's mean spectrum, over the frames that hold sound."""
    log_mels = images[..., 0].swapaxes(1, 2)  # (words, frames, bands)
    has_sound = log_mels.any(axis=2, keepdims=True)
    return pd.DataFrame(
        spectra.compute_cepstra(log_mels.mean(axis=1, where=has_sound), _MFCC_COUNT)
    )
