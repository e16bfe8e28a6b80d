"""Running the person's `--check` or `--prepare`."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from agent_mail.base.text import PROGRAM_OUTPUT
from agent_mail.run import printed
from agent_mail.run.git.calls import Stopped, environment, refusal
from agent_mail.system.family import Family

_KEPT_BYTES = 3000


class Ran(NamedTuple):
    passed: bool
    output: str  # The end of it, and for a failure a last line that says how it ended.
    changed: Sequence[str] = ()  # The tracked files that it has changed.


def run_command(command: str, folder: str, seconds: float, stop: threading.Event, imports: Sequence[str] = ()) -> Ran:
    """Run a line of the shell. All that it has started ends with it, also when `run` is killed.

    Python looks in the folders `imports` before any other.
    """
    variables = environment()
    if imports:
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [*imports, variables.get("PYTHONPATH")]))
    words = ["/bin/sh", "-c", command]
    if sys.platform == "win32":  # Quoting for a list of words would break the line's own quotes.
        variables["RUN_COMMAND"] = command
        words = [variables.get("COMSPEC", "cmd.exe"), "/d", "/c", "%RUN_COMMAND%"]
    try:
        with open(os.devnull, "rb") as nothing:
            family = Family(words, folder, variables, nothing)
    except OSError as error:
        raise refusal(f"`{command}` cannot be started in {folder} ({error.strerror}).") from None
    kept, deadline = b"", time.monotonic() + seconds
    try:
        family.start()
        while (status := family.status()) is None and time.monotonic() < deadline:
            if stop.is_set():
                raise Stopped
            kept = kept[-_KEPT_BYTES:] + printed.next_chunk(family)
    finally:
        family.end(spares_detached=False)
        kept += printed.rest(family)
    said = printed.without_colour(kept[-_KEPT_BYTES:].decode(errors="replace")).strip()
    if status == 0:
        return Ran(True, said)
    ending = f"did not end within {seconds:g} s" if status is None else f"ended with status {status}"
    return Ran(False, f"{PROGRAM_OUTPUT}\n{said}\n`{command}` {ending}." if said else f"`{command}` {ending}.")
