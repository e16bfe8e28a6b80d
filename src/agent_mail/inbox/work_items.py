"""What a message gains, in a delivery or in `read`, when it is a question, a task, a report or an answer."""

from __future__ import annotations

from agent_mail.base import text, times
from agent_mail.base.session import Step
from agent_mail.mail import messages, visibility
from agent_mail.work import jobs, questions, tasks
from agent_mail.work.obligations import Question, Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Item, Message
    from agent_mail.mail.messages import Extras
    from agent_mail.mail.waiting import Inbox
    from agent_mail.work.ladder import Climb


def _add_closed(inbox: Inbox, item: Item, climb: Climb) -> None:
    obligation = climb.obligation
    item["type"] = "resolved"
    item["body"] = f"Resolved by {obligation.resolved_by}."
    if obligation.note and visibility.sees_obligation(inbox.session, climb):
        item["body"] = f"Resolved by {obligation.resolved_by}: {text.one_line(obligation.note, 1000)}"
    item.pop("refs", None)
    item.pop("age", None)


def _add_question(inbox: Inbox, item: Item, question: Question) -> None:
    item["blocks"] = question.blocks
    if question.default_action:
        item["default_action"] = question.default_action
    answer = Step("reply", inbox.agent, item["id"], body="TEXT")
    if question.choices:
        item["choices"] = list(question.choices)
        answer = Step("reply", inbox.agent, item["id"], choice="N")
    item["to_answer"] = inbox.session.word(answer)


def _add_task(inbox: Inbox, item: Item, climb: Climb, task: Task) -> None:
    session = inbox.session
    item["task"] = messages.short_id(session.db, task.id)
    if task.due:
        item["due"] = times.span(task.due - inbox.now + times.SECOND)
        item["due_at"] = times.iso(task.due, "seconds")
    item.update(task.facts())  # type: ignore[typeddict-item]
    if task.job:
        item["job"] = messages.short_id(session.db, task.job)
    if warnings := tasks.cautions(session, inbox.obligations, climb):
        item["caution"] = warnings
    if task.state != "offered":
        item["state"] = task.state  # Its assignee has reported on it without reading this.
    _add_steps(inbox, item, task)


def _add_steps(inbox: Inbox, item: Item, task: Task) -> None:
    session, agent, short_id = inbox.session, inbox.agent, item["task"]
    steps = []
    if task.state == "offered" and (task.is_pool or task.assignee == agent):
        item["offered"] = True
        steps.append(Step("report", agent, short_id, state="working"))
    if task.assignee == agent and task.state in ("offered", "working", "blocked"):
        done = Step("report", agent, short_id, state="done", body="TEXT")
        if session.reader:  # A model runs what `next` says before it does anything else.
            item["when_done"] = session.word(done)
        else:
            steps.append(done)
    if steps:
        item["next"] = [session.word(step) for step in steps]


def _add_report(inbox: Inbox, item: Item, message: Message, climb: Climb, state: str | None) -> None:
    task = climb.obligation
    parent = item.pop("reply_to", None)
    item["task"] = messages.short_id(inbox.session.db, task.id)
    item["state"] = state  # type: ignore[typeddict-item]
    if parent and message["reply_to"] != task.id:
        item["needed_for"] = parent
    is_current = isinstance(task, Task) and task.is_open and task.state == state == "done"
    if is_current and inbox.agent in climb.askers() and not inbox.obligations.stalls.rests(task):
        item["next"] = [inbox.session.word(Step("resolve", inbox.agent, item["task"]))]


def _add_reply(inbox: Inbox, item: Item, message: Message) -> None:
    session, agent, obligations = inbox.session, inbox.agent, inbox.obligations
    if asked := obligations.own_question_answered(agent, message["id"], message["sender"]):
        item["if_answered"] = session.word(Step("resolve", agent, messages.short_id(session.db, asked.id)))
    nearest = obligations.get(str(message["reply_to"]).lower()) or next(obligations.open_above(message["id"]), None)
    if nearest and isinstance(nearest.obligation, Task):
        item["task"] = messages.short_id(session.db, nearest.obligation.id)


def add_to_item(inbox: Inbox, item: Item, message: Message, more: Extras) -> None:
    own = inbox.obligations.get(message["id"])
    if result := jobs.result_of(inbox.session.db, message["id"]):
        item["result"] = result
    if own and not own.obligation.is_open:
        _add_closed(inbox, item, own)
    elif own and isinstance(own.obligation, Task):
        _add_task(inbox, item, own, own.obligation)
    elif own and isinstance(own.obligation, Question):
        _add_question(inbox, item, own.obligation)
    elif more.get("role") == "report" and (reported := inbox.obligations.get(more["about"] or "")):
        _add_report(inbox, item, message, reported, more["detail"])
    elif message["reply_to"] and more.get("role") != "copy":
        _add_reply(inbox, item, message)


def add_to_message(inbox: Inbox, message: Message, may_be_answer: bool) -> None:
    session, agent, obligations = inbox.session, inbox.agent, inbox.obligations
    own = obligations.get(message["id"])
    if result := jobs.result_of(session.db, message["id"]):
        message["result"] = result
    if own and isinstance(own.obligation, Task):
        if visibility.sees_obligation(session, own):
            message.update(own.obligation.facts())  # type: ignore[typeddict-item]
        if warnings := tasks.cautions(session, obligations, own):
            message["caution"] = warnings
    elif own:
        message["obligation"] = questions.terms(own.obligation)
        if not visibility.sees_obligation(session, own):
            message["obligation"].pop("note", None)
    elif may_be_answer and (asked := obligations.own_question_answered(agent, message["id"], message["sender"])):
        closing = session.word(Step("resolve", agent, asked.id))
        message["obligation"] = {**questions.terms(asked), "if_answered": closing}
