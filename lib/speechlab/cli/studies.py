"""speechlab run | sweep | report | init"""

import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from speechlab.errors import InputError

OUTPUT_ROOT = Path("outputs")
# `speechlab report` looks in these by default. It leaves the committed outputs/open alone.
DEFAULT_REPORT_DIRECTORIES = [OUTPUT_ROOT / name for name in ("demo", "sample", "own", "notebook")]

_PAIR_SEPARATOR = "\0"  # No command-line argument can contain it.
_PROFILE_HELP = "demo, sample, own, open or paper. [default: the one that suits `data`]"

ParameterFileOption = Annotated[
    Path | None, typer.Option("--params", help="A YAML file of parameters.")
]
# A command with this option must be a `ParameterPairCommand`.
ParameterPairsOption = Annotated[
    list[str] | None, typer.Option("-p", metavar="NAME VALUE", help="Set a parameter.")
]


class ParameterPairCommand(TyperCommand):
    """Join the two values after each `-p`, since Typer cannot repeat an option that takes two."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        joined_arguments = []
        remaining_arguments = iter(args)
        for argument in remaining_arguments:
            joined_arguments.append(argument)
            if argument == "-p":
                pair = list(islice(remaining_arguments, 2))
                if len(pair) < 2:
                    raise InputError("-p takes a name and a value, as in: -p seed 1")
                joined_arguments.append(_PAIR_SEPARATOR.join(pair))
        return super().parse_args(ctx, joined_arguments)


def read_overrides(
    parameter_file: Path | None, parameter_pairs: list[str] | None
) -> dict[str, Any]:
    """Return the unconverted values of `--params`, overridden by those of `-p`."""
    from speechlab.parameters import profiles

    overrides: dict[str, Any] = {}
    if parameter_file:
        overrides |= profiles.read_parameter_file(parameter_file)
    for pair in parameter_pairs or []:
        name, _, value = pair.partition(_PAIR_SEPARATOR)
        overrides[name] = value
    return overrides


def run_studies(
    study_names: Annotated[list[str] | None, typer.Argument(metavar="[STUDY]...")] = None,
    profile: Annotated[str | None, typer.Option(help=_PROFILE_HELP)] = None,
    parameter_file: ParameterFileOption = None,
    parameter_pairs: ParameterPairsOption = None,
    output_directory: Annotated[
        Path | None, typer.Option("--out", help="[default: outputs/PROFILE, or outputs/own]")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Run even if nothing changed.")] = False,
    worker_count: Annotated[
        int | None,
        typer.Option("--workers", min=1, help="Studies at once. [default: as many as fit]"),
    ] = None,
    thread_count: Annotated[
        int, typer.Option("--threads", min=1, help="Per study. Trained models depend on it.")
    ] = 1,
) -> None:
    """Run the named studies, or all, and write their pages."""
    from speechlab.runner import batch, report, studies

    selected_studies = studies.select_studies(study_names or [])
    overrides = read_overrides(parameter_file, parameter_pairs)
    jobs = batch.make_jobs(selected_studies, profile, overrides)

    if output_directory is None:
        output_directory = OUTPUT_ROOT / batch.select_directory_name(jobs)
    output_directory = output_directory.expanduser()
    report.check_front_page_replaceable(output_directory)
    failed_names = batch.run_jobs(
        jobs, output_directory, force=force, thread_count=thread_count, worker_count=worker_count
    )
    if page_path := report.write_front_page(output_directory):
        typer.echo(f"Report: {page_path.resolve()}")
    if failed_names:
        message = f"Failed: {', '.join(failed_names)}. Their earlier results are unchanged."
        typer.echo(message, err=True)
        raise typer.Exit(1)


def run_sweep(
    study_name: Annotated[str, typer.Argument(metavar="STUDY")],
    grid_path: Annotated[
        Path, typer.Argument(metavar="GRID", help="YAML: a list of values per parameter.")
    ],
    profile: Annotated[str | None, typer.Option(help=_PROFILE_HELP)] = None,
    output_directory: Annotated[
        Path | None, typer.Option("--out", help="[default: outputs/sweep-STUDY]")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(help="A running Dask scheduler.")] = None,
    worker_count: Annotated[
        int | None, typer.Option("--workers", min=1, help="Local workers. [default: one per core]")
    ] = None,
) -> None:
    """Run STUDY once for each combination of the values in GRID."""
    from speechlab.parameters import profiles
    from speechlab.runner import studies, sweep

    (study,) = studies.select_studies([study_name])
    jobs = sweep.expand_grid(study, profile, profiles.read_parameter_file(grid_path))
    output_directory = (output_directory or OUTPUT_ROOT / f"sweep-{study_name}").expanduser()
    table = sweep.run_sweep(jobs, output_directory, scheduler=scheduler, worker_count=worker_count)

    errors = table.error[table.error != ""]
    for point_name, error in errors.items():
        typer.echo(f"FAILED: {jobs[point_name].format_command()}\n{error}", err=True)
    done_count = len(jobs) - len(errors)
    summary = f"{done_count} of {len(jobs)} points are done."
    if done_count:
        summary += f" Table: {output_directory / sweep.TABLE_FILE}"
    typer.echo(summary)
    if len(errors):
        raise typer.Exit(1)


def build_report(
    output_directory: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="[default: outputs/demo, sample, own and notebook]"),
    ] = None,
    notebook_paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--notebook",
            help="A notebook that papermill or Jupyter executed, if it is not in or just below the "
            "working directory or DIR.",
        ),
    ] = None,
) -> None:
    """Build the pages from the results in DIR, running nothing."""
    from speechlab.runner import report

    candidates = [output_directory] if output_directory else DEFAULT_REPORT_DIRECTORIES
    output_directories = list(filter(report.find_study_directories, candidates))
    if not output_directories:
        raise InputError(f"{candidates[0]} holds no results. Make some with `speechlab run`.")

    problems: list[str] = []
    for directory in output_directories:
        report.check_front_page_replaceable(directory)
        problems += _rebuild_study_pages(directory, notebook_paths or [])
        if page_path := report.write_front_page(directory):
            typer.echo(f"Report: {page_path.resolve()}")
    if problems:
        typer.echo("\n".join(problems), err=True)
        raise typer.Exit(1)


def copy_notebooks(directory: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Copy the notebooks and their parameter files into DIR."""
    from speechlab.parameters.declarations import get_bundled_root

    names = ("notebooks", "params")
    if existing_paths := [str(directory / name) for name in names if (directory / name).exists()]:
        raise InputError(
            f"{' and '.join(existing_paths)} would be overwritten. Choose another directory."
        )
    for name in names:
        ignore = shutil.ignore_patterns(".*", "outputs")
        shutil.copytree(get_bundled_root() / name, directory / name, ignore=ignore)
    typer.echo(f"Copied to {directory}. In that directory, `speechlab run` uses these copies.")


def _rebuild_study_pages(output_directory: Path, notebook_paths: list[Path]) -> Iterator[str]:
    """Rebuild each study's page, and yield a message for each whose files are damaged."""
    from speechlab.runner import pages, report, results

    for parent in (Path.cwd(), output_directory):
        notebook_paths = [*notebook_paths, *parent.glob("*.ipynb"), *parent.glob("*/*.ipynb")]
    for directory in report.find_study_directories(output_directory):
        if damage := results.describe_damage(directory):
            yield f"{directory} is damaged: {damage}. Run that study again."
        elif not pages.rebuild_page(directory, notebook_paths):
            typer.echo(
                f"{directory} gets no page of its own, because the notebook that produced it was "
                "not found. Save that notebook, and name it with --notebook.",
                err=True,
            )
