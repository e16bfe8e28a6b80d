"""`Mailbox`: every command as a method. The command line, the hooks, the dashboards and `serve` all call it."""

from __future__ import annotations

import os

from agent_mail import environment, operations, wording
from agent_mail.model import limits, text
from agent_mail.model.errors import MailError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Generic, ParamSpec, TypeVar

    from typing_extensions import Unpack

    from agent_mail.core.session import Session
    from agent_mail.model import records as r
    from agent_mail.operations import Operation
    from agent_mail.remote.client import Client

    Arguments = ParamSpec("Arguments")
    Result = TypeVar("Result")
    Names = str | Sequence[str]
else:
    from agent_mail.model.generic import Generic, Result


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _what_was_sent(receipt: r.Receipt) -> r.Json:
    """The part of a receipt that a wait after it repeats. It takes half of the delivery at most."""
    kept = ("task", "state", "notices", "duplicate", "unreachable")
    sent: r.Json = {"id": receipt["id"][:8], **{key: value for key, value in receipt.items() if key in kept}}
    if "task" in sent:
        sent["task"] = sent["task"][:8]
    if any(notice.get("needs_watch") for notice in sent.get("notices", [])):  # This wait is that watch.
        del sent["unreachable"]
        if others := [notice for notice in sent.pop("notices") if not notice.get("needs_watch")]:
            sent["notices"] = others
    while text.size(sent) > limits.DELIVERY_BYTES // 2:
        sent["notices"] = sent["notices"][:-1]
    return sent


def local_session(path: str, caller: r.Caller) -> Session:
    from agent_mail.core import session

    made = session.Session(path, caller, wording.command_line, environment.trusts_locks())
    made.push_token = lambda: environment.push_token(path)
    return made


class Handover(Generic[Result]):
    """Mail in a `with` block. It is read once the block ends, and unread again if the block raises."""

    def __init__(self, box: Mailbox, agent: str, fetch: Callable[[], r.Handover]) -> None:
        self._box = box
        self._agent = agent
        self._fetch = fetch
        self.holder: str | None = None

    def __enter__(self) -> Result:
        handed = self._fetch()
        self.holder = handed["holder"]
        result: Result = handed["result"]
        return result

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.holder is None:
            return
        try:
            if kind is None:
                self._box.call(operations.CONFIRM, agent=self._agent, holder=self.holder)
                return
        except MailError as error:
            self._release()
            message = f"The mail was handed over but stays unread, so it will come again. {error.message}"
            raise MailError(error.code, message, **error.extra) from None
        self._release()

    def _release(self) -> None:
        try:
            self._box.call(operations.RELEASE, agent=self._agent, holder=self.holder or "")
        except MailError:
            pass  # The lease runs out by itself.


class Batch:
    """The file stays open inside a `with` block. A remote link does so anyway."""

    def __init__(self, box: Mailbox) -> None:
        self._box = box
        self._was_open = False

    def __enter__(self) -> Mailbox:
        self._was_open, self._box.link.stays_open = self._box.link.stays_open, True
        return self._box

    def __exit__(self, *_: object) -> None:
        self._box.link.stays_open = self._was_open
        if not self._was_open:
            self._box.close()


