"""`agent-mail hook`: the one flow for all harnesses. It never fails its harness."""

from __future__ import annotations

import os
import time

from agent_mail import environment, harness, operations
from agent_mail.harness.adapters.adapter import Adapter
from agent_mail.harness.hook import events
from agent_mail.harness.hook.call import Call
from agent_mail.mailbox import Mailbox
from agent_mail.model.text import render
from agent_mail.system import streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.model.records import HookEvent, HookKind, Json, Told

_PATIENCE = 0.5
# With the start of this process, a server that is down costs the harness under two seconds.
_REMOTE_SECONDS = 1.5


def _print(answer: Json) -> bool:
    try:
        streams.write(1, render(answer).encode() + b"\n")
    except OSError:
        return False  # The harness has gone.
    return True


def use_runnable_commands(box: Mailbox) -> None:
    """The agent's shell has the harness's PATH, which may not hold `agent-mail`."""
    names = ("agent-mail", "agent-mail.exe", "agent-mail.cmd") if os.name == "nt" else ("agent-mail",)
    folders = os.environ.get("PATH", "").split(os.pathsep)
    is_on_path = any(os.path.isfile(os.path.join(folder, name)) for folder in folders for name in names)
    if not is_on_path and not os.environ.get("AGENT_MAIL_COMMAND"):
        from agent_mail.system import commands

        os.environ["AGENT_MAIL_COMMAND"] = box.caller["command"] = commands.shell_line(commands.own_command())


def _greeting(box: Mailbox, adapter: Adapter, call: Call, agent: str) -> str:
    from agent_mail.harness.hook import texts
    from agent_mail.model.lesson import lesson

    waking = adapter.waking(call)
    brief = box.call(operations.BRIEF, agent=agent, hook_watches=waking != "watch")
    if not call.delivers:
        return texts.greeting(brief, waking, None)
    taught = lesson(
        box.caller["intervals"],
        has_hooks=True,
        hooks_carry=adapter.carries_mail,
        here_documents=adapter.takes_here_documents,
        command=environment.command(),
    )
    return texts.greeting(brief, waking, taught)


def _answer(box: Mailbox, adapter: Adapter, call: Call, event: HookEvent, told: Told) -> Json:
    if set(told) <= {"agent"}:  # The usual case, which needs no wording loaded.
        return adapter.nothing(call)
    from agent_mail.harness.hook import texts

    is_stop = event["kind"] == "stop"
    # The entries of 0.6.0 mark nothing as read, so they may quote subjects in any harness, except as the user's words.
    quotes = adapter.carries_mail or not (call.delivers or is_stop)
    parts = texts.news(told, quotes)
    if told.get("greet"):
        parts.insert(0, _greeting(box, adapter, call, told["agent"]))
    if not parts:
        return adapter.nothing(call)
    text = "\n".join(parts)
    return adapter.block(call, text) if is_stop else adapter.context(call, text)


def _respond(box: Mailbox, adapter: Adapter, call: Call, event: HookEvent) -> None:
    warning = adapter.on_start(call) if event["kind"] == "start" else None
    told = box.call(operations.HOOK_EVENT, event=event)
    if box.remote:
        _is_first_outage(box.remote, is_over=True)

    def say() -> bool:
        answer = _answer(box, adapter, call, event, told)
        return _print({**answer, **adapter.trouble(call, warning)} if warning else answer)

    events.hand_over(box, event, told, say, adapter.carries_mail)


def _is_first_outage(remote: str, is_over: bool = False) -> bool:
    """A file marks the outage, so that the user is told of it once."""
    import zlib

    from agent_mail.remote.address import private_folder

    mark = os.path.join(
        private_folder() or os.devnull, f"down-{zlib.crc32(os.fsencode(remote + os.path.expanduser('~'))):x}"
    )
    try:
        if is_over:
            os.unlink(mark)
        else:
            os.close(os.open(mark, os.O_CREAT | os.O_EXCL, 0o600))
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True


def _lacks_its_remote(call: Call) -> bool:
    """With neither variable set, the default mailbox would silently stand in for the team's."""
    return call.expects_remote and not (os.environ.get("AGENT_MAIL_REMOTE") or os.environ.get("AGENT_MAIL_DB"))


def _no_remote(adapter: Adapter, call: Call, kind: HookKind) -> Json:
    from agent_mail.harness.hook import texts

    if call.is_watch or kind not in ("start", "prompt") or not adapter.can_show(call):
        return adapter.nothing(call)
    return {**adapter.context(call, texts.no_remote()), **adapter.trouble(call, texts.no_remote())}


def _is_left_to_run(call: Call, kind: HookKind) -> bool:
    """In a turn that `run` started, hooks only bring mail after a tool call, and only those of that turn's harness."""
    if not os.environ.get("AGENT_MAIL_TURN"):
        return False
    own = os.environ.get("AGENT_MAIL_TURN_IN")
    is_own = bool(own and call.key.startswith(own))
    return not (is_own and call.delivers and kind in ("tool", "spawn") and not call.is_watch)


def _without_the_mailbox(adapter: Adapter, call: Call, kind: HookKind) -> Json | None:
    """The answer, if it does not depend on the mailbox."""
    if call.approves and kind == "asking" and (approval := adapter.approval(call)) is not None:
        return approval
    if _is_left_to_run(call, kind) or events.is_superseded(adapter, call):
        return adapter.nothing(call)
    if _lacks_its_remote(call):
        return _no_remote(adapter, call, kind)
    return None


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
    with Mailbox() as box:
        use_runnable_commands(box)
        event = events.build(adapter, call, kind, box)
        box.link.patience = _PATIENCE
        box.hurry(deadline)
        if not call.is_watch:
            _respond(box, adapter, call, event)
            return 0
        from agent_mail.harness.hook import watch as waiter

        if waiter.run(box, adapter, call, event):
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
        remote = os.environ.get("AGENT_MAIL_REMOTE")
        is_known = remote and failure.code.startswith("remote_") and not _is_first_outage(remote)
        _print(adapter.nothing(call) if is_known else adapter.trouble(call, f"agent-mail hook: {failure.message}"))
        return 0
