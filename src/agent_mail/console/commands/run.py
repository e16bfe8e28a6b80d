from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence

from agent_mail import harness
from agent_mail.console import output
from agent_mail.console.call import Call
from agent_mail.console.text import page
from agent_mail.harness.setup import private
from agent_mail.harness.setup.plan import Plan
from agent_mail.model import names, times
from agent_mail.runner.main import Options, Run
from agent_mail.runner.screen import Tone
from agent_mail.system import children, shim, signals


def _say(who: str, sentence: str, tone: Tone = "", quote: str = "", commands: Sequence[tuple[str, str]] = ()) -> None:
    sheet = page.for_stream(1)
    sheet.message(f"{time.strftime('%H:%M:%S')} {who} ", sentence, tone)
    sheet.quote(quote)
    for label, line in commands:
        sheet.message("    ", label + line, "")
    output.write(sheet.text())


def _check(call: Call) -> None:
    args, problems = call.args, call.problems
    if not (args.harness or args.words or problems.found):
        problems.add("usage", "Say what to run: --harness NAME, or a program after --.")
    if people := [agent for agent in args.agent if names.is_person(agent)]:
        problems.add("invalid_identity", f"{people[0]} is a person, and only agents can be run.")
    if args.task is not None and not args.task.strip():
        problems.add("invalid_value", "--task is blank. Say what is to be done, or leave it out.")
    if args.budget is not None and not (args.harness and harness.load(args.harness).reports_cost):
        able = ", ".join(name for name in harness.HARNESSES if harness.load(name).reports_cost)
        message = f"{args.harness or 'A program'} reports no cost, so --budget could not be kept. These do: {able}."
        problems.add("conflict", f"{message} Use --max-turns.")


def _leave_the_project(name: str) -> None:
    """`run` loads code and starts helpers while turns are at work, so it goes on as the copy that they cannot edit."""
    plan = Plan(name, os.getcwd(), None)
    if plan.is_private and not private.is_running():
        private.make()
        if sys.platform != "win32":
            os.execve(plan.program[0], [*plan.program, *sys.argv[1:]], children.environment(shim.variables))


def run(call: Call) -> None:
    output.use_text("run")
    _check(call)
    args, box = call.args, call.box
    if args.harness:
        _leave_the_project(args.harness)
    options = Options(
        agents=list(dict.fromkeys(args.agent)),
        harness=args.harness,
        words=args.words,
        worktrees=args.worktrees,
        task=args.task,
        max_turns=args.max_turns,
        turn_timeout=(times.length(args.turn_timeout) or 0) / times.SECOND,
        budget=args.budget,
    )
    signals.unwind()
    call.status = Run(box, _say, options).run()
