"""Declarations that are to move beside their functions."""

from __future__ import annotations

from agent_mail.core.run import turns as run_turns
from agent_mail.core.run import watch as run_watch
from agent_mail.model import limits
from agent_mail.operation import Arg, operation

run_turns.start.__name__ = "run_start"
operation(Arg("event", limits.hook_event), Arg("agents", limits.copied), retry="safe", callers=("key",), pace="quick")(
    run_turns.start
)
run_watch.wait.__name__ = "run_wait"
operation(
    Arg("event", limits.hook_event),
    Arg("agents", limits.copied),
    Arg("running", limits.copied),
    Arg("held", limits.copied),
    Arg("aside", limits.Each(limits.word, 100000)),
    Arg("shown", limits.ids),
    Arg("timeout", limits.seconds),
    Arg("since", limits.instant),
    Arg("goal", limits.message_id),
    retry="safe",
    callers=("key",),
    pace="timed",
)(run_watch.wait)
run_turns.begin.__name__ = "run_begin"
operation(
    Arg("event", limits.hook_event),
    Arg("agent", limits.identity),
    Arg("budget", limits.count),
    Arg("aside", limits.ids),
    Arg("alone", limits.message_id),
    retry="safe",
    callers=("key",),
    pace="quick",
)(run_turns.begin)
run_turns.pulse.__name__ = "run_pulse"
operation(
    Arg("event", limits.hook_event),
    Arg("agent", limits.identity),
    Arg("has_output", limits.switch),
    retry="safe",
    callers=("key",),
    pace="quick",
)(run_turns.pulse)
run_turns.finish.__name__ = "run_finish"
operation(
    Arg("event", limits.hook_event),
    Arg("agent", limits.identity),
    Arg("outcome", limits.one_of("ok", "failed", "timeout", "stopped")),
    Arg("seconds", limits.between(0, 1 << 40)),
    Arg("tokens", limits.between(0, 1 << 40)),
    Arg("cost", limits.between(0, 1 << 40)),
    Arg("was_alone", limits.switch),
    Arg("cause", limits.line),
    retry="safe",
    callers=("key",),
    pace="quick",
)(run_turns.finish)
run_turns.end.__name__ = "run_end"
operation(Arg("event", limits.hook_event), Arg("agents", limits.copied), retry="safe", callers=("key",), pace="quick")(
    run_turns.end
)
