"""Facts that a receipt reports about mail that was sent all the same."""

from __future__ import annotations

from agent_mail.store import agents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.mailbox import Mailbox
    from agent_mail.store.db import Database

    Notice = dict[str, object]


def notice(code: str, message: str, **extra: object) -> Notice:
    return {"code": code, "message": message, **extra}


def meant(db: Database, typed: str, caller: str | None = None) -> list[str]:
    """The identities that `typed` may be a slip for; none if it has ever acted itself."""
    if agents.is_active(db, typed):
        return []
    from agent_mail import spelling

    return spelling.near(typed, [name for name in agents.active(db) if name != caller])


def about_name(db: Database, typed: str | None, caller: str) -> list[Notice]:
    alike = meant(db, typed, caller) if typed else []
    if not alike:
        return []
    message = f"{typed} has never sent, read, watched or joined. Did you mean {alike[0]}?"
    return [notice("unknown_recipient", message, did_you_mean=alike[0])]


def about_recipient(box: Mailbox, sender: str, recipient: str, now: int) -> list[Notice]:
    if recipient == "*":
        return []
    if recipient == sender:
        return [notice("sent_to_self", "No inbox shows an agent its own mail, so nobody will read this.")]
    if box.watch_state(recipient, now) == "stale":
        return [notice("recipient_stale", f"The watch of {recipient} was killed, so this will not wake it.")]
    return about_name(box.db, recipient, sender)
