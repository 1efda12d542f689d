"""Reading and writing of Praat's TextGrids, as tiers of labelled intervals."""

import codecs
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import parselmouth
from parselmouth.praat import call

from speechlab import audio
from speechlab.errors import RecordingError
from speechlab.storage.arrays import write_atomically

Interval = tuple[float, float, str]  # start (s), end (s), label
Tiers = dict[str, list[Interval]]

SUFFIX = ".TextGrid"
METADATA_TIER = "speechlab"
DURATION_TOLERANCE_S = 0.06  # covers the padding that lossy codecs add
_TIME_DECIMALS = 6
# In Praat's short text format, a value is a string literal or any other word.
_VALUE = re.compile(r'"((?:[^"]+|"")*+)"|(\S+)')
_HEADER_VALUE_COUNT = 11  # before the number of tiers


def read_textgrid(path: Path, *, recording: Path | None = None) -> Tiers:
    """Read the labelled intervals of each interval tier.

    Parameters
    ----------
    path : Path
        A TextGrid in any of Praat's formats.
    recording : Path, optional
        The annotated recording. If Praat extracted both with "Preserve times", the TextGrid's
        times are shifted to start with the recording.

    Returns
    -------
    tiers : dict of str to list of (start_s, end_s, label)
        A tier name that recurs gets the suffix " 2", " 3" and so on.

    Raises
    ------
    RecordingError
        If the file is not a TextGrid, or its time range cannot be matched with the recording.
    """
    grid = _load_grid(path)
    if recording and grid.xmin != 0:
        signal, rate = audio.decode(recording)
        _shift_to_recording(grid, len(signal) / rate, path)

    tiers = {}
    name_counts = Counter[str]()
    for name, intervals in _parse_interval_tiers(_serialize_grid(grid)):
        name_counts[name] += 1
        if name_counts[name] > 1:
            name = f"{name} {name_counts[name]}"
        tiers[name] = intervals
    return tiers


def write_textgrid(
    path: Path,
    tiers: Mapping[str, Iterable[Interval]],
    duration_s: float,
    *,
    base_path: Path | None = None,
) -> None:
    """Write interval tiers atomically, in Praat's text format.

    Parameters
    ----------
    path : Path
    tiers : mapping of str to iterable of (start_s, end_s, label)
        Gaps become unlabelled intervals. An interval is truncated where it overlaps the previous
        one or leaves the recording.
    duration_s : float
        Duration of the recording.
    base_path : Path, optional
        A TextGrid of the same recording, whose tiers are copied above the new ones.
    """
    if base_path is None:
        with write_atomically(path) as temporary_path:
            _write_grid(temporary_path, tiers, 0.0, float(duration_s))
        return

    base_grid = _load_grid(base_path)
    _shift_to_recording(base_grid, duration_s, base_path)
    with write_atomically(path) as temporary_path:
        _write_grid(temporary_path, tiers, base_grid.xmin, base_grid.xmax)
        call([base_grid, _load_grid(temporary_path)], "Merge").save(str(temporary_path))


def read_duration(path: Path) -> float:
    """Read the duration of a TextGrid in seconds."""
    grid = _load_grid(path)
    return grid.xmax - grid.xmin


def format_metadata(metadata: Mapping[str, Any], duration_s: float) -> Tiers:
    """Return a tier whose one label is `metadata` as JSON. Praat keeps it when it saves a file."""
    return {METADATA_TIER: [(0, duration_s, json.dumps(metadata))]}


def parse_metadata(tiers: Tiers) -> dict[str, Any]:
    """Return the content of the last tier from `format_metadata`, or {} if there is none."""
    names = [name for name in tiers if re.fullmatch(rf"{METADATA_TIER}( \d+)?", name)]
    if not names:
        return {}
    # A boundary that is added on all tiers splits the label.
    text = "".join(label for _, _, label in tiers[names[-1]])
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise RecordingError(
            f"the tier {METADATA_TIER!r} of its TextGrid was edited. Restore or remove that tier"
        ) from error


def clip_interval(interval: Interval, min_s: float, max_s: float) -> Interval:
    """Round an interval's times as a file does, and limit them. The result may be empty."""
    start_s, end_s, label = interval
    clipped_start_s = max(_round_time(start_s), min_s)
    clipped_end_s = min(_round_time(end_s), max_s)
    return clipped_start_s, clipped_end_s, label


def clip_intervals(intervals: Iterable[Interval], min_s: float, max_s: float) -> list[Interval]:
    """Sort and truncate intervals so that they neither overlap nor leave the time range."""
    clipped = []
    for interval in sorted(intervals):
        start_s, end_s, label = clip_interval(interval, min_s, max_s)
        if start_s < end_s:
            clipped.append((start_s, end_s, label))
            min_s = end_s
    return clipped


