"""Download a corpus, or install it from a local copy.

A file appears in the data directory only when it is complete and matches its SHA-256 checksum, so
an interrupted download can be resumed.
"""

import hashlib
import io
import os
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import joblib
import requests
import urllib3
from requests.adapters import HTTPAdapter
from tqdm import tqdm

from speechlab.corpora.catalog import Dataset, ManifestEntry
from speechlab.corpora.file_tree import find_files
from speechlab.errors import InputError
from speechlab.progress import log_message
from speechlab.storage.arrays import write_atomically
from speechlab.storage.cache import compute_sha256

# No corpus has a larger file, so larger ones are not read.
MAX_FILE_BYTES = 100_000_000
# If a repository must supply more files than this, its archive is streamed in one request.
MAX_REQUEST_COUNT = 60
MAX_CONNECTION_COUNT = 6
# Attempts at one file whose transfer breaks off.
MAX_TRANSFER_ATTEMPTS = 8
# Retries of a request that is refused, or that cannot connect.
MAX_RETRY_COUNT = 4
# The delay doubles with each retry, unless the server sends Retry-After.
BACKOFF_FACTOR_S = 2.0
MAX_RETRY_DELAY_S = 900
TIMEOUT_S = 60

_ARCHIVE_HOST = "https://codeload.github.com"
_FILE_HOST = "https://raw.githubusercontent.com"
# This repository's archive also holds Coswara's other sounds, and coughs that another one supplies.
_OVERSIZED_REPOSITORIES = ("grahulp5/multimodal_classification_for_coswara_dataset_covid19",)
_CHUNK_BYTES = 1 << 14
_FILES_PER_CONNECTION = 10
_RETRY_STATUS_CODES = (429, 500, 502, 503, 504)
# What reading a response body raises when the connection drops, stalls or is reset.
_TRANSFER_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError)


class _LoggingRetry(urllib3.Retry):
    """A retry policy that logs each delay, and honors the Retry-After of GitHub's status 403."""

    RETRY_AFTER_STATUS_CODES = urllib3.Retry.RETRY_AFTER_STATUS_CODES | {403}

    def sleep(self, response: Any = None) -> None:
        if response is None:
            cause = "The connection failed"
            delay_s = self.get_backoff_time()
        else:
            cause = f"The server answered {response.status}"
            delay_s = self.get_retry_after(response) or self.get_backoff_time()
        if delay_s > MAX_RETRY_DELAY_S:
            raise InputError(f"{cause}, and asks for a delay of {delay_s / 60:.0f} minutes")
        log_message(f"{cause}. Trying again in {delay_s:.0f} s.")
        super().sleep(response)


def download_dataset(dataset: Dataset) -> None:
    """Download the missing or damaged files of `dataset`.

    Files come from the commits that its manifest pins, on GitHub or on `SPEECHLAB_MIRROR`.
    """
    entries = _find_invalid_entries(dataset)
    entries_by_source = defaultdict(list)
    for entry in entries:
        entries_by_source[entry.source].append(entry)

    try:
        with (
            _create_session() as session,
            tqdm(desc=dataset.name, total=len(entries), unit="file") as progress_bar,
        ):
            for source, source_entries in entries_by_source.items():
                for file_count in _download_source(session, dataset, source, source_entries):
                    progress_bar.update(file_count)
    except (InputError, *_TRANSFER_ERRORS) as error:
        has_readable_message = isinstance(error, InputError | requests.HTTPError)
        cause = error if has_readable_message else "The connection failed"
        raise InputError(
            f"Could not download {dataset.name}. {cause}. Finished files are kept, so run "
            f"`speechlab data get {dataset.name}` again. If you have the files already, run "
            f"`speechlab data add {dataset.name} PATH`."
        ) from error


def install_dataset(dataset: Dataset, source: Path) -> None:
    """Copy the files of `dataset` from a directory, zip or tar, identifying them by checksum."""
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    contents = tqdm(_read_local_files(source), dataset.name, unit="file")
    missing_files = _write_matching_files(dataset, contents, _find_invalid_entries(dataset))
    if missing_files:
        raise InputError(
            f"{source} lacks {len(missing_files)} of {dataset.name}'s files, or has them altered, "
            f"such as {missing_files[0]}. The others were added. `speechlab data get "
            f"{dataset.name}` downloads the rest. To use another edition unchanged, pass its "
            "directory as `data`."
        )


