"""Acoustic measurements of word onsets, and their correction in Praat."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from math import isnan, nan
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
from numpy.typing import NDArray

from speechlab import audio
from speechlab.audio import RATE
from speechlab.errors import InputError
from speechlab.phonetics import textgrids
from speechlab.progress import show_progress
from speechlab.wavegan.measurement.annotation import MIN_STOP_DURATION_MS, Annotation
from speechlab.wavegan.measurement.annotator import annotate_clip, has_initial_s
from speechlab.wavegan.measurement.envelopes import SAMPLES_PER_MS

FRICATION_COLUMNS = ("intensity_ratio", "centre_hz", "spread_hz", "skew", "kurtosis")
PROPERTY_COLUMNS = ("has_s", "vot_ms", "s_ms", "closure_length_ms", "vowel_ms", *FRICATION_COLUMNS)
ANNOTATION_COLUMNS = tuple(field.name for field in fields(Annotation))

SEGMENT_TIER = "segments"
SEGMENT_LABELS = ("s", "stop", "closure", "prevoicing", "vot", "vowel")

# Praat's effective intensity window is 3.2 / minimum_pitch, which gives the paper's 13.3 ms.
_INTENSITY_MIN_PITCH_HZ = 240
_INTENSITY_STEP_MS = 2
_INTENSITY_PADDING_MS = 20

_MAX_PCM_AMPLITUDE = 0.9999
_EXPORT_TOLERANCE = 0.01  # maximum difference between a clip and its exported samples


def measure(clips: Iterable[NDArray], *, known_stop: bool = False) -> pd.DataFrame:
    """Annotate word onsets, and measure their VOT, durations and frication.

    Parameters
    ----------
    clips : iterable of ndarray of shape (n_samples,)
        Signals at 16 kHz, each of which holds one onset. Their lengths may differ.
    known_stop : bool, default=False
        Whether every clip is known to begin with a stop. If True, the stop detector is skipped,
        so that a weak release is annotated too.

    Returns
    -------
    measurements : DataFrame with one row per clip
        `shape` is "#TV", "#sTV", "#sV", "#TTV" or "other", and `has_s` is whether an [s] comes
        first. `vot_ms`, `s_ms`, `closure_length_ms` and `vowel_ms` are durations, and the other
        `*_ms` columns are times from the start of the clip. `intensity_ratio`, `centre_hz`,
        `spread_hz`, `skew` and `kurtosis` describe the [s]. A value that cannot be measured is
        NaN, and `reason` says why there is no VOT. The annotations are model-labelled, and
        `confidence` is the model's probability that the VOT is within 10 ms.
    """
    rows = []
    for clip in show_progress(clips, "Measuring"):
        if np.ndim(clip) != 1:
            raise InputError(
                f"clips must be a list of signals or an array of shape (n_clips, n_samples), "
                f"but one of its items has shape {np.shape(clip)}."
            )
        rows.append(_measure_clip(clip, annotate_clip(clip, known_stop=known_stop)))
    return _tabulate_measurements(rows)


def detect_s(clips: Iterable[NDArray]) -> NDArray[np.bool_]:
    """Detect an initial [s], several times as fast as `measure` does.

    Parameters
    ----------
    clips : iterable of ndarray of shape (n_samples,)
        Signals at 16 kHz, each of which holds one onset.

    Returns
    -------
    has_s : ndarray of bool, of shape (n_clips,)
        The same values as ``measure(clips).has_s``.
    """
    return np.array([has_initial_s(clip) for clip in clips], bool)


def _tabulate_measurements(rows: list[dict]) -> pd.DataFrame:
    """Build the table of `measure` from the results of `_measure_clip`."""
    table = pd.DataFrame(rows, columns=[*ANNOTATION_COLUMNS, *FRICATION_COLUMNS])
    table = table.assign(
        has_s=table.s_start_ms.notna(),
        vot_ms=table.voicing_ms - table.release_ms,
        s_ms=table.s_end_ms - table.s_start_ms,
        closure_length_ms=table.release_ms - table.closure_ms,
        vowel_ms=table.vowel_end_ms - table.vowel_start_ms,
    )
    return table[[*PROPERTY_COLUMNS, *ANNOTATION_COLUMNS]]


def _measure_clip(clip: NDArray, annotation: Annotation) -> dict:
    """Return the fields of `annotation`, and the measurements of the clip's [s]."""
    row = asdict(annotation) | dict.fromkeys(FRICATION_COLUMNS, nan)
    if isnan(annotation.s_start_ms):
        return row

    start = round(annotation.s_start_ms * SAMPLES_PER_MS)
    end = round(annotation.s_end_ms * SAMPLES_PER_MS)
    frication = clip[start:end]
    spectrum = parselmouth.Sound(frication * np.hanning(len(frication)), RATE).to_spectrum()
    row["centre_hz"] = spectrum.get_centre_of_gravity()
    row["spread_hz"] = spectrum.get_standard_deviation()
    row["skew"] = spectrum.get_skewness()
    row["kurtosis"] = spectrum.get_kurtosis()
    if not isnan(annotation.voicing_ms):
        row["intensity_ratio"] = _compute_intensity_ratio(clip, annotation)
    return row


