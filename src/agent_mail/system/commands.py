"""Starting other programs, this one included."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading

from agent_mail.system.command_lines import own_command

if sys.platform == "win32":
    from agent_mail.system.windows import JobObject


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
