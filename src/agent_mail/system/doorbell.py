"""Waking a watch, and proving one dead, by a file that its process holds: a FIFO, or on Windows a locked file.

Each watch holds a FIFO in a folder beside the mailbox. A byte wakes it, and a FIFO with no holder
proves its death across PID namespaces. A missing FIFO proves nothing, and nothing here may fail a
command: watches also poll.
"""

from __future__ import annotations

import errno
import functools
import os
import stat
import sys
import time

if sys.platform == "win32":
    from agent_mail.system import windows

# By then the heartbeat tells the same story as the dead watch's file.
_KEEP_SECONDS = 300


@functools.cache
def kernel() -> str:
    """Names the running kernel. A FIFO on a shared folder says nothing about another kernel's processes."""
    try:
        if sys.platform == "darwin":
            from agent_mail.system import macos

            return macos.machine()
        if sys.platform == "linux":
            with open("/proc/sys/kernel/random/boot_id", "rb", buffering=0) as file:
                return file.read(8).hex()
    except OSError:
        pass
    if sys.platform == "win32":
        host = os.environ.get("COMPUTERNAME", "0")
    else:
        host = os.uname().nodename
    return os.fsencode(host)[:32].hex()


def _hold(path: str) -> int:
    """Make the file and hold it."""
    if sys.platform == "win32":
        return windows.hold(path)
    os.mkfifo(path, 0o600)
    try:
        # Opened for writing too, or every writer that leaves would read as an end of file.
        return os.open(path, os.O_RDWR | os.O_NONBLOCK)
    except OSError:
        os.unlink(path)  # Left with no holder, it would prove a living watch dead.
        raise


def is_held(path: str, ring: bool = False) -> bool | None:
    """Whether a process holds the file, or None if that cannot be told. `ring` also wakes it."""
    if sys.platform == "win32":
        return windows.is_held(path)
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


def sleep(descriptor: int | None, seconds: float, listener: int | None, source: int | None = None) -> bool:
    """Sleep until rung (True) or timed out. It also ends when `listener` loses its reader, or `source` has input."""
    if sys.platform == "win32":
        time.sleep(seconds)
        return False
    import select

    poller = select.poll()
    if descriptor is not None:
        poller.register(descriptor, select.POLLIN)
    if source is not None:
        poller.register(source, select.POLLIN)
    if listener is not None and stat.S_IFMT(os.fstat(listener).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK):
        poller.register(listener, select.POLLHUP)
    for ready, events in poller.poll(seconds * 1000):
        if ready == descriptor and events & select.POLLIN:
            os.read(ready, 65536)
            return True
        if ready == descriptor:
            time.sleep(seconds)  # A system that cannot poll a FIFO must not spin.
    return False


def _remove_if_older(path: str, seconds: float) -> None:
    try:
        if time.time() - os.lstat(path).st_mtime > seconds:
            os.unlink(path)
    except OSError:
        pass


class Doorbells:
    def __init__(self, mailbox: str) -> None:
        self.mailbox = mailbox
        self.folder = mailbox + "-wake"
        self.suffix = "." + kernel()

    def stem(self, agent: str, watch: str = "") -> str:
        # Cut to fit a file name. Two identities that share a stem only wake each other in vain.
        return os.path.join(self.folder, f"{agent[:100].replace(':', '_')}.{watch}")

    def is_dead(self, agent: str, watch: str) -> bool | None:
        """None when there is no proof either way."""
        stem = self.stem(agent, watch)
        held = is_held(stem + self.suffix)
        if held is not None:
            return not held
        return True if os.path.exists(stem + ".ended") else None

    def ring(self, agents: list[str], keep_seconds: float = _KEEP_SECONDS) -> None:
        """Wake the watches of these agents, or all for `*`, and clear away long-dead ones."""
        stems = ("",) if "*" in agents else tuple(self.stem(agent) for agent in agents)
        try:
            paths = [os.path.join(self.folder, name) for name in os.listdir(self.folder)]
        except OSError:
            return
        for path in paths:
            if not path.startswith(stems):
                continue
            has_rung = path.endswith(self.suffix) and is_held(path, ring=True)
            if not has_rung:
                _remove_if_older(path, keep_seconds)

    def share(self, path: str) -> None:
        """Whoever may write the mailbox may ring and test its bells, as with SQLite's own side files."""
        if sys.platform == "win32":
            return
        try:
            mailbox = os.stat(self.mailbox)
            mode = mailbox.st_mode & 0o666
            if path == self.folder:
                mode |= (mode & 0o444) >> 2  # Whoever may read a folder must also be able to enter it.
            os.chmod(path, mode)
            owner = mailbox.st_uid if os.geteuid() == 0 else -1  # Only root may give a file away.
            os.chown(path, owner, mailbox.st_gid)
        except OSError:
            pass


class Doorbell:
    """One watch's own bell."""

    def __init__(self, bells: Doorbells, agent: str, watch: str) -> None:
        self._stem = bells.stem(agent, watch)
        self._path = self._stem + bells.suffix
        self._further_paths: list[str] = []
        self.descriptor: int | None = None
        bells.ring([agent])  # Clears away this identity's dead predecessors.
        try:
            os.makedirs(bells.folder, 0o700, exist_ok=True)
            bells.share(bells.folder)
            self.descriptor = _hold(self._path)
            bells.share(self._path)
        except OSError:
            pass
        self.rings = self.descriptor is not None and sys.platform != "win32"

    def add_name(self, bells: Doorbells, agent: str, watch: str) -> None:
        """Let it be the bell of another watch of this process too."""
        path = bells.stem(agent, watch) + bells.suffix
        try:
            os.link(self._path, path)
            self._further_paths.append(path)
        except OSError:
            self.rings = False

    def is_lost(self) -> bool:
        return self.descriptor is not None and not os.path.exists(self._path)

    def touch(self) -> None:
        try:
            os.utime(self._path)
        except OSError:
            pass

    def close(self, released: bool) -> None:
        """Unless the watch released its row, leave the proof that it is gone."""
        try:
            if self.descriptor is not None:
                os.close(self.descriptor)
                if released:
                    for path in (self._path, *self._further_paths):
                        os.unlink(path)
            elif not released:
                os.close(os.open(self._stem + ".ended", os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError:
            pass
