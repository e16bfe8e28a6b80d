import os
import shlex
import subprocess
import sys

import pytest
from environments import built, install_npm
from support import ROOT, WINDOWS, Box

BACKENDS = ("module", "zipapp", "binary", "npm")


def pytest_addoption(parser):
    parser.addoption("--backend", choices=BACKENDS, default="module", help="which build tests/behaviour runs")
    parser.addoption("--clients", help="the npm folder with the real harnesses; see scripts/real_clients.py")


def pytest_ignore_collect(collection_path, config):
    return True if collection_path.name == "clients" and not config.getoption("--clients") else None


def _launch(backend, folder):
    """The command and its environment, with `agent-mail` on the PATH as it is after an install."""
    env = {"PATH": os.pathsep.join([str(folder), os.environ["PATH"]])}
    if backend == "npm":
        env["PATH"] = os.pathsep.join([str(install_npm(folder) / ".bin"), env["PATH"]])
        return ["node", str(folder / "node_modules/@juanjofuchs/agent-mail/shim.js")], env
    if backend == "module":
        program, env["PYTHONPATH"] = [sys.executable, "-m", "agent_mail"], str(ROOT / "src")
    else:
        program = built(backend, folder)
    if WINDOWS:
        (folder / "agent-mail.cmd").write_text(f"@{subprocess.list2cmdline(program)} %*\n")
    else:
        (folder / "agent-mail").write_text(f'#!/bin/sh\nexec {shlex.join(program)} "$@"\n')
        (folder / "agent-mail").chmod(0o755)
    return program, env


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    made = {}

    def get(backend):
        if backend not in made:
            made[backend] = _launch(backend, tmp_path_factory.mktemp(backend))
        return made[backend]

    return get


@pytest.fixture
def box(tmp_path, launch, request):
    scratch = Box(tmp_path.resolve(), *launch(request.config.getoption("--backend")))
    yield scratch
    scratch.close()


@pytest.fixture(params=["wal", "delete"])
def either(box, request):
    """The box, once in each journal mode."""
    yield box.create(request.param)
    assert box.value("PRAGMA journal_mode") == request.param
