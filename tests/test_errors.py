import io
import sys

import pytest
import typer

from speechlab.errors import InputError, run_command


def test_run_command_escapes_characters_that_streams_cannot_encode(monkeypatch):
    streams = {name: io.TextIOWrapper(io.BytesIO(), "cp1252") for name in ("stdout", "stderr")}
    for name, stream in streams.items():
        monkeypatch.setattr(sys, name, stream)

    def print_and_raise():
        typer.echo("Łódź.wav")
        raise InputError("Łódź.wav: silent")

    with pytest.raises(SystemExit, match="2"):
        run_command(print_and_raise)
    for stream in streams.values():
        stream.seek(0)
        assert r"\u0141ód\u017a.wav" in stream.read()
