import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from speechlab.evaluation.intervals import Estimate
from speechlab.notebook import plots
from speechlab.notebook.plots import Block


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def get_markers(ax):
    return [
        (line.get_xdata()[0], line.get_ydata()[0], line.get_marker())
        for line in ax.lines
        if len(line.get_xdata()) == 1
    ]


def test_plot_spectrogram_places_tone_at_its_time_and_frequency():
    rate = 8000
    signal = np.zeros(rate)
    signal[4000:4800] = np.hanning(800) * np.sin(2 * np.pi * 1500 * np.arange(800) / rate)
    ax = plots.create_axes()

    plots.plot_spectrogram(ax, signal, rate)

    (mesh,) = ax.collections
    peak = np.unravel_index(mesh.get_array().argmax(), mesh.get_array().shape)
    time_s, frequency_hz = mesh.get_coordinates()[peak]
    assert time_s == pytest.approx(0.55, abs=0.01)
    assert frequency_hz == pytest.approx(1500, abs=32)
    assert ax.yaxis.get_major_formatter()(1500, 0) == "1.5"
    assert ax.get_ylabel() == "frequency (kHz)"


def test_plot_intervals_marks_flagged_rows():
    ax = plots.create_axes()
    estimates = {"by speaker": Estimate(0.6, 0.5, 0.7), "by segment": Estimate(0.9, 0.8, 1.0)}

    plots.plot_intervals(ax, estimates, xlabel="AUC", flagged=["by segment"])

    assert get_markers(ax) == [(0.6, 0, "o"), (0.9, 1, "X")]
    assert list(ax.lines[0].get_xdata()) == [0.5, 0.7]


def test_plot_intervals_offsets_series_and_merges_repeated_rows():
    ax = plots.create_axes()
    columns = {"all": [Estimate(1), Estimate(2), Estimate(3)], "matched": [None, None, Estimate(4)]}

    plots.plot_intervals(ax, pd.DataFrame(columns, ["a", "a", "b"]), xlabel="score")

    positions = [(value, row) for value, row, _ in get_markers(ax)]
    assert positions == [(1, -0.125), (2, -0.125), (3, 0.875), (4, 1.125)]
    assert [text.get_text() for text in ax.get_legend().texts] == ["all", "matched"]


def test_plot_roc_puts_false_positive_rate_on_x_axis():
    ax = plots.create_axes()
    curve = pd.DataFrame({"true_positive_rate": [0, 0.8, 1], "false_positive_rate": [0, 0.1, 1]})

    plots.plot_roc(ax, {"model": curve.assign(low=0.0, high=1.0)})

    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [0.1, 0.8], [1, 1]]
    assert len(ax.collections) == 1


def test_describe_layers_follows_the_model():
    import keras

    model = keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            keras.layers.Conv2D(4, 3, activation="elu"),
            keras.layers.AveragePooling2D(2),
            keras.layers.Flatten(),
            keras.layers.Dense(3),
        ]
    )

    assert plots.describe_layers(model) == [
        Block("Input", "", "8 x 8 x 1"),
        Block("Conv2D (4 filters, kernel 3 x 3, elu)", "AveragePooling2D (2 x 2) → Flatten", "36"),
        Block("Dense (3 units)", "", "3"),
    ]


def test_describe_layers_groups_layers_under_given_titles():
    import keras

    layers = [keras.layers.Dense(4), keras.layers.Dense(3), keras.layers.Dense(2, name="head")]
    model = keras.Sequential([keras.Input((8, 1)), keras.layers.Conv1D(2, 3), *layers])

    blocks = plots.describe_layers(model, titles={"Conv1D": "Body", "head": "Classifier"})

    assert [block.title for block in blocks] == ["Input", "Body", "Classifier"]
    assert blocks[1].detail.endswith("Dense (4 units) → Dense (3 units)")


def test_plot_network_draws_branches_without_overlap():
    long_branch = [Block("audio", "a long description " * 6), Block("dense")]

    ax = plots.plot_network([[long_branch, [Block("symptoms")]], Block("fusion", output="2")])

    boxes = [patch.get_bbox() for patch in ax.patches]
    assert len(boxes) == 4
    assert [box.count_overlaps(boxes) for box in boxes] == [1, 1, 1, 1]


def test_show_sliders_redraws_when_slider_moves(monkeypatch):
    widgets = []
    drawn_factors = []
    monkeypatch.setattr(plots.sliders, "is_interactive", lambda: True)
    monkeypatch.setattr("ipywidgets.widgets.interaction.display", widgets.append)

    def draw(factor):
        drawn_factors.append(factor)

    plots.show_sliders(draw, factor=[0.9, 0.99])
    widgets[0].children[0].value = 0.99

    assert drawn_factors == [0.9, 0.99]
