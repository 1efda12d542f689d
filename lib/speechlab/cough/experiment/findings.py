"""The sentences of the findings and the conclusion."""

from collections.abc import Mapping, Sequence

from speechlab.corpora import Recordings
from speechlab.cough.experiment.cohorts import OUR_MODEL, Cohort, find_strongest_baseline
from speechlab.cough.experiment.tables import SCORE_TITLES, count_subjects, join_names
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.predictions import Predictions
from speechlab.notebook import format_difference

CHANCE_AUC = 0.5


def describe_difference(
    first_name: str,
    first: Predictions,
    second_name: str,
    second: Predictions,
    *,
    metric: str = "auc",
) -> str:
    """Write a sentence that compares two models' scores on the same speakers.

    Parameters
    ----------
    first_name, second_name : str
        Noun phrases. The first starts the sentence.
    first, second : Predictions
    metric : {"auc", "accuracy"}, default="auc"

    Returns
    -------
    sentence : str
    """
    score = first.score(metric)
    difference = first.compute_difference(second, metric)
    if metric == "auc" and not score.low > CHANCE_AUC:
        # A lead over a baseline that is below chance would be no achievement.
        interpretation = "It is not clearly above chance."
    elif difference.low > 0 or difference.high < 0:
        interpretation = "That is a clear difference."
    else:
        interpretation = "That is not a clear difference."
    change = format_difference(difference, digits=2, words="higher/lower")
    return (
        f"{first_name} has an {SCORE_TITLES[metric]} of {score:.2f}, which is {change} than "
        f"{second_name}. {interpretation}"
    )


def describe_matching(everyone: Cohort, matched: Cohort, match_columns: Sequence[str]) -> str:
    """Write a sentence on what matching does to the AUC of our model of the sound.

    Parameters
    ----------
    everyone, matched : dict
        Cohorts from `select_cohorts`.
    match_columns : sequence of str
        Columns that the speakers were matched on.

    Returns
    -------
    sentence : str
    """
    if not match_columns:
        return "Matching is left out: the data has none of the columns in `match_on`."
    column_names = join_names(match_columns)
    if not matched:
        return f"Matching is left out: too few people can be matched on {column_names}."
    return (
        f"Among {count_subjects(matched)} people matched on {column_names}, the AUC of our model "
        f"of the sound goes from {everyone[OUR_MODEL].score('auc'):.2f} to "
        f"{matched[OUR_MODEL].score('auc'):.2f}."
    )


def describe_substitute(recordings: Recordings) -> str:
    """Say how an open corpus differs from the paper's hospital data.

    Parameters
    ----------
    recordings : Recordings

    Returns
    -------
    substitute : str
        Empty for any data but Coswara.
    """
    is_coswara = recordings.public and recordings.name == "coswara"
    return "crowdsourced recordings with self-reported labels" if is_coswara else ""


def describe_missing_classes(predictions: Predictions | None) -> str:
    """Say which of the paper's other illnesses the classes of task 4 lack.

    Parameters
    ----------
    predictions : Predictions or None

    Returns
    -------
    reason : str
        Empty if the classes include asthma and bronchitis.
    """
    classes = predictions.classes if predictions else []
    missing_names = [name for name in ("asthma", "bronchitis") if name not in classes]
    return f"the data has no class of {' or '.join(missing_names)}" if missing_names else ""


def write_findings(metrics: Mapping[str, Estimate], match_columns: Sequence[str]) -> list[str]:
    """Write the study's findings, one for each question that the data could answer.

    Parameters
    ----------
    metrics : mapping of str to Estimate
        From `compute_metrics` and `get_second_corpus_metrics`.
    match_columns : sequence of str
        Columns that the speakers were matched on.

    Returns
    -------
    findings : list of str
        The main finding comes first, and our model's result last.
    """
    matching = f"matched on {join_names(match_columns)}"
    suffix = "_matched" if "cough_matched_auc" in metrics else ""
    cohort_name = f"people {matching}" if suffix else "everyone"
    later_name = f"the people of the later period{suffix and f', {matching}'}"
    findings = [
        _describe_network(metrics),
        _describe_fusion(metrics, suffix, cohort_name),
        _describe_our_model(metrics, f"_late{suffix}", later_name),
        _describe_transfer(metrics),
        _describe_our_model(metrics, suffix, cohort_name),
    ]
    return [finding for finding in findings if finding]


