from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest
from keras import layers
from typer.testing import CliRunner

from speechlab import corpora
from speechlab.cli.defects import app
from speechlab.defects import cnn, datasets, experiment, preprocessing, voice_features
from speechlab.defects.classifier import DisorderClassifier
from speechlab.defects.novelty import NoveltyDetector
from speechlab.errors import InputError
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.linear_model import LinearModel
from speechlab.evaluation.model_card import ModelCard
from speechlab.phonetics import acoustic_model
from speechlab.phonetics.synthesis import Segment, Voice, synthesize_segments


class MarkerFilePayload:
    """An object that creates a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return (open, (str(self.path), "w"))


@pytest.fixture(scope="module")
def classifier(simulate_child):
    rng = np.random.default_rng(0)
    signals = [simulate_child(label, rng) for label in ("dysphonia", "typical") * 2]
    features = pd.DataFrame([voice_features.extract_features(signal) for signal in signals])
    speaker_ids = np.arange(4)
    classifier = DisorderClassifier(
        classes=["=rough", "typical"],
        bandwidth_hz=8000,
        network=cnn.CNNClassifier(cnn.build_network(2)),
        voice_model=LinearModel.fit_logistic(features, np.array([0, 1, 0, 1]), speaker_ids, c=1),
        novelty_detector=NoveltyDetector.fit(features, speaker_ids),
        card=ModelCard("voiced", {"the AUC": Estimate(0.55, 0.45, 0.65)}),
    )
    regressor = voice_features.make_regressor(features)
    rating_model = regressor(features, np.array([2, 9, 2, 9]), speaker_ids)
    return classifier.add_rating_model(rating_model, Estimate(0.7))


def test_score_command_scores_only_familiar_speech_and_reports_model_card(
    classifier, simulate_child, tmp_path, write_audio, rng
):
    data_directory = tmp_path / "new"
    for name, label in [("ann/1", "dysphonia"), ("ann/2", "dysphonia"), ("bo/1", "typical")]:
        write_audio(data_directory / f"{name}.wav", simulate_child(label, rng))
    vowel = synthesize_segments([Segment("AA", 2000)], Voice(pitch=240), rng)
    write_audio(data_directory / "bo" / "vowel.wav", vowel)
    write_audio(data_directory / "bo" / "noise.wav", 0.1 * rng.standard_normal(32_000))
    (data_directory / "bo" / "empty.wav").touch()
    classifier.save(tmp_path / "model.npz")
    arguments = ["score", str(tmp_path / "model.npz"), str(data_directory)]
    arguments.append(str(tmp_path / "scores.csv"))

    output = CliRunner().invoke(app, arguments).output

    scores = pd.read_csv(tmp_path / "scores.csv", index_col=0)
    expected = classifier.score(corpora.load(str(data_directory)))
    np.testing.assert_allclose(scores.filter(like="p("), expected.filter(like="p("), atol=1e-5)
    assert scores["improved answer"]["ann/1.wav"] == "'=rough"
    problems = scores.problem.dropna()
    assert scores.loc[problems.index].filter(like="p(").isna().all(axis=None)
    assert "trained on words or sentences" in problems.pop("bo/vowel.wav")
    assert problems.to_dict() == {
        "bo/empty.wav": "the file is empty",
        "bo/noise.wav": "does not sound like speech",
    }
    assert scores.held_out.str.contains("0.55").all()
    assert "not clearly above chance" in output

    speakers = pd.read_csv(tmp_path / "scores-people.csv", index_col=0)
    assert speakers.recordings.to_dict() == {"ann": 2, "bo": 1}
    assert speakers.rating.ann < 5.5 < speakers.rating.bo
    assert speakers.jitter_percent.ann > speakers.jitter_percent.bo
    assert speakers.cpp_db.ann < speakers.cpp_db.bo
    assert "exists already" in str(CliRunner().invoke(app, arguments).exception)


def test_score_command_writes_workbook(classifier, simulate_child, tmp_path, write_audio, rng):
    audio_path = write_audio(tmp_path / "child.wav", simulate_child("typical", rng))
    classifier.save(tmp_path / "model.npz")
    paths = [tmp_path / "model.npz", audio_path, tmp_path / "scores.xlsx"]

    CliRunner().invoke(app, ["score", *map(str, paths)], catch_exceptions=False)

    assert list(pd.read_excel(tmp_path / "scores.xlsx")["improved answer"]) == ["typical"]


@pytest.mark.parametrize("bandwidth_hz", [4000, 8000])
def test_score_aligns_words_as_in_training(classifier, tmp_path, bandwidth_hz):
    recordings = datasets.simulate_children(count_per_class=2, seed=0, labels=["typical"])
    inputs = experiment.prepare_inputs(recordings, max_words=100)
    name = recordings.table.index[0]
    images = preprocessing.compute_images(
        recordings.signal(name), bandwidth_hz, spans=inputs.alignments[name].spans
    )
    replace(
        classifier,
        aligner="recogniser",
        bandwidth_hz=bandwidth_hz,
        novelty_detector=NoveltyDetector((), {}, {}, None),
    ).save(tmp_path / "model.npz")

    scores = DisorderClassifier.load(tmp_path / "model.npz").score(recordings)

    expected = classifier.network(images).mean(axis=0)
    np.testing.assert_allclose(scores.filter(like="cnn p(").loc[name], expected, atol=1e-6)


def test_save_records_architecture(classifier, tmp_path, rng):
    model = keras.Sequential(
        [
            keras.Input(cnn.INPUT_SHAPE),
            layers.Conv2D(4, 5, activation="gelu"),
            layers.BatchNormalization(),
            layers.GlobalMaxPooling2D(),
            layers.Dense(2),
        ]
    )
    edited = replace(classifier, network=cnn.CNNClassifier(model))
    images = rng.random((3, 64, 64, 1), np.float32)

    edited.save(tmp_path / "model.npz")
    loaded = DisorderClassifier.load(tmp_path / "model.npz")

    np.testing.assert_array_equal(loaded.network(images), edited.network(images))
    np.testing.assert_array_equal(loaded.rating_model.weights, classifier.rating_model.weights)


def test_load_refuses_another_acoustic_model(classifier, tmp_path, root, monkeypatch):
    classifier.save(tmp_path / "model.npz")
    monkeypatch.setattr(acoustic_model, "get_pretrained_hash", lambda: "retrained")

    for path in (tmp_path / "model.npz", root / "tests" / "stored" / "0.2.0" / "defects.npz"):
        with pytest.raises(InputError, match="another recogniser"):
            DisorderClassifier.load(path)


@pytest.mark.parametrize("member", ["about", "arr_0"])
def test_load_does_not_unpickle(tmp_path, member):
    marker_path = tmp_path / "executed"
    metadata = np.frombuffer(b'{"format": 2, "kind": "defects model"}', np.uint8)
    members = {"about": metadata, member: np.array([MarkerFilePayload(marker_path)], object)}
    np.savez(tmp_path / "model.npz", **members)

    with pytest.raises(InputError, match="not a speechlab defects model"):
        DisorderClassifier.load(tmp_path / "model.npz")

    assert not marker_path.exists()
    with np.load(tmp_path / "model.npz", allow_pickle=True) as archive:
        archive[member][0].close()
    assert marker_path.exists(), "the payload must run when unpickling is allowed"
