"""What releases up to 0.8.0 took the digest of, for a `--key`. A digest cannot be migrated, so these stay frozen."""

from __future__ import annotations

from agent_mail.base.db import Database
from agent_mail.base.records import Json
from agent_mail.base.text import cut
from agent_mail.mail import messages

_THEIR_PARAMETERS = """sender agent id to subject body refs key cc blocks default_action delegate choices quiet reply_to
    replaces ack interim choice resolve state on after after_resolved due paths repository reopen move"""


def _mail(call: Json, to: list[str], subject: str, parent: str | None, later: str) -> list[object]:
    asks = (call["blocks"], call.get("default_action"), call.get("delegate")) if call.get("blocks") else None
    content: list[object] = [sorted(set(to)), subject, call.get("body", ""), call.get("refs"), parent, asks]
    if more := {name: call[name] for name in f"cc quiet choices {later}".split() if call.get(name)}:
        content.append(more)
    return content


def _reply(db: Database, call: Json) -> list[object]:
    original = messages.find(db, call["id"])
    other_side = original["recipient"] if original["sender"] == call["agent"] else original["sender"]
    subject = call.get("subject", cut(f"Re: {str(original['subject']).removeprefix('Re: ')}", 1000))
    return _mail(call, [other_side], subject, original["id"], "interim choice resolve")


def _assign(call: Json, absent_list: list[str] | None) -> list[object]:
    to, after, paths = call.get("to", absent_list), call.get("after", absent_list), call.get("paths") or absent_list
    content = ["assign", to, call.get("subject"), call.get("body", ""), call.get("refs"), call.get("cc")]
    content += [after, call.get("due"), paths, *map(call.get, ("reopen", "move"))]
    if call.get("after_resolved"):
        content.append(call["after_resolved"])
    return content


def contents(db: Database, name: str, call: Json) -> list[object]:
    if not set(call) <= set(_THEIR_PARAMETERS.split()):
        return []
    if name == "send":
        parent = messages.whole_id(db, call["reply_to"]) if "reply_to" in call else None
        # Before 0.8.0, the command line did not take `--refs []` for none.
        return [_mail(each, call["to"], call["subject"], parent, "replaces") for each in (call, {"refs": [], **call})]
    if name == "reply":
        return [_reply(db, call)]
    if name == "assign":  # The command line of 0.7.0 had empty lists where its library had None.
        return [_assign(call, None), _assign(call, [])]
    return [
        ["report", call["id"], call["state"], call.get("on"), call.get("body", ""), call.get("refs"), call.get("cc")]
    ]
