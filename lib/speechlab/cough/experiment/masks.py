"""A deletion test of whether TabNet's masks point at the symptom that drives a prediction."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.evaluation import cross_validation, intervals
from speechlab.evaluation.audit import Audit
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.learners import Predictor
from speechlab.progress import show_progress

_INDEX_NAMES = ["run", "speaker", "label"]
_MAX_CATEGORY_COUNT = 8


def run_deletion_test(
    audit: Audit,
    learner: Callable[..., Any],
    X: pd.DataFrame,
    symptom_names: Sequence[str],
    *,
    run_count: int,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Measure each held-out speaker's masks, and the effect of deleting each of their symptoms.

    A deleted number is replaced with its training mean. For deleted text, the prediction is
    averaged over the training categories, weighted by their frequencies.

    Parameters
    ----------
    audit : Audit
    learner : FusionLearner
    X : DataFrame
        Samples with the learner's columns, indexed by recording name.
    symptom_names : sequence of str
        The columns that the masks cover.
    run_count : int
        Number of trainings. Their held-out folds are those of `Audit.by_person`, in order.

    Returns
    -------
    masks : DataFrame of shape (n_held_out_subjects, n_symptoms)
        Each symptom's share of the masks, indexed by run, speaker and label.
    changes : DataFrame of the same shape
        The absolute change in the speaker's probability when the symptom is deleted.
    """
    y, groups = audit.get_targets(X.index)
    masks = {}
    changes = {}
    for run_index, is_test in _split_runs(audit, X, run_count):
        network = learner(X[~is_test], y[~is_test], groups[~is_test])
        X_test = X[is_test]
        masks[run_index] = _average_by_subject(audit, network.explain(X_test))

        probabilities = network(X_test)[:, 1]
        differences = {
            name: _predict_without_column(network, X_test, X[name][~is_test]) - probabilities
            for name in symptom_names
        }
        table = pd.DataFrame(differences, X_test.index)
        changes[run_index] = _average_by_subject(audit, table).abs()
    return pd.concat(masks, names=_INDEX_NAMES), pd.concat(changes, names=_INDEX_NAMES)


def explain_with_shuffled_labels(
    audit: Audit, learner: Callable[..., Any], X: pd.DataFrame, *, run_count: int
) -> pd.DataFrame:
    """Compute the masks of networks that were trained on shuffled labels, as a negative control.

    Parameters
    ----------
    audit, learner, X, run_count
        As in `run_deletion_test`.

    Returns
    -------
    masks : DataFrame
        For the same runs and speakers as those of `run_deletion_test`.
    """
    y, groups = audit.get_targets(X.index)
    rng = np.random.default_rng(audit.seed)
    masks = {}
    for run_index, is_test in _split_runs(audit, X, run_count):
        speaker_labels = pd.Series(y[~is_test]).groupby(groups[~is_test]).first()
        shuffled_labels = pd.Series(rng.permutation(speaker_labels), speaker_labels.index)
        shuffled_y = shuffled_labels[groups[~is_test]].to_numpy()
        network = learner(X[~is_test], shuffled_y, groups[~is_test])
        masks[run_index] = _average_by_subject(audit, network.explain(X[is_test]))
    return pd.concat(masks, names=_INDEX_NAMES)


def estimate_deletion_ratio(masks: pd.DataFrame, changes: pd.DataFrame) -> Estimate:
    """Divide the mean effect of deleting each speaker's top symptom by that of a random symptom.

    Parameters
    ----------
    masks : DataFrame
        A score for each symptom, with the index and the columns of `changes`.
    changes : DataFrame
        From `run_deletion_test`.

    Returns
    -------
    ratio : Estimate
        1 if the masks are no better than chance. The interval covers the speakers and the runs.
    """
    top_indices = masks[changes.columns].to_numpy().argmax(axis=1)
    effects = pd.DataFrame(
        {
            "top": changes.to_numpy()[np.arange(len(changes)), top_indices],
            "random": changes.mean(axis=1),  # The exact expectation, so nothing is drawn.
        }
    ).unstack("run")
    weights = intervals.resample(effects.index.get_level_values("speaker"))
    top_means = intervals.compute_weighted_mean(effects["top"].T, weights)
    random_means = intervals.compute_weighted_mean(effects["random"].T, weights)
    return intervals.estimate(top_means / random_means)


def swap_masks(masks: pd.DataFrame, *, seed: int) -> pd.DataFrame:
    """Give each speaker the masks of a random speaker of the same run.

    Parameters
    ----------
    masks : DataFrame
        From `run_deletion_test`.
    seed : int

    Returns
    -------
    swapped_masks : DataFrame
    """
    return masks.groupby("run").sample(frac=1, random_state=seed).set_axis(masks.index)


def _split_runs(audit: Audit, X: pd.DataFrame, run_count: int) -> Iterator[tuple[int, NDArray]]:
    """Yield each run's index and its held-out samples, as a mask over the rows of `X`."""
    table = audit.table
    for run_index in show_progress(range(run_count), "Checking the masks"):
        repeat, fold_index = divmod(run_index, audit.folds)
        fold_indices = cross_validation.assign_group_folds(
            table.label, table.speaker, n_splits=audit.folds, random_state=audit.seed + repeat
        )
        yield run_index, X.index.isin(table.index[fold_indices == fold_index])


def _predict_without_column(
    predictor: Predictor, X: pd.DataFrame, training_values: pd.Series
) -> NDArray:
    """Predict the positive class's probability (n_samples,) without one column's information."""
    name = training_values.name
    if pd.api.types.is_numeric_dtype(training_values):
        return predictor(X.assign(**{name: training_values.mean()}))[:, 1]
    # A blank would be a category that the network never saw, and so have an arbitrary effect.
    counts = training_values.value_counts(dropna=False).head(_MAX_CATEGORY_COUNT)
    probabilities = [predictor(X.assign(**{name: value}))[:, 1] for value in counts.index]
    return np.average(probabilities, axis=0, weights=counts)


def _average_by_subject(audit: Audit, samples: pd.DataFrame) -> pd.DataFrame:
    """Average over each recording's samples, and then over each subject's recordings."""
    recording_means = samples.groupby(level=0).mean()
    table = audit.table.loc[recording_means.index]
    return recording_means.groupby([table.speaker, table.label]).mean()
