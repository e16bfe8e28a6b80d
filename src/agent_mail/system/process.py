"""Signals, and the lives of other processes."""

from __future__ import annotations

import os
import signal
import sys
import time

from agent_mail.errors import Signalled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def unwind_on_signals() -> None:
    """Let TERM and HUP run clean-up code as INT does. One that is ignored (nohup) stays ignored."""

    def unwind(number: int, _frame: object) -> None:
        raise Signalled(number)

    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, unwind)


def die_by(number: int) -> int:
    """End as the signal would have ended us; where it cannot, return the conventional status."""
    if sys.platform != "win32":
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
    return 128 + number


def _stat_fields(pid: int) -> list[bytes]:
    with open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()


def is_alive(pid: int) -> bool:
    if sys.platform == "win32":
        import _winapi

        try:
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
        except OSError as error:
            return isinstance(error, PermissionError)
        try:
            return _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_TIMEOUT
        finally:
            _winapi.CloseHandle(handle)
    try:
        os.kill(pid, 0)
        # A process that its parent has not collected yet still takes signals.
        return _stat_fields(pid)[0] != b"Z"
    except ProcessLookupError:
        return False
    except OSError:
        return True


def inspect(pid: int) -> tuple[int, list[str]]:
    """A process's parent and its command line; (0, []) where they cannot be learnt."""
    try:
        if sys.platform != "linux":
            import subprocess

            listing = subprocess.run(["ps", "-o", "ppid=,args=", "-p", str(pid)], capture_output=True, check=False)
            parent, *words = os.fsdecode(listing.stdout).split()
            return int(parent), words
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            return int(_stat_fields(pid)[1]), os.fsdecode(file.read()).rstrip("\0").split("\0")
    except (OSError, ValueError):
        return 0, []


def end_when(gone: Callable[[], bool]) -> None:
    """Terminate this process, whatever it is blocked in, once `gone` says so."""
    import _thread

    def guard() -> None:
        while not gone():
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    _thread.start_new_thread(guard, ())
