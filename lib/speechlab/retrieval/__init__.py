"""Speech retrieval by hashing. See notebooks/4_retrieval.ipynb and docs/search.md.

Encoding and searching do not import TensorFlow. The public names are imported on first use, so
that `speechlab.retrieval.network` can be imported without numba, pandas or an audio decoder.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from speechlab.retrieval.hamming import search
    from speechlab.retrieval.phrase_search.export import write_csv, write_page, write_textgrids
    from speechlab.retrieval.phrase_search.index import Index
    from speechlab.retrieval.phrase_search.playback import play
    from speechlab.retrieval.sentence_encoder import encode

__all__ = ["Index", "encode", "play", "search", "write_csv", "write_page", "write_textgrids"]

_MODULE_BY_NAME = {
    "Index": "phrase_search.index",
    "encode": "sentence_encoder",
    "play": "phrase_search.playback",
    "search": "hamming",
    "write_csv": "phrase_search.export",
    "write_page": "phrase_search.export",
    "write_textgrids": "phrase_search.export",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
