import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechlab.errors import InputError
from speechlab.evaluation.input_validation import infer_domains, recover_domains, validate_columns

VALID_ROW = {"fever": 1.0, "sex": 2.0, "temperature": 38.5, "age": 88.0, "smoker": "no"}


def make_legacy_schema(table):
    """Compute the column statistics that a model of 0.3.0 stores."""
    schema = {}
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            schema[name] = {"centre": column.mean(), "scale": column.std() or 1.0}
        else:
            schema[name] = {"categories": sorted(set(column))}
    return schema


@pytest.fixture
def training_table(rng):
    return pd.DataFrame(
        {
            "fever": rng.choice([0.0, 1.0, np.nan], 90),
            "sex": rng.choice([1.0, 2.0], 90),
            "temperature": rng.normal(37.3, 0.8, 90),
            "age": rng.integers(18, 70, 90).astype(float),
            "smoker": rng.choice(["no", "sometimes", "yes"], 90),
        }
    )


@pytest.fixture(params=["stored", "recovered"])
def domains(request, training_table):
    if request.param == "stored":
        return json.loads(json.dumps(infer_domains(training_table)))
    return recover_domains(json.loads(json.dumps(make_legacy_schema(training_table))))


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("fever", 36.6),
        ("fever", 2.0),
        ("fever", 0.5),
        ("fever", "high"),
        ("sex", 0.0),
        ("temperature", 98.6),
        ("temperature", 1.0),
        ("temperature", "warm"),
        ("age", 480.0),
        ("age", np.inf),
        ("smoker", "daily"),
        ("smoker", 20.0),
    ],
)
def test_validate_columns_rejects_only_the_row_with_an_unseen_value(domains, column, value):
    table = pd.DataFrame([VALID_ROW, VALID_ROW | {column: value}], ["valid", "invalid"])
    inputs, problems = validate_columns(table, domains)
    assert list(problems) == ["invalid"]
    assert repr(column) in problems["invalid"]
    assert str(value).removesuffix(".0") in problems["invalid"]
    assert inputs.loc["valid"].to_dict() == VALID_ROW


def test_validate_columns_accepts_training_rows_and_blanks(domains, training_table):
    table = training_table.reindex(range(len(training_table) + 1))
    inputs, problems = validate_columns(table, domains)
    assert problems == {}
    pd.testing.assert_frame_equal(inputs, table, check_dtype=False)


def test_validate_columns_parses_each_cell_of_a_mixed_column(domains):
    table = pd.DataFrame([VALID_ROW] * 3).assign(
        fever=["yes", "unknown", "36.6"], smoker=[1.0, 0.0, np.nan]
    )
    inputs, problems = validate_columns(table, domains)
    assert list(problems) == [2]
    np.testing.assert_array_equal(inputs.fever, [1, np.nan, np.nan])
    assert inputs.smoker.tolist()[:2] == ["yes", "no"]


def test_validate_columns_names_missing_columns(domains):
    with pytest.raises(InputError, match="fever"):
        validate_columns(pd.DataFrame([VALID_ROW]).drop(columns="fever"), domains)


def test_infer_domains_covers_heavy_tails_and_rejects_negative_codes():
    table = pd.DataFrame({"days": [*[0, 1, 2] * 100, 300]})
    problems = validate_columns(pd.DataFrame({"days": [300, -1]}), infer_domains(table))[1]
    assert list(problems) == [1]


@given(st.integers(0, 50_000), st.integers(4, 50_000))
def test_recover_domains_recognizes_yes_no_columns(yes_count, no_count):
    table = pd.DataFrame({"fever": np.repeat([1.0, 0.0], [yes_count, no_count])})
    assert recover_domains(make_legacy_schema(table)) == {"fever": {"values": [0, 1]}}


@given(st.integers(0, 999))
def test_recover_domains_does_not_take_grades_or_fractions_for_yes_no(seed):
    rng = np.random.default_rng(seed)
    grades = np.r_[2, rng.choice(3, 200, p=[0.7, 0.29, 0.01])]
    table = pd.DataFrame({"grade": grades, "fraction": rng.beta(0.1, 0.1, 201)})
    assert validate_columns(table, recover_domains(make_legacy_schema(table)))[1] == {}
