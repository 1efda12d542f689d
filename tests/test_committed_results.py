"""The committed results, the docs that quote them, and the scripts that check them."""

import json

import nbformat
import pytest

import check_release
import reproduce
import write_docs
from speechlab.runner import notebooks, studies
from speechlab.runner.results import load_results
from toy_study import edit_cell

MAX_COMMITTED_BYTES = 15_000_000


def test_generated_docs_are_current():
    for path, text in write_docs.render_pages():
        assert path.read_text(encoding="utf-8") == text, "run scripts/write_docs.py"


@pytest.mark.parametrize("name", ["lpc", "defects", "cough", "retrieval", "wavegan"])
def test_committed_results_are_complete_and_hold_no_real_voice(root, name):
    directory = root / "outputs" / "open" / name
    results = load_results(directory)
    assert not results["data"]["simulated"]
    assert len(results["findings"]) >= 2
    assert all(claim["reason"] or claim["controls"] for claim in results["claims"])
    has_audio = "data:audio" in (directory / "notebook.ipynb").read_text(encoding="utf-8")
    assert has_audio == (name == "wavegan")  # Its audio is generated.


def test_committed_results_are_small(root):
    paths = [path for path in root.glob("outputs/open/**/*.*") if "models" not in path.parts]
    assert sum(path.stat().st_size for path in paths) < MAX_COMMITTED_BYTES


def test_release_check_detects_changed_code_and_parameters(command, toy_studies, monkeypatch):
    monkeypatch.chdir(toy_studies)
    command("run", "toy", "--profile", "open")
    directory = toy_studies / "outputs/open/toy"
    notebook_path = toy_studies / "notebooks/6_toy.ipynb"
    notebook = nbformat.read(notebook_path, as_version=4)
    notebooks.fill_findings(notebook, load_results(directory))
    nbformat.write(notebook, notebook_path)

    def list_problems():
        return check_release.list_problems(studies.select_studies(["toy"])[0], directory)

    assert list_problems() == []
    (toy_studies / "params/toy/open.yaml").write_text("gain: 3")
    assert len(list_problems()) == 1
    edit_cell(notebook_path, "measure", "gain * ", "2 * gain * ")
    assert len(list_problems()) == 3


def test_reproduce_lists_a_changed_metric_and_verdict(root):
    text = (root / "outputs/open/lpc/results.json").read_text(encoding="utf-8")
    committed = json.loads(text)
    reproduced = json.loads(text)
    assert reproduce.list_changes(committed, reproduced) == []
    reproduced["metrics"]["lpc_gain_db"]["value"] += 9
    reproduced["claims"][0]["verdict"] = "not tested"
    changes = reproduce.list_changes(committed, reproduced)
    assert [change.partition(":")[0] for change in changes] == ["lpc lpc_gain_db", "L1"]
