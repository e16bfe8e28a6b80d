"""One turn on this machine: its process, its output, its time limit, and telling the mailbox how it goes."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time

from agent_mail.base import environment, limits, times
from agent_mail.base.errors import MailError
from agent_mail.base.records import Notice
from agent_mail.base.text import one_line
from agent_mail.run import brakes, briefing, git, printed, turns
from agent_mail.run.harness_program import HarnessProgram
from agent_mail.run.program import Program
from agent_mail.run.records import Ending, Handout, Order, Outcome, Progress, conversation_key
from agent_mail.run.team_file import Profile
from agent_mail.run.worker import RETRY_SECONDS, Shared, Worker, in_words
from agent_mail.system import commands, process
from agent_mail.system.family import Family

_LONGEST_PULSE = 60
# A changed figure or a new step is stored this soon, and no sooner.
_FIGURE_SECONDS = 5
# After a good result a harness has this long to save its history, even if mail waits.
_GRACE_SECONDS = 3
# A longer line is logged, but not read.
_LONGEST_LINE = 16 << 20
_MOST_DENIALS = 20
_LATEST_TIME = 1 << 36


def _printable(text: str, length: int) -> str:
    return "".join(filter(str.isprintable, one_line(printed.without_colour(text), length)))


def _variables(shared: Shared, agent: str) -> dict[str, str]:
    """Ours, less the phone's token and what would make a turn seem to run inside whatever started `run`."""
    inherited = {name for shell in environment.HARNESSES.values() for name in (shell.variable, shell.marker)}
    inherited |= {"AGENT_MAIL_TURN_IN", environment.PUSH_TOKEN}
    ours = git.environment() if shared.repo else commands.environment()
    variables = {name: value for name, value in ours.items() if name not in inherited}
    variables |= {"AGENT_MAIL_ID": agent, "AGENT_MAIL_TURN": conversation_key(shared.terms["id"], agent)}
    if shared.mailbox:
        variables["AGENT_MAIL_DB"] = shared.mailbox
    return variables


