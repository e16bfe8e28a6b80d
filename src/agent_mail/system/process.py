"""The lives of other processes."""

from __future__ import annotations

import os
import sys
import time

from agent_mail.system import doorbell, streams

if sys.platform == "win32":
    from agent_mail.system import windows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.system import macos


class _Stat:
    """What Linux tells of any user's process, in the terms of `macos.Process`."""

    def __init__(self, pid: int) -> None:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].decode().split()
        if not fields:
            raise ProcessLookupError(pid)
        self.is_zombie = fields[0] == "Z"
        self.parent = int(fields[1])
        self.session = int(fields[3])
        self.started = fields[19]  # In ticks since the boot.


def _look_up(pid: int) -> _Stat | macos.Process:
    if sys.platform == "darwin":
        from agent_mail.system import macos

        return macos.Process(pid)
    return _Stat(pid)


def _as_started(pid: int, part: str) -> list[str]:
    """Its `cmdline` or its `environ`. Only Linux tells."""
    with open(f"/proc/{pid}/{part}", "rb") as file:
        return os.fsdecode(file.read()).rstrip("\0").split("\0")


def is_alive(pid: int) -> bool:
    if sys.platform == "win32":
        return windows.is_alive(pid)
    try:
        os.kill(pid, 0)
        # A process that its parent has not collected yet still takes signals.
        return not _look_up(pid).is_zombie
    except ProcessLookupError:
        return False
    except OSError:
        return True


def inspect(pid: int) -> tuple[int, list[str]]:
    """A process's parent and its command line; (0, []) where they cannot be learnt."""
    try:
        if sys.platform == "win32":
            return windows.inspect(pid)
        if sys.platform == "darwin":
            from agent_mail.system import macos

            return macos.Process(pid).parent, macos.command_line(pid)
        return _Stat(pid).parent, _as_started(pid, "cmdline")
    except (OSError, ValueError):
        return 0, []


def ancestors() -> list[int]:
    """The nearest first."""
    found = [os.getppid()]
    while len(found) < 30 and (parent := inspect(found[-1])[0]) > 1:
        found.append(parent)
    return found


def _space() -> str:
    """Where process ids mean the same: one kernel, and on Linux one PID namespace."""
    try:
        return f"{doorbell.kernel()}.{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return doorbell.kernel()


def _started(pid: int) -> str:
    """When the process started, in the system's own terms, or "" if it will not tell."""
    try:
        if sys.platform == "win32":
            return windows.started(pid)
        return _look_up(pid).started
    except OSError:
        return ""


def name(pid: int) -> str:
    """A name to store. The start time keeps it from being taken for a later process with the same id."""
    return f"{_space()}/{pid}/{_started(pid)}"


def id_of(stored: str) -> str:
    """The process id in a `name`."""
    return stored.split("/")[1]


def lives(stored: str) -> bool | None:
    """Whether the process of that `name` is alive, or None if it cannot be seen from here."""
    space, _, rest = stored.partition("/")
    number, _, started_then = rest.partition("/")
    is_pid = number.isascii() and number.isdigit() and 0 < int(number) < 1 << 31
    if space != _space() or not is_pid:
        return None
    if not is_alive(int(number)):
        return False
    started_now = _started(int(number))
    if started_then and started_now:
        return started_then == started_now
    return True


def _listed() -> list[int]:
    if sys.platform != "linux":
        return []
    return [int(entry) for entry in os.listdir("/proc") if entry.isdigit()]


def working_in(folder: str) -> list[int]:
    """The processes whose working folder this is. Only Linux tells."""
    found = []
    for pid in _listed():
        try:
            if os.path.samefile(f"/proc/{pid}/cwd", folder):
                found.append(pid)
        except (OSError, ValueError):
            continue
    return found


def input_has_ended(pid: int) -> bool:
    """Whether nothing more can be written to its stdin. Only Linux tells, and not for a socket."""
    path = f"/proc/{pid}/fd/0"
    try:
        if not os.readlink(path).startswith("pipe:"):
            return os.path.isfile(path) or os.readlink(path) == os.devnull
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
    except OSError:
        return False
    try:
        return streams.reader_has_gone(descriptor)  # At a reading end, a hang-up means that the writers have gone.
    finally:
        os.close(descriptor)


def _living(variable: str = "") -> dict[int, _Stat]:
    """Every process, or those with `NAME=value` in their environment."""
    found = {}
    for pid in _listed():
        try:
            if not variable or variable in _as_started(pid, "environ"):
                found[pid] = _Stat(pid)
        except OSError:
            continue  # It has ended meanwhile, or is another user's.
    return {pid: each for pid, each in found.items() if not each.is_zombie}


def newest_start(stored: str) -> float | None:
    """When the process of that `process.name` started the newest of its running children, in seconds since 1970."""
    if sys.platform != "linux" or not lives(stored):
        return None
    parent = int(id_of(stored))
    ticks = [int(each.started) for each in _living().values() if each.parent == parent]
    if not ticks:
        return None
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    return booted + max(ticks) / os.sysconf("SC_CLK_TCK")


def _is_at_root(pid: int) -> bool:
    try:
        return os.readlink(f"/proc/{pid}/cwd") == "/"
    except OSError:
        return False


def without_daemons(variable: str) -> list[int]:
    """The processes that have `NAME=value` in their environment, less the daemons and all that those have started.

    A daemon has lost its parent, and has left the session in which it was started: it leads its own, or has forked
    once more and moved to the root folder. A harness gives each shell a session, so `sleep 9 &` has done neither.
    """
    marked = _living(variable)
    kept = []
    for pid in marked:
        eldest = pid
        while marked[eldest].parent in marked:
            eldest = marked[eldest].parent
        is_our_child = marked[eldest].parent == os.getpid()
        has_left = marked[eldest].session == eldest or _is_at_root(eldest)
        if is_our_child or not has_left:
            kept.append(pid)
    return kept
