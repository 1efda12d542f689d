"""The statistics, controls and conditions of the paper's claims."""

from collections.abc import Mapping

import numpy as np

from speechlab.corpora import Recordings
from speechlab.defects import datasets
from speechlab.evaluation.intervals import Estimate, estimate
from speechlab.evaluation.predictions import Predictions

# With this many speakers, the 95% interval of a class's recall is at most 0.1 on either side.
MIN_SPEAKERS_FOR_RECALL_GAP = 100

# The models that serve as positive controls, named as they read in a sentence.
_CONTROL_NAMES = {
    "MFCC forest": "a forest on MFCCs",
    "voice features": "the voice features",
    "Whisper": "frozen Whisper embeddings",
}


def describe_substitute(recordings: Recordings) -> str:
    """Name what stands in for the paper's four disorders, if the data is an open corpus.

    Parameters
    ----------
    recordings : Recordings

    Returns
    -------
    str
        Empty for the user's own data.
    """
    if datasets.has_expert_ratings(recordings):
        return "three classes made from experts' ratings of children learning English"
    return f"the classes of {recordings.name}" if recordings.public else ""


def select_positive_controls(predictions: Mapping[str, Predictions]) -> dict[str, Predictions]:
    """Select the other classifiers, which have the CNN's recordings, labels and folds.

    Parameters
    ----------
    predictions : mapping of str to Predictions
        By the name of the model.

    Returns
    -------
    controls : dict of str to Predictions
        Named as they read in a sentence.
    """
    return {
        control_name: predictions[model_name]
        for model_name, control_name in _CONTROL_NAMES.items()
        if model_name in predictions
    }


def estimate_lead_over_chance(predictions: Predictions) -> Estimate:
    """Estimate by how much the balanced accuracy exceeds chance.

    Parameters
    ----------
    predictions : Predictions

    Returns
    -------
    difference : Estimate
    """
    chance = 1 / len(predictions.classes)
    return estimate(predictions.bootstrap_scores("balanced_accuracy") - chance)


def estimate_recall_gap(predictions: Predictions) -> Estimate:
    """Estimate the largest absolute difference between a class's recall and the mean recall.

    Parameters
    ----------
    predictions : Predictions

    Returns
    -------
    difference : Estimate
    """
    recalls = np.array(
        [predictions.bootstrap_scores(f"recall {label}") for label in predictions.classes]
    )
    return estimate(np.abs(recalls - recalls.mean(axis=0)).max(axis=0)).clip(0, 1)


def describe_small_class(predictions: Predictions) -> str:
    """State why the classes' recalls cannot be compared, if a class has too few speakers.

    Parameters
    ----------
    predictions : Predictions

    Returns
    -------
    str
        A clause that follows "not tested, because", or an empty string.
    """
    speaker_counts = predictions.subjects.groupby("label").speaker.nunique()
    if speaker_counts.min() >= MIN_SPEAKERS_FOR_RECALL_GAP:
        return ""
    return (
        f"our class {speaker_counts.idxmin()} has {speaker_counts.min()} speakers, and a recall "
        f"with an interval of 0.1 on either side needs {MIN_SPEAKERS_FOR_RECALL_GAP}"
    )


def format_recalls(predictions: Predictions) -> str:
    """List each class with its recall, for a sentence.

    Parameters
    ----------
    predictions : Predictions

    Returns
    -------
    str
    """
    recalls = {label: predictions.score(f"recall {label}") for label in predictions.classes}
    return ", ".join(f"{label} {recall:.0%}" for label, recall in recalls.items())
