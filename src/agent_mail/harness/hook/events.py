"""From a hook call to its event, in the words that all harnesses share."""

from __future__ import annotations

import os
import re

from agent_mail import environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.connection import Connection
    from agent_mail.harness.adapters.adapter import Adapter
    from agent_mail.harness.hook.call import Call
    from agent_mail.model.records import HookEvent, HookKind


def _folder(call: Call) -> str:
    given, roots = call.text("cwd"), call.payload.get("workspace_roots")
    if not given and isinstance(roots, list):
        given = str(next(iter(roots), ""))
    return given if os.path.isdir(given) else os.getcwd()


def _has_entries(path: str, harness: str) -> bool:
    """Whether a settings file calls `hook`. A permission rule that names the command does not."""
    try:
        with open(path, encoding="ascii", errors="ignore") as file:
            text = file.read().replace("\0", "")  # UTF-16 then reads like UTF-8.
    except OSError:
        return False
    text = re.sub(r'"Bash\(.*?\)"', "", text)
    return bool(re.search(rf"--deliver|agent.mail[^{{}}\n]*\bhook\W+{harness}\b", text))


def is_superseded(adapter: Adapter, call: Call) -> bool:
    """Two sets of entries would each take the other's delivery for a turn. So the wider one stands back."""
    if not call.scope:
        return False
    from agent_mail.system import worktree

    here = _folder(call)
    project, root = os.environ.get("CLAUDE_PROJECT_DIR") or here, worktree.find(here)[1]
    paths = {adapter.settings_path(folder) for folder in (project, root, None)}
    if call.scope == "user":
        paths.remove(adapter.settings_path(None))
    return any(_has_entries(path, call.harness) for path in paths)


def _whereabouts(adapter: Adapter, call: Call, box: Connection) -> HookEvent:
    """What naming a conversation needs. It is too slow to find out after every tool call."""
    from agent_mail.system import process, worktree

    repository, root = worktree.find(_folder(call))
    return {
        "repository": box.located(repository),
        "worktree": box.located(root),
        "process": process.name(adapter.host(call)),
        "may_name": not (call.is_watch or adapter.is_one_shot(call)),
        "only_if_used": bool(call.scope),
    }


def _of_kind(adapter: Adapter, call: Call, kind: HookKind, box: Connection) -> HookEvent:
    """What goes with this kind of event."""
    event: HookEvent = {}
    if kind in ("start", "prompt"):
        event = _whereabouts(adapter, call, box)
    if kind == "start" and call.is_watched:
        event["watched"] = adapter.waking(call) == "hook"
    if kind == "failure":
        event = adapter.failure(call)
    if kind == "stop":
        event["background"] = adapter.has_background_job(call)
        event["needs_watch"] = not call.is_watched and adapter.waking(call) == "watch"
    return event


def build(adapter: Adapter, call: Call, kind: HookKind, box: Connection) -> HookEvent:
    """The event. The waiting hook outlives its turn, so its event does not say how that turn has ended."""
    event: HookEvent = {"kind": kind, "key": call.key, "agent": call.agent, "watched": call.is_watched}
    if call.is_watch:
        event.update(_whereabouts(adapter, call, box))
        shows_mail = adapter.wake_carries_mail
    else:
        event.update(_of_kind(adapter, call, kind, box))
        shows_mail = adapter.can_show(call)
    event["budget"] = adapter.budget if shows_mail else 0
    event.update(adapter.details(call, kind))
    if turn := os.environ.get("AGENT_MAIL_TURN"):
        # Only the end of a turn of `run` shows that its mail was read. The end of a round must not.
        event.update({"key": turn, "agent": environment.identity(), "in_run": True, "ends_round": False})
    return event
