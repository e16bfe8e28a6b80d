"""One caller's use of one mailbox file: the connection, the transactions and the wakes.

No connection outlives an operation or a batch, or lasts through a wait. The last one to close moves the log into
the file, so between calls the file alone holds every message, and may be copied, moved or replaced.
"""

from __future__ import annotations

import os
from collections.abc import Callable

from agent_mail.base import db as database
from agent_mail.base import limits, names, times
from agent_mail.base.db import Database, Transaction
from agent_mail.base.errors import MailError, explain
from agent_mail.base.home import Home
from agent_mail.base.watches import Watches
from agent_mail.system.doorbell import Doorbells

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    from agent_mail.base.operation import Operation
    from agent_mail.base.records import Caller, Json

    Result = TypeVar("Result")

# Only closing moves the log into the file, so a batch does that now and then to keep the log small.
_MOST_WRITES = 100
_SMALL_CACHE_KIB = 128
_FUTURE = "resolved_at IS NULL AND asked > :now AND (rebased IS NULL OR rebased > :now)"
# The counts are in doubt, or a question was asked in what is now the future.
_NEEDS_MENDING = f"""SELECT (SELECT suspect FROM totals)
    OR EXISTS (SELECT 1 FROM obligations INDEXED BY open_by_time WHERE {_FUTURE})"""
# Without a name, these do something else.
_ABOUT_A_NAME = ("join", "open", "tasks")


def _quoted(word: str) -> str:
    """A step holds only checked names, ids and times. Of their characters, a shell acts on these two alone."""
    return f"'{word}'" if "*" in word or " " in word else word


class Step:
    """Options are named as the library names them. A value in capitals is one for the reader to fill in."""

    def __init__(self, command: str, *arguments: str, **options: str | bool | None) -> None:
        self.command = command
        self.arguments = arguments
        self.options = options

    def line(self, program: str, reader: str | None = None) -> str:
        """A `reader` is a model. It gets short ids, and no name that its harness supplies."""
        arguments, options = list(self.arguments), dict(self.options)
        if reader and arguments[:1] == [reader] and self.command not in _ABOUT_A_NAME:
            del arguments[0]
        if options.get("sender") == reader:
            options.pop("sender", None)
        words = [self.command, *arguments]
        for option, value in options.items():
            flag = "--from" if option == "sender" else f"--{option.replace('_', '-')}"
            if value is True:
                words.append(flag)
            elif isinstance(value, str):
                words += [flag, value]
        if reader:
            words = [names.short(word) for word in words]
        return " ".join([program, *map(_quoted, words)])


def _mend(db: Database, now: int) -> None:
    """A question from the future counts from now. `asked` is kept, in case it is this call's clock that is wrong."""
    db.execute(f"UPDATE obligations SET rebased = :now WHERE {_FUTURE}", {"now": now})
    if db.value("SELECT suspect FROM totals"):
        from agent_mail.care import recount

        recount.rebuild(db)


