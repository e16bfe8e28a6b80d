"""`Mailbox`, the library: each operation for users as a method, with the signature of its function."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Concatenate, ParamSpec, TypeVar

from agent_mail.base import environment, operation
from agent_mail.base.connection import Connection
from agent_mail.base.records import Delivery, Handover, Message, ReadEnvelope
from agent_mail.base.session import Session
from agent_mail.care import backup, cleanup, doctor
from agent_mail.inbox import ack, brief, read, receive, watch
from agent_mail.inbox.ack import Handed
from agent_mail.mail import search, send
from agent_mail.person import log, snapshot, status
from agent_mail.person.phone import topics
from agent_mail.work import assign, leave, pause, report, resolve, retract, tasks

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _named_like(function: Callable[..., Any], method: Callable[..., Any]) -> None:
    functools.update_wrapper(method, function)
    if manual := operation.of(function).manual:
        method.__doc__ = f"{manual.brief} {manual.detail}"


def _method(
    function: Callable[Concatenate[Session, Arguments], Result],
) -> Callable[Concatenate[Mailbox, Arguments], Result]:
    def method(box: Mailbox, /, *words: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return box.call(function, *words, **keywords)

    _named_like(function, method)
    return method


def _handing_over(
    function: Callable[Concatenate[Session, Arguments], Handover], _result: type[Result], **fixed: object
) -> Callable[Concatenate[Mailbox, Arguments], AbstractContextManager[Result]]:
    """A method for a `with` block. The mail is read once the block ends, and unread again if the block raises."""

    @contextlib.contextmanager
    def method(box: Mailbox, /, *words: Arguments.args, **keywords: Arguments.kwargs) -> Iterator[Result]:
        declared = operation.of(function)
        arguments = declared.bind(words, {**keywords, **fixed})
        handed = box.run(declared, arguments)
        with Handed(box, arguments["agent"], handed["holder"]):
            yield handed["result"]

    _named_like(function, method)
    return method


class Mailbox(Connection):
    """One mailbox, for one thread. With no `path` it is the one that the command line would use."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        super().__init__(path)
        self.caller["conversations"] = environment.conversations()

    reply = _method(send.reply)
    send = _method(send.send)
    retract = _method(retract.retract)
    search = _method(search.search)
    receive = _handing_over(receive.receive, Delivery)
    read_envelope = _handing_over(read.read, ReadEnvelope, envelope=True)
    read = _handing_over(read.read, list[Message])
    watch = _method(watch.watch)
    ack = _method(ack.ack)
    escalate = _method(resolve.escalate)
    open = _method(resolve.open)
    resolve = _method(resolve.resolve)
    assign = _method(assign.assign)
    report = _method(report.report)
    tasks = _method(tasks.tasks)
    pause = _method(pause.pause)
    join = _method(brief.join)
    leave = _method(leave.leave)
    brief = _method(brief.brief)
    status = _method(status.status)
    log = _method(log.log)
    snapshot = _method(snapshot.snapshot)
    phone = _method(topics.phone)
    doctor = _method(doctor.doctor)
    restore = _method(backup.restore)
    backup = _method(backup.backup)
    cleanup = _method(cleanup.cleanup)

    def thread(self, agent: str, id: str) -> list[Message]:
        """The whole thread of a message. It marks nothing, and so needs no block."""
        with self.read(agent, thread=id) as mail:
            return mail

    @contextlib.contextmanager
    def batch(self) -> Iterator[Mailbox]:
        """Keep the file open for many calls in a `with` block. Each call is still committed and synced on its own.

        The block counts as one long call: until it ends, the file alone may not hold all mail, so do not copy it.
        """
        was_open, self.link.stays_open = self.link.stays_open, True
        try:
            yield self
        finally:
            self.link.stays_open = was_open
            if not was_open:
                self.close()
