"""Resolve a `data` parameter: the demo, a corpus, the sample, a directory, a table or one file."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from speechlab.corpora import catalog, column_parsers, file_cache, file_tree, readers, tables
from speechlab.corpora.catalog import SAMPLE, SAMPLE_DATASET
from speechlab.corpora.file_tree import escape_surrogates, get_relative_name
from speechlab.corpora.recordings import Recordings
from speechlab.errors import InputError
from speechlab.parameters import Data
from speechlab.storage.cache import compute_sha256

DEMO = "demo"
# Names a directory in the sample's layout, which is used as it is instead of the download.
SAMPLE_VARIABLE = "SPEECHLAB_SAMPLE"
# A larger file is fingerprinted by its size and timestamps.
_MAX_HASHED_BYTES = 200_000_000
# A `Data` parameter may also name a directory of trained models.
_MODEL_SUFFIX = ".npz"
_UNSUPPORTED_TABLE_SUFFIXES = (".xls", ".ods", ".numbers")


def load(
    data: str | os.PathLike[str],
    *,
    demo: Callable[[], Recordings] | None = None,
    directory_columns: Sequence[str] = (),
    labels: Sequence[str] = tables.LABEL_HEADERS,
) -> Recordings:
    """Load the usable recordings of `data`. This is `listing` followed by `Recordings.screen`.

    Parameters
    ----------
    data : str or path-like
        "demo", a corpus's name, "sample/CORPUS", a directory, a table or one recording.
    demo : callable, optional
        Returns the simulated recordings that "demo" stands for.
    directory_columns : sequence of str, default=()
        The columns that the levels of subdirectories fill, outermost first.
    labels : sequence of str, default=("label", "class", "diagnosis", ...)
        The headers that may stand for the label. If empty, a table's labels are not read.

    Returns
    -------
    Recordings
        With the columns `duration` in seconds, `sample_rate` in Hz, and `audio_id`.
    """
    recordings = listing(data, demo=demo, directory_columns=directory_columns, labels=labels)
    return recordings if recordings.simulated else recordings.screen()


def listing(
    data: str | os.PathLike[str],
    *,
    demo: Callable[[], Recordings] | None = None,
    directory_columns: Sequence[str] = (),
    labels: Sequence[str] = tables.LABEL_HEADERS,
) -> Recordings:
    """List the recordings of `data` without decoding them.

    Select the recordings that you need from the result, then call `Recordings.screen`.

    Parameters
    ----------
    data : str or path-like
        "demo", a corpus's name, "sample/CORPUS", a directory, a table or one recording.
        A path object always means a directory or a file.
    demo : callable, optional
        Returns the simulated recordings that "demo" stands for.
    directory_columns : sequence of str, default=()
        The columns that the levels of subdirectories fill, outermost first. It is ignored for a
        directory in a corpus's layout.
    labels : sequence of str, default=("label", "class", "diagnosis", ...)
        The headers that may stand for the label. A recording with a missing label is skipped,
        unless `labels` is empty.

    Returns
    -------
    Recordings
    """
    if data == DEMO:
        if demo is None:
            raise InputError(f"data={DEMO!r} is not supported here. Give real recordings.")
        return demo()

    path = resolve_data_path(data)
    skip_reasons: dict[str, str] = {}
    if path.is_dir():
        recordings, skip_reasons = _list_directory(path, directory_columns)
    else:
        recordings = _list_file(path, labels)
    if recordings.table.empty and not skip_reasons:
        raise _create_empty_data_error(path)
    if is_sample_source(data):
        recordings.notes.append(f"This is a small sample of {recordings.title}.")

    if labels and "label" in recordings.table:
        is_unlabeled = recordings.table.label.isna()
        unlabeled = [name for name in is_unlabeled.index[is_unlabeled] if name not in skip_reasons]
        if is_unlabeled.all():
            del recordings.table["label"]
            recordings.notes.append("No recording has a label.")
        elif unlabeled:
            skip_reasons |= dict.fromkeys(unlabeled, "its label is missing or unknown")
            recordings.notes.append(f"Left out for a missing or unknown label: {len(unlabeled)}.")
    recordings.skip(skip_reasons)
    return recordings


def fetch_sample() -> Path:
    """Download the sample of the open corpora, unless it is installed or SPEECHLAB_SAMPLE is set.

    Returns
    -------
    Path
        The sample's directory, which has one subdirectory per corpus.
    """
    if not os.environ.get(SAMPLE_VARIABLE) and SAMPLE_DATASET.count_missing_files():
        from speechlab.corpora.download import download_dataset  # It imports the HTTP libraries.

        download_dataset(SAMPLE_DATASET)
    return _get_sample_directory()


def is_sample_source(data: str | os.PathLike[str]) -> bool:
    """Check whether `data` is "sample/CORPUS", one corpus's part of the sample."""
    if not isinstance(data, str):
        return False
    prefix, _, corpus_name = data.partition("/")
    return prefix == SAMPLE and corpus_name in SAMPLE_DATASET.list_corpora()


