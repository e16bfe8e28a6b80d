"""One turn on this machine: its process, its output, its time limit, and telling the mailbox how it goes."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
import time

from agent_mail.base import environment, limits, names, times
from agent_mail.base.errors import MailError
from agent_mail.base.records import Notice
from agent_mail.base.text import one_line
from agent_mail.run import briefing, git, schedule, turns
from agent_mail.run.conversation import Conversation
from agent_mail.run.errand import RETRY_SECONDS, Errand, Stage
from agent_mail.run.program import Launch, Program, Role
from agent_mail.run.records import Ending, Handout, Order, Outcome, Progress
from agent_mail.run.words import storable, what_began_it
from agent_mail.run.workshop import Workshop
from agent_mail.system import commands, process, streams
from agent_mail.system.family import Family

_GLANCE_SECONDS = 0.1
_LONGEST_PULSE = 60
# A changed figure or a new step is stored this soon, and no sooner.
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


def _printable(text: str, length: int) -> str:
    return "".join(filter(str.isprintable, one_line(_COLOUR.sub("", text), length)))


def _variables(stage: Stage, agent: str) -> dict[str, str]:
    """Ours, less the phone's token and what would make a turn seem to run inside whatever started `run`."""
    inherited = {name for shell in environment.HARNESSES.values() for name in (shell.variable, shell.marker)}
    inherited |= {"AGENT_MAIL_TURN_IN", "AGENT_MAIL_NTFY_TOKEN"}
    ours = git.environment() if stage.workshop else commands.environment()
    variables = {name: value for name, value in ours.items() if name not in inherited}
    variables |= {"AGENT_MAIL_ID": agent, "AGENT_MAIL_TURN": names.seat(stage.terms["id"], agent)}
    if stage.mailbox:
        variables["AGENT_MAIL_DB"] = stage.mailbox
    return variables


class Player(Errand):
    def __init__(self, stage: Stage, role: Role, order: Order, previous: Errand | None) -> None:
        super().__init__(stage, role, order["id"], previous)
        self._order = order
        self._base_failure = ""
        self._began = self._pulsed = self._result_at = time.monotonic()
        self._told: Progress = {}
        self._told_steps: list[str] = []
        self._process: str | None = None
        self._cap: float | None = None
        self._line = bytearray()

    def _progress(self) -> Progress:
        return {**self._program.progress(), "process": self._process}

    def _pulse(self) -> None:
        progress, steps = self._progress(), list(self._program.reading.steps)
        lines = [_printable(step, 200) for step in steps]
        self._pulsed = time.monotonic()
        self._box.require_file()
        self._cap = self._box.call(
            turns.run_pulse, terms=self._stage.terms, turn_id=self.key, progress=progress, steps=lines
        )
        self._told, self._told_steps = progress, steps

    def _is_over_cap(self, progress: Progress) -> bool:
        return not self._program.ends_at_cap and self._cap is not None and (progress.get("cost") or 0) >= self._cap

    def _is_pulse_due(self) -> bool:
        progress, told, quiet_for = self._progress(), self._told, time.monotonic() - self._pulsed
        if progress == told and list(self._program.reading.steps) == self._told_steps:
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

    def _launch(self, handout: Handout) -> Launch:
        """It is made as from inside the turn, so that the brief holds nothing of other jobs."""
        self._box.caller["conversations"] = [names.seat(self._stage.terms["id"], self._role.agent)]
        try:
            return self._program.launch(self._box, handout)
        finally:
            self._box.caller["conversations"] = []

    def _play(self, handout: Handout) -> Ending:
        role, family = self._role, None
        try:
            role.files.make_folder()
            role.files.add_to_log(f"\n=== A turn of {role.agent} at {times.iso(times.now(), 'seconds')}\n".encode())
            family = self._start(self._launch(handout))
            outcome, status = self._see_through(family)
            self._program.conclude(status)
            return self._ending(outcome, status)
        except Exception as error:  # Whatever it is, the mailbox must hear that the turn is over.
            with contextlib.suppress(Exception):
                self._program.conclude(None)
            note = _printable(error.message if isinstance(error, MailError) else str(error), 400)
            return {"outcome": "failed", "failure": "error" if family else "not_started", "note": note}

    def _ready_worktree(self, workshop: Workshop) -> list[Notice] | None:
        """Returns what the agent must know of it, or None if there will be no turn."""
        try:
            place, failure = workshop.begin(self._box, self._order, self._stopped)
        except git.Stopped:
            trouble = ""
        except Exception as error:  # Whatever it is, the mailbox must hear of it.
            trouble = storable(error.message if isinstance(error, MailError) else repr(error))
        else:
            self._role = self._role._replace(folder=place.folder)
            self._base_failure = failure
            return briefing.of_place(place)
        self._insist(lambda: self._box.call(turns.run_drop, terms=self._stage.terms, turn_id=self.key, trouble=trouble))
        return None

    def _briefing(self, handout: Handout) -> list[Notice]:
        """With each task, and in each new conversation."""
        stage, job, task = self._stage, self._order["job"], self._order["task"]
        is_new = handout["history"] is None or any(
            "offered" in item or "when_done" in item for item in handout["delivery"]["mail"]
        )
        if not (task and is_new):
            return []
        is_job = job is not None and task == job["id"]
        found = briefing.of_role(stage.workshop is not None, stage.check, is_job, self._role.team)
        if self._base_failure and is_job:
            found.append(briefing.of_red_base(self._base_failure))
        return found

    def _play_turn(self, notices: list[Notice]) -> None:
        box, terms, role, screen = self._box, self._stage.terms, self._role, self._stage.screen
        self._program = Conversation(role, self._stage.mailbox, self._stage.check) if role.harness else Program(role)
        size, place = self._program.delivery_bytes, role.place(box)
        handout = self._insist(lambda: box.call(turns.run_take, terms=terms, turn_id=self.key, size=size, place=place))
        if handout is None:
            return
        if notices := self._briefing(handout) + notices:
            handout["delivery"]["notices"] = notices
        screen.say(role.agent, f"begins a turn with {what_began_it(handout['delivery'])}", "dim")
        self._began = time.monotonic()
        ending, seconds, progress = self._play(handout), time.monotonic() - self._began, self._progress()
        if self._stage.workshop:
            with contextlib.suppress(MailError, OSError):  # The next use of the worktree saves it, or says why not.
                git.save(self._stage.workshop.repo, role.agent)
        try:
            self._insist(
                lambda: box.call(turns.run_finish, terms=terms, turn_id=self.key, progress=progress, ending=ending)
            )
        finally:
            screen.note_once(role.agent, self._program.reading.cost_gap)
            screen.turn_ended(role.agent, ending, progress, seconds, self._program.remarks())

    def _work(self) -> None:
        halted, workshop = limits.intervals(self._box.caller["intervals"])["halted"], self._stage.workshop
        self._pulse_seconds = min(halted / times.SECOND / 2, _LONGEST_PULSE)
        if workshop is None:
            self._play_turn([])
        elif (notices := self._ready_worktree(workshop)) is not None:
            self._play_turn(notices)
            workshop.clear_up(self._box)
