"""`agent-mail hook`: the one flow for all harnesses. It never fails its harness."""

from __future__ import annotations

import os
import time

from agent_mail import harness
from agent_mail.base import environment, limits
from agent_mail.base.connection import Connection
from agent_mail.base.environment import HARNESSES
from agent_mail.base.operation import Arg, Manual, command
from agent_mail.base.text import render
from agent_mail.harness.adapters.adapter import Adapter
from agent_mail.harness.hook.answer import hand_over, hook_event
from agent_mail.harness.hook.call import Call, event_of
from agent_mail.system import streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import HookEvent, HookKind, Json, Told


_PATIENCE = 0.5
# With the start of this process, a server that is down costs the harness under two seconds.
_REMOTE_SECONDS = 1.5
_NO_REMOTE = (
    "agent-mail: these hooks were set up for a remote mailbox, but the harness was started without "
    "AGENT_MAIL_REMOTE. No mail comes here, and mail commands would use a local mailbox that the team does not "
    "read. The user must restart the harness with that variable, or run `agent-mail setup` again without it."
)


def _print(answer: Json) -> bool:
    try:
        streams.write(1, render(answer).encode() + b"\n")
    except OSError:
        return False  # The harness has gone.
    return True


def use_runnable_commands(box: Connection) -> None:
    """The agent's shell has the harness's PATH, which may not hold `agent-mail`."""
    names = ("agent-mail", "agent-mail.exe", "agent-mail.cmd") if os.name == "nt" else ("agent-mail",)
    folders = os.environ.get("PATH", "").split(os.pathsep)
    is_on_path = any(os.path.isfile(os.path.join(folder, name)) for folder in folders for name in names)
    if not is_on_path and not os.environ.get("AGENT_MAIL_COMMAND"):
        from agent_mail.system import command_lines

        os.environ["AGENT_MAIL_COMMAND"] = box.caller["command"] = command_lines.shell_line(command_lines.own_command())


def _greeting(box: Connection, adapter: Adapter, call: Call, agent: str) -> str:
    from agent_mail.harness.hook import texts
    from agent_mail.harness.lesson import lesson
    from agent_mail.inbox.brief import brief

    waking = adapter.waking(call)
    briefed = box.call(brief, agent=agent, hook_watches=waking != "watch", greets=True)
    taught = lesson(
        box.caller["intervals"],
        has_hooks=True,
        hooks_carry=adapter.carries_mail,
        here_documents=adapter.takes_here_documents,
        command=environment.command(),
    )
    return texts.greeting(briefed, waking, taught)


def _answer(box: Connection, adapter: Adapter, call: Call, event: HookEvent, told: Told) -> Json:
    if set(told) <= {"agent"}:  # The usual case, which needs no wording loaded.
        return adapter.nothing(call)
    from agent_mail.harness.hook import texts

    parts = texts.news(told, quotes=adapter.carries_mail)
    if told.get("greet"):
        parts.insert(0, _greeting(box, adapter, call, told["agent"]))
    text = "\n".join(parts)
    if event["kind"] == "stop":
        return adapter.block(call, text)
    return adapter.context(call, text)


def _respond(box: Connection, adapter: Adapter, call: Call, event: HookEvent) -> None:
    warning = adapter.on_start(call) if event["kind"] == "start" else None
    told = box.call(hook_event, event=event)
    if box.remote:
        from agent_mail.remote import ssh

        ssh.end_outage(box.remote)
    is_said = False
    try:
        answer = _answer(box, adapter, call, event, told)
        if warning:
            answer.update(adapter.trouble(call, warning))
        is_said = _print(answer)
    finally:
        hand_over(box, event, told, is_shown=is_said and adapter.carries_mail)


