from dataclasses import replace

import numpy as np
import pytest

import train_assessor
from assessor import adaptation, crops, data, regressor_training, teacher
from speechlab.defects import assessment
from speechlab.defects.assessment import features, regressor
from speechlab.phonetics import acoustic_model
from speechlab.phonetics.features import compute_log_mel
from speechlab.phonetics.lexicon import PHONE_IDS
from speechlab.phonetics.synthesis import Segment, Voice, synthesize_segments
from speechlab.storage.arrays import load_arrays
from speechlab.storage.fingerprints import hash_data


def make_example(rng):
    """Return a sentence whose ratings are linear in its phones' last feature."""
    word_indices = np.repeat(np.arange(3), rng.integers(1, 4, 3))
    phone_features = np.zeros((len(word_indices), 81), np.float32)
    phone_features[:, -1] = rng.standard_normal(len(word_indices))
    quality = phone_features[:, -1]
    ratings = np.full((len(word_indices), len(regressor.SCALES)), 7 + quality.mean())
    ratings[:, regressor.PHONE_COLUMN] = 1 + quality / 4
    ratings[:, regressor.WORD_COLUMN] = 6 + regressor.build_contexts(word_indices).word @ quality
    return regressor_training.Example(phone_features, word_indices, ratings)


@pytest.fixture
def rated_reading(rng):
    """A reading whose second phone the raters reject."""
    segments = [Segment("SIL", 200), *[Segment(phone, 250) for phone in ("S", "IY", "SH", "AA")]]
    signal = synthesize_segments(segments, Voice(), rng)
    return data.RatedReading(signal, ["S IY", "SH AA"], np.array([2, 0, 2, 2.0]), 8, "ann")


def test_train_regressor_learns_linear_rule(rng):
    examples = [make_example(rng) for _ in range(320)]
    test_examples = [make_example(rng) for _ in range(20)]

    model = regressor_training.train_regressor(examples, member_count=1, epochs=30)

    predicted = np.vstack(
        [model.predict(example.features[None], example.word_indices) for example in test_examples]
    )
    expected = np.vstack([example.ratings for example in test_examples])
    for column in range(len(regressor.SCALES)):
        assert np.corrcoef(predicted[:, column], expected[:, column])[0, 1] > 0.9


@pytest.mark.training
def test_train_regressor_takes_two_steps(rng):
    examples = [make_example(rng) for _ in range(4)]

    model = regressor_training.train_regressor(examples, member_count=2, width=4, epochs=2)

    assert all(np.isfinite(array).all() for array in model.to_arrays())
    assert model.weights.output_bias.all()  # it starts at zero


def test_crop_sampler_relabels_substituted_phones(rated_reading, rng):
    aligned = adaptation.align_reading(rated_reading, acoustic_model.load_pretrained_weights())
    # Each frame's teacher target is its own phone, so the two must stay equal in every crop.
    targets = aligned.get_frame_phone_ids()[:, np.newaxis].astype(np.float32)
    sampler = crops.CropSampler([rated_reading], [aligned], [targets])

    batches = [sampler.draw_crop(rng) for _ in range(80)]

    sibilant_sets = []
    for log_mel, phone_ids, _, teacher_targets, accuracy in batches:
        assert len(log_mel) == 2 * len(phone_ids)
        np.testing.assert_array_equal(teacher_targets[:, 0], phone_ids)
        if np.isfinite(accuracy):
            sibilant_sets.append({PHONE_IDS["S"], PHONE_IDS["SH"]} & set(phone_ids))
    assert len(sibilant_sets) < len(batches)  # the others hold single words
    assert {len(sibilants) for sibilants in sibilant_sets} == {1, 2}


def test_project_states_keeps_phones_and_removes_nuisance(rated_reading, rng, monkeypatch):
    monkeypatch.setattr(teacher, "TARGET_COUNT", 1)
    aligned = adaptation.align_reading(rated_reading, acoustic_model.load_pretrained_weights())
    phone_ids = aligned.get_frame_phone_ids()
    states = [rng.normal(size=(len(phone_ids), 2)) * [1, 30] for _ in range(20)]
    for values in states:
        values[:, 0] += phone_ids

    targets, *_ = teacher.project_states(states, [aligned] * len(states))

    assert abs(np.corrcoef(targets[:, 0], phone_ids)[0, 1]) > 0.95


def test_adaptation_learns_which_phone_raters_reject(rated_reading):
    weights = adaptation.adapt_acoustic_model(
        [rated_reading], step_count=32, use_teacher=False, steps_per_epoch=4, batch_size=2
    )

    aligned = adaptation.align_reading(rated_reading, acoustic_model.load_pretrained_weights())
    outputs = acoustic_model.compute_logits(compute_log_mel(rated_reading.signal), weights)
    rating_logits = features.average_frames(outputs[:, features.RATING_OUTPUTS], aligned)
    assert rating_logits[np.arange(4), aligned.phone_ids].argmin() == 1


@pytest.mark.training
def test_adaptation_takes_two_steps(rated_reading):
    *_, output_bias = adaptation.adapt_acoustic_model(
        [rated_reading], step_count=2, use_teacher=False, steps_per_epoch=1, batch_size=1
    )

    assert np.isfinite(output_bias).all()
    assert np.abs(output_bias[features.RATING_OUTPUTS] - 1).max() > 1e-3  # they start at 1


def test_adaptation_keys_cached_training_by_ratings(rated_reading, monkeypatch):
    hashes = []
    monkeypatch.setattr(
        adaptation.Trainer, "fit", lambda *_, data_key, **__: hashes.append(hash_data(data_key))
    )

    for reading in (rated_reading, replace(rated_reading, phone_ratings=np.full(4, 2.0))):
        adaptation.adapt_acoustic_model([reading], step_count=20, use_teacher=False)

    assert len(set(hashes)) == 2


def test_train_assessor_saves_model_that_agrees_with_experts(learner_recordings, tmp_path):
    """The pretrained acoustic model stands in for the adaptation, which takes minutes."""
    acoustic_models = assessment.load_assessor().acoustic_models
    test = learner_recordings.select_split("test")

    trained = train_assessor.train_assessor(
        learner_recordings.select_split("train"), acoustic_models
    )
    trained.save(tmp_path / "assessor.npz")

    loaded = assessment.Assessor.from_arrays(
        *load_arrays(tmp_path / "assessor.npz", kind="assessor")
    )
    scores = train_assessor.add_test_scores(loaded, test).card.scores
    assert scores["its correlation with experts for phones"].value > 0.3
