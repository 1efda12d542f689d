"""The labels of stage 1: each recording's phonemes or characters."""

from typing import Literal

import pandas as pd

from speechlab.phonetics.lexicon import pronounce
from speechlab.phonetics.normalization import split_words


def tokenize_transcripts(
    table: pd.DataFrame, unit: Literal["phonemes", "characters"]
) -> list[list[str]]:
    """Split each recording's transcript into CTC labels.

    Parameters
    ----------
    table : pandas.DataFrame
        Recordings with a ``text`` column. A ``phones`` column, if present, gives the phonemes.
        Otherwise they come from the English pronouncing dictionary.
    unit : {"phonemes", "characters"}
        Kind of label.

    Returns
    -------
    list of lists of str
    """
    if unit == "characters":
        return [list(filter(str.isalnum, text.lower())) for text in table.text]
    if "phones" in table:
        return [phones.split() for phones in table.phones]
    return [
        [phone for word in split_words(text) for phone in pronounce(word)] for text in table.text
    ]
