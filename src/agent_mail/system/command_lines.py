"""Command lines, and the one that runs this program. A hook may need them, so they load nothing slow."""

from __future__ import annotations

import os
import re
import shlex
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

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
