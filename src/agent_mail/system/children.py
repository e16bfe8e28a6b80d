"""Starting other programs, this one included."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import sys

import agent_mail


def own_command() -> list[str]:
    """Runs this very installation from any folder, whatever the PATH."""
    if getattr(sys, "frozen", False):
        return [sys.executable]
    package = os.path.dirname(os.path.abspath(agent_mail.__file__))
    archive = os.path.dirname(package)
    if os.path.isfile(archive):
        return [sys.executable, archive]
    script = os.path.abspath(sys.argv[0])
    if os.path.basename(script) in ("agent-mail", "agent-mail.exe") and os.access(script, os.X_OK):
        return [script]
    # Not `-m`: that finds an uninstalled checkout only with PYTHONPATH, and prefers the working directory.
    start = f"import sys; sys.path.append({archive!r}); from agent_mail.cli import program; sys.exit(program())"
    return [sys.executable, "-I", "-c", start]


def shell_line(words: list[str]) -> str:
    if sys.platform == "win32":
        # Forward slashes suit both cmd and the Git Bash that some harnesses use.
        return subprocess.list2cmdline([word.replace("\\", "/") for word in words])
    return shlex.join(words)


def _environment() -> dict[str, str]:
    """Ours, less the library path that the standalone binary's loader set for itself."""
    environment = dict(os.environ)
    if getattr(sys, "frozen", False):
        environment["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
        environment.pop("LD_LIBRARY_PATH", None)
        if original := environment.pop("LD_LIBRARY_PATH_ORIG", None):
            environment["LD_LIBRARY_PATH"] = original
    return environment


def _start(command: list[str] | str, stdin: int) -> subprocess.Popen[bytes]:
    """In a session of its own and holding none of our pipes, so that nobody waits on it."""
    return subprocess.Popen(
        command,
        shell=isinstance(command, str),
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=_environment(),
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def detach(*arguments: str) -> subprocess.Popen[bytes]:
    """Start this program again, to outlive the caller."""
    return _start([*own_command(), *arguments], subprocess.DEVNULL)


def succeeds(command: list[str] | str, stdin: bytes, seconds: float) -> bool:
    """Run a command, through the shell if it is a string. Past the limit it is killed with its children."""
    try:
        child = _start(command, subprocess.PIPE)
    except OSError:
        return False
    try:
        child.communicate(stdin, timeout=seconds)
    except subprocess.TimeoutExpired:
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    return child.returncode == 0
