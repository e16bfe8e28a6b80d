"""Idempotency keys: the first receipt of each sender and key."""

from __future__ import annotations

import hashlib
import json

from agent_mail.base.errors import MailError
from agent_mail.base.text import cut
from agent_mail.mail import messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.db import Database
    from agent_mail.base.operation import Operation
    from agent_mail.base.records import Json, Receipt

_OLD_PARAMETERS = """sender agent id to subject body refs key cc blocks default_action delegate choices quiet reply_to
    replaces ack interim choice resolve state on after after_resolved due paths repository reopen move"""


def _old_mail(call: Json, to: list[str], subject: str, parent: str | None, later: str) -> list[object]:
    asks = (call["blocks"], call.get("default_action"), call.get("delegate")) if call.get("blocks") else None
    content: list[object] = [sorted(set(to)), subject, call.get("body", ""), call.get("refs"), parent, asks]
    if more := {name: call[name] for name in f"cc quiet choices {later}".split() if call.get(name)}:
        content.append(more)
    return content


def _old_reply(db: Database, call: Json) -> list[object]:
    original = messages.find(db, call["id"])
    other_side = original["recipient"] if original["sender"] == call["agent"] else original["sender"]
    subject = call.get("subject", cut(f"Re: {str(original['subject']).removeprefix('Re: ')}", 1000))
    return _old_mail(call, [other_side], subject, original["id"], "interim choice resolve")


def _old_assign(call: Json, absent_list: list[str] | None) -> list[object]:
    to, after, paths = call.get("to", absent_list), call.get("after", absent_list), call.get("paths") or absent_list
    content = ["assign", to, call.get("subject"), call.get("body", ""), call.get("refs"), call.get("cc")]
    content += [after, call.get("due"), paths, *map(call.get, ("reopen", "move"))]
    if call.get("after_resolved"):
        content.append(call["after_resolved"])
    return content


def _old_contents(db: Database, name: str, call: Json) -> list[object]:
    """What releases up to 0.8.0 took the digest of. A digest cannot be migrated, so these stay frozen."""
    if not set(call) <= set(_OLD_PARAMETERS.split()):
        return []
    if name == "send":
        parent = messages.whole_id(db, call["reply_to"]) if "reply_to" in call else None
        # Before 0.8.0, the command line did not take `--refs []` for none.
        return [
            _old_mail(each, call["to"], call["subject"], parent, "replaces") for each in (call, {"refs": [], **call})
        ]
    if name == "reply":
        return [_old_reply(db, call)]
    if name == "assign":  # The command line of 0.7.0 had empty lists where its library had None.
        return [_old_assign(call, None), _old_assign(call, [])]
    return [
        ["report", call["id"], call["state"], call.get("on"), call.get("body", ""), call.get("refs"), call.get("cc")]
    ]


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _is_same_call(db: Database, digest: str, declared: Operation, values: Json) -> bool:
    if digest == _digest(declared.essence(values)):
        return True
    return digest in map(_digest, _old_contents(db, declared.name, values))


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