def _compute_intensity_ratio(clip: NDArray, annotation: Annotation) -> float:
    """Divide the peak intensity of the [s] in dB by the sum of that and the vowel's."""
    padded = np.pad(clip, _INTENSITY_PADDING_MS * SAMPLES_PER_MS).astype(float)
    sound = parselmouth.Sound(padded, RATE)
    intensity = sound.to_intensity(_INTENSITY_MIN_PITCH_HZ, _INTENSITY_STEP_MS / 1000)
    times_ms = 1000 * intensity.xs() - _INTENSITY_PADDING_MS
    margin_ms = _INTENSITY_STEP_MS / 2

    def find_peak_db(start_ms: float, end_ms: float) -> float:
        is_inside = (times_ms >= start_ms - margin_ms) & (times_ms <= end_ms + margin_ms)
        return intensity.values[0, is_inside].max(initial=1e-9)

    s_peak_db = find_peak_db(annotation.s_start_ms, annotation.s_end_ms)
    vowel_peak_db = find_peak_db(annotation.vowel_start_ms, annotation.vowel_end_ms)
    return s_peak_db / (s_peak_db + vowel_peak_db)


def export_textgrids(clips: Iterable[NDArray], folder: str | Path) -> None:
    """Write each clip and its annotation, as 0000.wav and 0000.TextGrid, for correction in Praat.

    The tier `segments` has intervals labelled `s`, `stop` (the first of two), `closure`, `vowel`,
    and either `vot` or `prevoicing`.

    Parameters
    ----------
    clips : iterable of ndarray of shape (n_samples,)
        Signals at 16 kHz, each of which holds one onset.
    folder : str or Path
        Output directory, which must be new or empty.
    """
    directory = Path(folder)
    directory.mkdir(parents=True, exist_ok=True)
    if any(directory.iterdir()):
        raise InputError(
            f"folder={str(folder)!r} is not empty, and may hold corrections. Choose another one."
        )
    for index, clip in enumerate(clips):
        audio_path = directory / f"{index:04}.wav"
        sound = parselmouth.Sound(np.clip(clip, -1, _MAX_PCM_AMPLITUDE).astype(float), RATE)
        sound.save(str(audio_path), parselmouth.SoundFileFormat.WAV)
        tiers = {SEGMENT_TIER: _convert_to_intervals(annotate_clip(clip))}
        textgrids.write_textgrid(audio_path.with_suffix(".TextGrid"), tiers, len(clip) / RATE)


def _convert_to_intervals(annotation: Annotation) -> list[textgrids.Interval]:
    """List the segments of `annotation` that have a positive duration, in seconds."""
    spans_ms = {
        "s": (annotation.s_start_ms, annotation.s_end_ms),
        "closure": (annotation.closure_ms, min(annotation.release_ms, annotation.voicing_ms)),
        "prevoicing": (annotation.voicing_ms, annotation.release_ms),
        "vot": (annotation.release_ms, annotation.voicing_ms),
        "vowel": (annotation.vowel_start_ms, annotation.vowel_end_ms),
    }
    if annotation.shape == "#TTV":
        spans_ms["stop"] = (0, annotation.closure_ms)
    return [
        (start_ms / 1000, end_ms / 1000, label)
        for label, (start_ms, end_ms) in spans_ms.items()
        if start_ms < end_ms
    ]


