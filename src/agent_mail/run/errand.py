"""What `run` does for one agent at a time: a turn, or the landing of a claim."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.run.program import Role
from agent_mail.run.records import Terms
from agent_mail.run.screen import Screen
from agent_mail.run.workshop import Workshop

Result = TypeVar("Result")

RETRY_SECONDS = 2


class Stage(NamedTuple):
    """What is the same for every errand of a `run`."""

    terms: Terms
    mailbox: str | None  # The path of a local one.
    timeout: float
    screen: Screen
    check: str | None
    workshop: Workshop | None  # With `--worktrees`.
    exits_if_stuck: bool


class Errand(threading.Thread):
    """It has its own thread and connection, so whatever is slow in it holds up no other agent."""

    def __init__(self, stage: Stage, role: Role, key: str, previous: Errand | None) -> None:
        super().__init__(daemon=True)
        self.key = key
        self._stage = stage
        self._role = role
        self._previous = previous
        self._why_stopped: str | None = None
        self._stopped = threading.Event()
        self._is_last = threading.Event()

    def stop(self, why: str) -> None:
        self._why_stopped = self._why_stopped or why
        self._stopped.set()

    def stop_for_good(self) -> None:
        """`run` ends, and waits for no mailbox."""
        self.stop("`run` was ended")
        self._is_last.set()

    def _insist(self, call: Callable[[], Result]) -> Result:
        """A mailbox that cannot be reached now must still hear of it, or the work would be done twice."""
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

    def _work(self) -> None:
        raise NotImplementedError

    def run(self) -> None:
        if self._previous:
            self._previous.join()
            self._previous = None
        with contextlib.suppress(MailError), Connection(self._stage.mailbox) as self._box:
            self._box.link.patience = RETRY_SECONDS
            self._work()
