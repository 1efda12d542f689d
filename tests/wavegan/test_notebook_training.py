"""The notebook's own cells, from its network definitions to the generator that it probes."""

import re
from types import SimpleNamespace

import nbformat
import pytest

from speechlab import wavegan
from speechlab.wavegan import datasets

# The cells that import, define the networks, train or load, and report on edits.
CELL_PATTERN = re.compile(r"^(from speechlab|def build_|BUILDERS|if trained|edited_networks)", re.M)
ORIGINAL_LAYER = 'Conv1DTranspose(width, activation="relu"'
EDITED_LAYER = 'Conv1DTranspose(width, activation="elu"'


@pytest.fixture
def run_edited_cells(root, tmp_path):
    notebook = nbformat.read(root / "notebooks" / "5_wavegan.ipynb", as_version=4)
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    source = "\n".join(filter(CELL_PATTERN.search, sources))
    assert source.count(ORIGINAL_LAYER) == 1
    source = source.replace(ORIGINAL_LAYER, EDITED_LAYER)

    def run_cells(*, retrain):
        warnings = []
        recordings = datasets.simulate_words(count=20, seed=0)
        clips, _ = datasets.collect_onsets(recordings)
        namespace = {
            "run": SimpleNamespace(output_directory=tmp_path, warn=warnings.extend),
            "recordings": recordings,
            "clips": clips,
            "generator": "vocoder",
            "retrain": retrain,
            "trained": "",
            "recipe": "laptop",
            "steps": 1,
            "trainings": 1,
            "seed": 0,
        }
        exec(source, namespace)
        return namespace["gans"], warnings

    return run_cells


def list_activations(generator):
    layers = generator.network.layers
    return [layer.activation.__name__ for layer in layers if hasattr(layer, "activation")]


def test_notebook_trains_and_saves_edited_generator(run_edited_cells, tmp_path):
    (generator,), warnings = run_edited_cells(retrain=True)

    saved = wavegan.Generator.load(tmp_path / "models" / "generator.npz")
    assert "elu" in list_activations(generator)
    assert list_activations(saved) == list_activations(generator)
    assert not warnings


def test_notebook_warns_if_edited_generator_is_not_trained(run_edited_cells):
    (generator,), (warning,) = run_edited_cells(retrain=False)

    assert "elu" not in list_activations(generator)
    assert "build_wavegan_generator is NOT in these results" in warning.text
