"""Idempotency keys: the first receipt of each sender and key."""

from __future__ import annotations

import hashlib
import json

from agent_mail.model.errors import MailError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from agent_mail.model.records import Receipt
    from agent_mail.store.db import Database


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def repeat(db: Database, sender: str, key: str, contents: Sequence[object]) -> Receipt | None:
    """The first receipt, if this is a retry. `contents` has the call in each form that a release has stored."""
    row = db.execute("SELECT * FROM send_keys WHERE sender = ? AND key = ?", (sender, key)).fetchone()
    if row is None:
        return None
    if row["digest"] not in map(_digest, contents):
        message = f"--key {key!r} was used for {row['message_id']}, with other content. Give a new key."
        raise MailError("key_reused", message)
    # This receipt promises the message too, so the first call may no longer withdraw it.
    db.execute("UPDATE send_keys SET repeated = 1 WHERE sender = ? AND key = ?", (sender, key))
    receipt: Receipt = json.loads(row["receipt"])
    return receipt


def remember(db: Database, sender: str, key: str, content: object, receipt: Receipt) -> None:
    db.execute(
        "INSERT INTO send_keys (sender, key, message_id, digest, receipt) VALUES (?, ?, ?, ?, ?)",
        (sender, key, receipt["id"], _digest(content), json.dumps(receipt)),
    )
