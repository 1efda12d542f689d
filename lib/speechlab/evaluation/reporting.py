"""Tables of scores, predictions and measures, in the form that a paper reports them."""

from collections.abc import Mapping, Sequence

import pandas as pd

from speechlab.corpora import Recordings
from speechlab.evaluation import intervals
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.predictions import Predictions
from speechlab.evaluation.ratings import RatingPredictions

SCORE_COLUMNS = ("cohort", "input", "model", "metric", "value", "low", "high")
_CLASS_METRICS = {"AUC": "auc", "sensitivity": "sensitivity", "specificity": "specificity"}


def tabulate_scores(
    cohorts: Mapping[str, Mapping[tuple[str, str], Predictions | RatingPredictions]],
    metrics: Sequence[str] = ("auc",),
) -> pd.DataFrame:
    """Score several models' predictions into one tidy table.

    Parameters
    ----------
    cohorts : mapping
        For each cohort, such as "everyone" or "matched", predictions keyed by (input, model).
    metrics : sequence of str, default=("auc",)
        Metrics of `Predictions.score` or `RatingPredictions.score`.

    Returns
    -------
    scores : DataFrame
        A row per score, with the columns ``cohort``, ``input``, ``model``, ``metric``, ``value``,
        and the bounds ``low`` and ``high`` of the 95% interval.
    """
    rows = []
    for cohort, predictions_by_key in cohorts.items():
        for (input_name, model), predictions in predictions_by_key.items():
            for metric in metrics:
                score = predictions.score(metric)
                rows.append((cohort, input_name, model, metric, score.value, score.low, score.high))
    return pd.DataFrame(rows, columns=SCORE_COLUMNS)


def pivot_scores(
    scores: pd.DataFrame, *, index: Sequence[str] = ("input", "model"), columns: str = "metric"
) -> pd.DataFrame:
    """Reshape a tidy table of scores for display, keeping its order.

    Parameters
    ----------
    scores : DataFrame
        From `tabulate_scores`, with at most one row for each combination of `index` and `columns`.
    index : sequence of str, default=("input", "model")
        The columns whose values, joined by commas, name the rows.
    columns : str, default="metric"
        The column whose values name the columns.

    Returns
    -------
    table : DataFrame of Estimate
        NaN where `scores` has no row.
    """
    cells = pd.DataFrame(
        {
            "row": [", ".join(key) for key in scores[list(index)].itertuples(index=False)],
            "column": scores[columns].tolist(),
            "estimate": list(map(Estimate, scores.value, scores.low, scores.high)),
        }
    )
    table = cells.pivot(index="row", columns="column", values="estimate")
    table = table.reindex(index=cells.row.unique(), columns=cells.column.unique())
    return table.rename_axis(index=None, columns=None)


def tabulate_class_scores(models: Mapping[str, Predictions]) -> pd.DataFrame:
    """Tabulate each model's AUC, sensitivity and specificity, with 95% intervals.

    The predicted class is the most probable one under equal priors; no threshold is tuned.

    Parameters
    ----------
    models : mapping of str to Predictions
        Each model's out-of-fold predictions.

    Returns
    -------
    table : DataFrame of Estimate
        A row per model. Beyond two classes, a row per model and class, against the other classes.
    """
    rows = {}
    for model, predictions in models.items():
        if len(predictions.classes) == 2:
            labels_by_row = {model: predictions.classes[1]}
        else:
            labels_by_row = {f"{model}, {label}": label for label in predictions.classes}
        for row, label in labels_by_row.items():
            rows[row] = {
                title: predictions.score(metric, label=label)
                for title, metric in _CLASS_METRICS.items()
            }
    return pd.DataFrame.from_dict(rows, orient="index")


def tabulate_predictions(models: Mapping[str, Predictions]) -> pd.DataFrame:
    """Tabulate each speaker's held-out prediction. The table names speakers, so it is private.

    Parameters
    ----------
    models : mapping of str to Predictions
        Each model's out-of-fold predictions. Those with speaker leakage are omitted.

    Returns
    -------
    table : DataFrame
        Indexed by speaker, with a row for each of their labels. The columns are ``label``, and
        for each model ``MODEL prediction`` and ``MODEL p(CLASS)``, averaged over the repeats.
    """
    tables = []
    for model, predictions in models.items():
        if predictions.has_speaker_leakage:
            continue
        index = pd.MultiIndex.from_frame(predictions.subjects[["speaker", "label"]])
        probabilities = pd.DataFrame(
            predictions.probabilities.mean(axis=0), index, predictions.classes
        )
        columns = {f"{model} prediction": probabilities.idxmax(axis=1)}
        for label in predictions.classes:
            columns[f"{model} p({label})"] = probabilities[label]
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, axis=1).reset_index("label")


def summarize_measures(measures: pd.DataFrame, recordings: Recordings) -> pd.DataFrame:
    """Estimate the mean of each measure in each class, counting each speaker once.

    Parameters
    ----------
    measures : DataFrame of shape (n_recordings, n_measures)
        Numeric measures such as jitter, indexed by recording name. NaN is ignored.
    recordings : Recordings
        Gives the speaker and the label of each recording.

    Returns
    -------
    table : DataFrame of shape (n_classes, 1 + n_measures)
        The number of ``speakers``, and an Estimate of each measure's mean over speakers.
    """
    table = recordings.table
    speaker_means = measures.groupby([table.label, table.speaker]).mean()
    rows = {}
    for label, class_means in speaker_means.groupby(level="label"):
        speaker_ids = class_means.index.get_level_values("speaker")
        means = {name: intervals.mean(values, speaker_ids) for name, values in class_means.items()}
        rows[label] = {"speakers": len(class_means), **means}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("label")
