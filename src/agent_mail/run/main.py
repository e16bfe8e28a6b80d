"""`run` from its start to its end: the names, the folders, the task, and the exit status."""

from __future__ import annotations

import os
from typing import Literal, NamedTuple

from agent_mail import harness
from agent_mail.base import names
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.harness.hook.main import use_runnable_commands
from agent_mail.run import brakes, git, goal, members
from agent_mail.run.conversation import is_id, way_to_open
from agent_mail.run.errand import Stage
from agent_mail.run.files import Files
from agent_mail.run.loop import Loop
from agent_mail.run.program import Role, locate
from agent_mail.run.records import History, News, Terms
from agent_mail.run.screen import Screen
from agent_mail.run.workshop import Workshop
from agent_mail.system import process


class Options(NamedTuple):
    agents: list[str]
    harness: str | None
    words: list[str]
    worktrees: bool
    check: str | None
    prepare: str | None
    base: str | None
    land: bool
    task: str | None
    max_turns: int
    max_parallel: int
    turn_timeout: float
    budget: float | Literal["none"] | None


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


def _roles(box: Connection, options: Options) -> list[Role]:
    words = options.words
    if options.harness:
        locate(harness.load(options.harness).programs[0])
    else:
        path = locate(words[0])
        words = [path if os.path.dirname(words[0]) else words[0], *words[1:]]
    mailbox = box.remote or os.path.realpath(box.link.path)
    team = {agent: [other for other in options.agents if other != agent] for agent in options.agents}
    return [Role(agent, options.harness, words, os.getcwd(), Files(mailbox, agent), team[agent]) for agent in team]


def _workshop(box: Connection, screen: Screen, options: Options, terms: Terms) -> Workshop:
    repo = git.open_repository(
        os.getcwd(), options.base, options.check, options.prepare, options.turn_timeout, lands=options.land
    )
    terms["checks"], terms["repository"] = "tasks", box.located(str(repo.common))
    return Workshop(repo, terms, screen, options.agents[0], options.land)


def _take_over_old_state(box: Connection, terms: Terms, role: Role) -> None:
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
            spent=old.get("spent", 0) if is_same_budget else 0,
            questions=list(old.get("questions", {}).values()),
        )
    role.files.delete_old_state()


def _settle_in(box: Connection, stage: Stage, role: Role) -> Role:
    role.files.make_folder()
    _take_over_old_state(box, stage.terms, role)
    task = box.call(members.run_adopt_tasks, terms=stage.terms, agent=role.agent)
    if stage.workshop:
        role = role._replace(folder=git.provide(stage.workshop.repo, role.agent, task))
    return role


def _introduce(box: Connection, screen: Screen, terms: Terms, roles: list[Role]) -> None:
    agents, places = [role.agent for role in roles], [role.place(box) for role in roles]
    opening = box.call(members.run_opening, terms=terms, agents=agents, places=places)
    if terms["budget"] is not None and not terms["is_daily"]:
        screen.say("run", f"has spent ${opening['spent']:.2f} of its budget of ${terms['budget']:.2f} so far.")
    for role in roles:
        commands = [("Its turns' output: ", role.files.log)]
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
    stage = Stage(terms, None if box.remote else box.link.path, options.turn_timeout, screen, options.check, workshop)
    loop = Loop(box, stage, _roles(box, options))
    try:
        loop.take_names()
        if options.task:
            goal.refuse_beside_unfinished(box, options.agents[0], options.task)
            terms["goal"] = goal.give(box, screen, options.agents[0], options.task)
        loop.roles = {agent: _settle_in(box, stage, role) for agent, role in loop.roles.items()}
        if workshop:
            workshop.clear_up(box, tidies=True)
        _introduce(box, screen, terms, list(loop.roles.values()))
        return _exit_status(box, stage, options, loop.work())
    except OSError as error:  # The mailbox's own failures are MailErrors by now.
        message = f"`run` cannot use a file of its own ({error}). Set XDG_STATE_HOME to another folder."
        raise MailError("invalid_setting", message) from None
    finally:
        loop.give_names_up()
