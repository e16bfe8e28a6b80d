"""The forms for mail: receipts, deliveries, and messages as a conversation."""

from __future__ import annotations

from typing import cast

from agent_mail.base import records
from agent_mail.base.text import counted, numbered, recipients_of
from agent_mail.mail.messages import refs_of
from agent_mail.person.sheet import Cell, Row, Sheet
from agent_mail.text import words
from agent_mail.work.obligations import facts_in_words

_INDENT = "    "
_ITEM_TYPES = {
    "knock": "reminder",
    "broadcast": "to everyone",
    "cc": "copy",
    "interim": "interim note",
    "closed": "closed",
    "notice": "notice",
    "retraction": "retracted",
}
_KNOCKS = {"return": "reminder", "escalation": "escalated to you", "confirm": "waits for you to resolve it"}


def _fact(sheet: Sheet, label: str, value: str | None) -> None:
    if value:
        sheet.remark(f"{label}: {value}", "yellow", indent=len(_INDENT))


def _facts(sheet: Sheet, mail: records.Item | records.Message) -> None:
    for fact in facts_in_words(mail):
        sheet.remark(fact, "yellow", indent=len(_INDENT))
    _fact(sheet, "Written by the agent", mail.get("via"))
    _fact(sheet, "Meant for", mail.get("meant_for"))
    for caution in mail.get("caution", []):
        _fact(sheet, "Caution", caution)


def _terms(sheet: Sheet, terms: records.Item | records.Obligation) -> None:
    """What a question offers, and the commands that settle it."""
    for choice in numbered(terms.get("choices", [])):
        sheet.remark(choice, "yellow", indent=len(_INDENT))
    _fact(sheet, "If unanswered", terms.get("default_action"))
    if "to_answer" in terms:
        sheet.commands(f"{_INDENT}To answer: ", [terms["to_answer"]])
    if "if_answered" in terms:
        sheet.commands(f"{_INDENT}If that answers it: ", [terms["if_answered"]])


def _item_marks(item: records.Item) -> list[str]:
    marks = [item["id"]]
    if "type" in item:
        marks.append(_ITEM_TYPES.get(item["type"], item["type"]))
    if "blocks" in item:
        marks.append(f"question, blocks: {item['blocks']}")
    if "task" in item:
        marks.append("task" if item["task"] == item["id"] else f"task {item['task']}")
    if "state" in item:
        marks.append(item["state"])
    if "age" in item:
        marks.append(f"{item['age']} ago")
    if "reply_to" in item:
        marks.append(f"reply to {item['reply_to']}")
    return marks


def _item(sheet: Sheet, item: records.Item) -> None:
    parties = f"{item['from']} -> {item['to']}" if "to" in item else item["from"]
    sheet.gap()
    sheet.say(f"{parties}  ({', '.join(_item_marks(item))})", "cyan")
    sheet.remark(item["subject"], "bold")
    if "continues_at" in item:
        _fact(sheet, "Continued", f"after character {item['continues_at']:,}")
    sheet.quote(item["body"])
    if "more" in item:
        sheet.commands(f"{_INDENT}The rest: ", [f"{item['more']} --text"])
    for ref in item.get("refs", []):
        _fact(sheet, "See", ref)
    _fact(sheet, "Picked option", str(item.get("choice", "")))
    _fact(sheet, "Time left", item.get("due"))
    _fact(sheet, "Replaces", item.get("replaces"))
    _fact(sheet, "Needed for your task", item.get("needed_for"))
    _facts(sheet, item)
    _terms(sheet, item)
    sheet.commands(f"{_INDENT}Next: ", item.get("next", []))
    if "when_done" in item:
        sheet.commands(f"{_INDENT}When done: ", [item["when_done"]])


def _warn_if_unreachable(sheet: Sheet, result: records.Receipt | records.Delivery) -> None:
    has_notice = any(notice["code"] == "person_unreachable" for notice in result.get("notices", []))
    if "unreachable" in result and not has_notice:
        sheet.say(f"Nothing alerts {result['unreachable']}, who is the last to be asked.", "yellow")


def delivery(sheet: Sheet, result: records.Delivery, now: int) -> None:
    """What `receive` prints, and a command that waits after it has sent."""
    if "id" in result:
        sheet.say(f"Sent {result['id']} before." if result.get("duplicate") else f"Sent {result['id']}.", "green")
    if "state" in result:
        sheet.say(f"Task {words.short(result.get('task') or result['id'])} is {result['state']}.", "green")
    _warn_if_unreachable(sheet, result)
    for item in result["mail"]:
        _item(sheet, item)
    sheet.gap()
    if not result["mail"]:
        sheet.say("No mail.")
    if result["remaining"]:
        sheet.say(f"Still unread: {result['remaining']:,}.")
    if result.get("paused"):
        sheet.say("This agent is paused, so only a person's mail comes.", "yellow")
    if "held" in result:
        sheet.say(f"{counted(result['held'], 'reminder')} will come later.")


def _addressee(name: str) -> str:
    return "everyone" if name == "*" else name


