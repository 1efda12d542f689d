"""The models that a study trains, in one file, for scoring new recordings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.audio import RATE, Signal
from speechlab.corpora import Recordings
from speechlab.defects import (
    assessment,
    cnn,
    preprocessing,
    speech_detector,
    voice_features,
    word_alignment,
)
from speechlab.defects.novelty import NoveltyDetector
from speechlab.errors import InputError, RecordingError
from speechlab.evaluation.audit import Audit
from speechlab.evaluation.confounders import AuditWarning
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.learners import Learner
from speechlab.evaluation.linear_model import LinearModel
from speechlab.evaluation.model_card import ModelCard
from speechlab.nn.architecture import deserialize_architecture, serialize_architecture
from speechlab.phonetics import acoustic_model
from speechlab.storage.arrays import load_arrays, save_arrays

_FILE_KIND = "defects model"
_FORMAT_VERSION = 3
_LINEAR_ARRAY_COUNT = 4  # the length of `LinearModel.to_arrays`

# Format 1 kept any DC offset, cut words at pauses, and read the acoustic model of release 0.2.0.
_FORMAT_1_DEFAULTS: dict[str, Any] = {
    "keep_offset": True,
    "depends_on": {"recogniser": "3a780bce3d8cefb3"},
}
_FORMAT_2_NETWORK_ARRAY_COUNT = 10  # a kernel and a bias for each of the paper's five layers

_MISSING_TEXT_WARNING = (
    "The CNN learned from words cut by their text, and these recordings have no text."
)
_TASK_ONLY_WARNING = (
    "This model's file is from an earlier release, and does not describe its training data in "
    "full. Recordings that are unlike that data may get a meaningless score. Train it again."
)


class _Analysis(NamedTuple):
    """One recording's voice features, and the CNN's probabilities averaged over its words."""

    features: pd.Series
    cnn_probabilities: NDArray


@dataclass
class DisorderClassifier:
    """The CNN and the model of the voice features, with what is needed to apply them.

    Attributes
    ----------
    classes : list of str
        Class labels, in the order of both models' outputs.
    bandwidth_hz : float
        Highest frequency that the models use.
    network : CNNClassifier
        Its architecture is saved with its weights.
    voice_model : LinearModel
        Logistic regression on the voice features. Its output columns are named ``improved``.
    novelty_detector : NoveltyDetector
        Refuses recordings that are unlike the training data.
    card : ModelCard
        Held-out scores and the audit's warnings.
    rating_model : LinearModel, optional
        Ridge regression on the voice features, if the labels were ordered ratings.
    aligner : {"recogniser", "assessor"}, optional
        The acoustic model that force-aligned the CNN's training words. It is "assessor" only in a
        file of release 0.3.0. By default, words are cut at pauses.
    keep_offset : bool, default=False
        Whether a recording's DC offset is kept.
    """

    classes: list[str]
    bandwidth_hz: float
    network: cnn.CNNClassifier
    voice_model: LinearModel
    novelty_detector: NoveltyDetector
    card: ModelCard
    rating_model: LinearModel | None = None
    aligner: Literal["recogniser", "assessor"] | None = None
    keep_offset: bool = False

    @classmethod
    def from_study(
        cls,
        evaluator: Audit,
        network: cnn.CNNClassifier,
        voice_learner: Learner,
        features: pd.DataFrame,
        *,
        bandwidth_hz: float,
        uses_alignment: bool,
        scores: Mapping[str, Estimate],
        warnings: Iterable[AuditWarning] = (),
    ) -> Self:
        """Fit the voice model and the novelty detector on all of a study's recordings.

        Parameters
        ----------
        evaluator : Audit
            Gives the recordings, their classes and their speakers.
        network : CNNClassifier
            The trained network.
        voice_learner : callable
            A learner that returns a ``LinearModel``.
        features : DataFrame of shape (n_recordings, n_features)
            The voice features.
        bandwidth_hz : float
            Highest frequency of the images and the features.
        uses_alignment : bool
            Whether the network was trained on force-aligned words.
        scores : mapping of str to Estimate
            Held-out balanced accuracies for the model card, named as they read in a sentence.
        warnings : iterable of AuditWarning, optional
            The audit's warnings, for the model card.

        Returns
        -------
        classifier : DisorderClassifier
        """
        y, speaker_ids = evaluator.get_targets(features.index)
        voice_model = voice_learner(features, y, speaker_ids)
        if not isinstance(voice_model, LinearModel):
            raise InputError(
                f"voice_learner returned a {type(voice_model).__name__}, but only a LinearModel "
                "can be saved."
            )
        chance = 1 / len(evaluator.classes)
        return cls(
            classes=evaluator.classes,
            bandwidth_hz=bandwidth_hz,
            network=network,
            voice_model=voice_model,
            novelty_detector=NoveltyDetector.fit(features, speaker_ids),
            card=ModelCard.from_recordings(
                evaluator.recordings, scores, chance=chance, warnings=warnings
            ),
            aligner="recogniser" if uses_alignment else None,
        )

    def add_rating_model(self, rating_model: LinearModel, correlation: Estimate) -> Self:
        """Return a copy that also predicts a rating.

        Parameters
        ----------
        rating_model : LinearModel
            Regression on the voice features.
        correlation : Estimate
            Its correlation with the ratings of held-out speakers, for the model card.

        Returns
        -------
        classifier : DisorderClassifier
        """
        note = f"The column `rating` has a correlation of {correlation:.2f} on held-out people."
        return replace(self, rating_model=rating_model, card=self.card.add_warning(note))

    def save(self, path: str | Path) -> None:
        """Write the models to one ``.npz`` file, which holds no recording and no code.

        Parameters
        ----------
        path : str or Path
        """
        card = replace(self.card, depends_on={"recogniser": acoustic_model.get_pretrained_hash()})
        metadata = {
            "classes": self.classes,
            "top_hz": self.bandwidth_hz,
            "aligner": self.aligner,
            "keep_offset": self.keep_offset,
            "architecture": serialize_architecture(self.network.model),
            "novelty_detector": self.novelty_detector.to_metadata(),
            **card.to_metadata(),
        }
        arrays = [*self.voice_model.to_arrays(), *self.network.model.get_weights()]
        if self.rating_model:
            arrays += self.rating_model.to_arrays()
        save_arrays(path, arrays, metadata, kind=_FILE_KIND, format_version=_FORMAT_VERSION)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one.

        Parameters
        ----------
        path : str or Path
        """
        arrays, metadata = load_arrays(path, kind=_FILE_KIND, max_format_version=_FORMAT_VERSION)
        if metadata["format"] < _FORMAT_VERSION:
            arrays, metadata = _upgrade_format(arrays, metadata)
        card = ModelCard.from_metadata(metadata)
        card.check_dependency("recogniser", acoustic_model.get_pretrained_hash())

        remaining_arrays = iter(arrays)
        voice_model = LinearModel.from_arrays(list(islice(remaining_arrays, _LINEAR_ARRAY_COUNT)))
        model = deserialize_architecture(metadata["architecture"])
        model.set_weights(list(islice(remaining_arrays, len(model.weights))))
        rating_arrays = list(remaining_arrays)
        return cls(
            classes=metadata["classes"],
            bandwidth_hz=metadata["top_hz"],
            network=cnn.CNNClassifier(model),
            voice_model=voice_model,
            novelty_detector=NoveltyDetector.from_metadata(metadata["novelty_detector"]),
            card=card,
            rating_model=LinearModel.from_arrays(rating_arrays) if rating_arrays else None,
            aligner=metadata["aligner"],
            keep_offset=metadata["keep_offset"],
        )

    def get_card(self, recordings: Recordings) -> ModelCard:
        """Return the model card, with any warning that applies to scoring `recordings`."""
        card = self.card
        if self.aligner and "text" not in recordings.table:
            card = card.add_warning(_MISSING_TEXT_WARNING)
        if self.novelty_detector.max_distance is None:
            card = card.add_warning(_TASK_ONLY_WARNING)
        return card

    def score(self, recordings: Recordings) -> pd.DataFrame:
        """Score each recording with both models.

        Parameters
        ----------
        recordings : Recordings

        Returns
        -------
        scores : DataFrame
            A row for each recording, with each model's answer and probabilities under equal priors,
            the clinical measures and the model card. A recording that is unusable, is not speech,
            or is unlike the training data has a ``problem`` and no score.
        """

        def analyze_recording(name: str) -> _Analysis:
            signal = recordings.signal(name, keep_offset=self.keep_offset)
            text = recordings.table.text[name] if "text" in recordings.table else None
            return self._analyze_signal(signal, text)

        scores = self._tabulate_scores(recordings.map(analyze_recording, "Scoring"))
        return self.get_card(recordings).add_columns(recordings.append_skipped(scores))

    def _analyze_signal(self, signal: Signal, text: str | None) -> _Analysis:
        """Extract one recording's voice features and apply the CNN, or raise RecordingError."""
        feature_values = voice_features.extract_features(signal, self.bandwidth_hz)
        # At full bandwidth, the voice features include the speech detector's.
        is_full_band = self.bandwidth_hz == RATE / 2
        speech_detector.validate_speech(signal, feature_values if is_full_band else None)
        features = pd.Series(feature_values)
        self.novelty_detector.validate(features)

        spans = self._align_words(signal, text)
        images = preprocessing.compute_images(signal, self.bandwidth_hz, spans=spans)
        return _Analysis(features, self.network(images).mean(axis=0))

    def _tabulate_scores(self, analyses: Mapping[str, _Analysis]) -> pd.DataFrame:
        """Apply the linear models to all recordings at once, and return a row for each."""
        names = list(analyses)
        features = pd.DataFrame([analysis.features for analysis in analyses.values()], names)
        cnn_probabilities = np.array([analysis.cnn_probabilities for analysis in analyses.values()])
        columns = self._name_probabilities("cnn", cnn_probabilities)
        columns |= self._name_probabilities("improved", self.voice_model(features))
        if self.rating_model:
            columns["rating"] = self.rating_model(features)
        measures = voice_features.convert_to_clinical_measures(features)
        return pd.DataFrame(columns, names).join(measures)

    def _align_words(self, signal: Signal, text: str | None) -> NDArray | None:
        """Return the spans of the force-aligned words, or None if they must be cut at pauses."""
        if self.aligner is None or text is None:
            return None
        if self.aligner == "recogniser":
            aligned = word_alignment.align_words(signal, text)
            return None if aligned is None else aligned.spans
        try:
            return preprocessing.convert_to_spans(assessment.assess_verbatim(signal, text).words)
        except RecordingError:
            return None

    def _name_probabilities(self, model_name: str, probabilities: NDArray) -> dict[str, NDArray]:
        """Return the columns for (n_recordings, n_classes) `probabilities`, with the answer."""
        columns = {f"{model_name} answer": np.take(self.classes, probabilities.argmax(axis=1))}
        for label, class_probabilities in zip(self.classes, probabilities.T, strict=True):
            columns[f"{model_name} p({label})"] = class_probabilities
        return columns


