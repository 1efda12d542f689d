"""A summary of measured stops by speaker, stop and position."""

from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from speechlab.storage.arrays import write_atomically

GROUP_COLUMNS = ["speaker", "stop", "position"]
UNKNOWN = "unknown"
STOP_ORDER = (*"ptkbdg", UNKNOWN)
POSITION_COLORS = {
    "initial": "#0072b2",
    "medial": "#009e73",
    "after s": "#d55e00",
    UNKNOWN: "#666666",
}
MAX_PLOTTED_SPEAKERS = 48

_MAX_COLUMN_COUNT = 4
_PANEL_INCHES = (3.4, 2.6)
_POSITION_SPACING = 0.27  # on the axis of stops, which are 1 apart
_JITTER = 0.07


def summarize_vot(table: pd.DataFrame) -> pd.DataFrame:
    """Summarize VOT by speaker, stop and position.

    Parameters
    ----------
    table : DataFrame
        From `vot.measure_recordings`.

    Returns
    -------
    summary : DataFrame indexed by `speaker`, `stop` and `position`
        The counts `tokens`, `measured`, `prevoiced` and `corrected`, and the VOT's `mean_ms`,
        `sd_ms`, `q1_ms`, `median_ms` and `q3_ms`. `lead_mean_ms` and `lag_mean_ms` are the means
        of the negative and of the positive VOTs.
    """
    stops = _select_stops(table)
    stops = stops.assign(
        lead_ms=stops.vot_ms.where(stops.vot_ms < 0),
        lag_ms=stops.vot_ms.where(stops.vot_ms >= 0),
        is_corrected=stops.corrected.eq(True),
    )
    groups = stops.groupby(GROUP_COLUMNS, observed=True)
    statistics = {
        "tokens": groups.size(),
        "measured": groups.vot_ms.count(),
        "prevoiced": groups.lead_ms.count(),
        "corrected": groups.is_corrected.sum(),
        "mean_ms": groups.vot_ms.mean(),
        "sd_ms": groups.vot_ms.std(),
        "q1_ms": groups.vot_ms.quantile(0.25),
        "median_ms": groups.vot_ms.median(),
        "q3_ms": groups.vot_ms.quantile(0.75),
        "lead_mean_ms": groups.lead_ms.mean(),
        "lag_mean_ms": groups.lag_ms.mean(),
    }
    return pd.DataFrame(statistics).round(1)


def _select_stops(table: pd.DataFrame) -> pd.DataFrame:
    """Select the rows that are stops, and label their blank groups as `UNKNOWN`."""
    stops = table[table.start_s.notna()].reset_index(drop=True)
    labels = stops[GROUP_COLUMNS].astype("string").fillna("").replace("", UNKNOWN)
    return stops.assign(
        speaker=labels.speaker,
        stop=pd.Categorical(labels.stop, STOP_ORDER),
        position=pd.Categorical(labels.position, list(POSITION_COLORS)),
        vot_ms=stops.vot_ms.astype(float),
    )


def plot_vot(table: pd.DataFrame, path: Path) -> None:
    """Plot every VOT by stop and position, with medians and quartiles, in a panel per speaker.

    Parameters
    ----------
    table : DataFrame
        From `vot.measure_recordings`. Above `MAX_PLOTTED_SPEAKERS`, the speakers are pooled.
    path : Path
        The image to write.
    """
    stops = _select_stops(table).dropna(subset="vot_ms")
    if stops.speaker.nunique() > MAX_PLOTTED_SPEAKERS:
        stops = stops.assign(speaker=f"{stops.speaker.nunique()} speakers, pooled")
    stop_labels = [label for label in STOP_ORDER if (stops.stop == label).any()]
    positions = [label for label in POSITION_COLORS if (stops.position == label).any()]

    panel_count = max(1, stops.speaker.nunique())
    column_count = min(panel_count, _MAX_COLUMN_COUNT)
    row_count = ceil(panel_count / column_count)
    width, height = _PANEL_INCHES
    size = (width * max(2, column_count), height * row_count + 1)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(row_count, column_count, sharey=True, squeeze=False).ravel()
    for axes, (speaker, speaker_stops) in zip(panels, stops.groupby("speaker"), strict=False):
        _plot_speaker(axes, speaker_stops, stop_labels, positions)
        axes.set_title(f"{speaker} (n = {len(speaker_stops)})", parse_math=False, size=10)
    for axes in panels[panel_count:]:
        axes.set_axis_off()

    handles = [Line2D([], [], color=POSITION_COLORS[label], marker="o") for label in positions]
    title = "Position in the word. Bars show the median and the quartiles"
    figure.legend(handles, positions, loc="outside upper center", ncols=4, title=title)
    figure.supxlabel("stop", size=11)
    figure.supylabel("voice onset time (ms)", size=11)
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=120)


def _plot_speaker(
    axes: Axes, stops: pd.DataFrame, stop_labels: list[str], positions: list[str]
) -> None:
    """Draw one speaker's tokens, and each group's median and quartiles."""
    rng = np.random.default_rng(0)
    for (stop, position), vot_ms in stops.groupby(["stop", "position"], observed=True).vot_ms:
        offset = positions.index(position) - (len(positions) - 1) / 2
        x = stop_labels.index(stop) + _POSITION_SPACING * offset
        jitter = rng.uniform(-_JITTER, _JITTER, len(vot_ms))
        color = POSITION_COLORS[position]
        axes.scatter(x + jitter, vot_ms, s=9, color=color, alpha=0.45, linewidths=0)
        axes.vlines(x, *vot_ms.quantile([0.25, 0.75]), color="black", linewidth=1)
        axes.plot(x, vot_ms.median(), "_", color="black", markersize=7)
    axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    axes.set_xticks(range(len(stop_labels)), stop_labels)
    axes.set_xlim(-0.6, len(stop_labels) - 0.4)