def is_public_source(data: str) -> bool:
    """Check whether `data` names the demo, an open corpus or a part of the sample."""
    return data == DEMO or data in catalog.CORPORA or is_sample_source(data)


def resolve_data_path(data: str | os.PathLike[str]) -> Path:
    """Return the directory or file that `data` refers to.

    A string that names a corpus or a part of the sample takes precedence over a relative path.
    """
    text = os.fspath(data)
    if is_sample_source(data):
        return _resolve_sample_path(text)
    if isinstance(data, str) and data in catalog.CORPORA:
        _require_installed(catalog.CORPORA[data], data)
        return catalog.CORPORA[data].directory.absolute()

    path = Path(os.path.expanduser(text))
    if text.strip() and (os.path.isdir(path) or os.path.isfile(path)):
        return path.resolve()
    if path.parts[:1] == (SAMPLE,):
        choices = [f"{SAMPLE}/{name}" for name in SAMPLE_DATASET.list_corpora()]
    else:
        choices = [DEMO, *catalog.CORPORA]
    raise InputError(
        f"{text!r} is not a directory or a file (looked for {path.absolute()}), "
        f"nor one of: {', '.join(choices)}."
    )


def get_data_sources(types: Mapping[str, Any], values: Mapping[str, Any]) -> list[str]:
    """Return the `values` of the parameters whose type is `Data` and that refer to files."""
    return [
        value for name, value in values.items() if types[name] == Data and value not in ("", DEMO)
    ]


def compute_fingerprint(data: str | os.PathLike[str]) -> str:
    """Hash the names and contents of all files that `data` refers to, reading only changed ones.

    This raises InputError for data that no study can use, before any slow work has started.
    """
    path = resolve_data_path(data)
    if path.is_dir():
        scan = file_tree.scan_directory(path)
        has_models = any(name.endswith(_MODEL_SUFFIX) for name in scan.files)
        has_audio = any(file_tree.is_audio_candidate(path, name) for name in scan.files)
        if not (has_audio or has_models):
            raise _create_empty_data_error(path)
        root = path
        files = [path / name for name in scan.files]
        skipped_names = [escape_surrogates(name) for name in scan.skip_reasons]
    else:
        audio_files = set(_list_file(path, label_headers=()).table.path)
        root = path.parent
        files = sorted({path} | audio_files | _find_sidecar_files(audio_files))
        skipped_names = []

    with file_cache.cache_file_results(_hash_file, "sha256", path) as hash_file:
        lines = [f"{get_relative_name(file, root)} {hash_file(file)}" for file in files]
    return hashlib.sha256("\n".join([*lines, *skipped_names]).encode()).hexdigest()


def _get_sample_directory() -> Path:
    """Return the directory that SPEECHLAB_SAMPLE names, or else that of the downloaded sample."""
    return Path(os.environ.get(SAMPLE_VARIABLE) or SAMPLE_DATASET.directory).absolute()


def _resolve_sample_path(data: str) -> Path:
    """Return the directory of `data`, which has the form "sample/CORPUS"."""
    _, _, corpus_name = data.partition("/")
    path = _get_sample_directory() / corpus_name
    if not os.environ.get(SAMPLE_VARIABLE):
        _require_installed(SAMPLE_DATASET, data)
    elif not path.is_dir():
        raise InputError(f"{SAMPLE_VARIABLE}={path.parent} has no subdirectory {corpus_name!r}.")
    return path


def _require_installed(dataset: catalog.Dataset, data: str) -> None:
    """Raise InputError if any file of `dataset`, which `data` refers to, is missing."""
    missing_count = dataset.count_missing_files()
    if not missing_count:
        return
    file_count = len(dataset.read_manifest())
    if missing_count < file_count:
        status = f"lacks {missing_count} of its {file_count} files. Download only those"
    else:
        status = f"is not installed. Download it ({dataset.megabytes} MB)"
    raise InputError(
        f"The corpus {data} {status} with `speechlab data get {dataset.name}`, or add a copy that "
        f"you have with `speechlab data add {dataset.name} PATH`. For a local directory, write "
        f"./{data}."
    )


def _create_empty_data_error(path: Path) -> InputError:
    """Create the error for a directory or table without recordings."""
    return InputError(f"{escape_surrogates(path.name)} has 0 recordings.")


def _list_file(path: Path, label_headers: Sequence[str]) -> Recordings:
    """List the recordings of a table, or the one recording at `path`."""
    if path.suffix.lower() in _UNSUPPORTED_TABLE_SUFFIXES:
        raise InputError(f"{path.name} cannot be read. Save it as .xlsx or as CSV.")
    name = escape_surrogates(path.name)
    if tables.is_table_file(path):
        table, notes = tables.read_table(path, label_headers)
        return Recordings(name, table, source=path, notes=notes)
    table = pd.DataFrame({"path": [path]}, pd.Index([name], name="name"))
    return Recordings(name, table, source=path)


