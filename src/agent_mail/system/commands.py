"""Command lines, and starting other programs, this one included."""

from __future__ import annotations

import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from typing import Literal

if sys.platform == "win32":
    from agent_mail.system.windows import JobObject

Syntax = Literal["posix", "powershell"]


def own_command() -> list[str]:
    """Runs this very installation from any folder, whatever the PATH."""
    if getattr(sys, "frozen", False):
        return [sys.executable]
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    archive = os.path.dirname(package)
    if os.path.isfile(archive):
        return [sys.executable, archive]
    script = os.path.abspath(sys.argv[0])
    if sys.platform == "win32":
        script = script.removesuffix(".exe") + ".exe"  # pip's launcher strips it.
    if os.path.basename(script) in ("agent-mail", "agent-mail.exe") and os.access(script, os.X_OK):
        return [script]
    return from_source(sys.executable, archive)


def from_source(python: str, folder: str) -> list[str]:
    """Runs the package in that folder. `-m` would need PYTHONPATH for it, and prefer the working directory."""
    folder = folder.replace(os.sep, "/")
    start = f"import sys; sys.path.insert(0, {folder!r}); from agent_mail.cli import program; sys.exit(program())"
    return [python, "-I", "-c", start]


def _quoted_for_powershell(word: str) -> str:
    """A quote is escaped by doubling it, and PowerShell takes the curly quotes for straight ones."""
    escaped = re.sub("(['\u2018-\u201b])", r"\1\1", word)
    return f"'{escaped}'"


def shell_line(words: list[str], shell: Syntax = "posix") -> str:
    """The words as one line of that shell. `posix` is Git Bash on Windows."""
    if sys.platform == "win32":
        words = [word.replace("\\", "/") if os.path.isabs(word) else word for word in words]
    if shell == "powershell":
        return " ".join(["&", *map(_quoted_for_powershell, words)])
    return shlex.join(words)


def split(line: str) -> list[str]:
    """A command line that a user wrote. On Windows a backslash is part of a path."""
    if sys.platform == "win32" and "'" not in line:
        line = line.replace("\\", "\\\\")
    return shlex.split(line)


def environment(changes: dict[str, str] | None = None) -> dict[str, str]:
    """Ours, less the library path that the standalone binary's loader set for itself."""
    variables = {**os.environ, **(changes or {})}
    if getattr(sys, "frozen", False):
        variables["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
        variables.pop("LD_LIBRARY_PATH", None)
        if original := variables.pop("LD_LIBRARY_PATH_ORIG", None):
            variables["LD_LIBRARY_PATH"] = original
    return variables


def output_of(words: list[str], folder: str | None = None, seconds: float | None = None) -> str | None:
    """What a program prints, or None if it fails or is missing. It may raise `subprocess.TimeoutExpired`."""
    try:
        printed = subprocess.check_output(
            words,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment(),
            start_new_session=True,  # With no terminal of ours, it has nowhere to prompt.
            timeout=seconds,
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(printed).removesuffix("\n")


def _start(
    command: list[str] | str, stdin: int, changes: dict[str, str] | None = None, flags: int = 0
) -> subprocess.Popen[bytes]:
    """In a session of its own and holding none of our pipes, so that nobody waits on it."""
    return subprocess.Popen(
        command,
        shell=isinstance(command, str),
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=environment(changes),
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0) | flags,
    )


def collect_later(child: subprocess.Popen[bytes]) -> None:
    """Let a child run on. A thread collects it, for callers that live long."""
    threading.Thread(target=child.wait, daemon=True).start()


def detach(arguments: list[str], changes: dict[str, str]) -> None:
    """Start this program again, to outlive the caller."""
    collect_later(_start([*own_command(), *arguments], subprocess.DEVNULL, changes))


def failure_of(command: list[str] | str, stdin: bytes, seconds: float) -> str | None:
    """Run a command, through the shell if it is a string. Past the limit it is killed with its children."""
    try:
        if sys.platform == "win32":
            child = _start(command, subprocess.PIPE, flags=JobObject.SUSPENDED)
            job = JobObject(child.pid)
        else:
            child = _start(command, subprocess.PIPE)
    except OSError as error:
        return f"could not be started ({error.strerror})"
    hung = False
    try:
        child.communicate(stdin, timeout=seconds)
    except subprocess.TimeoutExpired:
        hung = True
    if sys.platform == "win32":
        job.close(kill=hung)
    elif hung:
        os.killpg(child.pid, signal.SIGKILL)
    status = child.wait()
    if hung:
        return f"did not end within {seconds:g} s"
    if status == 127:  # The shell's own status for that.
        return "was not found"
    return f"ended with status {status}" if status else None
