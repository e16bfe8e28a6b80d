"""A caller's way to one mailbox: a local file, or a remote. The commands, the hooks and the library all use it."""

from __future__ import annotations

import os

from agent_mail.base import environment, operation
from agent_mail.base.errors import MailError
from agent_mail.base.session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Concatenate, ParamSpec, TypeVar

    from typing_extensions import Self

    from agent_mail.base.records import Caller, Json
    from agent_mail.remote.client import Client

    Arguments = ParamSpec("Arguments")
    Result = TypeVar("Result")


def local_session(path: str, caller: Caller) -> Session:
    session = Session(path, caller, environment.trusts_locks())
    session.push_token = lambda: environment.push_token(path)
    return session


class Connection:
    """For one thread. With no `path` it leads to the mailbox that the environment names."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.caller = environment.caller()
        self.remote = environment.remote() if path is None else None
        self.link: Session | Client
        if self.remote:
            from agent_mail.remote.client import Client

            self.link = Client(self.remote, self.caller)
        elif path is None:
            self.link = local_session(environment.mailbox(), self.caller)
        else:
            self.caller["spelled"] = None
            self.link = local_session(environment.absolute(os.fspath(path)), self.caller)
        self.link.on_alert = self._start_notifier

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the file or the connection. A later call opens it again."""
        self.link.close()

    def run(self, declared: operation.Operation, arguments: Json) -> Any:
        """Run an operation, here or on the remote."""
        if declared.prepare:
            arguments = declared.checked(arguments)
            declared.prepare(self, arguments)
        if isinstance(self.link, Session):
            return declared.run(self.link, arguments)
        return self.link.run(declared, arguments)

    def call(
        self,
        function: Callable[Concatenate[Session, Arguments], Result],
        /,
        *words: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """The same, written as a call of the operation's function."""
        declared = operation.of(function)
        result: Result = self.run(declared, declared.bind(words, keywords))
        return result

    def hurry(self, deadline: float | None) -> None:
        """Give a remote up at this `time.monotonic()`. For callers that must answer even when it is down."""
        self.link.deadline = deadline

    def stay_small(self) -> None:
        """For a process that lasts. Each of its threads would keep what SQLite's cache once took, up to 2 MB."""
        if isinstance(self.link, Session):
            self.link.has_small_cache = True

    def require_file(self) -> None:
        """For a dashboard, whose next look would otherwise start an empty mailbox in place of one that has gone."""
        if not (self.remote or os.path.exists(self.link.path)):
            message = f"Mailbox {self.link.path} was deleted or moved. Run the command again."
            raise MailError("mailbox_replaced", message, path=self.link.path)

    def place(self) -> tuple[str | None, str | None]:
        """The caller's repository and worktree, as they are stored."""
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

    def _start_notifier(self, question_id: str) -> None:
        from agent_mail.system import commands

        here = {} if self.remote else {"AGENT_MAIL_DB": self.link.path, "AGENT_MAIL_REMOTE": ""}
        commands.detach(["_notify", question_id], here)
