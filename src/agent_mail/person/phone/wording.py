"""The words and buttons of a push, cut until it fits through Firebase whole."""

from __future__ import annotations

import re

from agent_mail.base import names
from agent_mail.base.session import Session, Step
from agent_mail.base.text import PROGRAM_OUTPUT, cut, numbered, one_line
from agent_mail.mail import messages
from agent_mail.person.needs import Need
from agent_mail.person.phone.line import PhoneLine, Push
from agent_mail.work import questions
from agent_mail.work.ladder import Climb
from agent_mail.work.obligations import Task, facts_in_words
from agent_mail.work.open_work import OpenWork

_MOST_BUTTONS = 3
_LABEL = 30
_TITLE = 80
_MOST_SHOWN = 20
# A question that the `run` of 0.8.0 stored quotes the failing turn, and may be pushed long after the upgrade.
_TURNS_OUTPUT = re.compile(r', saying ".*"(?=\. Other mail goes on)')
# The characters for a body and for a line, from the fullest wording to the shortest.
_DETAILS = ((1200, 200), (800, 200), (500, 200), (300, 200), (150, 200), (150, 100), (60, 60), (0, 60), (0, 30))
# One character can take six bytes, so a single need may need shorter lines still.
_LAST_RESORTS = ((0, 18), (0, 9))


def _shared_start(one: str, other: str) -> int:
    differing = (place for place, (ours, theirs) in enumerate(zip(one, other, strict=False)) if ours != theirs)
    return next(differing, min(len(one), len(other)))


def told_apart(texts: list[str], length: int) -> list[str]:
    """Each cut to the length. Of two that begin alike, the part where they differ is kept."""
    lines = [" ".join(text.split()) for text in texts]
    head, found = length // 3, []
    for line in lines:
        shared = max((_shared_start(line, other) for other in lines if other != line), default=0)
        if len(line) <= length or shared < 2 * head:
            found.append(cut(line, length))
            continue
        start_of_word = max(line.rfind(" ", 0, shared) + 1, shared - head)
        found.append(cut(line, head) + cut(line[start_of_word:], length - head))
    return found


def task_acts(task: Task) -> dict[str, str]:
    """What a person can do with a task: each word, with the label of its button."""
    if names.is_person(task.assignee) and task.state in ("offered", "working"):
        return {"done": "Done", "decline": "Decline"}
    if task.state == "done":
        return {"accept": "Accept", "reopen": "Send back", "cancel": "Cancel task"}
    return {"reopen": "Try again", "cancel": "Cancel task"}


def buttons(climb: Climb | None, length: int = _LABEL) -> dict[str, str]:
    """What each button says when it is tapped, with its label."""
    if climb is None:
        return {}
    if isinstance(climb.obligation, Task):
        return task_acts(climb.obligation)
    if climb.asker == climb.person:
        return {}  # Their own question has come back unanswered. Its choices are another's.
    choices = questions.choices(climb.obligation)
    labels = told_apart(choices, length)
    if labels != choices:  # The number leads to the whole choice in the text.
        labels = numbered(labels)
    return {str(number): label for number, label in enumerate(labels[:_MOST_BUTTONS], 1)}


def is_urgent(need: Need) -> bool:
    return need.climb is not None and need.climb.obligation.blocks == "halted"


def exposed(session: Session, person: str, line: PhoneLine) -> str:
    fix = session.word(Step("phone", person, line.topic.server))
    return f"This topic's name is easy to guess, so it gets no text and takes no answers. For a safe one: {fix}"


def _signed(sender: str, via: str | None) -> str:
    return f"{sender} (via {via})" if via else sender


def _without_output(body: object) -> str:
    words, has_output, _ = _TURNS_OUTPUT.sub("", str(body)).partition(PROGRAM_OUTPUT)
    return f"{words}Its output is in your inbox." if has_output else words


