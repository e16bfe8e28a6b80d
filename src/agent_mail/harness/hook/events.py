"""Between a hook call and `core`: the event on the way in, and the mail on the way out."""

from __future__ import annotations

import os

from agent_mail import environment, operations
from agent_mail.model.errors import MailError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from agent_mail.harness.adapters.adapter import Adapter
    from agent_mail.harness.hook.call import Call
    from agent_mail.mailbox import Mailbox
    from agent_mail.model.records import HookEvent, HookKind, Told


def _folder(call: Call) -> str:
    given, roots = call.text("cwd"), call.payload.get("workspace_roots")
    if not given and isinstance(roots, list) and roots:
        given = str(roots[0])
    return given if os.path.isdir(given) else os.getcwd()


def is_superseded(adapter: Adapter, call: Call) -> bool:
    """Two sets of entries would each take the other's delivery for a turn. So the wider one stands back."""
    if not call.scope:
        return False
    from agent_mail.system import worktree

    folders: list[str | None] = [os.environ.get("CLAUDE_PROJECT_DIR") or _folder(call), worktree.find(_folder(call))[1]]
    own = adapter.settings_path(None) if call.scope == "user" else None
    for path in {adapter.settings_path(folder) for folder in (*folders, None)} - {own}:
        try:
            with open(path, "rb") as file:
                if b"--deliver" in file.read().replace(b"\0", b""):
                    return True
        except OSError:
            continue
    return False


def _budget(adapter: Adapter, call: Call) -> int:
    if call.is_watch:
        return adapter.budget if adapter.wake_carries_mail else 0
    return adapter.budget if adapter.can_show(call) else 0


def _whereabouts(adapter: Adapter, call: Call, box: Mailbox) -> HookEvent:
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


def _ending(adapter: Adapter, call: Call, kind: HookKind) -> HookEvent:
    """How the turn has ended, if it has."""
    if kind == "failure":
        return adapter.failure(call)
    event: HookEvent = {}
    if kind == "stop" and adapter.has_background_job(call):
        event["background"] = True
    if kind == "stop" and not call.is_watched:
        event["needs_watch"] = adapter.waking(call) == "watch"
    return event


def build(adapter: Adapter, call: Call, kind: HookKind, box: Mailbox) -> HookEvent:
    """The event, in the words that all harnesses share."""
    event: HookEvent = {
        "kind": kind,
        "key": call.key,
        "agent": call.agent,
        "delivers": call.delivers,
        "watched": call.is_watched,
    }
    if not call.is_watch:  # The waiting hook outlives this turn, and would give its ending to a later one.
        event.update(_ending(adapter, call, kind))
    if call.delivers:
        event["budget"] = _budget(adapter, call)
        if kind in ("start", "prompt") or call.is_watch:
            event.update(_whereabouts(adapter, call, box))
        if kind == "start" and call.is_watched:
            event["watched"] = adapter.waking(call) == "hook"
    event.update(adapter.details(call, kind))
    if turn := os.environ.get("AGENT_MAIL_TURN"):
        # Only the end of a turn of `run` shows that its mail was read. The end of a round must not.
        event.update({"key": turn, "agent": environment.identity(), "ends_round": False})
    return event


def hand_over(box: Mailbox, event: HookEvent, told: Told, say: Callable[[], bool], shows_mail: bool = True) -> bool:
    """Only once `say` has shown the mail to the harness does its lease pass to the conversation."""
    is_said = False
    try:
        is_said = say()
    finally:
        if "holder" in told:
            _end_lease(box, event, told, is_shown=is_said and shows_mail)
    return is_said


def _end_lease(box: Mailbox, event: HookEvent, told: Told, is_shown: bool) -> None:
    try:
        if is_shown:
            box.call(operations.HOOK_CARRY, agent=told["agent"], holder=told["holder"], event=event, via=told["via"])
        else:
            box.call(operations.RELEASE, agent=told["agent"], holder=told["holder"])
    except MailError:
        pass  # The answer is out already. The lease runs out, and the mail comes again.
