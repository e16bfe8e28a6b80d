from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import Any

from agent_mail import harness
from agent_mail.base import arguments, environment, limits, names, output
from agent_mail.base.connection import Connection
from agent_mail.base.errors import Problems
from agent_mail.base.operation import Arg, Manual, command
from agent_mail.harness.setup import private
from agent_mail.harness.setup.plan import Plan
from agent_mail.run import team_file
from agent_mail.run.team_file import Options
from agent_mail.system import commands, signals

_NEEDS = {"prepare": "worktrees", "base": "worktrees", "land": "worktrees", "again": "task", "exit_if_stuck": "task"}


def _read_budget(label: str, word: str) -> float | str:
    return word if word == "none" else arguments.number(label, word)


def _budget(label: str, value: object) -> object:
    return value if value == "none" else limits.between(0, 1_000_000)(label, value)


def _check(args: Options) -> None:
    problems = Problems()
    if not args.agents:
        problems.add("usage", "Missing AGENT. Name the agents, or give --team a file with a section for each.")
    if people := [agent for agent in args.agents if names.is_person(agent)]:
        problems.add("invalid_identity", f"{people[0]} is a person, and only agents can be run.")
    for flag, text in (("--task", args.task), ("--check", args.check), ("--prepare", args.prepare)):
        if text is not None and not text.strip():
            problems.add("invalid_value", f"{flag} is blank. Say what is to be done, or leave it out.")
    for name, needed in _NEEDS.items():
        if getattr(args, name) and not getattr(args, needed):
            problems.add("conflict", f"--{name.replace('_', '-')} needs --{needed}. Add that, or leave it out.")
    if args.budget not in (None, "none") and args.agents and args.without_cost == args.agents:
        able = ", ".join(name for name in environment.HARNESSES if harness.load(name).reports_cost)
        message = f"{args.profiles[0].harness or 'A program'} reports no cost, so --budget could not be kept."
        problems.add("conflict", f"{message} These do: {able}. Use --max-turns.")
    problems.raise_any()


def _leave_the_project(name: str) -> None:
    """`run` loads code and starts helpers while turns are at work, so it goes on as the copy that they cannot edit."""
    plan = Plan(name, os.getcwd(), None)
    if plan.is_private and not private.is_running():
        private.make()
        if sys.platform != "win32":
            os.execve(plan.program[0], [*plan.program, *sys.argv[1:]], commands.environment(signals.shim_variables))


_USUAL = Options._field_defaults
# The team's file takes these too.
_FLAGS = (
    Arg(
        "--worktrees",
        limits.switch,
        "one each",
        "Gives each agent a git worktree and each job a branch, on which `run` lands a task that is reported done.",
    ),
    Arg(
        "--check",
        limits.line,
        "COMMAND",
        "A line of the shell that must pass before a task is done. Without --worktrees it checks only whole jobs.",
    ),
    Arg("--prepare", limits.line, "COMMAND", "Runs in a worktree before a task or a check begins there, as `npm ci`."),
    Arg("--base", limits.word, "BRANCH", "Where jobs start. By default the branch that is checked out."),
    Arg("--land", limits.switch, "merge a green job", "Fast-forwards the base to each job that is done."),
    Arg(
        "--task",
        limits.body,
        "TEXT",
        "Assigns this from human:operator to the first agent, once. `run` ends when it is done, and leaves it to "
        "you to accept, or with status 1 if it is declined.",
    ),
    Arg("--again", limits.switch, "do it anew", "Assigns a --task anew that was finished. One that is not goes on."),
    Arg("--exit-if-stuck", limits.switch, "for scripts", "Ends with status 3 once only a person can move the --task."),
    Arg(
        "--max-turns",
        limits.count,
        "N",
        "The most turns of each agent in an hour.",
        read=arguments.whole_number,
        default=_USUAL["max_turns"],
    ),
    Arg(
        "--max-parallel",
        limits.count,
        "N",
        "The most turns that run at once.",
        read=arguments.whole_number,
        default=_USUAL["max_parallel"],
    ),
    Arg(
        "--turn-timeout",
        limits.duration,
        "45m",
        "A longer turn is ended, and has failed.",
        default=_USUAL["turn_timeout"],
    ),
    Arg(
        "--budget",
        _budget,
        "USD, or none",
        "What the agents together may cost. The harness must report its cost. By default such a harness may spend "
        "$100 in any 24 hours, unless a subscription pays. `none` lifts that.",
        read=_read_budget,
    ),
)


@command(
    Arg(
        "agent",
        limits.copied,
        "names",
        "The agents. Further ones report to the first, unless they have a coordinator. "
        "With --team, only these of its agents.",
        dest="agents",
    ),
    Arg(
        "--team",
        limits.path,
        "FILE",
        "An INI file. [team] takes the flags of `run`, and defaults for the agents. Each other section is an agent, "
        "with harness or program, flags, instructions, note, coordinator and pool. The command line wins over [team].",
    ),
    Arg(
        "--harness",
        limits.one_of(*team_file.HEADLESS),
        "what runs them",
        f"One of {', '.join(team_file.HEADLESS)}. Without it, the words after `--` are a program.",
        dest="harness_name",
    ),
    *_FLAGS,
    Arg(
        "words",
        limits.Each(limits.string, 1000),
        "after --",
        "After `--`: the harness's further flags, or a program, which gets each delivery as JSON on stdin.",
    ),
    manual=Manual(
        "Start an agent's turn when mail comes.",
        "It stays in the foreground, and prints for a person. An idle agent has no process: each turn is one headless "
        "run of its harness. It takes its jobs one at a time, and has a conversation for each.",
        "",
        (
            "run web:lead web:api --harness claude --worktrees --check 'make test' --task 'Add refunds' "
            "-- --permission-mode acceptEdits",
            "run --team team.ini",
            "run ci:tests -- ./run-tests.sh",
        ),
        mutating=True,
        terse=True,
        for_a_person=True,
    ),
)
def run(
    *agents: str, team: str | None = None, harness_name: str | None = None, words: Sequence[str] = (), **flags: Any
) -> int:
    # Not at the top, since `describe` loads this file for the declaration alone.
    from agent_mail.run.main import run_team
    from agent_mail.run.screen import Screen

    written = team_file.read(team, _FLAGS) if team else team_file.TeamFile({}, {}, {})
    options = Options(team_file.profiles(written, agents, harness_name, words), team, **(written.flags | flags))
    _check(options)
    with Connection() as box:
        limits.intervals(box.caller["intervals"])  # With a bad setting, no turn could begin.
        for name in {profile.harness for profile in options.profiles if profile.harness}:
            _leave_the_project(name)
        signals.unwind()
        output.require_stdout()
        with contextlib.closing(Screen()) as screen:
            return run_team(box, screen, options)
