"""Search results as a table, as TextGrids, and as a page on which each match can be heard."""

import base64
import io
from collections import defaultdict
from pathlib import Path
from typing import Any

import av
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab import audio
from speechlab.corpora import escape_surrogates
from speechlab.errors import InputError
from speechlab.progress import log_message
from speechlab.retrieval.phrase_search import excerpts
from speechlab.storage import files
from speechlab.storage.templates import render_template

_DEFAULT_TERM = "match"
_MATCH_MARGIN_S = 0.1
_CONTEXT_MARGIN_S = 2.5
_PEAK_AMPLITUDE = 0.8
_MP3_BIT_RATE = 32_000


def write_csv(matches: pd.DataFrame, path: str | Path) -> None:
    """Write matches as a table, with their ranks.

    Parameters
    ----------
    matches : DataFrame
        A result of `Index.query` or `Index.query_terms`, or some of its rows.
    path : str or Path
        A new CSV file, or an Excel workbook if the name ends in .xlsx.
    """
    files.raise_if_exists(Path(path))
    table = matches.assign(path=list(map(escape_surrogates, matches.path)))
    files.write_table(table, path, decimals={"start_s": 2, "end_s": 2})


def write_textgrids(matches: pd.DataFrame, directory: str | Path) -> None:
    """Write a TextGrid for each recording with a match, with a tier for each term and channel.

    An interval is labelled with its term, followed by "?" if the match does not count as found.
    Recordings that are missing or have changed are left out, with a message.

    Parameters
    ----------
    matches : DataFrame
        A result of `Index.query` or `Index.query_terms`, or some of its rows.
    directory : str or Path
        A new directory, so that no annotation is overwritten. It mirrors the recordings' paths.
    """
    from speechlab.phonetics import textgrids  # imports Praat

    files.raise_if_exists(Path(directory))
    Path(directory).mkdir(parents=True)
    tiers_by_path: dict[str, textgrids.Tiers] = defaultdict(lambda: defaultdict(list))
    for _, match in matches[matches.file_status == "ok"].iterrows():
        term = match.get("term", _DEFAULT_TERM)
        channel = excerpts.get_channel(match)
        tier_name = f"{term} (channel {channel})" if channel else term
        label = term if match.found else f"{term}?"
        interval = (match.start_s, excerpts.get_end_s(match), label)
        tiers_by_path[match.path][tier_name].append(interval)

    names = excerpts.shorten_paths(matches.path)
    textgrid_paths = textgrids.map_textgrid_paths(names.values())
    for path, tiers in tiers_by_path.items():
        duration_s = audio.open_stream(path, split_speakers=False).duration_s
        textgrid_path = Path(directory, textgrid_paths[names[path]])
        textgrid_path.parent.mkdir(parents=True, exist_ok=True)
        textgrids.write_textgrid(textgrid_path, tiers, duration_s)
    if skipped_count := len(names) - len(tiers_by_path):
        log_message(f"{skipped_count} recordings are missing or have changed, and got no TextGrid.")


def write_page(matches: pd.DataFrame, path: str | Path) -> None:
    """Write one offline web page on which each match can be heard, alone and in context.

    The page contains the excerpts' audio, so protect it as you would the recordings.

    Parameters
    ----------
    matches : DataFrame
        A result of `Index.query` or `Index.query_terms`, or some of its rows.
    path : str or Path
        A new HTML file.
    """
    files.raise_if_exists(Path(path))
    names = excerpts.shorten_paths(matches.path)
    contexts = excerpts.read_matches(matches, _CONTEXT_MARGIN_S)
    rows_by_term = defaultdict(list)
    for (_, match), context in zip(matches.reset_index().iterrows(), contexts, strict=True):
        row = _describe_match(match, names[match.path], context)
        rows_by_term[match.get("term", "")].append(row)
    render_template(
        "speechlab.retrieval.phrase_search",
        "matches.html.j2",
        Path(path),
        rows_by_term=rows_by_term,
        context_s=_CONTEXT_MARGIN_S,
    )


def _describe_match(match: pd.Series, name: str, context: NDArray | InputError) -> dict[str, Any]:
    """Return the template's variables for one match, with its audio or the reason for none."""
    row = match.to_dict() | {
        "name": escape_surrogates(name),
        "channel": excerpts.get_channel(match),
    }
    if isinstance(context, InputError):
        return row | {"error": escape_surrogates(context)}
    context_start_s = max(0, match.start_s - _CONTEXT_MARGIN_S)
    start_s = max(0, match.start_s - _MATCH_MARGIN_S - context_start_s)
    end_s = excerpts.get_end_s(match) + _MATCH_MARGIN_S - context_start_s
    signal = context[round(start_s * audio.RATE) : round(end_s * audio.RATE)]
    if not signal.any():
        return row | {"error": "the file has changed since it was indexed"}
    return row | {"match_url": _encode_data_url(signal), "context_url": _encode_data_url(context)}


def _encode_data_url(signal: NDArray) -> str:
    """Normalize a 16 kHz signal, and encode it as the data URL of an MP3 file."""
    samples = (signal * _PEAK_AMPLITUDE / np.abs(signal).max()).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
    frame.sample_rate = audio.RATE
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp3") as container:
        stream = container.add_stream("mp3", audio.RATE, layout="mono", bit_rate=_MP3_BIT_RATE)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return f"data:audio/mpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
