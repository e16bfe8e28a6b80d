"""How questions and their knocks are printed."""

from __future__ import annotations

from agent_mail import clock
from agent_mail.environment import command
from agent_mail.output import cut
from agent_mail.store import messages, questions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.ladder import Question, Standing
    from agent_mail.mailbox import Mailbox
    from agent_mail.store.db import Database
    from agent_mail.store.knocks import Knock

_WAITING = {"halted": "is halted", "degraded": "is degraded", "none": "is waiting"}


def state(question: Question) -> str:
    return "resolved" if question.resolved_at else "open"


def obligation(question: Question) -> dict[str, object]:
    whole, part = divmod(question.interval, clock.SECOND)
    return {
        "blocks": question.blocks,
        "default_action": question.default_action,
        "delegate": question.delegate,
        "state": state(question),
        "return_seconds": question.interval / clock.SECOND if part else whole,
    }


def age_seconds(standing: Standing) -> int:
    return max(standing.now - standing.question.asked, 0) // clock.SECOND


def entry(db: Database, standing: Standing) -> dict[str, object]:
    """A row of `open`."""
    question, next_return = standing.question, standing.next_return
    return {
        "id": question.id,
        "sender": question.sender,
        "recipient": question.recipient,
        "subject": question.subject,
        "blocks": question.blocks,
        "default_action": question.default_action,
        "delegate": question.delegate,
        "created": question.created,
        "age_seconds": age_seconds(standing),
        "returns": standing.returns,
        "holders": standing.holders,
        "replied": questions.replied_at(db, standing) is not None,
        "next_return": None if next_return is None else clock.iso(next_return),
    }


def _one_line(text: str) -> str:
    return cut(" ".join(text.split()), 160)


def _knock_body(box: Mailbox, knock: Knock) -> str:
    standing, question = knock.standing, knock.question
    age = clock.span(standing.now - question.asked)
    if knock.kind == "confirm":
        return f"This question has a reply but is still open after {age}. It returns until it is resolved."
    text = f"{question.sender} {_WAITING[question.blocks]}: its question has been open for {age}."
    if knock.kind == "escalation":
        rung = standing.ladder.index(knock.agent)
        below = standing.ladder[rung - 1]
        step = next((step for step in question.escalations if step.rung == rung), None)
        said = "passed it on" if step and step.passed else "has not settled it"
        text += f" {below} {said} (watch_state: {box.watch_state(below, standing.now)})."
        if step and step.note:
            text += f" Note from {step.agent}: {_one_line(step.note)}"
    if question.default_action:
        text += f"\nWithout an answer: {_one_line(question.default_action)}"
    return text


def knock_message(box: Mailbox, knock: Knock) -> messages.Message:
    question, agent = knock.question, knock.agent
    terms, steps = obligation(question), [command("read", agent, "--thread", question.id)]
    if knock.replied:
        terms["if_answered"] = command("resolve", agent, question.id)
    if knock.kind == "confirm":
        steps.append(command("resolve", agent, question.id))
    else:
        # Not in `next`, whose commands all run as printed.
        terms["to_answer"] = command("reply", agent, question.id, "--body TEXT")
    return {
        "id": question.id,
        "sender": question.sender,
        "recipient": agent,
        "subject": question.subject,
        "body": _knock_body(box, knock),
        "refs": None,
        "reply_to": None,
        "type": knock.kind,
        "created": clock.iso(knock.due),
        "read_at": None,
        "acked_at": None,
        "obligation": terms,
        "next": steps,
    }


def add_obligations(db: Database, agent: str, mail: list[messages.Message], now: int) -> None:
    """Mark the questions among the mail, and the rungs' replies to the agent's own open ones."""
    asked = questions.asked_by(db, agent)
    for message in mail:
        if own := questions.get(db, message["id"], now):
            message["obligation"] = obligation(own.question)
        if not (asked and message["reply_to"] and message["sender"] != agent):
            continue
        for parent in messages.ancestors(db, message["id"])[1:]:
            standing = questions.get(db, parent, now) if parent in asked else None
            if standing and message["sender"] in standing.ladder:
                terms = message.setdefault("obligation", obligation(standing.question))
                terms["if_answered"] = command("resolve", agent, parent)
                break
