"""The output of `speechlab defects assess`: tables, TextGrids, audio and pages."""

import io
from pathlib import Path

import av
import numpy as np
import pandas as pd

from speechlab import audio
from speechlab.audio import RATE, Signal
from speechlab.corpora import Recordings
from speechlab.corpora.recordings import validate_signal
from speechlab.defects.assessment import (
    MAX_DURATION_S,
    MISSED_THRESHOLD,
    Assessment,
    AssessmentTables,
    assess,
    load_assessor,
    pages,
)
from speechlab.defects.assessment.ipa import IPA_SYMBOLS
from speechlab.defects.assessment.roster import AUDIO_DIRECTORY
from speechlab.phonetics import textgrids
from speechlab.storage.files import write_table

_MAX_PHONES_IN_TABLE = 3
_PLAYBACK_PEAK = 0.9 * np.iinfo(np.int16).max
_TIME_DECIMALS = {"start_s": 3, "end_s": 3}


def assess_file(path: Path, text: str, audio_path: Path) -> tuple[Assessment, float]:
    """Copy a recording to `audio_path` for the players, and return its assessment and duration."""
    signal = audio.load(path, max_duration_s=MAX_DURATION_S)
    validate_signal(signal, RATE)
    signal -= signal.mean()
    _write_flac(signal, audio_path)
    return assess(signal, text), len(signal) / RATE


def write_report(recordings: Recordings, output_directory: Path) -> AssessmentTables:
    """Assess the recordings, and write the files that docs/assessment.md describes.

    Parameters
    ----------
    recordings : Recordings
        Files with the columns ``text``, ``speaker`` and ``child``, and optionally ``date``. They
        need not be screened. Those that get no score move to ``skipped``, and are still reported.
    output_directory : Path

    Returns
    -------
    assessments : AssessmentTables
    """
    roster = recordings.table.copy()
    roster["audio"] = [f"{AUDIO_DIRECTORY}/{index + 1}.flac" for index in range(len(roster))]
    (output_directory / AUDIO_DIRECTORY).mkdir(parents=True)
    results = recordings.map(
        lambda name: assess_file(
            roster.path[name], roster.text[name], output_directory / roster.audio[name]
        ),
        "Assessing",
    )
    roster["audio"] = [path if (output_directory / path).exists() else "" for path in roster.audio]
    assessments = {name: assessment for name, (assessment, _) in results.items()}
    tables = AssessmentTables.from_assessments(assessments)

    problems = recordings.append_skipped(pd.DataFrame())
    readings = pd.concat(
        [roster.filter(["speaker", "text", "date"]), tables.sentences, tables.readings, problems],
        axis=1,
    ).rename_axis("recording")
    speakers = roster[["speaker"]]
    phones = tables.phones.join(speakers)
    children = _summarize_children(readings, phones)

    card = load_assessor().card
    write_table(card.add_columns(children), output_directory / "children.csv")
    write_table(card.add_columns(readings), output_directory / "sentences.csv")
    for file_name, table in {
        "words.csv": tables.words,
        "phones.csv": tables.phones.assign(ipa=tables.phones.phone.map(IPA_SYMBOLS)),
        "extra_speech.csv": tables.extra_speech,
    }.items():
        table = table.join(speakers)[["speaker", *table.columns]]
        write_table(table, output_directory / file_name, decimals=_TIME_DECIMALS)

    for name, relative_path in textgrids.map_textgrid_paths(results).items():
        assessment, duration_s = results[name]
        path = output_directory / "textgrids" / relative_path
        textgrids.write_textgrid(path, _build_tiers(assessment), duration_s)

    readings = readings.join(roster[["child", "audio"]])
    pages.write_pages(readings, phones, assessments, children.page, output_directory)
    return tables


def _write_flac(signal: Signal, path: Path) -> None:
    """Write a signal that is not silent at a normal playback level. Browsers seek FLAC exactly."""
    samples = (signal * (_PLAYBACK_PEAK / np.abs(signal).max())).astype(np.int16)
    frame = av.AudioFrame.from_ndarray(samples[np.newaxis], format="s16", layout="mono")
    frame.sample_rate = RATE
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="flac") as container:
        stream = container.add_stream("flac", rate=RATE, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode(None)])
    path.write_bytes(buffer.getvalue())


def _summarize_children(readings: pd.DataFrame, phones: pd.DataFrame) -> pd.DataFrame:
    """Return each child's summary, most often missed phones and anonymous page."""
    children = pages.summarize_readings(readings, readings.speaker)

    scored_phones = phones.dropna(subset="score")
    is_missed = scored_phones.score < MISSED_THRESHOLD
    children["share_of_phones_missed"] = is_missed.groupby(scored_phones.speaker).mean()
    missed_by_child = scored_phones[is_missed].groupby("speaker").phone
    children["most_missed"] = missed_by_child.agg(
        lambda labels: " ".join(labels.value_counts().index[:_MAX_PHONES_IN_TABLE])
    )
    if len(children) == 1:
        return children.assign(page=pages.INDEX_PAGE)
    # In order of first appearance, so that appending rows to a table changes no child's number.
    speakers = readings.speaker.dropna().unique()
    paths = [f"children/{index + 1}.html" for index in range(len(speakers))]
    return children.assign(page=pd.Series(paths, speakers))


def _build_tiers(assessment: Assessment) -> dict[str, list[textgrids.Interval]]:
    """Return the TextGrid tiers of one recording."""

    def list_intervals(
        table: pd.DataFrame, column: str, spec: str = ""
    ) -> list[textgrids.Interval]:
        rows = zip(table.start_s, table.end_s, table[column], strict=True)
        return [
            (start_s, end_s, format(value, spec))
            for start_s, end_s, value in rows
            if pd.notna(start_s) and pd.notna(value) and value != ""
        ]

    return {
        "words": list_intervals(assessment.words, "word"),
        "word scores": list_intervals(assessment.words, "score", ".1f"),
        "phones": list_intervals(assessment.phones, "phone"),
        "phone scores": list_intervals(assessment.phones, "score", ".1f"),
        "heard": list_intervals(assessment.phones, "heard"),
        "word statuses": list_intervals(assessment.words, "status"),
        "extra speech": list_intervals(assessment.extra_speech, "kind"),
    }
