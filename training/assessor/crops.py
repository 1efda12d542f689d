"""Augmented crops for adapting the acoustic model: sentences, substitutions and single words."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, sosfilt

from assessor.data import MAX_PHONE_RATING, RatedReading
from speechlab.audio import RATE, Signal, augmentation, fit_length
from speechlab.defects.assessment.confusions import CONFUSION_MASK
from speechlab.defects.assessment.features import FRAME_STRIDE, SAMPLES_PER_FRAME
from speechlab.nn.trainer import Batch
from speechlab.phonetics.acoustic_model_training import CROP_FRAMES, sample_augmented_crop
from speechlab.phonetics.alignment import Alignment
from speechlab.phonetics.lexicon import SILENCE_ID

_NATIVE_FRACTION = 0.2  # of the crops; learners' accepted phones alone blur pairs like S and TH
_SINGLE_WORD_FRACTION = 0.15
_SUBSTITUTION_FRACTION = 0.3  # of the sentence crops
_SUBSTITUTED_PHONE_FRACTION = 0.15  # of the phones in such a crop
_TELEPHONE_PROBABILITY = 0.1  # besides the band-limiting of `sample_augmented_crop`
_SINGLE_WORD_TELEPHONE_PROBABILITY = 0.4
_TELEPHONE_FILTER = butter(4, (300, 3400), "bandpass", fs=RATE, output="sos")
_MARGIN_FRAMES = 15  # of silence that a crop may include on either side of the speech
_MAX_WORD_MARGIN_FRAMES = 8
_ACCURACY_MEAN = 8
_ACCURACY_STD = 1.5


class LabeledFrames(NamedTuple):
    """Audio and its targets, with a row for every 20 ms. Ratings are scaled to at most 1."""

    samples: NDArray
    phone_ids: NDArray
    ratings: NDArray
    teacher_targets: NDArray  # zero where there are none

    def select(self, rows: slice | NDArray) -> "LabeledFrames":
        """Return these rows of every array."""
        return LabeledFrames(*(array[rows] for array in self))


def label_frames(
    reading: RatedReading, aligned: Alignment, teacher_targets: NDArray
) -> LabeledFrames:
    """Divide a reading into frames, and attach their targets."""
    frame_count = aligned.frame_count
    samples = fit_length(reading.signal, frame_count * SAMPLES_PER_FRAME)
    ratings = np.append(reading.phone_ratings / MAX_PHONE_RATING, 1).astype(np.float32)
    missing_count = max(0, frame_count - len(teacher_targets))
    return LabeledFrames(
        samples.reshape(frame_count, SAMPLES_PER_FRAME),
        aligned.get_frame_phone_ids().astype(np.int32),
        ratings[aligned.get_frame_phone_indices()],
        np.pad(teacher_targets[:frame_count], [(0, missing_count), (0, 0)]),
    )


def simulate_telephone(signal: Signal, rng: np.random.Generator) -> Signal:
    """Limit a signal to 4 kHz, and half of the time to the band from 300 to 3,400 Hz."""
    if rng.random() < 0.5:
        signal = sosfilt(_TELEPHONE_FILTER, signal).astype(np.float32)
    return augmentation.limit_bandwidth(signal)


class CropSampler:
    """Draws training crops from aligned readings."""

    def __init__(
        self,
        readings: Sequence[RatedReading],
        alignments: Sequence[Alignment],
        teacher_targets: Sequence[NDArray],
    ) -> None:
        self._readings = readings
        self._alignments = alignments
        self._frames = list(map(label_frames, readings, alignments, teacher_targets))
        self._sampling_weights = _compute_sampling_weights(readings, alignments)

        # The correctly pronounced examples of each phone, by speaker and phone.
        self._examples: dict[tuple[str, int], list[tuple[int, slice]]] = defaultdict(list)
        for index, (reading, aligned) in enumerate(zip(readings, alignments, strict=True)):
            for position in np.flatnonzero(reading.phone_ratings == MAX_PHONE_RATING):
                rows = slice(aligned.start_frames[position], aligned.end_frames[position])
                self._examples[reading.speaker, aligned.phone_ids[position]].append((index, rows))

    def draw_crop(self, rng: np.random.Generator) -> Batch:
        """Return log-mel features, phones, ratings, teacher targets and the sentence's accuracy.

        The accuracy is standardized, and NaN for a crop of single words.
        """
        if rng.random() < _SINGLE_WORD_FRACTION:
            return *self._draw_single_words(rng), np.array(np.nan, np.float32)
        index = self._draw_reading_index(rng)
        fraction = _SUBSTITUTED_PHONE_FRACTION * (rng.random() < _SUBSTITUTION_FRACTION)
        frames = self._substitute_phones(index, fraction, rng)
        accuracy = (self._readings[index].accuracy - _ACCURACY_MEAN) / _ACCURACY_STD
        *crop, _ = _augment_frames(frames, _TELEPHONE_PROBABILITY, rng)
        return *crop, np.array(accuracy, np.float32)

    def _draw_reading_index(self, rng: np.random.Generator) -> int:
        return int(rng.choice(len(self._readings), p=self._sampling_weights))

    def _substitute_phones(
        self, index: int, fraction: float, rng: np.random.Generator
    ) -> LabeledFrames:
        """Replace a `fraction` of a reading's phones with its speaker's confusable ones.

        The model must then identify a phone by its sound, and cannot infer it from its word.
        """
        aligned = self._alignments[index]
        frames = self._frames[index]
        start = max(0, aligned.start_frames[0] - _MARGIN_FRAMES)
        segments = []
        for position in np.flatnonzero(rng.random(len(aligned.phone_ids)) < fraction):
            confusable_ids = np.flatnonzero(CONFUSION_MASK[aligned.phone_ids[position]]).tolist()
            keys = [(self._readings[index].speaker, phone_id) for phone_id in confusable_ids]
            candidates = [self._examples[key] for key in keys if key in self._examples]
            if candidates:
                examples = candidates[rng.integers(len(candidates))]
                source_index, rows = examples[rng.integers(len(examples))]
                segments.append(frames.select(slice(start, aligned.start_frames[position])))
                segments.append(self._frames[source_index].select(rows))
                start = aligned.end_frames[position]
        segments.append(frames.select(slice(start, aligned.end_frames[-1] + _MARGIN_FRAMES)))
        return LabeledFrames(*map(np.concatenate, zip(*segments, strict=True)))

    def _draw_single_words(self, rng: np.random.Generator) -> Batch:
        """Fill a crop with words that are each normalized alone, as a recording of one word is."""
        words = []
        output_count = CROP_FRAMES // FRAME_STRIDE
        frame_count = 0
        while frame_count < output_count:
            frames = self._cut_word(self._draw_reading_index(rng), rng)
            log_mel, *targets, length = _augment_frames(
                frames, _SINGLE_WORD_TELEPHONE_PROBABILITY, rng
            )
            length = min(length, output_count - frame_count)
            words.append([log_mel[: FRAME_STRIDE * length], *(array[:length] for array in targets)])
            frame_count += length
        return tuple(map(np.concatenate, zip(*words, strict=True)))

    def _cut_word(self, index: int, rng: np.random.Generator) -> LabeledFrames:
        """Cut a random word, and surround it with the silence that starts its recording."""
        aligned = self._alignments[index]
        in_word = aligned.word_indices == rng.choice(aligned.word_indices)
        word_rows = np.arange(aligned.start_frames[in_word][0], aligned.end_frames[in_word][-1])
        max_margin = min(_MAX_WORD_MARGIN_FRAMES, aligned.start_frames[0] // 2)
        before, after = map(np.arange, rng.integers(max_margin + 1, size=2))
        return self._frames[index].select(np.concatenate([before, word_rows, after]))


def _augment_frames(
    frames: LabeledFrames, telephone_probability: float, rng: np.random.Generator
) -> tuple[NDArray, NDArray, NDArray, NDArray, int]:
    """Return an augmented crop, its three targets, and its frame count without the padding."""
    is_telephone = rng.random() < telephone_probability
    row_numbers = np.repeat(np.arange(1, len(frames.phone_ids) + 1), FRAME_STRIDE)
    log_mel, crop_numbers = sample_augmented_crop(
        frames.samples.ravel(),
        row_numbers,
        rng,
        channel=partial(simulate_telephone, rng=rng) if is_telephone else None,
    )
    # Row number 0 is the padding.
    return (
        log_mel,
        np.insert(frames.phone_ids, 0, SILENCE_ID)[crop_numbers],
        np.insert(frames.ratings, 0, 1)[crop_numbers],
        np.insert(frames.teacher_targets, 0, 0, axis=0)[crop_numbers],
        int(np.count_nonzero(crop_numbers)),
    )


def _compute_sampling_weights(
    readings: Sequence[RatedReading], alignments: Sequence[Alignment]
) -> NDArray:
    """Return each reading's probability of being cropped, which grows with its duration."""
    spans = [aligned.end_frames[-1] - aligned.start_frames[0] for aligned in alignments]
    weights = np.array(spans, float) + 2 * _MARGIN_FRAMES
    is_native = np.array([reading.is_native for reading in readings])
    if is_native.any():
        native_total = _NATIVE_FRACTION / (1 - _NATIVE_FRACTION) * weights[~is_native].sum()
        weights[is_native] *= native_total / weights[is_native].sum()
    return weights / weights.sum()