class TurnWorker(Worker):
    def __init__(self, shared: Shared, profile: Profile, order: Order) -> None:
        super().__init__(shared, profile, order["id"])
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
        self._cap = self._box.call(turns.run_pulse, terms=self._terms, turn_id=self.key, progress=progress, steps=lines)
        self._told, self._told_steps = progress, steps

    def _is_over_cap(self, progress: Progress) -> bool:
        return not self._program.ends_at_cap and self._cap is not None and (progress.get("cost") or 0) >= self._cap

    def _is_pulse_due(self) -> bool:
        progress, told, quiet_for = self._progress(), self._told, time.monotonic() - self._pulsed
        if progress == told and list(self._program.reading.steps) == self._told_steps:
            return quiet_for >= self._pulse_seconds
        has_new_result = progress["good_results"] != told["good_results"]
        is_new_conversation = progress.get("history") is not None and told.get("history") is None
        is_urgent = has_new_result or is_new_conversation or self._is_over_cap(progress)
        return is_urgent or quiet_for >= min(_FIGURE_SECONDS, self._pulse_seconds)

    def _take_output(self, chunk: bytes) -> None:
        if not chunk:
            return
        printed.add_to_log(self._profile.log, chunk)
        results = self._program.reading.good_results
        *whole, rest = chunk.split(b"\n")
        for piece in whole:
            self._program.read((self._line + piece).decode(errors="replace"))
            self._line.clear()
        if len(self._line) < _LONGEST_LINE:
            self._line += rest
        if self._program.reading.good_results > results:
            self._result_at = time.monotonic()

    def _reason_to_end(self) -> Outcome | None:
        now = time.monotonic()
        is_saving = self._program.reading.good_results > 0 and now - self._result_at < _GRACE_SECONDS
        if self._why_stopped:
            return None if self._why_stopped == brakes.LINGERED and is_saving else "stopped"
        if now - self._began > self._shared.options.turn_seconds:
            return "timeout"
        if self._is_over_cap(self._told) and not is_saving:
            return "capped"
        return None

    def _follow(self, family: Family) -> Outcome | None:
        """Until the process ends by itself, or else with the reason to end it."""
        try_at = 0.0
        while family.status() is None:
            if outcome := self._reason_to_end():
                return outcome
            self._take_output(printed.next_chunk(family))
            if time.monotonic() >= try_at and self._is_pulse_due():
                try:
                    self._pulse()
                except MailError:
                    if self._is_over_cap(self._progress()):  # No more can be granted now.
                        return "capped"
                    try_at = time.monotonic() + RETRY_SECONDS
        return None

    def _start(self, handout: Handout) -> Family:
        profile, caller = self._profile, self._box.caller
        os.makedirs(profile.own_folder, 0o700, exist_ok=True)
        heading = f"\n=== A turn of {profile.agent} at {times.iso(times.now(), 'seconds')}\n"
        printed.add_to_log(profile.log, heading.encode())
        # The prompt is made as from inside the turn, so that the brief holds nothing of other jobs.
        caller["conversations"] = [conversation_key(self._terms["id"], profile.agent)]
        try:
            launch = self._program.launch(self._box, handout)
        finally:
            caller["conversations"] = []
        # A file, since a pipe would block on a program that does not read it.
        with tempfile.TemporaryFile(dir=profile.own_folder) as stdin:
            stdin.write(launch.stdin.encode("utf-8", "replace"))
            stdin.seek(0)
            variables = _variables(self._shared, profile.agent) | launch.variables
            return Family(launch.command, profile.folder, variables, stdin, launch.files)

    def _see_through(self, family: Family) -> Ending:
        outcome: Outcome | None = "stopped"
        try:
            # A later `run` must find the process, even if this one is killed at once.
            self._process = process.name(family.pid)
            self._told, self._pulsed = self._progress(), time.monotonic()
            self._cap = self._insist(turns.run_pulse, terms=self._terms, turn_id=self.key, progress=self._told)
            family.start()
            outcome = self._follow(family)
        finally:
            ended_with = family.end(spares_detached=outcome is None or self._program.reading.good_results > 0)
        self._take_output(printed.rest(family))
        self._program.read(self._line.decode(errors="replace"))
        status = None if outcome else ended_with
        self._program.conclude(status)
        return self._ending(outcome, status)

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

    def _run_program(self, handout: Handout) -> Ending:
        family = None
        try:
            family = self._start(handout)
            return self._see_through(family)
        except Exception as error:  # Whatever it is, the mailbox must hear that the turn is over.
            with contextlib.suppress(Exception):
                self._program.conclude(None)
            note = _printable(in_words(error), 400)
            return {"outcome": "failed", "failure": "error" if family else "not_started", "note": note}

    def _ready_worktree(self, repo: git.Repository) -> list[Notice] | None:
        """Returns what the agent must know of it, or None if there will be no turn."""
        agent, job = self._profile.agent, self._order["job"]
        try:
            if job:
                self._base_failure = self._shared.open_job(self._box, repo, agent, job)
            place = git.begin(repo, agent, job["id"], self._order["task"]) if job else git.begin(repo, agent)
        except Exception as error:  # Whatever it is, the mailbox must hear of it.
            trouble = "" if isinstance(error, git.Stopped) else in_words(error)
            self._insist(turns.run_drop, terms=self._terms, turn_id=self.key, trouble=trouble)
            return None
        self._profile = self._profile._replace(folder=place.folder)
        return briefing.of_place(place)

    def _briefing(self, handout: Handout) -> list[Notice]:
        """With each task, and in each new conversation."""
        job, task = self._order["job"], self._order["task"]
        has_new_task = any("offered" in item for item in handout["delivery"]["mail"])
        if not task or (handout["history"] and not has_new_task):
            return []
        is_job = job is not None and task == job["id"]
        return briefing.of_task(self._shared.options, self._profile.agent, is_job, self._base_failure)

    def _have_turn(self, notices: list[Notice]) -> None:
        shared, profile, screen = self._shared, self._profile, self._shared.screen
        self._program = Program(profile)
        if profile.harness:
            self._program = HarnessProgram(profile, shared.mailbox, shared.options.check)
        size, place = self._program.delivery_bytes, profile.place(self._box)
        handout = self._insist(turns.run_take, terms=self._terms, turn_id=self.key, size=size, place=place)
        if handout is None:
            return
        if notices := self._briefing(handout) + notices:
            handout["delivery"]["notices"] = notices
        screen.say(profile.agent, f"begins a turn with {turns.what_began_it(handout['delivery'])}", "dim")
        self._began = time.monotonic()
        ending = self._run_program(handout)
        seconds, progress = time.monotonic() - self._began, self._progress()
        if shared.repo:  # Unlike our own, it does not stop with the turn.
            with contextlib.suppress(MailError, OSError):  # The next use of the worktree saves it, or says why not.
                git.save(shared.repo, profile.agent)
        try:
            self._insist(turns.run_finish, terms=self._terms, turn_id=self.key, progress=progress, ending=ending)
        finally:
            screen.note_once(profile.agent, self._program.reading.cost_gap)
            screen.turn_ended(profile.agent, ending, progress, seconds, self._program.remarks())

    def _work(self) -> None:
        halted = limits.intervals(self._box.caller["intervals"])["halted"]
        self._pulse_seconds = min(halted / times.SECOND / 2, _LONGEST_PULSE)
        notices = self._ready_worktree(self._repo) if self._repo else []
        if notices is not None:
            self._have_turn(notices)
            self._shared.clear_up(self._box, tidies=False)
