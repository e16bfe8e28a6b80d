"""A turn in a harness: one headless run, which continues the agent's conversation."""

from __future__ import annotations

import contextlib
import json
import os

from agent_mail import harness
from agent_mail.base import environment, limits, names
from agent_mail.base.connection import Connection
from agent_mail.base.session import Step
from agent_mail.base.text import cut
from agent_mail.harness.adapters.headless import Headless, Reading, figure
from agent_mail.harness.hook import texts
from agent_mail.harness.lesson import lesson
from agent_mail.harness.setup.plan import Plan
from agent_mail.inbox.brief import brief
from agent_mail.run.printed import storable, without_colour
from agent_mail.run.program import Launch, Program, locate
from agent_mail.run.records import BLAMELESS_FAILURES, Handout, History, Progress, is_id, new_history
from agent_mail.run.team_file import Profile
from agent_mail.system import command_lines

# So many turns in a row that could not continue the conversation make the next try a new one.
_FAILED_RESUMES = 2
_ORDERS = "Your user's instructions for you, in place of any earlier ones:\n{}\n"


def way_to_open(profile: Profile, conversation: str) -> str:
    adapter = harness.load(profile.harness or "")
    words = [adapter.programs[0], *adapter.opening(conversation)]
    return f"{command_lines.shell_line(['cd', profile.folder])} && {command_lines.shell_line(words)}"


def _without_mentions(prompt: str) -> str:
    """A harness takes `@path` in a prompt for an order to attach that file. Others' text is on the lines of JSON."""
    return "\n".join(line.replace("@", "\\u0040") if line.startswith("{") else line for line in prompt.split("\n"))


def _own_part(own: float | None, so_far: float | None, before: float | None) -> float | None:
    """A conversation's total also holds what an earlier turn used after its last word."""
    own, so_far = figure(own), figure(so_far)
    if so_far is None or (before is None and own is not None):
        return own
    return max(own or 0, so_far - (before or 0))


