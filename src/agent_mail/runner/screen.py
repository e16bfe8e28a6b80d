"""What `run` says to the person at the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Protocol

from agent_mail import environment
from agent_mail.model import names
from agent_mail.model.runs import ForPerson, Happening
from agent_mail.model.steps import Step
from agent_mail.model.text import one_line

Tone = Literal["", "dim", "red", "green", "yellow"]


class Screen(Protocol):
    def __call__(
        self, who: str, sentence: str, tone: Tone = "", quote: str = "", commands: Sequence[tuple[str, str]] = ()
    ) -> None:
        """One line, then a `quote` of what someone wrote, then `commands`, each with its label."""


def command(step: Step) -> str:
    return step.line(environment.command())


def show_happening(say: Screen, happening: Happening) -> None:
    agent, what = happening["agent"], happening["what"]
    about = f"{happening['id'][:8]} {one_line(happening['subject'])}"
    if what != "asked":
        tones: dict[str, Tone] = {"done": "green", "blocked": "yellow", "declined": "yellow"}
        say(agent, f"reports {what} to {happening['to']}: {about}", tones.get(what, ""), happening["note"])
    elif not names.is_person(happening["to"]):  # A question for a person is shown whole.
        say(agent, f"asks {happening['to']}: {about}")


def show_to_person(say: Screen, item: ForPerson) -> None:
    person, short_id = item["person"], item["id"][:8]
    commands = [
        (f"{choice}: ", command(Step("reply", person, short_id, choice=str(number))))
        for number, choice in enumerate(item["choices"], 1)
    ]
    if not item["is_question"]:
        commands.append(("To read it: ", f"{command(Step('read', person, thread=short_id))} --text"))
    commands.append(("To answer: ", command(Step("reply", person, short_id, body="TEXT"))))
    say(person, f"is needed. {item['plight']}: {one_line(item['subject'])}", "yellow", item["body"], commands)
