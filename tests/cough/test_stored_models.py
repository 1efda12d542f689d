"""Models that earlier releases saved still load, and give those releases' answers.

Each directory under tests/stored was written by its release, from synthesised recordings.
"""

import json
import shutil

import keras
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from speechlab.cli.cough import app
from speechlab.cough.tabnet import TabNet


@pytest.fixture
def stored_directory(root):
    return root / "tests" / "stored"


def read_answers(directory):
    return json.loads((directory / "answers.json").read_text())


@pytest.mark.parametrize(
    ("release", "model_name"),
    [("0.2.0", "cough"), ("0.3.0/cough", "fused"), ("0.3.0/cough", "cough_only")],
)
def test_score_reproduces_released_answers(stored_directory, tmp_path, release, model_name):
    directory = stored_directory / release
    paths = [directory / f"{model_name}.npz", directory / "coughs.csv", tmp_path / "scores.csv"]

    result = CliRunner().invoke(app, ["score", *map(str, paths)], catch_exceptions=False)

    assert result.exit_code == 0
    scores = pd.read_csv(tmp_path / "scores.csv", index_col=0)
    expected = pd.DataFrame(read_answers(directory)[model_name])
    np.testing.assert_allclose(scores.loc[expected.index, expected.columns], expected, atol=2e-3)
    if release != "0.2.0":
        assert "the AUC is 0.81 (0.68 to 0.90)" in result.output


def test_tabnet_file_of_0_2_0_reproduces_logits(stored_directory):
    directory = stored_directory / "0.2.0"
    model = keras.saving.load_model(directory / "tabnet.keras")

    assert isinstance(model, TabNet)
    logits = model.predict(pd.read_csv(directory / "coughs.csv"), verbose=0)
    np.testing.assert_allclose(logits, read_answers(directory)["tabnet"], atol=1e-4)


def test_tabnet_file_of_0_3_0_reproduces_logits_and_masks(stored_directory):
    directory = stored_directory / "0.3.0" / "cough"
    expected = read_answers(directory)["tabnet"]
    table = pd.DataFrame(expected["table"])

    model = keras.saving.load_model(directory / "tabnet.keras")

    np.testing.assert_allclose(model.predict(table, verbose=0), expected["logits"], atol=1e-4)
    np.testing.assert_allclose(model.explain(table), expected["masks"], atol=1e-4)


@pytest.mark.parametrize(
    ("fever", "age", "sex", "column"),
    [("36.6", 31, "female", "fever"), ("no", 1992, "female", "age"), ("no", 31, "unwell", "sex")],
)
def test_score_rejects_value_of_unseen_kind(stored_directory, tmp_path, fever, age, sex, column):
    directory = stored_directory / "0.3.0" / "cough"
    for name in ("healthy.flac", "positive.flac"):
        shutil.copy(directory / name, tmp_path)
    (tmp_path / "new.csv").write_text(
        f"path,fever,age,sex\nhealthy.flac,{fever},{age},{sex}\npositive.flac,1,,male\n"
    )
    paths = [directory / "fused.npz", tmp_path / "new.csv", tmp_path / "scores.csv"]

    result = CliRunner().invoke(app, ["score", *map(str, paths)], catch_exceptions=False)

    scores = pd.read_csv(tmp_path / "scores.csv", index_col=0)
    assert f"column '{column}'" in result.output
    assert f"column '{column}'" in scores.problem["healthy.flac"]
    assert np.isnan(scores["p(positive)"]["healthy.flac"])
    expected = read_answers(directory)["fused"]["p(positive)"]["positive.flac"]
    assert scores["p(positive)"]["positive.flac"] == pytest.approx(expected, abs=2e-3)
