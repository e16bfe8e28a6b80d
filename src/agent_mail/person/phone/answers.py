"""What a person taps or types on their phone. Each message is acted on, or gets "Not sent" with the reason.

Every act may run twice, since a relay can be killed before it has noted the message as heard.
"""

from __future__ import annotations

import hmac
import json
import re

from agent_mail.base import limits, names, operation, times
from agent_mail.base.errors import MailError
from agent_mail.base.records import Digest, Json, Need, Receipt, ReportState
from agent_mail.base.session import Session, Step
from agent_mail.base.text import one_line, recipients_of, usage
from agent_mail.mail import channels, messages, notices, send
from agent_mail.person.answer import answer
from agent_mail.person.log import digest_of
from agent_mail.person.phone import pushes, wording
from agent_mail.person.phone.line import TAG, PhoneLine, is_guessable
from agent_mail.team import agents
from agent_mail.team.agents import Pauses
from agent_mail.work import assign, jobs, pause, report, resolve, retract, store
from agent_mail.work.obligations import Obligation, Task
from agent_mail.work.open_work import OpenWork
from agent_mail.work.questions import choices

_ROWS = 4
_SUBJECT = 40
_ACTS = "accept|reopen|cancel|done|decline"
_TAP = re.compile(rf"([0-9a-f-]{{8,36}}) (\d|{_ACTS}) #(\w+)", re.ASCII)
_TYPED = re.compile(
    r"""[\[@]? ([\w*-]+ (?: :[\w*-]+ )?) \]?  # An id, a name or a command.
    (?: [,:;] | [.!?]* (?=\s|$) ) \s*         # A dot ends it only before a space, since ".env" may follow.
    (?: [-\u2013\u2014] \s+ )?                # So does a dash, since "-5" may.
    (.*)""",
    re.DOTALL | re.VERBOSE,
)
_ID_AND_COLON = re.compile(r"^([0-9a-fA-F]{8}):(?=\S)")
# The word alone, or with a colon before a remark, so that "cancel the old job first" stays a reply.
_ACT = re.compile(rf"({_ACTS})(?:[.!]?|\s*:\s*(.*))", re.DOTALL | re.IGNORECASE)
_HELP = "Start with an id or an agent's name, or send status, pause or resume."
_TIME_TO_CONFIRM = range(2 * times.SECOND, 10 * times.MINUTE)
_MOST_HEARD = 50
_MOST_REPLIES = 50


def _need(session: Session, need: Need) -> str:
    if need["kind"] == "agent":
        return need["why"]
    short_id = messages.short_id(session.db, need["id"])
    return f"[{short_id}] {one_line(need['why'], 100)}: {one_line(need['subject'], _SUBJECT)}"


def _last_day(digest: Digest) -> str:
    counts = {
        "finished": digest["finished_total"],
        "decided": digest["decided_total"],
        "stalled": digest["stalled_total"],
        "restarted": digest["restarted_total"],
    }
    parts = [f"{count} {word}" for word, count in counts.items() if count]
    if digest["waited_seconds"]:
        parts.append(f"{times.span(digest['waited_seconds'] * times.SECOND)} halted")
    if spent := digest.get("spent"):
        parts.append(f"turns: {spent['turns']} ({spent['failed']} failed)")
        parts += usage(spent.get("tokens"), spent.get("cost"))
    return f"Last 24 hours: {', '.join(parts) or 'nothing finished'}."


def _status(session: Session, person: str) -> str:
    with session.reading() as now:
        digest = digest_of(session, now, now - times.DAY, person, limit=_ROWS)
        total = digest["needs_you_total"]
        lines = [f"Needs you: {total or 'nothing'}.", *(_need(session, need) for need in digest["needs_you"])]
        if total > _ROWS:
            lines.append(f"And {total - _ROWS} more.")
        lines.append(f"Open tasks: {len(store.open_tasks(session.db, now))}.")
        if paused := Pauses(session.db).targets():
            lines.append(f"Paused: {'everyone' if '*' in paused else notices.some(paused)}.")
    lines.append(_last_day(digest))
    lines += [f"Done: {one_line(event.get('subject', ''), _SUBJECT)}" for event in digest["finished"]]
    return "\n".join(lines)


def _refusal(cause: str) -> MailError:
    return MailError("invalid_value", cause)


def _sent(receipt: Receipt, words: str) -> str:
    facts = [notice["message"] for notice in receipt.get("notices", [])[:2]]
    return "\n".join([f"Sent to {notices.some(recipients_of(receipt))}: {one_line(words, 100)}", *facts])


