"""Results and errors in words, for a person: `--text` and `--help`.

A form is a function that writes one kind of result onto a sheet. It takes the result and the time as values, and
reads no clock, mailbox or terminal.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from agent_mail.base import output, times
from agent_mail.base.errors import MailError
from agent_mail.person.sheet import Sheet, for_stream
from agent_mail.text import care, mail, manual, team, words, work

Form = Callable[[Sheet, Any, int], None]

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
    "fields": words.anything,
}


def result(sheet: Sheet, form: str, document: Any, now: int) -> str:
    """The result in its form, and then the notices and next commands that any result may have."""
    FORMS[form](sheet, document, now)
    if isinstance(document, dict):
        sheet.gap()
        for notice in document.get("notices", []):
            sheet.message("Note: ", notice["message"], "yellow")
        whose = f" for {document['agent']}" if form in ("join", "brief") else ""  # A person may have typed these.
        sheet.commands(f"Next{whose}: ", document.get("next", []))
    return sheet.text()


def error(sheet: Sheet, failure: MailError) -> str:
    """Each problem as a sentence. A message holds its own fix."""
    extra: dict[str, Any] = dict(failure.extra)
    for message in extra.pop("problems", [failure.message]):
        sheet.message("Error: ", message, "red")
    if extra.pop("changed", False):
        sheet.say("The mailbox was changed before this went wrong.")
    extra.pop("path", None)  # The message names it.
    words.details(sheet, extra)
    return sheet.text()


def use(form: str) -> None:
    """Have this call print for a person."""
    output.use_text(
        lambda document: result(for_stream(1), form, document, times.now()),
        lambda failure: error(for_stream(2), failure),
    )
