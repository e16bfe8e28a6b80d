"""The standard streams, unbuffered, so that a write that returned has really happened.

`select` is a shared library that most calls never use, so it is loaded where it is needed.
"""

from __future__ import annotations

import os
import stat
import sys
import time


def write(descriptor: int, data: bytes, patience: float | None = None) -> None:
    """With `patience`, a pipe of our own that takes nothing for that long gives a TimeoutError."""
    if sys.platform == "win32" and descriptor in (1, 2) and os.isatty(descriptor):
        # A console takes wide characters, whatever its code page.
        stream = sys.stdout if descriptor == 1 else sys.stderr
        stream.write(data.decode())
        stream.flush()
        return
    left = memoryview(data)
    if patience is not None and sys.platform != "win32":
        os.set_blocking(descriptor, False)
    while left:
        try:
            left = left[os.write(descriptor, left) :]
        except BlockingIOError:
            import select

            if not select.select([], [descriptor], [], patience)[1]:
                raise TimeoutError from None


def tell(text: str) -> bool:
    """Write to stderr. If that fails, the exit status is all that is left to tell with."""
    try:
        if sys.stderr is not None:
            write(2, text.encode("utf-8", "backslashreplace"))
    except OSError:
        return False
    return sys.stderr is not None


def is_readable(descriptor: int, seconds: float) -> bool:
    """Whether a read would return within that time."""
    if sys.platform == "win32":
        from agent_mail.system import windows

        return windows.is_readable(descriptor, seconds)
    import select

    return bool(select.select([descriptor], [], [], seconds)[0])


def reader_has_gone(descriptor: int, seconds: float = 0) -> bool:
    """True only where the system can tell: a pipe or a socket, and not on Windows."""
    if sys.platform == "win32":
        return False
    if stat.S_IFMT(os.fstat(descriptor).st_mode) not in (stat.S_IFIFO, stat.S_IFSOCK):
        return False
    import select

    poller = select.poll()
    poller.register(descriptor, select.POLLHUP)
    return bool(poller.poll(seconds * 1000))


def was_left_unread(descriptor: int, patience: float) -> bool:
    """Whether a pipe's reader has left with bytes still in it. One that is merely slow is trusted in the end."""
    if sys.platform != "linux" or not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
        return False
    import fcntl
    import termios

    started = time.monotonic()
    while (waited := time.monotonic() - started) < patience:
        gone = reader_has_gone(descriptor)
        unread_bytes = int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)
        if unread_bytes == 0:
            return False
        if gone:
            return True
        time.sleep(waited / 4 + 0.0001)
    return False


class Lines:
    """Lines from a descriptor, each bounded in size, with a time limit on the wait."""

    def __init__(self, descriptor: int, most_bytes: int) -> None:
        self.descriptor = descriptor
        self._most_bytes = most_bytes
        self._buffer = bytearray()
        self._searched = 0

    def next(self, seconds: float) -> bytes | None:
        """None after that long a silence. EOFError at the end, and OverflowError for a line past the limit."""
        while (end := self._buffer.find(b"\n", self._searched)) < 0:
            self._searched = len(self._buffer)
            if self._searched > self._most_bytes:
                raise OverflowError
            if not is_readable(self.descriptor, seconds):
                return None
            if not (chunk := os.read(self.descriptor, 1 << 18)):
                raise EOFError
            self._buffer += chunk
        line = bytes(self._buffer[:end])
        self._searched = 0
        del self._buffer[: end + 1]
        return line
