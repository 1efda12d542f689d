"""A toy study in a live kernel, which receives the messages that JupyterLab sends."""

import json

import pytest
from jupyter_client.manager import KernelManager

import toy_study
from speechlab.runner import kernel

CELL_TIMEOUT_S = 120
SOURCES = {
    cell_id: source.replace("STUDY", "toy")
    for cell_id, (cell_type, source, _) in toy_study.CELLS.items()
    if cell_type == "code"
}
CELL_IDS = list(SOURCES)
SAVED = "Saved 4 metrics and 1 claims in outputs/notebook/toy."

# This has a restart's effect on speechlab, without the seconds that its imports take.
RESET_SOURCE = """
import os
from speechlab import audio
from speechlab.notebook.monitor import get_monitor
get_ipython().events.unregister("pre_run_cell", get_monitor()._check_before_cell)
get_ipython().events.unregister("post_run_cell", get_monitor()._check_after_cell)
get_monitor.cache_clear()
get_monitor()
audio.decoding._decoded_paths.clear()
os.environ["SPEECHLAB_STRICT"] = ""
%reset -f
"""


class FrontEnd:
    """Execute cells as JupyterLab does: with their ids, and with those of deleted cells."""

    def __init__(self, client, directory):
        self.client = client
        self.directory = directory
        self.sends_cell_ids = True
        self.widget_buffers = []

    def restart(self):
        self.execute(f"%cd -q {self.directory}\n%env SPEECHLAB_CACHE={self.directory}/cache")
        assert self.execute(RESET_SOURCE) == ""

    def execute(self, source, cell_id=None, deleted_ids=()):
        """Return the text of all that Jupyter would save as the cell's output."""
        metadata = {"cellId": cell_id or source, "deletedCells": list(deleted_ids)}
        content = {"code": source, "silent": False, "allow_stdin": True, "stop_on_error": False}
        request = self.client.session.msg(
            "execute_request", content, metadata=metadata if self.sends_cell_ids else {}
        )
        self.client.shell_channel.send(request)
        texts = []
        while True:
            message = self.client.get_iopub_msg(timeout=CELL_TIMEOUT_S)
            content = message["content"]
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if content.get("execution_state") == "idle":
                return "\n".join(texts).strip()
            if message["msg_type"].startswith("comm"):
                self.widget_buffers += message["buffers"]
                continue
            texts += content.get("traceback", [])
            texts += [str(value) for value in content.get("data", {}).values()]
            texts += [content["text"]] if "text" in content else []

    def run_cells(self, first="imports", last="finish"):
        """Execute the unedited cells from `first` to `last`."""
        cell_ids = CELL_IDS[CELL_IDS.index(first) : CELL_IDS.index(last) + 1]
        return "\n".join(self.execute(SOURCES[cell_id], cell_id) for cell_id in cell_ids)

    def run_edited_cell(self, cell_id, old, new):
        assert old in SOURCES[cell_id]
        return self.execute(SOURCES[cell_id].replace(old, new), cell_id)

    def start_with_parameters(self, old, new):
        """Execute the cells up to the `Run`, with an edit to the parameters cell."""
        self.run_cells(last="imports")
        self.run_edited_cell("parameters", old, new)
        return self.run_cells("start", "start")

    def read_results(self):
        path = self.directory / "outputs/notebook/toy/results.json"
        return json.loads(path.read_text()) if path.exists() else None


@pytest.fixture(scope="module")
def client():
    class Manager(KernelManager):
        kernel_spec = kernel.make_kernel_spec({})

    with kernel.make_socket_directory() as directory:
        manager = Manager(transport="ipc", ip=f"{directory}/kernel")
        manager.start_kernel()
        client = manager.client()
        client.start_channels()
        client.wait_for_ready(CELL_TIMEOUT_S)
        yield client
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.fixture
def lab(client, toy_studies):
    front_end = FrontEnd(client, toy_studies)
    front_end.restart()
    return front_end


