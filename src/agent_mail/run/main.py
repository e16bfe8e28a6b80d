"""`run` from its start to its end: the names, the folders, the task, and the exit status."""

from __future__ import annotations

import os
from typing import Literal, NamedTuple

from agent_mail import harness
from agent_mail.base import names, times
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.base.text import one_line
from agent_mail.harness.hook.main import use_runnable_commands
from agent_mail.run import brakes, git, goal, members
from agent_mail.run.conversation import is_id, way_to_open
from agent_mail.run.errand import Stage
from agent_mail.run.files import Files
from agent_mail.run.loop import Loop
from agent_mail.run.program import Role, locate
from agent_mail.run.records import History, News, Terms
from agent_mail.run.screen import Screen
from agent_mail.run.team_file import Profile
from agent_mail.run.workshop import Workshop
from agent_mail.system import process
from agent_mail.system.commands import shell_line

STUCK = 3  # An exit status.


class Options(NamedTuple):
    """The team, and the flags with their defaults."""

    profiles: list[Profile]
    team: str | None = None
    worktrees: bool = False
    check: str | None = None
    prepare: str | None = None
    base: str | None = None
    land: bool = False
    task: str | None = None
    again: bool = False
    exit_if_stuck: bool = False
    max_turns: int = 60
    max_parallel: int = 8
    turn_timeout: str = "1h"
    budget: float | Literal["none"] | None = None

    @property
    def agents(self) -> list[str]:
        return [profile.agent for profile in self.profiles]

    @property
    def turn_seconds(self) -> float:
        return (times.length(self.turn_timeout) or 0) / times.SECOND

    @property
    def without_cost(self) -> list[str]:
        """The agents that no budget can hold."""
        return [each.agent for each in self.profiles if not (each.harness and harness.load(each.harness).reports_cost)]


def _terms(options: Options) -> Terms:
    """Spending is counted for the task, or else for the project, so that another team does not get a budget anew."""
    lead = options.agents[0]
    budget, purse = None, f"{names.project_of(lead)} unlimited"
    if options.budget is None:
        budget, purse = brakes.DAILY_BUDGET, f"{names.project_of(lead)} daily"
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


def _role(box: Connection, profile: Profile, everyone: list[Profile]) -> Role:
    words = profile.words
    if profile.harness:
        locate(harness.load(profile.harness).programs[0])
    else:
        path = locate(words[0])
        words = [path if os.path.dirname(words[0]) else words[0], *words[1:]]
    files = Files(box.remote or os.path.realpath(box.link.path), profile.agent)
    team = [f"{each.agent} ({each.note})" if each.note else each.agent for each in everyone if each is not profile]
    return Role(profile.agent, profile.harness, words, os.getcwd(), files, team, profile.instructions)


def _workshop(box: Connection, screen: Screen, options: Options, terms: Terms) -> Workshop:
    repo = git.open_repository(
        os.getcwd(), options.base, options.check, options.prepare, options.turn_seconds, lands=options.land
    )
    terms["checks"], terms["repository"] = "tasks", box.located(str(repo.common))
    return Workshop(repo, terms, screen, options.agents[0], options.land)


def _take_over_old_state(box: Connection, terms: Terms, role: Role, task_id: str | None) -> None:
    """What 0.8.0 kept in a file goes into the mailbox."""
    if old := role.files.old_memory():
        history: History | None = None
        if is_id(old.get("conversation")):
            history = {
                "id": old["conversation"],
                "is_greeted": bool(old.get("is_greeted")),
                "failed_resumes": 0,
                "tokens": old.get("tokens_so_far", 0),
                "cost": None,
            }
        name, _, folder = old.get("place", "").partition(" ")
        is_same_budget = not terms["is_daily"] and old.get("spent_on") == (terms["goal"] or "")
        box.call(
            members.run_adopt,
            terms=terms,
            agent=role.agent,
            place=role._replace(harness=name, folder=folder).place(box),
            history=history,
            task_id=task_id,
            spent=old.get("spent", 0) if is_same_budget else 0,
            questions=list(old.get("questions", {}).values()),
        )
    role.files.delete_old_state()


