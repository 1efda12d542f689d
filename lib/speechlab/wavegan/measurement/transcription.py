"""The phones of each speaker in a recording, from a file, a transcript or speech recognition."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.corpora import Recordings, spooling
from speechlab.corpora.spooling import SliceableSignal
from speechlab.errors import RecordingError
from speechlab.phonetics import alignment, annotation_readers, recognition
from speechlab.phonetics.alignment import Phone
from speechlab.phonetics.lexicon import SILENCE
from speechlab.wavegan.measurement import speaker_channels
from speechlab.wavegan.measurement.annotator import is_single_word
from speechlab.wavegan.measurement.speaker_channels import SpeakerChannels

WORD_LIST_SAMPLE_SIZE = 200

_CHANNEL_TIER = re.compile(r"channel (\d+)", re.IGNORECASE)


class PhoneSource(StrEnum):
    """Where a track's phones come from. The values are those of the column `phones_from`."""

    FILE = "file beside it"
    ALIGNED = "aligned text"
    SINGLE_WORD = "single word"
    RECOGNIZED = "recognised"


@dataclass(frozen=True)
class Track:
    """The 16 kHz signal and the phones of one speaker in a recording."""

    signal: SliceableSignal
    phones: list[Phone]  # empty for a single word
    source: PhoneSource
    channel: int | None = None  # from 1, if the channels hold different speakers
    speaker: str = ""  # if a TextGrid's tiers name one

    @property
    def name(self) -> str:
        """The prefix of the track's tiers in a TextGrid, which is empty for a sole speaker."""
        if self.speaker or self.channel is None:
            return self.speaker
        return f"channel {self.channel}"

    def get_speaker_id(self, recording_speaker: str) -> str:
        """Identify the speaker, so that the speakers of two channels are never pooled."""
        if self.speaker or self.channel is None:
            return self.speaker or recording_speaker
        return f"{recording_speaker} {self.name}".strip()


class Transcriber:
    """Load recordings as tracks, taking the phones from the first source that applies.

    1. A TextGrid or a .PHN file beside the recording.
    2. Forced alignment of the recording's `text`.
    3. None, if the recording is a single word and so are most of the others.
    4. Speech recognition.
    """

    def __init__(self, recordings: Recordings) -> None:
        self.recordings = recordings

    def load_tracks(self, name: str, *, mix_channels: bool = False) -> list[Track]:
        """Load a track for each speaker tier, and for each channel with its own speaker."""
        recording = self.recordings.table.loc[name]
        stream = self.recordings.open_stream(name, split_speakers=not mix_channels)
        tiers = (
            annotation_readers.read_sidecar_phones(recording.path) if "path" in recording else {}
        )
        channels = SpeakerChannels(spooling.read_channels(stream), stream.balances_db)
        if tiers:
            return [
                track
                for speaker, phones in tiers.items()
                for track in _assign_channels(speaker, phones, channels, PhoneSource.FILE)
            ]
        text = recording.get("text")
        if pd.notna(text) and text and stream.duration_s <= alignment.MAX_DURATION_S:
            return self._align_text(text, channels)
        return [self._transcribe_channel(number, channels) for number in channels.signals]

    def load_mix(self, name: str) -> SliceableSignal:
        """Load the mix of a recording's channels."""
        stream = self.recordings.open_stream(name, split_speakers=False)
        return spooling.read_channels(stream)[None]

    @cached_property
    def _is_word_list(self) -> bool:
        """Whether most recordings are single words. Among sentences, a short "No" is no onset."""
        is_word = []
        for name in self.recordings.sample(WORD_LIST_SAMPLE_SIZE, seed=0).table.index:
            with suppress(RecordingError):  # reported when that recording is measured
                is_word.append(is_single_word(self.load_mix(name)))
        return 2 * sum(is_word) >= len(is_word)

    def _align_text(self, text: str, channels: SpeakerChannels) -> list[Track]:
        """Align `text` with the channel that it fits, or else with the mix of all channels."""
        aligned = {}
        if len(channels.signals) > 1:
            for number, signal in channels.signals.items():
                with suppress(RecordingError):
                    phones = alignment.align_text(signal[:], text).to_phones()
                    track = Track(signal, phones, PhoneSource.ALIGNED, number)
                    aligned[number] = _remove_crosstalk(track, channels)
        if not aligned:
            mix = np.mean([signal[:] for signal in channels.signals.values()], axis=0)
            phones = alignment.align_text(mix, text).to_phones()
            return _assign_channels("", phones, channels, PhoneSource.ALIGNED)
        return [
            aligned.get(number) or self._transcribe_channel(number, channels)
            for number in channels.signals
        ]

    def _transcribe_channel(self, number: int | None, channels: SpeakerChannels) -> Track:
        """Transcribe a channel that has neither a phone file nor a text."""
        signal = channels.signals[number]
        if is_single_word(signal) and self._is_word_list:
            return Track(signal, [], PhoneSource.SINGLE_WORD, number)
        phones = recognition.recognize_phones(signal)
        return _remove_crosstalk(Track(signal, phones, PhoneSource.RECOGNIZED, number), channels)


