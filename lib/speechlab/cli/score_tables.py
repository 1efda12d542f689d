"""The output tables of the `score` commands: one row per recording, and one per speaker."""

from pathlib import Path

import pandas as pd
import typer

from speechlab import corpora
from speechlab.corpora import Recordings
from speechlab.evaluation.model_card import ModelCard
from speechlab.storage import files


def check_output_paths(output_path: Path) -> None:
    """Raise InputError if a file that `write_scores` would write exists."""
    files.raise_if_exists(output_path)
    files.raise_if_exists(_get_speaker_table_path(output_path))


def write_scores(
    results: pd.DataFrame, recordings: Recordings, card: ModelCard, output_path: Path
) -> None:
    """Write `results`, and their mean for each speaker if known, and print the model card."""
    files.write_table(card.add_columns(results), output_path)
    corpora.report_skipped(recordings.skipped)
    typer.echo(f"Wrote {output_path}, with a row for each recording.")
    if "speaker" in recordings.table:
        speaker_table_path = _get_speaker_table_path(output_path)
        speaker_means = _average_by_speaker(results, recordings)
        files.write_table(card.add_columns(speaker_means), speaker_table_path)
        typer.echo(f"Wrote {speaker_table_path}, with each person's recordings pooled.")
    typer.echo(str(card))


def _get_speaker_table_path(output_path: Path) -> Path:
    return output_path.with_stem(f"{output_path.stem}-people")


def _average_by_speaker(results: pd.DataFrame, recordings: Recordings) -> pd.DataFrame:
    """Count each speaker's scored recordings, and average every numeric column over them."""
    scores = results.select_dtypes("number").dropna(how="all")
    scores_by_speaker = scores.groupby(recordings.table.speaker)
    return scores_by_speaker.size().to_frame("recordings").join(scores_by_speaker.mean())
