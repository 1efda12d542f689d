import numpy as np
import pandas as pd
import pytest

from speechlab.corpora import Recordings
from speechlab.errors import InputError
from speechlab.evaluation import audit, inputs, learners

SPEAKER_COUNT = 160
IS_POSITIVE = np.arange(SPEAKER_COUNT) % 2 == 1
# True for seven eighths of the positives and one eighth of the negatives.
IS_CONFOUNDED = IS_POSITIVE ^ (np.arange(SPEAKER_COUNT) % 16 < 2)


def make_private_recordings(**columns):
    """Make private recordings of noise, one per speaker, with the given extra columns."""
    table = pd.DataFrame(columns).assign(
        name=[f"p{index}" for index in range(SPEAKER_COUNT)],
        speaker=[f"p{index}" for index in range(SPEAKER_COUNT)],
        label=np.where(IS_POSITIVE, "positive", "negative"),
        signal=list(np.random.default_rng(1).normal(0, 0.1, (SPEAKER_COUNT, 1000)).astype("f4")),
    )
    recordings = Recordings.from_simulation(table.to_dict("records"))
    recordings.public = False
    return recordings


def compute_auc(recordings, symptoms):
    study = audit.Audit(recordings, folds=3, repeats=1)
    return study.by_person(learners.make_forest(tree_count=20, min_leaf_size=5), symptoms).score(
        "auc"
    )


def get_audit_warnings(recordings):
    study = audit.Audit(recordings, folds=3, repeats=1)
    return dict(study.warnings(study.by_person(learners.make_constant(0), recordings.table)))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("hospital", ["st anne", "general"]),
        ("form_version", [1.0, 2.0]),
        ("xyz", ["north", "south"]),
        ("xyz", ["clinic a", "clinic b"]),
    ],
)
def test_choose_excludes_setting_column(name, values):
    recordings = make_private_recordings(**{name: np.where(IS_CONFOUNDED, *values)})
    symptoms, warnings = inputs.choose(recordings)
    assert symptoms.empty
    assert [repr(name) in warning.text for warning in warnings] == [True]


@pytest.mark.parametrize(
    "column",
    [
        np.where(IS_CONFOUNDED, "leeds", "york"),
        np.where(IS_CONFOUNDED, 1.0, 0.0),
        np.where(IS_CONFOUNDED, 1.0, np.nan),
        np.where(IS_CONFOUNDED, 2.0, np.resize([1.0, 1.0, 3.0, 3.0], SPEAKER_COUNT)),
    ],
    ids=["text", "yes/no", "checkbox", "unordered codes"],
)
def test_choose_and_audit_warn_of_unrecognized_predictive_column(column, rng):
    recordings = make_private_recordings(q7=column, q8=rng.choice(["a", "b"], SPEAKER_COUNT))
    symptoms, warnings = inputs.choose(recordings)
    assert list(symptoms) == ["q7", "q8"]
    assert [(kind, "'q7'" in text) for kind, text in warnings] == [("unrecognized column", True)]
    assert list(get_audit_warnings(recordings)) == ["q7"]


@pytest.mark.parametrize("name", ["chest_clinic", "symptom_form_version", "cough_recorder"])
def test_choose_excludes_setting_whose_header_also_names_a_symptom(name):
    recordings = make_private_recordings(**{name: 1.0 * IS_CONFOUNDED})
    symptoms, warnings = inputs.choose(recordings)
    assert name not in symptoms
    assert [kind for kind, _ in warnings] == ["column"]


def test_choose_warns_of_predictive_column_that_may_be_a_symptom_or_a_setting():
    recordings = make_private_recordings(cough_recording_site=1.0 * IS_CONFOUNDED)
    _, warnings = inputs.choose(recordings)
    assert [kind for kind, _ in warnings] == ["unrecognized column"]


def test_choose_keeps_predictive_symptoms_unchanged():
    recordings = make_private_recordings(
        fever=1.0 * IS_CONFOUNDED,
        pain_site=np.where(IS_CONFOUNDED, "chest", "none"),
        loss_of_smell=np.where(IS_CONFOUNDED, 1, np.nan),
    )
    symptoms, warnings = inputs.choose(recordings)
    expected = recordings.table[["fever", "pain_site", "loss_of_smell"]]
    pd.testing.assert_frame_equal(symptoms, expected)
    assert warnings == []
    assert get_audit_warnings(recordings) == {}


