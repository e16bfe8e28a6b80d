"""Running the person's `--check` or `--prepare`."""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from agent_mail.run.git.calls import GLANCE_SECONDS, Stopped, environment, refusal
from agent_mail.system import streams
from agent_mail.system.family import Family

_KEPT_BYTES = 3000
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# After the end, output may still come from a process that could not be ended.
_MOST_LATE_CHUNKS = 100


class Verdict(NamedTuple):
    passed: bool
    output: str  # The end of it, and for a failure a last line that says how it ended.
    changed: Sequence[str] = ()  # The tracked files that it has changed.


def _take_output(family: Family, kept: bytearray, seconds: float) -> bool:
    descriptor = family.output.fileno()
    chunk = os.read(descriptor, 1 << 18) if streams.is_readable(descriptor, seconds) else b""
    kept += chunk
    del kept[:-_KEPT_BYTES]
    return bool(chunk)


def _follow(family: Family, kept: bytearray, seconds: float, stop: threading.Event) -> int | None:
    """The status, or None past the time limit."""
    deadline = time.monotonic() + seconds
    while family.status() is None and time.monotonic() < deadline:
        if stop.is_set():
            raise Stopped
        if not _take_output(family, kept, GLANCE_SECONDS):
            family.status(GLANCE_SECONDS / 10)  # It may have closed its output.
    return family.status()


def run_command(command: str, folder: str, seconds: float, stop: threading.Event) -> Verdict:
    """Run a line of the shell. All that it has started ends with it, also when `run` is killed."""
    variables = environment()
    words = ["/bin/sh", "-c", command]
    if sys.platform == "win32":  # Quoting for a list of words would break the line's own quotes.
        variables["RUN_COMMAND"] = command
        words = [variables.get("COMSPEC", "cmd.exe"), "/d", "/c", "%RUN_COMMAND%"]
    try:
        with open(os.devnull, "rb") as nothing:
            family = Family(words, folder, variables, nothing)
    except OSError as error:
        raise refusal(f"`{command}` cannot be started in {folder} ({error.strerror}).") from None
    kept = bytearray()
    with family.output:
        try:
            family.start()
            status = _follow(family, kept, seconds, stop)
        finally:
            family.end(spares_detached=False)
        for _ in range(_MOST_LATE_CHUNKS):
            if not _take_output(family, kept, 0):
                break
    output = _COLOUR.sub("", kept.decode(errors="replace")).strip()
    if status == 0:
        return Verdict(True, output)
    ending = f"did not end within {seconds:g} s" if status is None else f"ended with status {status}"
    return Verdict(False, f"{output}\n`{command}` {ending}.".lstrip())
