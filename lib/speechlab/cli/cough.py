"""The cough commands: ``speechlab cough features`` and ``speechlab cough score``."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Extract cough features, or score coughs.", no_args_is_help=True)


@app.command("features")
def write_features(data: str, output: Path) -> None:
    """Write the 44 features of every chunk of every cough in DATA (a directory, table or file)."""
    from speechlab import corpora
    from speechlab.cough import feature_table
    from speechlab.storage import files

    files.raise_if_exists(output)
    recordings = corpora.load(data, labels=())
    files.write_table(feature_table(recordings), output)
    corpora.report_skipped(recordings.skipped)
    typer.echo(f"Wrote {output} for {len(recordings)} recordings.")


@app.command("score")
def score_recordings(
    model: Path,
    data: str,
    output: Path,
    encoder: Annotated[
        str | None, typer.Option(help="Name or directory of MODEL's Whisper encoder, if it moved.")
    ] = None,
) -> None:
    """Score the recordings and people in DATA with a saved MODEL. Research, not diagnosis."""
    from speechlab import corpora
    from speechlab.cli import score_tables

    score_tables.check_output_paths(output)
    recordings = corpora.load(data, labels=())

    # Keras takes seconds to import, so errors in the arguments are reported first.
    from speechlab.cough.classifier import CoughClassifier

    classifier = CoughClassifier.load(model, encoder=encoder)
    score_tables.write_scores(classifier.score(recordings), recordings, classifier.card, output)
