from __future__ import annotations

from agent_mail.harness import HARNESSES
from agent_mail.harness.hook.main import main
from agent_mail.model import limits
from agent_mail.operation import Arg, Manual, command

ONE_HARNESS = f"One of {', '.join(HARNESSES)}."


@command(
    Arg("harness", limits.one_of(*HARNESSES), "as in setup", ONE_HARNESS, own=True, required=True),
    Arg(
        "--as",
        limits.identity,
        "identity",
        "The identity. By default AGENT_MAIL_ID, else the one this conversation joined as.",
        own=True,
    ),
    Arg(
        "--watch",
        limits.switch,
        "be the watch",
        "Blocks as the watch, then wakes the idle agent (by exit 2 in Claude Code).",
        own=True,
    ),
    Arg(
        "--watched",
        limits.switch,
        "a hook watches",
        "A --watch hook runs beside this one, so the agent is never asked to arm a watch.",
        own=True,
    ),
    Arg(
        "--deliver",
        limits.switch,
        "carry the mail",
        "Puts the mail itself into the answers, and names the conversation.",
        own=True,
    ),
    Arg(
        "--approve",
        limits.switch,
        "allow mail commands",
        "Answers a permission request for an everyday mail command.",
        own=True,
    ),
    Arg(
        "--scope",
        limits.text,
        "user|plugin",
        "For all folders: silent in one that has never used the mailbox.",
        own=True,
    ),
    Arg("--event", limits.text, "NAME", "The event, for a harness that does not name it on stdin.", own=True),
    manual=Manual(
        "Run by a harness, not by you.",
        "Reads the event on stdin, answers in the harness's format, and exits 0 whatever goes wrong.",
        "",
        ("hook claude",),
    ),
)
def hook(*words: str) -> int:
    return main(list(words))
