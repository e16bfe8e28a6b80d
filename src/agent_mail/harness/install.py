"""Which hook entries each harness gets, where they go, and how ours are told from the user's."""

from __future__ import annotations

import json
import os
import re
from typing import Any

from agent_mail.harness.formats import EVENTS
from agent_mail.harness.settings import UnsafeError
from agent_mail.harness.waiter import TIMEOUT_SECONDS

Hooks = dict[str, list[Any]]

# Folder, file, and the variable that moves the user's folder.
_PLACES = {
    "claude": (".claude", "settings.json", "CLAUDE_CONFIG_DIR"),
    "codex": (".codex", "hooks.json", "CODEX_HOME"),
    "gemini": (".gemini", "settings.json", ""),
    "cursor": (".cursor", "hooks.json", ""),
}
_TRUST = {
    "claude": "Accept Claude Code's trust dialog for the folder. Until then it skips hooks.",
    "codex": "Trust the project in Codex, then approve each hook in /hooks. Until then it skips them.",
    "gemini": "Trust the folder in Gemini CLI. Until then it skips hooks.",
    "cursor": "Trust the workspace in Cursor. Until then it skips hooks.",
}
_SANDBOX = {
    "claude": "If the sandbox is on, add {} to sandbox.filesystem.allowWrite in the settings.",
    "codex": "In config.toml, under [sandbox_workspace_write], add {} to writable_roots.",
    "gemini": "If the sandbox is on, add {} to tools.sandboxAllowedPaths in the settings.",
    "cursor": "In .cursor/sandbox.json, add {} to additionalReadwritePaths.",
}


def settings_path(harness: str, user: bool) -> str:
    folder, name, variable = _PLACES[harness]
    if not user:
        return os.path.abspath(os.path.join(folder, name))
    home = (harness == "gemini" and os.environ.get("GEMINI_CLI_HOME")) or os.path.expanduser("~")
    return os.path.abspath(os.path.join(os.environ.get(variable) or os.path.join(home, folder), name))


def steps(harness: str, mailbox: str, join: str) -> list[str]:
    started = "`codex --no-daemon`" if harness == "codex" else "it"
    return [
        _TRUST[harness],
        _SANDBOX[harness].format(json.dumps(os.path.dirname(mailbox), ensure_ascii=False)),
        f"Give each agent an identity: start {started} with AGENT_MAIL_ID set, or have it run `{join}`.",
    ]


def entries(harness: str, program: str) -> Hooks:
    line = f"{program} hook {harness}"
    if harness == "cursor":
        return {event: [{"command": line, "timeout": 10}] for event in EVENTS[harness]}
    if harness == "gemini":
        handler = {"type": "command", "command": line, "timeout": 10_000}  # Milliseconds.
        return {event: [{"hooks": [handler]}] for event in EVENTS[harness]}
    waiter = {"type": "command", "command": f"{line} --watch", "timeout": TIMEOUT_SECONDS, "async": True}
    if harness == "claude":
        # `asyncRewake` without `async` runs in the foreground under `claude -p`.
        waiter.update(asyncRewake=True, rewakeMessage="Mail:", rewakeSummary="Mail has come")
    hooks: Hooks = {}
    for event, kind in EVENTS[harness].items():
        # Codex allows an ending hook 3 s at most.
        timeout = 3 if kind == "end" else 10
        handlers: list[object] = [{"type": "command", "command": f"{line} --watched", "timeout": timeout}]
        # An interrupted turn has no Stop, so in Claude Code every event renews the waiter.
        if kind == "stop" or (harness == "claude" and kind != "end"):
            handlers.append(waiter)
        hooks[event] = [{"hooks": handlers}]
    return hooks


def _is_ours(handler: object, harness: str) -> bool:
    """Any installation's plain hook call. One that the user has wrapped or extended is theirs."""
    line = handler.get("command") if isinstance(handler, dict) else None
    return isinstance(line, str) and bool(
        re.fullmatch(rf"(?s).*agent.mail.* hook {harness}( --watch| --watched)?", line)
        and not re.search(r"[;&|]", re.sub(r"'[^']*'|\"[^\"]*\"", "", line))
    )


def _without_ours(groups: list[Any], harness: str) -> list[Any]:
    kept = []
    for group in groups:
        handlers = group.get("hooks") if isinstance(group, dict) else None
        if isinstance(handlers, list) and any(_is_ours(handler, harness) for handler in handlers):
            if others := [handler for handler in handlers if not _is_ours(handler, harness)]:
                kept.append({**group, "hooks": others})
        elif not _is_ours(group, harness):
            kept.append(group)
    return kept


def merged(data: dict[str, Any], harness: str, ours: Hooks) -> dict[str, Any]:
    """The settings with our entries replaced by `ours`, which is empty for a removal."""
    before = data.get("hooks", {})
    if not isinstance(before, dict) or not all(isinstance(before.get(event, []), list) for event in ours):
        raise UnsafeError('its "hooks" is not an object of arrays')
    hooks = {}
    for event, groups in {**before, **{event: before.get(event, []) for event in ours}}.items():
        if not isinstance(groups, list):
            hooks[event] = groups
            continue
        theirs, wanted = _without_ours(groups, harness), ours.get(event, [])
        if [group for group in groups if group not in theirs] == wanted:
            hooks[event] = groups  # Already right, wherever the user has moved it to.
        elif theirs or wanted:
            hooks[event] = theirs + wanted
    if hooks == before:
        return data
    result = {"version": 1, **data} if harness == "cursor" and "version" not in data else dict(data)
    result["hooks"] = hooks
    if not hooks and harness != "cursor":
        del result["hooks"]
    return result
