"""Where the time went: the one measure of a wait, and each agent's waits, stalls, limits, pauses and turns."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase

from agent_mail.base import arguments, limits, names, times
from agent_mail.base.db import Database
from agent_mail.base.operation import Arg, operation
from agent_mail.base.session import Session
from agent_mail.base.text import cut
from agent_mail.person import queries
from agent_mail.person.records import Period, Timeline
from agent_mail.team import events
from agent_mail.work.obligations import ASKER_LOOKS
from agent_mail.work.open_work import OpenWork

# Each kind of period, with its name for a person.
KINDS = {
    **{blocks: look.label for blocks, look in ASKER_LOOKS.items()},
    "stall": "stalled",
    "limit": "at a limit",
    "paused": "paused",
    "turn": "turn",
    "stopped": "stopped turn",
    "failed": "failed turn",
}
_LONGEST_SUBJECT = 100
_LONGEST_LIMIT = 7 * times.DAY


def waits_after(db: Database, since: int, now: int) -> list[Period]:
    found: list[Period] = []
    about_limits = queries.limit_questions(db)
    for question in queries.questions_open_after(db, since):
        is_limit = question["id"] in about_limits  # `run` closes its question when the limit lifts.
        end = times.earliest(None if is_limit else question["answered_at"], times.parse(question["resolved_at"]))
        if end is not None and end <= since:
            continue
        found.append(
            {
                "agent": question["sender"],
                "kind": "limit" if is_limit else question["blocks"],
                "subject": str(question["subject"]),
                "start": min(times.parse(question["created"]) or now, now),
                "end": end,
                "id": question["id"],
                "on": question["recipient"],
            }
        )
    return found


def halted_seconds(found: list[Period], since: int, now: int) -> dict[str, int]:
    """How long each agent was halted, the longest first. Two questions at once halt it only once."""
    halted: Counter[str] = Counter()
    counted_to: dict[str, int] = {}
    for period in sorted(found, key=lambda each: each["start"]):
        agent = period["agent"]
        start, end = max(period["start"], counted_to.get(agent, since)), min(period["end"] or now, now)
        if period["kind"] == "halted" and start < end:
            halted[agent] += end - start
            counted_to[agent] = end
    return {agent: length // times.SECOND for agent, length in halted.most_common() if length >= times.SECOND}


def _stall(agent: str, about: str, subject: str, start: int, end: int | None) -> Period:
    return {"agent": agent, "kind": "stall", "subject": str(subject), "start": start, "end": end, "id": about}


def _stalls(today: OpenWork, since: int) -> list[Period]:
    """Nothing records when a stall ends, so a past one runs to the next event, and may have been shorter."""
    present: dict[str, Period] = {}
    for climb in today.open("both"):
        work, trouble = climb.obligation, today.trouble(climb)
        if trouble and today.stalled_agent(climb):
            present[work.id] = _stall(work.whose_turn, work.id, work.subject, trouble.since, None)
    past: list[Period] = []
    for event in queries.events_of(today.db, "stalled", 0):
        at, agent, about = event["at"], event["agent"], event["about"]
        if about in present and at >= present[about]["start"]:
            continue
        latest = present[about]["start"] if about in present else today.now
        end = min(queries.next_change(today.db, about, agent, at) or latest, latest)
        if end >= since:
            past.append({**_stall(agent, about, event["subject"], at, end), "is_rough": True})
    return [*past, *present.values()]


def _turns(db: Database, since: int) -> Iterator[Period]:
    """The event of a turn is dated at its end."""
    for event in queries.events_of(db, "turn", since):
        at, agent, details = event["at"], event["agent"], json.loads(event["details"] or "{}")
        start = at - round(details.get("seconds", 0) * times.SECOND)
        period: Period = {"agent": agent, "kind": "turn", "subject": "", "start": start, "end": at}
        if task := queries.task_of_turn(db, agent, at):
            period["id"], period["subject"] = task["id"], task["subject"]
        if details.get("outcome") != "ok":
            period["kind"] = "failed" if events.is_failed_turn(details) else "stopped"
            period["subject"] = f"{events.why_it_failed(details)} {period['subject']}".strip()
        yield period


def _pauses(db: Database, since: int) -> Iterator[Period]:
    """Each is under the name that was paused, which may be `project:*` or `*`."""
    resumed = queries.events_of(db, "resumed", 0)
    for event in queries.events_of(db, "paused", 0):
        start, target = event["at"], event["other"]
        ends = (each["at"] for each in resumed if each["at"] > start and fnmatchcase(target, each["other"]))
        end = min(ends, default=None)
        if end is None or end >= since:
            yield {"agent": target, "kind": "paused", "subject": "", "start": start, "end": end}


def _failures(today: OpenWork, since: int, turns: list[Period]) -> Iterator[Period]:
    """A limit of the account lasts until the agent's next event. Under `run`, another failure has its turn."""
    has_turns = {turn["agent"] for turn in turns}
    ends: dict[str, int] = {}
    for event in queries.events_of(today.db, "failed", since - _LONGEST_LIMIT):
        at, agent, note = event["at"], event["agent"], event["note"]  # Only a failure of the account has a note.
        period: Period = {"agent": agent, "kind": "failed", "subject": note or "", "start": at, "end": at}
        if not note and at >= since and agent not in has_turns:
            yield period
        elif note and at >= ends.get(agent, 0):
            # The event of the turn that met the limit follows at once.
            end = queries.next_change(today.db, "", agent, at + times.SECOND)
            verdict = today.stalls.verdict(agent)
            if end is None and not verdict.state.needs_person:
                end = max(verdict.since, at)
            ends[agent] = end or today.now
            if ends[agent] >= since:
                yield {**period, "kind": "limit", "end": end, "is_rough": end is not None}


@operation(arguments.AGENT, arguments.PROJECT, Arg("since", limits.since), retry="safe", callers=("page",))
def timeline(
    session: Session, *, since: str | None = None, agent: str | None = None, project: str | None = None
) -> Timeline:
    """Without `since`, it reaches back to the beginning of all that went on in the last day."""

    def is_wanted(name: str) -> bool:
        is_in_project = name == "*" or project in (None, names.project_of(name))
        return is_in_project and (agent is None or fnmatchcase(agent, name))

    def going_on_after(start: int) -> list[Period]:
        turns = list(_turns(session.db, start))
        found = [*waits_after(session.db, start, now), *_stalls(today, start), *turns, *_failures(today, start, turns)]
        return [each for each in [*found, *_pauses(session.db, start)] if is_wanted(each["agent"])]

    with session.reading() as now:
        today = OpenWork(session, now)
        start = times.since(since, now) if since else None
        if start is None:
            start = min([now - times.MINUTE, *(each["start"] for each in going_on_after(now - times.DAY))])
        found = sorted(going_on_after(start), key=lambda each: each["start"])
    for period in found:
        period["subject"] = cut(period["subject"], _LONGEST_SUBJECT)
    return {"start": start, "now": now, "periods": found, "waited": halted_seconds(found, start, now)}
