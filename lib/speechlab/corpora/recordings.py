"""A table of recordings, with access to their signals and a list of the files that were skipped."""

import hashlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from speechlab import audio
from speechlab.audio import RATE, Signal
from speechlab.audio.streaming import create_stream
from speechlab.corpora import file_cache, tables
from speechlab.corpora.file_tree import escape_surrogates
from speechlab.errors import InputError, RecordingError
from speechlab.progress import show_progress

T = TypeVar("T")

SILENCE_AMPLITUDE = 1e-3  # -60 dBFS
MIN_DURATION_S = 0.05
# The columns that `Recordings.screen` adds.
MEASURED_COLUMNS = ("duration", "sample_rate", "audio_id")
_AUDIO_ID_LENGTH = 16
_EXAMPLE_COUNT = 3


class SkipReason(StrEnum):
    """The reasons for skipping a recording that other code tests for. Each value is the message."""

    DUPLICATE_AUDIO = "identical audio is already included"
    CONFLICTING_LABELS = "identical audio has another label"


@dataclass
class Recordings:
    """A table of recordings, as returned by `load` and `listing`.

    Attributes
    ----------
    name : str
        The name of the corpus, directory or table.
    table : DataFrame
        One row per usable recording, indexed by its name. It has `path` unless the recordings are
        simulated, and whichever of `speaker`, `label`, `text`, `split` and covariates are known.
    credit : str
        The authors and licence of a corpus.
    skipped : list of dict
        The `recording` and `reason` of each file that was left out.
    duplicate_pairs : list of dict
        The `recording`, `speaker`, `other_recording`, `other_speaker` and `reason` of each pair of
        duplicates that the audit found.
    simulated_signals : dict of str to ndarray
        The 16 kHz signals of simulated recordings, which have no files.
    source : Path or None
        The directory or file that was loaded.
    title : str
        The full name of a corpus, and otherwise `name`.
    public : bool
        Whether the data is simulated or an open corpus, so that its names and rows may be shown.
    notes : list of str
        Sentences that say how the data was interpreted. They quote no value from it.
    has_duplicates : bool
        Whether the same audio is known to have several names, so that `screen` drops duplicates.
    """

    name: str
    table: pd.DataFrame
    credit: str = ""
    skipped: list[dict[str, str]] = field(default_factory=list)
    duplicate_pairs: list[dict[str, str]] = field(default_factory=list)
    simulated_signals: dict[str, Signal] = field(default_factory=dict)
    source: Path | None = None
    title: str = ""
    public: bool = False
    notes: list[str] = field(default_factory=list)
    has_duplicates: bool = False

    def __post_init__(self) -> None:
        self.title = self.title or self.name

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"<Recordings {self.name}: {len(self)} usable, {len(self.skipped)} left out>"

    @classmethod
    def from_simulation(cls, rows: list[dict[str, Any]]) -> Self:
        """Create screened recordings from synthesized signals.

        Parameters
        ----------
        rows : list of dict
            For each recording, its `name`, its 16 kHz `signal` and any other columns.

        Returns
        -------
        Recordings
        """
        table = pd.DataFrame(rows).set_index("name")
        signals = table.pop("signal").to_dict()
        recordings = cls(
            "demo", table, simulated_signals=signals, title="simulated speech", public=True
        )
        return recordings.screen()

    @property
    def simulated(self) -> bool:
        """Whether the recordings were synthesized."""
        return bool(self.simulated_signals)

    @property
    def digest(self) -> str:
        """The SHA-256 of the table and, through `audio_id`, the samples. It ignores file paths."""
        table = self.table.drop(columns="path", errors="ignore")
        return hashlib.sha256(table.to_csv(lineterminator="\n").encode()).hexdigest()

    def signal(
        self, name: str, rate: int = RATE, *, keep_offset: bool = False, fill_gaps: bool = False
    ) -> Signal:
        """Load one recording.

        Parameters
        ----------
        name : str
            The recording's name in the index of `table`.
        rate : int, default=16000
            Sample rate of the result, in Hz.
        keep_offset : bool, default=False
            Whether to keep the DC offset, which identifies the recorder rather than the speaker.
        fill_gaps : bool, default=False
            Whether to insert silence where the audio starts late or drops out, so that times are
            those that a player shows. The silence would change recording-level features.

        Returns
        -------
        ndarray of shape (n_samples,)
            Mono float32 samples.
        """
        if self.simulated:
            signal = self.simulated_signals[name].copy()
            native_rate = RATE
        else:
            path = self.table.path[name]
            signal, native_rate = file_cache.signal_cache.decode(path, fill_gaps=fill_gaps)
        if not keep_offset:
            signal -= signal.mean()
        return audio.resample(signal, native_rate, rate)

    def signals(self, rate: int = RATE, *, keep_offset: bool = False) -> Iterator[Signal]:
        """Load each recording in turn, in the order of `table`.

        Parameters
        ----------
        rate : int, default=16000
            Sample rate of the results, in Hz.
        keep_offset : bool, default=False
            Whether to keep the DC offset.

        Returns
        -------
        iterator of ndarray of shape (n_samples,)
        """
        return (self.signal(name, rate, keep_offset=keep_offset) for name in self.table.index)

    def open_stream(
        self, name: str, rate: int = RATE, *, split_speakers: bool = True
    ) -> audio.AudioStream:
        """Open one recording of up to 48 hours, to read it in blocks.

        This applies the checks of `screen`, so the result of `listing` need not be screened first.

        Parameters
        ----------
        name : str
            The recording's name in the index of `table`.
        rate : int, default=16000
            Sample rate of the blocks, in Hz.
        split_speakers : bool, default=True
            Whether channels that hold different speakers stay apart.

        Returns
        -------
        AudioStream

        Raises
        ------
        RecordingError
            If the recording is unreadable, too short or silent.
        """
        if self.simulated:
            return create_stream([audio.Channel(self.simulated_signals[name], None)], RATE, rate)
        stream = audio.open_stream(self.table.path[name], rate, split_speakers=split_speakers)
        validate_stream(stream)
        return stream

    def map(self, function: Callable[[str], T], description: str) -> dict[str, T]:
        """Apply `function` to each recording, and skip those for which it raises RecordingError.

        If this method raises, the recordings are unchanged.

        Parameters
        ----------
        function : callable
            Takes a recording's name.
        description : str
            The label of the progress bar.

        Returns
        -------
        dict
            The result for each recording that remains, by name.
        """
        results = {}
        skip_reasons = {}
        for name in show_progress(self.table.index, description):
            try:
                results[name] = function(name)
            except RecordingError as error:
                _, _, file_name = name.rpartition("/")
                skip_reasons[name] = escape_surrogates(error).removeprefix(f"{file_name}: ")
        self.skip(skip_reasons)
        return results

    def skip(self, reasons: Mapping[str, str]) -> None:
        """Remove recordings from `table` in place, and add them to `skipped`.

        Parameters
        ----------
        reasons : mapping of str to str
            The reason for each recording, by name.

        Raises
        ------
        InputError
            If no recording would remain. The recordings are then unchanged.
        """
        entries = [{"recording": name, "reason": str(reason)} for name, reason in reasons.items()]
        remaining = self.table.drop(index=list(reasons), errors="ignore")
        if remaining.empty:
            last_entries = [*self.skipped, *entries][-_EXAMPLE_COUNT:]
            examples = "; ".join(map(_format_entry, last_entries))
            raise InputError(f"No recording of {self.name} is usable. {examples}")
        self.table = remaining
        self.skipped.extend(entries)

    def count_skipped(self, reason: SkipReason) -> int:
        """Count the recordings that were skipped for `reason`."""
        return sum(entry["reason"] == reason for entry in self.skipped)

    def screen(self) -> Self:
        """Skip unreadable, silent and very short recordings, and measure the others, in place.

        Measurements are cached on disk, so an unchanged file is decoded for them only once.

        Returns
        -------
        Recordings
            This object. Its `table` gains `duration` in seconds, `sample_rate` in Hz, and
            `audio_id`, a hash of the samples.
        """
        paths = {} if self.simulated else self.table.path.to_dict()
        cache_namespace = (self.source, audio.get_decoder_version())
        with file_cache.cache_file_results(_measure_file, *cache_namespace) as measure_file:

            def screen_recording(name: str) -> tuple[float, int, str]:
                if self.simulated:
                    measurement = _measure_signal(self.simulated_signals[name], RATE)
                else:
                    measurement = _Measurement(*measure_file(paths[name]))
                _validate_measurement(measurement)
                return (
                    round(measurement.duration_s, 4),
                    measurement.sample_rate,
                    measurement.audio_id,
                )

            rows = self.map(screen_recording, "Reading")

        measured = pd.DataFrame(list(rows.values()), self.table.index, MEASURED_COLUMNS)
        metadata = self.table.drop(columns=list(MEASURED_COLUMNS), errors="ignore")
        self.table = metadata.assign(**measured)
        if self.has_duplicates:
            self.drop_duplicates()
        return self

    def drop_duplicates(self) -> None:
        """Keep the first of each set of identical recordings, or none if their labels differ."""
        has_conflict = self.table.groupby("audio_id").label.transform("nunique") > 1
        is_duplicate = self.table.audio_id.duplicated() & ~has_conflict
        conflicts = dict.fromkeys(self.table.index[has_conflict], SkipReason.CONFLICTING_LABELS)
        duplicates = dict.fromkeys(self.table.index[is_duplicate], SkipReason.DUPLICATE_AUDIO)
        self.skip(conflicts | duplicates)

    def subset(self, selection: pd.Series | pd.Index | np.ndarray) -> Self:
        """Select recordings.

        Parameters
        ----------
        selection : array-like
            A boolean mask of shape (n_recordings,), or names.

        Returns
        -------
        Recordings
            The selected recordings. They share this object's `skipped` and `duplicate_pairs`.
        """
        return replace(self, table=self.table.loc[selection])

    def assign_labels(self, labels: ArrayLike) -> Self:
        """Return a copy with other labels.

        Parameters
        ----------
        labels : array-like of shape (n_recordings,)
            The new labels, in the order of `table`.

        Returns
        -------
        Recordings
        """
        return replace(self, table=self.table.assign(label=np.asarray(labels)))

    def select_split(self, split: str) -> Self:
        """Select one split, or every recording if the table has no `split` column.

        Parameters
        ----------
        split : {"train", "validation", "test"}

        Returns
        -------
        Recordings

        Raises
        ------
        InputError
            If the table has a `split` column, but no row of this split.
        """
        if "split" not in self.table:
            return self.subset(self.table.index)
        is_selected = self.table.split == split
        if not is_selected.any():
            present_splits = ", ".join(map(repr, self.table.split.unique()))
            raise InputError(
                f"{self.name} has no recording with split={split!r}, only {present_splits}."
            )
        return self.subset(is_selected)

    def select_held_out(self) -> Self:
        """Select the test split, or the validation split, with a note, if there is no test split.

        Returns
        -------
        Recordings
            Every recording if the table has no `split` column.

        Raises
        ------
        InputError
            If every recording is in the training split.
        """
        present_splits = set(self.table.get("split", ()))
        if "test" in present_splits or "validation" not in present_splits:
            return self.select_split("test")
        note = "The data has no test split, so its validation split is used."
        return replace(self.select_split("validation"), notes=[*self.notes, note])

    def sample(self, count: int, *, seed: int) -> Self:
        """Draw recordings at random, from each speaker in turn.

        Parameters
        ----------
        count : int
            Maximum number of recordings.
        seed : int
            Seed of the draw.

        Returns
        -------
        Recordings
            The drawn recordings, in their original order.
        """
        shuffled = self.table.sample(frac=1, random_state=seed)
        speaker_ids = shuffled.get("speaker", shuffled.index)
        rank_within_speaker = shuffled.groupby(speaker_ids).cumcount()
        return self.subset(self.table.index.isin(rank_within_speaker.nsmallest(count).index))

    def append_skipped(self, results: pd.DataFrame) -> pd.DataFrame:
        """Append to `results` one row per skipped recording, with its reason in `problem`."""
        reasons = {entry["recording"]: entry["reason"] for entry in self.skipped}
        problems = pd.Series(reasons, dtype=str).to_frame("problem")
        return pd.concat([results, problems]).rename_axis("recording")

    def require_column(self, column: str, hint: str) -> None:
        """Raise InputError, ending with the sentence `hint`, if `table` lacks `column`."""
        if column not in self.table:
            raise InputError(f"{self.name} has no {column!r} column. {hint}")

    def read_raw_columns(self) -> pd.DataFrame:
        """Read the columns that loading renamed or normalized again, under their original headers.

        Returns
        -------
        DataFrame
            Indexed as `table`. It has no columns unless the recordings were loaded from a table.
        """
        if self.source is None or not tables.is_table_file(self.source):
            return pd.DataFrame(index=self.table.index)
        return tables.read_raw_columns(self.source).reindex(self.table.index)


