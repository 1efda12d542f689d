"""speechlab retrieval add | query | prune"""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(help="Find where a phrase is spoken in your recordings.", no_args_is_help=True)

IndexPath = Annotated[Path, typer.Argument(metavar="INDEX")]


@app.command("add")
def add_recordings(
    index_path: IndexPath,
    data: str,
    hasher: Annotated[
        str | None,
        typer.Option(
            help="For a new index: whisper (the default), or compact, which downloads nothing."
        ),
    ] = None,
) -> None:
    """Add DATA (a directory, table or file) to INDEX, or bring it up to date. INDEX may be new."""
    from speechlab.corpora import report_skipped
    from speechlab.retrieval import Index
    from speechlab.retrieval.phrase_search.pretrained import DEFAULT_HASHER
    from speechlab.retrieval.phrase_search.serialization import lock_index

    with lock_index(index_path):
        if index_path.exists():
            index = Index.open(index_path, hasher=hasher)
        else:
            index = Index(hasher=hasher or DEFAULT_HASHER)
        skipped = index.add(data)
        index.save(index_path)
    report_skipped(skipped)
    typer.echo(f"{index_path} holds {len(index)} recordings.")


@app.command("query")
def query_index(
    index_path: IndexPath,
    recording: Annotated[Path | None, typer.Argument()] = None,
    text: Annotated[
        str | None, typer.Option(help="English words, in place of a recording.")
    ] = None,
    terms: Annotated[
        Path | None, typer.Option(help="A text file with an English word or phrase on each line.")
    ] = None,
    start: Annotated[float | None, typer.Option(help="The phrase's start in RECORDING, s.")] = None,
    end: Annotated[float | None, typer.Option(help="The phrase's end in RECORDING, s.")] = None,
    channel: Annotated[int | None, typer.Option(help="The phrase's channel in RECORDING.")] = None,
    k: Annotated[int, typer.Option("-k", min=1, help="Number of matches of each phrase.")] = 10,
    csv: Annotated[Path | None, typer.Option(help="Write the matches to this new table.")] = None,
    textgrids: Annotated[
        Path | None, typer.Option(help="Write the matches as TextGrids into this new directory.")
    ] = None,
    page: Annotated[
        Path | None, typer.Option(help="Write a new web page on which each match can be heard.")
    ] = None,
) -> None:
    """Print each match's rank, bit error rate, path, start and end (s), and whether it is found.

    A further field gives the channel, or says that the file is missing or has changed.
    With --terms, each line starts with the term.
    """
    # Collecting garbage among the imported modules, now and at exit, takes longer than a search.
    gc.disable()
    from speechlab import retrieval
    from speechlab.errors import InputError
    from speechlab.storage.files import raise_if_exists

    for output_path in filter(None, [csv, textgrids, page]):
        raise_if_exists(output_path)
    if terms and (recording, text, start, end, channel) != (None,) * 5:
        raise InputError("--terms cannot be combined with another query, or with its time range.")

    index = retrieval.Index.open(index_path)
    if terms:
        matches = index.query_terms(_read_terms(terms), k)
    else:
        matches = index.query(recording, k, text=text, start_s=start, end_s=end, channel=channel)
    gc.freeze()
    gc.enable()
    for rank, match in matches.iterrows():
        typer.echo(_format_match(rank, match))

    if textgrids:
        retrieval.write_textgrids(matches, textgrids)
    if csv:
        retrieval.write_csv(matches, csv)
    if page:
        retrieval.write_page(matches, page)


@app.command("prune")
def prune_index(
    index_path: IndexPath,
    force: Annotated[bool, typer.Option("--force", help="Allow emptying the index.")] = False,
) -> None:
    """Drop every recording whose file cannot be found, even if its disk is only unplugged."""
    from speechlab.retrieval import Index
    from speechlab.retrieval.phrase_search.serialization import lock_index

    with lock_index(index_path):
        index = Index.open(index_path)
        index.prune(force=force)
        index.save(index_path)
    typer.echo(f"{index_path} holds {len(index)} recordings.")


def _read_terms(path: Path) -> list[str]:
    """Read the lines of a text file that are not blank, in the encoding that an editor chose."""
    from bs4.dammit import UnicodeDammit

    from speechlab.errors import InputError

    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"--terms={path} cannot be read ({error.strerror}).") from error
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text or text.startswith("{\\rtf"):
        raise InputError(f"--terms={path} must be plain text, with a word or phrase on each line.")
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def _format_match(rank: object, match: "pd.Series") -> str:
    """Format a match as fields that are separated by tabs."""
    from speechlab.corpora import escape_surrogates
    from speechlab.retrieval.phrase_search.excerpts import get_channel

    fields = [match.term] if "term" in match else []
    fields += [
        str(rank),
        f"{match.bit_error_rate:.3f}",
        escape_surrogates(match.path),
        f"{match.start_s:.2f}",
        f"{match.end_s:.2f}",
        "found" if match.found else "unlikely",
    ]
    notes = []
    if channel := get_channel(match):
        notes.append(f"channel {channel}")
    if match.file_status != "ok":
        notes.append(f"file {match.file_status}")
    if notes:
        fields.append(", ".join(notes))
    return "\t".join(fields)
