"""The files of an index, and how they are followed when they are moved, deleted or unplugged.

A missing file is dropped only on evidence that it was moved or deleted. An absent directory is no
such evidence, because that is also how an unplugged disk looks.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from speechlab import corpora
from speechlab.errors import InputError
from speechlab.storage.cache import compute_sha256


class IndexedFile(NamedTuple):
    """What an index records about a file, besides its path and codes.

    Attributes
    ----------
    content_id : str
        Hash of the file's bytes, or of its decoded samples if the entry is outdated.
    size : int or None
        Size in bytes. None marks an outdated entry: one written by release 0.3.0 or earlier,
        whose codes ignore channels and timestamps.
    alternative_paths : tuple of str
        Where the file is if it did not move together with the index.
    """

    content_id: str
    size: int | None
    alternative_paths: tuple[str, ...] = ()

    @property
    def is_outdated(self) -> bool:
        return self.size is None


def compute_content_id(path: str | Path) -> str:
    """Hash a file's bytes."""
    return compute_sha256(Path(path))[:16]


def compute_outdated_content_id(path: str) -> str | None:
    """Hash a file's samples as an outdated entry does. Return None if it is unusable."""
    try:
        return corpora.load(path, labels=()).table.audio_id.iloc[0]
    except InputError:
        return None


def resolve_paths(paths: Iterable[str | Path]) -> list[str]:
    """Resolve symbolic links like `Path.resolve`, but only once per directory."""
    resolve = cache(os.path.realpath)
    resolved_paths = []
    for path in map(str, paths):
        directory, name = os.path.split(path)
        if os.path.islink(path):
            resolved_paths.append(resolve(path))
        else:
            resolved_paths.append(os.path.join(resolve(directory), name))
    return resolved_paths


def get_file_status(path: str, file: IndexedFile) -> str:
    """Return "missing", "changed" if the file's size differs from the indexed one, or "ok"."""
    try:
        size = os.path.getsize(path)
    except OSError:
        return "missing"
    return "ok" if file.is_outdated or size == file.size else "changed"


def locate_files(files: Mapping[str, IndexedFile], paths: Iterable[str]) -> dict[str, str]:
    """Map each of the indexed `paths` to the file's present path. Missing files are left out.

    This follows an index that was moved without its recordings, and a directory that was renamed.
    """
    find_renamed_directories = cache(_find_renamed_directories)
    present_paths = {}
    for path in paths:
        file = files[path]
        known_paths = [path, *file.alternative_paths]
        existing_paths = list(filter(os.path.isfile, known_paths))
        if len(existing_paths) == 1:
            present_paths[path] = existing_paths[0]
            continue

        candidates = existing_paths or [
            candidate
            for directory, name in map(os.path.split, known_paths)
            for renamed_directory in find_renamed_directories(directory)
            if (candidate := os.path.join(renamed_directory, name)) not in files
        ]
        verified = (candidate for candidate in candidates if _has_content(candidate, file))
        if present_path := next(verified, existing_paths[0] if existing_paths else None):
            present_paths[path] = present_path
    return present_paths


def _find_renamed_directories(directory: str) -> list[str]:
    """List what `directory` may have become if its outermost missing component was renamed."""
    if os.path.isdir(directory):
        return []
    ancestor = next(filter(os.path.isdir, Path(directory).parents), None)
    if ancestor is None:
        return []
    _, *inner_components = Path(directory).relative_to(ancestor).parts
    try:
        names = sorted(os.listdir(ancestor))
    except OSError:
        return []
    candidates = (ancestor.joinpath(name, *inner_components) for name in names)
    return [os.path.realpath(candidate) for candidate in candidates if os.path.isdir(candidate)]


def _has_content(path: str, file: IndexedFile) -> bool:
    """Test whether the file at `path` is the indexed one."""
    if get_file_status(path, file) != "ok":
        return False
    if file.is_outdated:
        return compute_outdated_content_id(path) == file.content_id
    try:
        return compute_content_id(path) == file.content_id
    except OSError:
        return False