def assert_shown_but_not_saved(lab, output, reason):
    assert f"not saved, because {reason}" in output
    assert "Restart Kernel and Run All Cells" in output
    assert "seconds" in output  # The table of metrics.
    assert "Traceback" not in output
    assert lab.read_results() is None


def test_clean_run_with_inserted_cells_and_magics_is_saved(lab):
    lab.run_cells(last="imports")
    for cell_id in ("parameters", "start", "load"):
        lab.execute(f"%%time\n{SOURCES[cell_id]}", cell_id)
    assert lab.execute("len(recordings)") == "1"
    assert SAVED in lab.run_cells("listen")
    assert lab.read_results()["parameters"]["repeats"] == 1
    assert "repeats = 1" in lab.run_cells("start", "start")


def test_cells_merged_before_they_ran_are_saved(lab):
    lab.execute("\n".join(SOURCES[cell_id] for cell_id in CELL_IDS[:4]), deleted_ids=["start"])
    assert SAVED in lab.run_cells("listen")


@pytest.mark.parametrize("sends_cell_ids", [True, False])
def test_edited_cell_runs_but_is_not_saved_until_a_restart(lab, sends_cell_ids):
    lab.sends_cell_ids = sends_cell_ids
    lab.run_cells(last="claims")
    assert "3 recordings" in lab.run_edited_cell("load", "voice_count=1", "voice_count=3")
    assert_shown_but_not_saved(lab, lab.run_cells("finish"), "a cell ran twice")
    lab.restart()
    assert SAVED in lab.run_cells()


def test_deleted_or_merged_cell_is_not_saved(lab):
    lab.run_cells(last="load")
    merged_source = SOURCES["load"] + "\n" + SOURCES["listen"]
    assert "SIMULATED" in lab.execute(merged_source, deleted_ids=["load"])
    assert_shown_but_not_saved(lab, lab.run_cells("measure"), "a cell was deleted or merged")


def test_failed_cell_is_not_saved(lab):
    lab.run_cells(last="load")
    lab.execute("signal = signal[:100]\n1 / 0")
    assert_shown_but_not_saved(lab, lab.run_cells("measure"), "a cell failed")


def test_reassigned_parameter_is_not_saved(lab):
    lab.run_cells(last="load")
    lab.execute("gain = 2")
    assert_shown_but_not_saved(lab, lab.run_cells("measure"), "the parameter gain was reassigned")


def test_changed_data_stops_no_cell_and_keeps_the_saved_results(lab, write_audio, speech):
    write_audio(lab.directory / "mine" / "a.wav", speech)
    lab.run_cells()
    expected_results = lab.read_results()
    lab.execute("data = pathlib.Path('mine')")
    assert "repeats = 3" in lab.run_cells("start", "start")
    output = lab.run_cells("measure")
    assert "Traceback" not in output
    assert "not tested, because no data has been loaded" in output
    assert "not saved" in output
    assert lab.read_results() == expected_results


def test_rerun_parameters_cell_leaves_no_variable_auto(lab, write_audio, speech):
    write_audio(lab.directory / "mine" / "a.wav", speech)
    lab.run_cells(last="load")
    lab.run_cells("parameters", "parameters")
    assert lab.execute("repeats + 10") == "11"
    lab.run_edited_cell("parameters", '"demo"', '"mine"')
    assert lab.execute("repeats + 20") == "23"
    assert "repeats = 3" in lab.run_cells("start", "start")


def test_skipped_cells_replace_no_saved_results(lab):
    lab.run_cells()
    expected_results = lab.read_results()
    lab.restart()
    lab.run_cells(last="load")
    assert "would replace results that have flag" in lab.run_cells("finish")
    assert lab.read_results() == expected_results


def test_deleted_claim_cell_is_saved_as_not_tested(lab):
    lab.run_cells(last="measure")
    assert SAVED in lab.run_cells("finish")
    assert lab.read_results()["claims"][0]["reason"] == "no cell evaluates it"


