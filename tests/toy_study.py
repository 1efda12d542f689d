"""A study that runs in seconds, for the tests of the runner and of `Run`."""

import nbformat

HEADER = "# A toy\n\nDoes it work?"
OWN_DATA_HEADER = "# Your toy recordings"

IMPORTS = """import os, pathlib, time, warnings
from speechlab import corpora
from speechlab.notebook import Count, Data, Estimate, Run, Seed, above, plots, show_text
from speechlab.notebook.claims import ClaimText
from speechlab.phonetics.sentences import simulate_readings"""

PARAMETERS = """data: Data = "demo"  # recordings
seed: Seed = 0  # seed
gain: float = 1.0  # a factor
repeats: Count = "auto"  # depends on the profile
flag: bool = True  # a switch
action: str = ""  # a fault to inject
embed_audio: bool = False  # players
output_dir: str = "outputs/notebook"  # directory"""

START = """claims = {"T1": ClaimText("It <b>works</b>", "yes", "the score", "{0:.1f}")}
run = Run("STUDY", globals(), claims)"""

LOAD = """simulate = lambda: simulate_readings(voice_count=1, sentence_count=1, seed=seed)
recordings = run.register_data(corpora.load(data, demo=simulate))
signal = recordings.signal(recordings.table.index[0])"""

LISTEN = """run.play_audio("first", signal)"""

MEASURE = """run.record_metric("seconds", gain * recordings.table.duration.sum())
run.record_metrics({"flag": flag is True, "repeats": repeats})
run.record_metric("threads", int(os.environ.get("OMP_NUM_THREADS", 0)))
run.save_table("names", recordings.table.drop(columns="path", errors="ignore"), "The files.")
show_text("The summary of the scores.")"""

CLAIMS = """run.configure_claims({"T1": above(0)}, training_count=None)
run.evaluate_claim("T1", observed=Estimate(2, 1, 3), negative={"noise": Estimate(-2, -3, -1)})"""

FAULTS = """if action == "fail STUDY":
    raise ValueError("injected failure")
if action == "audit":
    from types import SimpleNamespace
    warning = SimpleNamespace(kind="bandwidth", text="The bandwidth predicts the label.")
    run.warn([warning])
    first, second = recordings.table.index[:2]
    pair = {"recording": first, "speaker": "a", "other_recording": second, "other_speaker": "b"}
    recordings.duplicate_pairs.append(pair | {"reason": "identical audio"})
if action == "crash":
    os._exit(1)
if action == "fill disk":
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
if action == "progress":
    from speechlab.progress import show_progress
    warnings.warn("about to be renamed", FutureWarning)
    warnings.warn("did not converge", UserWarning)
    for _ in show_progress(range(60), "Counting"):
        time.sleep(0.05)
if action == "train":
    from speechlab.nn.checkpoints import Checkpoint, CheckpointPolicy
    for fold in "ab":
        checkpoint = Checkpoint(fold, [], policy=CheckpointPolicy(interval_s=0))
        if not checkpoint.restore_result():
            for step in checkpoint.iterate_steps(3, "Training", "CPU"):
                with open("steps.txt", "a") as log:
                    log.write(f"{fold}{step} ")
                if (fold, step) == ("b", 1) and pathlib.Path("kill").exists():
                    os.kill(os.getpid(), 9)
                if (fold, step) == ("b", 1) and pathlib.Path("interrupt").exists():
                    os.kill(os.getpid(), 2)
                    time.sleep(60)
            checkpoint.save_result()
if action == "wait" or (action == "wait once" and not pathlib.Path("STUDY.pid").exists()):
    pathlib.Path("STUDY.pid").write_text(str(os.getpid()))
    time.sleep(60)"""

FINISH = """run.record_findings("It has <i>toy</i> findings, for $5 or $6.")
run.finish()"""

# The type, source and tags of each cell, by cell id.
CELLS = {
    "header": ("markdown", HEADER, []),
    "findings": ("markdown", "## What we found", ["findings"]),
    "sums": ("markdown", "## Sums\n\n$x^2$", []),
    "imports": ("code", IMPORTS, []),
    "parameters": ("code", PARAMETERS, ["parameters"]),
    "start": ("code", START, []),
    "load": ("code", LOAD, []),
    "listen": ("code", LISTEN, []),
    "faults": ("code", FAULTS, []),
    "example": ("markdown", "## A worked example", ["tutorial"]),
    "detail": ("markdown", "### Its detail", []),
    "measure": ("code", MEASURE, ["summary"]),
    "claims": ("code", CLAIMS, []),
    "conclusion": ("markdown", "## Conclusion", []),
    "finish": ("code", FINISH, []),
}

PROFILES = {
    "demo": "repeats: 1",
    "sample": "data: sample/arabic\nrepeats: 2",
    "own": "repeats: 3",
    "open": "gain: 2",
}


def write_study(root, number, name):
    """Write `notebooks/NUMBER_NAME.ipynb` and `params/NAME/` under `root`."""
    constructors = {"code": nbformat.v4.new_code_cell, "markdown": nbformat.v4.new_markdown_cell}
    cells = [
        constructors[cell_type](source.replace("STUDY", name), id=cell_id, metadata={"tags": tags})
        for cell_id, (cell_type, source, tags) in CELLS.items()
    ]
    metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
        "speechlab": {"own_data_header": OWN_DATA_HEADER},
    }
    (root / "notebooks").mkdir(exist_ok=True)
    notebook = nbformat.v4.new_notebook(cells=cells, metadata=metadata)
    nbformat.write(notebook, root / "notebooks" / f"{number}_{name}.ipynb")
    (root / "params" / name).mkdir(parents=True)
    for profile, text in PROFILES.items():
        (root / "params" / name / f"{profile}.yaml").write_text(text)


def edit_cell(notebook_path, cell_id, old, new):
    """Replace `old` with `new` in one cell of a notebook's file."""
    notebook = nbformat.read(notebook_path, as_version=4)
    (cell,) = [cell for cell in notebook.cells if cell.id == cell_id]
    assert old in cell.source
    cell.source = cell.source.replace(old, new)
    nbformat.write(notebook, notebook_path)
