"""What only Gemini CLI needs."""

from __future__ import annotations

import json
import os
import re

from agent_mail import clock
from agent_mail.harness.event import Call
from agent_mail.mailbox import Mailbox
from agent_mail.store import agents

_OWN_CALL = r"agent.mail\S* +(join|watch) +['\"]?([a-z0-9-]+:[a-z0-9-]+)([^;&|\n]*)"


def bind_from_tool_call(box: Mailbox, call: Call) -> None:
    """Its shells get no conversation id, so the identity is taken from the command that just ran."""
    given = call.event.get("tool_input")
    line = given.get("command") if isinstance(given, dict) else None
    if not isinstance(line, str) or not ("join" in line or "watch" in line):
        return
    from agent_mail.binding import bind

    for how, agent, rest in re.findall(_OWN_CALL, line):
        with box.db.writing():
            if agents.is_active(box.db, agent):
                bind(box.db, [call.key], agent, how, clock.now(), "coordinator" in rest)


def _setting(folders: list[str], *path: str) -> object:
    from agent_mail.harness.settings import without_comments

    for folder in folders:
        try:
            with open(os.path.join(folder, ".gemini", "settings.json"), encoding="utf-8-sig") as file:
                value = json.loads(without_comments(file.read()))
            for key in path:
                value = value[key]
        except (OSError, ValueError, KeyError, TypeError):
            continue
        return value
    return None


def wakes_on_background_exit(call: Call) -> bool:
    """A finished watch starts a turn only with two settings that are off by default."""
    folders = [str(call.event.get("cwd") or "."), os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~")]
    return (
        _setting(folders, "tools", "shell", "backgroundCompletionBehavior") == "inject"
        and _setting(folders, "experimental", "modelSteering") is True
    )
