"""`Run` outside a kernel, where it behaves as in a batch."""

import json

import numpy as np
import pandas as pd
import pytest

from speechlab import audio, corpora
from speechlab.errors import CheckError, InputError
from speechlab.nn import checkpoints
from speechlab.notebook import Estimate, Run, display, plots
from speechlab.parameters.environment import STRICT_VARIABLE
from speechlab.phonetics.sentences import simulate_readings


@pytest.fixture
def outputs(monkeypatch):
    """The MIME bundles that have been displayed."""
    bundles = []
    monkeypatch.setattr(display, "display", lambda bundle, **_: bundles.append(bundle))
    return bundles


@pytest.fixture
def history():
    return []


@pytest.fixture
def run(tmp_path, monkeypatch, outputs, history):
    monkeypatch.chdir(tmp_path)
    # Other tests have decoded files in this process.
    get_decoded_paths = audio.get_decoded_paths
    earlier_paths = get_decoded_paths()
    monkeypatch.setattr(audio, "get_decoded_paths", lambda: get_decoded_paths() - earlier_paths)
    yield Run("toy", {"data": "demo", "output_dir": "out", "In": history})
    checkpoints.set_reuse(False)


@pytest.fixture
def simulated_run(run):
    run.register_data(simulate_readings(voice_count=1, sentence_count=1, seed=0))
    return run


def test_register_data_keeps_two_tables_of_one_name_apart(run, tmp_path, write_audio, speech):
    for site in ("north", "south"):
        write_audio(tmp_path / site / "a.wav", speech)
        (tmp_path / site / "t.csv").write_text("path\na.wav\n")
    first, again, second = (
        run.register_data(corpora.load(f"{site}/t.csv")) for site in ("north", "north", "south")
    )
    assert (first.name, again.name, second.name) == ("t.csv", "t.csv", "second t.csv")
    assert run.get_data_title(first) == "your recordings"
    assert run.get_data_title(second) == "your recordings, set 2"


def test_register_data_never_replaces_the_main_data_in_a_clean_run(simulated_run, tmp_path):
    simulated_run.register_data(simulate_readings(voice_count=2, sentence_count=1, seed=0))
    simulated_run.finish()
    results = json.loads((tmp_path / "out/toy/results.json").read_text())
    assert [data["recordings"] for data in (results["data"], *results["other_data"])] == [1, 2]


@pytest.mark.parametrize(
    "reader", [None, "speechlab", "librosa.load", "av.open", "parselmouth.Sound", "np.load"]
)
def test_audio_from_disk_is_neither_embedded_nor_called_simulated(
    simulated_run, outputs, history, tmp_path, write_audio, speech, reader
):
    if reader == "speechlab":
        audio.load(write_audio(tmp_path / "me.wav", speech))
    elif reader:
        history.append(f"speech = {reader}('me.wav')")
    simulated_run.play_audio("A voice", speech)
    assert ("base64" in outputs[-1]["text/html"]) == (reader is None)
    figure = plots.create_axes().figure
    simulated_run.save_figure("voice", "A voice")
    assert (figure.get_supxlabel() == "simulated data") == (reader is None)


def test_save_figure_does_not_call_a_diagram_simulated(simulated_run):
    figure = plots.plot_network([plots.Block("Input"), plots.Block("Dense")]).figure
    simulated_run.save_figure("network", "The network")
    assert figure.get_supxlabel() == ""


@pytest.mark.parametrize(("label", "is_shown"), [("speaker_a", False), ("everyone", True)])
def test_save_figure_withholds_speaker_name(
    run, outputs, tmp_path, write_audio, speech, label, is_shown
):
    write_audio(tmp_path / "data" / "a.wav", speech)
    (tmp_path / "data" / "t.csv").write_text("path,speaker\na.wav,speaker_a\n")
    run.register_data(corpora.load("data/t.csv"))
    plots.create_axes().bar([label], [1])

    run.save_figure("bars", "Bars")

    assert ("image/png" in outputs[-1]) == is_shown
    assert (run.output_directory / "figures" / "bars.png").exists()


def test_save_table_offers_download_of_table_without_shown_rows(simulated_run, monkeypatch):
    calls = []
    monkeypatch.setattr(display, "display", lambda bundle, **options: calls.append(options))
    simulated_run.save_table("wide", pd.DataFrame({"a": [1, 2]}), "Two rows.", max_rows=0)
    assert [call["metadata"] for call in calls] == [{"csv": "tables/wide.csv"}]


def test_record_metrics_selects_rows_of_a_tidy_table(run):
    table = pd.DataFrame(
        [("cnn", "auc", 0.6, 0.5, 0.7), ("linear", "auc", 0.8, 0.7, 0.9)],
        columns=["model", "metric", "value", "low", "high"],
    )
    names = {"cnn_auc": {"model": "cnn", "metric": "auc"}, "absent_auc": {"model": "forest"}}
    run.record_metrics(table, names)
    assert run.metrics == {"cnn_auc": Estimate(0.6, 0.5, 0.7)}
    run.record_metrics(table.rename(columns={"model": "name"}))
    assert run.metrics["linear"] == Estimate(0.8, 0.7, 0.9)
    with pytest.raises(InputError, match="matches 2 rows"):
        run.record_metrics(table, {"auc": {"metric": "auc"}})


def test_save_table_expands_intervals(simulated_run):
    simulated_run.save_table("scores", pd.DataFrame({"auc": [Estimate(0.6, 0.5, 0.7), 0.4]}))
    table = pd.read_csv(simulated_run.output_directory / "tables/scores.csv", index_col=0)
    assert table.columns.tolist() == ["auc", "auc low", "auc high"]
    np.testing.assert_array_equal(table, [[0.6, 0.5, 0.7], [0.4, np.nan, np.nan]])


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ([1, np.nan], [[1 + 1e-9, np.nan]]),
        (pd.Series([True, False]), lambda: np.array([1, 0])),
        (["a", "b"], ("a", "b")),
        ([1j], [1j]),
    ],
)
def test_compare_with_library_reports_agreement(run, outputs, actual, expected):
    run.compare_with_library(actual, expected, "The mask")
    assert outputs[-1]["text/plain"] == "The mask agrees with the library."


@pytest.mark.parametrize(
    ("actual", "expected", "clause"),
    [
        (1.5, 2, "it is 1.5, and the library's is 2"),
        (np.uint8([1, 2, 3]), np.uint8([1, 2, 5]), "1 of 3 values differ, by up to 2"),
        ([1, np.nan], [1, 2], "1 of 2 values differ"),
        ([1, 1], 1, r"its shape is \(2,\), and the library's is \(\)"),
        (["a"], ["b"], "the values are not the same"),
        ([1], lambda: np.ones(2) + np.ones(3), r"cannot be compared \(ValueError"),
    ],
)
def test_compare_with_library_raises_only_in_strict_mode(
    run, outputs, monkeypatch, actual, expected, clause
):
    with pytest.raises(CheckError, match=clause) as error:
        run.compare_with_library(actual, expected)
    monkeypatch.delenv(STRICT_VARIABLE)
    run.compare_with_library(actual, expected)
    assert outputs[-1]["text/plain"].startswith(str(error.value))


@pytest.mark.parametrize(
    ("recovered", "baseline", "message"),
    [(False, False, "Not recovered"), (True, True, "A trivial baseline passes")],
)
def test_check_raises_in_a_batch(simulated_run, recovered, baseline, message):
    with pytest.raises(CheckError, match=message):
        simulated_run.check("the needle", recovered, baseline=baseline)
