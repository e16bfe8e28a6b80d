"""`--task`: assigning it once, and ending `run` with its result. Accepting it is left to the person."""

from __future__ import annotations

import contextlib
import hashlib
import sys

from agent_mail.base import environment, names, times
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.base.session import Step
from agent_mail.base.text import counted, one_line
from agent_mail.inbox.ack import ack
from agent_mail.run import git, goal_state
from agent_mail.run.records import Goal
from agent_mail.run.screen import Screen, command
from agent_mail.system.command_lines import shell_line
from agent_mail.work.assign import assign
from agent_mail.work.obligations import result_in_words, usage_in_words
from agent_mail.work.tasks import tasks

_MOST_TASKS = 1000


def key(agent: str, text: str) -> str:
    """It comes from the words, so that the same line finds its task again."""
    return "run-" + hashlib.sha256(f"{agent}\n{text}".encode()).hexdigest()[:32]


def _same_line(text: str, other: str) -> str:
    swaps = {("--task", text): other}
    words = [swaps.get(pair, pair[1]) for pair in zip(sys.argv, sys.argv[1:], strict=False)]
    words = [f"--task={other}" if word == f"--task={text}" else word for word in words]
    if words == sys.argv[1:]:  # The task stands in the team's file.
        words.insert(1, f"--task={other}")
    return environment.command(shell_line(words))


def _refuse_beside(agent: str, text: str, other_id: str, subject: str, other_text: str) -> None:
    """Whoever has changed the words of a task does not want both carried out."""
    cancel = command(Step("retract", names.OPERATOR, other_id[:8]))
    message = f"{agent} has not finished an earlier --task: {other_id[:8]} {subject}."
    lines = [f"{message} To cancel it: {cancel}", f"To continue it: {_same_line(text, other_text)}"]
    raise MailError("conflict", lines[0], problems=lines)


def give(box: Connection, screen: Screen, agent: str, text: str, again: bool) -> str:
    earlier = box.call(goal_state.run_earlier_goal, agent=agent, goal_key=key(agent, text), again=again)
    if "unfinished" in earlier:
        _refuse_beside(agent, text, *earlier["unfinished"])
    subject = one_line(text.strip().splitlines()[0], 100)
    receipt = box.call(assign, sender=names.OPERATOR, to=agent, subject=subject, body=text, key=key(agent, text))
    if finished_at := earlier.get("finished_at"):
        when = f"{times.span(max(times.now() - finished_at, 0))} ago, at {times.iso(finished_at, 'seconds')}"
        sentence = f"has done nothing now: this task was finished {when}. To have it done anew, add --again."
        screen.say("run", sentence, "yellow")
    else:
        has = "had this task already, so it is not assigned again" if receipt.get("duplicate") else "has the task"
        screen.say(agent, f"{has}: {receipt['id'][:8]} {subject}")
    return receipt["id"]


def conclude(box: Connection, screen: Screen, repo: git.Repository | None, task_id: str, goal: Goal) -> int:
    commands = []
    if goal["state"] in ("done", "declined"):
        again = Step("assign", sender=names.OPERATOR, reopen=task_id[:8], body="TEXT")
        closing = "To accept it: " if goal["is_done"] else "To close it: "
        commands = [(closing, command(Step("resolve", names.OPERATOR, task_id[:8])))]
        commands.append(("To send it back: ", command(again)))
    if not goal["is_done"]:
        screen.say("run", f"ends, since the task was {goal['state']} and is not done.", "red", goal["report"], commands)
        return 1
    result = [("Result: ", result_in_words(goal["facts"].get("result") or {"check": "none"}))]
    if used := usage_in_words(goal["facts"]):
        result.append(("It took: ", ", ".join(used)))
    if repo and goal["facts"].get("result", {}).get("files"):
        with contextlib.suppress(MailError):  # The job may have been done in another repository.
            result += git.commands(repo, task_id).items()
    screen.say("run", "ends, since the task is done.", "green", goal["report"], result + commands)
    if goal["report_id"]:  # It has been printed, and would otherwise ring a phone as unread mail.
        box.call(ack, names.OPERATOR, goal["report_id"])
    return 0


def name_leftovers(box: Connection, screen: Screen, agents: list[str], task_id: str) -> None:
    found = [task for agent in agents for task in box.call(tasks, agent, limit=_MOST_TASKS)["tasks"]]
    left = {task["id"] for task in found if task["state"] != "done" or not names.is_person(task["assigner"])}
    if left := left - {task_id}:
        sentence = f"leaves {counted(len(left), 'other task')} open. Start it without --task to go on with that work."
        screen.say("run", sentence, "yellow", commands=[("To list it: ", f"{command(Step('tasks'))} --text")])
