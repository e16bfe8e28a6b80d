"""The one table of operations.

The library, the remote client, `serve`, the page's routes and the harnesses' permissions all read it, and a test
holds the command line and the functions of `core` to it. A row's name is the one on the wire, and never changes.
"""

from __future__ import annotations

from agent_mail.model import limits
from agent_mail.model.errors import Problems
from agent_mail.model.text import shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any, Concatenate, Generic, Literal, ParamSpec, TypedDict, TypeVar

    from agent_mail.core.hooks import events
    from agent_mail.core.hooks import watch as hook_watch
    from agent_mail.core.operations import (
        ack,
        assign,
        backup,
        browse,
        cleanup,
        doctor,
        log,
        needs,
        notify,
        pause,
        questions,
        read,
        receive,
        report,
        retract,
        search,
        send,
        snapshot,
        tasks,
        team,
        thread,
        timeline,
        watch,
    )
    from agent_mail.core.phone import topics
    from agent_mail.core.run import turns as run_turns
    from agent_mail.core.run import watch as run_watch
    from agent_mail.core.session import Session
    from agent_mail.model.records import Content, Json, TaskState, Terms

    Arguments = ParamSpec("Arguments")
    Result = TypeVar("Result", covariant=True)

    # The parameter that names who acts. With `nobody`, the operation shows a limited key only what is its own.
    Actor = Literal["agent", "sender", "event", "nobody"]
    # What the client may do when an answer is lost:
    # - safe: a second run changes nothing more.
    # - keyed: it repeats the call under a key, which stores it once.
    # - leased: the server first gives back the mail that the lost answer held.
    # - never: a second run would do more than the first.
    Retry = Literal["safe", "keyed", "leased", "never"]
    # Who may call it, besides the owner of the mailbox:
    # - key: an ssh key that `serve --allow` limits.
    # - model: an agent in a harness, with no prompt.
    # - page: the person at `view --web`.
    Caller = Literal["key", "model", "page"]
    # How long the answer may take:
    # - quick: no longer than a wait for the lock.
    # - slow: minutes, in silence.
    # - timed: until `timeout`. If it has a `wait` parameter, then only with that.
    # - endless: until something happens.
    # - insistent: quick, but worth trying for as long as the lease that it ends.
    Pace = Literal["quick", "slow", "timed", "endless", "insistent"]

    # The library's optional keywords. It passes on only those that were given, so an older server still works.
    class SendOptions(Terms, total=False):
        reply_to: str | None
        replaces: str | None

    class ReplyOptions(Terms, total=False):
        subject: str | None
        ack: bool
        interim: bool
        choice: int | None
        resolve: bool

    class AssignOptions(Content, total=False):
        subject: str | None
        due: str | None
        reopen: str | None
        move: str | None

    class ReportOptions(Content, total=False):
        on: str | None

    class TaskFilters(TypedDict, total=False):
        project: str | None
        state: TaskState | None
        all: bool
        limit: int

    class JoinOptions(TypedDict, total=False):
        coordinator: str | None
        no_coordinator: bool
        note: str | None
        take_over: bool

    class SearchFilters(TypedDict, total=False):
        sender: str | None
        since: str | None
        limit: int
        whole: bool

    class LogFilters(TypedDict, total=False):
        since: str | None
        agent: str | None
        project: str | None
        about: str | None
        before: int | None
        digest: bool
        limit: int

    class PauseOptions(TypedDict, total=False):
        off: bool
        person: str

    class PhoneOptions(TypedDict, total=False):
        off: bool
        test: bool
        typed: bool