def _headline(receipt: records.Receipt) -> str:
    id = words.short(receipt["id"])
    to = ", ".join(map(_addressee, recipients_of(receipt)))
    if receipt.get("duplicate"):
        since = f" The task is {receipt['state']}." if "state" in receipt else ""
        return f"Sent {id} to {to} before, so nothing new was stored.{since}"
    if "task" in receipt and "state" in receipt:
        return f"Task {words.short(receipt['task'])} is {receipt['state']}. Sent {id} to {to}."
    if "state" in receipt:
        return f"Task {id} for {to} is {receipt['state']}."
    return f"Asked {to} in {id}." if "obligation" in receipt else f"Sent {id} to {to}."


def sent(sheet: Sheet, result: records.Receipt | records.Delivery, now: int) -> None:
    """What `send`, `reply`, `assign` and `report` print."""
    if "mail" in result:
        delivery(sheet, cast(records.Delivery, result), now)
        return
    sheet.say(_headline(result), "green")
    sheet.remark(result["subject"], "bold")
    if question := result.get("obligation"):
        ladder = " -> ".join(question.get("ladder", []))
        sheet.say(f"It comes back every {words.age(question['return_seconds'])} until it is resolved: {ladder}.")
    if "waits_for" in result:
        sheet.say(f"It waits for {words.ids(result['waits_for'])}.")
    if "resolved" in result:
        sheet.say(f"Resolved {words.short(result['resolved'])}.", "green")
    _warn_if_unreachable(sheet, result)
    if "unread" in result:
        sheet.say(f"{result['sender']} has {counted(result['unread'], 'unread message')}.")
    if result.get("reachable") is False:
        sheet.say(f"Nothing wakes {result['sender']} now: its watch has ended.", "yellow")


def _message_marks(message: records.Message, before: records.Message | None, now: int) -> list[str]:
    marks = [words.short(message["id"]), words.ago(message["created"], now)]
    question = message.get("obligation")
    if message["type"] in _KNOCKS:
        marks.append(_KNOCKS[message["type"]])
    elif question and "if_answered" not in question:
        marks.append("resolved" if question["state"] == "resolved" else f"open, blocks: {question['blocks']}")
    follows_its_parent = before is not None and before["id"] == message["reply_to"]
    if message["reply_to"] and not follows_its_parent:
        marks.append(f"reply to {words.short(message['reply_to'])}")
    return marks


def _continues(message: records.Message, before: records.Message | None) -> bool:
    """Whether it is a reply under the subject that stands just above it."""
    if before is None or not message["reply_to"] or not message["body"]:
        return False
    return message["subject"] in (before["subject"], f"Re: {before['subject']}")


def one_message(sheet: Sheet, message: records.Message, before: records.Message | None, now: int) -> None:
    to = _addressee(message["recipient"])
    sheet.gap()
    sheet.say(f"{message['sender']} -> {to}  ({', '.join(_message_marks(message, before, now))})", "cyan")
    if not _continues(message, before):
        sheet.remark(message["subject"], "bold")
    sheet.quote(message["body"])
    for ref in refs_of(message):
        _fact(sheet, "See", ref)
    _facts(sheet, message)
    if "retracted" in message:
        _fact(sheet, "Retracted", message["retracted"] or "no reason given")
    if "obligation" in message:
        _fact(sheet, "Note", message["obligation"].get("note"))
        _terms(sheet, message["obligation"])
    sheet.commands(f"{_INDENT}Next: ", message.get("next", []))


def read(sheet: Sheet, result: list[records.Message] | records.ReadEnvelope, now: int) -> None:
    messages = result if isinstance(result, list) else result["messages"]
    for before, message in zip([None, *messages], messages, strict=False):
        one_message(sheet, message, before, now)
    sheet.gap()
    if not messages:
        sheet.say("No mail.")
    if isinstance(result, dict) and result["remaining"]:
        sheet.say(f"Still unread: {result['remaining']:,}.")


def _sender(mail: records.Envelope) -> str:
    return words.author(mail["sender"], mail.get("via"))


def found(sheet: Sheet, result: list[records.Message], now: int) -> None:
    rows = []
    for message in result:
        cells = [words.short(message["id"]), words.ago(message["created"], now), _sender(message)]
        excerpt = " ".join(str(message["body"]).split())
        rows.append(Row([*cells, message["recipient"], message["subject"]], [Cell(excerpt, "dim")]))
    sheet.table(("id", "when", "from", "to", "subject"), rows, "No mail matches.")


def watched(sheet: Sheet, result: records.Watched, now: int) -> None:
    if not result["count"]:
        sheet.say(f"No mail for {result['agent']}.")
        return
    sheet.say(f"{counted(result['count'], 'message')} for {result['agent']}.")
    rows = [
        Row([words.short(each["id"]), words.ago(each["created"], now), _sender(each), each["subject"]])
        for each in result["messages"]
    ]
    sheet.table(("id", "when", "from", "subject"), rows)


def acked(sheet: Sheet, result: records.Acked, now: int) -> None:
    if result["count"]:
        sheet.say(f"Acked {counted(result['count'], 'message')}: {words.ids(result['message_ids'])}.", "green")
    else:
        sheet.say("There was nothing to ack.")


def retracted(sheet: Sheet, result: records.Retracted, now: int) -> None:
    sheet.say(f"Retracted {words.short(result['id'])}.", "green")
    if result["withheld"]:
        sheet.say(f"It will never reach {', '.join(result['withheld'])}.")
    if result["told"]:
        sheet.say(f"Told those who had it: {', '.join(result['told'])}.")
