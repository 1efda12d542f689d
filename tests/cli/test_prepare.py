import numpy as np

from speechlab.storage.arrays import load_arrays
from speechlab.wavegan import datasets


def test_prepare_wavegan_stores_the_notebooks_onsets_and_the_published_recipe(command, tmp_path):
    process = command("prepare", "wavegan", "onsets.npz", "-p", "data", "demo")
    assert process.returncode == 0, process.stderr

    (differences,), metadata = load_arrays(tmp_path / "onsets.npz", kind="wavegan training set")
    expected_clips, _ = datasets.collect_onsets(datasets.load_recordings("demo", seed=0))
    clips = np.cumsum(differences, axis=1, dtype=np.int16) / 32767
    np.testing.assert_allclose(clips, expected_clips, atol=1 / 32767)
    assert (metadata["steps"], metadata["recipe"]["width"]) == (12_255, 64)

    repeated = command("prepare", "wavegan", "onsets.npz", "-p", "data", "demo")
    assert (repeated.returncode, "exists" in repeated.stderr) == (2, True)


def test_prepare_retrieval_stores_each_recording_once_with_the_papers_design(command, tmp_path):
    overrides = ["-p", "data", "demo", "-p", "training_data", "demo", "-p", "noise_db", "10"]
    process = command("prepare", "retrieval", "features.npz", *overrides)
    assert process.returncode == 0, process.stderr

    arrays, metadata = load_arrays(tmp_path / "features.npz", kind="retrieval training set")
    _, frame_counts, positions = arrays
    test_counts = metadata["settings"]["test_conditions"]
    assert list(test_counts) == ["clean", "10 dB"]
    assert len(frame_counts) == len(metadata["transcripts"]) + sum(test_counts.values())
    assert len(positions) == len(frame_counts) + len(metadata["sentences"])
    assert (metadata["config"]["width"], metadata["config"]["full_length"]) == (128, True)


def test_prepare_names_the_studies_that_it_accepts(command):
    process = command("prepare", "lpc", "out.npz")
    assert (process.returncode, "['wavegan', 'retrieval']" in process.stderr) == (2, True)