class _Incoming:
    """One message from the topic. Its methods return what the person is told, and raise why it was not sent."""

    def __init__(self, session: Session, person: str, event: Json) -> None:
        self._session = session
        self._person = person
        self._key = f"ntfy {event.get('id')}"

    def _find(self, given: str) -> tuple[str, Obligation | None]:
        with self._session.reading() as now:
            message_id = messages.find(self._session.db, given)["id"]
            climb = OpenWork(self._session, now).get(message_id)
        return message_id, climb.obligation if climb else None

    def _reply(self, message_id: str, obligation: Obligation | None, words: str) -> str | None:
        offered = choices(obligation) if obligation else []
        numbers = {str(number): number for number in range(1, len(offered) + 1)}
        choice, body = numbers.get(words.removesuffix(".")), limits.body("The answer", words)
        if obligation and obligation.retracted:
            raise _refusal(f"{obligation.resolved_by} has taken that {obligation.noun} back.")
        body = "" if choice else body
        receipt = operation.call(
            self._session, answer, agent=self._person, id=message_id, choice=choice, body=body, key=self._key
        )
        if receipt is None:
            return None  # A double tap. The first was confirmed.
        told = _sent(receipt, offered[choice - 1] if choice else words)
        if obligation and not obligation.is_open:
            told += f"\n{obligation.resolved_by} had closed that {obligation.noun} already."
        return told

    def _ask_before_cancelling(self, task: Task) -> str | None:
        """If other tasks go with it, only a second message cancels it. A double tap or a replay is not that."""
        db, channel = self._session.db, f"cancel {self._person}"
        with self._session.writing() as now:
            parts = [part for part in jobs.parts(db, task.id, now) if part.is_open]
            after = [each for each in store.coming_after(db, task.id, now) if each.state == "waiting"]
            asked = channels.alert(db, channel, task.id)
            is_confirmed = asked["secret"] != self._key and now - (asked["sent_at"] or 0) in _TIME_TO_CONFIRM
            if is_confirmed or not (parts or after):
                return None
            channels.update_alert(db, channel, task.id, sent_at=now, secret=self._key)
        lines = [f"Cancel '{one_line(task.subject, _SUBJECT)}'? To go ahead, send or tap the same again."]
        for effect, others in (("Cancelled with it", parts), ("Will not start", after)):
            if others:
                lines.append(f"{effect}: {notices.some([one_line(each.subject, _SUBJECT) for each in others])}.")
        return "\n".join(lines)

    def _act_on(self, task: Task, word: str, remark: str) -> str:
        session, person, subject = self._session, self._person, one_line(task.subject, 100)
        if not task.is_open:
            raise _refusal(f"{task.resolved_by} has {'cancelled' if task.retracted else 'closed'} that task already.")
        if word not in (acts := wording.task_acts(task)):
            raise _refusal(f"That task is {task.state}, so you can send {' or '.join(acts)}.")
        if word == "reopen":
            operation.call(session, assign.assign, sender=person, reopen=task.id, body=remark, key=self._key)
            return f"Sent back to {task.assignee}: {subject}"
        if word in ("done", "decline"):
            state: ReportState = "done" if word == "done" else "declined"
            receipt = operation.call(
                session, report.report, agent=person, id=task.id, state=state, body=remark, key=self._key
            )
            return _sent(receipt, receipt["subject"])
        note = limits.line("The remark", " ".join(remark.split())) or None
        if word == "accept":
            resolve.resolve(session, person, task.id, note=note)
            return f"Accepted: {subject}"
        if question := self._ask_before_cancelling(task):
            return question
        retract.retract(session, agent=person, id=task.id, note=note)
        return f"Cancelled: {subject}"

    def _answer(self, given: str, words: str) -> str | None:
        message_id, obligation = self._find(given)
        if not words:
            raise _refusal("Put your answer after the id.")
        if isinstance(obligation, Task) and (act := _ACT.fullmatch(words)):
            return self._act_on(obligation, act[1].lower(), act[2] or "")
        return self._reply(message_id, obligation, words)

    def tap(self, given: str, word: str, secret: str) -> str | None:
        db = self._session.db
        with self._session.reading() as now:
            message_id = messages.find(db, given)["id"]
            offered = wording.buttons(OpenWork(self._session, now).get(message_id))
            expected = channels.alert(db, self._person, message_id)["secret"]
        if word not in offered or not hmac.compare_digest(secret, expected or ""):
            raise _refusal("That button is out of date: things have moved on since its push.")
        return self._answer(given, word)

    def _pause(self, target: str, off: bool) -> str:
        whom = target.lower().removesuffix(".") or "*"
        if whom != "*" and not self._is_known(whom):
            raise _refusal("Send pause or resume alone, or with the name of an agent or with PROJECT:*.")
        result = pause.pause(self._session, target=limits.audience("The name", whom), off=off, person=self._person)
        if result["changed"]:
            return f"{'Resumed' if off else 'Paused'}: {notices.some(result['changed'])}."
        return f"No agent has changed. Paused now: {notices.some(result['paused']) or 'nobody'}."

    def _is_known(self, name: str) -> bool:
        with self._session.reading():
            return ":" in name and bool(agents.matching(self._session.db, name))

    def _write(self, name: str, words: str) -> str:
        if not words:
            raise _refusal(f"Put your text after {name}.")
        to, subject = [limits.pattern("The name", name)], limits.line("The text", one_line(words, 80))
        body = "" if subject == words else limits.body("The text", words)
        return _sent(
            operation.call(
                self._session, send.send, sender=self._person, to=to, subject=subject, body=body, key=self._key
            ),
            words,
        )

    def _unplaced(self, first: str) -> MailError:
        with self._session.reading():
            alike = [name for name in agents.active(self._session.db) if name.partition(":")[2] == first]
            if names.is_identity(first):
                alike += notices.meant(self._session.db, first, self._person)
        return _refusal(f"No agent is named {first}. Did you mean {alike[0]}?" if alike else _HELP)

    def typed(self, said: str) -> str | None:
        parts = _TYPED.fullmatch(said)
        if parts and not self._is_known(parts[1].lower()):
            parts = _TYPED.fullmatch(_ID_AND_COLON.sub(r"\1 ", said))  # `ID:yes` looks like a name.
        if parts is None:
            raise _refusal(_HELP)
        first, rest = parts[1].lower(), parts[2]
        if first == "status" and not rest:
            return _status(self._session, self._person)
        if first in ("pause", "resume"):
            return self._pause(rest, off=first == "resume")
        if names.is_id(first):
            return self._answer(first, rest)
        if self._is_known(first):
            return self._write(first, rest)
        raise self._unplaced(first)


