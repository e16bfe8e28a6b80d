"""Running under the npm shim as if Node were not in between."""

from __future__ import annotations

import os
import sys

from agent_mail.system import signals

_REPLACED = "\ufffd".encode()
# For a program that replaces this one, and must end with the shim too.
variables: dict[str, str] = {}


def _as_started(pid: int, name: str) -> list[bytes]:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return file.read().split(b"\0")[:-1]


def _restore_bytes(pid: int, words: list[str]) -> list[str]:
    """Node turns bytes that are not UTF-8 into U+FFFD, which would alter a message or name another mailbox."""
    for entry in _as_started(pid, "environ"):
        name, _, value = map(os.fsdecode, entry.partition(b"="))
        if _REPLACED in os.fsencode(os.environ.get(name, "")):
            os.environ[name] = value
    if _REPLACED in os.fsencode("".join(words)):
        return [os.fsdecode(word) for word in _as_started(pid, "cmdline")[-len(words) :]]
    return words


def attach(pid: int, words: list[str]) -> list[str]:
    """End when the shim does, and return the arguments as it was given them."""
    variables["AGENT_MAIL_SHIM_PID"] = str(pid)
    # A killed shim forwards nothing. On Windows, Node's job object ends its children.
    if sys.platform != "win32":
        signals.end_when(lambda: os.getppid() != pid)
    try:
        return _restore_bytes(pid, words)
    except OSError:
        return words  # Only Linux keeps the originals.
