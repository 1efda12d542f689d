"""A study's output directory, which is filled under a hidden name and then renamed into place."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from speechlab.errors import InputError
from speechlab.progress import log_message
from speechlab.storage.arrays import write_atomically
from speechlab.storage.cache import compute_sha256

RESULTS_FILE = "results.json"
PAGE_FILE = "index.html"
NOTEBOOK_FILE = "notebook.ipynb"

_CHECKSUM_LENGTH = 16
# A copy or a checkout gives the files of one run slightly different modification times.
_MODIFICATION_TOLERANCE_S = 2


def read_results(directory: Path) -> dict[str, Any] | None:
    """Return the content of `results.json`, or None if speechlab did not write `directory`."""
    try:
        results = json.loads((directory / RESULTS_FILE).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None
    if isinstance(results, dict) and {"format", "study"} <= set(results):
        return results
    return None


def write_results(
    directory: Path, results: dict[str, Any], *, added_files: Iterable[str] | None = None
) -> None:
    """Write `results.json`, with the names and checksums of the files that the run generated.

    Parameters
    ----------
    directory : Path
        The study's output directory.
    results : dict
        The content to write.
    added_files : iterable of str, optional
        Relative paths to add to the files that `results` already lists. By default, every file
        in `directory` counts as generated.
    """
    if added_files is None:
        file_names = {name for name in _list_entries(directory) if (directory / name).is_file()}
        checksums = {}
        added_files = file_names
    else:
        added_files = set(added_files)
        file_names = added_files | set(results["files"])
        checksums = dict(results["checksums"])
    # `speechlab report` rewrites the page, so it has no checksum.
    for name in sorted(added_files - {PAGE_FILE}):
        checksums[name] = _compute_checksum(directory / name)
    content = results | {"files": sorted(file_names), "checksums": checksums}
    text = json.dumps(content, indent=1, allow_nan=False)
    with write_atomically(directory / RESULTS_FILE) as temporary_path:
        temporary_path.write_text(text + "\n", encoding="utf-8")


def list_missing_files(directory: Path, results: dict[str, Any]) -> list[str]:
    """Return the files that `results` lists and `directory` lacks."""
    return [name for name in results.get("files", []) if not (directory / name).is_file()]


def check_replaceable(directory: Path) -> None:
    """Raise InputError unless `directory` is absent, empty or the output of an earlier run."""
    is_occupied = directory.is_file() or (directory.exists() and any(directory.iterdir()))
    if is_occupied and not read_results(directory):
        raise InputError(f"{directory} was not made by speechlab. Choose another output directory.")
    for parent in directory.parents:
        if parent.is_file():
            raise InputError(f"{parent} is a file. Choose another output directory.")


def check_disjoint(directory: Path, input_paths: Iterable[Path]) -> None:
    """Raise InputError if results in `directory` would be read as input, or would replace it."""
    directory = directory.resolve()
    for input_path in input_paths:
        if directory.is_relative_to(input_path) or input_path.is_relative_to(directory):
            raise InputError(
                f"The results would go to {directory}, which overlaps the input {input_path}. "
                "Choose another output directory."
            )


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold the write lock of `directory`. Raise InputError at once if another process has it."""
    try:
        lock = filelock.FileLock(_get_hidden_sibling(directory, "lock")).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(
            f"Another run is writing {directory}. Wait, or choose another output directory."
        ) from None
    with lock:
        yield