def _act(session: Session, person: str, line: PhoneLine, event: Json) -> str | None:
    if line.is_exposed:
        return "Not sent."  # Whoever wrote it could also read the buttons of older pushes.
    said, message = str(event.get("message", "")).strip(), _Incoming(session, person, event)
    tap = _TAP.fullmatch(said)
    if not tap and event.get("topic") != line.topic.name:
        return None  # Anyone may write to the buttons' topic, and the person types nothing there.
    try:
        if tap:
            return message.tap(*tap.groups())
        if not line.takes_typed:
            new_topic = [line.topic.server] if is_guessable(line.topic.url) else []
            fix = session.word(Step("phone", person, *new_topic, typed=True))
            raise _refusal(f"Anyone may write to this topic, so typed text is not trusted. To take it: {fix}")
        if event.get("attachment"):
            raise _refusal("It came as a file, as any text over 4,096 bytes does. Send it as text, in shorter parts.")
        return message.typed(said)
    except MailError as error:
        # Neither a button's secret nor a stranger's text is repeated.
        what = f"[{tap[1][:8]}] " if tap else ""
        quoted = f"\nYou wrote: {one_line(said, 60)}" if line.takes_typed and not tap else ""
        return f"{what}Not sent: {one_line(error.message, 300)}{quoted}"


def take(session: Session, person: str, line: PhoneLine, event: Json) -> None:
    """Act on one event of the topic, unless it is our own push or was heard before."""
    if event.get("event") != "message" or TAG in (event.get("tags") or ()):
        return
    with session.reading():
        phone = channels.phones(session.db).get(person)
    if phone is None or phone["url"] != line.topic.url:
        return
    heard, replies = (phone["heard"] or "").split(), pushes.waiting_replies(phone)
    if str(event.get("id")) in heard:
        return
    reply = _act(session, person, line, event)
    is_flood = not line.takes_typed and reply in replies
    if reply and not is_flood:
        replies = [*replies, reply][-_MOST_REPLIES:]
    # A time, since for an id that it has dropped the server sends all that it has again.
    cursor, heard = str(event.get("time")), [*heard, str(event.get("id"))][-_MOST_HEARD:]
    with session.writing():
        channels.update_phone(session.db, person, cursor=cursor, heard=" ".join(heard), replies=json.dumps(replies))
