"""`doctor`, and what `describe` says of the file. Looking creates, upgrades and changes nothing."""

from __future__ import annotations

import os
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager

from agent_mail.base import db, limits, times
from agent_mail.base.connection import Connection
from agent_mail.base.errors import RECOVER, MailError, explain
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.records import Diagnosis, Finding, Json, Storage
from agent_mail.base.session import Session, Step
from agent_mail.base.text import counted
from agent_mail.care import backup, copies, recount
from agent_mail.mail import channels, notices, visibility
from agent_mail.person import needs
from agent_mail.work import questions
from agent_mail.work.ladder import Climb
from agent_mail.work.open_work import OpenWork

# Past this size, SQLite's fullest check takes more than a few seconds. A repair always makes it.
_LARGE = 256 << 20
# With no other findings than these, the file can be trusted to show its open work.
_LEAVE_IT_READABLE = ("mailbox_path", "wake_folder", "notify_failed", "push_failed", "clock", "miscounted")


def finding(code: str, message: str, fix: str) -> Finding:
    return {"code": code, "message": message, "fix": fix}


def _deserted(session: Session, today: OpenWork, work: list[Climb]) -> list[Finding]:
    fix = f"Their mail and their work are still there. {session.word(Step('status'))} shows who has gone."
    found = needs.of_deserted_work(session, today, work, None)
    return [finding("work_stalled", f"{need.why}.", fix) for need in found]


def _stalled(session: Session, today: OpenWork, work: list[Climb]) -> list[Finding]:
    stalled = [each for each in work if (trouble := today.trouble(each)) and trouble.is_stall]
    if not stalled:
        return []
    first = stalled[0]
    message = f"{first.obligation.id[:8]}: {questions.headline(today, first)}."
    if len(stalled) > 1:
        message += f" {counted(len(stalled) - 1, 'more has', 'more have')} stalled."
    fix = f"Look at that agent. {session.word(Step('tasks'))} gives each cause."
    return [finding("work_stalled", message, fix)]


def _unalerted(session: Session, work: list[Climb], now: int) -> list[Finding]:
    found: list[Finding] = []
    for person, count in Counter(climb.person for climb in work).items():
        if deaf := channels.about_person(session, person, now):
            some_work = counted(count, "open question or task", "open questions or tasks")
            message = f"{some_work} would end at {person}, whom nothing alerts."
            fix = f"Run {session.word(Step('phone', person, 'URL'))}, or set AGENT_MAIL_NOTIFY."
            if deaf[0].get("needs_watch"):
                fix = "Start an agent, a watch or a dashboard. Any of them pushes to the phone."
            found.append(finding("person_unreachable", message, fix))
    return found


def _paused(session: Session, today: OpenWork) -> list[Finding]:
    """A pause stops every alarm, so a forgotten one must show."""
    if not (targets := today.pauses.targets()):
        return []
    verb = "is" if len(targets) == 1 else "are"
    who = "Every agent is" if "*" in targets else f"{notices.some(targets)} {verb}"
    message = f"{who} paused, so that work neither moves nor comes back."
    return [finding("paused", message, session.word(Step("pause", off=True)))]


def _damage(session: Session) -> list[Finding]:
    with closing(db.connect(session.path)) as connection, connection.reading():
        damage = copies.damage(connection, os.path.getsize(session.path) < _LARGE)
    fix = f"{session.word(Step('doctor', repair=True))}, or {session.word(Step('restore', 'PATH'))}"
    return [finding("mailbox_corrupt", f"SQLite finds damage: {' '.join(x.split())[:200]}", fix) for x in damage[:1]]


def _content(session: Session) -> list[Finding]:
    repair = session.word(Step("doctor", repair=True))
    with closing(db.connect(session.path)) as connection, connection.reading():
        if connection.is_foreign():
            raise connection.refusal(0)
        if connection.version() < db.VERSION:
            return []  # The next call upgrades it, and counts everything afresh.
        if missing := copies.missing_parts(connection):
            return [finding("missing_parts", f"The file lacks {notices.some(sorted(missing))}.", repair)]
        found = channels.failures(session, connection)
        if wrong := recount.miscounted(connection):
            found.append(
                finding("miscounted", f"The counters differ from a recount for {notices.some(wrong)}.", repair)
            )
        if ahead := copies.future_times(connection, times.now() + times.MINUTE):
            some_have = counted(ahead, "open question or task has", "open questions or tasks have")
            message = f"{some_have} times in the future: this clock is behind, or one was ahead."
            found.append(finding("clock", message, f"Check the clock, then run {repair}"))
    return found


def _in_the_file(session: Session) -> list[Finding]:
    """Each half takes seconds in a large file, so they run side by side. Damage makes the other half moot."""
    from concurrent.futures import ThreadPoolExecutor  # Slow to load, and `describe` needs this module too.

    with ThreadPoolExecutor(1) as pool:
        content = pool.submit(_content, session)
        return _damage(session) or content.result()


def _as_finding(error: MailError) -> Finding:
    return finding(error.code, error.cause, error.fix or RECOVER)


