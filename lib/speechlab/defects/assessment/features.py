"""Pronunciation features: what an adapted acoustic model outputs for each phone of a text.

An adapted model has 2 * PHONE_COUNT + 1 outputs for each 20 ms frame: the phones' logits, a logit
for each phone of how acceptable the raters would find the frame as that phone, and an estimate of
the sentence's accuracy.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, expit, log_softmax

from speechlab.audio import HOP_LENGTH
from speechlab.defects.assessment.confusions import CONFUSION_MASK
from speechlab.phonetics import alignment, lexicon
from speechlab.phonetics.alignment import Alignment
from speechlab.phonetics.lexicon import PHONES, SILENCE_ID

PHONE_COUNT = len(PHONES)
PHONE_OUTPUTS = slice(0, PHONE_COUNT)
RATING_OUTPUTS = slice(PHONE_COUNT, 2 * PHONE_COUNT)
ACCURACY_OUTPUT = -1

FRAME_DURATION_S = 0.02
FRAME_STRIDE = 2  # log-mel frames of 10 ms in each output frame
SAMPLES_PER_FRAME = FRAME_STRIDE * HOP_LENGTH
MIN_PHONE_FRAMES = 2
MAX_PHRASE_PHONES = 50  # the regressor saw no longer sentences
OMITTED = "omitted"

_MIN_LOG_PROBABILITY = -9.0  # keeps one mispronounced phone from derailing the alignment
_MAX_OMITTED_FRAMES = 3  # an omitted phone is squeezed into about MIN_PHONE_FRAMES
_MAX_MARGIN = 9.0
_HIGH_BANDS = slice(34, None)  # the mel bands above 4.5 kHz
_MAX_EMPTY_BAND_BELS = 0.1
_EDGE_FRAMES = 3  # the abrupt start and end of a signal have energy in every band
_IS_CONSONANT = np.isin(PHONES, lexicon.CONSONANTS)


def compute_log_probabilities(outputs: NDArray) -> NDArray:
    """Convert an acoustic model's outputs to log-probabilities, with a floor for speech phones.

    Parameters
    ----------
    outputs : ndarray of shape (n_frames, n_outputs)

    Returns
    -------
    log_probabilities : ndarray of shape (n_frames, PHONE_COUNT)
    """
    log_probabilities = log_softmax(outputs[:, PHONE_OUTPUTS], axis=1)
    speech_columns = log_probabilities[:, SILENCE_ID + 1 :]
    speech_columns[:] = np.log(np.exp(speech_columns) + np.float32(np.exp(_MIN_LOG_PROBABILITY)))
    return log_probabilities


def align_pronunciations(log_probabilities: NDArray, pronunciations: Sequence[str]) -> Alignment:
    """Force-align words that are written as phones, such as "R EH D"."""
    return alignment.align_words(
        log_probabilities, pronunciations, min_phone_frames=MIN_PHONE_FRAMES
    )


def is_narrowband(log_mel: NDArray) -> bool:
    """Return whether the bands above 4.5 kHz stay at their floor, as in telephone speech."""
    high_bands = log_mel[_EDGE_FRAMES:-_EDGE_FRAMES, _HIGH_BANDS]
    return bool(high_bands.max(initial=0) < _MAX_EMPTY_BAND_BELS)


def average_frames(values: NDArray, aligned: Alignment) -> NDArray:
    """Average `values` over each phone's frames: (n_frames, ...) to (n_phones, ...)."""
    sums = _sum_spans(values, aligned.start_frames, aligned.end_frames)
    return (sums.T / _get_durations(aligned)).T


def compute_gop(log_probabilities: NDArray, aligned: Alignment) -> NDArray:
    """Compute each phone's goodness of pronunciation (GOP), after Witt and Young (2000).

    Parameters
    ----------
    log_probabilities : ndarray of shape (n_frames, PHONE_COUNT)
    aligned : Alignment

    Returns
    -------
    gop : ndarray of shape (n_phones,)
        In nats per frame. It is 0 if the phone is the most probable one in all its frames, and
        negative otherwise.
    """
    margins = _select_targets(log_probabilities, aligned) - log_probabilities.max(axis=1)
    return average_frames(margins, aligned)


