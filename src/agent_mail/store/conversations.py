"""Harness conversations: whose they are, and what their hooks have already said."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agent_mail.store.db import Database

_UNSEEN = {
    "agent": None,
    "told": "",
    "blocked_for": "",
    "blocks": 0,
    "compacted": 0,
    "waiter": None,
}


def get(db: Database, conversation: str) -> dict[str, Any]:
    row = db.execute("SELECT * FROM conversations WHERE id = ?", (conversation,)).fetchone()
    return dict(row or _UNSEEN)


def update(db: Database, conversation: str, now: int, **values: object) -> None:
    db.execute("INSERT OR IGNORE INTO conversations (id) VALUES (?)", (conversation,))
    assignments = "".join(f", {name} = :{name}" for name in values)
    db.execute(
        f"UPDATE conversations SET seen = :now{assignments} WHERE id = :id",
        {"id": conversation, "now": now, **values},
    )


def hook_watches(db: Database, conversation: str, agent: str, promised: bool) -> bool:
    """Whether a hook has kept the agent's watch in this conversation, or has promised to."""
    return bool(
        db.value(
            "SELECT 1 FROM conversations WHERE id = :id AND (watched_for = :agent OR (:promised AND agent = :agent))",
            {"id": conversation, "agent": agent, "promised": promised},
        )
    )
