"""Cross-validation and training of our models, and of the baselines that they must beat."""

from collections.abc import Mapping, Sequence

import pandas as pd

from speechlab.cough import datasets
from speechlab.cough.embeddings import EmbeddingModel, compute_fingerprint, make_learner
from speechlab.cough.experiment.cohorts import CONDITIONS, SYMPTOMS_AND_CONDITIONS
from speechlab.errors import InputError
from speechlab.evaluation.audit import CONDITION_COLUMNS, Audit
from speechlab.evaluation.confounders.conditions import PAUSE_COLUMNS
from speechlab.evaluation.learners import Learner
from speechlab.evaluation.linear_model import LinearModel
from speechlab.evaluation.predictions import Predictions


def get_confounders(audit: Audit, match_columns: Sequence[str]) -> pd.DataFrame:
    """Get the values on which each recording's speaker is matched.

    Parameters
    ----------
    audit : Audit
    match_columns : sequence of str

    Returns
    -------
    confounders : DataFrame of shape (n_recordings, n_confounders)
    """
    keys = ["speaker", "label"]
    variables = audit.get_subject_variables(audit.subjects, match_columns)
    variables.index = pd.MultiIndex.from_frame(audit.subjects[keys])
    return audit.table[keys].join(variables, on=keys).drop(columns=keys)


def build_baseline_inputs(audit: Audit, symptoms: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Build the inputs that hold no cough: the recording conditions, the symptoms, and both.

    Parameters
    ----------
    audit : Audit
    symptoms : DataFrame of shape (n_recordings, n_symptoms)

    Returns
    -------
    inputs : dict of str to DataFrame
        Those without columns are left out.
    """
    conditions = audit.circumstances.filter([*CONDITION_COLUMNS, *PAUSE_COLUMNS])
    inputs = {CONDITIONS: conditions, "symptoms": symptoms}
    if not (conditions.empty or symptoms.empty):
        inputs[SYMPTOMS_AND_CONDITIONS] = symptoms.join(conditions, rsuffix=", measured")
    return {name: X for name, X in inputs.items() if not X.empty}


def cross_validate_feature_sets(
    audit: Audit, feature_sets: Mapping[str, pd.DataFrame]
) -> dict[str, Predictions]:
    """Cross-validate a logistic regression on each feature set.

    Parameters
    ----------
    audit : Audit
        Of all recordings, or of a subset.
    feature_sets : mapping of str to DataFrame
        From `embeddings.extract_feature_sets`.

    Returns
    -------
    predictions : dict of str to Predictions
    """
    return {
        name: audit.by_person(
            make_learner(X, seed=audit.seed), datasets.select_samples(X, audit.recordings)
        )
        for name, X in feature_sets.items()
    }


def train_embedding_model(
    audit: Audit,
    feature_sets: Mapping[str, pd.DataFrame],
    symptom_learner: Learner,
    symptoms: pd.DataFrame,
    *,
    encoder: str,
    layer_count: int,
) -> EmbeddingModel:
    """Train our model on all recordings.

    Parameters
    ----------
    audit : Audit
    feature_sets : mapping of str to DataFrame
        From `embeddings.extract_feature_sets`.
    symptom_learner : callable
        It must return a `LinearModel`.
    symptoms : DataFrame of shape (n_recordings, n_symptoms)
        It may have no columns.
    encoder : str
    layer_count : int
        The arguments with which `feature_sets` were extracted.

    Returns
    -------
    model : EmbeddingModel
    """

    def fit(learner: Learner, X: pd.DataFrame) -> LinearModel:
        X = datasets.select_samples(X, audit.recordings)
        model = learner(X, *audit.get_targets(X.index))
        if not isinstance(model, LinearModel):
            raise InputError(
                f"A learner returned a {type(model).__name__}, but only a LinearModel can be saved."
            )
        return model

    return EmbeddingModel(
        audio_models={
            name: fit(make_learner(X, seed=audit.seed), X) for name, X in feature_sets.items()
        },
        symptom_model=None if symptoms.empty else fit(symptom_learner, symptoms),
        encoder=encoder,
        layer_count=layer_count,
        fingerprint=compute_fingerprint(encoder),
    )
