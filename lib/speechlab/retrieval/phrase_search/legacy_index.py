"""Search among entries of release 0.2.0, which have one code for a whole recording.

`Index.add` replaces such an entry as soon as its file can be read. Until then, the entry gives the
answers that it gave in that release.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.retrieval import hamming
from speechlab.retrieval.sentence_encoder import BIT_COUNT, SentenceEncoder

_THRESHOLD = 0.3  # two readings of one sentence have a lower bit error rate


def search_sentence_codes(
    codes_by_path: Mapping[str, NDArray], signal: NDArray, encoder: SentenceEncoder, k: int
) -> pd.DataFrame:
    """Return the `k` recordings nearest to a 16 kHz `signal`, as matches without an end time."""
    paths = list(codes_by_path)
    codes = np.stack(list(codes_by_path.values()))
    (distances,), (indices,) = hamming.search(codes, encoder.encode([signal]), k)
    error_rates = distances / BIT_COUNT
    return pd.DataFrame(
        {
            "path": pd.Series([paths[index] for index in indices], dtype=object),
            "start_s": 0.0,
            "end_s": np.nan,
            "bit_error_rate": error_rates,
            "found": error_rates < _THRESHOLD,
        }
    )