class Mailbox:
    """One mailbox, for one thread. With no `path` it is the one that the command line would use."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.caller = environment.caller()
        self.remote = environment.remote() if path is None else None
        self.link: Session | Client
        self._run: Callable[[Operation[..., Any], r.Json], Any]
        if self.remote:
            from agent_mail.remote.client import Client

            self.link = Client(self.remote, self.caller)
            self._run = self.link.run
        else:
            file = environment.mailbox() if path is None else environment.absolute(os.fspath(path))
            if path is not None:
                self.caller["spelled"] = None
            self.link = session = local_session(file, self.caller)
            self._run = lambda operation, given: operation.run(session, given)
        self.link.on_alert = self._start_notifier

    def __enter__(self) -> Mailbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the file or the connection. A later call opens it again."""
        self.link.close()

    def batch(self) -> Batch:
        """Keep the file open for many calls in a `with` block. Each call is still committed and synced on its own.

        The block counts as one long call: until it ends, the file alone may not hold all mail, so do not copy it.
        """
        return Batch(self)

    def call(self, operation: Operation[Arguments, Result], *_: Arguments.args, **given: Arguments.kwargs) -> Result:
        """Run a row of the table of operations, here or on the remote. Programs use the methods below instead."""
        result: Result = self._run(operation, given)
        return result

    def hurry(self, deadline: float | None) -> None:
        """Give a remote up at this `time.monotonic()`. For callers that must answer even when it is down."""
        self.link.deadline = deadline

    def require_file(self) -> None:
        """For a dashboard, whose next look would otherwise start an empty mailbox in place of one that has gone."""
        if not (self.remote or os.path.exists(self.link.path)):
            message = f"Mailbox {self.link.path} was deleted or moved. Run the command again."
            raise MailError("mailbox_replaced", message, path=self.link.path)

    def _start_notifier(self, question_id: str) -> None:
        from agent_mail.system import children

        here = {} if self.remote else {"AGENT_MAIL_DB": self.link.path, "AGENT_MAIL_REMOTE": ""}
        children.detach(["_notify", question_id], here)

    def _place(self) -> tuple[str | None, str | None]:
        """The caller's repository and worktree. On a remote mailbox they say which machine they are on."""
        from agent_mail.system import worktree

        try:
            repository, root = worktree.find(os.getcwd())
        except OSError:
            return None, None
        return self.located(repository), self.located(root)

    def located(self, path: str) -> str:
        """A path as it is stored. On a remote mailbox it starts with the name of this machine."""
        path = os.fsencode(path).decode(errors="replace")
        if not self.remote:
            return path
        from agent_mail.system import mounts

        return f"{mounts.host()}:{path}"

    def send(self, *, sender: str, to: Names, subject: str, **options: Unpack[operations.SendOptions]) -> r.Receipt:
        """Store mail for one or more recipients. With `blocks` it is a question, which knocks until it is resolved."""
        return self.call(operations.SEND, sender=sender, to=_listed(to), subject=subject, **options)

    def reply(self, agent: str, id: str, **options: Unpack[operations.ReplyOptions]) -> r.Receipt:
        """Answer a message in its thread, and ack it. Only `resolve=True` closes a question."""
        return self.call(operations.REPLY, agent=agent, id=id, **options)

    def receive(
        self,
        agent: str,
        *,
        wait: bool = False,
        timeout: float | None = None,
        part: str | None = None,
        after: r.Receipt | None = None,
    ) -> Handover[r.Delivery]:
        """The most pressing mail that fits one delivery, for a `with` block.

        A `timeout` implies `wait`. With `after`, the result also says what that receipt said, as `--wait` does.
        """
        sent = _what_was_sent(after) if after else {}

        def fetch() -> r.Handover:
            handed = self.call(
                operations.RECEIVE,
                agent=agent,
                wait=wait or timeout is not None,
                timeout=limits.WAIT_SECONDS if timeout is None else timeout,
                part=part,
                budget=limits.DELIVERY_BYTES - text.size(sent),
            )
            return {"result": {**sent, **handed["result"]}, "holder": handed["holder"]}

        return Handover(self, agent, fetch)

    def read(self, agent: str, **options: Unpack[r.ReadOptions]) -> Handover[list[r.Message]]:
        """Knocks, then whole messages, oldest first, for a `with` block."""
        return Handover(self, agent, lambda: self.call(operations.READ, agent=agent, **options))

    def read_envelope(self, agent: str, **options: Unpack[r.ReadOptions]) -> Handover[r.ReadEnvelope]:
        """As `read`, together with how much remains and what to run next."""
        return Handover(self, agent, lambda: self.call(operations.READ, agent=agent, envelope=True, **options))

    def thread(self, agent: str, id: str) -> list[r.Message]:
        """The whole thread of a message. It marks nothing, and so needs no block."""
        with self.read(agent, thread=id) as mail:
            return mail

    def watch(self, agent: str, timeout: float = 55 * 60) -> r.Watched:
        """Block until `read` has something for the agent, or for `timeout` seconds. It marks nothing."""
        return self.call(operations.WATCH, agent=agent, timeout=timeout)

    def ack(self, agent: str, *ids: str, all: bool = False) -> r.Acked:
        """Record that the agent has acted on these messages, or on `all` that it has read."""
        return self.call(operations.ACK, agent=agent, ids=list(ids), all=all)

    def resolve(self, agent: str, *ids: str, note: str | None = None) -> r.Resolved:
        """Close answered questions or finished tasks, all or none of them."""
        return self.call(operations.RESOLVE, agent=agent, ids=list(ids), note=note)

    def escalate(self, agent: str, id: str, *, note: str | None = None) -> r.Escalated:
        """Move a question or task one rung up its ladder now."""
        return self.call(operations.ESCALATE, agent=agent, id=id, note=note)

    def retract(self, agent: str, id: str, *, note: str | None = None) -> r.Retracted:
        """Take back a message, question or task. Whoever has read it is told."""
        return self.call(operations.RETRACT, agent=agent, id=id, note=note)

    def open(self, agent: str | None = None, *, limit: int = 50) -> r.OpenQuestions:
        """The open questions, worst first: all of them, or what one agent owes and awaits."""
        return self.call(operations.OPEN, agent=agent, limit=limit)

    def assign(
        self,
        *,
        sender: str,
        to: Names | None = None,
        after: Names | None = None,
        after_resolved: Names | None = None,
        paths: Names | None = None,
        **options: Unpack[operations.AssignOptions],
    ) -> r.Receipt:
        """Hand out a task. With `reopen` or `move`, send an open one back or give it to another agent."""
        from agent_mail.system import worktree

        patterns, repository = None, None
        if paths:
            patterns = [worktree.from_root(each) for each in limits.paths("paths", _listed(paths))]
            repository, _ = self._place()
        return self.call(
            operations.ASSIGN,
            sender=sender,
            to=_listed(to),
            after=_listed(after),
            after_resolved=_listed(after_resolved),
            paths=patterns,
            repository=repository,
            **options,
        )

    def report(
        self, agent: str, id: str, *, state: r.ReportState, **options: Unpack[operations.ReportOptions]
    ) -> r.Receipt:
        """Say where the agent's task stands. `working` takes it."""
        return self.call(operations.REPORT, agent=agent, id=id, state=state, **options)

    def tasks(
        self, agent: str | None = None, *, path: str | None = None, **filters: Unpack[operations.TaskFilters]
    ) -> r.Tasks:
        """The open tasks, most pressing first. With `agent`, those that it gave or was given."""
        if path is not None:
            from agent_mail.system import worktree

            path = worktree.from_root(limits.string("path", path))
        return self.call(operations.TASKS, agent=agent, path=path, **filters)

    def join(self, agent: str, **options: Unpack[operations.JoinOptions]) -> r.Brief:
        """Make the agent known, and say whom it reports to. Returns its brief."""
        repository, worktree = self._place()
        return self.call(operations.JOIN, agent=agent, repository=repository, worktree=worktree, **options)

    def leave(self, agent: str, *, successor: str | None = None) -> r.Left:
        """Retire a name. A `successor` gets its unread mail and its open work."""
        return self.call(operations.LEAVE, agent=agent, successor=successor)

    def brief(self, agent: str) -> r.Brief:
        """Where the agent stands: its mail, questions and tasks, and what to run next."""
        return self.call(operations.BRIEF, agent=agent)

    def status(self, *, agent: str | None = None, project: str | None = None) -> list[r.Status]:
        """A row for each known agent, with its counts and whether it can be woken."""
        return self.call(operations.STATUS, agent=agent, project=project)

    def search(
        self, *words: str, to: str | None = None, **filters: Unpack[operations.SearchFilters]
    ) -> list[r.Message]:
        """The mail that holds all the words, newest first. Bodies are cut to an excerpt unless `whole`."""
        return self.call(operations.SEARCH, words=list(words), recipient=to, **filters)

    def log(self, **filters: Unpack[operations.LogFilters]) -> r.Log:
        """What happened, newest first. For the older events, pass the last number in `more` as `before`.

        With `digest`, the span is summed up for a person instead. Without `since`, that span is the last day.
        """
        return self.call(operations.LOG, **filters)

    def pause(self, target: str = "*", **options: Unpack[operations.PauseOptions]) -> r.Paused:
        """Stop an agent, a project as `project:*`, or everyone, at a safe point. With `off`, let them go on."""
        return self.call(operations.PAUSE, target=target, **options)

    def cleanup(self, *, older_than: int, dry_run: bool = False, unread: bool = False) -> r.Cleaned:
        """Delete what is older than so many days, apart from open work and, unless `unread`, unread direct mail."""
        return self.call(operations.CLEANUP, older_than=older_than, dry_run=dry_run, unread=unread)

    def doctor(self, *, repair: bool = False) -> r.Diagnosis:
        """Check the mailbox and its open work. The command also checks the harnesses' hooks."""
        found = self.call(operations.DOCTOR, repair=repair)
        if self.remote:
            found["remote"] = self.remote
        return found

    def backup(self, path: str | os.PathLike[str]) -> r.Saved:
        """Save the mailbox to a file that does not exist yet."""
        return self.call(operations.BACKUP, path=os.fspath(path))

    def restore(self, path: str | os.PathLike[str]) -> r.Saved:
        """Replace the mailbox's content by a backup, keeping a copy of what it held."""
        return self.call(operations.RESTORE, path=os.fspath(path))

    def phone(self, person: str, url: str | None = None, **options: Unpack[operations.PhoneOptions]) -> r.Phone:
        """Set, test or remove the ntfy topic to which a person's alerts are pushed."""
        return self.call(operations.PHONE, person=person, url=url, **options)

    def snapshot(self, *, project: str | None = None) -> r.Snapshot:
        """What the dashboards show."""
        return self.call(operations.SNAPSHOT, project=project)
