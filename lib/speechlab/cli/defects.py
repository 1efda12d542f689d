"""speechlab defects assess DATA OUT_DIR | score MODEL DATA OUT.csv"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from speechlab.errors import InputError

if TYPE_CHECKING:
    from speechlab.corpora import Recordings

app = typer.Typer(
    help="Rate words and sounds, or use a saved model. Research, not diagnosis.",
    no_args_is_help=True,
)


@app.command("assess")
def assess_readings(
    data: str,
    output_directory: Annotated[Path, typer.Argument(metavar="OUT_DIR")],
    text: Annotated[str, typer.Option(help="What was read, where DATA gives no text.")] = "",
) -> None:
    """Rate each reading, word and sound in DATA, a table with path, text and speaker."""
    is_occupied = output_directory.is_file() or any(output_directory.glob("*"))
    if is_occupied:
        raise InputError(f"{output_directory} exists already. Delete it, or choose another name.")

    from speechlab import corpora
    from speechlab.defects.assessment import load_assessor, pages, report, roster
    from speechlab.storage.directories import replace_directory

    recordings = _list_recordings(data)
    if text:
        roster.assign_default_text(recordings, text)
    recordings.require_column("text", "Give a table with the columns path and text, or use --text.")
    roster.assign_children(recordings)
    _print_notes(recordings)
    with replace_directory(output_directory) as staging_directory:
        assessments = report.write_report(recordings, staging_directory)

    corpora.report_skipped(recordings.skipped)
    mismatch_count = sum(~assessments.readings.matches_text)
    typer.echo(
        f"Assessed {len(recordings)} recordings, of which {mismatch_count} may be of another text."
    )
    typer.echo(load_assessor().card)
    typer.echo(f"Anonymous pages, which can be sent on: {output_directory / pages.INDEX_PAGE}")
    typer.echo(f"Open {output_directory / pages.PRIVATE_INDEX_PAGE} (private: names and voices)")


@app.command("score")
def score_recordings(
    model_path: Annotated[Path, typer.Argument(metavar="MODEL")],
    data: str,
    output_path: Annotated[Path, typer.Argument(metavar="OUTPUT")],
) -> None:
    """Score DATA (a directory, table or file) with a MODEL that a run has saved.

    OUTPUT is a .csv or .xlsx file.
    """
    from speechlab.cli import score_tables

    score_tables.check_output_paths(output_path)
    recordings = _list_recordings(data)
    _print_notes(recordings)
    recordings.screen()

    # Importing Keras takes seconds, so it waits until the arguments are known to be valid.
    from speechlab.defects.classifier import DisorderClassifier

    classifier = DisorderClassifier.load(model_path)
    scores = classifier.score(recordings)
    score_tables.write_scores(scores, recordings, classifier.get_card(recordings), output_path)


def _list_recordings(data: str) -> "Recordings":
    """List the recordings of `data`. Subdirectories stand in for a missing speaker column."""
    from speechlab import corpora
    from speechlab.defects.assessment import roster

    recordings = corpora.listing(data, labels=())
    roster.assign_speakers_by_directory(recordings)
    return recordings


def _print_notes(recordings: "Recordings") -> None:
    """Print how the data was interpreted."""
    for note in recordings.notes:
        typer.echo(note)