@contextmanager
def replace_directory(directory: Path) -> Iterator[Path]:
    """Yield an empty staging directory, which replaces `directory` if the block succeeds.

    Files that the user added to `directory`, or edited there, are preserved. If `directory`
    cannot be renamed, the new results are left beside it and InputError says where.
    """
    directory = directory.resolve()
    directory.parent.mkdir(parents=True, exist_ok=True)
    staging_directory = _get_hidden_sibling(directory, "new")
    backup_directory = _get_hidden_sibling(directory, "old")
    with lock_directory(directory):
        # Recover from a process that was killed between the two renames of `_swap_directories`.
        if backup_directory.exists() and not directory.exists():
            backup_directory.rename(directory)
        check_replaceable(directory)
        shutil.rmtree(staging_directory, ignore_errors=True)
        shutil.rmtree(backup_directory, ignore_errors=True)
        staging_directory.mkdir()
        try:
            yield staging_directory
        except BaseException:
            shutil.rmtree(staging_directory, ignore_errors=True)
            raise
        renamed_files = _swap_directories(directory, staging_directory, backup_directory)
    for old_name, new_name in renamed_files.items():
        message = f"{directory.name}: your {old_name} is kept as {directory / new_name}"
        log_message(message, use_stdout=True)


def find_unused_path(path: Path, suffix: str = "-yours") -> Path:
    """Append `suffix` to the stem of `path` until nothing exists under that name."""
    while os.path.lexists(path):
        path = path.with_stem(path.stem + suffix)
    return path


def _swap_directories(
    directory: Path, staging_directory: Path, backup_directory: Path
) -> dict[str, Path]:
    """Rename `staging_directory` to `directory`, and return the user's files that were renamed."""
    renamed_files = {}
    try:
        check_replaceable(directory)
        if directory.exists():
            renamed_files = _copy_user_files(directory, staging_directory)
            directory.rename(backup_directory)
        staging_directory.rename(directory)
    except (OSError, InputError) as error:
        fallback_directory = find_unused_path(directory.with_name(f"{directory.name}-new"), "-new")
        staging_directory.rename(fallback_directory)
        raise InputError(
            f"{directory} cannot be replaced, perhaps because a program has one of its files "
            f"open ({error}). The finished results are in {fallback_directory}."
        ) from error
    shutil.rmtree(backup_directory, ignore_errors=True)
    return renamed_files


def _copy_user_files(old_directory: Path, new_directory: Path) -> dict[str, Path]:
    """Copy added and edited files, and return the new relative path of each renamed one."""
    results = read_results(old_directory) or {}
    renamed_files = {}
    for name in _list_entries(old_directory):
        source = old_directory / name
        is_generated = name in results.get("files", [])
        if source.is_dir() and not source.is_symlink():
            (new_directory / name).mkdir(parents=True, exist_ok=True)
        elif not is_generated or source.is_symlink() or _is_edited(old_directory, name, results):
            destination = find_unused_path(new_directory / name)
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, destination, follow_symlinks=False)
            if is_generated or destination != new_directory / name:
                renamed_files[name] = destination.relative_to(new_directory)
    return renamed_files


def _is_edited(directory: Path, name: str, results: dict[str, Any]) -> bool:
    """Return whether the generated file `name` has changed since the run wrote it."""
    if name == PAGE_FILE:
        return False
    if "checksums" in results:
        return _compute_checksum(directory / name) != results["checksums"][name]
    # Release 0.2.0 stored no checksums, and wrote results.json last.
    finish_time = (directory / RESULTS_FILE).stat().st_mtime
    return (directory / name).stat().st_mtime > finish_time + _MODIFICATION_TOLERANCE_S


def _list_entries(directory: Path) -> list[str]:
    """List the files, links and empty directories in `directory`, without following links."""
    entries = []
    for parent, directory_names, file_names in os.walk(directory):
        relative_parent = Path(parent).relative_to(directory)
        if not directory_names and not file_names:
            entries.append(relative_parent)
        link_names = [name for name in directory_names if Path(parent, name).is_symlink()]
        entries += [relative_parent / name for name in file_names + link_names]
    return sorted({entry.as_posix() for entry in entries} - {RESULTS_FILE, "."})


def _compute_checksum(path: Path) -> str:
    """Return the start of the file's SHA-256 digest."""
    return compute_sha256(path)[:_CHECKSUM_LENGTH]


def _get_hidden_sibling(directory: Path, extension: str) -> Path:
    """Return the path `.NAME.EXTENSION` beside `directory`."""
    return directory.with_name(f".{directory.name}.{extension}")
