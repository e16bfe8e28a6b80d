"""Idempotency keys: the first receipt of each sender and key."""

from __future__ import annotations

import hashlib
import json

from agent_mail.base.errors import MailError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.db import Database
    from agent_mail.base.operation import Operation
    from agent_mail.base.records import Json, Receipt


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _is_same_call(db: Database, digest: str, declared: Operation, values: Json) -> bool:
    if digest == _digest(declared.essence(values)):
        return True
    from agent_mail.mail import old_keys

    return digest in map(_digest, old_keys.contents(db, declared.name, values))


def repeat(db: Database, sender: str, declared: Operation, values: Json) -> Receipt | None:
    """The first receipt, if this is a retry."""
    key = values["key"]
    row = db.execute("SELECT * FROM send_keys WHERE sender = ? AND key = ?", (sender, key)).fetchone()
    if row is None:
        return None
    if not _is_same_call(db, row["digest"], declared, values):
        message = f"--key {key!r} was used for {row['message_id']}, with other content. Give a new key."
        raise MailError("key_reused", message)
    # This receipt promises the message too, so the first call may no longer withdraw it.
    db.execute("UPDATE send_keys SET repeated = 1 WHERE sender = ? AND key = ?", (sender, key))
    receipt: Receipt = json.loads(row["receipt"])
    return receipt


def remember(db: Database, sender: str, declared: Operation, values: Json, receipt: Receipt) -> None:
    db.execute(
        "INSERT INTO send_keys (sender, key, message_id, digest, receipt) VALUES (?, ?, ?, ?, ?)",
        (sender, values["key"], receipt["id"], _digest(declared.essence(values)), json.dumps(receipt)),
    )
