"""What a turn or a check prints: reading it, logging it, and making it fit to be stored."""

from __future__ import annotations

import contextlib
import os
import re

from agent_mail.system import streams
from agent_mail.system.family import Family

_GLANCE_SECONDS = 0.1
# After the end, output may still come from a process that has detached itself.
_MOST_LATE_CHUNKS = 100
# With the one before it, a log takes twice this at most.
_LOG_BYTES = 4 << 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_REFUSED = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")


def _read(family: Family, seconds: float) -> bytes:
    descriptor = family.output.fileno()
    return os.read(descriptor, 1 << 16) if streams.is_readable(descriptor, seconds) else b""


def next_chunk(family: Family) -> bytes:
    """It waits only for a moment, so that the caller can look at the time."""
    chunk = _read(family, _GLANCE_SECONDS)
    if not chunk:
        family.status(_GLANCE_SECONDS / 10)  # It may have closed its output.
    return chunk


def rest(family: Family) -> bytes:
    """Of one that has ended."""
    chunks: list[bytes] = []
    with family.output:
        while len(chunks) < _MOST_LATE_CHUNKS and (chunk := _read(family, 0)):
            chunks.append(chunk)
    return b"".join(chunks)


def add_to_log(log: str, chunk: bytes) -> None:
    """A log that cannot be written must not fail the turn."""
    with contextlib.suppress(OSError):
        with open(log, "ab") as file:
            file.write(chunk)
            is_full = file.tell() > _LOG_BYTES
        if is_full:
            os.replace(log, f"{log}.1")


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def storable(text: str) -> str:
    """As a body that the mailbox takes. A call that it refuses would be repeated for ever."""
    return _REFUSED.sub("?", text)