def map_textgrid_paths(names: Iterable[str]) -> dict[str, Path]:
    """Map recording names to distinct TextGrid paths inside an output directory.

    Parameters
    ----------
    names : iterable of str
        The recordings' relative or absolute paths.

    Returns
    -------
    paths : dict of str to Path
        Relative paths that mirror the names, with ".." replaced by "up". Recordings that differ
        only in their suffix keep it, as in "a.wav.TextGrid". Names are compared without case.
    """
    stem_keys = {name: str(Path(name).with_suffix("")).casefold() for name in names}
    stem_counts = Counter(stem_keys.values())

    paths = {}
    used_keys = set()
    for name, stem_key in stem_keys.items():
        path = Path(*("up" if part == ".." else part for part in Path(name).parts))
        path = path.relative_to(path.anchor)
        stem = path.name if stem_counts[stem_key] > 1 else path.stem
        path = path.with_name(stem + SUFFIX)
        copy_number = 1
        while str(path).casefold() in used_keys:
            copy_number += 1
            path = path.with_name(f"{stem} ({copy_number}){SUFFIX}")
        used_keys.add(str(path).casefold())
        paths[name] = path
    return paths


def _load_grid(path: Path) -> parselmouth.TextGrid:
    """Load a TextGrid with Praat."""
    try:
        grid = parselmouth.read(str(path))
    except (parselmouth.PraatError, TypeError):
        grid = None
    if not isinstance(grid, parselmouth.TextGrid):
        raise RecordingError(f"{path.name}: Praat cannot read it as a TextGrid")
    return grid


def _shift_to_recording(grid: parselmouth.TextGrid, duration_s: float, path: Path) -> None:
    """Shift a grid to start at 0 if it has the recording's duration but another time origin."""
    if grid.xmin == 0:
        return
    span_error_s = abs(grid.xmax - grid.xmin - duration_s)
    end_error_s = abs(grid.xmax - duration_s)
    if span_error_s < min(end_error_s, DURATION_TOLERANCE_S):
        call(grid, "Shift times by", -grid.xmin)
    elif grid.xmax > duration_s + DURATION_TOLERANCE_S and grid.xmin > DURATION_TOLERANCE_S:
        raise RecordingError(
            f"{path.name}: starts at {grid.xmin:g} s and ends at {grid.xmax:g} s, but the "
            f"recording lasts {duration_s:.2f} s. Shift its times in Praat to match the recording"
        )


def _serialize_grid(grid: parselmouth.TextGrid) -> str:
    """Return a grid in the short text format. Querying its tiers in Praat is many times slower."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, f"short{SUFFIX}")
        grid.save_as_short_text_file(str(path))
        content = path.read_bytes()
    is_utf16 = content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
    return content.decode("utf-16" if is_utf16 else "utf-8").replace("\r\n", "\n")


def _parse_interval_tiers(text: str) -> Iterator[tuple[str, list[Interval]]]:
    """Yield the name and the labelled intervals of each interval tier from `_serialize_grid`."""
    values = (match[2] or match[1].replace('""', '"').strip() for match in _VALUE.finditer(text))
    *_, tier_count = islice(values, _HEADER_VALUE_COUNT + 1)
    for _ in range(int(tier_count)):
        tier_class, name, _, _, item_count = islice(values, 5)
        if tier_class != "IntervalTier":
            list(islice(values, 2 * int(item_count)))  # each point's time and label
            continue
        rows = islice(zip(values, values, values, strict=False), int(item_count))
        intervals = [
            (_round_time(start), _round_time(end), sys.intern(label))
            for start, end, label in rows
            if label
        ]
        yield name, intervals


def _round_time(time_s: float | str) -> float:
    """Round a time as it is written to a file."""
    return round(float(time_s), _TIME_DECIMALS)


def _write_grid(
    path: Path, tiers: Mapping[str, Iterable[Interval]], start_s: float, end_s: float
) -> None:
    """Serialize interval tiers. Building them with Praat's commands is many times slower."""
    time_range = f"xmin = {start_s}\nxmax = {end_s}\n"
    with path.open("w", encoding="utf-8") as file:
        file.write(f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n{time_range}')
        file.write(f"tiers? <exists>\nsize = {len(tiers)}\nitem []:\n")
        for tier_number, (name, labelled_intervals) in enumerate(tiers.items(), start=1):
            intervals = list(_fill_gaps(labelled_intervals, start_s, end_s))
            file.write(f'item [{tier_number}]:\nclass = "IntervalTier"\nname = {_quote(name)}\n')
            file.write(f"{time_range}intervals: size = {len(intervals)}\n")
            file.writelines(
                f"intervals [{number}]:\nxmin = {start}\nxmax = {end}\ntext = {_quote(label)}\n"
                for number, (start, end, label) in enumerate(intervals, start=1)
            )


def _quote(text: str) -> str:
    """Format a Praat string literal."""
    return '"' + text.replace('"', '""') + '"'


def _fill_gaps(intervals: Iterable[Interval], start_s: float, end_s: float) -> Iterator[Interval]:
    """Clip intervals so that they do not overlap, and fill the time range with empty ones."""
    position_s = start_s
    for clipped_start_s, clipped_end_s, label in clip_intervals(intervals, start_s, end_s):
        if position_s < clipped_start_s:
            yield position_s, clipped_start_s, ""
        yield clipped_start_s, clipped_end_s, label
        position_s = clipped_end_s
    if position_s < end_s:
        yield position_s, end_s, ""
