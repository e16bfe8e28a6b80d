"""How knocks are shown: whole in `read`, and merged into one item in `receive` and the hooks.

A knock is short, and never repeats the body.
"""

from __future__ import annotations

from agent_mail.base import limits, text, times
from agent_mail.base.session import Session, Step
from agent_mail.base.text import one_line
from agent_mail.mail import messages
from agent_mail.work import questions
from agent_mail.work.obligations import Task
from agent_mail.work.stalls import REMINDERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Item, Message
    from agent_mail.mail.waiting import Inbox
    from agent_mail.work.ladder import Knock
    from agent_mail.work.open_work import OpenWork

# Twelve merged items, with their frames, stay under 25 KB an hour.
_MOST_BYTES = 1650
# With this many knocks, an old one no longer says how the rung below it stands.
_CROWD = 5


def _how_it_climbed(session: Session, knock: Knock, is_brief: bool) -> list[str]:
    climb, facts = knock.climb, []
    rung = climb.ladder.index(knock.agent)
    below = climb.ladder[rung - 1] if rung else knock.obligation.recipient
    has_come_straight = rung > 0 and below not in climb.holders
    if not (is_brief or has_come_straight):
        said = "passed it on" if climb.has_passed(below) else "has not settled it"
        watch_state = session.watches(below, climb.now).state
        facts.append(f"{below} {said if rung else 'has left'} (watch_state: {watch_state}).")
    step = max((each for each in climb.escalations if each.rung == rung), key=lambda each: each.at, default=None)
    if step and step.note:
        facts.append(f"Note from {step.agent}: {one_line(step.note)}")
    return facts


def _remarks(session: Session, today: OpenWork, knock: Knock, is_brief: bool = False) -> list[str]:
    """What a knock says beyond who is stuck."""
    climb = knock.climb
    facts = _how_it_climbed(session, knock, is_brief) if knock.kind == "escalation" else []
    last_word = today.last_word(climb)
    if last_word.answered_at is not None and knock.kind != "confirm":
        who = "You have" if last_word.sender == knock.agent else "A rung has"
        facts.append(f"{who} answered; {climb.asker} has not resolved it.")
    if last_word.asked_back:
        facts.append(f"It is {climb.asker}'s turn to answer a counter-question.")
    if ring := today.deadlock(climb):
        facts.append(f"Deadlock: {' -> '.join([*ring[:8], ring[0]])}.")
    stall = today.stalls.of(knock.obligation)
    if stall and stall.needs_person and knock.agent == climb.person:
        facts.append(f"To get it going, go to the terminal of {knock.obligation.whose_turn}.")
    if knock.agent in climb.may_step_aside():
        facts.append(f"It has climbed to {climb.holders[-1]}.")
    return facts


def _headline(today: OpenWork, knock: Knock) -> str:
    work = knock.obligation
    if knock.reminder is None:
        return questions.headline(today, knock.climb)
    if isinstance(work, Task) and not knock.reminder.is_retry:
        count = f"reminder {work.reminders + 1} of {REMINDERS}"
        return f"This task is still yours, with no report ({count}). Go on with it, or report"
    return f"Your last turn failed, and this {work.noun} is still open. Go on with it"


def ways_for_assignee(task: Task, agent: str, shown_id: str) -> dict[str, Step]:
    if task.state != "working":
        return {"take": Step("report", agent, shown_id, state="working")}
    return {
        "finish": Step("report", agent, shown_id, state="done", body="TEXT"),
        "say that you cannot go on": Step("report", agent, shown_id, state="blocked", body="TEXT"),
    }


def ways_for_assigner(today: OpenWork, task: Task, agent: str, shown_id: str) -> dict[str, Step]:
    fallen = today.stalls.stored(task.blocked_on) if task.state == "waiting" and task.blocked_on else None
    if fallen and fallen.is_open:
        fallen_id = messages.short_id(today.db, fallen.id)
        return {"move what it waits for": Step("assign", sender=agent, move=fallen_id, to="AGENT")}
    if fallen:
        return {
            "start it all the same": Step("assign", sender=agent, reopen=shown_id),
            "cancel": Step("retract", agent, shown_id),
        }
    if task.state == "done":
        return {"send back": Step("assign", sender=agent, reopen=shown_id, body="TEXT")}
    return {"move": Step("assign", sender=agent, move=shown_id, to="AGENT")}


def ways(today: OpenWork, knock: Knock, shown_id: str) -> dict[str, Step]:
    """How to deal with a knock, each under the verb that it is shown with."""
    agent, work = knock.agent, knock.obligation
    if knock.kind == "confirm":
        found = {"close": Step("resolve", agent, shown_id)}
        if isinstance(work, Task) and agent != work.sender:
            # Whoever a done task has climbed to has not had its report, and must not be led to accept it unseen.
            review = {"read its report": Step("read", agent, thread=shown_id)}
            found = review | found | ways_for_assigner(today, work, agent, shown_id)
    elif not isinstance(work, Task):
        found = {"answer": Step("reply", agent, shown_id, body="TEXT")}
    elif agent == work.assignee and work.state in ("offered", "working"):
        found = ways_for_assignee(work, agent, shown_id)
    else:
        found = ways_for_assigner(today, work, agent, shown_id)
    if agent in knock.climb.may_step_aside():
        found["step aside"] = Step("escalate", agent, shown_id)
    return found


