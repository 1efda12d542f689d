"""Interactive controls for a figure."""

from collections.abc import Callable
from typing import Any

from speechlab.progress import is_interactive


def show_sliders(draw: Callable[..., None], **controls: Any) -> None:
    """Show sliders that call `draw` when they move. Outside a live notebook, do nothing.

    Parameters
    ----------
    draw : callable
        Takes the value of each control as a keyword argument.
    **controls : list or tuple
        A list of values, or (minimum, maximum, step).
    """
    if not is_interactive():
        return
    import ipywidgets

    for name, options in controls.items():
        if isinstance(options, list):
            controls[name] = ipywidgets.SelectionSlider(options=options, continuous_update=False)
    ipywidgets.interact(draw, **controls)