def _findings(session: Session) -> list[Finding]:
    home, folder = session.home, session.bells.folder
    found = [
        finding(fact["code"], fact["message"], f"export AGENT_MAIL_DB={session.path}")
        for fact in notices.about_path(session)
    ]
    if (other := home.other_view(claiming=False)) and not session.trust_locks:
        return [*found, _as_finding(home.unsafe(other))]
    if loss := home.loss():
        return [*found, _as_finding(loss)]
    if not session.exists():
        if home.was_used():
            fix = f"Put it back, or run {session.word(Step('restore', 'PATH'))}. The next send starts a new one."
            found.append(finding("mailbox_missing", f"The mailbox {session.path} was moved or deleted.", fix))
        return found
    if os.path.lexists(folder) and not (os.path.isdir(folder) and os.access(folder, os.R_OK | os.W_OK | os.X_OK)):
        message = f"{folder} cannot be used, so watches poll and a killed one passes for armed for a minute."
        found.append(finding("wake_folder", message, f"Delete {folder}, or give it the mailbox's owner and mode."))
    if not all(os.access(each, os.W_OK) for each in (home.real, os.path.dirname(home.real))):
        found.append(_as_finding(explain(PermissionError(13, "Permission denied"), session.path)))
    try:
        return found + _in_the_file(session)
    except Exception as error:
        return [*found, _as_finding(explain(error, session.path))]


@contextmanager
def _in_todays_format(path: str) -> Iterator[db.Database]:
    """Looking upgrades nothing, so a file of an earlier format is seen through a copy."""
    with closing(db.connect(path)) as connection:
        if connection.version() == db.VERSION:
            yield connection
            return
        with copies.scratch(os.path.join(tempfile.gettempdir(), "mail.db")) as scratch:
            copies.copy(connection, scratch)
            with closing(db.open_file(scratch)) as upgraded:
                copies.upgrade(upgraded)
                yield upgraded


def _of_open_work(session: Session) -> tuple[list[Finding], list[Finding]]:
    """What has stalled, and as warnings, a pause and what would reach a person unnoticed."""
    with _in_todays_format(session.path) as connection, connection.reading():
        session, now = session.looking_through(connection), times.now()
        today = OpenWork(session, now)
        work = [each for each in today.open("both") if visibility.sees_obligation(session, each)]
        attended = [each for each in work if not needs.gone_from(today, each)]
        stalled = _deserted(session, today, work) + _stalled(session, today, attended)
        return stalled, _paused(session, today) + _unalerted(session, work, now)


def _name_the_remote(box: Connection, given: Json) -> None:
    given["remote"] = box.remote


@operation(
    Arg("--repair", limits.switch, "mend it", "Keeps a copy, rebuilds all derived data, and salvages a damaged file."),
    Arg("--allow", limits.patterns, "NAME", "The names for the `authorized_keys` line. Repeats.", own=True),
    Arg("remote", limits.string),
    retry="safe",
    callers=("key",),
    pace="slow",
    prepare=_name_the_remote,
    manual=Manual(
        "Check the mailbox, the clock, alerts and hooks.",
        "Changes nothing, and exits 1 if anything is wrong, other than stalled work or hooks that are missing or not "
        "yet listening. Each finding has its fix.",
        "ok path findings",
        ("doctor",),
        sometimes={
            "remote": "The value of AGENT_MAIL_REMOTE.",
            "hooks": "From the command line: the harnesses that have our hooks in this folder.",
            "authorized_keys": "On the mailbox's own machine: the line that limits an ssh key to some names. "
            "`--text` shows it only with --allow.",
            "warnings": "A pause, or open work that would alert nobody, each with its fix. They leave ok true.",
            "copies": "The copies that upgrades have saved.",
            "kept": "After a repair: the copy.",
            "repaired": "After a repair: the codes of the findings that it mended.",
            "salvaged": "After a repair of a damaged file: how many messages could be read.",
        },
        terse=True,
    ),
)
def doctor(session: Session, *, repair: bool = False, remote: str | None = None) -> Diagnosis:
    found = _findings(session)
    result: Diagnosis = {"ok": not found, "path": session.path, "findings": found}
    if remote:
        result["remote"] = remote
    if repair and (session.exists() or session.home.loss()):
        result["kept"], salvaged = backup.repair(session)
        result["findings"] = _findings(session)
        result["repaired"] = [each["code"] for each in found if each not in result["findings"]]
        if salvaged is not None:
            result["salvaged"] = salvaged
    if session.exists() and all(each["code"] in _LEAVE_IT_READABLE for each in result["findings"]):
        stalled, warnings = _of_open_work(session)
        result["findings"] += stalled
        if warnings:
            result["warnings"] = warnings
    if kept := copies.of_upgrades(session.home.real):
        result["copies"] = kept
    result["ok"] = not result["findings"]
    return result


@operation(retry="safe", callers=("key",))
def storage(session: Session) -> Storage:
    may_lock = session.trust_locks or not session.home.other_view(claiming=False)
    facts = copies.probe(session.path, may_lock)
    return {"path": session.path, "exists": session.exists(), **facts, "sqlite_version": sqlite3.sqlite_version}
