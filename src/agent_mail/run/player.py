"""One turn on this machine: its process, its output, its time limit, and telling the mailbox how it goes."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from agent_mail.base import environment, limits, names, times
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.base.text import one_line
from agent_mail.run import schedule, turns
from agent_mail.run.conversation import Conversation
from agent_mail.run.program import Launch, Program, Role
from agent_mail.run.records import Ending, Handout, Outcome, Progress, Terms
from agent_mail.run.screen import Screen
from agent_mail.system import commands, process, streams
from agent_mail.system.family import Family

Result = TypeVar("Result")

RETRY_SECONDS = 2
_GLANCE_SECONDS = 0.1
_LONGEST_PULSE = 60
# A changed figure is stored this soon, so that it outlasts a kill.
_FIGURE_SECONDS = 5
# After a good result a harness has this long to save its history, even if mail waits.
_GRACE_SECONDS = 3
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# A longer line is logged, but not read.
_LONGEST_LINE = 16 << 20
# After the end, output may still come from a process that has detached itself.
_MOST_LATE_CHUNKS = 100
_MOST_DENIALS = 20
_LATEST_TIME = 1 << 36


class Stage(NamedTuple):
    """What is the same for every turn of a `run`."""

    terms: Terms
    mailbox: str | None  # The path of a local one.
    timeout: float
    screen: Screen


def _printable(text: str, length: int) -> str:
    return "".join(filter(str.isprintable, one_line(_COLOUR.sub("", text), length)))


def _variables(stage: Stage, agent: str) -> dict[str, str]:
    """Ours, less the phone's token and what would make a turn seem to run inside whatever started `run`."""
    inherited = {name for shell in environment.HARNESSES.values() for name in (shell.variable, shell.marker)}
    inherited |= {"AGENT_MAIL_TURN_IN", "AGENT_MAIL_NTFY_TOKEN"}
    variables = {name: value for name, value in commands.environment().items() if name not in inherited}
    variables |= {"AGENT_MAIL_ID": agent, "AGENT_MAIL_TURN": names.seat(stage.terms["id"], agent)}
    if stage.mailbox:
        variables["AGENT_MAIL_DB"] = stage.mailbox
    return variables


