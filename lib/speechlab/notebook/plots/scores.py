"""Plots of estimates with intervals, heatmaps, ROC curves and calibration curves."""

from collections.abc import Collection, Mapping
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from speechlab.evaluation.intervals import Estimate
from speechlab.notebook.plots.style import COLORS

_MAX_HORIZONTAL_LABEL_LENGTH = 6  # characters
_SERIES_SPACING = 0.25  # between the series of one row in `plot_intervals`, in rows


def plot_intervals(
    ax: Axes,
    estimates: Mapping[str, Estimate] | pd.Series | pd.DataFrame,
    *,
    xlabel: str,
    reference: float | None = None,
    flagged: Collection[str] = (),
    **axes_options: Any,
) -> None:
    """Plot estimates as dots with their 95% intervals, one row per name from top to bottom.

    Parameters
    ----------
    ax : Axes
    estimates : mapping, Series or DataFrame of Estimate
        Each column of a DataFrame is a series with its own color and legend entry. Missing cells
        are left out. Estimates with the same index label, such as several seeds, share a row.
    xlabel : str
    reference : float, optional
        Position of a dotted vertical line, such as the chance level.
    flagged : collection of str, optional
        Rows that are marked with a cross, such as scores that are inflated by leakage.
    **axes_options
        Passed to `Axes.set`, such as ``title`` and ``xlim``.
    """
    if isinstance(estimates, pd.DataFrame):
        table = estimates
    else:
        table = pd.Series(estimates, dtype=object).to_frame()
    row_names = list(table.index.unique())
    series_count = len(table.columns)
    spacing = min(_SERIES_SPACING, 1 / (series_count + 1))

    for series_index, (series_name, series) in enumerate(table.items()):
        offset = spacing * (series_index - (series_count - 1) / 2)
        series_color = COLORS[series_index % len(COLORS)]
        for name, estimate in series.dropna().items():
            position = row_names.index(name) + offset
            color = COLORS[1] if name in flagged and series_count == 1 else series_color
            ax.plot([estimate.low, estimate.high], [position, position], color=color)
            ax.plot(estimate.value, position, "X" if name in flagged else "o", color=color)
        if series_count > 1:
            ax.plot([], [], "o-", color=series_color, label=str(series_name))

    if series_count > 1:
        ax.legend()
    if reference is not None:
        ax.axvline(reference, color="0.5", linestyle=":")
    ax.set_yticks(range(len(row_names)), [str(name) for name in row_names])
    ax.set(xlabel=xlabel, ylim=(len(row_names) - 0.5, -0.5), **axes_options)
    ax.grid(axis="x", color="0.92")


def plot_heatmap(
    ax: Axes, table: pd.DataFrame, *, unit: str, digits: int | None = 0, **heatmap_options: Any
) -> None:
    """Plot a table as a heat map.

    Parameters
    ----------
    ax : Axes
    table : DataFrame of numbers
    unit : str
        Label of the color bar.
    digits : int or None, default=0
        Decimals of the value that is written in each cell. If None, no values are written.
    **heatmap_options
        Passed to `seaborn.heatmap`.
    """
    default_options = {
        "cmap": "Blues",
        "xticklabels": True,
        "yticklabels": True,
        "annot": digits is not None,
        "annot_kws": {"size": 8},
        "fmt": f".{digits}f",
        "cbar_kws": {"label": unit},
    }
    sns.heatmap(table.astype(float), ax=ax, **(default_options | heatmap_options))
    ax.tick_params(axis="y", rotation=0)
    if max(len(str(name)) for name in table.columns) > _MAX_HORIZONTAL_LABEL_LENGTH:
        plt.setp(ax.get_xticklabels(), rotation=45, ha="right", rotation_mode="anchor")


def plot_roc(ax: Axes, curves: Mapping[str, pd.DataFrame], *, title: str = "ROC curve") -> None:
    """Plot receiver operating characteristic curves, with the chance diagonal.

    Parameters
    ----------
    ax : Axes
    curves : mapping of str to DataFrame
        A curve for each legend label, with the columns ``false_positive_rate`` and
        ``true_positive_rate``. Optional columns ``low`` and ``high`` are drawn as a band.
    title : str, default="ROC curve"
    """
    for label, curve in curves.items():
        (line,) = ax.plot(curve.false_positive_rate, curve.true_positive_rate, label=label)
        if "low" in curve:
            ax.fill_between(
                curve.false_positive_rate,
                curve.low,
                curve.high,
                color=line.get_color(),
                alpha=0.15,
                linewidth=0,
            )
    ax.set(title=title, xlabel="1 - specificity", ylabel="sensitivity")
    _add_diagonal_and_legend(ax)


def plot_calibration(ax: Axes, curves: Mapping[str, pd.DataFrame]) -> None:
    """Plot reliability curves, with the diagonal of perfect calibration.

    Parameters
    ----------
    ax : Axes
    curves : mapping of str to DataFrame
        A curve for each legend label, with the columns ``confidence`` and ``accuracy``.
    """
    for label, curve in curves.items():
        ax.plot(curve.confidence, curve.accuracy, marker="o", label=label)
    ax.set(title="Calibration", xlabel="probability of the predicted class", ylabel="accuracy")
    _add_diagonal_and_legend(ax)


def _add_diagonal_and_legend(ax: Axes) -> None:
    """Make `ax` a unit square with a diagonal, and put the legend outside it."""
    ax.plot([0, 1], [0, 1], ":", color="0.5")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), box_aspect=1)
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
