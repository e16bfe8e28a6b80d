"""The two helper processes that a watch or a dashboard starts to alert a person."""

from __future__ import annotations

import os

from agent_mail import environment
from agent_mail.connection import Connection, local_session
from agent_mail.core.operations.notify import alert_done, alert_entry
from agent_mail.model import limits
from agent_mail.model.text import render
from agent_mail.operation import Arg, command
from agent_mail.system import children

_TIME_LIMIT = 10


@command(Arg("question_id", limits.message_id, "ID"))
def _notify(question_id: str | None) -> int:
    """Run AGENT_MAIL_NOTIFY for the claimed question, then for any others that wait, until one run fails."""
    line = os.environ.get("AGENT_MAIL_NOTIFY", "")
    # A path may hold spaces; anything else is the operator's own shell line.
    command = [os.path.abspath(line)] if os.path.isfile(line) else line
    with Connection() as box:
        while line and question_id:
            entry = box.call(alert_entry, id=question_id)
            failure = None
            if entry:
                failure = children.failure_of(command, render(entry, 2).encode() + b"\n", _TIME_LIMIT)
            question_id = box.call(alert_done, id=question_id, failure=failure or None)
    return 0


@command(Arg("person", limits.person, "human:NAME"), Arg("starter", limits.string, "what has started it"))
def _phone(person: str, starter: str) -> int:
    from agent_mail.core.phone.relay import Relay

    # The agent whose watch started this is not the author of what the person says.
    session = local_session(environment.mailbox(), {**environment.caller(), "identity": None})
    try:
        Relay(session, person).run(starter)
    finally:
        session.close()
    return 0
