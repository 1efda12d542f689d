"""List the files under a directory, name them, and detect which of them may be audio."""

import os
import re
from collections import deque
from pathlib import Path
from typing import NamedTuple

from speechlab.errors import InputError

MAX_RECORDING_COUNT = 200_000
AUDIO_SUFFIXES = tuple(
    ".3gp .aac .aif .aifc .aiff .amr .au .avi .bwf .caf .flac .m4a .mka .mkv .mov .mp3 .mp4 .oga"
    " .ogg .opus .sph .w64 .wav .wave .webm .wma".split()
)
_DOCUMENT_SUFFIXES = tuple(
    ".bmp .csv .db .doc .docx .gif .heic .index .ini .jpeg .jpg .keras .lnk .npy .npz .odp .ods"
    " .odt .parquet .pdf .pkl .png .ppt .pptx .pyc .sav .textgrid .tif .tiff .tsv .txt .webp .xls"
    " .xlsm .xlsx".split()
)
_AUDIO_SIGNATURE = re.compile(
    rb"RF64|RIFF....WAVE|FORM....AIF|ID3[\2-\4]|fLaC|OggS|NIST_1A|#!AMR|\x1aE\xdf\xa3"
    rb"|....ftyp(M4A|mp4|iso|3gp|qt)",
    re.DOTALL,
)
_BINARY_BYTE = re.compile(rb"[\0-\x08\x0e-\x19]")
_PROBE_BYTES = 2048
# Metadata of operating systems and tools, which is ignored without a report.
_IGNORED_PREFIXES = ("._", "__MACOSX", ".git", ".venv", "$RECYCLE.BIN")


class DirectoryScan(NamedTuple):
    """The contents of a directory, as sorted relative paths with forward slashes."""

    files: list[str]
    skip_reasons: dict[str, str]


class _PendingDirectory(NamedTuple):
    prefix: str  # The relative path with a trailing slash, or "" for the root.
    real_path: str
    is_hidden: bool


def scan_directory(directory: Path) -> DirectoryScan:
    """List the files at any depth, following links, and the paths that were skipped."""
    files: list[str] = []
    skip_reasons: dict[str, str] = {}
    recording_count = 0
    root = os.path.realpath(directory)
    visited = {str(parent) for parent in Path(root).parents}
    queue = deque([_PendingDirectory("", root, is_hidden=False)])

    while queue:
        current = queue.popleft()
        if current.real_path in visited:
            skip_reasons[current.prefix] = "a link to a parent or already included directory"
            continue
        visited.add(current.real_path)
        try:
            entries = sorted(os.scandir(current.real_path), key=lambda entry: entry.name)
        except OSError as error:
            reason = f"the directory cannot be opened ({error.strerror})"
            skip_reasons[current.prefix or "./"] = reason
            continue

        for entry in entries:
            if entry.name.startswith(_IGNORED_PREFIXES):
                continue
            name = current.prefix + entry.name
            is_hidden = current.is_hidden or entry.name.startswith(".")
            if entry.is_symlink() and not os.path.exists(entry):
                if not is_hidden:
                    skip_reasons[name] = "a broken link"
            elif entry.is_dir(follow_symlinks=False):
                queue.appendleft(_PendingDirectory(f"{name}/", entry.path, is_hidden))
            elif entry.is_dir():
                # Links are visited last, so that a directory is listed under its real name.
                if not is_hidden:
                    queue.append(_PendingDirectory(f"{name}/", os.path.realpath(entry), is_hidden))
            elif is_hidden:
                if has_audio_suffix(name):
                    skip_reasons[name] = "hidden"
            elif entry.is_file():
                files.append(name)
                if has_audio_suffix(name):
                    recording_count += 1
                    check_recording_count(recording_count)

    files.sort(key=lambda name: name.split("/"))
    return DirectoryScan(files, dict(sorted(skip_reasons.items())))


def check_recording_count(recording_count: int) -> None:
    """Raise InputError if `recording_count` exceeds the limit for one run."""
    if recording_count > MAX_RECORDING_COUNT:
        raise InputError(f"The data has more than {MAX_RECORDING_COUNT:,} recordings, the limit.")


def find_files(directory: Path, pattern: str) -> list[Path]:
    """List the files under `directory` whose path ends with the glob `pattern`."""
    paths = (directory / name for name in scan_directory(directory).files)
    return [path for path in paths if path.match(pattern)]


def has_audio_suffix(name: str) -> bool:
    """Check whether `name` ends with the suffix of an audio or video format."""
    return name.lower().endswith(AUDIO_SUFFIXES)


def is_audio_candidate(directory: Path, name: str) -> bool:
    """Check whether a file has an audio suffix or signature, or is neither text nor a document."""
    if has_audio_suffix(name):
        return True
    try:
        with open(os.path.join(directory, name), "rb", buffering=0) as file:
            first_bytes = file.read(_PROBE_BYTES)
    except OSError:
        first_bytes = b""
    if _AUDIO_SIGNATURE.match(first_bytes):
        return True
    is_text = bool(first_bytes) and not _BINARY_BYTE.search(first_bytes)
    return not (is_text or name.lower().endswith(_DOCUMENT_SUFFIXES))


def get_relative_name(path: Path, root: Path) -> str:
    """Name a file by its path from `root`, so that results do not reveal where the data is kept."""
    path_text = str(path)
    root_prefix = f"{root}{os.sep}"
    if path_text.startswith(root_prefix) and ".." not in path_text:
        relative_path = path_text.removeprefix(root_prefix)  # Much faster than relpath.
    elif path.drive == root.drive:
        relative_path = os.path.relpath(path, root)
    else:
        relative_path = os.path.relpath(path, path.anchor)
    return escape_surrogates(relative_path.replace(os.sep, "/"))


def escape_surrogates(text: object) -> str:
    r"""Convert a file name to printable text.

    Parameters
    ----------
    text : object
        A file name, or any object whose string contains one.

    Returns
    -------
    str
        The text, with each byte that is not valid UTF-8 written as an escape such as ``\xe9``.
    """
    return str(text).encode(errors="surrogateescape").decode(errors="backslashreplace")
