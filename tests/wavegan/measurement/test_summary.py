"""The summary of measured stops."""

from math import nan

import pandas as pd
import pytest

from speechlab.wavegan.measurement.summary import plot_vot, summarize_vot


@pytest.fixture
def table():
    rows = [
        ("$\\ann$", "b", "initial", 1, -80, False),
        ("$\\ann$", "b", "initial", 2, 10, True),
        ("$\\ann$", "b", "initial", 3, 16, False),
        ("$\\ann$", "b", "initial", 4, nan, False),
        ("", "", "", 0, 50, False),
        (nan, nan, nan, nan, nan, nan),  # a skipped recording
    ]
    return pd.DataFrame(rows, columns="speaker stop position start_s vot_ms corrected".split())


def test_summarize_vot_counts_every_stop(table):
    summary = summarize_vot(table)

    assert summary.index.tolist() == [("$\\ann$", "b", "initial"), ("unknown",) * 3]
    assert summary.iloc[0].tolist() == [4, 3, 1, 1, -18, 53.8, -35, 10, 13, -80, 13]


@pytest.mark.parametrize("first_row", [0, -1], ids=["with stops", "without stops"])
def test_plot_vot_accepts_any_table(table, tmp_path, first_row):
    rows = table.iloc[first_row:]

    plot_vot(rows, tmp_path / "plot.png")

    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert summarize_vot(rows).tokens.sum() == rows.start_s.count()
