"""What is started for a turn. A plain program gets the delivery as JSON, and its exit status is the outcome."""

from __future__ import annotations

import os
import shutil
from typing import NamedTuple

from agent_mail.harness.adapters.headless import Reading
from agent_mail.mailbox import Mailbox
from agent_mail.model import limits
from agent_mail.model.errors import MailError
from agent_mail.model.records import Delivery
from agent_mail.model.text import render, shown


class Launch(NamedTuple):
    command: list[str]
    stdin: str
    variables: dict[str, str]
    files: list[str]  # They give the turn its rights, and go with it.


def locate(name: str) -> str:
    """Once and for all, since an agent may work in another folder."""
    if found := shutil.which(name):
        return os.path.abspath(found)
    if not os.path.isfile(name):
        cause = "was not found"
    elif os.path.dirname(name):
        cause = "is not executable"
    else:
        cause = f"is not on the PATH. For the file in this folder, write ./{name}"
    raise MailError("missing_file", f"The program {shown(name)} {cause}.")


class Program:
    """`reading` is what the output of the latest turn has said so far."""

    # Room for the longest body, whatever JSON makes of it, so that a program never gets one in parts.
    budget = 8 * limits.MAX_BODY

    def __init__(self, command: list[str]) -> None:
        self._command = command
        self.reading = Reading()

    def launch(self, box: Mailbox, delivery: Delivery) -> Launch:
        self.reading = Reading()
        return Launch(self._command, render(delivery) + "\n", {}, [])

    def read(self, line: str) -> None:
        if line.strip():
            self.reading.last_words = line

    def conclude(self, status: int | None) -> None:
        """The turn is over. There is no `status` if `run` ended it."""

    def is_fresh(self) -> bool:
        """Whether the next turn begins with no history."""
        return True

    def way_to_open(self) -> str | None:
        """The command with which a person opens its conversation."""
        return None