else:
    from agent_mail.model.generic import Arguments, Generic, Result

    class _Later:
        """A module of `core` that is imported when it is first used, so that a call loads only its own operation."""

        def __init__(self, module):
            self._module = f"agent_mail.core.{module}"

        def __getattr__(self, name):
            return getattr(__import__(self._module, fromlist=[name]), name)

    events = _Later("hooks.events")
    hook_watch = _Later("hooks.watch")
    run_turns = _Later("run.turns")
    run_watch = _Later("run.watch")
    topics = _Later("phone.topics")
    ack = _Later("operations.ack")
    assign = _Later("operations.assign")
    backup = _Later("operations.backup")
    browse = _Later("operations.browse")
    cleanup = _Later("operations.cleanup")
    doctor = _Later("operations.doctor")
    log = _Later("operations.log")
    needs = _Later("operations.needs")
    notify = _Later("operations.notify")
    pause = _Later("operations.pause")
    questions = _Later("operations.questions")
    read = _Later("operations.read")
    receive = _Later("operations.receive")
    report = _Later("operations.report")
    retract = _Later("operations.retract")
    search = _Later("operations.search")
    send = _Later("operations.send")
    snapshot = _Later("operations.snapshot")
    tasks = _Later("operations.tasks")
    team = _Later("operations.team")
    thread = _Later("operations.thread")
    timeline = _Later("operations.timeline")
    watch = _Later("operations.watch")

BY_NAME: dict[str, Operation[..., Any]] = {}


class Operation(Generic[Arguments, Result]):
    """One row. `command` is the command and the `Mailbox` method that it serves, or None if it is internal."""

    def __init__(
        self,
        name: str,
        function: Callable[[], Callable[Concatenate[Session, Arguments], Result]],
        *,
        command: str | None,
        required: Mapping[str, limits.Check],
        optional: Mapping[str, limits.Check],
        actor: Actor,
        retry: Retry,
        callers: tuple[Caller, ...],
        pace: Pace,
    ) -> None:
        self.name = name
        self.function = function
        self.command = command
        self.required = required
        self.parameters = {**required, **optional}
        self.actor = actor
        self.retry = retry
        self.callers = callers
        self.pace = pace
        BY_NAME[name] = self

    def checked(self, arguments: Mapping[str, object]) -> Json:
        """The arguments that were given, each through its check. All problems are reported together."""
        problems, values = Problems(), {}
        for name in self.required:
            if arguments.get(name) is None:
                problems.add("usage", f"Missing {name}. It is required.")
        for name, value in arguments.items():
            if name not in self.parameters:
                problems.add("usage", f"There is no argument {shown(name)}.")
            elif value is not None:
                with problems:
                    values[name] = self.parameters[name](name, value)
        problems.raise_any()
        return values

    def run(self, session: Session, arguments: Mapping[str, object]) -> Result:
        """Run it on a local file."""
        function: Callable[..., Result] = self.function()
        values = self.checked(arguments)
        return session.run(lambda: function(session, **values))


# With one of these switches, an operation is the owner's alone.
OWNERS_SWITCHES = ("repair",)

_AGENT = {"agent": limits.identity}
_AGENT_AND_ID = {**_AGENT, "id": limits.message_id}
_LEASE = {**_AGENT, "holder": limits.message_id}
_EVENT = {"event": limits.hook_event}
_CONTENT = {"body": limits.body, "refs": limits.refs, "key": limits.word, "cc": limits.copied}
_TERMS = {
    **_CONTENT,
    "blocks": limits.one_of(*limits.BLOCKS),
    "default_action": limits.line,
    "delegate": limits.identity,
    "choices": limits.each(limits.choice_text, 6),
    "quiet": limits.switch,
}
_IDS = limits.each(limits.message_id, 100_000)
_TASK_IDS = limits.each(limits.message_id, 100)