class _Paragraph:
    """What there is to say of one need."""

    def __init__(self, today: OpenWork, need: Need) -> None:
        self.short_id = "" if need.kind == "agent" else messages.short_id(today.db, need.id)
        self.headline, self.subject, self.body = need.why, "", ""
        self.remarks: list[str] = []
        self.choices: list[str] = []
        if need.climb:
            self._of_work(today, need.climb)
        elif mail := messages.by_id(today.db, "", need.id):
            self.headline = f"Mail from {_signed(mail['sender'], mail.get('via'))}"
            self.subject, self.body = mail["subject"], _without_output(mail["body"])

    def _of_work(self, today: OpenWork, climb: Climb) -> None:
        obligation = climb.obligation
        self.subject = obligation.subject
        self.choices = questions.choices(obligation)
        is_reported = isinstance(obligation, Task) and obligation.state not in ("offered", "waiting")
        report = messages.last_report(today.db, obligation.id) if is_reported else None
        if message := messages.by_id(today.db, "", report or obligation.id):
            self.body = _without_output(message["body"])
        if isinstance(obligation, Task):
            self.remarks += facts_in_words(obligation.facts())
        if obligation.via:
            self.remarks.append(f"From {_signed(obligation.author, obligation.via)}")
        self.remarks += [f"{step.agent}: {step.note}" for step in climb.escalations if step.note][-2:]
        if obligation.default_action:
            self.remarks.append(f"Without an answer: {obligation.default_action}")

    def text(self, body: int, line: int) -> str:
        if not self.short_id:
            return f"{self.headline}."
        lines = [f"[{self.short_id}] {self.headline}: {one_line(self.subject, line)}"]
        if self.body and body:
            lines.append(cut(self.body.strip(), body))
        lines += [one_line(remark, line) for remark in self.remarks]
        lines += numbered(told_apart(self.choices, line))
        return "\n".join(lines)


def fitted(push: Push) -> Push:
    while len(push.message) > 1 and not push.fits():
        push = push._replace(message=cut(push.message, len(push.message) * 9 // 10))
    return push


def of_replies(replies: list[str]) -> Push:
    return Push("agent-mail", "\n\n".join(replies))


def how_many_fit(replies: list[str]) -> int:
    """Of the first ones, in one push. The others go in the next."""
    count = 1
    while count < len(replies) and of_replies(replies[: count + 1]).fits():
        count += 1
    return count


def _ever_shorter(most: int) -> list[tuple[int, tuple[int, int]]]:
    """How many needs to show, and in what detail: first less of each, and then fewer."""
    tries = [(most, detail) for detail in _DETAILS]
    tries += [(count, _DETAILS[-1]) for count in range(most - 1, 0, -1)]
    return tries + [(1, detail) for detail in _LAST_RESORTS]


def _title_of_many(needs: list[Need]) -> str:
    if all(need.kind == "mail" for need in needs):
        return f"{len(needs)} mails"
    if all(need.kind == "question" for need in needs):
        return f"{len(needs)} questions need you"
    return f"{len(needs)} things need you"


def _how_to_answer(line: PhoneLine, paragraphs: list[_Paragraph]) -> list[str]:
    if not line.takes_typed or not any(paragraph.short_id for paragraph in paragraphs):
        return []
    return [f"To answer, send: {paragraphs[0].short_id if len(paragraphs) == 1 else 'ID'} YOUR ANSWER"]


def compose(today: OpenWork, line: PhoneLine, needs: list[Need], secret: str | None) -> Push:
    """A `secret` gives it buttons. Only a push of one need may have them, so that a tap answers what is shown."""
    paragraphs = [_Paragraph(today, need) for need in needs[:_MOST_SHOWN]]
    title = cut(paragraphs[0].headline if len(needs) == 1 else _title_of_many(needs), _TITLE)
    for count, (body, length) in _ever_shorter(len(paragraphs)):
        parts = [paragraph.text(body, length) for paragraph in paragraphs[:count]]
        if count < len(needs):
            parts.append(f"And {len(needs) - count} more.")
        message = "\n\n".join([*parts, *_how_to_answer(line, paragraphs)])
        offered = buttons(needs[0].climb, min(length, _LABEL)) if secret else {}
        actions = [line.button(label, f"{paragraphs[0].short_id} {word} #{secret}") for word, label in offered.items()]
        push = Push(title, message, actions, any(map(is_urgent, needs)))
        if push.fits():
            break
    return fitted(push)
