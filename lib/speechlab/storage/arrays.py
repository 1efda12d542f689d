"""Array files: NumPy archives with JSON metadata, written atomically and read without pickle.

This module needs only NumPy, so that models can be trained where nothing else is installed.
"""

import json
import lzma
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechlab.errors import InputError

METADATA_MEMBER = "about"
_CORRUPTION_ERRORS = (
    ValueError,
    KeyError,
    EOFError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def save_arrays(
    path: str | Path,
    arrays: Sequence[Any],
    metadata: dict[str, Any],
    *,
    kind: str,
    format_version: int = 1,
    compress: bool = False,
) -> None:
    """Write arrays and their metadata as one ``.npz`` file.

    Parameters
    ----------
    path : str or Path
        Output file. It is replaced atomically.
    arrays : sequence of array-like
        Arrays, stored in order.
    metadata : dict
        JSON-serializable description.
    kind : str
        Type of the content, such as ``"generator"``. `load_arrays` checks it.
    format_version : int, default=1
        Increase it when an earlier release would misread the file.
    compress : bool, default=False
        Compress with LZMA.
    """
    header = json.dumps({"format": format_version, "kind": kind, **metadata})
    members = {METADATA_MEMBER: np.frombuffer(header.encode(), np.uint8)}
    members |= {f"arr_{index}": np.asarray(array) for index, array in enumerate(arrays)}
    compression = zipfile.ZIP_LZMA if compress else zipfile.ZIP_STORED
    with (
        write_atomically(Path(path)) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", compression) as archive,
    ):
        for name, array in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load_arrays(
    path: str | Path, *, kind: str | tuple[str, ...], max_format_version: int = 1
) -> tuple[list[NDArray], dict[str, Any]]:
    """Read a file that `save_arrays` wrote.

    Parameters
    ----------
    path : str or Path
        Input file.
    kind : str or tuple of str
        Expected type of the content, or the accepted types.
    max_format_version : int, default=1
        Latest format that the caller can read.

    Returns
    -------
    arrays : list of ndarray
    metadata : dict
        The stored metadata, including the keys ``"format"`` and ``"kind"``.
    """
    accepted_kinds = (kind,) if isinstance(kind, str) else kind
    expected = " or ".join(accepted_kinds)
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            metadata = json.loads(archive[METADATA_MEMBER].tobytes())
            array_count = len(archive) - 1
            arrays = [archive[f"arr_{index}"] for index in range(array_count)]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except _CORRUPTION_ERRORS as error:
        raise InputError(f"{path} is damaged, or is not a speechlab {expected}.") from error
    if metadata.get("kind") not in accepted_kinds:
        raise InputError(f"{path} holds a {metadata.get('kind')}, not a {expected}.")
    if metadata["format"] > max_format_version:
        raise InputError(
            f"{path} has format={metadata['format']}, and was written by a newer speechlab. "
            "Upgrade to open it."
        )
    return arrays, metadata