@pytest.mark.parametrize(
    ("values", "blank"), [([0.0, 1.0], np.nan), (["mild", "severe"], "not recorded")]
)
def test_choose_fills_blanks_that_predict_the_label(rng, values, blank):
    headache = pd.Series(rng.choice(values, SPEAKER_COUNT)).where(IS_CONFOUNDED, blank)
    recordings = make_private_recordings(headache=headache)
    assert compute_auc(recordings, recordings.table[["headache"]]).low > 0.7

    symptoms, warnings = inputs.choose(recordings)
    auc = compute_auc(recordings, symptoms)
    assert auc.low < 0.5 < auc.high
    assert [(kind, "'headache'" in text) for kind, text in warnings] == [("blanks", True)]
    assert symptoms.headache[IS_CONFOUNDED].tolist() == headache[IS_CONFOUNDED].tolist()
    assert list(get_audit_warnings(recordings)) == ["blank cells"]


def test_choose_fills_blanks_that_predict_the_label_only_in_total(rng):
    blank_probability = np.where(IS_POSITIVE, 0.1, 0.22)
    columns = {
        f"symptom_{index}": np.where(
            rng.random(SPEAKER_COUNT) < blank_probability, np.nan, rng.choice(2, SPEAKER_COUNT)
        )
        for index in range(12)
    }
    assert inputs.choose(make_private_recordings(**columns))[0].notna().all(axis=None)


def test_choose_keeps_random_blanks(rng):
    fever = np.where(rng.random(SPEAKER_COUNT) < 0.3, np.nan, IS_CONFOUNDED)
    symptoms, warnings = inputs.choose(make_private_recordings(fever=fever))
    np.testing.assert_array_equal(symptoms.fever, fever)
    assert warnings == []


def test_choose_excludes_identifiers_dates_and_restated_labels(rng):
    row = np.arange(200)
    is_ill = row >= 120
    symptom_columns = {
        "age": rng.integers(5, 90, 200),
        "sex": rng.choice(["female", "male"], 200),
        "fever": 1.0 * (is_ill ^ (row % 10 == 0)),
        "anosmia": np.where(is_ill & (row % 2 == 0), 1, np.nan),
        "body_mass_index": rng.normal(25, 3, 200),
        "smoker": np.where(row == 3, "ask Secret", rng.choice(["never", "daily"], 200)),
    }
    excluded_columns = {
        "swab": np.where(is_ill, "Secret+", "Secret-"),
        "swab_with_typos": 1.0 * (is_ill ^ (row % 70 == 0)),
        "swab_of_some": np.where(row % 3, np.nan, is_ill),
        "ct": np.where(is_ill, rng.normal(25, 4, 200), np.nan),
        "viral_load": rng.random(200) + is_ill,
        "bed": rng.integers(3, size=200) * 2 + is_ill,
        "n": row + 100 * is_ill,
        "shuffled_count": rng.permutation(200),
        "count_with_gaps": np.cumsum(rng.integers(1, 9, 200)),
        "insurance": rng.integers(10**8, 10**9, 200),
        "who": [f"Secret{index % 60}" for index in row],
        "surname": [f"Secret{index % 9}" for index in row],
        "seen": [f"Secret {index}" if index % 40 == 0 else None for index in row],
        "visit": np.where(row % 2, "2020-01-01", "2021-01-01"),
    }
    labels = np.where(is_ill, "positive", "negative")
    table = pd.DataFrame({"speaker": row, "label": labels, "date": row % 7, "site": row % 2})
    recordings = Recordings("table", table.assign(**symptom_columns, **excluded_columns))

    symptoms, warnings = inputs.choose(recordings, ["Site"])
    assert list(symptoms) == list(symptom_columns)
    assert [warning.text.split("'")[1] for warning in warnings] == list(excluded_columns)
    assert "Secret" not in symptoms.to_csv() + str(warnings)
    with pytest.raises(InputError, match="called 'smoker'"):
        inputs.choose(recordings, ["smokers"])
