"""Closing a question or moving it up, for those who may."""

from __future__ import annotations

from agent_mail import clock
from agent_mail.environment import command
from agent_mail.errors import MailError
from agent_mail.ladder import Question, Standing
from agent_mail.mailbox import Mailbox
from agent_mail.store import messages, questions


def _standing(box: Mailbox, given: str, now: int) -> Standing:
    message_id = messages.find(box.db, given)["id"]
    if standing := questions.get(box.db, message_id, now):
        return standing
    above = next((i for i in messages.ancestors(box.db, message_id) if questions.get(box.db, i, now)), None)
    fix = f"It replies to the question {above}: use that id." if above else f"See the open ones: {command('open')}"
    raise MailError("not_a_question", f"{message_id} was sent without --blocks. {fix}")


def _require(agent: str, allowed: list[str], verb: str, hint: str = "") -> None:
    if agent not in allowed:
        message = f"{agent} may not {verb} this question. Only {' or '.join(allowed)} may.{hint}"
        raise MailError("not_allowed", message, allowed=allowed)


def resolve(box: Mailbox, agent: str, given: str, note: str | None) -> Question:
    with box.db.writing():
        now = clock.now()
        standing = _standing(box, given, now)
        question = standing.question
        if agent != question.resolved_by:
            answer = f" To answer it: {command('reply', agent, question.id, '--body TEXT')}"
            _require(agent, standing.may_resolve(), "resolve", answer * (agent in standing.holders))
        if not question.resolved_at:
            questions.resolve(box.db, question, agent, note, now)
    return question


def escalate(box: Mailbox, agent: str, given: str, note: str | None) -> tuple[str, list[str]]:
    """Returns the question's id and its holders afterwards."""
    with box.db.writing():
        standing = _standing(box, given, clock.now())
        question = standing.question
        if question.resolved_at:
            raise MailError("resolved", f"{question.id} was resolved by {question.resolved_by}. Ask anew if need be.")
        _require(agent, standing.may_escalate(), "escalate")
        if standing.at_person:
            raise MailError("at_last_rung", f"{question.id} is with {standing.ladder[-1]} already, the last rung.")
        questions.escalate(box.db, standing, agent, note)
    box.bells.ring()
    return question.id, standing.ladder[: len(standing.holders) + 1]
