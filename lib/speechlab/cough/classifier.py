"""The models that a study trains, in one file, for scoring new recordings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from speechlab.corpora import Recordings
from speechlab.cough import cough_detector, fusion
from speechlab.cough.embeddings import EmbeddingModel
from speechlab.cough.feature_extraction import extract_chunk_features
from speechlab.errors import InputError
from speechlab.evaluation import input_validation
from speechlab.evaluation.model_card import ModelCard
from speechlab.storage.arrays import load_arrays, save_arrays

FILE_KIND = "cough model"
FORMAT_VERSION = 4

_FIRST_FORMAT_WITH_ARCHITECTURE = 3


@dataclass
class CoughClassifier:
    """The paper's network and our model, with their model card.

    Attributes
    ----------
    network : Ensemble
    card : ModelCard
        The held-out scores and the audit's warnings.
    embedding_model : EmbeddingModel, optional
        Our model, for the same classes and symptoms. A file of format 3 or earlier has none.
    """

    network: fusion.Ensemble
    card: ModelCard
    embedding_model: EmbeddingModel | None = None

    def score(self, recordings: Recordings) -> pd.DataFrame:
        """Score new recordings.

        Parameters
        ----------
        recordings : Recordings
            With the symptom columns of the training data, which may be blank.

        Returns
        -------
        scores : DataFrame
            For each recording: our model's probability ``p(CLASS)`` under equal priors, the
            network's ``network p(CLASS)``, and each symptom's share ``mask SYMPTOM`` of the
            network's masks. Without our model, ``p(CLASS)`` is the network's. A recording that
            does not sound like coughing, or that has a symptom value unlike the training data's,
            has a ``problem`` instead.
        """
        network = self.network
        table = recordings.table
        if network.use_raw_inputs:
            table = table.assign(**recordings.read_raw_columns())
        symptoms, problems = input_validation.validate_columns(table, network.symptom_domains)
        recordings.skip(problems)

        def extract_features(name: str) -> pd.DataFrame:
            signal = recordings.signal(name, keep_offset=network.use_raw_inputs)
            cough_detector.require_coughs(signal)
            return extract_chunk_features(signal)

        chunk_features = pd.concat(recordings.map(extract_features, "Cough features"))
        X = chunk_features.droplevel(1).join(symptoms)
        probability_names = [f"p({name})" for name in network.class_names]
        column_names = probability_names + [f"mask {name}" for name in network.symptom_schema]
        chunk_scores = pd.DataFrame(np.hstack(network.predict(X)), X.index, column_names)
        scores = chunk_scores.groupby(level=0, sort=False).mean()

        if self.embedding_model:
            probabilities = self.embedding_model.predict(recordings, symptoms)
            network_names = {name: f"network {name}" for name in probability_names}
            scores = probabilities.set_axis(probability_names, axis=1).join(
                scores.rename(columns=network_names)
            )
        return recordings.append_skipped(scores)

    def save(self, path: str | Path) -> None:
        """Write the models to one ``.npz`` file, which holds no recording and no code.

        Parameters
        ----------
        path : str or Path
        """
        arrays, metadata = self.network.serialize()
        if self.embedding_model:
            embedding_arrays, metadata["embedding_model"] = self.embedding_model.serialize()
            arrays += embedding_arrays
        metadata |= self.card.to_metadata()
        save_arrays(path, arrays, metadata, kind=FILE_KIND, format_version=FORMAT_VERSION)

    @classmethod
    def load(cls, path: str | Path, *, encoder: str | None = None) -> Self:
        """Read a file that this or an earlier release saved.

        Parameters
        ----------
        path : str or Path
        encoder : str, optional
            Name or directory of the Whisper model that our model was trained with, if it has moved.

        Returns
        -------
        classifier : CoughClassifier
        """
        arrays, metadata = load_arrays(path, kind=FILE_KIND, max_format_version=FORMAT_VERSION)
        if metadata["format"] < _FIRST_FORMAT_WITH_ARCHITECTURE:
            arrays, metadata = fusion.upgrade_format(arrays, metadata)
        network_array_count = fusion.VECTORS_PER_MEMBER * metadata["members"]
        # Keras empties the architecture as it reads it.
        custom_names = ", ".join(sorted(set(_list_custom_objects(metadata["architecture"]))))
        try:
            network = fusion.Ensemble.deserialize(arrays[:network_array_count], metadata)
        except InputError as error:
            if not custom_names:
                raise
            raise InputError(
                f"The network in {path} uses code of your own: {custom_names}. A model file runs "
                "no code. Train it with Keras's own layers and functions, or define yours in "
                "Python, and call CoughClassifier.load within keras.saving.custom_object_scope. "
                "A Lambda layer can never be loaded."
            ) from error

        embedding_model = None
        if "embedding_model" in metadata:
            embedding_model = EmbeddingModel.deserialize(
                arrays[network_array_count:], metadata["embedding_model"]
            )
            if encoder:
                embedding_model = replace(embedding_model, encoder=encoder)
        return cls(network, ModelCard.from_metadata(metadata), embedding_model)


def _list_custom_objects(config: Any) -> Iterator[str]:
    """Yield the names of an architecture's layers and functions that no library defines."""
    if isinstance(config, dict):
        package, _, _ = (config.get("module") or "").partition(".")
        if config.get("registered_name") and package not in ("keras", "speechlab", "builtins"):
            yield config["registered_name"]
        elif config.get("class_name") == "Lambda":
            yield "Lambda"
        config = list(config.values())
    if isinstance(config, list):
        for item in config:
            yield from _list_custom_objects(item)
