"""`--task`: assigning it once, and ending `run` with its report."""

from __future__ import annotations

import hashlib

from agent_mail.base import names
from agent_mail.base.connection import Connection
from agent_mail.base.session import Step
from agent_mail.base.text import counted, one_line
from agent_mail.inbox.ack import ack
from agent_mail.run.records import Goal
from agent_mail.run.screen import Screen, command
from agent_mail.work.assign import assign
from agent_mail.work.resolve import resolve
from agent_mail.work.tasks import tasks

_MOST_TASKS = 1000


def key(agent: str, text: str) -> str:
    """It comes from the words, so that the same line finds its task again."""
    return "run-" + hashlib.sha256(f"{agent}\n{text}".encode()).hexdigest()[:32]


def give(box: Connection, screen: Screen, agent: str, text: str) -> str:
    subject = one_line(text.strip().splitlines()[0], 100)
    receipt = box.call(assign, sender=names.OPERATOR, to=agent, subject=subject, body=text, key=key(agent, text))
    has = "had this task already, so it is not assigned again" if receipt.get("duplicate") else "has the task"
    screen.say(agent, f"{has}: {receipt['id'][:8]} {subject}")
    return receipt["id"]


def conclude(box: Connection, screen: Screen, task_id: str, goal: Goal) -> int:
    """`run` assigned the task for the operator, so it closes it too. A declined one is left for the person."""
    if goal["is_done"]:
        screen.say("run", "ends, since the task is done.", "green", goal["report"])
        if goal["state"] == "done":
            box.call(resolve, names.OPERATOR, task_id)
            if goal["report_id"]:  # It has been printed, and would otherwise ring a phone as unread mail.
                box.call(ack, names.OPERATOR, goal["report_id"])
        return 0
    commands = []
    if goal["state"] == "declined":
        again = Step("assign", sender=names.OPERATOR, reopen=task_id[:8], body="TEXT")
        commands = [("To send it back: ", command(again))]
        commands.append(("To close it: ", command(Step("resolve", names.OPERATOR, task_id[:8]))))
    screen.say("run", f"ends, since the task was {goal['state']} and is not done.", "red", goal["report"], commands)
    return 1


def name_leftovers(box: Connection, screen: Screen, agents: list[str], task_id: str) -> None:
    left = {task["id"] for agent in agents for task in box.call(tasks, agent, limit=_MOST_TASKS)["tasks"]} - {task_id}
    if left:
        sentence = f"leaves {counted(len(left), 'other task')} open. Start it without --task to go on with that work."
        screen.say("run", sentence, "yellow", commands=[("To list it: ", f"{command(Step('tasks'))} --text")])
