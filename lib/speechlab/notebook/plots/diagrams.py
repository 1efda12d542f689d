"""Flow charts of networks."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch

from speechlab.notebook.plots.style import COLORS, PAGE_WIDTH_INCHES, create_axes

# Network diagrams are laid out in inches.
_LINE_HEIGHT = 0.17
_BOX_PADDING = 0.1
_ARROW_LENGTH = 0.22
_MAX_BOX_WIDTH = 6.4
_BRANCH_GAP = 0.3
_CHARACTERS_PER_INCH = 14


class Block(NamedTuple):
    """One box of a network diagram.

    Attributes
    ----------
    title : str
    detail : str
        The layers or sizes within the block.
    output : str
        Label of the outgoing arrow, usually the output shape.
    """

    title: str
    detail: str = ""
    output: str = ""


def describe_layers(model: Any, *, titles: Mapping[str, str] | None = None) -> list[Block]:
    """Summarize a sequential or functional Keras model as blocks for `plot_network`.

    A block is a layer with a kernel, or a nested model, together with the normalization,
    activation and pooling layers after it. The blocks are in the order of ``model.layers``, so
    skip connections and branches are not shown.

    Parameters
    ----------
    model : keras.Model
        A built model.
    titles : mapping of str to str, optional
        Block titles by layer name or class name. If given, only these layers start a block.

    Returns
    -------
    blocks : list of Block
    """
    blocks = [Block("Input", output=_format_shape(model.inputs[0].shape))]
    for layer in model.layers:
        layer_type = type(layer).__name__
        if layer_type == "InputLayer":
            continue
        description = _describe_layer(layer)
        output = _format_shape(layer.output.shape)
        if titles and (title := titles.get(layer.name, titles.get(layer_type))):
            blocks.append(Block(title, description, output))
        elif not titles and layer.weights and not layer_type.endswith("Normalization"):
            blocks.append(Block(description, output=output))
        else:
            detail = " → ".join(filter(None, [blocks[-1].detail, description]))
            blocks[-1] = blocks[-1]._replace(detail=detail, output=output)
    return blocks


def _describe_layer(layer: Any) -> str:
    """Return a Keras layer's type and main settings, or a nested model's name and size."""
    if hasattr(layer, "layers"):
        return f"{layer.name} ({layer.count_params():,} parameters)"
    settings = []
    for attribute, template in (
        ("filters", "{} filters"),
        ("units", "{} units"),
        ("kernel_size", "kernel {}"),
        ("pool_size", "{}"),
        ("num_heads", "{} heads"),
        ("rate", "{}"),
    ):
        if (value := getattr(layer, attribute, None)) is not None:
            settings.append(template.format(" x ".join(map(str, np.atleast_1d(value)))))
    strides = np.atleast_1d(getattr(layer, "strides", 1))
    if hasattr(layer, "kernel_size") and strides.max() > 1:
        settings.append(f"stride {strides.max()}")
    if getattr(layer, "padding", None) == "causal":
        settings.append("causal")
    activation = getattr(getattr(layer, "activation", None), "__name__", "linear")
    if activation != "linear":
        settings.append(activation)
    layer_type = type(layer).__name__
    return f"{layer_type} ({', '.join(settings)})" if settings else layer_type


def _format_shape(shape: Sequence[int | None]) -> str:
    """Format a tensor shape without its batch axis. A variable size is written as n."""
    return " x ".join("n" if size is None else str(size) for size in shape[1:])


def plot_network(network: Any, *, title: str = "") -> Axes:
    """Draw a network as a flow chart from top to bottom, in a new figure.

    Parameters
    ----------
    network : keras.Model or list
        A model, which is summarized by `describe_layers`, or a list of stages. A stage is a
        `Block`, or a list of parallel branches, each of which is a list of `Block`.
    title : str, optional

    Returns
    -------
    ax : Axes

    Examples
    --------
    >>> audio_branch = [Block("Audio features", output="44"), Block("Dense", output="32")]
    >>> symptom_branch = [Block("Symptoms", output="9"), Block("TabNet", output="8")]
    >>> ax = plot_network([[audio_branch, symptom_branch], Block("Concatenate", output="40")])
    """
    stages = describe_layers(network) if hasattr(network, "layers") else network
    ax = create_axes()
    top = 0.0  # inches from the top of the diagram
    for stage in stages:
        branches = [[stage]] if isinstance(stage, Block) else stage
        top = _draw_branches(ax, branches, top)
    ax.set(title=title, xlim=(-PAGE_WIDTH_INCHES / 2, PAGE_WIDTH_INCHES / 2), ylim=(top, -0.05))
    ax.set_axis_off()
    title_height = 2 * _LINE_HEIGHT if title else 0
    plt.gcf().set_figheight(top + title_height + _BOX_PADDING)
    return ax


def _draw_branches(ax: Axes, branches: Sequence[Sequence[Block]], top: float) -> float:
    """Draw columns of blocks side by side from `top`, and return where their arrows end."""
    column_width = (_MAX_BOX_WIDTH + _BRANCH_GAP) / len(branches)
    last_boxes = []
    for column, branch in enumerate(branches):
        center = column_width * (column - (len(branches) - 1) / 2)
        position = top
        for block_index, block in enumerate(branch):
            position = _draw_box(ax, block, center, position, column_width - _BRANCH_GAP)
            if block_index < len(branch) - 1:
                _draw_arrow(ax, block.output, center, position, position + _ARROW_LENGTH)
                position += _ARROW_LENGTH
        last_boxes.append((branch[-1].output, center, position))

    bottom = max(position for _, _, position in last_boxes) + _ARROW_LENGTH
    for label, center, position in last_boxes:
        _draw_arrow(ax, label, center, position, bottom)
    return bottom


def _draw_box(ax: Axes, block: Block, center: float, top: float, width: float) -> float:
    """Draw a block's box and wrapped text, and return the position of its lower edge."""
    line_length = int(width * _CHARACTERS_PER_INCH)
    lines = [(line, "bold") for line in textwrap.wrap(block.title, line_length)]
    lines += [(line, "normal") for line in textwrap.wrap(block.detail, line_length)]
    height = len(lines) * _LINE_HEIGHT + _BOX_PADDING
    box = FancyBboxPatch(
        (center - width / 2, top),
        width,
        height,
        boxstyle="round,pad=0,rounding_size=0.06",
        facecolor="#E8F2F9",
        edgecolor=COLORS[0],
    )
    ax.add_patch(box)
    for line_index, (line, weight) in enumerate(lines):
        position = top + _BOX_PADDING / 2 + (line_index + 0.5) * _LINE_HEIGHT
        ax.text(center, position, line, ha="center", va="center", fontsize=8.5, weight=weight)
    return top + height


def _draw_arrow(ax: Axes, label: str, center: float, top: float, bottom: float) -> None:
    """Draw a downward arrow with a label to its right."""
    style = {"arrowstyle": "-|>", "color": "0.35", "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", (center, bottom), (center, top), arrowprops=style)
    ax.text(center + 0.1, (top + bottom) / 2, label, va="center", fontsize=8, color="0.35")
