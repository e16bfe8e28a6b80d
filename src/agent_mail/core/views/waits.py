"""The one measure of a wait: from a question to its first answer, or to its closing if that comes sooner."""

from __future__ import annotations

from collections import Counter

from agent_mail.model import times
from agent_mail.model.overview import Period
from agent_mail.store import periods
from agent_mail.store.db import Database


def going_on_after(db: Database, since: int, now: int) -> list[Period]:
    found: list[Period] = []
    for question in periods.questions_open_after(db, since):
        end = times.earliest(question["answered_at"], times.parse(question["resolved_at"]))
        if end is not None and end <= since:
            continue
        found.append(
            {
                "agent": question["sender"],
                "kind": question["blocks"],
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
