"""A copy of this program that no agent can edit, since hooks and rules run it outside any sandbox."""

from __future__ import annotations

import functools
import hashlib
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import agent_mail
from agent_mail.base.errors import MailError
from agent_mail.system import command_lines, worktree

_IS_BINARY = getattr(sys, "frozen", False)


def lies_under(path: str, folder: str) -> bool:
    """Whether the path is the folder or inside it, with links followed."""
    return (os.path.realpath(path) + os.sep).startswith(os.path.realpath(folder).rstrip(os.sep) + os.sep)


def in_project(here: str, paths: list[str]) -> bool:
    """Whether an agent in a worktree of this folder could change or replace one of them."""
    home = os.path.expanduser("~")
    roots = [root for root in worktree.siblings(here) if not lies_under(home, root)]  # Home is no project.
    places = [*paths, *map(os.path.dirname, paths)]  # A link's folder counts, and so does its target.
    return any(lies_under(place, root) for place in places for root in roots)


def _copies() -> Path:
    return Path.home() / ".local" / "share" / "agent-mail"


def _source() -> Path:
    """The binary's folder, the single file, or the package."""
    if _IS_BINARY:
        return Path(sys.executable).parent
    package = Path(agent_mail.__file__).parent
    return package.parent if package.parent.is_file() else package


def is_running() -> bool:
    """Whether this process is such a copy."""
    return lies_under(str(_source()), str(_copies()))


def _import_folders() -> list[str]:
    """A module that an agent puts in one of these is loaded by every command. An empty name is this folder."""
    setting = os.environ.get("PYTHONPATH")
    return [os.path.abspath(folder) for folder in setting.split(os.pathsep)] if setting else []


def is_needed(here: str, searched: list[str]) -> bool:
    """`searched` are the folders of the PATH in which an agent must not be able to put a program of our name."""
    installed = shutil.which("agent-mail") or sys.executable
    namesakes = [os.path.abspath(os.path.join(folder, "agent-mail")) for folder in searched]
    return is_running() or in_project(here, [str(_source()), sys.executable, installed, *namesakes, *_import_folders()])


def _python() -> str:
    """Not a virtual environment's, which would load what lies in that environment."""
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


@functools.cache
def _digest() -> str:
    """Names the copy, so that one which is in use is never written again."""
    source = _source()
    digest = hashlib.sha256(b"" if _IS_BINARY else os.fsencode(_python()))
    for path in [source, *sorted(source.rglob("*"))]:
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.read_bytes())
    return digest.hexdigest()[:8]


def _folder() -> Path:
    return _source().parent.parent if is_running() else _copies() / _digest()


def _start() -> list[str]:
    copied = _folder() / "lib" / _source().name
    if _IS_BINARY:
        return [str(copied / Path(sys.executable).name)]
    if _source().is_file():
        return [_python(), "-I", str(copied)]
    return command_lines.from_source(_python(), str(copied.parent))


def command() -> list[str]:
    """Runs the copy, once `make` has made it."""
    return _start() if sys.platform == "win32" else [str(_folder() / "agent-mail")]


def _write(folder: Path) -> None:
    source = _source()
    (folder / "lib").mkdir(parents=True)
    if source.is_file():
        shutil.copy(source, folder / "lib")
    else:
        shutil.copytree(source, folder / "lib" / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    # The commands that the copy prints must lead back to it, since no rule allows any other.
    spelled = shlex.quote(shlex.join(command()))
    launcher = folder / "agent-mail"
    script = f'#!/bin/sh\nexport AGENT_MAIL_COMMAND={spelled}\nexec {shlex.join(_start())} "$@"\n'
    launcher.write_bytes(os.fsencode(script))
    launcher.chmod(0o755)


def make() -> None:
    """Copy this installation, unless that has been done."""
    if in_project(os.getcwd(), _start()[:1]):
        message = f"Python itself ({_python()}) lies in this project, where an agent can change it."
        raise MailError("invalid_setting", f"{message} Install agent-mail with a Python from elsewhere.")
    if _folder().exists():
        return
    try:
        _copies().mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_copies()) as scratch:
            _write(Path(scratch, "copy"))
            Path(scratch, "copy").rename(_folder())
    except OSError as error:
        if not _folder().exists():  # Another process may have been quicker.
            raise MailError("invalid_setting", f"agent-mail cannot copy itself to {_folder()}: {error}") from None
