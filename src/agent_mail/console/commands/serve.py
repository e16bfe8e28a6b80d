from __future__ import annotations

from collections.abc import Sequence

from agent_mail import environment
from agent_mail.connection import local_session
from agent_mail.model import limits, names
from agent_mail.model.errors import MailError
from agent_mail.operation import Arg, Manual, command
from agent_mail.remote.server import Server
from agent_mail.system import signals


@command(
    Arg("--allow", limits.patterns, "NAME", "Limits the caller to this identity or 'project:*'. Repeats."),
    manual=Manual(
        "Run by ssh for AGENT_MAIL_REMOTE, not by you.",
        "Answers requests on stdin, one line of JSON each.",
        "",
        ("serve --allow 'web:*'",),
        terse=True,
    ),
)
def serve(*, allow: Sequence[str] = ()) -> int:
    if any(map(names.is_person, allow)):
        raise MailError("invalid_value", "--allow cannot name a person. Give a person a key with no --allow.")
    signals.unwind()
    session = local_session(environment.mailbox(), environment.caller())
    session.allowed = list(allow) or None
    Server(session).run()
    return 0
