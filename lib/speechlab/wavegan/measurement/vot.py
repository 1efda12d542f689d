"""The voice onset time of every stop before a vowel, on each recording's own timeline."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from speechlab.audio import RATE
from speechlab.corpora import Recordings
from speechlab.corpora.spooling import SliceableSignal
from speechlab.phonetics import textgrids
from speechlab.phonetics.alignment import Phone
from speechlab.phonetics.textgrids import Tiers
from speechlab.wavegan.measurement import correction_files, corrections, migration, network, onsets
from speechlab.wavegan.measurement.annotator import MIN_CLIP_LENGTH, MIN_PEAK_TO_PEAK, annotate_clip
from speechlab.wavegan.measurement.stops import measure_stops
from speechlab.wavegan.measurement.tokens import Token
from speechlab.wavegan.measurement.transcription import Track, Transcriber

COLUMNS = (
    "speaker",
    "word",
    "stop",
    "release_s",
    "vot_ms",
    "reason",
    "position",
    "start_s",
    "end_s",
    "phones_from",
    "corrected",
    "channel",
    "confidence",
)

MAX_EARLY_START_S = 0.06  # by which a stop's events may precede its interval among the phones
MIN_RELEASE_PROBABILITY = 0.1  # of a transcribed stop; chosen on the validation speakers


def measure_recordings(
    recordings: Recordings, textgrid_directory: str | Path | None = None
) -> pd.DataFrame:
    """Measure the VOT of every stop that a vowel of the same word follows.

    Parameters
    ----------
    recordings : Recordings
        From `corpora.listing` or `corpora.load`. Only `listing` admits recordings of more than
        two hours. Those that cannot be used are added to its `skipped`.
    textgrid_directory : str or Path, optional
        A recording's TextGrid is written here if it is missing. An existing one is never changed,
        and its intervals replace the automatic annotations.

    Returns
    -------
    table : DataFrame with one row per stop, indexed by recording
        The columns are described in docs/vot.md. A skipped recording, or a speaker without such a
        stop, has one row with the `reason`.
    """
    transcriber = Transcriber(recordings)
    textgrid_paths = {}
    if textgrid_directory:
        relative_paths = textgrids.map_textgrid_paths(recordings.table.index)
        textgrid_paths = {name: textgrid_directory / path for name, path in relative_paths.items()}

    rows_by_recording = recordings.map(
        lambda name: _measure_recording(transcriber, name, textgrid_paths.get(name)), "Measuring"
    )
    rows = [row for rows in rows_by_recording.values() for row in rows]
    table = pd.DataFrame([*rows, *recordings.skipped], columns=["recording", *COLUMNS])
    return table.astype({"channel": "Int64"}).set_index("recording")


def _measure_recording(
    transcriber: Transcriber, name: str, textgrid_path: Path | None
) -> list[dict]:
    """Measure one recording, read or write its TextGrid, and return its rows in time order."""
    recording = transcriber.recordings.table.loc[name]
    audio_path = recording.get("path")
    tracks = transcriber.load_tracks(name)
    if textgrid_path and textgrid_path.exists():
        mix = _get_mix(transcriber, name, tracks)
        tiers = correction_files.read_corrections_file(textgrid_path, mix, audio_path)
        if correction_files.annotates_mix(tiers, tracks):
            tracks = transcriber.load_tracks(name, mix_channels=True)
        is_sidecar = correction_files.is_sidecar(textgrid_path, audio_path)
        tokens_by_track = [
            _read_corrected_tokens(track, tiers, textgrid_path, is_sidecar) for track in tracks
        ]
    else:
        tokens_by_track = [measure_track(track) for track in tracks]
        if textgrid_path:
            mix = _get_mix(transcriber, name, tracks)
            correction_files.write_corrections_file(
                textgrid_path, mix, tracks, tokens_by_track, audio_path
            )

    token_rows: list[dict] = []
    empty_rows = []
    for track, tokens in zip(tracks, tokens_by_track, strict=True):
        track_fields = {
            "recording": name,
            "speaker": track.get_speaker_id(recording.get("speaker", "")),
            "phones_from": track.source.value,
            "channel": track.channel,
        }
        token_rows += [track_fields | vars(token) for token in tokens]
        if not tokens:
            empty_rows.append(track_fields | {"reason": "no stop before a vowel"})
    return sorted(token_rows, key=lambda row: row["start_s"]) + empty_rows


def _get_mix(transcriber: Transcriber, name: str, tracks: list[Track]) -> SliceableSignal:
    """Return the mix of a recording's channels, which is decoded only if the tracks are apart."""
    return tracks[0].signal if tracks[0].channel is None else transcriber.load_mix(name)


def _read_corrected_tokens(track: Track, tiers: Tiers, path: Path, is_sidecar: bool) -> list[Token]:
    """Return the track's stops with the values of its `vot` tier, from the TextGrid at `path`."""
    intervals = correction_files.get_vot_intervals(tiers, track)
    originals = correction_files.get_originals(tiers, track)
    tokens = measure_track(track)
    if originals is None:
        annotated_track = migration.restore_track(track, tiers, path)
        tokens, originals = migration.reconstruct_originals(annotated_track, tokens, intervals)
        # Its duration matches, but so does that of every recording of a fixed length.
        if not is_sidecar and not corrections.match_originals(intervals, originals):
            raise correction_files.make_mismatch_error(path)
    return corrections.apply_intervals(tokens, intervals, originals)


def measure_track(track: Track) -> list[Token]:
    """Measure each stop before a vowel of the same word, or the onset of a single word."""
    return measure_stops(track, _measure_stop, _measure_onset)


def _measure_stop(
    signal: SliceableSignal, token: Token, vowel: Phone, pause_start_s: float | None
) -> Token:
    """Measure a stop in running speech. Aligners often leave prevoicing in a preceding pause."""
    earliest_s = token.start_s - MAX_EARLY_START_S
    if pause_start_s is not None:
        earliest_s = min(earliest_s, pause_start_s)
    earliest_s = max(0, earliest_s)
    segment = signal[round(earliest_s * RATE) : round(vowel.end * RATE)]
    if len(segment) < MIN_CLIP_LENGTH or np.ptp(segment) < MIN_PEAK_TO_PEAK:
        return replace(token, reason="too little sound")

    vowel_ms = round(1000 * vowel.start)
    stop = network.predict_stop(signal, vowel_ms, earliest_ms=round(1000 * earliest_s))
    if stop.release_probability < MIN_RELEASE_PROBABILITY:
        return replace(token, reason="no release")
    return replace(
        token,
        release_s=stop.release_ms / 1000,
        vot_ms=float(stop.voicing_ms - stop.release_ms),
        confidence=stop.confidence,
    )


def _measure_onset(token: Token, onset: onsets.Onset) -> Token:
    """Measure the onset of a single word, which may have no stop."""
    annotation = annotate_clip(onset.clip)
    return replace(
        token,
        release_s=round(onset.start_s + annotation.release_ms / 1000, 4),
        vot_ms=annotation.vot_ms,
        reason=annotation.reason,
        confidence=annotation.confidence,
    )
