"""Tables of scores, the metrics in results.json, and the audit's warnings."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from speechlab.corpora import Recordings
from speechlab.defects import datasets
from speechlab.defects.assessment import (
    AssessmentTables,
)
from speechlab.evaluation import audit
from speechlab.evaluation.confounders import AuditWarning
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.predictions import Predictions

_ANSWERS_PER_CLASS = 8  # as in the paper's table 1

# The suffixes of the metrics' names in results.json, by row and column of `tabulate_scores`.
_MODEL_SUFFIXES = {
    "voice features": "",
    "CNN": "_cnn",
    "all covariates": "_covariates",
    "duration": "_duration",
    "Whisper": "_whisper",
}
_COLUMN_SUFFIXES = {"AUC": "_auc", "matched AUC": "_matched_auc"}


def tabulate_scores(
    evaluator: audit.Audit, predictions: Mapping[str, Predictions], match_on: Sequence[str]
) -> pd.DataFrame:
    """Tabulate the balanced accuracy and the AUC, before and after matching on covariates.

    Parameters
    ----------
    evaluator : Audit
    predictions : mapping of str to Predictions
        By the name of the model.
    match_on : sequence of str
        Columns to match the classes on. A standard covariate that the data lacks is ignored.

    Returns
    -------
    scores : DataFrame of Estimate
        A row for each model.
    """
    match_columns = audit.filter_match_columns(evaluator.recordings, match_on)
    rows = {}
    for model_name, model_predictions in predictions.items():
        detection = merge_disorders(model_predictions)
        row: dict[str, object] = {
            "balanced accuracy": model_predictions.score("balanced_accuracy"),
            "AUC": detection.score("auc"),
        }
        if not detection.has_speaker_leakage and (
            matched := evaluator.matched(detection, match_columns)
        ):
            row["matched AUC"] = matched.score("auc")
            row["matched"] = str(len(matched.subjects))
        rows[model_name] = row
    return pd.DataFrame(rows).T


def select_held_out(predictions: Mapping[str, Predictions]) -> dict[str, Predictions]:
    """Keep the predictions that were made for held-out speakers, and drop those with leakage.

    Parameters
    ----------
    predictions : mapping of str to Predictions
        By the name of the model.

    Returns
    -------
    predictions : dict of str to Predictions
    """
    return {name: model for name, model in predictions.items() if not model.has_speaker_leakage}


def get_data_key(recordings: Recordings, private_key: str = "data") -> str:
    """Return the prefix of metric and table names, which must not reveal a user's file name.

    Parameters
    ----------
    recordings : Recordings
    private_key : str, default="data"
        The prefix for data that is not public.

    Returns
    -------
    str
    """
    return recordings.name if recordings.public else private_key


def collect_metrics(data_key: str, scores: pd.DataFrame) -> dict[str, Estimate]:
    """Name the AUCs of a score table for results.json, as in ``svd_cnn_matched_auc``.

    Parameters
    ----------
    data_key : str
        From `get_data_key`.
    scores : DataFrame
        From `tabulate_scores`.

    Returns
    -------
    metrics : dict of str to Estimate
    """
    metrics = {}
    for (model_name, column), score in scores.stack().items():
        is_reported = model_name in _MODEL_SUFFIXES and column in _COLUMN_SUFFIXES
        if is_reported and isinstance(score, Estimate):
            metrics[data_key + _MODEL_SUFFIXES[model_name] + _COLUMN_SUFFIXES[column]] = score
    return metrics


def collect_warnings(
    evaluator: audit.Audit, predictions: Predictions, metric: str = "auc", *, title: str = ""
) -> list[AuditWarning]:
    """Run the audit on one model's predictions, and add what is known about the corpus.

    Parameters
    ----------
    evaluator : Audit
    predictions : Predictions
    metric : str, default="auc"
        The score that each warning reports before and after matching.
    title : str, optional
        Prefix of each warning, for data other than the main one.

    Returns
    -------
    warnings : list of AuditWarning
    """
    warnings = evaluator.warnings(predictions, metric)
    if datasets.has_expert_ratings(evaluator.recordings):
        warnings.insert(0, AuditWarning("stand-in", datasets.LEARNER_NOTE))
    if title:
        return [AuditWarning(warning.kind, f"{title}: {warning.text}") for warning in warnings]
    return warnings


def tabulate_answers(predictions: Predictions) -> pd.DataFrame:
    """Make the paper's table 1: the answer and its probability for eight speakers of each class.

    Parameters
    ----------
    predictions : Predictions
        Only the first repeat is used.

    Returns
    -------
    answers : DataFrame
        With the columns ``true class``, ``answer`` and ``probability``.
    """
    probabilities = pd.DataFrame(predictions.probabilities[0], columns=predictions.classes)
    answers = pd.DataFrame(
        {
            "true class": predictions.subjects.label.to_numpy(),
            "answer": probabilities.idxmax(axis=1),
            "probability": probabilities.max(axis=1),
        }
    )
    answers = answers.groupby("true class").head(_ANSWERS_PER_CLASS)
    return answers.sort_values("true class", kind="stable", ignore_index=True)


def tabulate_recalls(predictions: Predictions) -> pd.DataFrame:
    """Make the paper's table 2: how many speakers of each class were recognized.

    Parameters
    ----------
    predictions : Predictions

    Returns
    -------
    recalls : DataFrame
        One row per class, with the columns ``speakers``, ``recognised`` and ``rate``.
    """
    confusion = predictions.compute_confusion_matrix()
    columns = {
        "speakers": confusion.sum(axis=1).round().astype(int).to_numpy(),
        "recognised": np.diag(confusion),
        "rate": [predictions.score(f"recall {label}") for label in predictions.classes],
    }
    return pd.DataFrame(columns, index=predictions.classes)


def merge_disorders(predictions: Predictions) -> Predictions:
    """Merge all disorders into one class, if there are several beside a healthy or typical one."""
    first_label = predictions.classes[0]
    if len(predictions.classes) > 2 and first_label in audit.NEGATIVE_LABELS:
        return predictions.binarize(first_label, "disordered")
    return predictions


def select_unseen_by_assessor(recordings: Recordings, assessments: AssessmentTables) -> Recordings:
    """Select the assessed recordings, without speechocean's training speakers."""
    assessed = recordings.subset(assessments.sentences.index)
    return assessed.select_held_out() if datasets.has_expert_ratings(recordings) else assessed
