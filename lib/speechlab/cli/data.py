"""speechlab data list | get | add"""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="List, download and add the open corpora.", no_args_is_help=True)

CorpusName = Annotated[str, typer.Argument(metavar="CORPUS", help='A corpus, or "sample".')]


@app.command("list")
def list_corpora() -> None:
    """Show each corpus, whether it is installed, and its credit."""
    from speechlab.corpora.catalog import DATASETS
    from speechlab.storage.cache import get_data_directory

    for corpus in DATASETS.values():
        if not corpus.count_missing_files():
            status = "installed"
        elif corpus.directory.exists():
            status = "partial"
        else:
            status = "absent"
        typer.echo(f"{corpus.name:14} {status:9} {corpus.megabytes:4} MB  {corpus.credit}")
    typer.echo(f"Directory: {get_data_directory()}")


@app.command("get")
def download_corpus(corpus_name: CorpusName) -> None:
    """Download a corpus and check every file. Run it again to resume."""
    from speechlab.corpora import catalog, download

    corpus = catalog.get_dataset(corpus_name)
    download.download_dataset(corpus)
    typer.echo(f"{corpus_name} is in {corpus.directory}. Credit: {corpus.credit}.")


@app.command("add")
def add_corpus(corpus_name: CorpusName, path: Path) -> None:
    """Install a corpus from a directory, zip or tar that you already have."""
    from speechlab.corpora import catalog, download

    corpus = catalog.get_dataset(corpus_name)
    download.install_dataset(corpus, path)
    typer.echo(f"{corpus_name} is in {corpus.directory}. Credit: {corpus.credit}.")
