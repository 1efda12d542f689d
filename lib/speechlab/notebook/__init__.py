"""Everything that a notebook needs besides its study: `Run`, display, plots and parameter types."""

from speechlab.errors import InputError
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.verdicts import above, at_least, below, between, each
from speechlab.notebook import plots
from speechlab.notebook.display import show_table, show_text
from speechlab.notebook.monitor import get_monitor
from speechlab.notebook.run import Run
from speechlab.notebook.startup import compile_librosa
from speechlab.notebook.wording import format_difference
from speechlab.parameters import (
    Clips,
    Column,
    Count,
    Data,
    Day,
    Folds,
    Fraction,
    Positive,
    Rate,
    Seed,
    Stacks,
    Width,
)

__all__ = [
    "Clips",
    "Column",
    "Count",
    "Data",
    "Day",
    "Estimate",
    "Folds",
    "Fraction",
    "InputError",
    "Positive",
    "Rate",
    "Run",
    "Seed",
    "Stacks",
    "Width",
    "above",
    "at_least",
    "below",
    "between",
    "each",
    "format_difference",
    "plots",
    "show_table",
    "show_text",
]


compile_librosa()
get_monitor()  # The monitor must also see the cells that precede the `Run`.