def identify_phones(log_probabilities: NDArray, aligned: Alignment) -> list[str]:
    """Return the most probable phone in the frames of each aligned phone, or ``OMITTED``."""
    target_ids = aligned.phone_ids
    predicted_ids = average_frames(np.exp(log_probabilities), aligned).argmax(axis=1)

    # Forced alignment gives an omitted phone a few frames of a neighboring sound.
    previous_ids = np.insert(target_ids[:-1], 0, SILENCE_ID)
    next_ids = np.append(target_ids[1:], SILENCE_ID)
    is_neighbor = (predicted_ids == previous_ids) | (predicted_ids == next_ids)
    is_other_class = _IS_CONSONANT[predicted_ids] != _IS_CONSONANT[target_ids]
    is_brief_mismatch = (predicted_ids != target_ids) & (
        _get_durations(aligned) <= _MAX_OMITTED_FRAMES
    )
    is_omitted = (predicted_ids == SILENCE_ID) | (
        is_brief_mismatch & (is_neighbor | is_other_class)
    )
    return np.where(is_omitted, OMITTED, np.array(PHONES)[predicted_ids]).tolist()


def extract_phone_features(
    outputs: NDArray,
    native_outputs: NDArray,
    log_mel: NDArray,
    aligned: Alignment,
    *,
    narrowband: bool,
) -> NDArray:
    """Return the regressor's input. The pretrained weights fix the order of the columns.

    Parameters
    ----------
    outputs : ndarray of shape (n_frames, 2 * PHONE_COUNT + 1)
        Outputs of an adapted acoustic model.
    native_outputs : ndarray of shape (n_frames, PHONE_COUNT)
        Outputs of the acoustic model that was trained on native speakers alone.
    log_mel : ndarray of shape (about 2 * n_frames, n_bands)
        The models' input.
    aligned : Alignment
    narrowband : bool
        The result of `is_narrowband` for the whole recording.

    Returns
    -------
    features : ndarray of shape (n_phones, n_features)
    """
    log_probabilities = compute_log_probabilities(outputs)
    probabilities = np.exp(log_probabilities)
    target_log_probabilities = _select_targets(log_probabilities, aligned)
    rating_logits = _select_targets(outputs[:, RATING_OUTPUTS], aligned)
    native_log_probabilities = compute_log_probabilities(native_outputs)
    native_target_log_probabilities = _select_targets(native_log_probabilities, aligned)
    spectra = log_mel[::FRAME_STRIDE]
    loudness = spectra.mean(axis=1)
    spectral_flux = np.abs(np.diff(spectra, axis=0, prepend=spectra[:1])).mean(axis=1)

    averaged_tracks = np.column_stack(
        [
            target_log_probabilities,
            np.exp(target_log_probabilities),
            target_log_probabilities - log_probabilities.max(axis=1),
            rating_logits,
            expit(rating_logits),
            outputs[:, ACCURACY_OUTPUT],
            entr(probabilities).sum(axis=1),
            loudness,
            spectral_flux,
            native_target_log_probabilities,
            np.exp(native_target_log_probabilities),
            native_log_probabilities.max(axis=1),
        ]
    )
    extreme_tracks = np.column_stack([target_log_probabilities, rating_logits, loudness])
    columns = [
        np.eye(PHONE_COUNT)[aligned.phone_ids],
        np.sqrt(average_frames(probabilities, aligned)),
        average_frames(averaged_tracks, aligned),
        _reduce_frames(np.maximum, extreme_tracks, aligned),
        _reduce_frames(np.minimum, extreme_tracks, aligned),
        _extract_timing_features(1 - probabilities[:, SILENCE_ID], aligned),
        _compute_margins(log_probabilities, aligned),
        _compute_margins(outputs[:, RATING_OUTPUTS], aligned),
        _compute_margins(native_log_probabilities, aligned),
        np.full(len(aligned.phone_ids), narrowband),
    ]
    return np.column_stack(columns).astype(np.float32)


