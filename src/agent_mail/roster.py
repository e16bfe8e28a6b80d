"""Every agent's counts and presence, for `status` and the dashboard."""

from __future__ import annotations

from collections import Counter

from agent_mail.store import agents, presence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agent_mail.ladder import Standing
    from agent_mail.mailbox import Mailbox


def rows(
    box: Mailbox, standings: list[Standing], now: int, only: str | None = None, project: str | None = None
) -> list[dict[str, Any]]:
    owes = Counter(agent for standing in standings for agent in standing.holders)
    awaits = Counter(agent for standing in standings for agent in standing.askers())
    coordinators = agents.coordinators(box.db)
    found = []
    # A question can climb to a coordinator or a person who has never used the mailbox.
    for agent in sorted({*agents.listed(box.db, only), *owes, *awaits}):
        if agent == only if only else project is None or agent.startswith(f"{project}:"):
            unread, unacked = agents.counts(box.db, agent)
            found.append(
                {
                    "agent": agent,
                    "unread": unread,
                    "unacked": unacked,
                    **presence.describe(box.db, agent, now, box.bells.is_dead),
                    "coordinator": coordinators.get(agent),
                    "owes": owes[agent],
                    "awaits": awaits[agent],
                }
            )
    return found
