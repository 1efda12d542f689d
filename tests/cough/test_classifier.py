import keras
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import whisper_reference
from speechlab import cough
from speechlab.cli.cough import app
from speechlab.cough import datasets, embeddings, experiment, fusion
from speechlab.cough.classifier import CoughClassifier
from speechlab.errors import InputError
from speechlab.evaluation import learners
from speechlab.evaluation.audit import Audit
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.model_card import ModelCard


class Doubling(keras.Layer):
    def call(self, x):
        return 2 * x


def negate(x):
    return -x


@pytest.fixture(scope="module")
def audit(simulated_recordings):
    return Audit(datasets.binarize_labels(simulated_recordings, "positive"), folds=2)


@pytest.fixture(scope="module")
def network(audit):
    X = cough.feature_table(audit.recordings).join(audit.recordings.table[["sex", "fever"]])
    learner = fusion.FusionLearner(audit.classes, X, member_count=2, epochs=3)
    return learner(X, *audit.get_targets(X.index))


@pytest.fixture
def new_table(audit, tmp_path, write_audio, speech):
    for name in ("person001", "person002", "person018", "person019"):
        write_audio(tmp_path / f"{name}.wav", audit.recordings.signal(name))
    write_audio(tmp_path / "talk.wav", speech)
    (tmp_path / "new.csv").write_text(
        "path,speaker,Sex,fever\n"
        "person001.wav,a,,\n"
        "person002.wav,a,,\n"
        "person018.wav,c,other,yes\n"
        "person019.wav,b,male,yes\n"
        "talk.wav,b,male,yes\n"
    )
    return tmp_path / "new.csv"


def save_classifier(audit, network, encoder, path):
    """Train and save our model beside the network, and return it with its feature sets."""
    feature_sets = embeddings.extract_feature_sets(audit.recordings, encoder, layer_count=1)
    model = experiment.train_embedding_model(
        audit,
        feature_sets,
        learners.logistic(),
        audit.recordings.table[["sex", "fever"]],
        encoder=encoder,
        layer_count=1,
    )
    card = ModelCard.from_recordings(audit.recordings, {"the AUC": Estimate(0.61, 0.48, 0.7)})
    CoughClassifier(network, card, model).save(path)
    return model, feature_sets


def run_score_command(table_path, *options):
    paths = [table_path.with_name("model.npz"), table_path, table_path.with_name("scores.csv")]
    return CliRunner().invoke(app, ["score", *map(str, paths), *options], catch_exceptions=False)


def test_score_command_uses_both_models_and_pools_speakers(audit, network, new_table, tmp_path):
    model, feature_sets = save_classifier(audit, network, "", tmp_path / "model.npz")

    result = run_score_command(new_table)

    assert "the AUC is 0.61 (0.48 to 0.70)" in result.output
    assert "Left out talk.wav: does not sound like coughing" in result.output
    assert "Left out person018.wav: column 'sex'" in result.output
    scores = pd.read_csv(tmp_path / "scores.csv", index_col=0).filter(regex=r"p\(|^mask")
    assert list(scores)[1::2] == ["p(positive)", "network p(positive)", "mask fever"]
    assert scores.loc[["talk.wav", "person018.wav"]].isna().all(axis=None)

    symptoms = pd.DataFrame({"sex": "male", "fever": 1.0}, ["person019"])
    from_audio = [
        model.audio_models[name](X.loc[["person019"]]) for name, X in feature_sets.items()
    ]
    negative, positive = (np.mean(from_audio, axis=0) * model.symptom_model(symptoms))[0]
    chunks = cough.feature_table(audit.recordings).loc[["person019"]].join(symptoms)
    np.testing.assert_allclose(
        scores.loc["person019.wav", ["p(positive)", "network p(positive)"]],
        [positive / (negative + positive), network(chunks)[:, 1].mean()],
        atol=5e-3,
    )

    by_recording = scores["p(positive)"]
    by_speaker = pd.read_csv(tmp_path / "scores-people.csv", index_col=0)["p(positive)"]
    expected_by_speaker = [by_recording.iloc[:2].mean(), by_recording["person019.wav"]]
    np.testing.assert_allclose(by_speaker, expected_by_speaker, atol=1e-5)


def test_score_command_accepts_moved_encoder_and_rejects_another(
    audit, network, new_table, tmp_path
):
    (tmp_path / "encoder").mkdir()
    encoder = whisper_reference.write_small_model(tmp_path / "encoder")
    model, _ = save_classifier(audit, network, str(encoder), tmp_path / "model.npz")
    moved_encoder = encoder.rename(tmp_path / "moved")

    run_score_command(new_table, "--encoder", str(moved_encoder))

    assert pd.read_csv(tmp_path / "scores.csv")["p(positive)"].count() == 3
    model.encoder = str(moved_encoder)
    model.fingerprint = "0" * 16
    with pytest.raises(InputError, match="trained with another encoder"):
        model.predict(audit.recordings, audit.recordings.table)


def test_load_names_custom_code_and_accepts_it_in_scope(audit, tmp_path):
    def build_network(schema, class_count, use_audio):
        inputs = {"cough": keras.Input((len(cough.NAMES),), name="cough")}
        logits = keras.layers.Dense(class_count, negate)(Doubling()(inputs["cough"]))
        return keras.Model(inputs, {"logits": logits})

    X = cough.feature_table(audit.recordings)
    options = {"build_network": build_network, "member_count": 1, "epochs": 1}
    network = fusion.FusionLearner(audit.classes, X, **options)(X, *audit.get_targets(X.index))
    CoughClassifier(network, ModelCard("coswara")).save(tmp_path / "model.npz")
    # Keras imports a class from the module that a file names. A notebook has no such module.
    with pytest.MonkeyPatch.context() as patch:
        patch.delitem(globals(), "Doubling")
        with pytest.raises(InputError, match=r"code of your own: Doubling, negate\."):
            CoughClassifier.load(tmp_path / "model.npz")

    with keras.saving.custom_object_scope({"Doubling": Doubling, "negate": negate}):
        loaded = CoughClassifier.load(tmp_path / "model.npz")

    np.testing.assert_array_equal(loaded.network(X), network(X))
