"""What is started for a turn. A plain program gets the delivery as JSON, and its exit status is the result."""

from __future__ import annotations

import os
import shutil
from typing import NamedTuple

from agent_mail.base import limits
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.base.text import render, shown
from agent_mail.harness.adapters.headless import Reading
from agent_mail.mail.notices import notice
from agent_mail.run.records import Handout, Progress
from agent_mail.run.team_file import Profile


class Launch(NamedTuple):
    command: list[str]
    stdin: str
    variables: dict[str, str]
    files: list[str]  # They give the turn its rights, and go with it.


def locate(name: str) -> str:
    """The whole path, since an agent may work in another folder."""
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
    """For one turn. `reading` is what its output has said so far."""

    # Room for the longest body, whatever JSON makes of it, so that a program never gets one in parts.
    delivery_bytes = 8 * limits.MAX_BODY
    ends_at_cap = False

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.reading = Reading()

    def launch(self, box: Connection, handout: Handout) -> Launch:
        name, *words = self.profile.words
        delivery = handout["delivery"].copy()
        if self.profile.instructions:
            delivery["notices"] = [*delivery.get("notices", []), notice("instructions", self.profile.instructions)]
        return Launch([locate(name), *words], render(delivery) + "\n", {}, [])

    def read(self, line: str) -> None:
        if line.strip():
            self.reading.last_words = line
            self.reading.steps.append(line)

    def conclude(self, status: int | None) -> None:
        """Its processes have ended. There is no `status` if `run` ended them."""
        if status == 0:
            self.reading.succeed()

    def progress(self) -> Progress:
        return {"good_results": self.reading.good_results}

    def remarks(self) -> list[tuple[str, str]]:
        """What the person must know after the turn, each with a label."""
        return []

    def loss(self) -> str:
        """Says so if the turn has given up the agent's history."""
        return ""
