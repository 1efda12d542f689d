"""The models behind `assess`, and the steps from a signal and a text to their ratings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechlab.audio import RATE, Signal
from speechlab.defects import speech_detector
from speechlab.defects.assessment import features, miscues
from speechlab.defects.assessment.decoder import VERBATIM_COSTS
from speechlab.defects.assessment.features import FRAME_STRIDE, SAMPLES_PER_FRAME
from speechlab.defects.assessment.miscues import DecodedReading, Phrase
from speechlab.defects.assessment.regressor import RatingRegressor
from speechlab.defects.assessment.results import Assessment, RatedPhrase, build_assessment
from speechlab.defects.assessment.substitutions import SubstitutionDetector, limit_ratings
from speechlab.errors import RecordingError
from speechlab.evaluation.model_card import ModelCard
from speechlab.phonetics import acoustic_model
from speechlab.phonetics.features import compute_log_mel
from speechlab.storage.arrays import save_arrays
from speechlab.weights import load_pretrained

MAX_DURATION_S = 900
FILE_KIND = "assessor"

_CONTEXT_FRAMES = 16  # the acoustic model's receptive field on either side of a frame
_BLOCK_FRAMES = 768
_MIN_RELIABLE_WORD_COUNT = 4  # fewer words may match a noise by chance
_MAX_OTHER_SPEECH_FRACTION = 0.05  # of a recording; more would bias its mean spectrum


@dataclass(frozen=True)
class Assessor:
    """The models behind `assess`.

    Attributes
    ----------
    acoustic_models : sequence
        Copies of the acoustic model, each adapted to different speakers.
    regressor : RatingRegressor
    substitution_detector : SubstitutionDetector
    match_weights : ndarray
        Coefficients of the match features, and an intercept. A positive sum means that a recording
        matches its text.
    card : ModelCard
    """

    acoustic_models: Sequence[acoustic_model.Weights]
    regressor: RatingRegressor
    substitution_detector: SubstitutionDetector
    match_weights: NDArray
    card: ModelCard

    def save(self, path: Path) -> None:
        """Write the models to one file, with the acoustic models in half precision.

        Parameters
        ----------
        path : Path
            An ``.npz`` file.
        """
        arrays = [array.astype(np.float16) for model in self.acoustic_models for array in model]
        arrays += [*self.substitution_detector, *self.regressor.to_arrays(), self.match_weights]
        metadata = self.card.to_metadata() | {"listeners": len(self.acoustic_models)}
        save_arrays(path, arrays, metadata, kind=FILE_KIND)

    @classmethod
    def from_arrays(cls, arrays: Sequence[NDArray], metadata: dict[str, Any]) -> Self:
        """Rebuild the models from the content of a file that `save` wrote."""
        card = ModelCard.from_metadata(metadata)
        card.check_dependency("recogniser", acoustic_model.get_pretrained_hash())
        remaining_arrays = (array.astype(np.float32) for array in arrays)
        acoustic_models = [
            [next(remaining_arrays) for _ in acoustic_model.load_pretrained_weights()]
            for _ in range(metadata["listeners"])
        ]
        detector_arrays = [next(remaining_arrays) for _ in SubstitutionDetector._fields]
        *regressor_arrays, match_weights = remaining_arrays
        return cls(
            acoustic_models,
            RatingRegressor.from_arrays(regressor_arrays),
            SubstitutionDetector(*detector_arrays),
            match_weights,
            card,
        )

    def assess(
        self, signal: ArrayLike, text: str, *, check: bool = True, verbatim: bool = False
    ) -> Assessment:
        """Rate one recording, as the function `assess` does.

        Parameters
        ----------
        signal : array-like of shape (n_samples,)
            Audio at 16 kHz.
        text : str
            What the speaker was asked to read.
        check : bool, default=True
            Whether to refuse a recording that is not speech.
        verbatim : bool, default=False
            Whether to assume that each word was read once and in order.

        Returns
        -------
        assessment : Assessment
        """
        signal = validate_signal(signal)
        log_mel = compute_log_mel(signal)
        outputs_by_model, log_probabilities = self.compute_outputs(log_mel)
        decoded = miscues.decode_text(log_probabilities, text if isinstance(text, str) else "")

        match_features = miscues.extract_match_features(log_probabilities, decoded)
        match_logit = np.append(match_features, 1) @ self.match_weights
        matches_text = bool(decoded.attempts) and bool(match_logit > 0)
        if check and (not matches_text or decoded.count_matches() < _MIN_RELIABLE_WORD_COUNT):
            speech_detector.validate_speech(signal)
        if verbatim or not matches_text:
            decoded = decode_verbatim(log_probabilities, text)

        other_speech = decoded.get_other_speech()
        other_frame_count = sum(extra.end_frame - extra.start_frame for extra in other_speech)
        if other_frame_count > _MAX_OTHER_SPEECH_FRACTION * len(log_probabilities):
            log_mel = compute_log_mel(_mute_speech(signal, other_speech))
            outputs_by_model, log_probabilities = self.compute_outputs(log_mel)

        phrases = miscues.align_phrases(log_probabilities, decoded)
        return build_assessment(
            self._rate_phrases(phrases, outputs_by_model, log_mel),
            decoded,
            log_probabilities,
            duration_s=len(signal) / RATE,
            matches_text=matches_text,
        )

    def compute_outputs(self, log_mel: NDArray) -> tuple[list[NDArray], NDArray]:
        """Return each acoustic model's outputs, and the phone log-probabilities of their mean."""
        outputs = [compute_logits_in_blocks(log_mel, model) for model in self.acoustic_models]
        return outputs, features.compute_log_probabilities(np.mean(outputs, axis=0))

    def _rate_phrases(
        self, phrases: Sequence[Phrase], outputs_by_model: Sequence[NDArray], log_mel: NDArray
    ) -> list[RatedPhrase]:
        """Predict the experts' ratings, and lower them where a phone was replaced."""
        native_outputs = compute_native_outputs(log_mel, phrases)
        narrowband = features.is_narrowband(log_mel)
        rated_phrases = []
        for phrase in phrases:
            phone_features = np.stack(
                [
                    phrase.extract_features(outputs, native_outputs, log_mel, narrowband=narrowband)
                    for outputs in outputs_by_model
                ]
            )
            ratings = limit_ratings(
                self.regressor.predict(phone_features, phrase.aligned.word_indices),
                self.substitution_detector.predict(phone_features),
                phrase.aligned,
                narrowband=narrowband,
            )
            rated_phrases.append(RatedPhrase(phrase, ratings))
        return rated_phrases


