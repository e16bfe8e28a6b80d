"""Which identity a harness conversation belongs to, learnt from its own `join` or first `watch`."""

from __future__ import annotations

from agent_mail.store import agents, conversations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.store.db import Database


def _takes_over(db: Database, current: str, agent: str, how: str, names_coordinator: bool) -> bool:
    """A lead that runs `join` for a worker keeps its own hooks, or gets them back when it acts as itself."""
    from agent_mail.ladder import chain

    coordinators = agents.coordinators(db)
    if agent in chain(current, coordinators):
        return True
    return how == "join" and not names_coordinator and current not in chain(agent, coordinators)


def bind(db: Database, keys: list[str], agent: str, how: str, now: int, names_coordinator: bool = False) -> str | None:
    """Record what `how` (join or watch) tells about the conversation. Returns an identity that it replaced."""
    bound = {key: conversations.get(db, key)["agent"] for key in keys}
    if agent in bound.values():
        return None
    # A nested harness inherits its parent's id, so a free conversation is the one that is calling.
    free = [key for key in keys if bound[key] is None]
    for key in free:
        conversations.update(db, key, now, agent=agent)
    if free or len(keys) != 1:
        return None
    current: str = bound[keys[0]]
    if not _takes_over(db, current, agent, how, names_coordinator):
        return None
    conversations.update(db, keys[0], now, agent=agent, told="")
    return current
