"""Fixtures that the tests of several packages use."""

import os
import signal
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

import av
import hypothesis
import numpy as np
import pytest

import toy_study
from speechlab.phonetics import synthesis

PROJECT_ROOT = Path(__file__).parent.parent

hypothesis.settings.register_profile(
    "quick", derandomize=True, max_examples=30, deadline=None, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def root():
    """The project's root directory."""
    return PROJECT_ROOT


@pytest.fixture(scope="session")
def sample():
    """The directory of real recordings, with one subdirectory per corpus."""
    directory = PROJECT_ROOT.parent / "shared" / "sample"
    if not directory.is_dir():
        pytest.skip("the sample of real recordings (../shared/sample) is absent")
    return directory


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def speech():
    """Two seconds of synthesized speech at 16 kHz."""
    return synthesis.synthesize_text(
        "seven yellow sailors carry baskets", synthesis.Voice(), np.random.default_rng(0)
    )


@pytest.fixture(scope="session")
def write_audio():
    """A function that encodes a signal of shape (n_samples,) or (2, n_samples) as a file."""

    def write_file(path, signal, rate=16_000, codec="pcm_s16le", container="wav", video=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        channels = np.ascontiguousarray(np.atleast_2d(signal), np.float32)
        layout = "mono" if len(channels) == 1 else "stereo"
        frame = av.AudioFrame.from_ndarray(channels, "fltp", layout)
        frame.rate = rate
        frame.pts = 0
        frame.time_base = Fraction(1, rate)
        with path.open("wb") as file, av.open(file, "w", container) as output:
            if video:
                video_stream = output.add_stream("mpeg4", rate=10, width=32, height=32)
            audio_stream = output.add_stream(codec, rate=rate, layout=layout)
            if video:
                output.mux([*video_stream.encode(av.VideoFrame(32, 32)), *video_stream.encode()])
            output.mux([*audio_stream.encode(frame), *audio_stream.encode()])
        return path

    return write_file


@pytest.fixture
def command(tmp_path):
    """A function that runs `python -m MODULE ARGUMENTS` in the test's temporary directory.

    Further keyword arguments are environment variables. With `wait=False` it returns a Popen.
    """

    def run_module(*arguments, module="speechlab", wait=True, **environment):
        command_line = [sys.executable, "-m", module, *map(str, arguments)]
        options = {"cwd": tmp_path, "text": True, "env": os.environ | environment}
        if wait:
            return subprocess.run(command_line, capture_output=True, check=False, **options)
        return subprocess.Popen(
            command_line,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            # A pytest process that was started in the background ignores SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **options,
        )

    return run_module


@pytest.fixture(scope="session")
def wait_until():
    """A function that polls `condition` until it is true, and fails after `timeout_s`."""

    def poll_condition(condition, timeout_s=120):
        deadline = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return poll_condition


@pytest.fixture
def toy_studies(tmp_path):
    """The directory in which `command` runs, with the studies `toy` and `other`."""
    toy_study.write_study(tmp_path, 6, "toy")
    toy_study.write_study(tmp_path, 7, "other")
    return tmp_path
