"""Playback of search results in Jupyter."""

import pandas as pd

from speechlab import audio
from speechlab.corpora import escape_surrogates
from speechlab.errors import InputError
from speechlab.retrieval.phrase_search import excerpts

_MARGIN_S = 0.2


def play(matches: pd.DataFrame) -> None:
    """Show a player for each match in Jupyter. The audio is not saved in the notebook.

    Parameters
    ----------
    matches : DataFrame
        A result of `Index.query`, or some of its rows.
    """
    # Imported here, so that searching does not load the notebook's dependencies.
    from speechlab.notebook.display import play_audio

    signals = excerpts.read_matches(matches, _MARGIN_S)
    names = excerpts.shorten_paths(matches.path)
    for (rank, match), signal in zip(matches.iterrows(), signals, strict=True):
        name = escape_surrogates(names[match.path])
        if channel := excerpts.get_channel(match):
            name += f", channel {channel},"
        title = (
            f"{rank}. {name} at {match.start_s:.1f} s: {match.bit_error_rate:.0%} of bits differ"
        )
        if not match.found:
            title += ", so this is probably something else"
        if isinstance(signal, InputError):
            print(f"{title}. It cannot be played: {escape_surrogates(signal)}")
        else:
            play_audio(title, signal, audio.RATE)
