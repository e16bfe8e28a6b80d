"""The manual for a person: `--help`, and `describe --text`."""

from __future__ import annotations

from agent_mail.base.records import Json
from agent_mail.describe import ABOUT, GROUPS, declared, examples, explanation
from agent_mail.person.sheet import Sheet
from agent_mail.text import words

# The groups of commands, a person's first.
TITLES = {
    "person": "For a person: setting up and looking on",
    "care": "For a person: care of the mailbox",
    "mail": "For agents, and a person who joins in: mail",
    "work": "For agents, and a person who joins in: tasks, questions and the team",
    "programs": "Run by programs",
}
_TEXT = "Prints for a person, in place of JSON."


def all_commands(sheet: Sheet) -> None:
    sheet.say("usage: agent-mail [--version] COMMAND [ARGS] [--text]")
    sheet.gap()
    sheet.say(f"{ABOUT['description']} Commands print JSON; add --text to read it yourself.")
    for group, title in TITLES.items():
        sheet.heading(title)
        for name in GROUPS[group]:
            sheet.say(declared(name)[1].brief, "cyan", label=f"  {name:<10}")
    sheet.gap()
    sheet.say("agent-mail COMMAND --help says more.")


def one_command(sheet: Sheet, name: str) -> None:
    command, about = declared(name)
    positionals = [arg for arg in command.args if arg.is_positional]
    usage = [arg.name.upper() if command.requires(arg) else f"[{arg.name.upper()}]" for arg in positionals]
    sheet.say(" ".join(["usage: agent-mail", name, *usage, "[FLAGS]"]))
    sheet.gap()
    sheet.say(f"{about.brief} {about.detail}")
    sheet.gap()
    meanings = {arg.name.upper() if arg.is_positional else arg.name: explanation(arg) for arg in command.args}
    if about.prints:
        meanings["--text"] = _TEXT
    widest = max(map(len, meanings))
    for label, meaning in meanings.items():
        sheet.say(meaning, "cyan", label=f"  {label:<{widest}}  ")
    sheet.gap()
    for example in examples(about):
        sheet.commands("", example.split("\n"))


def _lesson(sheet: Sheet, lesson: Json) -> None:
    for topic, lines in lesson.items():
        sheet.heading(topic.capitalize())
        for line in lines:
            first, *example = line.split("\n")
            sheet.say(first, label="- ")
            sheet.commands("", example)


def describe(sheet: Sheet, result: Json, now: int) -> None:
    """The overview, one command, or the lesson of `--short`."""
    if "commands" in result:
        all_commands(sheet)
        _lesson(sheet, {"rules": result["invariants"]})
        sheet.heading("Mailbox")
        words.details(sheet, result["storage"])
    elif len(result) == 1:
        one_command(sheet, *result)
    else:
        _lesson(sheet, result)