def test_own_data_without_annotation_gets_the_own_profile(lab, write_audio, speech):
    write_audio(lab.directory / "mine" / "a.wav", speech)
    output = lab.start_with_parameters('data: Data = "demo"', 'data = "mine"')
    assert 'profile "own", unless set explicitly): repeats = 3.' in output
    assert SAVED in lab.run_cells("load")
    assert lab.read_results()["metrics"]["repeats"]["value"] == 3


def test_cell_inserted_before_the_run_overrides_parameters(lab):
    lab.run_cells(last="parameters")
    lab.execute("data = 'demo'\noutput_dir = 'elsewhere'\ngain = 2")
    assert "Saved 4 metrics and 1 claims in elsewhere/toy." in lab.run_cells("start")
    parameters = json.loads((lab.directory / "elsewhere/toy/results.json").read_text())[
        "parameters"
    ]
    assert (parameters["gain"], parameters["repeats"]) == (2, 1)


def test_data_sample_selects_the_studys_part_of_the_sample(lab, sample):
    lab.execute(f"%env SPEECHLAB_SAMPLE={sample}")
    assert "repeats = 2" in lab.start_with_parameters('"demo"', '"sample"')
    output = lab.run_cells("load")
    assert "Real data: Arabic" in output
    assert "not tested, because the sample" in output
    assert "base64" not in output


def test_first_run_typo_is_named_and_can_be_corrected(lab):
    output = lab.start_with_parameters("gain: float", "gian: float")
    assert "No cell uses the parameter 'gian'. Did you mean 'gain'?" in output
    output = lab.run_cells("parameters")
    assert "gian" not in output
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Seed = 0", "Seed = -1", "The parameter seed cannot be -1. Input should be greater"),
        ('"demo"', '"nowhere"', "'nowhere' is not a"),
    ],
)
def test_invalid_parameter_gives_one_line_and_needs_no_restart(lab, old, new, message):
    output = lab.start_with_parameters(old, new)
    assert message in output
    assert "\n" not in output
    assert SAVED in lab.run_cells("parameters")


def test_live_kernel_never_saves_audio(lab, write_audio, speech):
    write_audio(lab.directory / "me.wav", speech)
    lab.start_with_parameters("embed_audio: bool = False", "embed_audio: bool = True")
    lab.run_cells("load", "load")
    lab.execute("from speechlab import audio\nsignal = audio.load('me.wav')")
    output = lab.run_cells("listen")
    assert "base64" not in output
    assert "RIFF" not in output
    assert bytes(lab.widget_buffers[0]).startswith(b"RIFF")
    assert lab.read_results()["execution"]["has_real_audio"]


def test_failed_checks_are_sentences(lab):
    lab.run_cells(last="load")
    output = lab.execute(
        "run.compare_with_library([1, 2], [1, 2, 3], 'The mask')\n"
        "run.check('the needle', False, baseline=False)"
    )
    assert "The mask now differs from the library: its shape is (2,)" in output
    assert "Not recovered from the simulation: the needle." in output
    assert SAVED in lab.run_cells("measure")


def test_interrupt_says_what_is_kept_and_a_restart_repeats_no_training(lab):
    (lab.directory / "interrupt").touch()
    lab.start_with_parameters('action: str = ""', 'action: str = "train"')
    output = lab.run_cells("load", "faults")
    assert "Interrupted. Kept: 1 finished training, the last checkpoint of" in output
    assert "Traceback" not in output

    (lab.directory / "interrupt").unlink()
    lab.restart()
    lab.start_with_parameters('action: str = ""', 'action: str = "train"')
    assert SAVED in lab.run_cells("load")
    assert (lab.directory / "steps.txt").read_text() == "a0 a1 a2 b0 b1 b1 b2 "


def test_progress_bar_is_plain_text(lab):
    output = lab.execute(
        "import time\nfrom speechlab.progress import show_progress\n"
        "for _ in show_progress(range(15), 'Counting'): time.sleep(0.1)"
    )
    assert "Counting" in output
    assert "model_id" not in output
