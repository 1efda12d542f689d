"""Read a user's table of recordings: map its headers to standard columns, and parse each column."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from speechlab.corpora import column_parsers, file_tree
from speechlab.corpora.column_parsers import normalize_text, raise_if_invalid
from speechlab.corpora.spreadsheets import find_listed_file, read_spreadsheet
from speechlab.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
LABEL_HEADERS = tuple(
    "label class diagnosis group condition category status target outcome rating".split()
)
# The standard columns that are never converted to numbers.
TEXT_COLUMNS = ("path", "speaker", "label", "text", "phones", "split")

# For each standard column, a pattern for its header without spaces and punctuation. A bare "id" or
# "name" is not the speaker: if it identified the recording, a speaker could be in several folds.
_HEADER_PATTERNS = {
    "path": "(audio|sound|wav|wave|recording|relative|full)?(file)?(path|name)?s?(?<!^name)",
    "speaker": "(speaker|spk|talker|subject|subj|participant|patient|person|child|client|pupil|"
    "student|learner)(id|code|no|nr|number|name)?",
    "text": "text|transcript|transcription|prompt|sentence|passage",
    "age": "(speaker|patient|child)?age(atrecording)?(in)?(y|yrs?|years?|mo|mos|mths|months?|ym|"
    "yymm|yearsmonths)?",
    "sex": "(speaker|patient|child)?(sex|gender)(mf|fm)?",
    "date": "(record|recording|recorded|session|visit|collection)?date(time)?|dateofrecording|"
    "daterecorded|recorded(on|at)|timestamp",
    "split": "split|set|subset|partition|traintest",
}
_YES_NO_VALUES = ("yes", "no", "y", "n", "true", "false", "")
_PARSERS = {
    "label": column_parsers.parse_labels,
    "age": column_parsers.parse_ages,
    "sex": column_parsers.parse_sexes,
    "date": column_parsers.parse_dates,
    "split": column_parsers.parse_splits,
}


def is_table_file(path: Path) -> bool:
    """Check whether `path` is a file with the suffix of a supported table format."""
    return path.suffix.lower() in TABLE_SUFFIXES and path.is_file()


def read_table(
    path: Path, label_headers: Sequence[str] = LABEL_HEADERS
) -> tuple[pd.DataFrame, list[str]]:
    """Read a table of recordings.

    Parameters
    ----------
    path : Path
        A workbook or a delimited text file.
    label_headers : sequence of str
        The headers that may stand for the label. If empty, the label is not read, and a covariate
        that cannot be parsed, such as an ambiguous date, is kept as text instead of raising.

    Returns
    -------
    table : DataFrame
        Indexed by recording name, with standard column names, files as paths, and numeric and
        yes/no columns as floats.
    notes : list of str
        Sentences on how the table was interpreted, which quote none of its values.
    """
    notes: list[str] = []
    text_table = read_spreadsheet(path, _is_path_header, notes)
    columns = {}
    with _prefix_errors(path):
        file_tree.check_recording_count(len(text_table))
        standard_names = _match_headers(text_table, path.parent, label_headers, notes)
        for header, column in text_table.items():
            name = standard_names.get(header, header)
            if name == "path":
                columns[name] = _parse_paths(column, path.parent)
            elif name != "label" or label_headers:
                columns[name] = _parse_column(column, name, notes, strict=bool(label_headers))
    table = pd.DataFrame(columns)
    table.index = _get_recording_names(table.path, path.parent)
    return table, notes


def read_raw_columns(path: Path) -> pd.DataFrame:
    """Read the columns that `read_table` renames or normalizes, under their original headers.

    Only numbers and yes/no values are converted. The result is indexed by recording name.
    """
    text_table = read_spreadsheet(path, _is_path_header, notes=[])
    with _prefix_errors(path):
        standard_names = _match_headers(text_table, path.parent, label_headers=(), notes=[])
        paths = _parse_paths(text_table.rename(columns=standard_names).path, path.parent)
    columns = {
        header: _parse_values_or_keep(normalize_text(column))
        for header, column in text_table.items()
        if header not in TEXT_COLUMNS and (header in standard_names or header in _PARSERS)
    }
    table = pd.DataFrame(columns, text_table.index)
    table.index = _get_recording_names(paths, path.parent)
    return table


def read_typed_values(path: Path) -> dict[str, str]:
    """Map each value of a table, as `read_table` normalizes it, to its first typed spelling."""
    text_table = read_spreadsheet(path, _is_path_header, notes=[])
    typed_values = pd.Series(text_table.to_numpy().ravel()[::-1], dtype=str)
    return dict(zip(normalize_text(typed_values), typed_values, strict=True))


@contextmanager
def _prefix_errors(path: Path) -> Iterator[None]:
    """Prefix the message of any InputError with the table's file name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name}, {error}") from None


