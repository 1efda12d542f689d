"""Cohorts: the predictions for one group of speakers, keyed by (input, model)."""

from collections.abc import Mapping, Sequence

import pandas as pd

from speechlab.cough.embeddings import COUGHS_ALONE
from speechlab.evaluation.audit import Audit
from speechlab.evaluation.confounders import convert_dates_to_days
from speechlab.evaluation.intervals import MIN_GROUP_COUNT, Estimate
from speechlab.evaluation.predictions import Predictions

Cohort = dict[tuple[str, str], Predictions]

CONDITIONS = "conditions and pauses"
SYMPTOMS_AND_CONDITIONS = "symptoms and conditions"
ALL_INPUTS = "all inputs"
OUR_MODEL = ("cough", "ours")

_SIMPLE_MODELS = ((CONDITIONS, "baseline"), ("cough", "logistic"))
# The paired differences that `compute_gains` reports, by the stem of their names in results.json.
_GAINS = {
    "conditions": (OUR_MODEL, (CONDITIONS, "baseline")),
    "coughs_alone": ((COUGHS_ALONE, "part"), (CONDITIONS, "baseline")),
    "network": (OUR_MODEL, ("cough", "network")),
    "fusion": (("fused", "ours"), ("symptoms", "baseline")),
    "all_inputs": ((ALL_INPUTS, "ours"), (SYMPTOMS_AND_CONDITIONS, "baseline")),
}


def build_cohort(**models: Mapping[str, Predictions]) -> Cohort:
    """Collect several models' predictions under the keys (input, model).

    Parameters
    ----------
    **models : mapping of str to Predictions
        Each model's predictions, by input.

    Returns
    -------
    cohort : dict
    """
    return {
        (input_name, model): predictions
        for model, predictions_by_input in models.items()
        for input_name, predictions in predictions_by_input.items()
    }


def select_cohorts(
    audit: Audit,
    everyone: Cohort,
    match_columns: Sequence[str],
    *,
    start_date: str,
    matched_models: Cohort | None = None,
) -> dict[str, Cohort]:
    """Select the groups of speakers in which every model is scored. Nothing is refitted.

    Parameters
    ----------
    audit : Audit
    everyone : dict
        From `build_cohort`.
    match_columns : sequence of str
        Columns in which matched classes must be alike.
    start_date : str
        The first day of the later period, as YYYY-MM-DD.
    matched_models : dict, optional
        Predictions for everyone, which replace those of the same keys in the matched cohorts.

    Returns
    -------
    cohorts : dict of str to dict
        "everyone", "matched", "later period" and "later period, matched". A cohort is empty if it
        has too few speakers, and so is a later period that has everyone.
    """
    to_match = everyone | (matched_models or {})
    return {
        "everyone": everyone,
        "matched": _match_cohort(audit, to_match, match_columns),
        "later period": _select_period(everyone, start_date),
        "later period, matched": _match_cohort(
            audit, _select_period(to_match, start_date), match_columns
        ),
    }


def compute_fusion_gain(
    predictions: Mapping[str, Predictions], *, over: str, among: Predictions
) -> Estimate:
    """Compute how much higher the fused model's AUC is than that of one input alone.

    Parameters
    ----------
    predictions : mapping of str to Predictions
        For "fused" and for `over`.
    over : {"symptoms", "cough"}
    among : Predictions
        Only its speakers are scored.

    Returns
    -------
    gain : Estimate
    """
    is_scored = predictions["fused"].subjects.speaker.isin(among.subjects.speaker)
    fused = predictions["fused"].subset(is_scored)
    return fused.compute_difference(predictions[over].subset(is_scored), "auc")


def find_strongest_baseline(cohort: Cohort) -> tuple[str, str]:
    """Find the simple model without symptoms that has the highest AUC in a cohort.

    Parameters
    ----------
    cohort : dict

    Returns
    -------
    key : tuple of str
        A covariate, the recording conditions, or logistic regression on the paper's features.
    """
    aucs = {
        (input_name, model): predictions.score("auc").value
        for (input_name, model), predictions in cohort.items()
        if model == "alone" or (input_name, model) in _SIMPLE_MODELS
    }
    return max(aucs, key=aucs.__getitem__)


def compute_gains(cohort: Cohort, baseline_key: tuple[str, str]) -> dict[str, Estimate]:
    """Compute the paired differences in AUC between our models and what they must beat.

    Parameters
    ----------
    cohort : dict
    baseline_key : tuple of str
        From `find_strongest_baseline`.

    Returns
    -------
    gains : dict of str to Estimate
        Of our model of the sound over the "baseline", the "conditions" and the paper's "network";
        of the "coughs_alone" over the conditions; and of adding the sound to the symptoms
        ("fusion"), and to the symptoms and the conditions ("all_inputs"). Those whose models the
        cohort lacks are left out.
    """
    pairs = {"baseline": (OUR_MODEL, baseline_key), **_GAINS}
    return {
        name: cohort[key].compute_difference(cohort[reference_key], "auc")
        for name, (key, reference_key) in pairs.items()
        if key in cohort and reference_key in cohort
    }


def compute_recalls(predictions: Predictions) -> dict[str, Estimate]:
    """Compute the fraction of each class that is recognized.

    Parameters
    ----------
    predictions : Predictions

    Returns
    -------
    recalls : dict of str to Estimate
    """
    return {label: predictions.score(f"recall {label}") for label in predictions.classes}


def compute_lowest_recall(predictions: Predictions) -> Estimate:
    """Compute the lowest recall of any class, with the lowest of the classes' bounds.

    Parameters
    ----------
    predictions : Predictions

    Returns
    -------
    recall : Estimate
    """
    recalls = pd.DataFrame(list(compute_recalls(predictions).values()))
    return Estimate(*recalls.min(skipna=False))


def _select_subjects(cohort: Cohort, index: pd.Index) -> Cohort:
    """Restrict every model's predictions to the subjects that `index` names."""
    return {
        key: predictions.subset(predictions.subjects.index.isin(index))
        for key, predictions in cohort.items()
    }


def _match_cohort(audit: Audit, cohort: Cohort, match_columns: Sequence[str]) -> Cohort:
    """Restrict a cohort to matched pairs, or return an empty one if there are too few."""
    matched = audit.matched(cohort[OUR_MODEL], match_columns) if cohort else None
    return _select_subjects(cohort, matched.subjects.index) if matched else {}


def _select_period(cohort: Cohort, start_date: str) -> Cohort:
    """Restrict a cohort to the subjects who were recorded on or after `start_date`."""
    predictions = cohort[OUR_MODEL]
    subjects = predictions.subjects
    if "date" not in subjects:
        return {}
    start_day = convert_dates_to_days(pd.Series([start_date])).item()
    later_subjects = subjects[subjects.date >= start_day]
    class_sizes = later_subjects.label.value_counts().reindex(predictions.classes, fill_value=0)
    if class_sizes.min() < MIN_GROUP_COUNT or not (subjects.date < start_day).any():
        return {}
    return _select_subjects(cohort, later_subjects.index)
