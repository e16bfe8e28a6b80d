"""`serve`: requests on stdin, answers on stdout, until stdin ends."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence

from agent_mail import __version__
from agent_mail.base import environment, limits, names, operation
from agent_mail.base.connection import local_session
from agent_mail.base.errors import MailError, explain
from agent_mail.base.operation import Arg, Manual, command
from agent_mail.base.text import render
from agent_mail.inbox.ack import release
from agent_mail.remote import MOST_BYTES, PING_SECONDS, PROTOCOL, SILENCE_SECONDS
from agent_mail.system import signals, streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Json
    from agent_mail.base.session import Session


_DEEPEST = 8


def _is_shallow(value: object, depth: int = 0) -> bool:
    if depth >= _DEEPEST:
        return False
    if isinstance(value, dict):
        value = list(value.values())
    return not isinstance(value, list) or all(_is_shallow(each, depth + 1) for each in value)


def _parse(line: bytes) -> Json:
    try:
        request = json.loads(line)
    except (ValueError, RecursionError):
        request = None
    if not (isinstance(request, dict) and _is_shallow(request)):
        raise MailError("bad_request", f"A request is one line of JSON: an object, at most {_DEEPEST} levels deep.")
    return request


def require_allowed(session: Session, declared: operation.Operation, arguments: Json) -> None:
    """What a key that `--allow` limits may run."""
    if session.allowed is None:
        return
    allowed = ", ".join(session.allowed)
    if "key" not in declared.callers or arguments.get("repair"):
        raise MailError("not_allowed", f"This key is limited to {allowed}. Run that on the server itself.")
    if declared.actor is None:
        return
    agent = arguments.get(declared.actor)
    if declared.actor == "event" and isinstance(agent, dict):
        agent = agent.get("agent")
        if agent is None:
            return  # The operation names the conversation, and only with a name that is allowed.
    if not (isinstance(agent, str) and session.may_be(agent)):
        message = f"This key may act only as {allowed}, not as {str(agent)[:200]}."
        raise MailError("not_allowed", message, allowed=session.allowed)


class Server:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._lines = streams.Lines(0, MOST_BYTES)
        self._heard = self._spoke = time.monotonic()
        self._defaults = session.caller.copy()
        self._scope = session.scope
        session.source, session.listener = 0, 1
        session.on_pause = self._keep_in_touch
        session.on_alert = lambda question_id: self._say({"alert": question_id})

    def _say(self, document: Json) -> None:
        self._spoke = time.monotonic()
        try:
            streams.write(1, render(document).encode() + b"\n")
        except OSError:
            raise SystemExit(0) from None

    def _keep_in_touch(self) -> None:
        """During a wait. Ending without a release leaves the watch `stale`, which is the truth."""
        try:
            while self._lines.next(0) is not None:
                self._heard = time.monotonic()
        except (EOFError, OverflowError):
            raise SystemExit(0) from None
        if time.monotonic() - self._heard > SILENCE_SECONDS:
            raise SystemExit(0)
        if time.monotonic() - self._spoke > PING_SECONDS:
            self._say({"ping": True})

    def _adopt(self, caller: object) -> None:
        if not isinstance(caller, dict):
            raise MailError("bad_request", "`caller` is an object.")
        own, given = self._defaults, {name: value for name, value in caller.items() if value is not None}
        keys = limits.Each(limits.word, 40)("conversations", given.get("conversations", []))
        self._session.caller = {
            "command": limits.word("command", given.get("command", own["command"])),
            "identity": limits.line("identity", given.get("identity", "")) or None,
            "reader": limits.line("reader", given.get("reader", "")) or None,
            "conversations": [f"@{self._scope}{key[1:]}" if key[0] == "@" else self._scope + key for key in keys],
            "intervals": limits.line("intervals", given.get("intervals", own["intervals"])),
            "notify": limits.switch("notify", given.get("notify", False)),
            "spelled": own["spelled"],
        }

    def _run(self, request: Json) -> object:
        session, name, arguments = self._session, request.get("op"), request.get("args", {})
        if not (isinstance(name, str) and isinstance(arguments, dict)):
            raise MailError("bad_request", "A request has `op`, a string, and `args`, an object.")
        declared = operation.find_operation(name)
        if declared is None:
            raise MailError("bad_request", f"There is no operation {name[:80]!r}.")
        require_allowed(session, declared, arguments)
        self._adopt(request.get("caller", {}))
        session.patience = limits.between(0, SILENCE_SECONDS)("patience", request.get("patience", SILENCE_SECONDS))
        if self._scope and "event" in arguments:
            arguments["event"] = self._scoped(limits.hook_event("event", arguments["event"]))
        session.holder = None
        if declared.retry == "leased" and "id" in request:
            # The mail is leased under the request's id, so that a retry can take back what a lost answer held.
            session.holder = limits.message_id("id", request["id"])
            if request.get("retry"):
                operation.call(session, release, agent=arguments.get("agent", ""), holder=session.holder)
        return declared.run(session, arguments)

    def _scoped(self, event: Json) -> Json:
        scoped: Json = {name: self._scope + event[name] for name in ("key", "process") if name in event}
        return {**event, **scoped}

    def _answer(self, line: bytes) -> None:
        try:
            request = _parse(line)
            if "ping" not in request:
                self._say({"result": self._run(request)})
        except Exception as error:
            self._say(explain(error, self._session.path).document())

    def run(self) -> None:
        self._say({"agent_mail": __version__, "protocol": PROTOCOL})
        while True:
            try:
                line = self._lines.next(3600)
            except EOFError:
                return
            except OverflowError:
                self._say(MailError("too_large", f"A request is over the limit of {MOST_BYTES >> 20} MiB.").document())
                return
            self._heard = self._spoke = time.monotonic()
            if line and line.strip():
                self._answer(line)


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