def _create_session() -> requests.Session:
    """Create an HTTP session that retries refused requests."""
    retry = _LoggingRetry(
        MAX_RETRY_COUNT,
        status_forcelist=_RETRY_STATUS_CODES,
        backoff_factor=BACKOFF_FACTOR_S,
        raise_on_status=False,
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def _find_invalid_entries(dataset: Dataset) -> list[ManifestEntry]:
    """List the manifest entries whose file is missing or fails its checksum."""
    invalid_entries = []
    for entry in dataset.read_manifest():
        path = dataset.directory / entry.file
        if not path.is_file() or compute_sha256(path) != entry.sha256:
            invalid_entries.append(entry)
    return invalid_entries


def _download_source(
    session: requests.Session, dataset: Dataset, source: str, entries: list[ManifestEntry]
) -> Iterator[int]:
    """Download `entries` from one "owner/repository@commit", yielding counts of finished files."""
    repository, commit = source.split("@")
    mirror = os.environ.get("SPEECHLAB_MIRROR", "").rstrip("/")

    # One repository file supplies several entries if it is a zip.
    pending_entries = defaultdict(list)
    for entry in entries:
        pending_entries[entry.repository_path].append(entry)

    can_use_archive = dataset.use_archives and repository not in _OVERSIZED_REPOSITORIES
    if can_use_archive and len(pending_entries) > MAX_REQUEST_COUNT:
        archive_url = f"{mirror or _ARCHIVE_HOST}/{repository}/tar.gz/{commit}"
        for path, content in _stream_archive(session, archive_url):
            if path not in pending_entries:
                continue
            missing_files = _write_repository_file(dataset, content, pending_entries[path])
            if not missing_files:
                yield len(pending_entries.pop(path))
            if not pending_entries:
                break

    def download_entries(path: str) -> int:
        file_url = f"{mirror or _FILE_HOST}/{repository}/{commit}/{quote(path)}"
        content = _download_file(session, file_url)
        missing_files = _write_repository_file(dataset, content, pending_entries[path])
        if missing_files:
            raise InputError(f"{missing_files[0]} does not match its SHA-256 checksum")
        return len(pending_entries[path])

    # The files are small, so a single connection would spend most of its time on latency.
    connection_count = min(1 + len(pending_entries) // _FILES_PER_CONNECTION, MAX_CONNECTION_COUNT)
    parallel = joblib.Parallel(connection_count, backend="threading", return_as="generator")
    yield from parallel(joblib.delayed(download_entries)(path) for path in pending_entries)


def _stream_archive(session: requests.Session, url: str) -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of each file in a repository's archive, without storing it.

    Iteration ends early if the transfer breaks off, because an archive cannot be resumed.
    """
    with session.get(url, stream=True, timeout=TIMEOUT_S) as response:
        if response.status_code == requests.codes.not_found:  # A mirror may serve files only.
            return
        response.raise_for_status()
        try:
            with tarfile.open(fileobj=response.raw, mode="r|*") as archive:
                for name, content in _read_tar_members(archive):
                    _, _, repository_path = name.partition("/")
                    yield repository_path, content
        except (tarfile.TarError, *_TRANSFER_ERRORS):
            log_message("The archive's transfer broke off. Downloading the other files one by one.")


def _download_file(session: requests.Session, url: str) -> bytes:
    """Download one file, resuming with a range request whenever its transfer breaks off."""
    content = bytearray()
    failure_count = 0
    while failure_count < MAX_TRANSFER_ATTEMPTS:
        offset = len(content)
        # Byte offsets are valid only if the body is not compressed in transit.
        headers = {"Accept-Encoding": "identity"}
        if offset:
            headers["Range"] = f"bytes={offset}-"
        with session.get(url, headers=headers, stream=True, timeout=TIMEOUT_S) as response:
            response.raise_for_status()
            is_resumed = response.status_code == requests.codes.partial_content
            if not is_resumed:
                content.clear()
            with suppress(*_TRANSFER_ERRORS):
                for chunk in response.iter_content(_CHUNK_BYTES):
                    content += chunk
                return bytes(content)
        # A resumed transfer that made progress is not a failure: repeating it must finish.
        if not (is_resumed and len(content) > offset):
            failure_count += 1
    raise InputError(f"The connection dropped {failure_count} times during one file")


def _write_repository_file(
    dataset: Dataset, content: bytes, entries: list[ManifestEntry]
) -> list[str]:
    """Write the `entries` that one repository file supplies, and return those still missing."""
    if entries[0].is_zip_member:
        return _write_matching_files(dataset, _read_zip_members(io.BytesIO(content)), entries)
    return _write_matching_files(dataset, [content], entries)


def _write_matching_files(
    dataset: Dataset, contents: Iterable[bytes], entries: list[ManifestEntry]
) -> list[str]:
    """Write each content to the files that have its checksum, and return those still missing."""
    files_by_checksum = defaultdict(list)
    for entry in entries:
        files_by_checksum[entry.sha256].append(entry.file)
    for content in contents:
        checksum = hashlib.sha256(content).hexdigest()
        for file in files_by_checksum.pop(checksum, []):
            with write_atomically(dataset.directory / file) as temporary_path:
                temporary_path.write_bytes(content)
    return [file for files in files_by_checksum.values() for file in files]


def _read_local_files(source: Path) -> Iterator[bytes]:
    """Yield the content of each file in a directory, zip or tar."""
    if source.is_dir():
        for path in find_files(source, "*"):
            if path.stat().st_size < MAX_FILE_BYTES:
                yield path.read_bytes()
    elif zipfile.is_zipfile(source):
        yield from _read_zip_members(source)
    else:
        try:
            with tarfile.open(source) as archive:
                for _, content in _read_tar_members(archive):
                    yield content
        except (tarfile.TarError, EOFError) as error:
            raise InputError(f"{source.name} is not a complete zip or tar archive.") from error


def _read_zip_members(source: Path | IO[bytes]) -> Iterator[bytes]:
    """Yield the content of each member up to any damage, which the checksums then report."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(source) as archive:
        for member in archive.infolist():
            if member.file_size < MAX_FILE_BYTES:
                yield archive.read(member)


def _read_tar_members(archive: tarfile.TarFile) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each regular file."""
    for member in archive:
        if member.isfile() and member.size < MAX_FILE_BYTES:
            yield member.name, archive.extractfile(member).read()  # type: ignore[union-attr]
