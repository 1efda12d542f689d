"""The `speechlab` command. Each subcommand imports what it needs, so that `--help` is quick."""

import typer

from speechlab.cli import cough, data, defects, prepare, retrieval, studies, wavegan
from speechlab.errors import run_command

app = typer.Typer(
    help="Five speech papers, each rebuilt and tested as one notebook.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run", cls=studies.ParameterPairCommand)(studies.run_studies)
app.command("prepare", cls=studies.ParameterPairCommand)(prepare.prepare_training_set)
app.command("sweep")(studies.run_sweep)
app.command("report")(studies.build_report)
app.command("init")(studies.copy_notebooks)
app.add_typer(data.app, name="data")
app.add_typer(retrieval.app, name="retrieval")
app.add_typer(defects.app, name="defects")
app.add_typer(cough.app, name="cough")
app.add_typer(wavegan.app, name="wavegan")


def main() -> None:
    """Run the command that `sys.argv` names."""
    run_command(lambda: app(prog_name="speechlab"))
