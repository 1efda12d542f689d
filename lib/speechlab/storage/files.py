"""Write a command's output tables, as CSV or as Excel workbooks."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd

from speechlab.errors import InputError
from speechlab.storage.arrays import write_atomically

MAX_WORKBOOK_ROWS = 2**20 - 1  # Excel's limit, less the header.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")  # XML cannot hold these.


def raise_if_exists(path: Path) -> None:
    """Raise InputError if the output `path` exists, so that a typo cannot overwrite an input."""
    if path.exists():
        raise InputError(f"{path} exists already. Delete it, or choose another name.")


def write_table(
    table: pd.DataFrame, path: str | Path, *, decimals: Mapping[str, int] | None = None
) -> None:
    """Write a table and its index atomically, so that a spreadsheet shows its text as text.

    Parameters
    ----------
    table : DataFrame
        The table to write.
    path : str or Path
        A name that ends in .xlsx gets an Excel workbook. Any other gets UTF-8 CSV, in which text
        that would start a formula is prefixed with an apostrophe.
    decimals : mapping of str to int, optional
        The number of decimal places for some numeric columns, such as times in a long recording.
        In CSV, all other floats have six significant digits.
    """
    path = Path(path)
    with write_atomically(path) as temporary_path:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(table, temporary_path, decimals or {})
        else:
            _write_csv(table, temporary_path, decimals or {})


def _map_text(table: pd.DataFrame, function: Callable[[str], str]) -> pd.DataFrame:
    """Apply `function` to every string in the values, index and headers of `table`."""

    def convert(value: object) -> object:
        return function(value) if isinstance(value, str) else value

    return table.map(convert).rename(index=convert, columns=convert)


def _escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it."""
    return f"'{text}" if text.startswith(_FORMULA_PREFIXES) else text


def _escape_control_characters(text: str) -> str:
    """Write each character that XML forbids in the workbook format's notation, as _x0007_."""
    return _CONTROL_CHARACTER.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _write_csv(table: pd.DataFrame, path: Path, decimals: Mapping[str, int]) -> None:
    """Write `table` as CSV with a byte-order mark, by which Excel recognizes UTF-8."""
    table = _map_text(table, _escape_formula)
    for column, decimal_count in decimals.items():
        number_format = f"{{:.{decimal_count}f}}"
        table[column] = table[column].map(number_format.format, na_action="ignore")
    table.to_csv(path, float_format="%.6g", encoding="utf-8-sig", lineterminator="\n")


def _write_workbook(table: pd.DataFrame, path: Path, decimals: Mapping[str, int]) -> None:
    """Write `table` as the only sheet of a workbook."""
    if len(table) > MAX_WORKBOOK_ROWS:
        raise InputError(
            f"The table has {len(table):,} rows, and a workbook holds {MAX_WORKBOOK_ROWS:,}. "
            "Choose an output name that ends in .csv."
        )
    table = _map_text(table, _escape_control_characters)
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as writer:
        table.round(dict(decimals)).to_excel(writer, merge_cells=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                # openpyxl would store "=1+1" as a formula, and "#N/A" as an error.
                if isinstance(cell.value, str):
                    cell.data_type = "s"
