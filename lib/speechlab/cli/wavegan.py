"""The command `speechlab wavegan vot`."""

from pathlib import Path
from typing import Annotated

import typer

TIME_DECIMALS = 4  # six significant digits would lose the milliseconds of a long recording

app = typer.Typer(help="Measure voice onset time.", no_args_is_help=True)


@app.command("vot")
def measure_vot(
    data: Annotated[str, typer.Argument(help="A directory, a table or one recording.")],
    output: Annotated[Path, typer.Argument(help="A new table, as .csv or .xlsx.")],
    textgrids: Annotated[
        Path | None,
        typer.Option(
            help="A directory for TextGrids with a tier of the annotations. Correct them in Praat "
            "and run again: existing TextGrids are read back, and never overwritten."
        ),
    ] = None,
    summary: Annotated[
        Path | None,
        typer.Option(
            help="A new table of VOT by speaker, stop and position, as .csv or .xlsx. A plot is "
            "written beside it, as .png."
        ),
    ] = None,
) -> None:
    """Write the VOT of every stop before a vowel in DATA."""
    from speechlab import corpora
    from speechlab.errors import InputError
    from speechlab.storage import files
    from speechlab.wavegan.measurement import vot
    from speechlab.wavegan.measurement.transcription import PhoneSource

    output_paths = [output, summary, summary.with_suffix(".png")] if summary else [output]
    if len({path.resolve() for path in output_paths}) < len(output_paths):
        raise InputError(f"--summary {summary} must be a .csv or .xlsx file other than {output}.")
    for path in output_paths:
        files.raise_if_exists(path)
    if textgrids and textgrids.is_file():
        raise InputError(f"--textgrids {textgrids} must be a directory, but is a file.")

    recordings = corpora.listing(data, directory_columns=["speaker"], labels=())
    table = vot.measure_recordings(recordings, textgrids)
    decimals = dict.fromkeys(["release_s", "start_s", "end_s"], TIME_DECIMALS)
    files.write_table(table, output, decimals=decimals)

    corpora.report_skipped(recordings.skipped)
    typer.echo(
        f"Wrote {output}: a VOT for {table.vot_ms.count()} of {table.start_s.count()} stops in "
        f"{len(recordings)} recordings. The annotations are automatic, except for "
        f"{table.corrected.eq(True).sum()} corrected ones."
    )
    if summary:
        from speechlab.wavegan.measurement.summary import plot_vot, summarize_vot

        plot_path = summary.with_suffix(".png")
        files.write_table(summarize_vot(table), summary)
        plot_vot(table, plot_path)
        typer.echo(f"Wrote {summary} and {plot_path}: VOT by speaker, stop and position.")
    recognized_count = table.index[table.phones_from == PhoneSource.RECOGNIZED].nunique()
    if recognized_count:
        typer.echo(
            f"The words of {recognized_count} recordings are guesses, because they had speech "
            "without a usable transcript."
        )
