"""What another process has started. Only Linux tells."""

from __future__ import annotations

import os
import sys
import time

from agent_mail.system import process

# Places in /proc/PID/stat, counted from the state.
_PARENT, _SESSION, _START = 1, 3, 19


def _living() -> dict[int, list[bytes]]:
    found = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            fields = process.stat_fields(pid)
        except OSError:
            continue  # It has ended meanwhile.
        if len(fields) > _START and fields[0] != b"Z":
            found[pid] = fields
    return found


def newest_start(stored: str) -> float | None:
    """When the process of that `process.name` started the newest of its running children, in seconds since 1970."""
    if sys.platform != "linux" or not process.lives(stored):
        return None
    parent = process.id_of(stored).encode()
    ticks = [int(fields[_START]) for fields in _living().values() if fields[_PARENT] == parent]
    if not ticks:
        return None
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    return booted + max(ticks) / os.sysconf("SC_CLK_TCK")


def _marked(variable: str) -> dict[int, list[bytes]]:
    found = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            with open(f"/proc/{pid}/environ", "rb") as file:
                if variable.encode() in file.read().split(b"\0"):
                    found[pid] = process.stat_fields(pid)
        except OSError:
            continue  # It has ended, or is another user's.
    return found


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
    marked = _marked(variable) if sys.platform == "linux" else {}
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