def _list_directory(
    directory: Path, level_columns: Sequence[str]
) -> tuple[Recordings, dict[str, str]]:
    """List a directory's recordings, and the reason to skip each audio candidate that has one."""
    scan = file_tree.scan_directory(directory)
    skip_reasons = {escape_surrogates(name): reason for name, reason in scan.skip_reasons.items()}
    candidates = [name for name in scan.files if file_tree.is_audio_candidate(directory, name)]
    file_tree.check_recording_count(len(candidates))

    corpus = catalog.detect_corpus(scan.files)
    if corpus:
        recordings = _read_corpus(corpus, directory)
        extra_files = _find_extra_files(recordings, directory, candidates)
        skip_reasons |= dict.fromkeys(extra_files, f"not a recording of {corpus.title}'s layout")
        recordings.public = not skip_reasons and corpus.verify_files(recordings.table.path)
    else:
        index = pd.Index([escape_surrogates(name) for name in candidates], name="name", dtype=str)
        table = pd.DataFrame({"path": [directory / name for name in candidates]}, index)
        recordings = Recordings(escape_surrogates(directory.name), table, source=directory)
        _add_level_columns(recordings, level_columns)

    if "problem" in recordings.table:
        problems = recordings.table.pop("problem")
        skip_reasons = problems[problems != ""].to_dict() | skip_reasons
    return recordings, skip_reasons


def _read_corpus(corpus: catalog.Corpus, directory: Path) -> Recordings:
    """Read a directory that has the layout of `corpus`."""
    try:
        table = corpus.reader(directory)
        if "name" in table:
            names = table.pop("name")
        else:
            names = [get_relative_name(path, directory) for path in table.path]
    except InputError:
        raise
    except (OSError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise InputError(
            f"{escape_surrogates(directory.name)} has the layout of {corpus.title}, but its "
            "metadata is missing or differs. To use the recordings without it, list them in a "
            "table."
        ) from error
    table.index = pd.Index(names, name="name")
    return Recordings(
        corpus.name,
        table,
        corpus.credit,
        source=directory,
        title=corpus.title,
        has_duplicates=corpus.has_duplicates,
    )


def _find_extra_files(recordings: Recordings, directory: Path, candidates: list[str]) -> list[str]:
    """List the audio `candidates` that a reader did not use, directly or through a link."""
    unused = [
        name
        for name in candidates
        if escape_surrogates(name) not in recordings.table.index
        and readers.ARCHIVE_PART_INFIX not in name
    ]
    if not unused:
        return []
    # THCHS-30's train/, dev/ and test/ hold links to the recordings in data/.
    used_paths = {os.path.realpath(path) for path in recordings.table.path}
    return [
        escape_surrogates(name)
        for name in unused
        if os.path.realpath(directory / name) not in used_paths
    ]


def _add_level_columns(recordings: Recordings, level_columns: Sequence[str]) -> None:
    """Fill `level_columns` from the levels of subdirectories, below any train/ and test/."""
    if not level_columns or not len(recordings):
        return
    table = recordings.table
    levels = _split_directory_levels(table.index)
    if levels:
        top_names = set(levels[0]) - {""}
        if len(top_names) > 1 and top_names <= set(column_parsers.SPLIT_NAMES):
            level_columns = ["split", *level_columns]

    layout = ""
    for column, values in zip(level_columns, levels, strict=False):
        is_absent = values == ""
        # A level counts if most files have it, so that a few misplaced files do not disable it.
        if is_absent.mean() >= 0.5:
            continue
        layout += f"{column.upper()}/"
        problem = f"not in a directory {layout}, as the other files are"
        table["problem"] = is_absent.map({True: problem, False: ""})
        table[column] = values.map(column_parsers.SPLIT_NAMES) if column == "split" else values

    if "label" in table:
        table["label"] = column_parsers.parse_labels(table.label).column
    if layout:
        recordings.notes.append(f"Subdirectories were read as {layout}.")


def _split_directory_levels(names: pd.Index) -> list[pd.Series]:
    """Return each file's case-folded directory name at each depth, or "" if it is not that deep."""
    directory_names = [dict(enumerate(name.split("/")[:-1])) for name in names]
    levels = pd.DataFrame(directory_names, names).fillna("")
    return [level.str.normalize("NFC").str.strip().str.casefold() for _, level in levels.items()]


def _find_sidecar_files(audio_files: set[Path]) -> set[Path]:
    """Find the files that differ from one of `audio_files` only in suffix, such as TextGrids."""
    stems = {file.with_suffix("") for file in audio_files}
    directories = {stem.parent for stem in stems}
    return {
        file
        for directory in directories
        for file in directory.iterdir()
        if file.with_suffix("") in stems and file.is_file()
    }


def _hash_file(path: Path) -> str:
    """Return the SHA-256 of a file, or its signature if it is very large."""
    try:
        if path.stat().st_size < _MAX_HASHED_BYTES:
            return compute_sha256(path)
        return file_cache.get_file_signature(path)
    except OSError:
        return "unreadable"  # The study reports it as skipped.