def _body(session: Session, today: OpenWork, knock: Knock) -> str:
    obligation = knock.obligation
    if knock.kind == "confirm" and not isinstance(obligation, Task):
        age = times.span(knock.climb.age)
        return f"This question has a reply but is still open after {age}. It returns until it is resolved."
    lines = [" ".join([f"{_headline(today, knock)}.", *_remarks(session, today, knock)])]
    for verb, step in ways(today, knock, obligation.id).items():
        if step.command not in ("reply", "resolve", "read"):  # Those have keys of their own.
            lines.append(f"To {verb}: {session.word(step)}")
    if obligation.default_action:
        lines.append(f"Without an answer: {one_line(obligation.default_action)}")
    return "\n".join(lines)


def as_message(session: Session, today: OpenWork, knock: Knock) -> Message:
    """A knock as `read` shows it. The commands of `next` all run as printed."""
    obligation, agent, climb = knock.obligation, knock.agent, knock.climb
    terms, offered = questions.terms(obligation), ways(today, knock, obligation.id)
    if climb.is_among(agent, climb.may_resolve()) and today.last_word(climb).answered_at:
        terms["if_answered"] = session.word(Step("resolve", agent, obligation.id))
    if "answer" in offered:
        terms["to_answer"] = session.word(offered["answer"])
    has_thread = messages.exists(session.db, obligation.id)
    steps = [Step("read", agent, thread=obligation.id) if has_thread else Step("open", agent)]
    if "close" in offered:
        steps.append(offered["close"])
    message: Message = {
        "id": obligation.id,
        "sender": obligation.author,
        "recipient": agent,
        "subject": obligation.subject,
        "body": _body(session, today, knock),
        "refs": None,
        "reply_to": None,
        "type": knock.kind,
        "created": times.iso(knock.due),
        "read_at": None,
        "acked_at": None,
        "obligation": terms,
        "next": [session.word(step) for step in steps],
    }
    if obligation.via:
        message["via"] = obligation.via
    return message


def _line(inbox: Inbox, knock: Knock, short_id: str, among: int) -> str:
    obligation = knock.obligation
    if knock.kind == "confirm" and not isinstance(obligation, Task):
        state = "has a reply, and is yours to resolve"
    else:
        state = _headline(inbox.obligations, knock)
    parts = [f"{short_id} {state}: {one_line(obligation.subject, 50)}"]
    parts += _remarks(inbox.session, inbox.obligations, knock, is_brief=among >= _CROWD and not knock.is_news)
    if among == 1 and obligation.default_action:
        parts.append(f"Without an answer: {one_line(obligation.default_action)}")
    return " | ".join(parts)


def as_item(inbox: Inbox, due: list[Knock], room: int) -> Item:
    """One item, with a line for each knock."""
    session, first = inbox.session, due[0].obligation
    item: Item = {
        "id": messages.short_id(session.db, first.id),
        "from": first.author,
        "subject": text.cut(first.subject, 100) if len(due) == 1 else f"{len(due)} still open",
        "body": "",
        "type": "knock",
    }
    if first.via:
        item["via"] = first.via
    lines: list[str] = []
    commands: dict[str, str] = {}
    for knock in sorted(due, key=lambda knock: (not knock.reminder, not knock.is_news)):
        short_id = messages.short_id(session.db, knock.obligation.id)
        line = _line(inbox, knock, short_id, len(due))
        offered = ways(inbox.obligations, knock, short_id if len(due) == 1 else "ID")
        wider = {**commands, **{verb: session.word(step) for verb, step in offered.items()}}
        body = "\n".join([*lines, line, *wider.values()])
        if lines and text.cost({**item, "body": body}) > min(room - 200, _MOST_BYTES):
            listings = {"question": Step("open", inbox.agent), "task": Step("tasks")}
            steps = [listings[noun] for noun in sorted({each.obligation.noun for each in due})]
            lines.append(f"And {len(due) - len(lines)} more: {' and '.join(map(session.word, steps))}")
            break
        lines.append(line)
        commands = wider
    item["body"] = "\n".join([*lines, *(f"To {verb}: {command}" for verb, command in commands.items())])
    # Only a program under `run` has room for whole bodies. A model reads the ids in the lines, and would pay twice.
    is_for_program = room > limits.MAX_BODY
    if is_for_program:
        item["ids"] = [messages.short_id(session.db, knock.obligation.id) for knock in due]
    return item
