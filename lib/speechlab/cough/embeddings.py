"""Our method: several feature sets of a recording, a linear model on each, and their mean."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.audio import Signal, voice
from speechlab.corpora import Recordings
from speechlab.cough.feature_extraction import extract_chunk_features, split_coughs
from speechlab.errors import InputError
from speechlab.evaluation import learners
from speechlab.evaluation.linear_model import LinearModel
from speechlab.evaluation.predictions import Predictions, fuse_probabilities
from speechlab.nn import whisper
from speechlab.phonetics import acoustic_model

WHOLE_RECORDING = "Whisper on the whole recording"
COUGHS_ALONE = "Whisper on the coughs alone"
INVERSE_PENALTY = 0.01  # of the logistic regression on a feature set without layers

_LINEAR_ARRAY_COUNT = 4  # the length of `LinearModel.to_arrays`


@dataclass
class EmbeddingModel:
    """Our trained model: the mean of the feature sets' models, fused with that of the symptoms.

    Attributes
    ----------
    audio_models : dict of str to LinearModel
        By feature set.
    symptom_model : LinearModel or None
    encoder : str
    layer_count : int
        The arguments of `extract_feature_sets`.
    fingerprint : str
        From `compute_fingerprint`, at the time of training.
    """

    audio_models: dict[str, LinearModel]
    symptom_model: LinearModel | None
    encoder: str
    layer_count: int
    fingerprint: str

    def predict(self, recordings: Recordings, symptoms: pd.DataFrame) -> pd.DataFrame:
        """Predict each recording's class probabilities under equal priors.

        Parameters
        ----------
        recordings : Recordings
        symptoms : DataFrame
            With the training columns, indexed by recording name.

        Returns
        -------
        probabilities : DataFrame of shape (n_recordings, n_classes)
        """
        if compute_fingerprint(self.encoder) != self.fingerprint:
            network = f"encoder than {self.encoder!r}" if self.encoder else "phone recognizer"
            raise InputError(
                f"This model was trained with another {network}, so its scores would be wrong. "
                "Use that one, or train the model again."
            )
        feature_sets = extract_feature_sets(recordings, self.encoder, layer_count=self.layer_count)
        names = recordings.table.index
        probabilities = np.mean(
            [model(feature_sets[name]) for name, model in self.audio_models.items()], axis=0
        )
        if self.symptom_model:
            from_symptoms = self.symptom_model(symptoms.loc[names])
            probabilities = fuse_probabilities(probabilities, from_symptoms)
        return pd.DataFrame(probabilities, names)

    def serialize(self) -> tuple[list[NDArray], dict[str, Any]]:
        """Return the models as arrays, and the rest as JSON metadata."""
        models = [*self.audio_models.values(), self.symptom_model]
        is_directory = self.encoder and Path(self.encoder).is_dir()
        metadata = {
            "feature_sets": list(self.audio_models),
            "encoder": str(Path(self.encoder).resolve()) if is_directory else self.encoder,
            "layer_count": self.layer_count,
            "fingerprint": self.fingerprint,
        }
        return [array for model in models if model for array in model.to_arrays()], metadata

    @classmethod
    def deserialize(cls, arrays: Sequence[NDArray], metadata: dict[str, Any]) -> Self:
        """Restore a model from the results of `serialize`."""
        models = (
            LinearModel.from_arrays(arrays[start : start + _LINEAR_ARRAY_COUNT])
            for start in range(0, len(arrays), _LINEAR_ARRAY_COUNT)
        )
        return cls(
            audio_models={name: next(models) for name in metadata["feature_sets"]},
            symptom_model=next(models, None),
            encoder=metadata["encoder"],
            layer_count=metadata["layer_count"],
            fingerprint=metadata["fingerprint"],
        )


def compute_fingerprint(encoder: str) -> str:
    """Hash the weights of the pretrained network that the feature sets of `encoder` read."""
    return whisper.Encoder(encoder).fingerprint if encoder else acoustic_model.get_pretrained_hash()


def extract_feature_sets(
    recordings: Recordings, encoder: str, *, layer_count: int
) -> dict[str, pd.DataFrame]:
    """Extract several feature vectors from each recording.

    Parameters
    ----------
    recordings : Recordings
    encoder : str
        Name or directory of a Whisper model. Its feature sets are frozen embeddings of the whole
        recording, and of the coughs alone. If empty, the feature sets need no download: the
        paper's features, spectral statistics, and a layer of the phone recognizer.
    layer_count : int
        Number of the encoder's transformer layers to keep.

    Returns
    -------
    feature_sets : dict of str to DataFrame of shape (n_recordings, n_features)
    """
    extract: Callable[[Signal], dict[str, pd.Series]] = _extract_offline_features
    if encoder:
        extract = partial(_extract_whisper_features, whisper.Encoder(encoder), layer_count)
    vectors = recordings.map(lambda name: extract(recordings.signal(name)), "Feature sets")

    feature_sets = {}
    for set_name, first_vector in next(iter(vectors.values())).items():
        values = np.stack([recording_vectors[set_name] for recording_vectors in vectors.values()])
        feature_sets[set_name] = pd.DataFrame(values, list(vectors), first_vector.index)
    return feature_sets


def make_learner(feature_set: pd.DataFrame, *, seed: int) -> learners.Learner:
    """Create the logistic regression for a feature set.

    Parameters
    ----------
    feature_set : DataFrame
        From `extract_feature_sets`. If it has several layers, each training fold selects one.
    seed : int
        Seed of the inner folds that select the layer.

    Returns
    -------
    learner : callable
    """
    if whisper.group_columns_by_layer(feature_set):
        return whisper.best_layer(feature_set, seed=seed)
    return learners.logistic(INVERSE_PENALTY)


def average_predictions(predictions: Iterable[Predictions]) -> Predictions:
    """Average several models' probabilities.

    Parameters
    ----------
    predictions : iterable of Predictions
        For the same speakers and repeats.

    Returns
    -------
    average : Predictions
    """
    members = list(predictions)
    probabilities = np.mean([member.probabilities for member in members], axis=0)
    return replace(members[0], probabilities=probabilities)


def _extract_whisper_features(
    encoder: whisper.Encoder, layer_count: int, signal: Signal
) -> dict[str, pd.Series]:
    """Pool the encoder's layers over the whole recording, and over its coughs alone."""
    coughs = np.concatenate(split_coughs(signal))
    return {
        WHOLE_RECORDING: encoder.summary(signal, layer_count),
        COUGHS_ALONE: encoder.summary(coughs, layer_count),
    }


def _extract_offline_features(signal: Signal) -> dict[str, pd.Series]:
    """Extract the three feature sets that need no download."""
    return {
        "the paper's features": extract_chunk_features(signal).mean(),
        "the spectrum": pd.Series(
            voice.average_over_segments(voice.extract_spectral_features, signal)
        ),
        "our phone recognizer": pd.Series(
            voice.average_over_segments(acoustic_model.extract_embedding, signal)
        ),
    }
