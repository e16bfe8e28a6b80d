"""One turn: its process, its output, its time limit, and telling the mailbox that it lives and how it ended."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
import threading
import time
from typing import NamedTuple

from agent_mail import operations
from agent_mail.harness.adapters.adapter import failure_of_status
from agent_mail.mailbox import Mailbox
from agent_mail.model import times
from agent_mail.model.errors import MailError
from agent_mail.model.records import HookEvent
from agent_mail.model.runs import Outcome
from agent_mail.model.text import one_line
from agent_mail.runner.files import Files
from agent_mail.runner.program import Launch, Program
from agent_mail.system import clock, process, streams
from agent_mail.system.family import Family

_GLANCE_SECONDS = 0.1
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_RETRY_SECONDS = 2
# A longer line is logged, but not read.
_LONGEST_LINE = 16 << 20
# After the end, output may still come from a process that has detached itself.
_MOST_LATE_CHUNKS = 100


class Terms(NamedTuple):
    """What is the same for every turn of an agent."""

    event: HookEvent
    agent: str
    folder: str
    variables: dict[str, str]
    timeout: float
    pulse_seconds: float


class Turn:
    """After `start` it runs in a thread of its own, which has its own connection and prints nothing."""

    def __init__(self, terms: Terms, program: Program, files: Files, is_alone: bool) -> None:
        self._terms = terms
        self._program = program
        self._files = files
        self._stop = threading.Event()
        self._began = self._pulsed = time.monotonic()
        self._line = bytearray()
        self._has_output = False
        self.is_alone = is_alone
        self.outcome: Outcome = "failed"
        self.status: int | None = None
        self.seconds = 0.0
        self.carried: list[str] = []

    def start(self, launch: Launch) -> None:
        family, terms = None, self._terms
        try:
            # A file, since a pipe would block on a program that does not read it.
            with tempfile.TemporaryFile(dir=self._files.folder) as stdin:
                stdin.write(launch.stdin.encode("utf-8", "replace"))
                stdin.seek(0)
                variables = {**terms.variables, **launch.variables}
                family = Family(launch.command, terms.folder, variables, stdin, launch.files)
            self._files.note_process(process.name(family.pid))
        except OSError as error:
            self._program.reading.error = f"It could not be started: {error}"
        if family:
            family.start()
        self._thread = threading.Thread(target=self._run, args=(family,), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def is_over(self) -> bool:
        return not self._thread.is_alive()

    def join(self) -> None:
        self._thread.join()

    def _take_output(self, family: Family, seconds: float) -> bool:
        """False if there is none now, or will be no more."""
        descriptor = family.output.fileno()
        chunk = os.read(descriptor, 1 << 18) if streams.is_readable(descriptor, seconds) else b""
        if not chunk:
            return False
        self._files.add_to_log(chunk)
        self._has_output = True
        *whole, rest = chunk.split(b"\n")
        for piece in whole:
            self._program.read((self._line + piece).decode(errors="replace"))
            self._line.clear()
        if len(self._line) < _LONGEST_LINE:
            self._line += rest
        return True

    def _pulse(self, box: Mailbox) -> None:
        if time.monotonic() - self._pulsed < self._terms.pulse_seconds:
            return
        with contextlib.suppress(MailError), box:  # The next one is early enough.
            box.call(
                operations.RUN_PULSE, event=self._terms.event, agent=self._terms.agent, has_output=self._has_output
            )
        self._pulsed, self._has_output = time.monotonic(), False

    def _follow(self, family: Family, box: Mailbox) -> Outcome:
        while family.status() is None:
            if self._stop.is_set():
                return "stopped"
            if time.monotonic() - self._began > self._terms.timeout:
                return "timeout"
            if not self._take_output(family, _GLANCE_SECONDS):
                family.status(_GLANCE_SECONDS / 10)  # It may have closed its output.
            self._pulse(box)
        self.status = family.status()
        return "ok" if self.status == 0 else "failed"

    def _see_through(self, family: Family, box: Mailbox) -> None:
        try:
            self.outcome = self._follow(family, box)
        finally:
            family.end(spares_detached=self.outcome == "ok")
        with family.output:
            for _ in range(_MOST_LATE_CHUNKS):
                if not self._take_output(family, 0):
                    break
        self._program.read(self._line.decode(errors="replace"))

    @property
    def last_words(self) -> str:
        """What the turn's output gives as the cause of a failure, less its colours and other control characters."""
        reading = self._program.reading
        said = one_line(_COLOUR.sub("", reading.error or reading.last_words), 400)
        return "".join(filter(str.isprintable, said))

    def _report(self, box: Mailbox) -> None:
        """A mailbox that cannot be reached now must still hear of it, or the mail would be worked on twice."""
        reading = self._program.reading
        event = self._terms.event.copy()
        if self.outcome != "ok":
            event.update(failure_of_status(reading.http_status))
        while True:
            is_last_try = self._stop.is_set()
            with contextlib.suppress(MailError):
                self.carried = box.call(
                    operations.RUN_FINISH,
                    event=event,
                    agent=self._terms.agent,
                    outcome=self.outcome,
                    seconds=self.seconds,
                    tokens=reading.tokens,
                    cost=reading.cost,
                    was_alone=self.is_alone,
                    cause=None if self.outcome == "ok" else self.last_words,
                )
                return
            if is_last_try:
                return
            self._stop.wait(_RETRY_SECONDS)

    def _run(self, family: Family | None) -> None:
        self._files.add_to_log(f"\n=== A turn of {self._terms.agent} at {times.iso(clock.now(), 'seconds')}\n".encode())
        with Mailbox() as box:
            box.link.patience = _RETRY_SECONDS
            try:
                if family:
                    self._see_through(family, box)
                self._program.conclude(self.status)
            except OSError as error:
                self._program.reading.error = f"`run` could not write its files: {error}"
            finally:
                if self.outcome == "ok" and self._program.reading.error:
                    self.outcome = "failed"
                self.seconds = round(time.monotonic() - self._began, 3)
                self._report(box)