def _settle_in(box: Connection, stage: Stage, role: Role) -> Role:
    role.files.make_folder()
    task = box.call(members.run_adopt_tasks, terms=stage.terms, agent=role.agent)
    _take_over_old_state(box, stage.terms, role, task)
    if stage.workshop:
        role = role._replace(folder=git.provide(stage.workshop.repo, role.agent, task))
    return role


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


def _introduce(box: Connection, screen: Screen, terms: Terms, roles: list[Role], options: Options) -> None:
    agents, places = options.agents, [role.place(box) for role in roles]
    if options.team:
        _show_flags(screen, options)
    opening = box.call(members.run_opening, terms=terms, agents=agents, places=places)
    if terms["budget"] is not None and not terms["is_daily"]:
        screen.say("run", f"has spent ${opening['spent']:.2f} of its budget of ${terms['budget']:.2f} so far.")
    if terms["budget"] is not None and 0 < len(options.without_cost) < len(roles):
        screen.say(
            "run", f"has no cost reported for {', '.join(options.without_cost)}, so no budget covers that.", "yellow"
        )
    for role, profile in zip(roles, options.profiles, strict=True):
        commands = _as_resolved(profile) if options.team else []
        commands.append(("Its turns' output: ", role.files.log))
        if conversation := opening["conversations"].get(role.agent):
            commands.append(("To open its conversation: ", way_to_open(role, conversation)))
        screen.say(role.agent, f"waits for mail in {role.folder}", commands=commands)


def _exit_status(box: Connection, stage: Stage, options: Options, news: News) -> int:
    screen, terms, workshop = stage.screen, stage.terms, stage.workshop
    if workshop:
        workshop.clear_up(box, tidies=True)
    if terms["goal"] and news["goal"]:
        status = goal.conclude(box, screen, workshop.repo if workshop else None, terms["goal"], news["goal"])
        goal.name_leftovers(box, screen, options.agents, terms["goal"])
        return status
    # A service starts `run` again after a failure, which would bring a retired name back.
    is_retired = terms["goal"] is None and any(member["state"] == "left" for member in news["members"].values())
    screen.say("run", "ends, since it has no agent left.", "" if is_retired else "red")
    return 0 if is_retired else 1


def run_team(box: Connection, screen: Screen, options: Options) -> int:
    """Returns the exit status."""
    terms = _terms(options)
    use_runnable_commands(box)
    workshop = _workshop(box, screen, options, terms) if options.worktrees else None
    mailbox = None if box.remote else box.link.path
    stage = Stage(terms, mailbox, options.turn_seconds, screen, options.check, workshop, options.exit_if_stuck)
    loop = Loop(box, stage, [_role(box, each, options.profiles) for each in options.profiles], options.profiles)
    try:
        loop.take_names()
        if options.task:
            goal.refuse_beside_unfinished(box, options.agents[0], options.task)
            terms["goal"] = goal.give(box, screen, options.agents[0], options.task, options.again)
        loop.roles = {agent: _settle_in(box, stage, role) for agent, role in loop.roles.items()}
        if workshop:
            workshop.clear_up(box, tidies=True)
        _introduce(box, screen, terms, list(loop.roles.values()), options)
        news = loop.work()
        if loop.is_stuck:
            screen.say("run", "ends, since only a person can move the task. The same line continues it.", "yellow")
            return STUCK
        return _exit_status(box, stage, options, news)
    except OSError as error:  # The mailbox's own failures are MailErrors by now.
        message = f"`run` cannot use a file of its own ({error}). Set XDG_STATE_HOME to another folder."
        raise MailError("invalid_setting", message) from None
    finally:
        loop.give_names_up()
