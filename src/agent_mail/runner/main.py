"""`run` from its start to its end: the names, the folders, the task, and the exit status."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from typing import NamedTuple

from agent_mail import harness, operations
from agent_mail.harness.hook.main import use_runnable_commands
from agent_mail.harness.setup.plan import Plan
from agent_mail.mailbox import Mailbox
from agent_mail.model import limits, names, times
from agent_mail.model.errors import MailError
from agent_mail.model.records import HookEvent, Notice
from agent_mail.model.runs import Goal, Seat
from agent_mail.model.steps import Step
from agent_mail.model.text import counted, one_line
from agent_mail.runner import worktrees
from agent_mail.runner.conversation import Conversation
from agent_mail.runner.files import Files
from agent_mail.runner.member import Member
from agent_mail.runner.program import Program, locate
from agent_mail.runner.screen import Screen, command
from agent_mail.runner.team import Team
from agent_mail.runner.turn import Terms
from agent_mail.system import children, process

_LONGEST_PULSE = 60
# Longer than a killed `run` takes to end its turns.
_OLD_TURN_SECONDS = 10
_LAST_WORD_SECONDS = 5
_MOST_TASKS = 1000


class Options(NamedTuple):
    agents: list[str]
    harness: str | None
    words: list[str]
    worktrees: bool
    task: str | None
    max_turns: int
    turn_timeout: float
    budget: float | None


def _variables(box: Mailbox, event: HookEvent, agent: str) -> dict[str, str]:
    """Ours, less the phone's token and what would make a turn seem to run inside whatever started `run`."""
    inherited = {name for shell in harness.HARNESSES.values() for name in (shell.variable, shell.marker)}
    inherited |= {"AGENT_MAIL_TURN_IN", "AGENT_MAIL_NTFY_TOKEN"}
    variables = {name: value for name, value in children.environment().items() if name not in inherited}
    variables |= {"AGENT_MAIL_ID": agent, "AGENT_MAIL_TURN": names.seat(event["key"], agent)}
    if not box.remote:
        variables["AGENT_MAIL_DB"] = box.link.path
    return variables


def _await_old_turn(agent: str, files: Files) -> None:
    """An agent has one turn at a time, also when `run` is killed and started again at once."""
    deadline = time.monotonic() + _OLD_TURN_SECONDS
    while process.lives(old := files.last_process()):
        if time.monotonic() > deadline:
            message = f"A turn of {agent} from an earlier `run` is still at work, as process {process.id_of(old)}."
            raise MailError("name_held", f"{message} End it first.")
        time.sleep(0.05)


def _where_they_work(places: dict[str, worktrees.Worktree]) -> Notice:
    listed = "; ".join(f"{agent} in {place.folder} on the branch {place.branch}" for agent, place in places.items())
    return {"code": "worktrees", "message": f"These agents each have a git worktree of your repository: {listed}."}


def _assign(box: Mailbox, say: Screen, agent: str, text: str) -> str:
    """The key comes from the words, so that the same line finds its task again."""
    key = "run-" + hashlib.sha256(f"{agent}\n{text}".encode()).hexdigest()[:32]
    subject = one_line(text.strip().splitlines()[0], 100)
    receipt = box.assign(sender=names.OPERATOR, to=agent, subject=subject, body=text, key=key)
    has = "had this task already, so it is not assigned again" if receipt.get("duplicate") else "has the task"
    say(agent, f"{has}: {receipt['id'][:8]} {subject}")
    return receipt["id"]


def _name_leftovers(box: Mailbox, say: Screen, agents: list[str], goal_id: str) -> None:
    """A lead can report its task done while those that it handed out are still open."""
    left = {task["id"] for agent in agents for task in box.tasks(agent, limit=_MOST_TASKS)["tasks"]} - {goal_id}
    if left:
        sentence = f"leaves {counted(len(left), 'other task')} open. Start it without --task to go on with that work."
        say("run", sentence, "yellow", commands=[("To list it: ", f"{command(Step('tasks'))} --text")])


