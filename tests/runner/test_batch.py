"""`speechlab run`, on two toy studies."""

import html
import json
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.usefixtures("toy_studies")


def read_results(directory):
    return json.loads((directory / "results.json").read_text())


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def has_exited(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_run_is_skipped_until_the_data_changes(command, tmp_path, write_audio, speech):
    recording_path = write_audio(tmp_path / "in" / "a.wav", speech)
    directory = tmp_path / "outputs" / "own" / "toy"
    arguments = ["run", "toy", "-p", "data", "in", "-p", "flag", "false"]
    process = command(*arguments)
    assert process.returncode == 0, process.stderr
    assert str(tmp_path / "outputs" / "own" / "index.html") in process.stdout
    results = read_results(directory)
    assert results["metrics"]["flag"] == {"value": 0, "low": None, "high": None}
    assert results["metrics"]["repeats"]["value"] == 3
    assert results["data"]["simulated"] is False
    assert results["claims"][0]["verdict"] == "supported"
    page = (directory / "index.html").read_text()
    assert "<math" in page
    assert "data:audio" not in page
    assert 'profile "own", unless set explicitly): repeats = 3.' in html.unescape(page)
    assert str(tmp_path) not in page + (directory / "notebook.ipynb").read_text()
    assert "skipped" in command(*arguments).stdout

    (directory / "notes.txt").write_text("mine")
    status = recording_path.stat()
    write_audio(recording_path, -speech)  # The size and the modification time stay the same.
    os.utime(recording_path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "toy: done" in command(*arguments).stdout
    assert read_results(directory)["data"]["digest"] != results["data"]["digest"]
    assert (directory / "notes.txt").read_text() == "mine"
    assert list((tmp_path / "in").iterdir()) == [recording_path]


def test_invalid_parameter_is_rejected_before_anything_starts(command, tmp_path):
    process = command("run", "toy", "-p", "sed", "1")
    assert process.returncode == 2
    assert "Did you mean 'seed'?" in process.stderr
    assert not (tmp_path / "outputs").exists()


def test_run_accepts_braces_a_long_tmpdir_and_no_kernelspec(command, tmp_path):
    notebook_path = tmp_path / "notebooks" / "6_toy.ipynb"
    notebook = json.loads(notebook_path.read_text())
    del notebook["metadata"]["kernelspec"]
    notebook_path.write_text(json.dumps(notebook))
    long_directory = tmp_path / ("x" * 120)
    long_directory.mkdir()
    process = command("run", "toy", "--out", "{seed} [1] {", TMPDIR=str(long_directory))
    assert process.returncode == 0, process.stderr
    assert read_results(tmp_path / "{seed} [1] {" / "toy")["study"] == "toy"


def test_faults_leave_the_last_results_intact(command, tmp_path, wait_until):
    directory = tmp_path / "outputs/demo/toy"
    command("run", "toy")
    expected_files = read_files(directory)
    assert b"data:audio" in expected_files[directory / "index.html"]

    process = command("run", "toy", "other", "-p", "action", "fail toy")
    assert process.returncode == 1
    assert "in cell 7 (Sums): if action" in process.stderr
    assert "injected failure" in process.stderr
    assert read_results(tmp_path / "outputs/demo/other")["parameters"]["action"] == "fail toy"
    assert "kernel died" in command("run", "toy", "-p", "action", "crash").stderr
    assert "File too large" in command("run", "toy", "-p", "action", "fill disk").stderr

    def interrupt_group(process):
        os.killpg(process.pid, signal.SIGINT)

    pid_paths = [tmp_path / "toy.pid", tmp_path / "other.pid"]
    for stop_process in (interrupt_group, subprocess.Popen.kill):
        process = command("run", "toy", "other", "-p", "action", "wait", "--workers", 2, wait=False)
        wait_until(lambda: all(path.exists() and path.read_text() for path in pid_paths))
        kernels = [psutil.Process(int(path.read_text())) for path in pid_paths]
        assert "Another run is writing" in command("run", "toy", "--force").stderr
        stop_process(process)
        assert process.wait(30) != 0
        wait_until(lambda kernels=kernels: all(map(has_exited, kernels)))
        for path in pid_paths:
            path.unlink()
        _, stderr = process.communicate()
        assert "Traceback" not in stderr
        assert ("finished trainings are kept" in stderr) == (stop_process is interrupt_group)
        assert read_files(directory) == expected_files
    assert command("run", "toy", "-p", "seed", "1").returncode == 0


def test_run_after_a_crash_repeats_no_training(command, tmp_path):
    arguments = ("run", "toy", "-p", "action", "train")
    (tmp_path / "kill").touch()
    assert "kernel died" in command(*arguments, SPEECHLAB_CACHE=str(tmp_path)).stderr
    (tmp_path / "kill").unlink()
    assert command(*arguments, "-p", "gain", 2, SPEECHLAB_CACHE=str(tmp_path)).returncode == 0
    assert (tmp_path / "steps.txt").read_text() == "a0 a1 a2 b0 b1 b1 b2 "


def test_thread_count_is_fixed_and_report_rebuilds_the_page(command, tmp_path):
    directory = tmp_path / "outputs/demo/toy"
    command("run", "toy", OMP_NUM_THREADS="7")
    assert read_results(directory)["metrics"]["threads"]["value"] == 1
    command("run", "toy", "--threads", 2)
    assert read_results(directory)["metrics"]["threads"]["value"] == 2

    page_path = directory / "index.html"
    expected_page = page_path.read_text()
    assert "--threads 2" in expected_page
    page_path.write_text("damaged")
    assert command("report").returncode == 0
    assert page_path.read_text() == expected_page
    notebook_path = directory / "notebook.ipynb"
    notebook_path.write_text(notebook_path.read_text().replace("A toy", "Edited in Jupyter"))
    command("report")
    assert page_path.read_text() == expected_page


def test_run_never_writes_into_a_foreign_directory_or_the_input(
    command, tmp_path, write_audio, speech
):
    write_audio(tmp_path / "mine" / "toy" / "a.wav", speech)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "index.html").write_text("my site")
    expected_files = read_files(tmp_path / "mine" / "toy") | read_files(tmp_path / "site")
    assert "not made by speechlab" in command("run", "toy", "--out", "mine").stderr
    assert "not made by speechlab" in command("run", "toy", "--out", "site").stderr
    assert "is a file" in command("run", "toy", "--out", "site/index.html").stderr
    process = command("run", "toy", "-p", "data", "mine", "--out", "mine/toy/results")
    assert "overlaps the input" in process.stderr
    assert read_files(tmp_path / "mine" / "toy") | read_files(tmp_path / "site") == expected_files


def test_run_ignores_registered_kernels_and_escapes_user_text(
    command, tmp_path, write_audio, speech
):
    kernel_directory = tmp_path / "jupyter" / "kernels" / "python3"
    kernel_directory.mkdir(parents=True)
    broken_spec = {"argv": ["false"], "display_name": "", "language": "python"}
    (kernel_directory / "kernel.json").write_text(json.dumps(broken_spec))
    write_audio(tmp_path / "in" / "=<script>$x$.wav", speech)
    arguments = ["run", "toy", "--profile", "demo", "-p", "data", "in", "-p", "action", "progress"]
    process = command(*arguments, JUPYTER_PATH=str(tmp_path / "jupyter"))
    assert process.returncode == 0, process.stderr
    assert "Counting" in process.stderr

    directory = tmp_path / "outputs/demo/toy"
    assert read_results(directory)["metrics"]["repeats"]["value"] == 1
    page = (directory / "index.html").read_text()
    assert "It has <i>toy</i> findings, for $5 or $6." in html.unescape(page.split("<details")[0])
    assert "<i>" not in page
    assert "<script" not in page
    assert "FutureWarning: " not in page
    assert "UserWarning: did not" in page
    assert "'=<script>" in (directory / "tables/names.csv").read_text()


def test_page_about_own_data_is_safe_to_send_and_leads_with_its_results(
    command, tmp_path, tmp_path_factory, write_audio, speech
):
    data_directory = tmp_path_factory.mktemp("alice") / "smith clinic"
    for name in ("Jane Roe", "John Doe"):
        write_audio(data_directory / f"{name}.wav", speech)
    (data_directory / "Max Moe.wav").touch()
    process = command("run", "toy", "-p", "data", data_directory, "-p", "action", "audit")
    assert "Left out Max Moe.wav: the file is empty" in process.stderr
    assert "Warning: The bandwidth predicts the label." in process.stderr
    assert "John Doe.wav" in process.stderr  # The pair of duplicates.
    command("run", "other", "-p", "data", data_directory, "-p", "action", "fail other")

    output_directory = tmp_path / "outputs" / "own"
    paths = filter(Path.is_file, output_directory.rglob("*.*"))
    texts = {path.relative_to(output_directory).as_posix(): path.read_text() for path in paths}
    assert "other.failed.ipynb" in texts
    for name, text in texts.items():
        private_paths = (data_directory.parent, tmp_path, Path.cwd())
        assert not any(str(path) in text for path in private_paths), name
        if name.endswith(".html"):
            assert not any(word in text for word in ("Roe", "Doe", "Moe", "smith")), name
    assert "Max Moe" in texts["toy/tables/skipped_1.csv"]
    assert "John Doe" in texts["toy/tables/duplicates_1.csv"]
    assert json.loads(texts["toy/results.json"])["warnings"][0]["kind"] == "bandwidth"

    page = texts["toy/index.html"].partition("<main>")[2]
    assert "The bandwidth predicts" in page.partition("<details")[0]
    sections = ["Your toy recordings", "What we found", "<p>The summary", "Sums", "Conclusion"]
    positions = [page.index(section) for section in sections]
    assert positions == sorted(positions)
    for omitted_text in ("A toy", "A worked example", "Its detail", "T1</a>", 'id="T1"'):
        assert omitted_text not in page + texts["index.html"]


def test_sample_profile_embeds_players_and_gives_no_verdicts(command, tmp_path, sample):
    process = command("run", "toy", "--profile", "sample", SPEECHLAB_SAMPLE=str(sample))
    assert process.returncode == 0, process.stderr
    directory = tmp_path / "outputs/sample/toy"
    results = read_results(directory)
    assert (results["data"]["name"], results["data"]["simulated"]) == ("arabic", False)
    assert results["claims"][0]["verdict"] == "not tested"
    page = (directory / "index.html").read_text()
    assert "data:audio" in page
    assert "A worked example" in page
    assert "It &lt;b&gt;works" in (tmp_path / "outputs/sample/index.html").read_text()
