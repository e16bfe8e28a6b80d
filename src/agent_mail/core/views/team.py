"""The rows of `status`."""

from __future__ import annotations

from collections import Counter

from agent_mail.core.state import liveness
from agent_mail.model import times
from agent_mail.model.names import is_person
from agent_mail.model.obligations import Question
from agent_mail.store import agents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.core.session import Session
    from agent_mail.core.state.obligations import Obligations
    from agent_mail.model.ladder import Standing
    from agent_mail.model.records import Status
    from agent_mail.model.verdict import Verdict
    from agent_mail.store.presence import Watches


def _troubles(obligations: Obligations, work: list[Standing]) -> dict[str, str]:
    """For each agent whose own work has stalled, the cause of the first, and how many more there are."""
    found: dict[str, list[str]] = {}
    for climb in work:
        obligation, trouble = climb.obligation, obligations.trouble(climb)
        if trouble and (agent := obligations.stalled_agent(climb)):
            found.setdefault(agent, []).append(f"The {obligation.noun} {obligation.id[:8]} {trouble.why}")
    return {agent: f"{first} (and {len(rest)} more)" if rest else first for agent, (first, *rest) in found.items()}


def _shown_state(verdict: Verdict, watches: Watches) -> str:
    """A verdict on a conversation spares the look at its watches, but only one that lives makes it listen."""
    if is_person(verdict.agent) and verdict.name != "left":
        return "person"
    if verdict.name == "idle" and not watches.living:
        return "killed" if watches.state == "stale" else "not_listening"
    return verdict.shown


def _row(session: Session, obligations: Obligations, agent: str, owes: int, awaits: int) -> Status:
    unread, unacked = agents.counts(session.db, agent)
    facts, watches = agents.get(session.db, agent), session.watches(agent, obligations.now)
    verdict = liveness.verdict(session, agent, obligations.now, watches)
    row: Status = {
        "agent": agent,
        "unread": unread,
        "unacked": unacked,
        **watches.describe(),  # type: ignore[typeddict-item]
        "coordinator": obligations.coordinators.get(agent),
        "owes": owes,
        "awaits": awaits,
        "activity": verdict.activity,
        "state": _shown_state(verdict, watches),
    }
    if verdict.until:
        row["until"] = times.iso(verdict.until, "seconds")
    if note := facts.get("note"):
        row["note"] = note
    if left_at := facts.get("left_at"):
        row["left"] = left_at
    elif (paused_at := obligations.pauses.since(agent)) is not None:
        row["paused"] = times.iso(paused_at)
    return row


def rows(
    session: Session, obligations: Obligations, work: list[Standing], only: str | None, project: str | None
) -> list[Status]:
    """`work` is the open questions and tasks that the rows count."""
    asked = [climb for climb in work if isinstance(climb.obligation, Question)]
    owes = Counter(agent for climb in asked for agent in climb.holders)
    awaits = Counter(agent for climb in asked for agent in climb.askers())
    # A question can climb to a coordinator or a person who has never used the mailbox.
    names = sorted({*agents.listed(session.db, only), *owes, *awaits})
    if only:
        names = [agent for agent in names if agent == only]
    elif project:
        names = [agent for agent in names if agent.startswith(f"{project}:")]
    found = [_row(session, obligations, agent, owes[agent], awaits[agent]) for agent in names]
    troubles = _troubles(obligations, work)
    for row in found:
        if row["agent"] in troubles:
            row["trouble"] = troubles[row["agent"]]
    return found
