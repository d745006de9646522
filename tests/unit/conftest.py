"""Unit tests have no network, engine or ORT, and run commands in their own process."""

import socket
import sys
from dataclasses import dataclass

import pytest

from ortmatrix.cli.app import run_command
from ortmatrix.system.index import pip_settings
from support import Cli, Finished


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path_factory):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a unit test opened a connection"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("ORTMATRIX_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    yield
    pip_settings.cache_clear()


@dataclass
class InProcess(Cli):
    capture: object = None

    def __call__(self, *arguments, status=0):
        self.capture.readouterr()
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.chdir(self.folder)
            patch.setattr(sys, "argv", ["ortmatrix", *map(str, arguments)])
            for name, value in self.env.items():
                patch.setenv(name, value)
            run_command()
        done = Finished(ended.value.code or 0, *self.capture.readouterr())
        assert status is None or done.status == status, f"exit {done.status}\n{done.err}\n{done.out[-600:]}"
        return done


@pytest.fixture
def cli(tmp_path, capfd):
    return InProcess(tmp_path, capture=capfd)
