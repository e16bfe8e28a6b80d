"""The results of the operations, which are the commands' JSON, and the names of states and events.

Commands import this file only for type checking, since `typing` is slow to load.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

Blocks = Literal["halted", "degraded", "none"]
WatchState = Literal["armed", "released", "stale", "never"]
Activity = Literal["busy", "idle", "waiting_on_person", "gone"]
KnockType = Literal["return", "escalation", "confirm"]
MessageType = Literal["direct", "broadcast", "return", "escalation", "confirm"]
ReportState = Literal["working", "blocked", "done", "declined"]
OpenState = Literal["waiting", "offered", "working", "checking", "blocked", "done", "declined"]
TaskState = Literal[OpenState, "resolved", "retracted"]
Role = Literal["copy", "interim", "report", "retraction", "pause"]
Tone = Literal["bad", "warn", "good", "info", "plain"]  # How a state is drawn, the worst first.
EventKind = Literal[
    # A question or a task.
    "asked", "answered", "escalated", "assigned", "reported", "reopened", "moved", "resolved", "retracted",
    # One that the mailbox itself moved on.
    "released", "held", "stalled", "reminded", "inherited", "refused",
    # The team.
    "joined", "left", "paused", "resumed",
    # An agent's conversation. `prompted` is a prompt that asks its user for a permission.
    "started", "ended", "failed", "interrupted", "prompted",
    # One turn that `run` started.
    "turn",
]  # fmt: skip
NeedKind = Literal["question", "task", "agent", "mail"]
HookKind = Literal["start", "prompt", "tool", "batch", "asking", "stop", "failure", "compact", "end", "spawn"]
# `unauthorized` is by login or billing. `interrupted` is by the user, so nothing may wake the agent to go on, and after
# `paused` only the user can.
HookFailure = Literal["failed", "rate_limited", "unauthorized", "interrupted", "paused"]
# How a hook carried mail: at a start that must still be woken, ahead of a turn, into a turn, or after one tool.
Via = Literal["start", "ahead", "turn", "tool"]


class _Notice(TypedDict):
    code: str
    message: str


class Notice(_Notice, total=False):
    did_you_mean: str
    agents: list[str]
    tasks: list[str]
    needs_watch: bool  # Any watch would mend it.


class _Obligation(TypedDict):
    blocks: Blocks
    default_action: str | None
    delegate: str | None
    state: Literal["open", "resolved"]
    return_seconds: float


class Obligation(_Obligation, total=False):
    choices: list[str]
    note: str
    watch_state: WatchState
    ladder: list[str]
    if_answered: str
    to_answer: str


class _Result(TypedDict):
    check: Literal["passed", "failed before", "none"]


class Result(_Result, total=False):
    """What `run` has found a task's work to be. Without worktrees there is only `check`."""

    branch: str
    commit: str
    files: list[str]
    files_total: int  # If that list is cut.
    caution: str  # What the figures and the verdict do not tell.
    merged: str  # The base of a job, once `run` has seen that it contains the commit.
    added: int
    removed: int
    note: str  # In words, where there are no changes or no check, or the work is not on the job's branch.


class TaskFacts(TypedDict, total=False):
    """What goes wherever a task is shown. `TASK_FACTS` lists the same keys."""

    paths: list[str]
    job: str
    refusals: int
    result: Result
    turns: int
    tokens: int
    cost: float


class Copy(TypedDict):
    id: str
    recipient: str


class _Envelope(TypedDict):
    id: str
    sender: str
    subject: str
    type: MessageType
    created: str


class Envelope(_Envelope, total=False):
    via: str  # The agent that wrote it under a person's name.
    meant_for: str  # To whom it was written, if another has inherited it.


class _Receipt(Envelope):
    recipient: str


class Receipt(_Receipt, total=False):
    ended_turns: list[str]
    copies: list[Copy]
    obligation: Obligation
    task: str
    state: TaskState
    resolved: str
    notices: list[Notice]
    duplicate: bool
    waits_for: list[str]
    unread: int
    unread_means: str
    unreachable: str
    reachable: bool
    reachable_means: str
    next: list[str]


class _Message(_Receipt):
    body: str
    refs: str | None
    reply_to: str | None
    read_at: str | None
    acked_at: str | None