def relocate_files(
    files: Mapping[str, IndexedFile],
) -> tuple[dict[str, IndexedFile], dict[str, IndexedFile]]:
    """Split `files` into the present ones, under their present paths, and the missing ones."""
    present_paths = locate_files(files, files)
    moves = {path: new_path for path, new_path in present_paths.items() if new_path != path}
    if moves:
        for paths in _group_by_directory(files).values():
            for path, new_path in _match_moved_directory(paths, moves).items():
                present_paths.setdefault(path, new_path)

    present_files = {}
    missing_files = {}
    for path, file in files.items():
        if path not in present_paths:
            missing_files[path] = file
        elif present_paths[path] == path or present_paths[path] not in present_files:
            present_files[present_paths[path]] = IndexedFile(file.content_id, file.size)
    return present_files, missing_files


def find_removed_paths(
    missing_files: Mapping[str, IndexedFile],
    present_files: Mapping[str, IndexedFile],
    encoded_files: Mapping[str, IndexedFile],
    *,
    root: str,
    listed_paths: Collection[str],
) -> set[str]:
    """Return the paths of the `missing_files` that were evidently moved or deleted.

    `missing_files` and `present_files` are the entries before an update, and `encoded_files` are
    the files that it read. A file counts as deleted only within the data that was added: below
    `root`, or beside one of `listed_paths`.
    """
    if not missing_files:
        return set()
    new_files = {path: file for path, file in encoded_files.items() if path not in present_files}
    destinations = _find_destinations(missing_files, new_files)

    # A directory that holds indexed content is on the disk that was indexed. One that holds only
    # other files may be a mount point with another disk in it.
    unchanged_paths = [
        path
        for path, file in present_files.items()
        if file.is_outdated or encoded_files.get(path, file) == file
    ]
    mounted_directories = _list_ancestors([*unchanged_paths, *destinations.values()])
    listed_directories = set(map(os.path.dirname, listed_paths))

    removed_paths: set[str] = set()
    for directory, paths in _group_by_directory(missing_files).items():
        if directory not in mounted_directories:
            removed_paths.update(_match_moved_directory(paths, destinations))
        elif directory in listed_directories or Path(directory).is_relative_to(root):
            removed_paths.update(paths)
        else:
            removed_paths.update(destinations.keys() & paths)
    return removed_paths


def _find_destinations(
    missing_files: Mapping[str, IndexedFile], new_files: Mapping[str, IndexedFile]
) -> dict[str, str]:
    """Map each missing file whose content has reappeared to the new path of that content."""
    new_paths = {file.content_id: path for path, file in new_files.items()}
    if any(file.is_outdated for file in missing_files.values()):
        for path in new_files:
            if content_id := compute_outdated_content_id(path):
                new_paths[content_id] = path
    return {
        path: new_paths[file.content_id]
        for path, file in missing_files.items()
        if file.content_id in new_paths
    }


def _match_moved_directory(paths: list[str], destinations: Mapping[str, str]) -> dict[str, str]:
    """Map the `paths` of one directory to their new paths, if the directory was moved.

    It counts as moved if at least half of its files have `destinations`. Fewer may be copies from
    a disk that is now unplugged. The other files, which were also edited, are matched by name.
    """
    moves = {path: destinations[path] for path in paths if path in destinations}
    if 2 * len(moves) < len(paths):
        return {}
    new_directory = os.path.dirname(next(iter(moves.values())))
    namesakes = {path: os.path.join(new_directory, os.path.basename(path)) for path in paths}
    return {path: namesakes[path] for path in paths if os.path.isfile(namesakes[path])} | moves


def _group_by_directory(paths: Iterable[str]) -> dict[str, list[str]]:
    paths_by_directory = defaultdict(list)
    for path in paths:
        paths_by_directory[os.path.dirname(path)].append(path)
    return paths_by_directory


def _list_ancestors(paths: Iterable[str]) -> set[str]:
    """Return every directory that contains one of `paths`, at any depth."""
    directories = set(map(os.path.dirname, paths))
    return directories | {str(parent) for path in directories for parent in Path(path).parents}
