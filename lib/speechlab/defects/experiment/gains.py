"""Paired comparisons of the classifiers with the baselines that use no audio."""

from collections.abc import Mapping

import pandas as pd

from speechlab.defects.experiment.scores import merge_disorders, select_held_out
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.predictions import Predictions

# The caption of the table from `tabulate_gains`.
GAINS_CAPTION = (
    "Paired differences from the baselines without sound, on the same folds and speakers. A gain "
    "needs an interval above zero. The baselines are duration, and the strongest for each metric."
)

_METRICS = {"balanced accuracy": "balanced_accuracy", "AUC": "auc"}
_DURATION_BASELINE = "duration"


def tabulate_gains(
    models: Mapping[str, Predictions], baselines: Mapping[str, Predictions]
) -> pd.DataFrame:
    """Compare each model without leakage with duration alone and with the strongest baseline.

    Parameters
    ----------
    models, baselines : mapping of str to Predictions
        By name, from the same audit.

    Returns
    -------
    gains : DataFrame
        Indexed by ``metric``, ``baseline`` and ``model``, with the paired ``difference`` and an
        ``outcome`` of "gain", "no gain" or "worse". The AUC is that of `tabulate_scores`.
    """
    rows = {}
    for metric_title, metric in _METRICS.items():
        references = _prepare_for_metric(baselines, metric)
        candidates = _prepare_for_metric(select_held_out(models), metric)
        strongest_name = max(references, key=lambda name: references[name].score(metric).value)
        for baseline_name, reference in references.items():
            if baseline_name not in (_DURATION_BASELINE, strongest_name):
                continue
            for model_name, candidate in candidates.items():
                difference = candidate.compute_difference(reference, metric)
                outcome = _classify_difference(difference)
                rows[metric_title, baseline_name, model_name] = (difference, outcome)
    index = pd.MultiIndex.from_tuples(rows, names=["metric", "baseline", "model"])
    return pd.DataFrame(list(rows.values()), index, ["difference", "outcome"])


def format_gains(gains: pd.DataFrame, scores: pd.DataFrame, metric: str = "AUC") -> str:
    """State each model's score and its paired difference from the strongest baseline.

    Parameters
    ----------
    gains : DataFrame
        From `tabulate_gains`.
    scores : DataFrame
        From `tabulate_scores`, with rows for the models and the baselines.
    metric : {"AUC", "balanced accuracy"}, default="AUC"

    Returns
    -------
    str
    """
    metric_scores = scores[metric]
    metric_gains = gains.xs(metric, level="metric")
    baseline_names = metric_gains.index.unique("baseline")
    baseline_name = max(baseline_names, key=lambda name: metric_scores[name].value)
    clauses = [
        f"{row.Index} {metric_scores[row.Index].value:.2f} ({row.outcome}: "
        f"{row.difference.low:+z.2f} to {row.difference.high:+z.2f})"
        for row in metric_gains.xs(baseline_name, level="baseline").itertuples()
    ]
    return (
        f"With no sound, the {metric} from {baseline_name} is {metric_scores[baseline_name]:.2f}. "
        f"Each model's {metric}, with the interval of its paired difference from that: "
        f"{', '.join(clauses)}."
    )


def _prepare_for_metric(
    predictions: Mapping[str, Predictions], metric: str
) -> dict[str, Predictions]:
    """Return `predictions`, with the disorders merged into one class if `metric` is the AUC."""
    return {
        name: merge_disorders(model) if metric == "auc" else model
        for name, model in predictions.items()
    }


def _classify_difference(difference: Estimate) -> str:
    """Return "gain" or "worse" if the interval of `difference` excludes zero, else "no gain"."""
    if difference.low > 0:
        return "gain"
    return "worse" if difference.high < 0 else "no gain"