# Mail.
SEND = Operation(
    "sending.send",
    lambda: send.send,
    command="send",
    required={"sender": limits.identity, "to": limits.addressed, "subject": limits.line},
    optional={**_TERMS, "reply_to": limits.message_id, "replaces": limits.message_id},
    actor="sender",
    retry="keyed",
    callers=("key", "model", "page"),
    pace="quick",
)
REPLY = Operation(
    "sending.reply",
    lambda: send.reply,
    command="reply",
    required=_AGENT_AND_ID,
    optional={
        **_TERMS,
        "subject": limits.line,
        "ack": limits.switch,
        "interim": limits.switch,
        "choice": limits.count,
        "resolve": limits.switch,
    },
    actor="agent",
    retry="keyed",
    callers=("key", "model", "page"),
    pace="quick",
)
WITHDRAW = Operation(
    "sending.withdraw",
    lambda: send.withdraw,
    command=None,
    required=_AGENT_AND_ID,
    optional={},
    actor="agent",
    retry="never",
    callers=("key",),
    pace="quick",
)
RETRACT = Operation(
    "retracting.retract",
    lambda: retract.retract,
    command="retract",
    required=_AGENT_AND_ID,
    optional={"note": limits.line},
    actor="agent",
    retry="safe",
    callers=("key", "model", "page"),
    pace="quick",
)
RECEIVE = Operation(
    "receiving.receive",
    lambda: receive.receive,
    command="receive",
    required=_AGENT,
    optional={"wait": limits.switch, "timeout": limits.seconds, "part": limits.part, "budget": limits.count},
    actor="agent",
    retry="leased",
    callers=("key", "model"),
    pace="timed",
)
READ = Operation(
    "reading.read",
    lambda: read.read,
    command="read",
    required=_AGENT,
    optional={
        "all": limits.switch,
        "unacked": limits.switch,
        "newest": limits.switch,
        "sender": limits.identity,
        "thread": limits.message_id,
        "limit": limits.count,
        "mark_read": limits.switch,
        "ack": limits.switch,
        "envelope": limits.switch,
        "budget": limits.count,
    },
    actor="agent",
    retry="leased",
    callers=("key", "model", "page"),
    pace="quick",
)
CONFIRM = Operation(
    "handover.confirm",
    lambda: ack.confirm,
    command=None,
    required=_LEASE,
    optional={},
    actor="agent",
    retry="safe",
    callers=("key",),
    pace="insistent",
)
RELEASE = Operation(
    "handover.release",
    lambda: ack.release,
    command=None,
    required=_LEASE,
    optional={},
    actor="agent",
    retry="safe",
    callers=("key",),
    pace="quick",
)
ACK = Operation(
    "handover.ack",
    lambda: ack.ack,
    command="ack",
    required={**_AGENT, "ids": _IDS},
    optional={"all": limits.switch},
    actor="agent",
    retry="safe",
    callers=("key", "model"),
    pace="quick",
)
WATCH = Operation(
    "watching.watch",
    lambda: watch.watch,
    command="watch",
    required={**_AGENT, "timeout": limits.seconds},
    optional={},
    actor="agent",
    retry="safe",
    callers=("key", "model"),
    pace="timed",
)
SEARCH = Operation(
    "searching.search",
    lambda: search.search,
    command="search",
    required={"words": limits.each(limits.line, 1000)},
    optional={
        "sender": limits.identity,
        "recipient": limits.recipient,
        "since": limits.since,
        "limit": limits.count,
        "whole": limits.switch,
    },
    actor="nobody",
    retry="safe",
    callers=("key", "model", "page"),
    pace="slow",
)

