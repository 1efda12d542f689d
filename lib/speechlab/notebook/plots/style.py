"""The palette, the matplotlib style and the layout of a figure."""

import warnings
from typing import Any

import matplotlib.pyplot as plt

# The Okabe-Ito palette, which is distinguishable with color vision deficiency.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
PAGE_WIDTH_INCHES = 9


def use_style() -> None:
    """Apply the project's matplotlib style to all later figures."""
    # A missing glyph is drawn as a box, so the warning adds no information.
    warnings.filterwarnings("ignore", "Glyph .* missing from font|.* does not support .* natively")
    plt.rcParams.update(
        {
            "axes.prop_cycle": plt.cycler(color=COLORS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 10,
            "figure.constrained_layout.use": True,
            "figure.figsize": (PAGE_WIDTH_INCHES, 3),
            "font.size": 10,
            "legend.frameon": False,
            "savefig.dpi": 100,
            "text.parse_math": False,  # a label may contain a dollar sign
        }
    )


def create_axes(
    row_count: int = 1, column_count: int = 1, *, height: float = 2.8, **subplot_options: Any
) -> Any:
    """Create a figure as wide as the page, and return its axes.

    Parameters
    ----------
    row_count, column_count : int, default=1
        Size of the grid of axes.
    height : float, default=2.8
        Height of each row, in inches.
    **subplot_options
        Passed to `matplotlib.pyplot.subplots`.

    Returns
    -------
    axes : Axes or ndarray of Axes
    """
    size = (PAGE_WIDTH_INCHES, height * row_count)
    _, axes = plt.subplots(row_count, column_count, figsize=size, **subplot_options)
    return axes