def validate_signal(signal: Signal, sample_rate: int) -> None:
    """Raise RecordingError if `Recordings.screen` would skip `signal` as too short or silent."""
    peak_to_peak = float(np.ptp(signal)) if len(signal) else 0.0
    _validate_measurement(_Measurement(len(signal), sample_rate, peak_to_peak, audio_id=""))


def validate_stream(stream: audio.AudioStream) -> None:
    """Raise RecordingError if `Recordings.screen` would skip `stream` as too short or silent."""
    sample_count = round(stream.duration_s * stream.native_rate)
    _validate_measurement(
        _Measurement(sample_count, stream.native_rate, stream.peak_to_peak, audio_id="")
    )


def format_skipped(skipped: Sequence[Mapping[str, str]]) -> list[str]:
    """Format one "Left out" line for each skipped recording.

    Parameters
    ----------
    skipped : sequence of dict
        Entries with `recording` and `reason`, as in `Recordings.skipped`.

    Returns
    -------
    list of str
    """
    return [f"Left out {_format_entry(entry)}" for entry in skipped]


def report_skipped(skipped: Sequence[Mapping[str, str]]) -> None:
    """Print one "Left out" line for each skipped recording to standard error.

    Parameters
    ----------
    skipped : sequence of dict
        Entries with `recording` and `reason`, as in `Recordings.skipped`.
    """
    for line in format_skipped(skipped):
        print(line, file=sys.stderr)


def _format_entry(entry: Mapping[str, str]) -> str:
    """Format one entry of `Recordings.skipped`."""
    return f"{entry['recording']}: {entry['reason']}"


class _Measurement(NamedTuple):
    sample_count: int
    sample_rate: int
    peak_to_peak: float
    audio_id: str

    @property
    def duration_s(self) -> float:
        return self.sample_count / self.sample_rate


def _validate_measurement(measurement: _Measurement) -> None:
    """Raise RecordingError if the measured signal is too short or silent."""
    if measurement.duration_s < MIN_DURATION_S:
        raise RecordingError(f"shorter than {MIN_DURATION_S} s")
    if measurement.peak_to_peak < 2 * SILENCE_AMPLITUDE:
        raise RecordingError("silent")


def _measure_signal(signal: Signal, sample_rate: int) -> _Measurement:
    """Measure the length and range of `signal`, and hash its samples."""
    audio_id = hashlib.sha256(signal.data).hexdigest()[:_AUDIO_ID_LENGTH]
    return _Measurement(len(signal), sample_rate, float(np.ptp(signal)), audio_id)


def _measure_file(path: Path) -> _Measurement:
    """Decode and measure one file."""
    return _measure_signal(*file_cache.signal_cache.decode(path))
