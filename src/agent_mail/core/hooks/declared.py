"""Declarations that are to move beside their functions."""

from __future__ import annotations

from agent_mail.core.hooks import events
from agent_mail.core.hooks import watch as hook_watch
from agent_mail.model import limits
from agent_mail.operation import Arg, operation

events.answer.__name__ = "hook_event"
operation(Arg("event", limits.hook_event), retry="safe", callers=("key",), pace="quick")(events.answer)
events.carry.__name__ = "hook_carry"
operation(
    Arg("agent", limits.identity),
    Arg("holder", limits.message_id),
    Arg("event", limits.hook_event),
    Arg("via", limits.one_of("start", "ahead", "turn", "tool")),
    retry="safe",
    callers=("key",),
    pace="quick",
)(events.carry)
hook_watch.is_needed.__name__ = "hook_needs_watch"
operation(Arg("event", limits.hook_event), retry="safe", callers=("key",), pace="quick")(hook_watch.is_needed)
hook_watch.wait.__name__ = "hook_watch"
operation(
    Arg("event", limits.hook_event), Arg("timeout", limits.seconds), retry="safe", callers=("key",), pace="endless"
)(hook_watch.wait)
hook_watch.wake_failed.__name__ = "hook_wake_failed"
operation(Arg("event", limits.hook_event), retry="safe", callers=("key",), pace="quick")(hook_watch.wake_failed)
