"""The pretrained models. docs/models.md gives each one's data, training and limits."""

from functools import cache
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from speechlab.storage.arrays import load_arrays

WEIGHTS_DIRECTORY = Path(__file__).parent


def get_pretrained_path(name: str) -> Path:
    """Return the path of the pretrained model `name`, such as ``"hasher"``."""
    return WEIGHTS_DIRECTORY / f"{name}.npz"


@cache
def load_pretrained(name: str, *, kind: str) -> tuple[list[NDArray], dict[str, Any]]:
    """Return the arrays and metadata of a pretrained model. Callers share and must not modify them.

    Parameters
    ----------
    name : str
        File name without its suffix.
    kind : str
        Type of the content, as stored in the file.
    """
    return load_arrays(get_pretrained_path(name), kind=kind)
