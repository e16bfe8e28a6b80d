"""The questions that `run` puts to a person when it cannot go on. A question is what reaches a phone.

They block nothing, so reminders go on. They never quote a model, whose words may hold a secret.
"""

from __future__ import annotations

from collections.abc import Collection

from agent_mail.base import limits, names, times
from agent_mail.base.session import Session, Step
from agent_mail.base.text import counted
from agent_mail.mail import leases, messages
from agent_mail.mail.leases import mark_read
from agent_mail.mail.outgoing import Draft
from agent_mail.mail.waiting import Mail
from agent_mail.run import rows
from agent_mail.run.records import BLAMELESS_FAILURES, Obstacle, RunTerms
from agent_mail.run.rows import Asked, Member, TurnRow
from agent_mail.team import agents, conversations
from agent_mail.team.events import Act, how_it_ended
from agent_mail.work import asking, changes, ladder, store
from agent_mail.work.obligations import Task
from agent_mail.work.open_work import OpenWork

LIMITS = ("over_budget", "at_cap", "at_max_turns")
_YES = "1"
# Only a person can mend these, so they are asked sooner.
_LASTING_FAILURES = ("bill", "login", "open_elsewhere", "not_started")
# In halted intervals. With the usual ones that is an hour.
_PATIENCE = 12
_CHOICES: dict[str, list[str]] = {
    "checked_out": ["Move the branch, and the files there", "I have switched to another branch"],
    "base_unsaved": ["Try again now", "Leave it unmerged"],
    "unwanted": ["Merge it all the same", "Leave it unmerged"],
}
WORKTREE = "worktree"  # What the obstacle of a turn is about.


def purse_of(limit: str, member: Member) -> str:
    """Where a yes is added."""
    if limit == "over_budget":
        return member.purse or ""
    return f"{limit} {member.agent}"


def _is_asked(session: Session, member: Member, cause: str) -> bool:
    return any(
        each.cause == cause and (each.agent == member.agent or cause == "over_budget")
        for each in rows.questions(session.db, member.run)
    )


def _ask(act: Act, asked: Asked, subject: str, lines: list[str], choices: list[str] | None = None) -> None:
    person = ladder.rungs(act.agent, agents.coordinators(act.db), agents.left(act.db))[-1]
    draft = Draft(act, subject, "\n".join(lines))
    question_id = draft.post(person)
    asking.ask(draft, "none", {"choices": choices})
    rows.save(act.db, asked._replace(id=question_id))


def _offer_more(act: Act, member: Member, limit: str, amount: float, more: str, subject: str, body: str) -> None:
    if not _is_asked(act.session, member, limit):
        asked = Asked(member.agent, limit, "", act.now, purse_of(limit, member), amount)
        _ask(act, asked, subject, [body], [f"Go on, with {more}", "Let it wait"])


def about_budget(act: Act, member: Member, terms: RunTerms, spent: float, allowed: float) -> None:
    period, dollars = " in 24 hours" if terms["is_daily"] else "", terms["budget"] or 0
    subject = f"`run` has spent ${spent:.2f} of its budget of ${allowed:.2f}{period}."
    way_on = "To go on, grant as much again, or start it again with a higher --budget."
    body = f"No further turn starts, and mail waits. {way_on}"
    _offer_more(act, member, "over_budget", dollars, f"${dollars:.2f} more", subject, body)


def about_own_cap(act: Act, member: Member) -> None:
    amount, more = (1, "as much again") if member.own_cap is None else (member.own_cap, f"${member.own_cap:.2f} more")
    subject = f"{member.agent} has reached the limit in its harness's flags, and its work is not finished."
    body = "It gets no further turn. To go on, grant as much again, or start `run` with a higher limit."
    _offer_more(act, member, "at_cap", amount, more, subject, body)


def about_turns(act: Act, member: Member, terms: RunTerms, most: int, until: int) -> None:
    """The limit lifts for one turn at a time, so a person who let the last question pass is left alone for an hour."""
    earlier, purse = rows.question(act.db, member.agent, "at_max_turns"), purse_of("at_max_turns", member)
    if earlier and act.now - earlier.asked_at < times.HOUR and not rows.granted(act.db, purse, earlier.asked_at)[0]:
        return
    subject = f"{member.agent} has had {counted(most, 'turn')} in an hour, which is the limit."
    wait, amount = times.span(until - act.now), terms["max_turns"]
    body = f"It goes on by itself in {wait}. For more, start `run` again with a higher --max-turns."
    _offer_more(act, member, "at_max_turns", amount, counted(amount, "more turn"), subject, body)


def _way_to_take_back(act: Act, message: messages.Header) -> str:
    """A person cancels a task in their own name, or its assigner would never hear of that."""
    climb = OpenWork(act.session, act.now).get(message["id"])
    if climb and isinstance(climb.obligation, Task):
        step = Step("retract", asking.may_retract(climb)[-1], messages.short_id(act.db, climb.obligation.id))
        return f"To cancel the task: {act.session.word(step)}"
    step = Step("retract", message["sender"], messages.short_id(act.db, message["id"]))
    return f"To take it back: {act.session.word(step)}"


