"""The commands that take mail or wait for it. Mail is read only once it has reached stdout."""

from __future__ import annotations

from agent_mail import harness
from agent_mail.console import output
from agent_mail.model import limits
from agent_mail.system import signals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agent_mail.console.call import Call

# What the keys of `read --envelope` take, besides the messages.
_ENVELOPE_BYTES = 1200


def _timeout(call: Call) -> float | None:
    """How long to wait, or None not to wait. By default it is less than the harness allows a command."""
    typed: float | None = call.args.timeout
    if typed is not None or not call.args.wait:
        return typed
    return min((shell.wait_seconds for shell in harness.shells().values()), default=limits.WAIT_SECONDS)


def deliver(call: Call, **options: Any) -> None:
    """`receive`, and the wait that follows a send."""
    box, timeout = call.box, _timeout(call)
    signals.unwind()
    box.link.stays_open = True
    box.link.listener = None if timeout is None else 1
    handover = box.receive(timeout=timeout, **options)
    with handover as delivery:
        box.link.listener = None
        output.emit(delivery)
        if handover.holder:
            output.require_taken()


def receive(call: Call) -> None:
    deliver(call, **call.options)


def read(call: Call) -> None:
    args, box, options = call.args, call.box, dict(call.options)
    signals.unwind()
    box.link.stays_open = True
    if harness.shells() and "limit" not in call.given:
        options["budget"] = limits.DELIVERY_BYTES - (_ENVELOPE_BYTES if args.envelope else 0)
    handover = box.read_envelope(**options) if args.envelope else box.read(**options)
    with handover as found:
        if isinstance(found, list):
            output.emit(output.pick(found, args.fields))
        else:
            output.emit({**found, "messages": output.pick(found["messages"], args.fields)})
        if handover.holder:
            output.require_taken()


def watch(call: Call) -> None:
    box = call.box
    signals.unwind()
    box.link.listener = 1
    seconds = 0 if call.args.once else call.args.timeout_minutes * 60
    output.emit(box.watch(timeout=seconds, **call.options))