def read_textgrids(folder: str | Path) -> pd.DataFrame:
    """Measure exported clips by the annotations that their TextGrids now hold.

    Parameters
    ----------
    folder : str or Path
        A directory that `export_textgrids` wrote.

    Returns
    -------
    measurements : DataFrame with one row per TextGrid
        The columns of `measure`, indexed by file stem.
    """
    paths = sorted(Path(folder).glob("[!.]*.TextGrid"))
    if not paths:
        raise InputError(f"folder={str(folder)!r} holds no TextGrids.")
    rows = [
        _measure_clip(audio.load(path.with_suffix(".wav")), _read_annotation(path))
        for path in paths
    ]
    index = pd.Index([path.stem for path in paths], name="clip")
    return _tabulate_measurements(rows).set_axis(index)


def _read_segments(path: Path) -> dict[str, tuple[float, float]]:
    """Read the start and end in ms of each labelled interval of the segment tier."""
    tiers = {name.lower(): intervals for name, intervals in textgrids.read_textgrid(path).items()}
    if SEGMENT_TIER not in tiers:
        raise InputError(f"{path.name} has no tier called {SEGMENT_TIER!r}.")
    spans_ms = {}
    for start_s, end_s, text in tiers[SEGMENT_TIER]:
        label = text.lower()
        if label not in SEGMENT_LABELS or label in spans_ms:
            raise InputError(
                f"{path.name} has the label {text!r} at {start_s:.3f} s. "
                f"Use each of {', '.join(SEGMENT_LABELS)} at most once."
            )
        spans_ms[label] = (round(1000 * start_s, 3), round(1000 * end_s, 3))
    return spans_ms


def _read_annotation(path: Path) -> Annotation:
    """Read the annotation in an exported TextGrid."""
    spans_ms = _read_segments(path)
    missing = (nan, nan)
    s_start_ms, s_end_ms = spans_ms.get("s", missing)
    closure_ms, _ = spans_ms.get("closure", missing)
    vowel_start_ms, vowel_end_ms = spans_ms.get("vowel", missing)
    if "prevoicing" in spans_ms:
        voicing_ms, release_ms = spans_ms["prevoicing"]
    else:
        release_ms, voicing_ms = spans_ms.get("vot", (nan, vowel_start_ms))

    if isnan(release_ms):
        shape = "#sV" if vowel_start_ms - s_end_ms < MIN_STOP_DURATION_MS else "other"
    elif "s" in spans_ms:
        shape = "#sTV"
    elif "stop" in spans_ms:
        shape = "#TTV"
    else:
        shape = "#TV"

    return Annotation(
        shape=shape,
        s_start_ms=s_start_ms,
        s_end_ms=s_end_ms,
        closure_ms=closure_ms,
        release_ms=release_ms,
        voicing_ms=voicing_ms,
        vowel_start_ms=vowel_start_ms,
        vowel_end_ms=vowel_end_ms,
        reason="no mark" if isnan(release_ms) else "",
    )


def apply_corrections(
    measurements: pd.DataFrame, clips: NDArray, directory: str | Path
) -> pd.DataFrame:
    """Replace the measurements of the clips that have a corrected TextGrid.

    Parameters
    ----------
    measurements : DataFrame
        The result of ``measure(clips)``.
    clips : ndarray of shape (n_clips, n_samples)
        Signals at 16 kHz, of which the first were exported.
    directory : str or Path
        A directory that `export_textgrids` wrote. Its audio must match `clips`.

    Returns
    -------
    measurements : DataFrame
        A copy with the corrected rows replaced.
    """
    corrections = read_textgrids(directory)
    for stem in corrections.index:
        if not _is_exported_clip(Path(directory, f"{stem}.wav"), clips):
            raise InputError(
                f"{stem}.wav is not this run's output. Use the seed and generator that exported it."
            )
    corrections = corrections.set_axis(corrections.index.astype(int))
    return pd.concat([measurements.drop(index=corrections.index), corrections]).sort_index()


def _is_exported_clip(path: Path, clips: NDArray) -> bool:
    """Return whether `path` holds the clip whose index is its stem."""
    if not path.stem.isdigit() or int(path.stem) >= len(clips):
        return False
    exported = audio.load(path)
    clip = clips[int(path.stem)]
    return len(exported) == len(clip) and np.allclose(exported, clip, atol=_EXPORT_TOLERANCE)