def about_failure(session: Session, member: Member, turn: TurnRow, now: int) -> None:
    """Only once it has lasted, so that a short outage troubles nobody."""
    db, agent = session.db, member.agent
    act, halted = Act(session, now, agent), limits.intervals(session.caller["intervals"])["halted"]
    how, log = how_it_ended(turn.outcome, turn.status, turn.failure), f"The turns' output: {member.log}"
    if turn.alone and turn.failure not in BLAMELESS_FAILURES:
        tries, message = rows.tries(db, agent).get(turn.alone), messages.header(db, turn.alone)
        if not (tries and message) or now - (tries.since or now) < halted or _is_asked(session, member, "mail"):
            return
        short_id = messages.short_id(db, turn.alone)
        lines = [
            f"The last one {how}. Other mail goes on, and this is tried again within 10 minutes.",
            log,
            f"To read the mail: {session.word(Step('read', agent, thread=short_id))} --text",
            _way_to_take_back(act, message),
        ]
        subject = f"The turns of {agent} keep failing on mail {short_id}."
        _ask(act, Asked(agent, "mail", "", now, turn.alone), subject, lines)
        return
    _, since = rows.failing(db, agent)
    patience = halted if turn.failure in _LASTING_FAILURES else _PATIENCE * halted
    is_told_otherwise = leases.has_work(db, agent) or _is_asked(session, member, "mail")  # Open work climbs by itself.
    if now - (since or now) >= patience and not is_told_otherwise and not _is_asked(session, member, "failing"):
        lines = [f"The last one {how}. Its mail waits, and is tried again within 10 minutes.", log]
        _ask(act, Asked(agent, "failing", "", now, ""), f"No turn of {agent} ends well.", lines)


def _awaits_answer(session: Session, asked: Asked, now: int) -> bool:
    question = store.get(session.db, asked.id, now)
    return question is not None and question.is_open and not rows.choices_made(session.db, asked.id)


def about_obstacle(act: Act, obstacle: Obstacle, about: str, subject: str, why: str) -> None:
    """A try that meets the same obstacle again asks nothing new, unless the person has answered since."""
    cause = f"{obstacle} {about}"
    earlier = rows.question(act.db, act.agent, cause)
    if earlier and not earlier.is_settled and _awaits_answer(act.session, earlier, act.now):
        rows.save(act.db, earlier._replace(asked_at=act.now))
        return
    if earlier:
        resolve(act, earlier.id, "It was tried again.")
    _ask(act, Asked(act.agent, cause, "", act.now, about), subject, [why], _CHOICES.get(obstacle, ["Try again now"]))


def waits_until(session: Session, obstacles: list[Asked], now: int) -> int | None:
    """The next try comes with an answer or a restart, and else by itself, since the cause may have passed."""
    last = max(obstacles, key=lambda asked: asked.asked_at, default=None)
    if last is None or not _awaits_answer(session, last, now):
        return None
    holder = conversations.holder(session.db, last.agent)
    is_since_start = holder is not None and holder["started"] < last.asked_at
    until = last.asked_at + limits.intervals(session.caller["intervals"])["halted"]
    return until if is_since_start and last.asked_at <= now < until else None


def answers(session: Session, obstacles: list[Asked]) -> dict[str, str]:
    return {each.cause.split()[0]: choice for each in obstacles for _, choice in rows.choices_made(session.db, each.id)}


def settle_worktree(session: Session, agent: str, now: int) -> None:
    for asked in rows.obstacles(session.db, agent, WORKTREE):
        _settle(session, asked, "The worktree is ready.", now)


def resolve(act: Act, question_id: str, note: str) -> None:
    question = store.get(act.db, question_id, act.now)
    if question and question.is_open and question.sender == act.agent:
        changes.close(act, question, note)


def _settle(session: Session, asked: Asked, note: str, now: int) -> None:
    resolve(Act(session, now, asked.agent), asked.id, note)
    rows.save(session.db, asked._replace(is_settled=True))


def _was_closed_by_an_agent(session: Session, asked: Asked, now: int) -> bool:
    question = store.get(session.db, asked.id, now)
    return question is not None and not question.is_open and not names.is_person(question.resolved_by or "")


def take_answers(session: Session, run: str, now: int) -> None:
    """A choice is for `run`, so it is no mail for the agent in whose name the question was asked."""
    for asked in rows.questions(session.db, run):
        choices = rows.choices_made(session.db, asked.id)
        for reply_id, _ in choices:
            if Mail(session.db, asked.agent, ()).is_unread(reply_id):
                mark_read(session, asked.agent, messages.find(session.db, reply_id), now)
        if choices and choices[-1][1] == _YES and asked.cause in LIMITS:
            rows.grant(session.db, asked.about, asked.id, now, asked.amount)
            _settle(session, asked, "As much again was granted.", now)
        elif _was_closed_by_an_agent(session, asked, now):
            rows.save(session.db, asked._replace(is_settled=True, asked_at=0))  # So it is asked again.


def _why_passed(session: Session, asked: Asked, members: list[Member], claim_ids: Collection[str]) -> str | None:
    if asked.cause == "mail":
        return None if Mail(session.db, asked.agent, ()).is_unread(asked.about) else "That mail no longer waits."
    if asked.cause == "failing":
        return None if rows.failing(session.db, asked.agent)[0] else "A turn has ended well."
    if asked.about == WORKTREE:
        lasts = any(each.agent == asked.agent and each.state != "idle" for each in members)
    elif asked.cause in LIMITS:
        lasts = any(each.state == asked.cause and purse_of(each.state, each) == asked.about for each in members)
    else:
        lasts = asked.about in claim_ids
    return None if lasts else "It holds nothing back any more."


def settle_passed(session: Session, run: str, members: list[Member], claim_ids: Collection[str], now: int) -> None:
    for asked in rows.questions(session.db, run):
        if why := _why_passed(session, asked, members, claim_ids):
            _settle(session, asked, why, now)