# Questions and tasks.
RESOLVE = Operation(
    "questions.resolve",
    lambda: questions.resolve,
    command="resolve",
    required={**_AGENT, "ids": _IDS},
    optional={"note": limits.line},
    actor="agent",
    retry="safe",
    callers=("key", "model", "page"),
    pace="quick",
)
ESCALATE = Operation(
    "questions.escalate",
    lambda: questions.escalate,
    command="escalate",
    required=_AGENT_AND_ID,
    optional={"note": limits.line},
    actor="agent",
    retry="never",
    callers=("key", "model"),
    pace="quick",
)
OPEN = Operation(
    "questions.open",
    lambda: questions.open,
    command="open",
    required={},
    optional={**_AGENT, "limit": limits.count},
    actor="nobody",
    retry="safe",
    callers=("key", "model", "page"),
    pace="quick",
)
ASSIGN = Operation(
    "tasks.assign",
    lambda: assign.assign,
    command="assign",
    required={"sender": limits.identity},
    optional={
        **_CONTENT,
        "to": limits.addressed,
        "subject": limits.line,
        "after": _TASK_IDS,
        "after_resolved": _TASK_IDS,
        "due": limits.duration,
        "paths": limits.paths,
        "repository": limits.string,
        "reopen": limits.message_id,
        "move": limits.message_id,
    },
    actor="sender",
    retry="keyed",
    callers=("key", "model", "page"),
    pace="quick",
)
REPORT = Operation(
    "tasks.report",
    lambda: report.report,
    command="report",
    required={**_AGENT_AND_ID, "state": limits.one_of(*limits.REPORTED)},
    optional={**_CONTENT, "on": limits.message_id},
    actor="agent",
    retry="keyed",
    callers=("key", "model", "page"),
    pace="quick",
)
TASKS = Operation(
    "tasks.tasks",
    lambda: tasks.tasks,
    command="tasks",
    required={},
    optional={
        **_AGENT,
        "project": limits.project,
        "state": limits.one_of(*limits.TASK_STATES),
        "path": limits.string,
        "all": limits.switch,
        "limit": limits.count,
    },
    actor="nobody",
    retry="safe",
    callers=("key", "model", "page"),
    pace="quick",
)

# The team.
JOIN = Operation(
    "roster.join",
    lambda: team.join,
    command="join",
    required=_AGENT,
    optional={
        "coordinator": limits.identity,
        "no_coordinator": limits.switch,
        "note": limits.line,
        "take_over": limits.switch,
        "repository": limits.string,
        "worktree": limits.string,
    },
    actor="agent",
    retry="safe",
    callers=("key", "model"),
    pace="quick",
)
LEAVE = Operation(
    "roster.leave",
    lambda: team.leave,
    command="leave",
    required=_AGENT,
    optional={"successor": limits.identity},
    actor="agent",
    retry="never",
    callers=("key",),
    pace="quick",
)
BRIEF = Operation(
    "briefing.brief",
    lambda: team.brief,
    command="brief",
    required=_AGENT,
    optional={"hook_watches": limits.switch},
    actor="agent",
    retry="safe",
    callers=("key", "model", "page"),
    pace="quick",
)
STATUS = Operation(
    "roster.status",
    lambda: team.status,
    command="status",
    required={},
    optional={**_AGENT, "project": limits.project},
    actor="nobody",
    retry="safe",
    callers=("key", "model", "page"),
    pace="quick",
)
WHOAMI = Operation(
    "naming.whoami",
    lambda: team.whoami,
    command=None,
    required={},
    optional={},
    actor="nobody",
    retry="safe",
    callers=("key",),
    pace="quick",
)

# Hooks.
HOOK_EVENT = Operation(
    "turns.answer",
    lambda: events.answer,
    command=None,
    required=_EVENT,
    optional={},
    actor="event",
    retry="safe",
    callers=("key",),
    pace="quick",
)
HOOK_CARRY = Operation(
    "turns.carry",
    lambda: events.carry,
    command=None,
    required={**_LEASE, **_EVENT, "via": limits.one_of("start", "ahead", "turn", "tool")},
    optional={},
    actor="agent",
    retry="safe",
    callers=("key",),
    pace="quick",
)
HOOK_NEEDS_WATCH = Operation(
    "waiter.is_needed",
    lambda: hook_watch.is_needed,
    command=None,
    required=_EVENT,
    optional={},
    actor="event",
    retry="safe",
    callers=("key",),
    pace="quick",
)
HOOK_WATCH = Operation(
    "waiter.wait",
    lambda: hook_watch.wait,
    command=None,
    required={**_EVENT, "timeout": limits.seconds},
    optional={},
    actor="event",
    retry="safe",
    callers=("key",),
    pace="endless",
)
HOOK_WAKE_FAILED = Operation(
    "waiter.wake_failed",
    lambda: hook_watch.wake_failed,
    command=None,
    required=_EVENT,
    optional={},
    actor="event",
    retry="safe",
    callers=("key",),
    pace="quick",
)

