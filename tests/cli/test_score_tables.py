import numpy as np
import pandas as pd
import pytest

from speechlab.cli import score_tables
from speechlab.corpora import Recordings
from speechlab.errors import InputError
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.model_card import ModelCard


def test_write_scores_adds_card_to_every_row_and_pools_speakers(tmp_path, capsys):
    table = pd.DataFrame({"speaker": ["s1", "s1", "s2"]}, ["a1", "a2", "b1"])
    recordings = Recordings("t.csv", table, skipped=[{"recording": "b2", "reason": "silent"}])
    results = recordings.append_skipped(pd.DataFrame({"p": [0.2, 0.6, 0.9]}, table.index))
    card = ModelCard("voiced", {"the AUC": Estimate(0.8, 0.7, 0.9)}, warnings=("Age predicts it.",))
    output_path = tmp_path / "out.csv"
    score_tables.write_scores(results, recordings, card, output_path)

    recording_rows = pd.read_csv(output_path, index_col=0)
    speaker_rows = pd.read_csv(tmp_path / "out-people.csv", index_col=0)
    assert list(recording_rows.index) == ["a1", "a2", "b1", "b2"]
    assert speaker_rows.recordings.to_dict() == {"s1": 2, "s2": 1}
    np.testing.assert_allclose(speaker_rows.p, [0.4, 0.9])
    assert {*recording_rows.warnings, *speaker_rows.warnings} == {"Age predicts it."}
    assert "Left out b2: silent" in capsys.readouterr().err

    output_path.unlink()
    with pytest.raises(InputError, match="out-people"):
        score_tables.check_output_paths(output_path)
