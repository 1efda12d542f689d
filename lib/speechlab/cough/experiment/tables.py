"""Tables of scores, the metrics in results.json, and the model card."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from speechlab.corpora import Recordings
from speechlab.cough.embeddings import COUGHS_ALONE, WHOLE_RECORDING
from speechlab.cough.experiment.cohorts import (
    ALL_INPUTS,
    CONDITIONS,
    OUR_MODEL,
    SYMPTOMS_AND_CONDITIONS,
    Cohort,
    compute_gains,
    find_strongest_baseline,
)
from speechlab.evaluation import reporting
from speechlab.evaluation.confounders import AuditWarning
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.model_card import ModelCard
from speechlab.evaluation.predictions import Predictions

SCORE_TITLES = {
    "auc": "AUC",
    "accuracy": "accuracy",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "precision": "precision",
    "f1": "F1",
}
# The names of the metrics in results.json are made of these parts.
_COHORT_SUFFIXES = {
    "everyone": "",
    "matched": "_matched",
    "later period": "_late",
    "later period, matched": "_late_matched",
}
_METRIC_STEMS = {
    ("cough", "network"): "network_cough",
    ("symptoms", "network"): "network_symptoms",
    ("fused", "network"): "network_fused",
    OUR_MODEL: "cough",
    ("fused", "ours"): "fused",
    (ALL_INPUTS, "ours"): "all_inputs",
    (WHOLE_RECORDING, "part"): "whole_recording",
    (COUGHS_ALONE, "part"): "coughs_alone",
    ("symptoms", "baseline"): "symptoms",
    (SYMPTOMS_AND_CONDITIONS, "baseline"): "symptoms_and_conditions",
    ("recording conditions", "alone"): "conditions",
}
_GAIN_TITLES = {
    "baseline": "our model of the sound, over the strongest simple baseline",
    "conditions": f"our model of the sound, over the {CONDITIONS}",
    "coughs_alone": f"the coughs alone, over the {CONDITIONS}",
    "network": "our model of the sound, over the paper's network",
    "fusion": "adding the sound to the symptoms",
    "all_inputs": f"adding the sound to the {SYMPTOMS_AND_CONDITIONS}",
}
_SECOND_CORPUS_METRICS = {
    "second_cough_auc": ("second corpus, all", "ours"),
    "first_to_second_auc": ("first to second", "ours"),
    "second_to_first_auc": ("second to first", "ours"),
    "second_conditions_auc": ("second corpus, all", "recording conditions"),
}


def tabulate_scores(cohort: Cohort) -> pd.DataFrame:
    """Tabulate the AUC, accuracy, sensitivity, specificity, precision and F1 of each model.

    Parameters
    ----------
    cohort : dict
        From `build_cohort`.

    Returns
    -------
    table : DataFrame of Estimate
        A row for each input and model.
    """
    scores = reporting.tabulate_scores({"everyone": cohort}, metrics=list(SCORE_TITLES))
    return reporting.pivot_scores(scores).sort_index().rename(columns=SCORE_TITLES)


def tabulate_aucs(groups: Mapping[str, Mapping[str, Predictions]]) -> pd.DataFrame:
    """Tabulate AUCs.

    Parameters
    ----------
    groups : mapping
        Predictions by row name, and then by column name.

    Returns
    -------
    table : DataFrame of Estimate
    """
    rows = {
        row_name: {name: predictions.score("auc") for name, predictions in group.items()}
        for row_name, group in groups.items()
    }
    return pd.DataFrame(rows).T


def tabulate_cohort_aucs(cohorts: Mapping[str, Cohort]) -> pd.DataFrame:
    """Tabulate the AUC of each input and model in each cohort.

    Parameters
    ----------
    cohorts : mapping of str to dict
        Empty cohorts are left out.

    Returns
    -------
    table : DataFrame of Estimate
        A column for each cohort, whose name includes its size.
    """
    titled_cohorts = {
        f"{name} ({count_subjects(cohort)} people)": cohort
        for name, cohort in cohorts.items()
        if cohort
    }
    scores = reporting.tabulate_scores(titled_cohorts)
    return reporting.pivot_scores(scores, columns="cohort").sort_index()


def tabulate_gains(metrics: Mapping[str, Estimate]) -> pd.DataFrame:
    """Tabulate the paired differences in AUC.

    Parameters
    ----------
    metrics : mapping of str to Estimate
        From `compute_metrics`.

    Returns
    -------
    table : DataFrame of Estimate
        A row for each comparison, and a column for each cohort.
    """
    columns = {
        cohort_name: {
            title: metrics[f"{name}{suffix}_gain"]
            for name, title in _GAIN_TITLES.items()
            if f"{name}{suffix}_gain" in metrics
        }
        for cohort_name, suffix in _COHORT_SUFFIXES.items()
    }
    return pd.DataFrame({name: column for name, column in columns.items() if column})


def count_subjects(cohort: Cohort) -> int:
    """Count the speakers of a cohort that is not empty, each once for every label they have."""
    return len(next(iter(cohort.values())).subjects)


def compute_metrics(cohorts: Mapping[str, Cohort], match_on: Sequence[str]) -> dict[str, Estimate]:
    """Compute the cohorts' metrics under their names in ``results.json``.

    Parameters
    ----------
    cohorts : mapping of str to dict
        From `select_cohorts`.
    match_on : sequence of str
        Covariates whose own AUC is a metric, besides the date and the recording conditions.

    Returns
    -------
    metrics : dict of str to Estimate
        Such as ``cough_auc``, ``network_fused_matched_auc`` and ``fusion_late_gain``.
        ``baseline_auc`` is that of the strongest simple baseline for the sound.
    """
    stems = _METRIC_STEMS | {(name, "alone"): name for name in ("date", *match_on)}
    metrics = {}
    for cohort_name, cohort in cohorts.items():
        if not cohort:
            continue
        suffix = _COHORT_SUFFIXES[cohort_name]
        baseline_key = find_strongest_baseline(cohort)
        for key, stem in [*stems.items(), (baseline_key, "baseline")]:
            if key in cohort:
                metrics[f"{stem}{suffix}_auc"] = cohort[key].score("auc")
        for name, gain in compute_gains(cohort, baseline_key).items():
            metrics[f"{name}{suffix}_gain"] = gain

    everyone = cohorts["everyone"]
    if ("fused", "network") in everyone:
        metrics["network_fusion_gain"] = everyone["fused", "network"].compute_difference(
            everyone["symptoms", "network"], "auc"
        )
    for model, prefix in (("network", "network_"), ("ours", "")):
        if ("date", "alone") in everyone:
            metrics[f"date_lead_over_{prefix}cough"] = everyone["date", "alone"].compute_difference(
                everyone["cough", model], "auc"
            )
        if cohorts["matched"]:
            auc = metrics[f"{prefix}cough_auc"].value
            matched_auc = metrics[f"{prefix}cough_matched_auc"].value
            metrics[f"{prefix}cough_matching_drop"] = Estimate(auc - matched_auc)
    return metrics


def get_second_corpus_metrics(aucs: pd.DataFrame) -> dict[str, Estimate]:
    """Get the second corpus's metrics under their names in ``results.json``.

    Parameters
    ----------
    aucs : DataFrame of Estimate
        `tabulate_aucs` of the result of `compare_corpora`.

    Returns
    -------
    metrics : dict of str to Estimate
    """
    return {
        name: aucs.loc[test, model]
        for name, (test, model) in _SECOND_CORPUS_METRICS.items()
        if model in aucs
    }


def build_model_card(
    recordings: Recordings,
    cohorts: Mapping[str, Cohort],
    *,
    match_columns: Sequence[str],
    warnings: Iterable[AuditWarning],
) -> ModelCard:
    """Build the model card of the two saved models.

    Parameters
    ----------
    recordings : Recordings
        The training data.
    cohorts : mapping of str to dict
        From `select_cohorts`.
    match_columns : sequence of str
        Columns that the speakers were matched on.
    warnings : iterable of AuditWarning

    Returns
    -------
    model_card : ModelCard
    """
    input_name = "fused" if ("fused", "ours") in cohorts["everyone"] else "cough"
    qualifiers = {"everyone": "", "matched": f" matched on {join_names(match_columns)}"}
    scores = {
        f"{title}{qualifier}": cohorts[name][input_name, model].score("auc")
        for model, title in (("ours", "the AUC"), ("network", "the network's AUC"))
        for name, qualifier in qualifiers.items()
        if cohorts[name]
    }
    return ModelCard.from_recordings(recordings, scores, warnings=warnings)


def join_names(names: Sequence[str]) -> str:
    """Join names as in a sentence.

    Parameters
    ----------
    names : sequence of str

    Returns
    -------
    phrase : str
        Such as "date, age and sex", or "nothing".
    """
    *first_names, last_name = names or ["nothing"]
    return f"{', '.join(first_names)} and {last_name}" if first_names else last_name
