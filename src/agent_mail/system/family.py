"""A program together with all that it starts, none of which outlives us, even if we are killed."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import IO

from agent_mail.system import process, streams

if sys.platform == "win32":
    from agent_mail.system.windows import JobObject

# The guard gives a program a second to end by itself.
_GUARD_SECONDS = 5

# It runs in a session of its own, with a pipe from us as its stderr. The first line on that pipe starts the program.
# A guard beside the program waits for the second line, or for the pipe's end if we die, and ends the process group.
# It also ends those that have left the group: the ids on that line, or with none all whose environment has the mark.
# It deletes the program's files first, so that they are gone before a successor can write them again.
_GUARDED = r"""
exec 3<&2 2>&1
mark=$1
delete=$2
shift 2
read -r _ <&3 || { eval "$delete"; exit 1; }
( (
  trap '' INT TERM HUP
  PATH=/usr/bin:/bin:$PATH
  read -r reach <&3
  eval "$delete"
  strays() { echo "${reach:-$(grep -lzxF "$mark" /proc/[0-9]*/environ | cut -d/ -f3)}"; }
  kill -s TERM 0 $(strays)
  for _ in 1 2 3 4 5 6 7 8 9 10; do kill -s 0 $$ && sleep 0.1; done
  kill -s KILL $(strays) 0
) >/dev/null 2>&1 & )
export "$mark"
exec "$@" 3<&-
"""


class Family:
    """The program runs from `start` on, so that its `pid` can be written down first. `output` has stderr too.

    On POSIX the `files` are deleted with it, even if we are killed.
    """

    def __init__(
        self, command: list[str], folder: str, variables: dict[str, str], stdin: IO[bytes], files: Sequence[str] = ()
    ) -> None:
        if sys.platform == "win32":
            self._child = subprocess.Popen(
                command,
                cwd=folder,
                env=variables,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                creationflags=JobObject.SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP,
            )
        else:
            delete = shlex.join(["rm", "-f", "--", *files]) if files else ""
            self._mark = f"AGENT_MAIL_FAMILY={os.urandom(12).hex()}"
            guards_end, self._guard = os.pipe()
            try:
                self._child = subprocess.Popen(
                    ["/bin/sh", "-c", _GUARDED, "agent-mail run", self._mark, delete, *command],
                    cwd=folder,
                    env=variables,
                    stdin=stdin,
                    stdout=subprocess.PIPE,
                    stderr=guards_end,
                    start_new_session=True,
                )
            except OSError:
                os.close(self._guard)
                raise
            finally:
                os.close(guards_end)
        assert self._child.stdout
        self.output = self._child.stdout
        self.pid = self._child.pid

    def _tell_guard(self, line: bytes) -> None:
        if sys.platform != "win32":
            try:
                os.write(self._guard, line)
            except BrokenPipeError:
                self._kill_group()  # The guard has been killed.

    def _kill_group(self) -> None:
        if sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)

    def start(self) -> None:
        if sys.platform == "win32":
            self._job = JobObject(self.pid, ends_with_us=True)
        self._tell_guard(b"start\n")

    def status(self, seconds: float = 0) -> int | None:
        """The program's exit status, if it ends within that time."""
        try:
            return self._child.wait(seconds)
        except subprocess.TimeoutExpired:
            return None

    def end(self, spares_detached: bool) -> int:
        """End what is left of it, or all but those that have made themselves daemons. Returns the program's status."""
        if sys.platform == "win32":
            self._job.close(kill=True)
        else:
            # To `kill`, 0 is the guard's own group, so it comes last.
            ids = [*process.without_daemons(self._mark), 0] if spares_detached else []
            self._tell_guard(" ".join(map(str, ids)).encode() + b"\n")
            if self.status(_GUARD_SECONDS) is None:
                self._kill_group()
            # The pipe loses its last reader when the guard has done its work.
            streams.reader_has_gone(self._guard, _GUARD_SECONDS)
            os.close(self._guard)
        return self._child.wait()
