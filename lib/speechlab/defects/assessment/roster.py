"""Whose each recording of a class is, and which text it should contain."""

import re

import pandas as pd

from speechlab.corpora import Recordings, tables
from speechlab.errors import InputError

ONLY_CHILD = "all"
AUDIO_DIRECTORY = "private/audio"  # in an output directory

_PLAYER_AUDIO = re.compile(rf"(?:^|/){AUDIO_DIRECTORY}/\d+\.flac$")
_KNOWN_COLUMNS = ("path", "text", "phones", "date", "age", "sex", "split")


def assign_speakers_by_directory(recordings: Recordings) -> None:
    """Add a missing ``speaker`` column, in place, if recordings are in subdirectories.

    A file outside every subdirectory counts as another speaker. The audio of an earlier report
    inside the directory is removed.
    """
    table = recordings.table
    if recordings.source is None or not recordings.source.is_dir() or "speaker" in table:
        return
    table = table[~table.index.str.contains(_PLAYER_AUDIO)]
    is_nested = table.index.str.contains("/")
    if is_nested.any():
        table = table.assign(speaker=[name.rpartition("/")[0] or name for name in table.index])
        recordings.notes.append("Each subdirectory is taken to hold one person's recordings.")
        if not is_nested.all():
            recordings.notes.append(
                f"Files outside the subdirectories, each counted apart: {sum(~is_nested)}."
            )
    recordings.table = table


def assign_children(recordings: Recordings) -> None:
    """Add the columns ``speaker``, if it is missing, and ``child``, the name as it was typed.

    Raises
    ------
    InputError
        If there is no speaker, but a column of the user's table might tell children apart.
    """
    table = recordings.table
    typed_names = {}
    if recordings.source is not None and tables.is_table_file(recordings.source):
        typed_names = tables.read_typed_values(recordings.source)
        if "speaker" not in table:
            _assign_speakers_by_table(recordings)
    if "speaker" not in table:
        table["speaker"] = ONLY_CHILD
        typed_names = {ONLY_CHILD: "All recordings"}
        recordings.notes.append("No speakers are named, so all recordings count as one child's.")
    table["speaker"] = table.speaker.fillna("unknown")
    table["child"] = [typed_names.get(speaker, speaker) for speaker in table.speaker]


def assign_default_text(recordings: Recordings, text: str) -> None:
    """Give `text` to each recording that has none, in place.

    Raises
    ------
    InputError
        If every recording has a text already, and any differs from `text`.
    """
    table = recordings.table
    own_texts = table.get("text", pd.Series("", table.index)).fillna("").str.strip()
    is_missing = own_texts == ""
    if not is_missing.any() and (own_texts != text.strip()).any():
        raise InputError(
            f"Every recording of {recordings.name} has its own text, so --text would replace it. "
            "Leave out --text, or remove the table's text column."
        )
    if is_missing.any() and not is_missing.all():
        recordings.notes.append(f"--text is used for the {is_missing.sum()} rows without a text.")
    table["text"] = own_texts.mask(is_missing, text)


def _assign_speakers_by_table(recordings: Recordings) -> None:
    """Take the speakers from a ``name`` column or from the files' directories, if there are any."""
    table = recordings.table
    candidates = [
        header
        for header, column in table.drop(columns=list(_KNOWN_COLUMNS), errors="ignore").items()
        if _could_identify_speakers(column)
    ]
    directories = table.index.str.rpartition("/").get_level_values(0)
    if "name" in candidates and table["name"].notna().all():
        table["speaker"] = table["name"].astype(str).str.removesuffix(".0")
        recordings.notes.append("The column 'name' was read as the speaker.")
    elif candidates:
        raise InputError(
            f"{recordings.name} has no 'speaker' column, so all children would count as one. If "
            f"one of the columns {', '.join(map(repr, candidates))} names the child, call it "
            "'speaker'. Otherwise add that column."
        )
    elif directories.nunique() > 1:
        table["speaker"] = [directory or "." for directory in directories]
        recordings.notes.append("Each directory is taken to hold one person's recordings.")


def _could_identify_speakers(column: pd.Series) -> bool:
    """Return whether a column varies, and holds text or integers other than yes and no."""
    values = column.dropna()
    if pd.api.types.is_numeric_dtype(values) and ((values % 1).any() or values.max() <= 1):
        return False
    return values.nunique() > 1
