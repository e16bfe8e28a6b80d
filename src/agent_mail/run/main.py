"""`run` from its start to its end: the names, the folders, the task, and the exit status."""

from __future__ import annotations

import os
import zlib

from agent_mail import harness
from agent_mail.base import names
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.base.text import one_line
from agent_mail.harness.hook.main import use_runnable_commands
from agent_mail.run import git, goal, members, state_folder, upgrade
from agent_mail.run.harness_program import way_to_open
from agent_mail.run.loop import Loop
from agent_mail.run.program import locate
from agent_mail.run.records import RunNews, RunTerms
from agent_mail.run.screen import Screen
from agent_mail.run.team_file import Options, Profile
from agent_mail.run.worker import Shared
from agent_mail.system import process
from agent_mail.system.command_lines import shell_line

_STUCK = 3  # An exit status.
_DAILY_BUDGET = 100.0


def _terms(options: Options) -> RunTerms:
    """Spending is counted for the task, or else for the project, so that another team does not get a budget anew."""
    lead = options.agents[0]
    budget, purse = None, f"{names.project_of(lead)} unlimited"
    if options.budget is None:
        budget, purse = _DAILY_BUDGET, f"{names.project_of(lead)} daily"
    elif options.budget != "none":
        budget, purse = options.budget, goal.key(lead, options.task) if options.task else names.project_of(lead)
    return {
        "id": f"run:{os.getpid()}-{names.new_id()[:8]}",
        "process": process.name(os.getpid()),
        "max_turns": options.max_turns,
        "max_parallel": options.max_parallel,
        "budget": budget,
        "is_daily": options.budget is None,
        "purse": purse,
        "goal": None,
        "checks": "jobs" if options.check else None,
        "repository": None,
    }


def _on_this_machine(box: Connection, profile: Profile) -> Profile:
    words = profile.words
    if profile.harness:
        locate(harness.load(profile.harness).programs[0])
    else:
        path = locate(words[0])
        words = [path if os.path.dirname(words[0]) else words[0], *words[1:]]
    mailbox = zlib.crc32(os.fsencode(box.remote or os.path.realpath(box.link.path)))
    own_folder = state_folder() / f"{mailbox:08x}" / profile.agent.replace(":", "_")
    return profile._replace(words=words, folder=os.getcwd(), own_folder=str(own_folder))


def _settle_in(box: Connection, shared: Shared, profile: Profile) -> Profile:
    os.makedirs(profile.own_folder, 0o700, exist_ok=True)
    task = upgrade.take_over(box, shared.terms, profile)
    return profile._replace(folder=git.provide(shared.repo, profile.agent, task)) if shared.repo else profile


def _as_resolved(profile: Profile) -> list[tuple[str, str]]:
    facts = {
        "It runs: ": shell_line([profile.harness, *profile.words] if profile.harness else profile.words),
        "It reports to: ": profile.coordinator,
        "Its note: ": profile.note,
        "Its instructions: ": one_line(profile.instructions, 200),
        "It takes a pool's tasks: ": None if profile.takes_pool else "no",
    }
    return [(label, value) for label, value in facts.items() if value]


def _show_flags(screen: Screen, options: Options) -> None:
    given = []
    for name, usual in Options._field_defaults.items():
        if (value := getattr(options, name)) != usual:
            flag = f"--{name.replace('_', '-')}"
            given += [flag] if value is True else [flag, one_line(str(value), 200)]
    screen.say("run", f"has a team under {options.agents[0]}", commands=[("Its flags: ", shell_line(given))])


def _introduce(box: Connection, shared: Shared, team: list[Profile]) -> None:
    screen, terms, options = shared.screen, shared.terms, shared.options
    if options.team:
        _show_flags(screen, options)
    places, uncovered = [profile.place(box) for profile in team], options.without_cost
    opening = box.call(members.run_opening, terms=terms, agents=options.agents, places=places)
    if terms["budget"] is not None and not terms["is_daily"]:
        screen.say("run", f"has spent ${opening['spent']:.2f} of its budget of ${terms['budget']:.2f} so far.")
    if terms["budget"] is not None and 0 < len(uncovered) < len(team):
        screen.say("run", f"has no cost reported for {', '.join(uncovered)}, so no budget covers that.", "yellow")
    for profile, as_given in zip(team, options.profiles, strict=True):
        commands = _as_resolved(as_given) if options.team else []
        commands.append(("Its turns' output: ", profile.log))
        if conversation := opening["conversations"].get(profile.agent):
            commands.append(("To open its conversation: ", way_to_open(profile, conversation)))
        screen.say(profile.agent, f"waits for mail in {profile.folder}", commands=commands)


def _exit_status(box: Connection, shared: Shared, news: RunNews) -> int:
    screen, task_id = shared.screen, shared.terms["goal"]
    shared.clear_up(box, tidies=True)
    if task_id and news["goal"]:
        status = goal.conclude(box, screen, shared.repo, task_id, news["goal"])
        goal.name_leftovers(box, screen, shared.options.agents, task_id)
        return status
    # A service starts `run` again after a failure, which would bring a retired name back.
    is_retired = task_id is None and any(member["state"] == "left" for member in news["members"].values())
    screen.say("run", "ends, since it has no agent left.", "" if is_retired else "red")
    return 0 if is_retired else 1


def run_team(box: Connection, screen: Screen, options: Options) -> int:
    """Returns the exit status."""
    terms, repo = _terms(options), None
    use_runnable_commands(box)
    if options.worktrees:
        seconds = options.turn_seconds
        repo = git.open_repository(os.getcwd(), options.base, options.check, options.prepare, seconds, options.land)
        terms["checks"], terms["repository"] = "tasks", box.located(str(repo.common))
    shared = Shared(terms, options, screen, None if box.remote else box.link.path, repo)
    loop = Loop(box, shared, [_on_this_machine(box, profile) for profile in options.profiles])
    try:
        loop.take_names()
        if options.task:
            terms["goal"] = goal.give(box, screen, options.agents[0], options.task, options.again)
        loop.team = {agent: _settle_in(box, shared, profile) for agent, profile in loop.team.items()}
        shared.clear_up(box, tidies=True)
        _introduce(box, shared, list(loop.team.values()))
        news = loop.work()
        if loop.is_stuck:
            screen.say("run", "ends, since only a person can move the task. The same line continues it.", "yellow")
            return _STUCK
        return _exit_status(box, shared, news)
    except OSError as error:  # The mailbox's own failures are MailErrors by now.
        message = f"`run` cannot use a file of its own ({error}). Set XDG_STATE_HOME to another folder."
        raise MailError("invalid_setting", message) from None
    finally:
        loop.give_names_up()
