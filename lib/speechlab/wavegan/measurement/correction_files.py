"""The TextGrids in which a user corrects annotations, each tied to its recording."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from speechlab import audio
from speechlab.audio import RATE
from speechlab.corpora.spooling import SliceableSignal
from speechlab.errors import RecordingError
from speechlab.phonetics import annotation_readers, textgrids
from speechlab.phonetics.textgrids import Interval, Tiers
from speechlab.wavegan.measurement.corrections import Original, list_originals
from speechlab.wavegan.measurement.tokens import Token
from speechlab.wavegan.measurement.transcription import Track, split_words

VOT_TIER = "vot"

# A recording is identified by its duration and its level over time. Unlike a checksum, these
# survive a change of gain, file format or decoder.
_LEVEL_COUNT = 48
_MIN_LEVEL_DB = -30
_LEVEL_TOLERANCE_DB = 1.5
_LOSSLESS_SUFFIXES = (".wav", ".flac")
_LOSSLESS_DURATION_TOLERANCE_S = 0.002


def write_corrections_file(
    path: Path,
    signal: SliceableSignal,
    tracks: Sequence[Track],
    tokens_by_track: Sequence[Sequence[Token]],
    audio_path: Path | None,
) -> None:
    """Write each track's `vot` tier, below the user's own tiers or else our words and phones."""
    duration_s = len(signal) / RATE
    sidecar_path = _find_sidecar(audio_path)
    tiers: Tiers = {}
    originals_by_track = {}
    for track, tokens in zip(tracks, tokens_by_track, strict=True):
        if not sidecar_path and track.phones:
            phones = [phone for phone in track.phones if phone.word]
            tiers[_format_tier_name(track, "words")] = [
                (word[0].start, word[-1].end, word[0].word) for word in split_words(phones)
            ]
            tiers[_format_tier_name(track, "phones")] = [
                (phone.start, phone.end, phone.label) for phone in phones
            ]
        originals = list_originals(tokens, duration_s)
        originals_by_track[track.name] = originals
        tiers[_format_tier_name(track, VOT_TIER)] = [original.interval for original in originals]

    metadata = {
        "duration_s": duration_s,
        "levels_db": _compute_levels_db(signal),
        "originals": originals_by_track,
    }
    if not sidecar_path:
        metadata |= annotation_readers.describe_automatic_phones(tiers, duration_s)
    tiers |= textgrids.format_metadata(metadata, duration_s)
    textgrids.write_textgrid(path, tiers, duration_s, base_path=sidecar_path)


def read_corrections_file(path: Path, signal: SliceableSignal, audio_path: Path | None) -> Tiers:
    """Read the tiers of a recording's TextGrid, or raise RecordingError if it is another's."""
    tiers = textgrids.read_textgrid(path, recording=audio_path)
    duration_s = len(signal) / RATE
    if metadata := textgrids.parse_metadata(tiers):
        level_error_db = np.abs(np.subtract(metadata["levels_db"], _compute_levels_db(signal)))
        is_same_recording = (
            abs(metadata["duration_s"] - duration_s) <= textgrids.DURATION_TOLERANCE_S
            and level_error_db.max() <= _LEVEL_TOLERANCE_DB
        )
    else:
        is_same_recording = _has_duration(path, duration_s, audio_path)
    if not is_same_recording:
        raise make_mismatch_error(path)
    return tiers


def make_mismatch_error(path: Path) -> RecordingError:
    """Create the error for a TextGrid that has a recording's name, but annotates another."""
    return RecordingError(
        f"{path.name} in the directory for corrections belongs to another recording, and is "
        "never overwritten. Choose a new directory"
    )


def is_sidecar(path: Path, audio_path: Path | None) -> bool:
    """Return whether `path` is the TextGrid beside the recording."""
    sidecar_path = _find_sidecar(audio_path)
    return sidecar_path is not None and sidecar_path.samefile(path)


def _find_sidecar(audio_path: Path | None) -> Path | None:
    """Find the TextGrid beside a recording, if the recording is a file."""
    return annotation_readers.find_sidecar(audio_path, textgrids.SUFFIX) if audio_path else None


def _compute_levels_db(signal: SliceableSignal) -> list[float]:
    """Compute the level of `_LEVEL_COUNT` equal parts, relative to the loudest."""
    boundaries = np.linspace(0, len(signal), _LEVEL_COUNT + 1, dtype=int).tolist()
    parts = (signal[start:end] for start, end in pairwise(boundaries))
    power = np.array([np.square(part).sum() for part in parts], float)
    levels_db = audio.power_to_db(power / (power.max() or 1))
    return np.maximum(levels_db, _MIN_LEVEL_DB).round(1).tolist()


def _has_duration(path: Path, duration_s: float, audio_path: Path | None) -> bool:
    """Return whether a TextGrid lasts as long as the recording, or as the TextGrid beside it."""
    expected_durations_s = [duration_s]
    if sidecar_path := _find_sidecar(audio_path):
        expected_durations_s.append(textgrids.read_duration(sidecar_path))
    tolerance_s = textgrids.DURATION_TOLERANCE_S
    if audio_path and audio_path.suffix.lower() in _LOSSLESS_SUFFIXES:
        tolerance_s = _LOSSLESS_DURATION_TOLERANCE_S
    errors_s = np.subtract(expected_durations_s, textgrids.read_duration(path))
    return bool(np.abs(errors_s).min() <= tolerance_s)


def get_originals(tiers: Tiers, track: Track) -> list[Original] | None:
    """Return the track's annotations as they were written, or None if `tiers` has no record."""
    metadata = textgrids.parse_metadata(tiers)
    if not metadata:
        return None
    return [Original(*values) for values in metadata["originals"].get(track.name, [])]


def get_vot_intervals(tiers: Tiers, track: Track) -> list[Interval]:
    """Return the track's last `vot` tier, since ours is written below any of the user's own."""
    name = _format_tier_name(track, VOT_TIER)
    matching_tiers = _find_tiers(tiers, name)
    if not matching_tiers:
        raise RecordingError(
            f"its TextGrid in the directory for corrections has no tier {name!r}, and is never "
            "overwritten. Choose a new directory"
        )
    return matching_tiers[-1]


def annotates_mix(tiers: Tiers, tracks: Sequence[Track]) -> bool:
    """Return whether `tiers` has one `vot` tier for a recording whose channels were separated.

    Such intervals do not say which channel they belong to, so they apply to the mix.
    """
    channel_tracks = [track for track in tracks if track.channel and not track.speaker]
    if not channel_tracks or not _find_tiers(tiers, VOT_TIER):
        return False
    return not any(_find_tiers(tiers, _format_tier_name(track, VOT_TIER)) for track in tracks)


def _format_tier_name(track: Track, tier: str) -> str:
    """Prefix `tier` with the track's speaker or channel, if it has one."""
    return f"{track.name} - {tier}" if track.name else tier


def _find_tiers(tiers: Tiers, name: str) -> list[list[Interval]]:
    """List the tiers called `name`, ignoring case and the number that a repeated name gets."""
    return [
        intervals
        for tier_name, intervals in tiers.items()
        if tier_name.rstrip("0123456789 ").lower() == name.lower()
    ]
