"""The manual for a person: `--help`, and `describe --text`."""

from __future__ import annotations

from agent_mail.console import manual
from agent_mail.console.text import plain
from agent_mail.console.text.page import Page
from agent_mail.model.records import Json

# The groups of commands, a person's first.
TITLES = {
    "person": "For a person: setting up and looking on",
    "care": "For a person: care of the mailbox",
    "mail": "For agents, and a person who joins in: mail",
    "work": "For agents, and a person who joins in: tasks, questions and the team",
    "programs": "Run by programs",
}
_TEXT = "Prints for a person, in place of JSON."


def all_commands(page: Page) -> None:
    page.say("usage: agent-mail [--version] COMMAND [ARGS] [--text]")
    page.gap()
    page.say(f"{manual.ABOUT['description']} Commands print JSON; add --text to read it yourself.")
    for group, title in TITLES.items():
        page.heading(title)
        for name in manual.GROUPS[group]:
            page.say(manual.of(name)[1].brief, "cyan", label=f"  {name:<10}")
    page.gap()
    page.say("agent-mail COMMAND --help says more.")


def one_command(page: Page, name: str) -> None:
    command, about = manual.of(name)
    positionals = [arg for arg in command.args if arg.is_positional]
    usage = [arg.name.upper() if command.requires(arg) else f"[{arg.name.upper()}]" for arg in positionals]
    page.say(" ".join(["usage: agent-mail", name, *usage, "[FLAGS]"]))
    page.gap()
    page.say(f"{about.brief} {about.detail}")
    page.gap()
    meanings = {arg.name.upper() if arg.is_positional else arg.name: manual.explanation(arg) for arg in command.args}
    if about.prints:
        meanings["--text"] = _TEXT
    widest = max(map(len, meanings))
    for label, meaning in meanings.items():
        page.say(meaning, "cyan", label=f"  {label:<{widest}}  ")
    page.gap()
    for example in manual.examples(about):
        page.commands("", example.split("\n"))


def _lesson(page: Page, lesson: Json) -> None:
    for topic, lines in lesson.items():
        page.heading(topic.capitalize())
        for line in lines:
            first, *example = line.split("\n")
            page.say(first, label="- ")
            page.commands("", example)


def describe(page: Page, result: Json, now: int) -> None:
    """The overview, one command, or the lesson of `--short`."""
    if "commands" in result:
        all_commands(page)
        _lesson(page, {"rules": result["invariants"]})
        page.heading("Mailbox")
        plain.details(page, result["storage"])
    elif len(result) == 1:
        one_command(page, *result)
    else:
        _lesson(page, result)
