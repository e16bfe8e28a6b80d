"""`agent-mail hook`: the entry point, which never fails its harness, and the path that has nothing to tell."""

from __future__ import annotations

import os

from agent_mail import clock, environment, output
from agent_mail.errors import MailError
from agent_mail.harness import formats
from agent_mail.harness.event import Call
from agent_mail.harness.news import News
from agent_mail.mailbox import Mailbox
from agent_mail.store import conversations
from agent_mail.store.db import VERSION

_PATIENCE = 0.5
_WAKE = 2


def _identity(box: Mailbox, call: Call) -> str | None:
    if call.agent:
        return call.agent
    # A mailbox still in the reference's format knows no conversation, and is not ours to upgrade unasked.
    if not call.conversation or box.db.patiently("PRAGMA user_version") < VERSION:
        return None
    if call.harness == "gemini" and call.kind == "tool":
        from agent_mail.harness import gemini

        gemini.bind_from_tool_call(box, call)
    with box.db.reading():
        agent: str | None = conversations.get(box.db, call.key)["agent"]
    return agent


def _answer(call: Call) -> dict[str, object] | str | None:
    """The harness's answer, the text of a wake, or None for nothing."""
    if call.kind == "start" and call.is_watched:
        from agent_mail.harness import turns

        turns.promise_watch(call)
    if call.kind is None or not (call.agent or os.path.exists(environment.mailbox())):
        return None
    with Mailbox(_PATIENCE, upgrade=bool(call.agent)) as box:
        agent = _identity(box, call)
        if agent is None:
            return None
        if call.is_watch:
            from agent_mail.harness import waiter

            return waiter.run(box, call, agent)
        if call.kind in ("prompt", "tool"):
            with box.db.reading():
                news = News(box.db, call.key, agent, clock.now())
            if not (news.fresh or news.record["compacted"] or (call.retires_waiter and news.record["waiter"])):
                return None
        from agent_mail.harness import turns

        return turns.answer(box, call, agent)


def main(words: list[str]) -> int:
    call = Call(words)
    try:
        call.read()
        answer = _answer(call)
    except Exception as error:
        text = f"agent-mail hook: {environment.explain_here(error).message}"
        answer = formats.trouble(call.harness, call.name, text)
        if call.harness == "cursor":
            output.write_stderr(output.render(text) + "\n")
    if isinstance(answer, str):
        output.write_stderr(answer + "\n")
        return _WAKE
    try:
        output.emit(answer or formats.nothing(call.name))
    except MailError:
        pass  # The harness has gone.
    return 0
