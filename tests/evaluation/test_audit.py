import numpy as np
import pandas as pd
import pytest

from speechlab import audio
from speechlab.audio import RATE
from speechlab.corpora import Recordings
from speechlab.errors import InputError
from speechlab.evaluation import audit, learners


def make_noise(signal):
    return np.random.default_rng(len(signal)).standard_normal(len(signal))


def make_tone(signal, frequency_hz):
    return np.sin(2 * np.pi * frequency_hz * np.arange(len(signal)) / RATE)


def get_warnings(recordings):
    study = audit.Audit(audit.prepare(recordings), folds=3, repeats=1)
    predictions = study.by_person(learners.logistic(), recordings.table[["duration"]])
    return dict(study.warnings(predictions))


DEGRADATIONS = {
    "bandwidth": lambda signal: audio.resample(audio.resample(signal, RATE, 8000), 8000, RATE),
    "noise floor": lambda signal: signal + 0.01 * make_noise(signal),
    "hum": lambda signal: signal + 0.003 * make_tone(signal, 50),
    "clipping": lambda signal: np.clip(4 * signal, -0.5, 0.5),
    "level": lambda signal: signal / 4,
    "duration": lambda signal: np.tile(signal, 3),
    "pauses": lambda signal: signal + 0.003 * make_tone(signal, 6000),
}


@pytest.fixture
def confounded_audit(make_cohort, rng):
    is_ill = np.arange(80) % 2 == 1
    recordings = make_cohort(
        np.where(is_ill, "ill", "healthy"),
        age=rng.normal(40, 10, 80),
        site=np.where(is_ill, "north", "south"),
        smoker=1.0 * (np.arange(80) % 8 > 4),
    )
    return audit.Audit(recordings, repeats=1)


@pytest.mark.parametrize("kind", DEGRADATIONS)
def test_warnings_name_condition_injected_into_one_class(make_recordings, coughs, kind):
    degrade = DEGRADATIONS[kind]
    signals = [degrade(signal) if index % 2 else signal for index, signal in enumerate(coughs)]
    assert kind in get_warnings(make_recordings(signals))


def test_warnings_are_empty_for_unaltered_recordings(make_recordings, coughs):
    assert get_warnings(make_recordings(coughs)) == {}


def test_warnings_give_matched_score(make_recordings, rng):
    gains = rng.normal(1.6 * (np.arange(160) % 2))
    signals = [0.02 * 1.3**gain * rng.standard_normal(2000) for gain in gains]
    study = audit.Audit(make_recordings(signals), folds=3, repeats=1)
    predictions = study.by_person(learners.logistic(), pd.DataFrame(gains, study.table.index))
    matched_auc = study.matched(predictions, ["level"]).score("auc")
    assert predictions.score("auc").low > 0.75
    assert matched_auc.value < 0.6
    assert f"{matched_auc:.2f}" in dict(study.warnings(predictions))["level"]


def test_prepare_requires_speakers(make_recordings, coughs):
    recordings = make_recordings(coughs[:4])
    del recordings.table["speaker"]
    with pytest.raises(InputError, match="one_file_per_person"):
        audit.prepare(recordings)
    assert audit.prepare(recordings, one_file_per_person=True).table.speaker.is_unique


def test_segment_folds_leak_and_speaker_folds_do_not(make_cohort, rng):
    recordings = make_cohort(rng.permutation(["healthy", "ill"] * 40))
    recording_ids = np.repeat(recordings.table.index, 8)
    speaker_features = np.repeat(rng.standard_normal((80, 6)), 8, axis=0)
    X = pd.DataFrame(speaker_features + 0.1 * rng.standard_normal((640, 6)))
    study = audit.Audit(recordings, folds=4, repeats=1)

    by_speaker = study.by_person(learners.make_forest(), X, recording_ids)
    accuracy = by_speaker.score("balanced_accuracy")
    assert accuracy.low < 0.5 < accuracy.high
    assert not by_speaker.has_speaker_leakage

    by_segment = study.cross_validate_by_segment(learners.make_forest(), X, recording_ids)
    assert by_segment.score("balanced_accuracy").low > 0.9
    assert by_segment.has_speaker_leakage


def test_matched_removes_confounded_score_and_keeps_real_one(make_cohort, rng):
    is_ill = np.arange(400) < 150
    age = rng.normal(35 + 18 * is_ill, 10)
    study = audit.Audit(make_cohort(np.where(is_ill, "ill", "healthy"), age=age), repeats=1)
    X = pd.DataFrame({"x": age + rng.normal(0, 8, 400)}, study.table.index)
    confounded = study.by_person(learners.logistic(), X)
    assert confounded.score("auc").low > 0.75
    assert study.covariates_alone()["age"].score("auc").low > 0.8
    assert study.matched(confounded, ["age"]).score("auc").value < 0.62

    unconfounded = study.by_person(learners.logistic(), X.assign(x=rng.normal(2 * is_ill)))
    assert study.matched(unconfounded, ["age"]).score("auc").low > 0.8