def _is_left_to_run(call: Call, kind: HookKind) -> bool:
    """In a turn that `run` started, hooks only bring mail after a tool call, and only those of that turn's harness."""
    if not os.environ.get("AGENT_MAIL_TURN"):
        return False
    if call.is_watch or kind not in ("tool", "spawn"):
        return True
    own = os.environ.get("AGENT_MAIL_TURN_IN")
    return not (own and call.key.startswith(own))


def _is_superseded(adapter: Adapter, call: Call) -> bool:
    if call.is_marked and not call.scope:
        return False  # No entries are narrower than those that `setup` wrote for a folder.
    from agent_mail.harness.hook import overlap

    return overlap.is_superseded(adapter, call)


def _without_the_mailbox(adapter: Adapter, call: Call, kind: HookKind) -> Json | None:
    """The answer, if it does not depend on the mailbox."""
    if call.approves and kind == "asking" and (approval := adapter.approval(call)) is not None:
        return approval
    if _is_left_to_run(call, kind) or _is_superseded(adapter, call):
        return adapter.nothing(call)
    if not call.expects_remote or os.environ.get("AGENT_MAIL_REMOTE") or os.environ.get("AGENT_MAIL_DB"):
        return None
    # With neither variable set, the default mailbox would silently stand in for the team's.
    if call.is_watch or kind not in ("start", "prompt") or call.name in adapter.mute_events:
        return adapter.nothing(call)
    return {**adapter.context(call, _NO_REMOTE), **adapter.trouble(call, _NO_REMOTE)}


def _run(adapter: Adapter, call: Call) -> int:
    deadline = time.monotonic() + _REMOTE_SECONDS
    call.read()
    kind = adapter.kind(call)
    if kind is None or not call.conversation:
        _print(adapter.nothing(call))
        return 0
    if (answer := _without_the_mailbox(adapter, call, kind)) is not None:
        _print(answer)
        return 0
    with Connection() as box:
        use_runnable_commands(box)
        event = event_of(adapter, call, kind, box)
        box.link.patience = _PATIENCE
        box.hurry(deadline)
        if not call.is_watch:
            _respond(box, adapter, call, event)
            return 0
        from agent_mail.harness.hook.waiter import wait_and_wake

        if wait_and_wake(box, adapter, call, event):
            return adapter.wake_status
    _print(adapter.nothing(call))
    return 0


def main(words: list[str]) -> int:
    """Answer one event on stdin, and return the exit status."""
    call = Call(words)
    adapter = harness.load(call.harness) if call.harness else Adapter()
    try:
        return _run(adapter, call)
    except Exception as error:
        failure = environment.explain_here(error)
        if failure.code.startswith("remote_"):
            from agent_mail.remote import ssh

            if not ssh.begin_outage(os.environ.get("AGENT_MAIL_REMOTE", "")):
                _print(adapter.nothing(call))  # The user has been told of this one.
                return 0
        _print(adapter.trouble(call, f"agent-mail hook: {failure.message}"))
        return 0


def _switch(name: str, brief: str, detail: str) -> Arg:
    return Arg(name, limits.switch, brief, detail, own=True)


_IDENTITY = "The identity. By default AGENT_MAIL_ID, else the one this conversation joined as."
_SCOPE = "For all folders: silent in one that has never used the mailbox."


@command(
    Arg(
        "harness", limits.one_of(*HARNESSES), "as in setup", f"One of {', '.join(HARNESSES)}.", own=True, required=True
    ),
    Arg("--as", limits.identity, "identity", _IDENTITY, own=True),
    _switch("--watch", "be the watch", "Blocks as the watch, then wakes the idle agent (by exit 2 in Claude Code)."),
    _switch("--watched", "a hook watches", "A --watch hook runs beside this one, so the agent need not arm a watch."),
    _switch("--deliver", "marks setup's entries", "Entries without it stand back where a folder has these."),
    _switch("--approve", "allow mail commands", "Answers a permission request for an everyday mail command."),
    Arg("--scope", limits.text, "user|plugin", _SCOPE, own=True),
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
