"""What the dashboard shows, read in one transaction that changes nothing."""

from __future__ import annotations

from typing import Any

from agent_mail import clock, roster
from agent_mail.ladder import Standing, chain
from agent_mail.mailbox import Mailbox
from agent_mail.store import messages, questions
from agent_mail.store.inbox import Inbox

Row = dict[str, Any]
_RECENT = 50
_CROWD = 20


def _urgency(row: Row) -> tuple[bool, bool, bool, bool, bool]:
    """Smaller comes first: the stuck, the killed, then those at work, then the idle."""
    busy = row["watch_state"] == "armed" or row["watching"]
    involved = row["owes"] or row["awaits"]
    return not row["stuck"], row["watch_state"] != "stale", not involved, not busy, not row["unread"]


def _as_tree(rows: list[Row]) -> list[Row]:
    """Each under its coordinator, with `depth`. A team sorts by its most urgent member."""
    names = {row["agent"] for row in rows}
    teams: dict[str | None, list[Row]] = {}
    for row in rows:
        teams.setdefault(row["coordinator"] if row["coordinator"] in names else None, []).append(row)

    def below(lead: str | None, depth: int) -> list[Row]:
        # Past a depth that no screen shows, the rest is listed flat further down.
        members = teams.pop(lead, []) if depth < 50 else []
        branches = [[{**row, "depth": depth}, *below(row["agent"], depth + 1)] for row in members]
        branches.sort(key=lambda branch: min(map(_urgency, branch)))
        return [row for branch in branches for row in branch]

    tree = below(None, 0)
    return tree + [{**row, "depth": 0} for team in teams.values() for row in team]


def _arranged(rows: list[Row]) -> list[Row]:
    """In a crowd, one team's idle members would bury another team's trouble, so the idle go last."""
    if len(rows) <= _CROWD:
        return _as_tree(rows)
    coordinators = {row["agent"]: row["coordinator"] for row in rows if row["coordinator"]}
    first = {agent for row in rows if not all(_urgency(row)) for agent in chain(row["agent"], coordinators)}
    return [row for wanted in (True, False) for row in _as_tree([r for r in rows if (r["agent"] in first) == wanted])]


class Snapshot:
    def __init__(self, box: Mailbox, project: str | None, patience: float | None = None) -> None:
        self._box = box
        with box.db.reading(patience):
            self.now = clock.now()
            everything = questions.open_now(box.db, self.now)
            self.questions = [s for s in everything if project is None or self._concerns(s, project)]
            # A walk of the thread each, so only for as many as a person will page through.
            self.replied = {s.question.id for s in self.questions[:200] if questions.replied_at(box.db, s)}
            rows = roster.rows(box, everything, self.now, project=project)
            halted = {s.question.sender for s in everything if s.question.blocks == "halted"}
            self.states = {row["agent"]: row["watch_state"] for row in rows}
            for recipient in {s.question.recipient for s in self.questions} - set(self.states):
                self.states[recipient] = box.watch_state(recipient, self.now)
            for row in rows:
                row["stuck"] = row["agent"] in halted
                row["oldest"] = self._oldest_unread(row["agent"]) if row["unread"] else None
            self.agents = _arranged(rows)
            self.mail = messages.recent(box.db, project, _RECENT)

    @staticmethod
    def _concerns(standing: Standing, project: str) -> bool:
        return any(agent.startswith(f"{project}:") for agent in (*standing.askers(), *standing.holders))

    def _oldest_unread(self, agent: str) -> int | None:
        rowids = Inbox(self._box.db, agent, self.now, with_knocks=False).unread_ends(1, newest=False)
        return clock.earliest(*(clock.parse(row["created"]) for row in messages.envelopes(self._box.db, rowids)))


def thread(box: Mailbox, message_id: str) -> list[Row]:
    with box.db.reading():
        return messages.load(box.db, "", messages.thread(box.db, message_id))