@cache
def load_assessor() -> Assessor:
    """Load the pretrained models behind `assess`.

    Returns
    -------
    assessor : Assessor
        Its ``card`` gives the agreement with experts on held-out speakers.
    """
    return Assessor.from_arrays(*load_pretrained("assessor", kind=FILE_KIND))


def validate_signal(signal: ArrayLike) -> Signal:
    """Return `signal` as float32, or raise RecordingError if it cannot be assessed."""
    signal = np.asarray(signal, np.float32)
    if signal.ndim != 1:
        raise RecordingError(f"signal has the shape {signal.shape}, but must be one channel")
    if not np.isfinite(signal).all():
        raise RecordingError("signal has samples that are NaN or infinite")
    if len(signal) > MAX_DURATION_S * RATE:
        raise RecordingError(f"longer than the limit of {MAX_DURATION_S} s")
    if signal.size == 0 or np.ptp(signal) == 0:
        raise RecordingError("silent")
    return signal


def decode_verbatim(log_probabilities: NDArray, text: str) -> DecodedReading:
    """Force-align as many words of `text` as the frames can hold, each once and in order."""
    decoded = miscues.decode_text(log_probabilities, text, VERBATIM_COSTS)
    if not decoded.attempts:
        raise RecordingError("too short to hold the first word of its text")
    return decoded


def compute_logits_in_blocks(
    log_mel: NDArray, weights: acoustic_model.Weights | None = None
) -> NDArray:
    """Compute `acoustic_model.compute_logits` in blocks that fit in the processor's cache."""
    blocks = []
    for start in range(0, math.ceil(len(log_mel) / FRAME_STRIDE), _BLOCK_FRAMES):
        first = max(0, start - _CONTEXT_FRAMES)
        end = start + _BLOCK_FRAMES + _CONTEXT_FRAMES
        excerpt = log_mel[FRAME_STRIDE * first : FRAME_STRIDE * end]
        logits = acoustic_model.compute_logits(excerpt, weights)
        blocks.append(logits[start - first :][:_BLOCK_FRAMES])
    return np.vstack(blocks)


def compute_native_outputs(log_mel: NDArray, phrases: Sequence[Phrase]) -> NDArray:
    """Run the unadapted acoustic model on the frames that `phrases` span. Others get zeros."""
    first_frame = phrases[0].frames.start + phrases[0].aligned.start_frames[0]
    start = max(0, first_frame - _CONTEXT_FRAMES)
    end = phrases[-1].frames.start + phrases[-1].aligned.end_frames[-1] + _CONTEXT_FRAMES
    # The strided convolution's padding depends on the parity of the length, so that is preserved.
    parity = len(log_mel) % FRAME_STRIDE
    excerpt = log_mel[FRAME_STRIDE * start : FRAME_STRIDE * end + parity]
    excerpt_outputs = compute_logits_in_blocks(excerpt)

    outputs = np.zeros((math.ceil(len(log_mel) / FRAME_STRIDE), features.PHONE_COUNT), np.float32)
    outputs[start:end] = excerpt_outputs[: end - start]
    return outputs


def _mute_speech(signal: Signal, stretches: Sequence[miscues.ExtraSpeech]) -> Signal:
    """Return a copy of `signal` with silence in `stretches`."""
    muted = signal - signal.mean()
    for extra in stretches:
        muted[SAMPLES_PER_FRAME * extra.start_frame : SAMPLES_PER_FRAME * extra.end_frame] = 0
    return muted
