"""Which identity a harness conversation belongs to, learnt from its own `join` or first `watch`."""

from __future__ import annotations

from agent_mail.store import agents, conversations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.store.db import Database


def _is_for_another(db: Database, current: str, joining: str, names_coordinator: bool) -> bool:
    """A lead that runs `join` for a worker must keep its own hooks."""
    from agent_mail.ladder import chain

    coordinators = agents.coordinators(db)
    if current in chain(joining, coordinators):
        return True
    return names_coordinator and joining not in chain(current, coordinators)


def bind(db: Database, keys: list[str], agent: str, how: str, now: int, names_coordinator: bool = False) -> str | None:
    """Record what `how` (join or watch) tells about the conversation. Returns an identity that it replaced."""
    bound = {key: conversations.get(db, key)["agent"] for key in keys}
    if agent in bound.values():
        return None
    # A nested harness inherits its parent's id, so a free conversation is the one that is calling.
    free = [key for key in keys if bound[key] is None]
    for key in free:
        conversations.update(db, key, now, agent=agent)
    if free or how != "join" or len(keys) != 1:
        return None
    current: str = bound[keys[0]]
    if _is_for_another(db, current, agent, names_coordinator):
        return None
    conversations.update(db, keys[0], now, agent=agent, told="")
    return current