def _compute_margins(scores: NDArray, aligned: Alignment) -> NDArray:
    """Return each phone's lead in mean score over its best confusable rival, and over any."""
    means = average_frames(scores, aligned)
    targets = np.arange(len(means)), aligned.phone_ids
    margins = means[targets][:, np.newaxis] - means
    margins[targets] = _MAX_MARGIN
    confusable_margins = np.where(CONFUSION_MASK[aligned.phone_ids], margins, _MAX_MARGIN)
    return np.column_stack([confusable_margins.min(axis=1), margins.min(axis=1)])


def _extract_timing_features(speech_probabilities: NDArray, aligned: Alignment) -> NDArray:
    """Return each phone's duration, adjacent pauses and position, and the sentence's pace."""
    word_indices = aligned.word_indices
    start_frames = aligned.start_frames
    end_frames = aligned.end_frames
    durations = _get_durations(aligned)
    phone_count = len(word_indices)
    word_count = word_indices[-1] + 1
    gaps = start_frames[1:] - end_frames[:-1]

    # Speech in a pause is a false start or a filler. There is one more pause than phones.
    pause_starts = np.insert(end_frames, 0, 0)
    pause_ends = np.append(start_frames, len(speech_probabilities))
    speech_in_pauses = _sum_spans(speech_probabilities, pause_starts, pause_ends)

    sentence_features = [
        np.log((end_frames[-1] - start_frames[0]) / phone_count),
        np.log(durations.mean()),
        np.log1p(gaps.sum() / word_count),
        np.log(min(phone_count, MAX_PHRASE_PHONES)),
    ]
    is_word_initial = np.diff(word_indices, prepend=-1) > 0
    is_word_final = np.diff(word_indices, append=word_count) > 0
    word_lengths = np.bincount(word_indices)
    return np.column_stack(
        [
            np.log(durations),
            durations == MIN_PHONE_FRAMES,
            np.log1p(np.insert(gaps, 0, 0)),
            np.log1p(np.append(gaps, 0)),
            np.log1p(speech_in_pauses[:-1]),
            np.log1p(speech_in_pauses[1:]),
            is_word_initial,
            is_word_final,
            word_indices == word_count - 1,
            np.log(word_lengths[word_indices]),
            np.tile(sentence_features, (phone_count, 1)),
        ]
    )


def _get_durations(aligned: Alignment) -> NDArray:
    """Return the number of frames in each phone."""
    return aligned.end_frames - aligned.start_frames


def _select_targets(values: NDArray, aligned: Alignment) -> NDArray:
    """Pick each frame's entry for its aligned phone: (n_frames, PHONE_COUNT) to (n_frames,)."""
    return values[np.arange(len(values)), aligned.get_frame_phone_ids()]


def _sum_spans(values: NDArray, start_frames: NDArray, end_frames: NDArray) -> NDArray:
    """Sum `values` over each span of frames: (n_frames, ...) to (n_spans, ...)."""
    cumulative_sums = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, dtype=float, out=cumulative_sums[1:])
    return cumulative_sums[end_frames] - cumulative_sums[start_frames]


def _reduce_frames(reduction: np.ufunc, values: NDArray, aligned: Alignment) -> NDArray:
    """Reduce `values` over each phone's frames: (n_frames, n_columns) to (n_phones, n_columns)."""
    boundaries = np.column_stack([aligned.start_frames, aligned.end_frames]).ravel()
    padded_values = np.vstack([values, values[:1]])  # the last boundary must be a valid index
    return reduction.reduceat(padded_values, boundaries)[::2]  # odd rows are the pauses