def _get_recording_names(paths: pd.Series, directory: Path) -> pd.Index:
    """Name each recording by its path from the table's `directory`."""
    return pd.Index([file_tree.get_relative_name(path, directory) for path in paths], name="name")


def _strip_punctuation(header: str) -> str:
    """Keep only the case-folded letters and digits of `header`."""
    return re.sub(r"[\W_]", "", header.casefold())


def _matches_column(header: str, standard_name: str) -> bool:
    """Check whether `header` is a synonym of the column `standard_name`."""
    letters = _strip_punctuation(header)
    return len(letters) > 1 and bool(re.fullmatch(_HEADER_PATTERNS[standard_name], letters))


def _is_path_header(header: str) -> bool:
    """Check whether `header` is a synonym of "path"."""
    return _matches_column(header, "path")


def _is_yes_no(column: pd.Series) -> bool:
    """Check whether a column, such as "student", answers a question instead of naming someone."""
    return bool(column.isin(_YES_NO_VALUES).all())


def _find_candidate_headers(
    text_table: pd.DataFrame, directory: Path, label_headers: Sequence[str]
) -> dict[str, list[str]]:
    """List the headers that could stand for each standard column."""
    candidates = {
        "label": [
            header
            for header in text_table
            if header in label_headers
            or _strip_punctuation(header).removesuffix("s") in label_headers
        ]
    }
    for name in _HEADER_PATTERNS:
        candidates[name] = [header for header in text_table if _matches_column(header, name)]

    candidates["split"] = [
        header
        for header in candidates["split"]
        if normalize_text(text_table[header]).isin(column_parsers.SPLIT_NAMES).all()
    ]
    candidates["speaker"] = [
        header
        for header in candidates["speaker"]
        if not _is_yes_no(normalize_text(text_table[header]))
    ]
    first_row = text_table.iloc[0]
    headers_with_files = [
        header for header in candidates["path"] if find_listed_file(directory, first_row[header])
    ]
    candidates["path"] = headers_with_files or candidates["path"]
    return candidates


def _match_headers(
    text_table: pd.DataFrame, directory: Path, label_headers: Sequence[str], notes: list[str]
) -> dict[str, str]:
    """Map synonyms to standard column names. A header with the standard name wins."""
    required_names = ("path", "label", "speaker") if label_headers else ("path",)
    standard_names: dict[str, str] = {}
    for name, candidates in _find_candidate_headers(text_table, directory, label_headers).items():
        headers = [header for header in candidates if header not in standard_names]
        if name in text_table or not headers:
            continue
        if len(headers) == 1 or (name == "speaker" and _have_same_groups(text_table[headers])):
            standard_names[headers[0]] = name
            notes.append(f"The column {headers[0]!r} was read as the {name}.")
            continue
        header_list = " and ".join(map(repr, headers))
        if name in required_names:
            raise InputError(f"columns {header_list}: each could be the {name}. Call one {name!r}.")
        notes.append(
            f"The columns {header_list} could each be the {name}, so none was taken for it."
        )
    return standard_names


def _have_same_groups(text_table: pd.DataFrame) -> bool:
    """Check whether all columns partition the rows in the same way."""
    partitions = set()
    for _, column in text_table.items():
        group_ids, _ = normalize_text(column).factorize()
        partitions.add(tuple(group_ids))
    return len(partitions) == 1


def _parse_paths(column: pd.Series, directory: Path) -> pd.Series:
    """Resolve each value of `column` to a distinct existing file, relative to `directory`."""
    raise_if_invalid(column, column == "", "is empty")
    paths = pd.Series([find_listed_file(directory, text) for text in column], column.index)
    raise_if_invalid(column, paths.isna(), "is not a file (paths start at the table)")
    raise_if_invalid(column, paths.map(os.path.normpath).duplicated(), "is listed twice")
    return paths


def _parse_column(column: pd.Series, name: str, notes: list[str], *, strict: bool) -> pd.Series:
    """Parse `column` as the column `name`. Unless `strict`, an invalid covariate stays text."""
    if name == "text":
        return column
    column = normalize_text(column)
    if name == "speaker":
        raise_if_invalid(column, column == "", "is empty")
    if name not in _PARSERS:
        return column if name in TEXT_COLUMNS else column_parsers.parse_values(column)

    try:
        parsed = _PARSERS[name](column)
    except InputError:
        if strict or name == "split":
            raise
        notes.append(f"The {name} was not understood, and is kept as typed.")
        return _parse_values_or_keep(column)
    if parsed.note:
        notes.append(parsed.note)
    return parsed.column


def _parse_values_or_keep(column: pd.Series) -> pd.Series:
    """Apply `parse_values`, but return `column` unchanged if that raises."""
    try:
        return column_parsers.parse_values(column)
    except InputError:
        return column
