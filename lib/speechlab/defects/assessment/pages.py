"""The pages of a report, in two versions.

The anonymous pages name no file, speaker or date and hold no audio, so one can be sent as it is.
The private pages, for whoever made the recordings, have names, players and progress.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from speechlab.defects.assessment import ipa, results
from speechlab.defects.assessment.assessor import load_assessor
from speechlab.defects.assessment.regressor import SENTENCE_SCALES
from speechlab.defects.assessment.results import COUNT_COLUMNS, Assessment
from speechlab.defects.assessment.substitutions import WIDEBAND_PHONES
from speechlab.storage.templates import render_template

INDEX_PAGE = "index.html"
PRIVATE_INDEX_PAGE = "private/index.html"

_MAX_PHONES_ON_PAGE = 8
_MAX_PHONES_IN_OVERVIEW = 3
_MAX_FILE_STEM_LENGTH = 40


class _Word(NamedTuple):
    """A row of the word table, its missed phones, and the extra speech at it."""

    row: Any
    missed_phones: list[Any]
    extra_speech: list[Any]


class _Reading(NamedTuple):
    """A row of the table of readings. It has no words if it has no score."""

    row: Any
    words: list[_Word]


def summarize_readings(readings: pd.DataFrame, groups: Any) -> pd.DataFrame:
    """Return the mean scores, the reading rate and the total counts of each of the `groups`."""
    grouped = readings.groupby(groups)
    summary = grouped.total.count().to_frame("recordings").join(grouped[SENTENCE_SCALES].mean())
    counts = grouped[COUNT_COLUMNS].sum().astype(int)
    summary["words_correct_per_minute"] = 60 * counts.correct / grouped.reading_time_s.sum()
    summary["unscored_recordings"] = grouped.size() - summary.recordings
    summary["possibly_other_text"] = readings.matches_text.eq(False).groupby(groups).sum()
    return summary.join(counts)


def write_pages(
    readings: pd.DataFrame,
    phones: pd.DataFrame,
    assessments: Mapping[str, Assessment],
    anonymous_paths: pd.Series,
    output_directory: Path,
) -> None:
    """Write both versions of each child's page and of the class's.

    Parameters
    ----------
    readings : DataFrame
        The columns of sentences.csv, with each recording's ``child`` and ``audio`` file.
    phones : DataFrame
        The phones of all recordings, with their ``speaker``.
    assessments : mapping of str to Assessment
        By the name of the recording.
    anonymous_paths : Series
        Each speaker's anonymous page, relative to `output_directory`.
    output_directory : Path
    """
    has_dates = "date" in readings and _are_dates(readings.date.dropna())
    if has_dates:
        readings = readings.sort_values("date", kind="stable")
    else:
        readings = readings.assign(date=np.nan)
    private_directory = (output_directory / PRIVATE_INDEX_PAGE).parent

    children = []
    used_file_names = {INDEX_PAGE}
    for speaker, rows in readings.groupby("speaker"):
        context = _summarize_page(rows, phones[phones.speaker == speaker])
        context["readings"] = [
            _Reading(row, _nest_words(assessments.get(row.Index))) for row in rows.itertuples()
        ]
        _render_page("child", output_directory / anonymous_paths[speaker], context)

        file_name = _choose_file_name(str(speaker), used_file_names)
        private_context = {
            "child": rows.child.iloc[0],
            "anonymous_path": anonymous_paths[speaker],
            "progress": _summarize_progress(rows),
        }
        _render_page("child", private_directory / file_name, context, private_context)
        children.append(context | private_context | {"file_name": file_name})

    context = _summarize_page(readings, phones)
    if len(children) > 1:
        paths = sorted(anonymous_paths, key=lambda path: int(Path(path).stem))
        _render_page("class", output_directory / INDEX_PAGE, context | {"paths": paths})
    private_context = {
        "children": children,
        "progress": _summarize_progress(readings),
        "unscored": list(readings[readings.total.isna()].astype(object).fillna("").itertuples()),
    }
    _render_page("class", output_directory / PRIVATE_INDEX_PAGE, context, private_context)


def _are_dates(values: pd.Series) -> bool:
    """Return whether the table's reader understood these dates, and so wrote them as YYYY-MM-DD."""
    return bool(values.astype(str).str.fullmatch(r"\d{4}-\d\d-\d\d").all())


def _summarize_page(readings: pd.DataFrame, phones: pd.DataFrame) -> dict[str, Any]:
    """Return the summary that heads a page."""
    (summary,) = summarize_readings(readings, np.zeros(len(readings))).itertuples()
    missed_phones = results.summarize_missed_phones(phones).head(_MAX_PHONES_ON_PAGE)
    return {"summary": summary, "missed_phones": list(missed_phones.itertuples())}


def _summarize_progress(readings: pd.DataFrame) -> list[Any]:
    """Return a summary of each date that has a score, with its `position` in time from 0 to 1."""
    scored = readings.dropna(subset=["date", "total"])
    if scored.empty:
        return []
    progress = summarize_readings(scored, scored.date)
    dates = pd.to_datetime(progress.index)
    elapsed_days = (dates - dates[0]).days
    return list(progress.assign(position=elapsed_days / max(1, elapsed_days[-1])).itertuples())


def _nest_words(assessment: Assessment | None) -> list[_Word]:
    """Attach the missed phones and the extra speech to their words."""
    if assessment is None:
        return []
    missed_phones = defaultdict(list)
    for row in assessment.phones.itertuples():
        if row.heard:
            missed_phones[row.word_index].append(row)
    extra_speech = defaultdict(list)
    for row in assessment.extra_speech.itertuples():
        extra_speech[min(row.word_index, len(assessment.words) - 1)].append(row)
    return [
        _Word(row, missed_phones[row.word_index], extra_speech[row.word_index])
        for row in assessment.words.itertuples()
    ]


def _choose_file_name(speaker: str, used_file_names: set[str]) -> str:
    """Return a portable file name like `speaker`, and add it to `used_file_names`."""
    stem = "child-" + re.sub(r"\W+", "-", speaker.casefold()).strip("-")[:_MAX_FILE_STEM_LENGTH]
    while f"{stem}.html" in used_file_names:
        stem += "_"
    used_file_names.add(f"{stem}.html")
    return f"{stem}.html"


def _render_page(
    kind: str, path: Path, context: dict[str, Any], private_context: dict[str, Any] | None = None
) -> None:
    """Write the page of a "child" or the "class". It is private if it has a `private_context`."""
    render_template(
        "speechlab.defects.assessment",
        f"{kind}.html.j2",
        path,
        card=load_assessor().card,
        ipa_symbols=ipa.IPA_SYMBOLS,
        example_words=ipa.EXAMPLE_WORDS,
        wideband_phones=WIDEBAND_PHONES,
        missed_threshold=results.MISSED_THRESHOLD,
        mispronounced_threshold=results.MISPRONOUNCED_THRESHOLD,
        overview_phone_count=_MAX_PHONES_IN_OVERVIEW,
        is_private=private_context is not None,
        **context,
        **private_context or {},
    )
