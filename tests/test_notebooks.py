"""The five notebooks: their runs on real recordings, their structure and their stored outputs."""

import ast
import json
import re
import shutil

import nbformat
import pytest

import stepping
from speechlab import corpora
from speechlab.parameters import Data, profiles
from speechlab.runner import studies
from speechlab.runner.notebooks import select_own_data_cells

STUDY_NAMES = ["lpc", "defects", "cough", "retrieval", "wavegan"]
MAX_IMPORTED_MODULES = 12


@pytest.fixture(params=STUDY_NAMES)
def study(request):
    (study,) = studies.select_studies([request.param])
    return study


@pytest.fixture
def notebook(study):
    return nbformat.read(study.notebook_path, as_version=4)


@pytest.fixture
def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_study_runs_on_the_sample(study, sample, command, tmp_path):
    process = command("run", study.name, "--profile", "sample", SPEECHLAB_SAMPLE=str(sample))
    assert process.returncode == 0, process.stderr
    directory = tmp_path / "outputs" / "sample" / study.name
    results = json.loads((directory / "results.json").read_text())
    assert (results["format"], results["study"]) == (1, study.name)
    assert results["parameters"]["data"] == f"sample/{results['data']['name']}"
    assert not results["data"]["simulated"]
    assert any(
        metric["low"] is not None and metric["low"] < metric["value"] < metric["high"]
        for metric in results["metrics"].values()
    )
    assert {claim["verdict"] for claim in results["claims"]} == {"not tested"}
    assert any(claim["ours"] for claim in results["claims"])
    page = (directory / "index.html").read_text()
    assert "data:audio" in page
    assert "listen in Jupyter" not in page
    assert "Warning: " not in page


def test_profiles_are_valid_and_set_each_default_once(study):
    assert all(declaration.comment for declaration in study.parameters.values())
    for profile in (*profiles.AUTOMATIC_PROFILES, "open", "paper"):
        study.resolve_parameters(profile, {})

    automatic_names = {name for name, value in study.defaults.items() if value == profiles.AUTO}
    assert set(study.read_profile("demo")) == automatic_names
    assert set(study.read_profile("own")) <= automatic_names
    assert set(study.read_profile("sample")) <= automatic_names | {"data"}
    assert profiles.list_automatic_names(study.profile_directory) == automatic_names


def test_demo_and_own_profiles_need_no_download(study):
    for profile in ("demo", "own"):
        assert study.list_data_sources(study.resolve_parameters(profile, {})) == []
    sample_sources = study.list_data_sources(study.resolve_parameters("sample", {}))
    assert all(map(corpora.is_sample_source, sample_sources))
    assert study.types["data"] == Data


def test_stored_outputs_come_from_one_demo_run(code_cells):
    assert [cell.execution_count for cell in code_cells] == list(range(1, len(code_cells) + 1))
    text = json.dumps([cell.outputs for cell in code_cells])
    for expected in ("SIMULATED", "Recovered: ", "agrees with the library", "data:audio"):
        assert expected in text
    assert not re.search(r'"stderr"|widget-view|: (not )?supported\.|no cell evaluates it', text)


def test_notebook_imports_few_modules_and_has_no_asserts(root, code_cells):
    nodes = [node for cell in code_cells for node in ast.walk(ast.parse(cell.source))]
    assert not any(isinstance(node, ast.Assert) for node in nodes)

    modules = set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("speechlab"):
            package_directory = root.joinpath("lib", *node.module.split("."))
            submodule_names = {path.stem for path in package_directory.glob("*")}
            for alias in node.names:
                is_submodule = alias.name in submodule_names
                modules.add(f"{node.module}.{alias.name}" if is_submodule else node.module)
    assert len(modules) <= MAX_IMPORTED_MODULES, sorted(modules)


def test_notebook_imports_speechlab_before_keras(code_cells):
    """Only then does TensorFlow print no log lines."""
    source = "\n".join(cell.source for cell in code_cells)
    first_import = re.search(r"^(?:from|import) (speechlab|keras|tensorflow)", source, re.MULTILINE)
    assert first_import[1] == "speechlab"


def test_notebook_has_equations_findings_and_solved_exercises(notebook):
    markdown = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    exercises = re.findall(r"^(?:\*\*)?\d\.", markdown.partition("## Exercises")[2], re.MULTILINE)
    solutions = list(filter(None, stepping.extract_solutions(notebook)))
    assert markdown.count("$$") >= 6
    assert notebook.cells[1].metadata.tags == ["findings"]
    assert len(exercises) == len(solutions) >= 3


def test_page_about_own_data_has_its_own_title_and_no_exercises(notebook):
    sources = [cell.source for cell in select_own_data_cells(notebook)]
    assert sources[0] != notebook.cells[0].source
    assert sources[2] == "## Results"
    assert not any("## Exercises" in source for source in sources)


def test_nbval_is_strict_with_nine_cells_in_ten(code_cells):
    lenient_cells = [
        cell
        for cell in code_cells
        if any(tag.startswith("nbval") for tag in cell.metadata.get("tags", []))
        or max(cell.metadata.get("tolerance", {}).values(), default=0) >= 0.2
    ]
    assert len(lenient_cells) < len(code_cells) / 10


def test_nbval_fails_on_a_number_outside_its_tolerance(root, command, tmp_path):
    shutil.copy(root / "conftest.py", tmp_path)
    source = "display({'text/plain': 'The gain is 10.0 dB.'}, raw=True)"
    stored_output = nbformat.v4.new_output("display_data", {"text/plain": "The gain is 11.0 dB."})
    cells = [
        nbformat.v4.new_code_cell(
            source,
            outputs=[stored_output],
            execution_count=1,
            metadata={"tolerance": {"absolute": tolerance}},
        )
        for tolerance in (0, 0.5, 2)
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "tampered.ipynb")
    options = ["--nbval", "--nbval-current-env", "-o", f"pythonpath={root / 'tests'}"]
    process = command(*options, "tampered.ipynb", module="pytest")
    assert process.returncode == 1
    assert "2 failed, 1 passed" in process.stdout, process.stdout