@pytest.mark.parametrize("unit", [1, 12, 0.01])
def test_matched_is_scale_invariant(make_cohort, rng, unit):
    is_ill = np.arange(200) < 100
    labels = np.where(is_ill, "ill", "healthy")

    disjoint_ages = rng.uniform(5, 6, 200) + 3 * is_ill
    study = audit.Audit(make_cohort(labels, age=disjoint_ages * unit), repeats=1)
    assert study.matched(study.covariates_alone()["age"], ["age"]) is None

    overlapping_ages = rng.normal(6 + 1.5 * is_ill)
    study = audit.Audit(make_cohort(labels, age=overlapping_ages * unit), repeats=1)
    matched = study.matched(study.covariates_alone()["age"], ["age"])
    assert matched.score("auc").value == pytest.approx(0.5, abs=0.05)
    assert study.balance(matched, ["age"]).age <= 0.1


def test_matched_accepts_any_table_column(confounded_audit):
    predictions = confounded_audit.covariates_alone()["age"]
    assert confounded_audit.matched(predictions, ["age"]) is not None
    assert confounded_audit.matched(predictions, ["age", "site"]) is None
    matched = confounded_audit.matched(predictions, ["smoker"])
    assert confounded_audit.balance(predictions, ["smoker"]).smoker > 0.3
    assert confounded_audit.balance(matched, ["smoker"]).smoker == 0


def test_matched_rejects_unknown_name(confounded_audit):
    predictions = confounded_audit.covariates_alone()["age"]
    names = audit.filter_match_columns(confounded_audit.recordings, ["age", "sex", "sexx"])
    assert names == ["age", "sexx"]
    with pytest.raises(InputError, match="'sexx'"):
        confounded_audit.matched(predictions, names)
    with pytest.raises(InputError, match="'sex'"):
        confounded_audit.matched(predictions, ["age", "sex"])


def test_permutation_test_separates_signal_from_noise(make_cohort, rng):
    study = audit.Audit(make_cohort(["healthy", "ill"] * 30), folds=3, repeats=1)
    noise = pd.DataFrame(rng.standard_normal((60, 3)), study.table.index)
    informative = noise.add(2 * (study.table.label == "ill"), axis=0)
    chance_auc, p_value = study.run_permutation_test(
        learners.logistic(), informative, permutation_count=19, metric="auc"
    )
    assert p_value == 0.05
    assert chance_auc.low < 0.5 < chance_auc.high

    noise_p_values = []
    for seed in range(3):
        X = noise.sample(frac=1, random_state=seed).set_axis(noise.index)
        _, p_value = study.run_permutation_test(
            learners.logistic(), X, permutation_count=9, metric="auc"
        )
        noise_p_values.append(p_value)
    assert np.median(noise_p_values) > 0.1


def test_audit_makes_one_subject_per_speaker_and_label(make_cohort):
    recordings = make_cohort(list("abc" * 3), speaker=list("xxxyyzuvw"))
    subject_counts = audit.Audit(recordings, folds=2).subjects.speaker.value_counts()
    assert subject_counts.to_dict() == {"x": 3, "y": 2, "z": 1, "u": 1, "v": 1, "w": 1}


def test_audit_rejects_too_few_classes_or_speakers(make_cohort):
    with pytest.raises(InputError, match="Two classes"):
        audit.Audit(make_cohort(["a"] * 9))
    with pytest.raises(InputError, match="'b' has 2 speakers, fewer than the 3 folds"):
        audit.Audit(make_cohort(list("aaabb")), folds=3)


def test_warning_and_baseline_give_one_auc_for_covariate(rng):
    labels = np.repeat(["negative", "positive"], 30)
    ages = np.exp(rng.normal(2 + (labels == "positive")))
    rows = [
        {"name": f"p{index}", "speaker": f"p{index}", "label": label, "age": age}
        | {"signal": rng.standard_normal(4000).astype(np.float32)}
        for index, (label, age) in enumerate(zip(labels, ages, strict=True))
    ]
    evaluator = audit.Audit(Recordings.from_simulation(rows), folds=3, repeats=2)

    baseline = evaluator.covariates_alone()["age"]

    assert f"an AUC of {baseline.score('auc'):.2f}." in dict(evaluator.warnings(baseline))["age"]