class Message(_Message, TaskFacts, total=False):
    obligation: Obligation
    retracted: str
    caution: list[str]
    next: list[str]


class ReadEnvelope(TypedDict):
    agent: str
    messages: list[Message]
    count: int
    remaining: int
    reachable: bool
    next: list[str]


_Item = TypedDict("_Item", {"id": str, "from": str, "subject": str, "body": str})


class Item(_Item, TaskFacts, total=False):
    type: Literal["knock", "broadcast", "cc", "interim", "closed", "notice", "retraction", "resolved", "pause"]
    ids: list[str]  # On a knock to a program under `run`: all the questions and tasks that it is about.
    to: str
    reply_to: str
    refs: list[str]
    blocks: Blocks
    default_action: str
    choices: list[str]
    choice: int
    to_answer: str
    if_answered: str
    when_done: str  # For a model, in place of that step in `next`.
    task: str
    offered: bool  # It is a task that the reader may take.
    state: TaskState
    due: str
    replaces: str
    via: str
    meant_for: str
    age: str  # How long ago it was sent, if that is an hour or more.
    due_at: str
    caution: list[str]  # What the assignee must know before it begins.
    needed_for: str  # On the report of a prerequisite: the reader's task that waited for it.
    again: int  # Under `run`: how many earlier turns have had it.
    continues_at: int  # On a later part of a long body: how many characters came before.
    more: str
    next: list[str]


class _Delivery(TypedDict):
    mail: list[Item]
    remaining: int


class Delivery(_Delivery, total=False):
    id: str
    notices: list[Notice]
    duplicate: bool
    unreachable: str
    held: int
    paused: bool
    task: str
    state: TaskState
    next: list[str]


class _Watched(TypedDict):
    agent: str
    messages: list[Envelope]
    count: int
    timeout: bool
    reachable: bool
    next: list[str]


class Watched(_Watched, total=False):
    truncated: bool
    notices: list[Notice]


class _Acked(TypedDict):
    agent: str
    acked_at: str
    count: int
    message_ids: list[str]


class Acked(_Acked, total=False):
    message_id: str
    notices: list[Notice]


class _Resolved(TypedDict):
    id: str
    state: Literal["resolved"]
    resolved_by: str | None
    resolved_at: str | None


class Resolved(_Resolved, total=False):
    reports: list[Item]
    released: list[str]
    ended_turns: list[str]
    notices: list[Notice]
    ids: list[str]


class _Escalated(TypedDict):
    id: str
    state: Literal["open"]
    holders: list[str]


class Escalated(_Escalated, total=False):
    notices: list[Notice]


class _Retracted(TypedDict):
    id: str
    state: Literal["retracted"]
    withheld: list[str]
    told: list[str]


class Retracted(_Retracted, total=False):
    ended_turns: list[str]
    notices: list[Notice]


class _Entry(TypedDict):
    id: str
    sender: str
    recipient: str
    subject: str
    blocks: Blocks
    default_action: str | None
    delegate: str | None
    created: str
    age_seconds: int
    returns: int
    holders: list[str]
    replied: bool
    next_return: str | None


class Entry(_Entry, total=False):
    choices: list[str]
    turn: str
    deadlock: list[str]
    alert_failed: str
    trouble: str
    via: str
    paused: bool


class Alert(Entry, TaskFacts, total=False):
    """What the notify command is told. The last three keys are for a task."""

    body: str
    kind: Literal["question", "task"]
    why: str
    assignee: str
    assigner: str
    state: TaskState


class OpenQuestions(TypedDict, total=False):
    open: list[Entry]
    total: int
    agent: str
    owes: list[Entry]
    owes_total: int
    awaits: list[Entry]
    awaits_total: int


class _Task(TypedDict):
    id: str
    subject: str
    assignee: str
    state: TaskState


class Task(_Task, TaskFacts, total=False):
    assigner: str
    age_seconds: int
    due: str
    trouble: str
    after: list[str]
    after_resolved: list[str]
    author: str  # Who wrote it, if its assigner has inherited it.
    via: str
    paused: bool
    queued: bool
    on: str
    closed_as: OpenState  # Its last state, if it was resolved without being done.


class Tasks(TypedDict):
    tasks: list[Task]
    total: int


