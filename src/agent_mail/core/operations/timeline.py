"""Where the time went: each agent's waits for answers, its stalls and its turns."""

from __future__ import annotations

import json
from collections.abc import Iterator

from agent_mail import arguments
from agent_mail.core.session import Session
from agent_mail.core.state.obligations import Obligations
from agent_mail.core.views import waits
from agent_mail.model import limits, names, times
from agent_mail.model.overview import Period, Timeline
from agent_mail.model.text import cut
from agent_mail.operation import Arg, operation
from agent_mail.store import periods

_LONGEST_SUBJECT = 100


def _stall(agent: str, about: str, subject: str, start: int, end: int | None) -> Period:
    return {"agent": agent, "kind": "stall", "subject": str(subject), "start": start, "end": end, "id": about}


def _stalls(today: Obligations, since: int) -> list[Period]:
    """Nothing records when a stall ends, so a past one runs to the next event, and may have been shorter."""
    present: dict[str, Period] = {}
    for climb in today.open("both"):
        work, trouble = climb.obligation, today.trouble(climb)
        if trouble and today.stalled_agent(climb):
            present[work.id] = _stall(work.whose_turn, work.id, work.subject, trouble.since, None)
    past = []
    for at, agent, about, subject in periods.stalls(today.db):
        if about in present and at >= present[about]["start"]:
            continue
        latest = present[about]["start"] if about in present else today.now
        end = min(periods.next_change(today.db, about, agent, at) or latest, latest)
        if end >= since:
            past.append(_stall(agent, about, subject, at, end))
    return [*past, *present.values()]


def _turns(session: Session, since: int) -> Iterator[Period]:
    """The event of a turn is dated at its end."""
    for at, agent, stored in periods.turns(session.db, since):
        details = json.loads(stored or "{}")
        start = at - round(details.get("seconds", 0) * times.SECOND)
        yield {"agent": agent, "kind": "turn", "subject": details.get("outcome", ""), "start": start, "end": at}


@operation(arguments.AGENT, arguments.PROJECT, Arg("since", limits.since), retry="safe", callers=("page",))
def timeline(
    session: Session, *, since: str | None = None, agent: str | None = None, project: str | None = None
) -> Timeline:
    """Without `since`, it reaches back to the beginning of all that went on in the last day."""

    def going_on_after(start: int) -> list[Period]:
        found = [*waits.going_on_after(session.db, start, now), *_stalls(today, start), *_turns(session, start)]
        return [
            each
            for each in found
            if agent in (None, each["agent"]) and project in (None, names.project_of(each["agent"]))
        ]

    with session.reading() as now:
        today = Obligations(session, now)
        start = times.since(since, now) if since else None
        if start is None:
            start = min([now - times.HOUR, *(each["start"] for each in going_on_after(now - times.DAY))])
        found = sorted(going_on_after(start), key=lambda each: each["start"])
    for period in found:
        period["subject"] = cut(period["subject"], _LONGEST_SUBJECT)
    return {"start": start, "now": now, "periods": found, "waited": waits.halted_seconds(found, start, now)}
