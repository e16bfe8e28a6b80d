"""The rows of `status`."""

from __future__ import annotations

from collections import Counter

from agent_mail.core.state import liveness
from agent_mail.model import times
from agent_mail.model.obligations import Question
from agent_mail.store import agents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.core.session import Session
    from agent_mail.core.state.obligations import Obligations
    from agent_mail.model.ladder import Standing
    from agent_mail.model.records import Status


def _troubles(obligations: Obligations, work: list[Standing]) -> dict[str, str]:
    """For each agent whose own work has stalled, the cause of the first, and how many more there are."""
    found: dict[str, list[str]] = {}
    for standing in work:
        obligation = standing.obligation
        if obligations.stalls.of(obligation) and (trouble := obligations.trouble(standing)) and trouble.is_stall:
            cause = f"The {obligation.noun} {obligation.id[:8]} {trouble.why}"
            found.setdefault(obligation.whose_turn, []).append(cause)
    return {agent: f"{first} (and {len(rest)} more)" if rest else first for agent, (first, *rest) in found.items()}


def _row(session: Session, obligations: Obligations, agent: str, owes: int, awaits: int) -> Status:
    unread, unacked = agents.counts(session.db, agent)
    facts, watches = agents.get(session.db, agent), session.watches(agent, obligations.now)
    row: Status = {
        "agent": agent,
        "unread": unread,
        "unacked": unacked,
        **watches.describe(),  # type: ignore[typeddict-item]
        "coordinator": obligations.coordinators.get(agent),
        "owes": owes,
        "awaits": awaits,
        "activity": liveness.verdict(session, agent, obligations.now, watches).activity,
    }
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
    asked = [standing for standing in work if isinstance(standing.obligation, Question)]
    owes = Counter(agent for standing in asked for agent in standing.holders)
    awaits = Counter(agent for standing in asked for agent in standing.askers())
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
