"""The lives of other processes."""

from __future__ import annotations

import os
import sys
import time

from agent_mail.system import doorbell, streams

if sys.platform == "win32":
    from agent_mail.system import windows

# Places in /proc/PID/stat, counted from the state.
_PARENT, _SESSION, _START = 1, 3, 19


def _stat_fields(pid: int) -> list[bytes]:
    with open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()


def _is_zombie(pid: int) -> bool:
    if sys.platform == "darwin":
        from agent_mail.system import macos

        return macos.Process(pid).is_zombie
    return _stat_fields(pid)[0] == b"Z"


def is_alive(pid: int) -> bool:
    if sys.platform == "win32":
        return windows.is_alive(pid)
    try:
        os.kill(pid, 0)
        # A process that its parent has not collected yet still takes signals.
        return not _is_zombie(pid)
    except ProcessLookupError:
        return False
    except OSError:
        return True


def _inspect_with_ps(pid: int) -> tuple[int, list[str]]:
    """For the other BSDs. `ps` joins the words with spaces, so a word that holds one comes back in pieces."""
    import subprocess

    listing = subprocess.run(["ps", "-o", "ppid=", "-o", "args=", "-p", str(pid)], capture_output=True, check=False)
    parent, *words = os.fsdecode(listing.stdout).split()
    return int(parent), words


def inspect(pid: int) -> tuple[int, list[str]]:
    """A process's parent and its command line; (0, []) where they cannot be learnt."""
    try:
        if sys.platform == "win32":
            return windows.inspect(pid)
        if sys.platform == "darwin":
            from agent_mail.system import macos

            return macos.Process(pid).parent, macos.command_line(pid)
        if sys.platform != "linux":
            return _inspect_with_ps(pid)
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            words = os.fsdecode(file.read()).rstrip("\0").split("\0")
        return int(_stat_fields(pid)[_PARENT]), words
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
        if sys.platform == "darwin":
            from agent_mail.system import macos

            return macos.Process(pid).started
        return _stat_fields(pid)[_START].decode()
    except (OSError, IndexError):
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


def _has_variable(pid: int, variable: str) -> bool:
    with open(f"/proc/{pid}/environ", "rb") as file:
        return variable.encode() in file.read().split(b"\0")


def _living(variable: str = "") -> dict[int, list[bytes]]:
    """The fields of each process, or of those with `NAME=value` in their environment."""
    found = {}
    for pid in _listed():
        try:
            if variable and not _has_variable(pid, variable):
                continue
            fields = _stat_fields(pid)
        except OSError:
            continue  # It has ended meanwhile, or is another user's.
        if len(fields) > _START and fields[0] != b"Z":
            found[pid] = fields
    return found


def newest_start(stored: str) -> float | None:
    """When the process of that `process.name` started the newest of its running children, in seconds since 1970."""
    if sys.platform != "linux" or not lives(stored):
        return None
    parent = id_of(stored).encode()
    ticks = [int(fields[_START]) for fields in _living().values() if fields[_PARENT] == parent]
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
        while int(marked[eldest][_PARENT]) in marked:
            eldest = int(marked[eldest][_PARENT])
        is_our_child = int(marked[eldest][_PARENT]) == os.getpid()
        has_left = int(marked[eldest][_SESSION]) == eldest or _is_at_root(eldest)
        if is_our_child or not has_left:
            kept.append(pid)
    return kept
