"""The README's two uses and the page, word for word, through each way of installing."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from browser import fetch, serve
from environments import artifact, make_venv, run
from support import ROOT, Box, needs, posix_only, rule

pytestmark = posix_only
BLOCKS = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"))
SHELL = ["/bin/sh", "-ec"]


def block_with(words):
    return next(block for block in BLOCKS if words in block)


def git_url(folder):
    """A repository of the files as they are now, committed or not."""
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "snapshot"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.fixture(params=["git", "wheel", "zipapp", "binary", "npm"])
def box(request, tmp_path, launch):
    if request.param in ("git", "wheel"):
        source = git_url(tmp_path / "repository") if request.param == "git" else artifact("*.whl")
        folder = make_venv(tmp_path / "venv", source) / "bin"
        program, path = [str(folder / "agent-mail")], f"{folder}{os.pathsep}{launch('module')[1]['PATH']}"
    else:
        program, env = launch(request.param)
        path = env["PATH"]
    installed = Box(tmp_path / "work", program, {"PATH": f"{tmp_path / 'work'}{os.pathsep}{path}"})
    yield installed
    installed.close()


def make_shop(box):
    """A repository with `make test`, and the stand-in as the only harness."""
    needs("git"), needs("make")
    stand_in = shlex.join([sys.executable, str(Path(__file__).with_name("readme_agent.py"))])
    (box.folder / "claude").write_text(f'#!/bin/sh\nexec {stand_in} "$@"\n')
    (box.folder / "claude").chmod(0o755)
    (box.home / ".gitconfig").write_text("[user]\nname = Pat\nemail = pat@example.com\n")
    (shop := box.folder / "shop").mkdir()
    (shop / "Makefile").write_text("test:\n\t! grep -r broken --include='*.txt' .\n")
    subprocess.run([*SHELL, "git init -q -b main; git add .; git commit -qm Start"], cwd=shop, env=box.env, check=True)
    return shop


@rule("distribution 1")
def test_an_install_runs_the_seven_commands_the_job_and_the_page(box):
    seven = block_with("agent-mail ack")
    plain = box.run(seven, program=SHELL)
    assert (len(seven.splitlines()), plain.returncode, plain.stderr) == (7, 0, b""), plain
    assert [box.status("web:api")[key] for key in ("unread", "unacked")] == [0, 0]

    shop = make_shop(box)
    job = box.run(block_with("--worktrees"), program=SHELL, cwd=shop)
    printed = job.stdout.decode()
    assert (job.returncode, "claim refused" in printed, "check passed" in printed) == (0, True, True), job
    assert not list(shop.glob("*.txt"))
    merged = box.run(re.findall("To merge it: (.*)", printed)[-1], program=SHELL, cwd=shop)
    assert [path.read_text() for path in shop.glob("*.txt")] == ["sound\n"] * 2, merged

    url = serve(box).url
    assert (b"Needs you" in fetch(url)[2], fetch(url + "page.js")[0]) == (True, 200)
