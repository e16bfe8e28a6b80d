"""An agent in a harness. Each turn is one headless run, which continues the same conversation."""

from __future__ import annotations

import contextlib
import json
import os
import re

from agent_mail import environment, harness, operations
from agent_mail.harness.adapters.headless import Headless, Reading
from agent_mail.harness.hook import texts
from agent_mail.harness.setup.plan import Plan
from agent_mail.mailbox import Mailbox
from agent_mail.model import names
from agent_mail.model.lesson import lesson
from agent_mail.model.records import Delivery
from agent_mail.runner.files import Files
from agent_mail.runner.program import Launch, Program
from agent_mail.system import commands

# So many turns in a row that could not continue the conversation make the next begin a new one.
_FAILED_RESUMES = 2


def _is_id(text: object) -> bool:
    """It goes on a command line, so it must not pass for a flag."""
    return isinstance(text, str) and re.fullmatch(r"\w[\w-]{0,99}", text, re.ASCII) is not None


def _without_mentions(prompt: str) -> str:
    """A harness takes `@path` in a prompt for an order to attach that file. Others' text is on the lines of JSON."""
    return "\n".join(line.replace("@", "\\u0040") if line.startswith("{") else line for line in prompt.split("\n"))


class Conversation(Program):
    budget = 30_000

    def __init__(self, command: list[str], plan: Plan, agent: str, files: Files) -> None:
        super().__init__(command)
        self._plan = plan
        self._adapter = plan.adapter
        self._agent = agent
        self._files = files
        self._failed_resumes = 0
        self._written: list[str] = []
        self._resumed: str | None = None
        self._place = f"{plan.name} {plan.folder}"

    def _stored(self) -> str | None:
        """A harness keeps its conversations by folder."""
        memory = self._files.memory
        is_usable = memory.get("place") == self._place and _is_id(memory.get("conversation"))
        return memory["conversation"] if is_usable else None

    def _to_resume(self) -> str | None:
        return self._stored() if self._failed_resumes < _FAILED_RESUMES else None

    def is_fresh(self) -> bool:
        return not (self._to_resume() and self._files.memory.get("is_greeted"))

    def _prompt(self, box: Mailbox, delivery: Delivery) -> str:
        opening = texts.in_run(self._agent)
        if self.is_fresh():
            brief = box.call(operations.BRIEF, agent=self._agent, hook_watches=True)
            taught = lesson(
                box.caller["intervals"],
                has_hooks=True,
                here_documents=self._adapter.takes_here_documents,
                command=environment.command(),
            )
            opening = texts.greeting(brief, "run", taught)
        return _without_mentions("\n".join([opening, *texts.news({"agent": self._agent, "delivery": delivery})]))

    def launch(self, box: Mailbox, delivery: Delivery) -> Launch:
        self._resumed = self._to_resume()
        program, *words = self._command
        turn = Headless(self._plan, words, self._resumed, names.new_id(), self._files.folder)
        self.reading = Reading(self._resumed or turn.new_id)
        command = [program, *self._adapter.headless(turn)]
        for path, text in turn.files.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "w", encoding="utf-8") as file:
                file.write(text)
        self._written = list(turn.files)
        # Where the harness chooses a new id, its hooks can be told apart only from those of another harness.
        known_id = self.reading.asked_for if self.reading.asked_for in " ".join(command) else ""
        variables = {"AGENT_MAIL_TURN_IN": harness.conversation_key(self._plan.name, known_id)}
        return Launch(command, self._prompt(box, delivery), variables, self._written)

    def read(self, line: str) -> None:
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            event = None
        if not isinstance(event, dict):
            super().read(line)
            return
        self._adapter.read_event(event, self.reading)
        opened = self.reading.conversation
        if opened and _is_id(opened) and opened != self._stored():
            # At once, so that a crash in a long first turn keeps the history.
            self._files.memory.update(
                {"place": self._place, "conversation": opened, "is_greeted": False, "tokens_so_far": 0}
            )
            self._files.save()

    def _count_resume(self, status: int | None) -> None:
        """A new conversation that fails too shows that the fault lies elsewhere, so the old one is tried again."""
        has_given_up = status is not None and status > 0 and self.reading.conversation is None
        if self._resumed and (has_given_up or self.reading.is_request_invalid):
            self._failed_resumes += 1
        else:
            self._failed_resumes = 0

    def conclude(self, status: int | None) -> None:
        reading, memory = self.reading, self._files.memory
        for path in self._written:
            with contextlib.suppress(OSError):
                os.unlink(path)
        if status:
            self._adapter.read_exit(status, reading)
        self._count_resume(status)
        if reading.tokens_so_far is not None:
            reading.tokens = max(reading.tokens_so_far - memory.get("tokens_so_far", 0), 0)
            memory["tokens_so_far"] = reading.tokens_so_far
        if status == 0 and not reading.error:
            memory["is_greeted"] = True
        self._files.save()

    def way_to_open(self) -> str | None:
        if (conversation := self._stored()) is None:
            return None
        words = [self._adapter.programs[0], *self._adapter.opening(conversation)]
        return f"{commands.shell_line(['cd', self._plan.folder or '.'])} && {commands.shell_line(words)}"
