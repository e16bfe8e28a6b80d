"""How knocks are shown: whole in `read`, and merged into one item in `receive` and the hooks.

A knock is short, and never repeats the body.
"""

from __future__ import annotations

from agent_mail.base import limits, text, times
from agent_mail.base.session import Step
from agent_mail.base.text import one_line
from agent_mail.mail import messages
from agent_mail.work import questions
from agent_mail.work.obligations import ASKER_LOOKS, Task
from agent_mail.work.stalls import REMINDERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Item, Message
    from agent_mail.base.session import Session
    from agent_mail.mail.waiting import Inbox
    from agent_mail.work.open_work import Knock, OpenWork

# Twelve merged items, with their frames, stay under 25 KB an hour.
_MOST_BYTES = 1650
# With this many knocks, an old one no longer says how the rung below it stands.
_CROWD = 5


def _rung_below(session: Session, knock: Knock) -> list[str]:
    climb = knock.climb
    rung = climb.ladder.index(knock.agent)
    below = climb.ladder[rung - 1] if rung else knock.obligation.recipient
    if rung == 0:
        said = "has left"
    elif below not in climb.holders:
        return []  # It has come straight here.
    else:
        said = "passed it on" if climb.has_passed(below) else "has not settled it"
    return [f"{below} {said} (watch_state: {session.watches(below, climb.now).state})."]


def _escalation_note(knock: Knock) -> list[str]:
    climb = knock.climb
    rung = climb.ladder.index(knock.agent)
    step = max((each for each in climb.escalations if each.rung == rung), key=lambda each: each.at, default=None)
    return [f"Note from {step.agent}: {one_line(step.note)}"] if step and step.note else []


def _remarks(session: Session, obligations: OpenWork, knock: Knock, is_brief: bool = False) -> list[str]:
    """What a knock says beyond who is stuck."""
    climb, facts = knock.climb, []
    if knock.kind == "escalation":
        facts += [] if is_brief else _rung_below(session, knock)
        facts += _escalation_note(knock)
    last_word = obligations.last_word(climb)
    if last_word.answered_at is not None and knock.kind != "confirm":
        who = "You have" if last_word.sender == knock.agent else "A rung has"
        facts.append(f"{who} answered; {climb.asker} has not resolved it.")
    if last_word.asked_back:
        facts.append(f"It is {climb.asker}'s turn to answer a counter-question.")
    if ring := obligations.deadlock(climb):
        facts.append(f"Deadlock: {' -> '.join([*ring[:8], ring[0]])}.")
    stall = obligations.stalls.of(knock.obligation)
    if stall and stall.needs_person and knock.agent == climb.person:
        facts.append(f"To get it going, go to the terminal of {knock.obligation.whose_turn}.")
    if knock.agent in climb.may_step_aside():
        facts.append(f"It has climbed to {climb.holders[-1]}.")
    return facts


def _reminder(knock: Knock) -> str | None:
    task = knock.obligation
    if knock.reminder is None:
        return None
    if knock.reminder.is_retry:
        return f"Your last turn failed, and this {task.noun} is still open. Go on with it"
    used = task.reminders if isinstance(task, Task) else 0
    return f"This task is still yours, with no report (reminder {used + 1} of {REMINDERS}). Go on with it, or report"


def ways_for_assignee(task: Task, agent: str, shown_id: str) -> dict[str, Step]:
    if task.state != "working":
        return {"take": Step("report", agent, shown_id, state="working")}
    return {
        "finish": Step("report", agent, shown_id, state="done", body="TEXT"),
        "say that you cannot go on": Step("report", agent, shown_id, state="blocked", body="TEXT"),
    }


def ways_for_assigner(obligations: OpenWork, task: Task, agent: str, shown_id: str) -> dict[str, Step]:
    fallen = obligations.stalls.stored(task.blocked_on) if task.state == "waiting" and task.blocked_on else None
    if fallen and fallen.is_open:
        fallen_id = messages.short_id(obligations.db, fallen.id)
        return {"move what it waits for": Step("assign", sender=agent, move=fallen_id, to="AGENT")}
    if fallen:
        return {
            "start it all the same": Step("assign", sender=agent, reopen=shown_id),
            "cancel": Step("retract", agent, shown_id),
        }
    if task.state == "done":
        return {"send back": Step("assign", sender=agent, reopen=shown_id, body="TEXT")}
    return {"move": Step("assign", sender=agent, move=shown_id, to="AGENT")}


