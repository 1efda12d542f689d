"""Text, tables, figures and audio players, as HTML for readers and as plain text for nbval."""

import base64
import html
import io
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import Audio, display
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import NDArray
from PIL import Image

from speechlab.audio import RATE
from speechlab.evaluation.intervals import Estimate
from speechlab.progress import is_interactive

_WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


def show_text(*paragraphs: str, **metadata: Any) -> None:
    """Display paragraphs of plain text. Markup in labels or file names is not interpreted.

    Parameters
    ----------
    *paragraphs : str
        One string per paragraph.
    **metadata
        Output metadata, which tells the page renderer what the output is.
    """
    markup = "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs)
    _display_html("\n".join(paragraphs), markup, metadata)


def show_table(
    table: pd.DataFrame, digits: int | None = None, caption: str = "", **metadata: Any
) -> None:
    """Display a table whose values may be estimates with intervals.

    Parameters
    ----------
    table : DataFrame
        NaN is displayed as an empty cell.
    digits : int, optional
        The number of decimals. By default it depends on each value's magnitude.
    caption : str, default=""
        Text above the table.
    **metadata
        Output metadata, which tells the page renderer what the output is.
    """

    def format_value(value: object) -> str:
        if isinstance(value, float | np.floating):
            if np.isnan(value):
                return ""
            value = Estimate(float(value))
        if digits is not None and isinstance(value, Estimate):
            return format(value, f".{digits}f")
        return format(value)

    text_table = table.astype(object).map(format_value)
    caption_markup = f'<p class="caption">{html.escape(caption)}</p>' if caption else ""
    text = f"{caption}\n{text_table.to_string()}".strip()
    _display_html(text, caption_markup + text_table.to_html(border=0), metadata)


def encode_png(figure: Figure) -> bytes:
    """Render `figure` as a PNG with a palette, which is a third of the size of a full-color one."""
    full_color = io.BytesIO()
    figure.savefig(full_color, format="png", pil_kwargs={"compress_level": 0})
    image = Image.open(full_color).convert("RGB")
    quantized = io.BytesIO()
    image.quantize(method=Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE).save(
        quantized, "png"
    )
    return quantized.getvalue()


def list_labels(figure: Figure) -> list[str]:
    """Return the texts of a drawn `figure`, without the bare numbers that every axis has."""
    texts = (artist.get_text() for artist in figure.findobj(Text))
    return [text for text in texts if any(map(str.isalpha, text))]


def show_image(png: bytes, caption: str, **metadata: Any) -> None:
    """Display a PNG image, with `caption` as its alternative text."""
    bundle = {"image/png": base64.b64encode(png).decode(), "text/plain": caption}
    display(bundle, raw=True, metadata={"image/png": {"alt": caption}, **metadata})


def play_audio(title: str, signal: NDArray, rate: int = RATE, *, embed: bool = False) -> None:
    """Display an audio player.

    In a live kernel the samples are always sent to a widget, which Jupyter does not save in the
    notebook's file. In a batch run they are either embedded in the output or omitted.

    Parameters
    ----------
    title : str
        The player's label.
    signal : ndarray of shape (n_samples,)
        The waveform. It is scaled to a peak of 1.
    rate : int, default=16000
        The sample rate, in Hz.
    embed : bool, default=False
        Whether a batch run stores the samples in the notebook and its page.
    """
    if not (embed or is_interactive()):
        show_text(f"{title}: listen in Jupyter, or set embed_audio to put real voices in the page.")
        return
    if not len(signal):
        show_text(f"{title}: the signal is empty.")
        return

    peak = np.abs(signal).max()
    audio = Audio(signal / (peak or 1), rate=rate, normalize=False)
    if is_interactive():
        import ipywidgets

        widget = ipywidgets.Audio(value=audio.data, format="wav", autoplay=False, loop=False)
        show_text(f"{title} (this player is not saved with the notebook):")
        # The widget's own text representation quotes the first samples.
        view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
        display({_WIDGET_MIME_TYPE: view, "text/plain": "Run this cell to listen."}, raw=True)
    else:
        markup = f"<p>{html.escape(title)}</p>{audio._repr_html_()}"
        _display_html(f"Listen: {title}", markup, {})


def _display_html(text: str, markup: str, metadata: dict[str, Any]) -> None:
    """Display `markup`, in an element where Jupyter does not read `$` as the start of a formula."""
    markup = f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'
    display({"text/plain": text, "text/html": markup}, raw=True, metadata=metadata)