class Presence(TypedDict):
    watching: bool
    last_seen: str | None
    watch_state: WatchState
    released_at: str | None


class _Status(Presence):
    agent: str
    unread: int
    unacked: int
    coordinator: str | None
    owes: int
    awaits: int
    activity: Activity | None
    state: str  # A key of the table of an agent's states.


class Doing(TypedDict, total=False):
    """Of a turn of `run`. A step is a tool call, or a line of a program's output."""

    cause: str
    since: str
    step: str  # The last one.
    steps: list[str]


class Status(_Status, total=False):
    doing: Doing
    note: str
    left: str
    trouble: str
    paused: str
    until: str


class BriefQuestion(TypedDict, total=False):
    id: str
    sender: str
    recipient: str
    subject: str
    blocks: Blocks
    age_seconds: int
    replied: bool
    via: str


class DirectReport(TypedDict):
    agent: str
    watch_state: WatchState


class _Brief(TypedDict):
    agent: str
    coordinator: str | None
    watch_state: WatchState
    unread: int
    unacked: int
    owes: list[BriefQuestion]
    owes_total: int
    awaits: list[BriefQuestion]
    awaits_total: int
    reports: list[DirectReport]
    next: list[str]


class Brief(_Brief, total=False):
    reports_total: int
    ack_needed: bool
    known: bool
    did_you_mean: list[str]
    note: str
    tasks: list[Task]
    tasks_total: int
    paused: str
    notices: list[Notice]


class Left(TypedDict):
    agent: str
    successor: str | None
    moved: dict[str, int]
    told: list[str]


class _Paused(TypedDict):
    paused: list[str]  # All that is paused now: agents, projects as `project:*`, or `*`.
    exempt: list[str]  # Those within them that have been resumed.
    changed: list[str]  # The agents that this call paused or resumed.


class Paused(_Paused, total=False):
    ended_turns: list[str]
    resumed: str  # The target of `--off`, if others stay paused.


class EventDetails(TaskFacts, total=False):
    """What only some events have. Those of a task have the facts that came with them."""

    state: TaskState
    via: str
    outcome: str  # Of a turn: `ok`, or how it failed.
    seconds: float
    status: int  # Of a turn that did not end well: its exit status, or else the `signal` that killed it.
    signal: int
    failure: str  # Its kind.
    log: str
    denied: list[str]
    over: bool  # Of a stall in the digest: the work has moved on since.


class _Event(TypedDict):
    at: str
    kind: EventKind
    agent: str


class Event(_Event, EventDetails, total=False):
    to: str
    about: str
    subject: str
    note: str


class _Need(TypedDict):
    kind: NeedKind
    id: str
    agent: str
    subject: str
    why: str
    since: str


class Need(_Need, total=False):
    """Something that needs a person. An agent's `id` is its name. The digest adds the ways to deal with it."""

    agents: list[str]  # Where nothing is running for open work: all who have gone from it.
    choices: list[str]
    next: list[str]


class _Spent(TypedDict):
    turns: int
    failed: int


class Spent(_Spent, total=False):
    last_failures: list[Event]  # Each agent's newest turn that did not end well.
    denied: list[str]  # The tools that turns were denied, each with its agent.
    denied_total: int
    last_failures_total: int  # If that list is cut.
    tokens: int
    cost: float


class _Digest(TypedDict):
    since: str
    needs_you: list[Need]
    needs_you_total: int
    finished: list[Event]
    finished_total: int
    decided: list[Event]
    decided_total: int
    stalled: list[Event]
    stalled_total: int
    restarted: list[Event]
    restarted_total: int
    waited_seconds: int  # How long agents were halted on questions, added up.
    waited: dict[str, int]


class Digest(_Digest, total=False):
    paused: list[str]
    spent: Spent


class _Log(TypedDict):
    events: list[Event]


class Log(_Log, total=False):
    digest: Digest  # With `digest`, in place of the events.
    more: str


class Cleaned(TypedDict, total=False):
    deleted_count: int
    oldest_deleted: str
    newest_deleted: str
    dry_run: bool
    would_delete: int
    oldest: str
    newest: str
    messages: list[dict[str, str]]
    truncated: bool
    kept_open: int
    unread: int
    kept_unread: int
    deleted_copies: list[str]
    would_delete_copies: list[str]