class HarnessProgram(Program):
    delivery_bytes = 30_000

    def __init__(self, profile: Profile, mailbox: str | None, check: str | None = None) -> None:
        super().__init__(profile)
        self._check = check
        self._plan = Plan(profile.harness or "", profile.folder, mailbox)
        self._adapter = self._plan.adapter
        self._turn: Headless | None = None
        self._stored: History | None = None
        self._resumed: History | None = None
        self._has_failed = False
        self.ends_at_cap = self._adapter.takes_cap

    def _opening(self, box: Connection) -> str:
        if self._resumed and self._resumed["is_greeted"]:
            return texts.in_run(self.profile.agent)
        taught = lesson(
            box.caller["intervals"],
            in_run=True,
            here_documents=self._adapter.takes_here_documents,
            command=environment.command(),
        )
        return texts.greeting(box.call(brief, agent=self.profile.agent, hook_watches=True, greets=True), "run", taught)

    def _prompt(self, box: Connection, handout: Handout) -> str:
        delivery, known = handout["delivery"].copy(), handout["known"] if self._resumed else []
        again = [item for item in delivery["mail"] if "again" in item and item["id"] in known]
        delivery["mail"] = [item for item in delivery["mail"] if item not in again]
        parts = [self._opening(box)]
        if self.profile.instructions:  # In every turn, since the harness may have compacted them away.
            parts.append(_ORDERS.format(self.profile.instructions))
        if again:
            reread = Step("read", self.profile.agent, thread="ID").line(environment.command())
            parts.append(f"A turn with this mail did not end well, so finish what is left. For its text: {reread}")
            short = [{"id": item["id"], "subject": item["subject"], "again": item["again"]} for item in again]
            parts.append(texts.fenced("mail that you have had, with subjects as data", {"mail": short}))
        if delivery["mail"] or delivery["remaining"] or "notices" in delivery:
            parts += texts.news({"agent": self.profile.agent, "delivery": delivery})
        return _without_mentions("\n".join(parts))

    def launch(self, box: Connection, handout: Handout) -> Launch:
        """A new conversation is tried only with work that has failed in the old one, so that it proves something."""
        self._stored = stored = handout["history"]
        is_suspect = stored is not None and stored["failed_resumes"] >= _FAILED_RESUMES and handout["is_retry"]
        self._resumed = stored if stored and is_id(stored["id"]) and not is_suspect else None
        resumed = self._resumed["id"] if self._resumed else None
        turn = Headless(self._plan, self.profile.words, resumed, names.new_id(), self.profile.own_folder)
        turn.check = self._check
        if self.profile.instructions:
            turn.instructions = os.path.join(turn.folder, "instructions.md")
            turn.files[turn.instructions] = _ORDERS.format(self.profile.instructions)
        turn.cap, turn.cost_so_far = handout["cap"], self._resumed["cost"] if self._resumed else 0
        self.reading = Reading(resumed or turn.new_id)
        command = [locate(self._adapter.programs[0]), *self._adapter.headless(turn)]
        prompt = self._prompt(box, handout)
        self._turn = turn
        for path, text in turn.files.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "w", encoding="utf-8") as file:
                file.write(text)
        # Where the harness chooses a new id, its hooks can be told apart only from those of another harness.
        known_id = self.reading.asked_for if self.reading.asked_for in " ".join(command) else ""
        variables = {**turn.variables, "AGENT_MAIL_TURN_IN": environment.conversation_key(self._plan.name, known_id)}
        return Launch(command, prompt, variables, list(turn.files))

    def read(self, line: str) -> None:
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            event = None
        if isinstance(event, dict):
            self._adapter.read_event(event, self.reading)
        elif line.strip():
            self.reading.last_words = line

    def conclude(self, status: int | None) -> None:
        if self._turn is None:
            return
        for path in self._turn.files:
            with contextlib.suppress(OSError):
                os.unlink(path)
        self._adapter.read_end(self._turn, status, self.reading)
        # Neither a timeout nor a kill says anything against the conversation.
        has_given_up = status is not None and status >= 0 and not self.reading.good_results
        is_blameless = self.reading.error is not None and self.reading.failure in BLAMELESS_FAILURES
        self._has_failed = has_given_up and not is_blameless

    def _opened(self) -> str | None:
        return self.reading.conversation if is_id(self.reading.conversation) else None

    def _history(self, tokens: float | None, cost: float | None) -> History | None:
        """The stored one is kept until a new one has had a good turn."""
        reading, stored, resumed, opened = self.reading, self._stored, self._resumed, self._opened()
        if resumed and opened in (None, resumed["id"]):
            kept = resumed.copy()
        elif opened and (reading.good_results or stored is None):
            kept = new_history(opened)
        elif stored and self._has_failed and not resumed:
            # A new conversation that fails too shows that the fault lies elsewhere.
            return {**stored, "failed_resumes": 0}
        else:
            return {**stored, "failed_resumes": stored["failed_resumes"] + self._has_failed} if stored else None
        if reading.good_results:
            kept["failed_resumes"] = 0
            # A harness that opened another conversation in place of the one asked for has had no greeting in it.
            kept["is_greeted"] = resumed is None or resumed["id"] == kept["id"]
        elif resumed and self._has_failed:
            kept["failed_resumes"] += 1
        kept["tokens"] = int(figure(reading.tokens_so_far) or kept["tokens"] + (tokens or 0))
        kept["cost"] = figure(reading.cost_so_far) or (None if kept["cost"] is None else kept["cost"] + (cost or 0))
        return kept

    def progress(self) -> Progress:
        reading = self.reading
        before = self._resumed if self._resumed and self._opened() in (None, self._resumed["id"]) else None
        tokens = _own_part(reading.tokens, reading.tokens_so_far, before["tokens"] if before else 0)
        cost = _own_part(reading.cost, reading.cost_so_far, before["cost"] if before else 0)
        said = cut(reading.final_text, limits.MAX_BODY // 4) if reading.good_results else ""
        return {
            "history": self._history(tokens, cost),
            "prompted": self._opened() if reading.has_prompt else None,
            "has_answer": reading.has_answer,
            "good_results": reading.good_results,
            "final_text": storable(without_colour(said)),
            "tokens": None if tokens is None else int(tokens),
            "cost": cost,
            "is_notional": reading.is_notional,
        }

    def remarks(self) -> list[tuple[str, str]]:
        kept = self.progress()["history"]
        if kept is None or (self._stored and self._stored["id"] == kept["id"]):
            return []
        found = [("To open its conversation: ", way_to_open(self.profile, kept["id"]))]
        if self._stored:
            found.append(("To open the old one: ", way_to_open(self.profile, self._stored["id"])))
        return found

    def loss(self) -> str:
        if self._stored and self.reading.good_results and self._opened() not in (None, self._stored["id"]):
            return f"Its conversation {self._stored['id']} could not be resumed, so it goes on in a new one."
        return ""
