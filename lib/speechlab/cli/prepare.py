"""speechlab prepare"""

from pathlib import Path
from typing import Annotated, Any

import typer

from speechlab.cli.studies import ParameterFileOption, ParameterPairsOption, read_overrides
from speechlab.errors import InputError


def prepare_training_set(
    study_name: Annotated[str, typer.Argument(metavar="STUDY", help="wavegan or retrieval")],
    output_path: Annotated[Path, typer.Argument(metavar="OUT.npz")],
    profile: Annotated[str, typer.Option(help="The profile that gives the recipe.")] = "paper",
    parameter_file: ParameterFileOption = None,
    parameter_pairs: ParameterPairsOption = None,
) -> None:
    """Write a study's training data to one file, for `python -m speechlab.train`."""
    from speechlab.runner import batch, studies
    from speechlab.storage.files import raise_if_exists

    writers = {"wavegan": _write_wavegan_set, "retrieval": _write_retrieval_set}
    if study_name not in writers:
        raise InputError(f"STUDY={study_name!r} must be one of {list(writers)}")
    output_path = output_path.expanduser()
    raise_if_exists(output_path)
    overrides = read_overrides(parameter_file, parameter_pairs)
    (job,) = batch.make_jobs(studies.select_studies([study_name]), profile, overrides)
    batch.fetch_sample_if_needed([job])

    writers[study_name](output_path, job.study.defaults | job.values)
    typer.echo(
        f"Wrote {output_path} ({output_path.stat().st_size / 1e6:.1f} MB). Train on it with:"
    )
    typer.echo(f"  python -m speechlab.train {output_path} DIRECTORY --seeds 0 1 2")


def _write_wavegan_set(path: Path, values: dict[str, Any]) -> None:
    """Write the onsets that the wavegan notebook cuts for the parameter `values`."""
    from speechlab import corpora
    from speechlab.wavegan import datasets, experiment, portable, recipes

    recordings = datasets.load_recordings(values["data"], seed=values["seed"])
    clips, _ = datasets.collect_onsets(recordings)
    corpora.report_skipped(recordings.skipped)
    experiment.validate_training_clips(clips)
    config = recipes.RECIPES[values["recipe"]]
    portable.save_training_set(path, clips, config, steps=values["steps"])


def _write_retrieval_set(path: Path, values: dict[str, Any]) -> None:
    """Write the features that the retrieval notebook computes for the parameter `values`."""
    from speechlab import corpora
    from speechlab.retrieval import datasets, network, portable

    if not values["training_data"]:
        raise InputError("training_data='' must name recordings with `text` and `label`")
    seed = values["seed"]
    test_set = datasets.load_test_set(values["data"], values["test_sentences"], seed=seed)
    source_names = [values["training_data"], values["more_training_data"]]
    sources = datasets.load_training_sets(source_names, test_set, seed=seed)
    for recordings in (test_set, *sources):
        corpora.report_skipped(recordings.skipped)

    config = network.HashNetworkConfig(
        width=values["width"],
        stack_count=values["stacks"],
        full_length=values["full_length"],
        frame_step=values["frame_step"],
        quick_start=values["quick_start"],
    )
    option_names = ("training_sentences", "speeds", "noise_db", "pretraining_epochs", "epochs")
    options = {name: values[name] for name in option_names}
    training_set = datasets.build_training_set(test_set, sources, config, seed=seed, **options)
    portable.save_training_set(path, training_set)
