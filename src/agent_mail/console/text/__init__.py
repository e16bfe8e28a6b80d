"""Results and errors in words, for a person: `--text` and `--help`.

A form is a function that writes one kind of result onto a page. It takes the result and the time as values, and
reads no clock, mailbox or terminal.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from agent_mail.console import output
from agent_mail.console.text import care, mail, manual, plain, team, work
from agent_mail.console.text.page import Page, for_stream
from agent_mail.model.errors import MailError
from agent_mail.system import clock

Form = Callable[[Page, Any, int], None]

FORMS: dict[str, Form] = {
    "receive": mail.delivery,
    "send": mail.sent,
    "reply": mail.sent,
    "read": mail.read,
    "watch": mail.watched,
    "ack": mail.acked,
    "retract": mail.retracted,
    "search": mail.found,
    "assign": mail.sent,
    "report": mail.sent,
    "resolve": work.resolved,
    "escalate": work.escalated,
    "open": work.open_questions,
    "tasks": work.tasks,
    "log": work.log,
    "pause": team.paused,
    "join": team.brief,
    "brief": team.brief,
    "leave": team.left,
    "status": team.status,
    "phone": team.phone,
    "setup": care.setup,
    "doctor": care.doctor,
    "backup": care.backup,
    "restore": care.restore,
    "cleanup": care.cleanup,
    "describe": manual.describe,
    # A result that `--fields` has cut down, whatever its command.
    "fields": plain.anything,
}


def result(page: Page, form: str, document: Any, now: int) -> str:
    """The result in its form, and then the notices and next commands that any result may have."""
    FORMS[form](page, document, now)
    if isinstance(document, dict):
        page.gap()
        for notice in document.get("notices", []):
            page.message("Note: ", notice["message"], "yellow")
        page.commands("Next: ", document.get("next", []))
    return page.text()


def error(page: Page, failure: MailError) -> str:
    """Each problem as a sentence. A message holds its own fix."""
    extra: dict[str, Any] = dict(failure.extra)
    for message in extra.pop("problems", [failure.message]):
        page.message("Error: ", message, "red")
    if extra.pop("changed", False):
        page.say("The mailbox was changed before this went wrong.")
    extra.pop("path", None)  # The message names it.
    plain.details(page, extra)
    return page.text()


def use(form: str) -> None:
    """Have this call print for a person."""
    output.use_text(
        lambda document: result(for_stream(1), form, document, clock.now()),
        lambda failure: error(for_stream(2), failure),
    )
