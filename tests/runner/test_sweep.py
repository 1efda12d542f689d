import subprocess
import sys

import pandas as pd
import psutil
import pytest

from speechlab.errors import InputError
from speechlab.parameters.profiles import read_parameter_file
from speechlab.runner import studies, sweep

pytestmark = pytest.mark.usefixtures("toy_studies")


@pytest.fixture
def run_sweep(command, tmp_path):
    def run_grid(grid_text, *options, **keywords):
        (tmp_path / "grid.yaml").write_text(grid_text)
        return command("sweep", "toy", "grid.yaml", *options, **keywords)

    return run_grid


def test_expand_grid_combines_and_validates_values(tmp_path):
    def expand_text(grid_text):
        (tmp_path / "grid.yaml").write_text(grid_text)
        (study,) = studies.select_studies(["lpc"])
        jobs = sweep.expand_grid(study, None, read_parameter_file(tmp_path / "grid.yaml"))
        return [{name: job.values[name] for name in job.override_names} for job in jobs.values()]

    expected = [{"seed": seed, "factors": [0.9, 1], "order": 4} for seed in (0, 1)]
    assert expand_text("seed: [0, 1, 1]\nfactors: [0.9, 1]\norder: 4") == expected
    assert len(expand_text("factors: [[0.9], [0.9, 1]]")) == 2
    with pytest.raises(InputError, match=r"grid.yaml, line 2: .* Did you mean 'order'"):
        expand_text("seed: 1\nordre: [1]")


def test_sweep_reports_a_failed_point_and_skips_finished_ones(run_sweep, tmp_path):
    output_directory = tmp_path / "out"
    process = run_sweep("gain: [1, 2e0]\naction: [nothing, fail toy]\n", "--out", "out")
    assert (process.returncode, process.stderr.count("injected failure")) == (1, 2), process.stderr
    table = pd.read_csv(output_directory / "sweep.csv", index_col=0)
    finished = table[table.error.isna()]
    assert finished.seconds.iloc[1] == pytest.approx(2 * finished.seconds.iloc[0], rel=1e-4)
    assert (output_directory / "sweep.png").stat().st_size > 1000

    def list_inodes():
        return [(output_directory / name).stat().st_ino for name in finished.index]

    expected_inodes = list_inodes()
    assert "2 of 2 points" in run_sweep("gain: [1, 2]\naction: nothing\n", "--out", "out").stdout
    assert list_inodes() == expected_inodes

    process = run_sweep("data: [demo, absent]\n", "--out", "out")
    assert "1 of 2 points" in process.stdout
    assert "'absent' is not a" in process.stderr


def test_sweep_writes_no_point_into_another_points_input(run_sweep, tmp_path, write_audio, speech):
    recording_path = write_audio(tmp_path / "in" / "a.wav", speech)
    assert run_sweep("data: [demo, in]\n", "--out", "in/out").returncode != 0
    assert list((tmp_path / "in").iterdir()) == [recording_path]


def test_sweep_over_seeds_alone(run_sweep, tmp_path):
    process = run_sweep("seed: [1, 2]\n", "--out", "out")
    assert process.returncode == 0, process.stderr
    table = pd.read_csv(tmp_path / "out" / "sweep.csv")
    assert table.seed.tolist() == [1, 2]
    assert table.simulated.tolist() == [True, True]
    assert (tmp_path / "out" / "sweep.png").stat().st_size > 1000


def test_sweep_on_a_scheduler_survives_a_killed_worker(run_sweep, tmp_path, wait_until):
    from distributed import LocalCluster

    blocked_directory = tmp_path / "blocked"
    free_directory = tmp_path / "free"
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        command_line = [sys.executable, "-m", "distributed.cli.dask_worker", address]
        command_line += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        workers = []
        try:
            for directory in (blocked_directory, free_directory):
                directory.mkdir()
                workers.append(
                    subprocess.Popen(command_line, cwd=directory, stderr=subprocess.DEVNULL)
                )
            (free_directory / "toy.pid").touch()  # With this file, "wait once" does not wait.
            cluster.wait_for_workers(2, timeout=60)
            grid_text = "seed: [0, 1, 2]\naction: wait once\n"
            process = run_sweep(grid_text, "--scheduler", address, wait=False)
            pid_path = blocked_directory / "toy.pid"
            wait_until(lambda: pid_path.exists() and pid_path.read_text())
            kernel = psutil.Process(int(pid_path.read_text()))
            workers[0].kill()
            stdout, stderr = process.communicate(timeout=120)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert "3 of 3 points" in stdout, stderr
    assert not kernel.is_running() or kernel.status() == psutil.STATUS_ZOMBIE
    assert pd.read_csv(tmp_path / "outputs/sweep-toy/sweep.csv").seconds.nunique() == 3