# `run`. The operations that take several agents check each of them against a limited key.
_AGENTS = limits.each(limits.identity, limits.MAX_RECIPIENTS)
RUN_START = Operation(
    "run.start",
    lambda: run_turns.start,
    command=None,
    required={**_EVENT, "agents": _AGENTS},
    optional={},
    actor="event",
    retry="safe",
    callers=("key",),
    pace="quick",
)
RUN_WAIT = Operation(
    "run.wait",
    lambda: run_watch.wait,
    command=None,
    required={
        **_EVENT,
        "agents": _AGENTS,
        "running": _AGENTS,
        "held": _AGENTS,
        "aside": limits.each(limits.word, 100_000),
        "shown": _IDS,
        "timeout": limits.seconds,
    },
    optional={"since": limits.instant, "goal": limits.message_id},
    actor="event",
    retry="safe",
    callers=("key",),
    pace="timed",
)
RUN_BEGIN = Operation(
    "run.begin",
    lambda: run_turns.begin,
    command=None,
    required={**_EVENT, **_AGENT, "budget": limits.count, "aside": _IDS},
    optional={"alone": limits.message_id},
    actor="agent",
    retry="safe",
    callers=("key",),
    pace="quick",
)
RUN_PULSE = Operation(
    "run.pulse",
    lambda: run_turns.pulse,
    command=None,
    required={**_EVENT, **_AGENT, "has_output": limits.switch},
    optional={},
    actor="agent",
    retry="safe",
    callers=("key",),
    pace="quick",
)
RUN_FINISH = Operation(
    "run.finish",
    lambda: run_turns.finish,
    command=None,
    required={
        **_EVENT,
        **_AGENT,
        "outcome": limits.one_of("ok", "failed", "timeout", "stopped"),
        "seconds": limits.between(0, 1 << 40),
    },
    optional={
        "tokens": limits.between(0, 1 << 40),
        "cost": limits.between(0, 1 << 40),
        "was_alone": limits.switch,
        "cause": limits.line,
    },
    actor="agent",
    retry="safe",
    callers=("key",),
    pace="quick",
)
RUN_END = Operation(
    "run.end",
    lambda: run_turns.end,
    command=None,
    required={**_EVENT, "agents": _AGENTS},
    optional={},
    actor="event",
    retry="safe",
    callers=("key",),
    pace="quick",
)