def _ways_to_close(obligations: OpenWork, knock: Knock, shown_id: str) -> dict[str, Step]:
    """Whoever a done task has climbed to has not had its report, and must not be led to accept it unseen."""
    agent, task = knock.agent, knock.obligation
    closing = {"close": Step("resolve", agent, shown_id)}
    if not isinstance(task, Task) or agent == task.sender:
        return closing
    review = {"read its report": Step("read", agent, thread=shown_id)}
    return {**review, **closing, **ways_for_assigner(obligations, task, agent, shown_id)}


def ways(obligations: OpenWork, knock: Knock, shown_id: str) -> dict[str, Step]:
    """How to deal with a knock, each under the verb that it is shown with."""
    agent, obligation = knock.agent, knock.obligation
    if knock.kind == "confirm":
        found = _ways_to_close(obligations, knock, shown_id)
    elif not isinstance(obligation, Task):
        found = {"answer": Step("reply", agent, shown_id, body="TEXT")}
    elif agent == obligation.assignee and obligation.state in ("offered", "working"):
        found = ways_for_assignee(obligation, agent, shown_id)
    else:
        found = ways_for_assigner(obligations, obligation, agent, shown_id)
    if agent in knock.climb.may_step_aside():
        found["step aside"] = Step("escalate", agent, shown_id)
    return found


def _headline(obligations: OpenWork, knock: Knock) -> str:
    climb, age = knock.climb, times.span(knock.climb.age)
    if reminder := _reminder(knock):
        return f"{reminder}."
    if isinstance(knock.obligation, Task) or obligations.trouble(climb):
        return f"{questions.headline(obligations, climb)}."
    state = ASKER_LOOKS[knock.obligation.blocks].label
    return f"{climb.asker} is {state}: its question has been open for {age}."


def _body(session: Session, obligations: OpenWork, knock: Knock) -> str:
    obligation = knock.obligation
    if knock.kind == "confirm" and not isinstance(obligation, Task):
        age = times.span(knock.climb.age)
        return f"This question has a reply but is still open after {age}. It returns until it is resolved."
    lines = [" ".join([_headline(obligations, knock), *_remarks(session, obligations, knock)])]
    for verb, step in ways(obligations, knock, obligation.id).items():
        if step.command not in ("reply", "resolve", "read"):  # Those have keys of their own.
            lines.append(f"To {verb}: {session.word(step)}")
    if obligation.default_action:
        lines.append(f"Without an answer: {one_line(obligation.default_action)}")
    return "\n".join(lines)


def as_message(session: Session, obligations: OpenWork, knock: Knock) -> Message:
    """A knock as `read` shows it. The commands of `next` all run as printed."""
    obligation, agent, climb = knock.obligation, knock.agent, knock.climb
    terms, offered = questions.terms(obligation), ways(obligations, knock, obligation.id)
    if climb.is_among(agent, climb.may_resolve()) and obligations.last_word(climb).answered_at:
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
        "body": _body(session, obligations, knock),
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
        state = _reminder(knock) or questions.headline(inbox.obligations, knock.climb)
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
            lines.append(f"And {len(due) - len(lines)} more: {_way_to_the_rest(inbox, due)}")
            break
        lines.append(line)
        commands = wider
    item["body"] = "\n".join([*lines, *(f"To {verb}: {command}" for verb, command in commands.items())])
    # Only a program under `run` has room for whole bodies. A model reads the ids in the lines, and would pay twice.
    is_for_program = room > limits.MAX_BODY
    if is_for_program:
        item["ids"] = [messages.short_id(session.db, knock.obligation.id) for knock in due]
    return item


def _way_to_the_rest(inbox: Inbox, due: list[Knock]) -> str:
    steps = []
    if any(not isinstance(knock.obligation, Task) for knock in due):
        steps.append(Step("open", inbox.agent))
    if any(isinstance(knock.obligation, Task) for knock in due):
        steps.append(Step("tasks"))
    return " and ".join(map(inbox.session.word, steps))