class Finding(TypedDict):
    code: str
    message: str
    fix: str


class _Diagnosis(TypedDict):
    ok: bool
    path: str
    findings: list[Finding]


class Diagnosis(_Diagnosis, total=False):
    warnings: list[Finding]
    remote: str
    kept: str
    salvaged: int
    repaired: list[str]
    authorized_keys: str
    hooks: list[str]
    copies: list[str]  # Those that upgrades have saved.


class _Saved(TypedDict):
    path: str
    messages: int


class Saved(_Saved, total=False):
    kept: str


class _Phone(TypedDict):
    person: str
    phone: bool
    typed_answers: bool
    notices: list[Notice]


class Phone(_Phone, total=False):
    url: str


class Storage(TypedDict, total=False):
    path: str | None
    source: str
    default: str
    exists: bool | None
    default_exists: bool
    messages: int | None
    size_bytes: int | None
    schema_version: int | None
    journal_mode: str | None
    sqlite_version: str | None
    remote: str
    remote_error: str


class AgentRow(Status):
    stuck: bool
    oldest: int | None
    depth: int


class QuestionRow(Entry):
    asked: int
    at_person: bool
    may_resolve: list[str]
    recipient_state: WatchState
    is_task: bool
    why: str


class Snapshot(TypedDict):
    """What both dashboards show. Instants are microseconds since the epoch, by the mailbox's clock."""

    now: int
    questions: list[QuestionRow]
    questions_total: int
    agents: list[AgentRow]
    tasks: list[Task]
    tasks_total: int
    mail: list[Message]
    warnings: list[str]


class Content(TypedDict, total=False):
    """What `send`, `reply` and `assign` may all say."""

    body: str
    refs: list[str] | None
    key: str | None
    cc: list[str] | None


class TaskOptions(Content, total=False):
    """What `assign` may say of a task's order, due time and paths."""

    after: Sequence[str] | None
    after_resolved: Sequence[str] | None
    due: str | None
    paths: Sequence[str] | None
    repository: str | None


class MailOptions(Content, total=False):
    """What `send` and `reply` may both say."""

    blocks: Blocks | None
    default_action: str | None
    delegate: str | None
    choices: list[str] | None
    quiet: bool


class Handover(TypedDict):
    """What a delivery shows, and the lease that keeps it from other readers until it is confirmed."""

    result: Any
    holder: str | None


class Caller(TypedDict):
    """What the caller's surroundings say. The operations get it as a value, and read no environment."""

    command: str
    identity: str | None
    reader: str | None  # The caller's name, if it is a model whose harness supplies that name.
    conversations: list[str]
    intervals: str
    notify: bool
    spelled: str | None


class HookEvent(TypedDict, total=False):
    """One event of a harness, in words that all harnesses share."""

    kind: HookKind
    key: str  # The conversation.
    agent: str | None  # From --as or AGENT_MAIL_ID.
    budget: int  # The bytes of mail that the answer can carry. With 0 it carries none.
    watched: bool  # A waiting hook runs beside this one.
    subagent: bool
    in_run: bool  # It comes from a turn that `run` started.
    keeps_name: bool  # A `join` that has just run may be that of a sub-agent in the background.
    # With a start or a prompt, to name the conversation.
    process: str
    repository: str
    worktree: str
    may_name: bool  # It may take a name from its folder.
    only_if_used: bool  # But only in a repository where someone has joined.
    continues: bool  # It takes the place of its process's last conversation.
    mid_turn: bool  # The start comes in a turn, as after a compaction.
    # After a tool call.
    spawned: bool  # The tool ran a sub-agent.
    ends_round: bool  # It follows all the tool calls that the model made at once, so a request comes next.
    # With a stop.
    needs_watch: bool  # Only the agent's own watch can wake it.
    background: bool  # A job that the agent started still runs, and its end will start a turn.
    failure: HookFailure  # With that kind.


class Told(TypedDict, total=False):
    """What a hook has to say, before it is worded."""

    agent: str
    greet: bool
    held_by: str
    unarmed: bool
    delivery: Delivery
    holder: str
    via: Via
    renamed: bool  # The conversation now holds another name.
    in_doubt: bool  # Mail waits for a turn that may have ended without an event.


Json = dict[str, Any]