class Player(threading.Thread):
    """It has its own thread and connection, so whatever is slow before, in or after a turn holds up no other agent."""

    def __init__(self, stage: Stage, role: Role, turn_id: str, previous: Player | None) -> None:
        super().__init__(daemon=True)
        self.turn_id = turn_id
        self._stage = stage
        self._role = role
        self._previous = previous
        self._program = Conversation(role, stage.mailbox) if role.harness else Program(role)
        self._why_stopped: str | None = None
        self._is_last = threading.Event()
        self._began = self._pulsed = self._result_at = time.monotonic()
        self._told: Progress = {}
        self._process: str | None = None
        self._cap: float | None = None
        self._line = bytearray()

    def stop(self, why: str) -> None:
        self._why_stopped = self._why_stopped or why

    def stop_for_good(self) -> None:
        """`run` ends, and waits for no mailbox."""
        self.stop("`run` was ended")
        self._is_last.set()

    def _insist(self, call: Callable[[], Result]) -> Result:
        """A mailbox that cannot be reached now must still hear of it, or the mail would be worked on twice."""
        trouble = None
        while True:
            is_last_try = self._is_last.is_set()
            try:
                self._box.require_file()
                return call()
            except MailError as error:
                if is_last_try:
                    raise
                if error.code != trouble:
                    self._stage.screen.say(self._role.agent, f"has a turn that waits. {error.message}", "yellow")
                trouble = error.code
            self._is_last.wait(RETRY_SECONDS)

    def _progress(self) -> Progress:
        return {**self._program.progress(), "process": self._process}

    def _pulse(self) -> None:
        progress = self._progress()
        self._pulsed = time.monotonic()
        self._box.require_file()
        self._cap = self._box.call(turns.run_pulse, terms=self._stage.terms, turn_id=self.turn_id, progress=progress)
        self._told = progress

    def _is_over_cap(self, progress: Progress) -> bool:
        return not self._program.ends_at_cap and self._cap is not None and (progress.get("cost") or 0) >= self._cap

    def _is_pulse_due(self) -> bool:
        progress, told, quiet_for = self._progress(), self._told, time.monotonic() - self._pulsed
        if progress == told:
            return quiet_for >= self._pulse_seconds
        is_new_conversation = progress.get("history") is not None and told.get("history") is None
        is_urgent = (
            progress["good_results"] != told["good_results"] or is_new_conversation or self._is_over_cap(progress)
        )
        return is_urgent or quiet_for >= min(_FIGURE_SECONDS, self._pulse_seconds)

    def _take_output(self, family: Family, seconds: float) -> bool:
        """False if there is none now, or will be no more."""
        descriptor, results = family.output.fileno(), self._program.reading.good_results
        chunk = os.read(descriptor, 1 << 18) if streams.is_readable(descriptor, seconds) else b""
        if not chunk:
            return False
        self._role.files.add_to_log(chunk)
        *whole, rest = chunk.split(b"\n")
        for piece in whole:
            self._program.read((self._line + piece).decode(errors="replace"))
            self._line.clear()
        if len(self._line) < _LONGEST_LINE:
            self._line += rest
        if self._program.reading.good_results > results:
            self._result_at = time.monotonic()
        return True

    def _reason_to_end(self) -> Outcome | None:
        now = time.monotonic()
        has_result = self._program.reading.good_results > 0
        if self._why_stopped == schedule.LINGERED and now - self._result_at < _GRACE_SECONDS:
            return None
        if self._why_stopped:
            return "stopped"
        if now - self._began > self._stage.timeout:
            return "timeout"
        if self._is_over_cap(self._told) and not (has_result and now - self._result_at < _GRACE_SECONDS):
            return "capped"
        return None

    def _follow(self, family: Family) -> Outcome | None:
        """Until the process ends by itself, or else with the reason to end it."""
        try_at = 0.0
        while family.status() is None:
            if outcome := self._reason_to_end():
                return outcome
            if not self._take_output(family, _GLANCE_SECONDS):
                family.status(_GLANCE_SECONDS / 10)  # It may have closed its output.
            if time.monotonic() >= try_at and self._is_pulse_due():
                try:
                    self._pulse()
                except MailError:
                    try_at = time.monotonic() + RETRY_SECONDS
        return None

    def _start(self, launch: Launch) -> Family:
        role = self._role
        # A file, since a pipe would block on a program that does not read it.
        with tempfile.TemporaryFile(dir=role.files.folder) as stdin:
            stdin.write(launch.stdin.encode("utf-8", "replace"))
            stdin.seek(0)
            variables = _variables(self._stage, role.agent) | launch.variables
            return Family(launch.command, role.folder, variables, stdin, launch.files)

    def _see_through(self, family: Family) -> tuple[Outcome | None, int | None]:
        """Returns why `run` ended it, or else its exit status."""
        outcome: Outcome | None = "stopped"
        try:
            self._process = process.name(family.pid)
            self._insist(self._pulse)  # A later `run` must find the process, even if this one is killed at once.
            family.start()
            outcome = self._follow(family)
        finally:
            status = family.end(spares_detached=outcome is None or self._program.reading.good_results > 0)
        with family.output:
            for _ in range(_MOST_LATE_CHUNKS):
                if not self._take_output(family, 0):
                    break
        self._program.read(self._line.decode(errors="replace"))
        return outcome, None if outcome else status

    def _ending(self, outcome: Outcome | None, status: int | None) -> Ending:
        reading = self._program.reading
        ending: Ending = {"status": status, "note": _printable(reading.error or reading.last_words, 400)}
        ending["denied"] = [_printable(each, 300) for each in dict.fromkeys(reading.denied)][:_MOST_DENIALS]
        if reading.good_results:
            return {**ending, "outcome": "ok", "note": self._program.loss()}
        if outcome == "stopped":
            return {**ending, "outcome": "stopped", "note": f"It was ended, since {self._why_stopped}."}
        if outcome == "capped":
            return {**ending, "outcome": "capped", "failure": "cap", "note": ""}
        if reading.error is None:
            return {**ending, "outcome": outcome or "failed", "failure": "no_result" if status == 0 else "error"}
        if reading.resets_at and 0 < reading.resets_at < _LATEST_TIME:
            ending["resets_at"] = int(reading.resets_at * times.SECOND)
        is_capped = reading.failure == "own_cap" or (reading.failure == "cap" and self._cap is not None)
        return {**ending, "outcome": "capped" if is_capped else outcome or "failed", "failure": reading.failure}

    def _play(self, handout: Handout) -> Ending:
        role, family = self._role, None
        try:
            role.files.make_folder()
            role.files.add_to_log(f"\n=== A turn of {role.agent} at {times.iso(times.now(), 'seconds')}\n".encode())
            family = self._start(self._program.launch(self._box, handout))
            outcome, status = self._see_through(family)
            self._program.conclude(status)
            return self._ending(outcome, status)
        except Exception as error:  # Whatever it is, the mailbox must hear that the turn is over.
            with contextlib.suppress(Exception):
                self._program.conclude(None)
            note = _printable(error.message if isinstance(error, MailError) else str(error), 400)
            return {"outcome": "failed", "failure": "error" if family else "not_started", "note": note}

    def _play_turn(self) -> None:
        box, terms, role, screen = self._box, self._stage.terms, self._role, self._stage.screen
        size, place = self._program.delivery_bytes, role.place(box)
        handout = self._insist(
            lambda: box.call(turns.run_take, terms=terms, turn_id=self.turn_id, size=size, place=place)
        )
        if handout is None:
            return
        if role.notices:
            handout["delivery"]["notices"] = role.notices
        screen.turn_begins(role.agent, handout["delivery"])
        self._began = time.monotonic()
        ending, seconds, progress = self._play(handout), time.monotonic() - self._began, self._progress()
        try:
            self._insist(
                lambda: box.call(turns.run_finish, terms=terms, turn_id=self.turn_id, progress=progress, ending=ending)
            )
        finally:
            screen.note_once(role.agent, self._program.reading.cost_gap)
            screen.turn_ended(role.agent, ending, progress, seconds, self._program.remarks())

    def run(self) -> None:
        if self._previous:
            self._previous.join()
            self._previous = None
        with contextlib.suppress(MailError), Connection(self._stage.mailbox) as self._box:
            self._box.link.patience = RETRY_SECONDS
            halted = limits.intervals(self._box.caller["intervals"])["halted"]
            self._pulse_seconds = min(halted / times.SECOND / 2, _LONGEST_PULSE)
            self._play_turn()
