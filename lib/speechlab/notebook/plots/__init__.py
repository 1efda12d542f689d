"""Plots that several studies share, in one style."""

from speechlab.notebook.plots.diagrams import Block, describe_layers, plot_network
from speechlab.notebook.plots.scores import plot_calibration, plot_heatmap, plot_intervals, plot_roc
from speechlab.notebook.plots.signals import plot_features, plot_spectrogram, plot_waveform
from speechlab.notebook.plots.sliders import show_sliders
from speechlab.notebook.plots.style import COLORS, PAGE_WIDTH_INCHES, create_axes, use_style

__all__ = [
    "COLORS",
    "PAGE_WIDTH_INCHES",
    "Block",
    "create_axes",
    "describe_layers",
    "plot_calibration",
    "plot_features",
    "plot_heatmap",
    "plot_intervals",
    "plot_network",
    "plot_roc",
    "plot_spectrogram",
    "plot_waveform",
    "show_sliders",
    "use_style",
]