# The person.
LOG = Operation(
    "log.log",
    lambda: log.log,
    command="log",
    required={},
    optional={
        **_AGENT,
        "since": limits.since,
        "project": limits.project,
        "about": limits.message_id,
        "before": limits.instant,
        "digest": limits.switch,
        "limit": limits.count,
    },
    actor="nobody",
    retry="safe",
    callers=("key", "model", "page"),
    pace="quick",
)
PAUSE = Operation(
    "pause.pause",
    lambda: pause.pause,
    command="pause",
    required={},
    optional={"target": limits.audience, "off": limits.switch, "person": limits.person},
    actor="nobody",
    retry="safe",
    callers=("page",),
    pace="quick",
)
SNAPSHOT = Operation(
    "overview.snapshot",
    lambda: snapshot.snapshot,
    command="snapshot",
    required={},
    optional={"project": limits.project},
    actor="nobody",
    retry="safe",
    callers=("key", "page"),
    pace="quick",
)
INBOX = Operation(
    "overview.inbox",
    lambda: needs.inbox,
    command=None,
    required=_AGENT,
    optional={"project": limits.project, "limit": limits.count},
    actor="agent",
    retry="safe",
    callers=("page",),
    pace="quick",
)
MARK_READ = Operation(
    "overview.mark_read",
    lambda: needs.mark_read,
    command=None,
    required={**_AGENT, "ids": _IDS},
    optional={},
    actor="agent",
    retry="safe",
    callers=("page",),
    pace="quick",
)
PULSE = Operation(
    "overview.pulse",
    lambda: needs.pulse,
    command=None,
    required={},
    optional={},
    actor="nobody",
    retry="safe",
    callers=("page",),
    pace="quick",
)
RAISE_ALERTS = Operation(
    "overview.raise_alerts",
    lambda: needs.raise_alerts,
    command=None,
    required={},
    optional={},
    actor="nobody",
    retry="safe",
    callers=("page",),
    pace="quick",
)
THREAD = Operation(
    "overview.thread",
    lambda: thread.thread,
    command=None,
    required=_AGENT_AND_ID,
    optional={"limit": limits.count},
    actor="agent",
    retry="safe",
    callers=("page",),
    pace="quick",
)
MAIL = Operation(
    "overview.mail",
    lambda: browse.mail,
    command=None,
    required={},
    optional={**_AGENT, "words": limits.line, "project": limits.project, "before": limits.count},
    actor="nobody",
    retry="safe",
    callers=("page",),
    pace="slow",
)
AUDIENCE = Operation(
    "overview.audience",
    lambda: browse.audience,
    command=None,
    required={**_AGENT, "to": limits.addressed},
    optional={},
    actor="agent",
    retry="safe",
    callers=("page",),
    pace="quick",
)
TIMELINE = Operation(
    "overview.timeline",
    lambda: timeline.timeline,
    command=None,
    required={},
    optional={**_AGENT, "since": limits.since, "project": limits.project},
    actor="nobody",
    retry="safe",
    callers=("page",),
    pace="quick",
)
NOTIFY_ENTRY = Operation(
    "alerts.notice",
    lambda: notify.entry,
    command=None,
    required={"id": limits.message_id},
    optional={},
    actor="nobody",
    retry="safe",
    callers=("key",),
    pace="quick",
)
NOTIFY_DONE = Operation(
    "alerts.noticed",
    lambda: notify.done,
    command=None,
    required={"id": limits.message_id},
    optional={"failure": limits.line},
    actor="nobody",
    retry="safe",
    callers=("key",),
    pace="quick",
)
PHONE = Operation(
    "phones.phone",
    lambda: topics.phone,
    command="phone",
    required={"person": limits.person},
    optional={"url": limits.word, "off": limits.switch, "test": limits.switch, "typed": limits.switch},
    actor="nobody",
    retry="safe",
    callers=(),
    pace="quick",
)

# The file.
STORAGE = Operation(
    "health.storage",
    lambda: doctor.storage,
    command=None,
    required={},
    optional={},
    actor="nobody",
    retry="safe",
    callers=("key",),
    pace="quick",
)
DOCTOR = Operation(
    "health.doctor",
    lambda: doctor.doctor,
    command="doctor",
    required={},
    optional={"repair": limits.switch},
    actor="nobody",
    retry="safe",
    callers=("key",),
    pace="slow",
)
CLEANUP = Operation(
    "cleaning.clean",
    lambda: cleanup.clean,
    command="cleanup",
    required={"older_than": limits.count},
    optional={"dry_run": limits.switch, "unread": limits.switch},
    actor="nobody",
    retry="safe",
    callers=(),
    pace="slow",
)
BACKUP = Operation(
    "backups.backup",
    lambda: backup.backup,
    command="backup",
    required={"path": limits.string},
    optional={},
    actor="nobody",
    retry="never",
    callers=(),
    pace="slow",
)
RESTORE = Operation(
    "backups.restore",
    lambda: backup.restore,
    command="restore",
    required={"path": limits.string},
    optional={},
    actor="nobody",
    retry="never",
    callers=(),
    pace="slow",
)
