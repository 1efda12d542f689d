"""Locations of the cache and of the installed corpora, and file checksums."""

import hashlib
import os
from pathlib import Path


def get_cache_directory() -> Path:
    """Return ``SPEECHLAB_CACHE`` or the user's cache directory, whose files can be recomputed."""
    import platformdirs  # not needed by training in a given directory

    return Path(os.environ.get("SPEECHLAB_CACHE") or platformdirs.user_cache_dir("speechlab"))


def get_data_directory() -> Path:
    """Return the directory that has one subdirectory per installed corpus."""
    return Path(os.environ.get("SPEECHLAB_DATA") or get_cache_directory() / "corpora")


def compute_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 digest of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
