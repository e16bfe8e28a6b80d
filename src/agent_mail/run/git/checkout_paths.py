"""Paths that lead from a worktree back to the person's checkout. A check that follows one passes on the wrong files."""

from __future__ import annotations

import json
import os
import re
import shutil
from pathlib import Path

from agent_mail.run.git.calls import Git, refusal
from agent_mail.system import commands

# An editable install either adds a folder to the path, or has a finder that its project's folder can stand in for.
_ASK_PYTHON = """
import importlib.metadata, json, os, sys, urllib.parse, urllib.request
folders = [os.path.realpath(each) for each in sys.path if each]
for package in importlib.metadata.distributions():
    source = json.loads(package.read_text("direct_url.json") or "{}")
    if source.get("dir_info", {}).get("editable"):
        project = os.path.realpath(urllib.request.url2pathname(urllib.parse.urlsplit(source["url"]).path))
        if not any(each.startswith(project + os.sep) and not each.startswith(sys.prefix) for each in folders):
            folders.append(project)
print(json.dumps(folders))
"""


def _named_in(command: str) -> list[Path]:
    """The absolute paths in a line of the shell."""
    words = ("".join(found) for found in re.findall(r"""'([^']*)'|"([^"]*)"|([^\s=;&|()'"]+)""", command))
    paths = (Path(os.path.expanduser(os.path.expandvars(word))) for word in words if "PWD" not in word)
    return [path for path in paths if path.is_absolute()]


def _tracked_folder(git: Git, path: str | Path) -> str | None:
    """Its name within the checkout. A virtual environment there is none."""
    folder = Path(os.path.realpath(path))
    if not (os.path.isdir(folder) and folder.is_relative_to(git.folder)):
        return None
    name = folder.relative_to(git.folder).as_posix()
    return name if name == "." or git.ask("rev-parse", "--quiet", "--verify", f"HEAD:{name}") else None


def refuse_folders(git: Git, check: str) -> None:
    """A file may be named, such as a script that agents are not to change."""
    for path in _named_in(check):
        if name := _tracked_folder(git, path):
            fix = f"It runs in a worktree, so give the path from there, such as {name} if you start in {git.folder}."
            raise refusal(f"--check names {path}, and would test your checkout instead of the agents' work. {fix}")


def python_imports(git: Git, check: str) -> list[str]:
    """The folders of the checkout from which the check's Python imports, as after `pip install -e .`."""
    places = [None, *(path.parent for path in _named_in(check))]
    pythons = {shutil.which(name, path=place) for place in places for name in ("python", "python3")}
    found: list[str] = []
    for python in sorted(filter(None, pythons)):
        answer = commands.output_of([python, "-c", _ASK_PYTHON], str(git.folder)) or "[]"
        found += filter(None, (_tracked_folder(git, each) for each in json.loads(answer.splitlines()[-1])))
    return list(dict.fromkeys(found))
