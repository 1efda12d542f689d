"""Locate the list of recordings in a workbook or a delimited text file, and read it as text."""

import csv
import io
import os
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

import pandas as pd

from speechlab.corpora.file_tree import has_audio_suffix
from speechlab.errors import InputError
from speechlab.parameters import normalize_column_name

Rows = list[list[str]]
HeaderPredicate = Callable[[str], bool]

_DELIMITERS = ",;\t|"
# The header is searched for in this many rows, each truncated to this many characters.
_HEADER_SEARCH_ROWS = 200
_HEADER_SEARCH_CHARACTERS = 10_000
_ZERO_WIDTH_CHARACTERS = "\u200b\ufeff"


class _Header(NamedTuple):
    """A candidate header row. The fields are ordered so that the greater candidate is better."""

    has_files_below: bool
    column_count: int
    row_index: int


_NO_HEADER = _Header(has_files_below=False, column_count=0, row_index=-1)


def read_spreadsheet(path: Path, is_path_header: HeaderPredicate, notes: list[str]) -> pd.DataFrame:
    """Read the values below the header as text, indexed by 1-based row number.

    `is_path_header` recognizes the header of the column of files. Sentences on how the file was
    interpreted are appended to `notes`.
    """
    is_workbook = path.suffix.lower().startswith(".xls")
    read_rows = _read_workbook_rows if is_workbook else _read_text_rows
    try:
        rows = read_rows(path, is_path_header, notes)
    except InputError:
        raise
    except (ValueError, KeyError, OSError, zipfile.BadZipFile, ParseError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or has a password"
        raise InputError(f"{path.name} cannot be read as a table: {cause}.") from error

    header = _find_header(rows, path.parent, is_path_header)
    if header == _NO_HEADER:
        raise InputError(f"{path.name} has no column called 'path', which names each recording.")
    if header.row_index > 0 and header.has_files_below:
        notes.append(
            f"The header is in row {header.row_index + 1}, and the rows above it were not read."
        )
    return _build_table(path, rows, header.row_index, notes)


def find_listed_file(directory: Path, text: str) -> Path | None:
    """Find the file that `text` names, with either slash and either Unicode form of its accents."""
    for form in ("NFC", "NFD"):
        name = unicodedata.normalize(form, text.replace("\\", "/"))
        if os.path.isfile(os.path.join(directory, name)):
            return directory / name
    return None


def _clean_value(value: str) -> str:
    """Compose accents, and strip white space and zero-width characters."""
    return unicodedata.normalize("NFC", value).strip().strip(_ZERO_WIDTH_CHARACTERS)


def _find_header(rows: Rows, directory: Path, is_path_header: HeaderPredicate) -> _Header:
    """Find the last row with a path header above the first file, or else the widest such row.

    A title or a legend above the real header may contain a path header too.
    """
    headers_by_column: dict[int, _Header] = {}
    widest_header = _NO_HEADER
    for row_index, row in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        for column_index, header in headers_by_column.items():
            value = row[column_index] if column_index < len(row) else ""
            is_audio_name = has_audio_suffix(value) and not is_path_header(value)
            if is_audio_name or find_listed_file(directory, value):
                return header._replace(has_files_below=True)

        path_columns = [index for index, value in enumerate(row) if is_path_header(value)]
        if path_columns:
            column_count = sum(value != "" for value in row)
            header = _Header(has_files_below=False, column_count=column_count, row_index=row_index)
            widest_header = max(widest_header, header)
            # The latest row's columns come first, so that they are tested first.
            latest_headers = dict.fromkeys(path_columns, header)
            headers_by_column = latest_headers | headers_by_column | latest_headers
    return widest_header


def _read_workbook_rows(path: Path, is_path_header: HeaderPredicate, notes: list[str]) -> Rows:
    """Read the one visible sheet that lists recordings."""
    with pd.ExcelFile(path, engine="openpyxl") as workbook:
        visible_titles = [
            sheet.title for sheet in workbook.book.worksheets if sheet.sheet_state == "visible"
        ]
        hidden_count = len(workbook.sheet_names) - len(visible_titles)
        sheets = pd.read_excel(
            workbook, visible_titles, header=None, dtype=str, keep_default_na=False
        )

    rows_by_title = {}
    headers = {}
    recording_sheets = []
    for title, sheet in sheets.items():
        rows = sheet.fillna("").map(_clean_value).to_numpy().tolist()
        rows_by_title[title] = rows
        headers[title] = _find_header(rows, path.parent, is_path_header)
        # A continuation sheet may have no header.
        audio_row_count = sum(any(map(has_audio_suffix, row)) for row in rows)
        if headers[title].has_files_below or audio_row_count > len(rows) / 2:
            recording_sheets.append(title)

    if len(recording_sheets) > 1:
        titles = ", ".join(map(repr, recording_sheets))
        raise InputError(
            f"{path.name} lists recordings on several sheets: {titles}. "
            "Put all the rows on one sheet, or hide the sheets that are not to be used."
        )
    if hidden_count:
        notes.append(f"Hidden sheets were not read (the workbook has {hidden_count}).")
    if sum(len(rows) > 0 for rows in rows_by_title.values()) > 1:
        notes.append("One visible sheet lists recordings, and the others were not read.")
    best_title = max(recording_sheets or rows_by_title, key=headers.__getitem__)
    return rows_by_title[best_title]


def _read_text_rows(path: Path, is_path_header: HeaderPredicate, notes: list[str]) -> Rows:
    """Read a text file, with the delimiter that gives the best header."""
    from bs4.dammit import UnicodeDammit  # A slow import, which only text tables need.

    content = path.read_bytes()
    if not content:
        raise InputError(f"{path.name} is empty.")
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    if decoded.original_encoding not in ("utf-8", None):
        notes.append(f"The table's text was read as {decoded.original_encoding}.")
    lines = io.StringIO(decoded.unicode_markup, newline=None).read().split("\n")
    first_lines = [line[:_HEADER_SEARCH_CHARACTERS] for line in lines[:_HEADER_SEARCH_ROWS]]

    def find_header(delimiter: str) -> _Header:
        rows = [next(_split_lines([line], delimiter)) for line in first_lines]
        return _find_header(rows, path.parent, is_path_header)

    return _parse_delimited_lines(path, lines, delimiter=max(_DELIMITERS, key=find_header))


def _parse_delimited_lines(path: Path, lines: list[str], delimiter: str) -> Rows:
    """Split `lines` into rows, and raise InputError if an unclosed quote would merge rows."""
    rows: Rows = []

    def create_quote_error(row_number: int) -> InputError:
        return InputError(f'{path.name}, row {row_number}: a quote (") is opened and not closed.')

    # An empty sentinel line parses as an empty row, unless an open quote absorbs it.
    terminated_lines = [f"{line}\n" for line in [*lines, ""]]
    try:
        for row in _split_lines(terminated_lines, delimiter):
            if _contains_merged_rows(row, path.parent, delimiter):
                raise create_quote_error(len(rows) + 1)
            rows.append(row)
    except csv.Error:  # A field exceeds the csv module's size limit.
        raise create_quote_error(len(rows) + 1) from None
    if rows[-1]:
        raise create_quote_error(len(rows))
    return rows[:-1]


def _contains_merged_rows(row: list[str], directory: Path, delimiter: str) -> bool:
    """Check whether a multi-line value names a file, as when two stray quotes enclose rows."""
    for value in row:
        _, newline, later_lines = value.partition("\n")
        if newline:
            fields = re.split(f"[\n{delimiter}]", later_lines)
            if any(find_listed_file(directory, field.strip(' "')) for field in fields):
                return True
    return False


def _split_lines(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    """Yield the cleaned values of each CSV row."""
    for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
        yield [_clean_value(value) for value in row]


def _build_table(path: Path, rows: Rows, header_index: int, notes: list[str]) -> pd.DataFrame:
    """Build a DataFrame from the rows below `header_index`, indexed by 1-based row number."""
    header = rows[header_index]
    header_number = header_index + 1
    columns = [normalize_column_name(value) for value in header]
    for column in columns:
        if column and columns.count(column) > 1:
            raise InputError(
                f"{path.name}, row {header_number}: two columns are called {column!r}."
            )

    rows_by_number = {}
    for row_number, row in enumerate(rows[header_index + 1 :], start=header_number + 1):
        if any(row[len(columns) :]):
            raise InputError(
                f"{path.name}, row {row_number}: more cells than the header has columns."
            )
        # Tables that were pasted together repeat their header.
        if any(row) and row != header:
            padding = [""] * (len(columns) - len(row))
            rows_by_number[row_number] = row[: len(columns)] + padding
    if not rows_by_number:
        raise InputError(f"{path.name} has no rows under its header.")

    table = pd.DataFrame(list(rows_by_number.values()), list(rows_by_number), columns)
    if "" in table and (table[[""]] != "").any(axis=None):
        notes.append("A column with no header was not read.")
    return table.drop(columns="", errors="ignore")
