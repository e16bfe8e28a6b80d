"""Named pipes, and sleeping on one. Without them a watch polls and its death cannot be proved."""

from __future__ import annotations

import errno
import os
import select
import stat
import sys
import time


def kernel() -> str:
    """Names the running kernel. A FIFO on a shared folder says nothing about another kernel's processes."""
    try:
        with open("/proc/sys/kernel/random/boot_id", "rb") as file:
            return file.read(8).hex()
    except OSError:
        return os.fsencode(os.uname().nodename)[:32].hex() if hasattr(os, "uname") else "0"


def create(path: str) -> int | None:
    """Make a FIFO and hold it open; None where that cannot be done."""
    if sys.platform == "win32" or not hasattr(os, "mkfifo"):
        return None
    try:
        os.mkfifo(path, 0o600)
    except OSError:
        return None
    try:
        # Opened for writing too, or every writer that leaves would read as an end of file.
        return os.open(path, os.O_RDWR | os.O_NONBLOCK)
    except OSError:
        os.unlink(path)  # Left with no holder, it would prove a living watch dead.
        return None


def is_held(path: str, ring: bool = False) -> bool | None:
    """Whether a process holds the FIFO, or None if that cannot be told. `ring` also wakes it."""
    if sys.platform == "win32":
        return None
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError as error:
        return False if error.errno == errno.ENXIO else None
    try:
        if not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
            return None
        if ring:
            os.write(descriptor, b"!")
    except OSError:
        pass  # A full pipe has been rung already.
    finally:
        os.close(descriptor)
    return True


def is_readable(descriptor: int, seconds: float) -> bool:
    """Whether a read would return within that time. Windows cannot tell, and says yes."""
    return sys.platform == "win32" or bool(select.select([descriptor], [], [], seconds)[0])


def sleep(descriptor: int | None, seconds: float, stdout_matters: bool) -> bool:
    """Sleep until rung or timed out. False if stdout matters and its reader has gone."""
    if sys.platform == "win32" or not hasattr(select, "poll"):
        time.sleep(seconds)
        return True
    poller = select.poll()
    if descriptor is not None:
        poller.register(descriptor, select.POLLIN)
    if stdout_matters and stat.S_IFMT(os.fstat(1).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK):
        poller.register(1, select.POLLHUP)
    for ready, events in poller.poll(seconds * 1000):
        if ready != descriptor:
            return False
        if events & select.POLLIN:
            os.read(ready, 65536)
        else:
            time.sleep(seconds)  # A system that cannot poll a FIFO must not spin.
    return True
