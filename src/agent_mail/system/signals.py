"""Ending on a signal after clean-up code has run, under the npm shim too. The library never uses this."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable

# Longer than a clean-up waits for the mailbox's lock.
_REPEAT_SECONDS = 3.0
_REPLACED = "\ufffd".encode()
# For a program that replaces this one, and must end with the shim too.
shim_variables: dict[str, str] = {}


def unwind() -> None:
    """Let INT, TERM and HUP raise KeyboardInterrupt(number). One that is ignored (nohup) stays ignored.

    A quick repeat does nothing, or it would cut the clean-up short. A signal to a process group comes twice
    wherever a parent also forwards it, as the npm shim does.
    """
    raised_at = float("-inf")

    def interrupt(number: int, _frame: object) -> None:
        nonlocal raised_at
        if time.monotonic() - raised_at > _REPEAT_SECONDS:
            raised_at = time.monotonic()
            raise KeyboardInterrupt(number)

    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)


def die_by(stop: KeyboardInterrupt) -> int:
    """End as the signal would have ended us; where it cannot, return the conventional status."""
    number: int = stop.args[0] if stop.args else signal.SIGINT
    if sys.platform != "win32":
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
    return 128 + number


def end_when(gone: Callable[[], bool]) -> None:
    """Terminate this process, whatever it is blocked in, once `gone` says so."""
    import _thread

    def guard() -> None:
        while not gone():
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    _thread.start_new_thread(guard, ())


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


def attach_to_shim(pid: int, words: list[str]) -> list[str]:
    """End when the shim does, and return the arguments as it was given them."""
    shim_variables["AGENT_MAIL_SHIM_PID"] = str(pid)
    # A killed shim forwards nothing. On Windows, Node's job object ends its children.
    if sys.platform != "win32":
        end_when(lambda: os.getppid() != pid)
    try:
        return _restore_bytes(pid, words)
    except OSError:
        return words  # Only Linux keeps the originals.