class Session:
    def __init__(self, path: str, caller: Caller, trust_locks: bool) -> None:
        self.path = path
        self.caller = caller
        self.reader: str | None = None  # The model that the running operation's result is worded for.
        self.trust_locks = trust_locks
        self.patience = database.PATIENCE
        self.deadline: float | None = None  # Only a remote link heeds it. Here `patience` bounds each wait.
        self.home = Home(path)
        self.bells = Doorbells(self.home.real)
        self.allowed: list[str] | None = None  # The names that `serve --allow` limits the caller to.
        self.listener: int | None = None  # A descriptor whose reader's going ends a wait.
        self.source: int | None = None  # A descriptor whose input `on_pause` must see at once.
        self.on_pause: Callable[[], None] | None = None  # Called about once a second during a wait.
        self.on_alert: Callable[[str], None] | None = None  # Gets a question to run the notify command for.
        self.push_token: Callable[[], str | None] = lambda: None
        self.stays_open = False  # For a batch, or a command that confirms a hand-over next.
        self.has_small_cache = False
        self.holder: str | None = None  # The name for the next lease, if the caller has chosen one.
        self.request: tuple[Operation, Json] | None = None  # The operation that is running, with its values.
        self.wakes: list[str] = []
        self.writes = 0  # Since the log was last moved into the file.
        self._db: Database | None = None

    def run(self, work: Callable[[], Result]) -> Result:
        """The one way into an operation. Every failure becomes a `MailError`, and the file is closed afterwards."""
        self.reader = self.caller["reader"]
        try:
            result = work()
        except BaseException as error:
            self.rest()
            if isinstance(error, Exception):
                raise explain(error, self.path) from error
            raise
        if not self.stays_open or self.writes >= _MOST_WRITES:
            self.rest()
        return result

    @property
    def db(self) -> Database:
        if self._db is None:
            self.home.prepare(self.trust_locks)
            self._db = db = database.open_file(self.path, self.patience)
            if db.version() != database.VERSION:
                from agent_mail.care import copies

                self.writes += 1
                copies.upgrade_with_copy(db, self.home.real)
            self.home.note_use()
            with db.reading() as now:
                needs_mending = db.has(_NEEDS_MENDING, {"now": now})
            if needs_mending:
                with self.writing() as now:
                    _mend(db, now)
                    self.wake("*")
            if self.has_small_cache:
                db.patiently(f"PRAGMA cache_size = -{_SMALL_CACHE_KIB}")
        self._db.patience = self.patience
        return self._db

    @property
    def scope(self) -> str:
        """What a limited key's ids begin with. An id is no secret, so each key has conversations of its own."""
        return "".join(f"{name} " for name in sorted(self.allowed or ()))

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def reading(self, patience: float | None = None) -> Transaction:
        return Transaction(self.db, "BEGIN", patience)

    def writing(self, patience: float | None = None) -> Transaction:
        return Transaction(self.db, "BEGIN IMMEDIATE", patience, self._after_writing)

    def _after_writing(self, has_committed: bool) -> None:
        wakes, self.wakes = self.wakes, []
        self.writes += 1
        if wakes and has_committed:
            self.bells.ring(wakes)

    def wake(self, *agents: str) -> None:
        """Ring these agents' watches, or all for `*`, once the transaction has committed."""
        self.wakes += agents

    def rest(self) -> None:
        db, self._db = self._db, None
        if db is not None:
            db.close()
        if self.writes:
            self.writes = 0
            database.settle(self.home.real)

    def close(self) -> None:
        self.rest()

    def watches(self, agent: str, now: int) -> Watches:
        return Watches(self.db, agent, now, times.uptime(), self.bells)

    def has_alerts(self) -> bool:
        """Whether anything is set up to tell a person."""
        with self.reading():
            return self.caller["notify"] or self.db.has("SELECT 1 FROM phones")

    def halted_interval(self) -> int:
        """For a hook or a watch, which a bad setting must not silence."""
        try:
            return limits.intervals(self.caller["intervals"])["halted"]
        except MailError:
            return limits.intervals(limits.DEFAULT_INTERVALS)["halted"]

    def word(self, step: Step) -> str:
        """The step as its caller is to run it. A delivery is measured as it is printed, so this cannot wait."""
        return step.line(self.caller["command"], self.reader)

    def looking_through(self, connection: Database) -> Session:
        """A session on a connection that the caller has opened, so that nothing is created, upgraded or mended."""
        other = Session(self.path, self.caller, self.trust_locks)
        other.allowed, other._db = self.allowed, connection
        return other

    def may_be(self, agent: str) -> bool:
        return self.allowed is None or (names.matches(agent, self.allowed) and not names.is_person(agent))

    def is_party(self, *parties: str | None) -> bool:
        return any(party and (party == "*" or self.may_be(party)) for party in parties)
