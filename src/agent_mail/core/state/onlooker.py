"""An agent that looks at another's mail must not take it from its reader."""

from __future__ import annotations

from agent_mail.core.state import liveness
from agent_mail.model import names
from agent_mail.store import conversations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.core.session import Session


def caution(session: Session, agent: str) -> str | None:
    """What to tell a caller under hooks or `run` if this mail is a person's, or another live conversation's."""
    if not session.caller["conversations"]:
        return None
    with session.reading() as now:
        keys = liveness.own_conversations(session)
        is_known = any(conversations.get(session.db, key)["activity"] for key in keys)
        holder = conversations.holder(session.db, agent)
        if not is_known or (holder and holder["id"] in keys):
            return None
        if names.is_person(agent) or (holder and liveness.is_live(session, holder, now)):
            return f"This mail is for {agent}, and not for you. Nothing was marked read."
    return None
