import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest
import tools
from browser import browser, page, server  # noqa: F401 - fixtures
from environments import built, install_npm
from servers import Sshd
from support import ROOT, WINDOWS, Box

from agent_mail import harness
from agent_mail.base import environment

BACKENDS = ("module", "zipapp", "binary", "npm", "remote")


def pytest_addoption(parser):
    parser.addoption("--backend", choices=BACKENDS, default="module", help="which build tests/behaviour runs")
    parser.addoption("--clients", help="the npm folder with the real harnesses; see scripts/real_clients.py")
    parser.addoption(
        "--slow", action="store_true", help="also run the fault runs, the largest mailboxes and every seed"
    )
    parser.addoption("--require", choices=("gate", "all"), help="fail a test that lacks a program of that check")


def pytest_configure():
    """Under `&` or nohup, every command would inherit an ignored signal. A handler is not inherited."""
    for name in ("SIGINT", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def _is_required(need, check):
    """Whether the check promises what a skipped test needs. The gate installs only some of the programs."""
    if check is None or need.startswith("POSIX"):
        return False
    is_left_to_a_release = need in tools.EVERYTHING and need not in tools.FOR_THE_GATE
    return check == "all" or not is_left_to_a_release


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.excinfo and call.excinfo.errisinstance(pytest.skip.Exception):
        verb, _, need = call.excinfo.value.msg.partition(" ")
        if verb == "needs" and _is_required(need, item.config.getoption("--require")):
            report.outcome, report.longrepr = "failed", f"This check must run the test, which needs {need}."
    return report


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("takes long, and is left to `scripts/check.py --all`")
    if item.get_closest_marker("local_only") and item.config.getoption("--backend") == "remote":
        pytest.skip("is about a local file")


def pytest_ignore_collect(collection_path, config):
    if collection_path.name == "clients" and not config.getoption("--clients"):
        return True
    return None  # False would overrule pytest's own reasons to ignore it.


def _without_harnesses(scratch):
    """The PATH's folders. One that holds a contributor's own harness gives way to links to all else in it."""
    programs = {program for name in environment.HARNESSES for program in harness.load(name).programs}
    for number, folder in enumerate(os.get_exec_path()):
        if not any(shutil.which(program, path=folder) for program in programs):
            yield folder
        elif not WINDOWS:
            (links := scratch / f"path-{number}").mkdir()
            for name in set(os.listdir(folder)) - programs:
                (links / name).symlink_to(os.path.join(folder, name))
            yield str(links)


def _launch(backend, folder):
    """The command and its environment, with `agent-mail` on the PATH as it is after an install."""
    env = {"PATH": os.pathsep.join([str(folder), *_without_harnesses(folder)])}
    if backend == "npm":
        env["PATH"] = os.pathsep.join([str(install_npm(folder) / ".bin"), env["PATH"]])
        return ["node", str(folder / "node_modules/@juanjofuchs/agent-mail/shim.js")], env
    if backend in ("module", "remote"):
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


@pytest.fixture(scope="session")
def sshd():
    started = Sshd()
    yield started
    started.close()


@pytest.fixture
def box(tmp_path, launch, request):
    scratch = Box(tmp_path.resolve(), *launch(request.config.getoption("--backend")))
    if request.config.getoption("--backend") == "remote":
        scratch.go_remote(request.getfixturevalue("sshd"))
    yield scratch
    scratch.close()


@pytest.fixture(params=["wal", "delete"])
def either(box, request):
    """The box, once in each journal mode."""
    yield box.create(request.param)
    assert box.value("PRAGMA journal_mode") == request.param