def write_conclusion(
    cohorts: Mapping[str, Cohort], metrics: Mapping[str, Estimate], match_columns: Sequence[str]
) -> list[str]:
    """Answer the notebook's question, from the intervals of the best-controlled cohort.

    Parameters
    ----------
    cohorts : mapping of str to dict
        For "everyone" and "matched". The second may be empty.
    metrics : mapping of str to Estimate
        From `compute_metrics`.
    match_columns : sequence of str
        Columns that the speakers were matched on.

    Returns
    -------
    sentences : list of str
    """
    suffix = "_matched" if cohorts["matched"] else ""
    if suffix:
        among = f"Among people matched on {join_names(match_columns)}"
    else:
        among = "Among everyone, with no confounder controlled"
    is_above_chance = metrics[f"cough{suffix}_auc"].low > CHANCE_AUC
    outcome = "predicts the label" if is_above_chance else "does not clearly predict the label"
    sentences = [f"{among}, the sound {outcome}."]

    baseline_name, _ = find_strongest_baseline(cohorts["matched"] or cohorts["everyone"])
    if baseline_name == "cough":
        baseline_name = "paper's features"
    comparisons = {
        "baseline": ("Our model of it", f"the strongest simple baseline, the {baseline_name}"),
        "coughs_alone": ("Its part that hears the coughs alone", "the recording conditions"),
        "fusion": ("Adding the sound", "the symptoms alone"),
        "all_inputs": ("Adding it", "the symptoms and the recording conditions together"),
    }
    for name, (subject, reference) in comparisons.items():
        if gain := metrics.get(f"{name}{suffix}_gain"):
            is_better = is_above_chance and gain.low > 0
            outcome = "improves on" if is_better else "gives no clear gain over"
            sentences.append(f"{subject} {outcome} {reference}.")
    return sentences


def _describe_network(metrics: Mapping[str, Estimate]) -> str:
    """Compare the paper's network on the cough with the date, or with chance."""
    network_auc = f"the paper's network has an AUC of {metrics['network_cough_auc']:.2f}"
    if "date_auc" not in metrics:
        return f"From the cough alone, {network_auc}. Chance is {CHANCE_AUC}."
    return (
        "With no sound at all, the date of a recording tells who is positive with an AUC of "
        f"{metrics['date_auc']:.2f}. From the cough, {network_auc}."
    )


def _describe_fusion(metrics: Mapping[str, Estimate], suffix: str, cohort_name: str) -> str:
    """State what the sound adds to the symptoms, and to the symptoms and the conditions."""
    references = {
        "fusion": ("symptoms", f"Among {cohort_name}, the symptoms have an AUC of"),
        "all_inputs": ("symptoms_and_conditions", "With the recording conditions too, it is"),
    }
    sentences = []
    for name, (stem, opening) in references.items():
        if gain := metrics.get(f"{name}{suffix}_gain"):
            change = format_difference(gain, digits=3, words="raises it/lowers it")
            auc = metrics[f"{stem}{suffix}_auc"]
            sentences.append(f"{opening} {auc:.2f}, and adding the sound {change}.")
    return " ".join(sentences)


def _describe_transfer(metrics: Mapping[str, Estimate]) -> str:
    """State the AUCs across the two corpora, if there are two."""
    if "first_to_second_auc" not in metrics:
        return ""
    return (
        "Trained on one corpus and tested on the other, our model of the sound has an AUC of "
        f"{metrics['first_to_second_auc']:.2f}, and of {metrics['second_to_first_auc']:.2f} the "
        "other way round."
    )


def _describe_our_model(metrics: Mapping[str, Estimate], suffix: str, cohort_name: str) -> str:
    """State our model's AUC in one cohort, beside its baseline and its two Whisper parts."""
    if f"cough{suffix}_auc" not in metrics:
        return ""
    change = format_difference(metrics[f"baseline{suffix}_gain"], digits=2, words="higher/lower")
    text = (
        f"Among {cohort_name}, our model of the sound has an AUC of "
        f"{metrics[f'cough{suffix}_auc']:.2f}, which is {change} than the strongest simple "
        "baseline."
    )
    if coughs_auc := metrics.get(f"coughs_alone{suffix}_auc"):
        text += (
            f" The whole recordings give {metrics[f'whole_recording{suffix}_auc']:.2f}, and the "
            f"coughs without their pauses {coughs_auc:.2f}."
        )
    return text
