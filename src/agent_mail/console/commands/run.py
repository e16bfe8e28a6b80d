from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence

from agent_mail import arguments, harness
from agent_mail.console import output
from agent_mail.console.text import page
from agent_mail.harness.setup import private
from agent_mail.harness.setup.plan import Plan
from agent_mail.mailbox import Mailbox
from agent_mail.model import limits, names, times
from agent_mail.model.errors import Problems
from agent_mail.operation import Arg, Manual, command
from agent_mail.runner.main import Options, Run
from agent_mail.runner.screen import Tone
from agent_mail.system import children, shim, signals

_HEADLESS = ("claude", "codex", "gemini", "copilot", "opencode", "pi")


def _say(who: str, sentence: str, tone: Tone = "", quote: str = "", commands: Sequence[tuple[str, str]] = ()) -> None:
    sheet = page.for_stream(1)
    sheet.message(f"{time.strftime('%H:%M:%S')} {who} ", sentence, tone)
    sheet.quote(quote)
    for label, line in commands:
        sheet.message("    ", label + line, "")
    output.write(sheet.text())


def _check(args: Options) -> None:
    problems = Problems()
    if not (args.harness or args.words):
        problems.add("usage", "Say what to run: --harness NAME, or a program after --.")
    if people := [agent for agent in args.agents if names.is_person(agent)]:
        problems.add("invalid_identity", f"{people[0]} is a person, and only agents can be run.")
    if args.task is not None and not args.task.strip():
        problems.add("invalid_value", "--task is blank. Say what is to be done, or leave it out.")
    if args.budget is not None and not (args.harness and harness.load(args.harness).reports_cost):
        able = ", ".join(name for name in harness.HARNESSES if harness.load(name).reports_cost)
        message = f"{args.harness or 'A program'} reports no cost, so --budget could not be kept. These do: {able}."
        problems.add("conflict", f"{message} Use --max-turns.")
    problems.raise_any()


def _leave_the_project(name: str) -> None:
    """`run` loads code and starts helpers while turns are at work, so it goes on as the copy that they cannot edit."""
    plan = Plan(name, os.getcwd(), None)
    if plan.is_private and not private.is_running():
        private.make()
        if sys.platform != "win32":
            os.execve(plan.program[0], [*plan.program, *sys.argv[1:]], children.environment(shim.variables))


@command(
    Arg(
        "agent",
        limits.copied,
        "names",
        "The agents. Further ones report to the first, unless they have a coordinator.",
        required=True,
        dest="agents",
    ),
    Arg(
        "--harness",
        limits.one_of(*_HEADLESS),
        "what runs them",
        f"One of {', '.join(_HEADLESS)}. Without it, the words after `--` are a program.",
        dest="harness_name",
    ),
    Arg("--worktrees", limits.switch, "one each", "Gives each further agent a git worktree and a branch."),
    Arg(
        "--task",
        limits.body,
        "TEXT",
        "Assigns this from human:operator to the first agent, once. `run` ends when it is reported done, or "
        "with status 1 if it is declined.",
    ),
    Arg("--max-turns", limits.count, "N", "The most turns of each agent in an hour.", read=arguments.whole_number),
    Arg("--turn-timeout", limits.duration, "45m", "A longer turn is ended, and has failed."),
    Arg(
        "--budget",
        limits.between(0, 1_000_000),
        "USD",
        "No turn starts once the agents together have cost this much. The harness must report its cost.",
        read=arguments.number,
    ),
    Arg(
        "words",
        limits.Each(limits.string, 1000),
        "after --",
        "After `--`: the harness's further flags, or a program, which gets each delivery as JSON on stdin.",
    ),
    manual=Manual(
        "Start an agent's turn when mail comes.",
        "It stays in the foreground, and prints for a person. An idle agent has no process: each turn is one headless "
        "run of its harness, which continues the same conversation.",
        "",
        (
            "run web:lead web:api --harness claude --worktrees --task 'Add refunds' -- --permission-mode acceptEdits",
            "run ci:tests -- ./run-tests.sh",
        ),
        mutating=True,
        terse=True,
        for_a_person=True,
    ),
)
def run(
    *agents: str,
    harness_name: str | None = None,
    worktrees: bool = False,
    task: str | None = None,
    max_turns: int = 60,
    turn_timeout: str = "1h",
    budget: float | None = None,
    words: Sequence[str] = (),
) -> int:
    options = Options(
        agents=list(dict.fromkeys(agents)),
        harness=harness_name,
        words=list(words),
        worktrees=worktrees,
        task=task,
        max_turns=max_turns,
        turn_timeout=(times.length(turn_timeout) or 0) / times.SECOND,
        budget=budget,
    )
    _check(options)
    with Mailbox() as box:
        if harness_name:
            _leave_the_project(harness_name)
        signals.unwind()
        return Run(box, _say, options).run()
