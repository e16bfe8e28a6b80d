"""The results of the operations that serve the dashboards. Instants are microseconds since the epoch.

The page's JavaScript is checked against them: `scripts/page_types.py` writes the `types.js` that it names.
"""

from __future__ import annotations

from typing import Literal, TypedDict

from agent_mail.base.records import Blocks, Entry, Event, Message, NeedKind, Notice, Status, Task, TaskState, Tone

Right = Literal["resolve", "retract", "hand_on"]


class Pulse(TypedDict):
    version: str  # Differs once there is new mail or a new event.
    now: int


class NeedRow(TypedDict):
    """A row of "Needs you"."""

    kind: NeedKind
    id: str  # Of the message that it names, or an agent's name.
    key: str  # The same while more mail comes in its thread.
    agent: str
    subject: str
    label: str
    tone: Tone
    since: int
    unread: int


class Overview(TypedDict):
    needs: list[NeedRow]
    needs_total: int
    troubles: list[NeedRow]  # What is wrong, but has not reached the person.
    troubles_total: int
    answered: list[NeedRow]  # Questions and blocked tasks that the person has answered.
    answered_total: int
    paused: int  # How many agents are.
    pauses: list[str]  # Those in force: agents, projects as `project:*`, or `*`.
    warnings: list[str]
    is_empty: bool


class Closing(TypedDict):
    by: str
    at: str
    note: str | None
    retracted: bool


class Related(TypedDict):
    id: str
    subject: str
    state: TaskState | None
    label: str
    tone: Tone


class _InThread(TypedDict):
    may: list[Right]
    closed: Closing | None


class QuestionInThread(Entry, _InThread):
    whole: list[Related]  # The job that it was asked in.
    chosen: int | None  # The number of the person's latest choice.


class _SentMessage(Message):
    recipients: list[str]


class SentMessage(_SentMessage, total=False):
    """What one call sent, however many copies it stored."""

    own_unread: bool  # The person has a copy that they have not read.
    is_news: bool  # That is in "Needs you", as a report that work has begun is not.
    is_notice: bool  # The mailbox wrote it, to tell of what its sender did.
    reported: TaskState  # The state, if it is a report.
    question: QuestionInThread
    may_retract: bool  # The person can take it back, and nothing goes with it.
    skipped: int  # How many messages were left out just before it.
    note: str  # The note that a search found.


class TaskRow(Task):
    label: str  # Its state, as a person reads it.
    tone: Tone
    behind: list[Related]  # What it is queued behind.


class TaskInThread(TaskRow, _InThread):
    needs: list[Related]
    obstacles: list[Related]
    followers: list[Related]
    report: str | None  # The id of the latest.
    whole: list[Related]  # Its job, if it is a part.
    parts: list[TaskRow]
    has_landed: bool  # It is a part, and its job has its work.
    merge: str | None  # The command, for a job with changes that are not known to be merged.


class Patch(TypedDict):
    text: str
    is_cut: bool


class Board(TypedDict):
    tasks: list[TaskRow]  # Each job is followed by its parts.
    left: int  # How many more jobs there are.


class Reply(TypedDict):
    id: str
    to: list[str]
    copied: list[str]  # They get a copy, whomever it goes to.
    everyone: list[str]  # With all who got the message.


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
    left: int  # How many are older.


class EventPage(TypedDict):
    events: list[Event]
    left: int  # How many are older.


class Audience(TypedDict):
    recipients: list[str]
    notices: list[Notice]


class AgentView(TypedDict):
    status: Status
    advice: str
    has_turn: bool  # Under `run`, so it can be stopped.
    failure: Event | None  # Its last turn, if that failed, with the reason as `subject`.
    limit: QuestionInThread | None  # Its first choice grants more.


class _Period(TypedDict):
    agent: str
    kind: Blocks | Literal["stall", "limit", "paused", "failed", "stopped", "turn"]
    subject: str
    start: int
    end: int | None


class Period(_Period, total=False):
    id: str
    on: str
    is_rough: bool  # Its end was not recorded, so it may have been shorter.


class Timeline(TypedDict):
    start: int
    now: int
    periods: list[Period]
    waited: dict[str, int]  # As in the digest.
