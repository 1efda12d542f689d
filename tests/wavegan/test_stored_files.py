"""Files written by release 0.3.0 (136a2e7) still open, and give that release's results.

Each generator is a narrow version of its recipe, trained for three steps on simulated onsets.
The TextGrids belong to simulated speech, and their annotations were edited after export.
"""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from speechlab import wavegan
from speechlab.wavegan import measurement

STORED_SAMPLE_STRIDE = 16  # outputs.npz holds every 16th sample of each clip


@pytest.fixture
def stored_directory(root, tmp_path):
    return shutil.copytree(root / "tests" / "stored" / "0.3.0" / "wavegan", tmp_path / "stored")


@pytest.fixture
def answers(stored_directory):
    return json.loads((stored_directory / "answers.json").read_text())


@pytest.mark.parametrize("recipe", ["published", "laptop", "waveform"])
def test_generator_load_reproduces_stored_outputs(stored_directory, recipe):
    stored_outputs = np.load(stored_directory / "outputs.npz")
    expected = stored_outputs[recipe]

    generator = wavegan.Generator.load(stored_directory / f"{recipe}.npz")
    clips = generator(stored_outputs["latents"])

    tolerance = 0.01 * expected.std()
    np.testing.assert_allclose(clips[:, ::STORED_SAMPLE_STRIDE], expected, atol=tolerance)


@pytest.mark.parametrize("recipe", ["published", "laptop", "waveform"])
def test_generator_save_keeps_stored_keys_and_values(stored_directory, answers, recipe):
    expected = answers["generators"][recipe]
    saved_path = stored_directory / "saved_again.npz"

    wavegan.Generator.load(stored_directory / f"{recipe}.npz").save(saved_path)

    metadata = json.loads(np.load(saved_path)["about"].tobytes())
    assert metadata["card"] == expected["card"]
    assert {key: metadata["recipe"][key] for key in expected["recipe"]} == expected["recipe"]


def test_vot_command_reads_corrected_textgrid(stored_directory, answers, command):
    textgrid_path = stored_directory / "marks" / "speech" / "cooks.TextGrid"
    original_bytes = textgrid_path.read_bytes()
    expected = pd.DataFrame(answers["vot"]).replace("", np.nan)

    result = command(
        "wavegan", "vot", "stored/speech.csv", "vot.csv", "--textgrids", "stored/marks"
    )

    assert result.returncode == 0, result.stderr
    table = pd.read_csv(stored_directory.parent / "vot.csv")
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False, atol=1e-3)
    assert textgrid_path.read_bytes() == original_bytes


def test_read_textgrids_reads_corrected_export(stored_directory, answers):
    expected = pd.DataFrame(answers["exported"]).set_index("clip")

    table = measurement.read_textgrids(stored_directory / "exported")

    assert table.pop("confidence").isna().all()
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-4)
