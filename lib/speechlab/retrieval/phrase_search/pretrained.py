"""The pretrained hashers, by the names that an index and the notebook use."""

from functools import cache

from speechlab.errors import InputError
from speechlab.retrieval.phrase_search import hasher, whisper_hasher
from speechlab.storage.cache import compute_sha256

DEFAULT_HASHER = "whisper"
OUTDATED_HASHER = "compact"  # made the codes of release 0.3.0

_WEIGHTS_PATHS = {"whisper": whisper_hasher.WEIGHTS_PATH, "compact": hasher.WEIGHTS_PATH}


def check_hasher_name(name: str) -> None:
    """Raise InputError unless `name` is that of a pretrained hasher."""
    if name not in _WEIGHTS_PATHS:
        raise InputError(f"hasher={name!r} must be one of {list(_WEIGHTS_PATHS)}.")


def load_hasher(name: str) -> hasher.Hasher:
    """Load a pretrained hasher.

    Parameters
    ----------
    name : {"whisper", "compact"}

    Returns
    -------
    hasher : Hasher
    """
    check_hasher_name(name)
    if name == "whisper":
        return whisper_hasher.load_whisper_hasher()
    return hasher.load_pretrained_hasher()


@cache
def compute_weights_hash(name: str) -> str:
    """Hash a hasher's weights. An index records this to detect incompatible codes."""
    return compute_sha256(_WEIGHTS_PATHS[name])[:16]
