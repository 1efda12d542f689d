"""Duplicate recordings and speakers, which would put one person on both sides of a split."""

import enum
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from speechlab.corpora import Recordings, SkipReason
from speechlab.evaluation import audio_fingerprints, recording_cache, speaker_similarity
from speechlab.evaluation.confounders import AuditWarning

# Two speaker ids whose ages in the table differ by more than this are different people.
MAX_AGE_DIFFERENCE_YEARS = 3

_CACHED_SIGNAL_COUNT = 16


class DuplicateReason(enum.StrEnum):
    """Why two recordings are duplicates. Each value is shown to the owner of the data."""

    IDENTICAL_AUDIO = "identical audio"
    TRANSFORMED_COPY = "the same recording in another encoding, rate, level or trim"
    SAME_VOICE = "probably one voice under two speaker ids"


def merge_copies(recordings: Recordings) -> None:
    """Set ``copy_id``, merge the speakers who share a recording, and skip identical audio."""
    table = recordings.table
    table["copy_id"] = compute_copy_ids(recordings)

    names = table.index.to_series()
    first_identical_names = names.groupby(table.audio_id).transform("first")
    first_copy_names = names.groupby(table.copy_id).transform("first")
    for name, identical_name, copy_name in zip(
        names, first_identical_names, first_copy_names, strict=True
    ):
        if identical_name != name:
            _record_pair(recordings, name, identical_name, DuplicateReason.IDENTICAL_AUDIO)
        elif copy_name != name:
            _record_pair(recordings, name, copy_name, DuplicateReason.TRANSFORMED_COPY)

    table["speaker"] = table.speaker.to_numpy()[_link_rows(table.speaker, table.copy_id)]
    recordings.drop_duplicates()


def merge_matching_voices(recordings: Recordings) -> None:
    """Merge the speaker ids that have the same voice, unless their age or sex differs."""
    table = recordings.table
    if table.speaker.nunique() < speaker_similarity.MIN_SPEAKER_COUNT:
        return
    cepstra = recording_cache.map_recordings(
        speaker_similarity.compute_segment_cepstra, recordings, "Comparing voices"
    )
    rows_by_speaker = table.groupby("speaker").indices
    cepstra_by_speaker = {
        speaker: np.vstack([cepstra[row] for row in rows])
        for speaker, rows in rows_by_speaker.items()
    }

    voice_ids = pd.factorize(table.speaker)[0]
    for speaker, other_speaker in speaker_similarity.find_matching_speakers(cepstra_by_speaker):
        row = rows_by_speaker[speaker][0]
        other_row = rows_by_speaker[other_speaker][0]
        if _have_compatible_demographics(table.iloc[[row, other_row]]):
            name, other_name = table.index[[row, other_row]]
            _record_pair(recordings, name, other_name, DuplicateReason.SAME_VOICE)
            voice_ids[voice_ids == voice_ids[other_row]] = voice_ids[row]
    table["speaker"] = table.speaker.to_numpy()[_link_rows(voice_ids)]


def compute_copy_ids(*collections: Recordings) -> NDArray:
    """Number the recordings of all `collections` in turn, with one number for a set of copies."""
    sources = [(recordings, name) for recordings in collections for name in recordings.table.index]
    audio_ids = np.concatenate([recordings.table.audio_id for recordings in collections])
    peaks = []
    for recordings in collections:
        peaks += recording_cache.map_recordings(
            audio_fingerprints.extract_peaks, recordings, "Searching for copies"
        )

    @lru_cache(maxsize=_CACHED_SIGNAL_COUNT)
    def load_signal(index: int) -> NDArray:
        recordings, name = sources[index]
        sample_rate = audio_fingerprints.SAMPLE_RATE
        signal = recordings.signal(name, sample_rate)
        return signal[: audio_fingerprints.MAX_DURATION_S * sample_rate].copy()

    return _link_rows(audio_ids, audio_fingerprints.group_copies(peaks, load_signal))


def format_pairs(pairs: Sequence[Mapping[str, str]]) -> list[str]:
    """Format one line for each pair of duplicates. The lines name files and speakers.

    Parameters
    ----------
    pairs : sequence of dict
        As in `Recordings.duplicate_pairs`.

    Returns
    -------
    lines : list of str
    """
    return [
        f"Duplicate: {pair['recording']} (speaker {pair['speaker']}) and "
        f"{pair['other_recording']} (speaker {pair['other_speaker']}): {pair['reason']}"
        for pair in pairs
    ]


def make_warnings(recordings: Recordings) -> list[AuditWarning]:
    """Count the duplicates that `audit.prepare` found, without naming any."""
    warnings = []
    if count := recordings.count_skipped(SkipReason.DUPLICATE_AUDIO):
        text = f"Recordings left out as identical to another: {count}. Every score is without them."
        warnings.append(AuditWarning("copies", text))

    if count := recordings.count_skipped(SkipReason.CONFLICTING_LABELS):
        text = (
            f"Recordings left out because identical audio has another label: {count}. Every "
            "score is without them, but other labels may be wrong too."
        )
        warnings.append(AuditWarning("labels", text))

    table = recordings.table
    if "copy_id" in table and (count := table.copy_id.duplicated().sum()):
        text = (
            "Recordings that are copies of another, in a different encoding, rate, level or trim: "
            f"{count}. Their speakers count as one person, so in every score the copies are on "
            "one side of each split."
        )
        if conflict_count := (table.groupby("copy_id").label.nunique() > 1).sum():
            text += f" Sets of copies whose labels disagree: {conflict_count}."
        warnings.append(AuditWarning("copies", text))

    reasons = [pair["reason"] for pair in recordings.duplicate_pairs]
    if count := reasons.count(DuplicateReason.SAME_VOICE):
        text = (
            f"Pairs of speaker ids that probably have the same voice: {count}. Each pair counts as "
            "one person, so in every score it is on one side of each split."
        )
        warnings.append(AuditWarning("same voice", text))
    return warnings


def _record_pair(
    recordings: Recordings, name: str, other_name: str, reason: DuplicateReason
) -> None:
    """Add a pair to `recordings.duplicate_pairs`, unless an earlier call listed it."""
    for pair in recordings.duplicate_pairs:
        if pair["recording"] == name and pair["other_recording"] == other_name:
            return
    speaker_ids = recordings.table.speaker
    recordings.duplicate_pairs.append(
        {
            "recording": name,
            "speaker": str(speaker_ids[name]),
            "other_recording": other_name,
            "other_speaker": str(speaker_ids[other_name]),
            "reason": reason.value,
        }
    )


def _have_compatible_demographics(rows: pd.DataFrame) -> bool:
    """Test whether the rows' sex and age, where the table gives them, could be one person's."""
    if "sex" in rows and rows.sex.nunique() > 1:
        return False
    if "age" in rows and pd.api.types.is_numeric_dtype(rows.age):
        return not rows.age.max() - rows.age.min() > MAX_AGE_DIFFERENCE_YEARS
    return True


def _link_rows(*columns: ArrayLike) -> NDArray:
    """Find the first row that a chain of equal values in `columns` connects each row to."""
    row_count = len(np.asarray(columns[0]))
    rows = np.arange(row_count)
    graph = sparse.eye_array(row_count)
    for column in columns:
        first_rows = pd.Series(rows).groupby(np.asarray(column)).transform("first")
        graph += sparse.coo_array((np.ones(row_count), (rows, first_rows)), graph.shape)
    _, component_ids = sparse.csgraph.connected_components(graph, directed=False)
    _, component_starts = np.unique(component_ids, return_index=True)
    return component_starts[component_ids]
