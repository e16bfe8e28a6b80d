"""The results of the operations that serve the dashboards. Instants are microseconds since the epoch.

`person/page/files/types.d.ts` says the same for the page.
"""

from __future__ import annotations

from typing import Literal, TypedDict

from agent_mail.base.records import Blocks, Entry, Event, Message, NeedKind, Notice, Task, TaskState, Tone

Right = Literal["resolve", "retract", "hand_on"]


class Pulse(TypedDict):
    version: str  # Differs once there is new mail or a new event.
    now: int


class NeedRow(TypedDict):
    """A row of "Needs you"."""

    kind: NeedKind
    id: str  # Of a message, or an agent's name.
    agent: str
    subject: str
    label: str
    tone: Tone
    since: int
    unread: int


class Inbox(TypedDict):
    needs: list[NeedRow]
    needs_total: int
    troubles: list[NeedRow]  # What is wrong, but has not reached the person.
    troubles_total: int
    answered: list[NeedRow]  # Questions that wait for their askers to close them.
    answered_total: int
    paused: int
    warnings: list[str]
    is_empty: bool


class _SentMessage(Message):
    recipients: list[str]


class SentMessage(_SentMessage, total=False):
    """What one call sent, however many copies it stored."""

    own_unread: list[str]  # The ids of the person's own copies.
    reported: str  # The state, if it is a report.
    skipped: int  # How many messages were left out just before it.
    note: str  # The note that a search found.


class Closing(TypedDict):
    by: str
    at: str
    note: str | None
    retracted: bool


class Link(TypedDict):
    id: str
    subject: str
    state: TaskState | None


class _Closable(TypedDict):
    closed: Closing | None


class QuestionInThread(Entry, _Closable):
    may: list[Right]


class TaskInThread(Task, _Closable):
    may: list[Right]
    needs: list[Link]
    obstacles: list[Link]
    followers: list[Link]
    report: str | None  # The id of the latest.


class Reply(TypedDict):
    id: str
    recipients: list[str]


class _Thread(TypedDict):
    id: str  # The question or task that it is about, or else its first message.
    opened: str
    subject: str
    messages: list[SentMessage]
    events: list[Event]
    reply: Reply


class Thread(_Thread, total=False):
    question: QuestionInThread
    task: TaskInThread


class _MailPage(TypedDict):
    mail: list[SentMessage]


class MailPage(_MailPage, total=False):
    before: int  # Asks for the next page.


class Audience(TypedDict):
    recipients: list[str]
    notices: list[Notice]


class _Period(TypedDict):
    agent: str
    kind: Blocks | Literal["stall", "turn"]
    subject: str
    start: int
    end: int | None


class Period(_Period, total=False):
    id: str
    on: str


class Timeline(TypedDict):
    start: int
    now: int
    periods: list[Period]
    waited: dict[str, int]  # As in the digest.