def _upgrade_format(
    arrays: Sequence[NDArray], metadata: dict[str, Any]
) -> tuple[list[NDArray], dict[str, Any]]:
    """Convert the content of a file in format 1 (release 0.2.0) or 2 (0.3.0) to the current one."""
    voice_model = LinearModel.from_arrays(arrays[:_LINEAR_ARRAY_COUNT])
    novelty_detector = NoveltyDetector.from_moments(
        means=pd.Series(voice_model.center, voice_model.columns),
        stds=pd.Series(voice_model.scale, voice_model.columns),
    )
    upgraded_metadata = {
        **_FORMAT_1_DEFAULTS,
        **metadata,
        "aligner": "assessor" if metadata.get("aligned") else None,
        "architecture": serialize_architecture(cnn.build_network(len(metadata["classes"]))),
        "novelty_detector": novelty_detector.to_metadata(),
    }

    rating_start = _LINEAR_ARRAY_COUNT + _FORMAT_2_NETWORK_ARRAY_COUNT
    upgraded_arrays = list(arrays[:rating_start])
    if rating_arrays := arrays[rating_start:]:
        # The regression was stored without column names, and its weights include the scaling.
        center, weights = rating_arrays
        columns = voice_features.list_feature_names()
        rating_model = LinearModel(columns, center, np.ones_like(center), weights[:, np.newaxis])
        upgraded_arrays += rating_model.to_arrays()
    return upgraded_arrays, upgraded_metadata