def _conclude(box: Mailbox, say: Screen, goal_id: str, goal: Goal) -> int:
    """`run` assigned the task for the operator, so it closes it too. A declined one is left for the person."""
    if goal["is_done"]:
        say("run", "ends, since the task is done.", "green", goal["report"])
        if goal["state"] == "done":
            box.resolve(names.OPERATOR, goal_id)
            if goal["report_id"]:  # It has been printed, and would otherwise ring a phone as unread mail.
                box.ack(names.OPERATOR, goal["report_id"])
        return 0
    commands = []
    if goal["state"] == "declined":
        again = Step("assign", sender=names.OPERATOR, reopen=goal_id[:8], body="TEXT")
        commands = [("To send it back: ", command(again))]
        commands.append(("To close it: ", command(Step("resolve", names.OPERATOR, goal_id[:8]))))
    say("run", f"ends, since the task was {goal['state']} and is not done.", "red", goal["report"], commands)
    return 1


class Run:
    def __init__(self, box: Mailbox, say: Screen, options: Options) -> None:
        self._box = box
        self._say = say
        self._options = options
        self._event: HookEvent = {
            "kind": "start",
            "key": f"run:{os.getpid()}-{names.new_id()[:8]}",
            "process": process.name(os.getpid()),
        }
        halted = limits.intervals(box.caller["intervals"])["halted"]
        self._pulse_seconds = min(halted / times.SECOND / 2, _LONGEST_PULSE)
        command_line = options.words
        if options.harness:
            command_line = [harness.load(options.harness).programs[0], *options.words]
        self._command = [locate(command_line[0]), *command_line[1:]]
        use_runnable_commands(box)

    def _program(self, terms: Terms, files: Files) -> Program:
        if self._options.harness is None:
            return Program(self._command)
        plan = Plan(self._options.harness, terms.folder, None if self._box.remote else self._box.link.path)
        return Conversation(self._command, plan, terms.agent, files)

    def _member(self, agent: str, seat: Seat, folder: str) -> Member:
        box, options = self._box, self._options
        files = Files(box.remote or os.path.realpath(box.link.path), agent)
        _await_old_turn(agent, files)
        variables = _variables(box, self._event, agent)
        terms = Terms(self._event, agent, folder, variables, options.turn_timeout, self._pulse_seconds)
        return Member(box, self._say, terms, seat, files, self._program(terms, files), options.max_turns)

    def _members(self, seats: dict[str, Seat]) -> list[Member]:
        here, (_, *further) = os.getcwd(), self._options.agents
        places = {agent: worktrees.provide(here, agent) for agent in further if self._options.worktrees}
        folders = {agent: place.folder for agent, place in places.items()}
        members = [self._member(agent, seats[agent], folders.get(agent, here)) for agent in self._options.agents]
        if places:
            members[0].notices.append(_where_they_work(places))
        return members

    def _carry_over_spending(self, members: list[Member], goal_id: str | None) -> None:
        """A restart must not grant the budget a second time."""
        spent_on = None if self._options.budget is None else goal_id or ""
        for member in members:
            member.settle("budget", "`run` was started again.")
            if member.files.memory.get("spent_on") != spent_on:
                member.files.memory.update({"spent_on": spent_on, "spent": 0})
                member.files.save()

    def _work(self, seats: dict[str, Seat]) -> int:
        box, options = self._box, self._options
        members = self._members(seats)
        goal_id = _assign(box, self._say, options.agents[0], options.task) if options.task else None
        self._carry_over_spending(members, goal_id)
        for member in members:
            member.introduce()
        team = Team(box, self._say, self._event, members, options.budget)
        if options.budget is not None:
            self._say("run", f"has spent ${team.spent:.2f} of its budget of ${options.budget:.2f} so far.")
        try:
            goal = team.work(goal_id)
        finally:
            team.stop()
        if goal and goal_id:
            status = _conclude(box, self._say, goal_id, goal)
            _name_leftovers(box, self._say, options.agents, goal_id)
            return status
        self._say("run", "ends, since it has no agent left.", "red")
        return 1

    def run(self) -> int:
        """Returns the exit status."""
        box, agents = self._box, self._options.agents
        seats = box.call(operations.RUN_START, event=self._event, agents=agents)
        try:
            return self._work(seats)
        except OSError as error:  # The mailbox's own failures are MailErrors by now.
            raise MailError("invalid_setting", f"`run` cannot use a file of its own: {error}") from None
        finally:
            box.link.patience = _LAST_WORD_SECONDS
            box.hurry(time.monotonic() + _LAST_WORD_SECONDS)
            with contextlib.suppress(MailError):  # The end of this process says the same.
                box.call(operations.RUN_END, event=self._event, agents=agents)