def _assign_channels(
    speaker: str, phones: list[Phone], channels: SpeakerChannels, source: PhoneSource
) -> list[Track]:
    """Pair one tier's phones with the channel that they were spoken in.

    A tier without a speaker may transcribe a whole dialogue, so its words are assigned one by one.
    """
    numbers = list(channels.signals)
    if len(numbers) == 1:
        return [Track(channels.signals[numbers[0]], phones, source, numbers[0], speaker)]
    if (match := _CHANNEL_TIER.fullmatch(speaker)) and int(match[1]) in channels.signals:
        return [Track(channels.signals[int(match[1])], phones, source, int(match[1]))]

    words = split_words(phones)
    spans_s = _get_spans_s(words)
    is_spoken = np.array([channels.detect_speech(number, spans_s) for number in numbers])

    # The main channel has the most of these words, and then the most of its energy within them.
    def rank_channel(index: int) -> tuple[int, float]:
        signal = channels.signals[numbers[index]]
        word_energy = speaker_channels.measure_energies(signal, spans_s).sum()
        return is_spoken[index].sum(), word_energy / speaker_channels.measure_total_energy(signal)

    main_index = max(range(len(numbers)), key=rank_channel)
    if speaker:
        main_number = numbers[main_index]
        return [Track(channels.signals[main_number], phones, source, main_number, speaker)]

    is_elsewhere = is_spoken.any(axis=0) & ~is_spoken[main_index]
    channel_indices = np.where(is_elsewhere, is_spoken.argmax(axis=0), main_index)
    return [
        Track(
            channels.signals[number], _join_words(words, channel_indices == index), source, number
        )
        for index, number in enumerate(numbers)
    ]


def _remove_crosstalk(track: Track, channels: SpeakerChannels) -> Track:
    """Remove the words that leaked into the track's channel from another speaker's."""
    if len(channels.signals) == 1:
        return track
    words = split_words(track.phones)
    is_crosstalk = channels.detect_crosstalk(track.channel, _get_spans_s(words))
    return replace(track, phones=_join_words(words, ~is_crosstalk))


def _get_spans_s(words: list[list[Phone]]) -> NDArray:
    """Return the (words, 2) start and end times."""
    return np.array([(word[0].start, word[-1].end) for word in words]).reshape(-1, 2)


def split_words(phones: list[Phone]) -> list[list[Phone]]:
    """Group phones into words, without the pauses. With no word tier, split at pauses."""
    words: list[list[Phone]] = []
    previous_end_s = -np.inf
    for phone in phones:
        if phone.label == SILENCE:
            continue
        follows_pause = phone.start > previous_end_s and not phone.word
        if phone.initial or follows_pause or not words:
            words.append([])
        words[-1].append(phone)
        previous_end_s = phone.end
    return words


def _join_words(words: list[list[Phone]], mask: NDArray) -> list[Phone]:
    """Concatenate the phones of the words that `mask` selects."""
    return [phone for index in np.flatnonzero(mask) for phone in words[index]]
