"""The forms for mail: receipts, deliveries, and messages as a conversation."""

from __future__ import annotations

from typing import cast

from agent_mail.console.text import words
from agent_mail.console.text.page import Cell, Page, Row
from agent_mail.core.views.delivery import refs_of
from agent_mail.model import records as r
from agent_mail.model.obligations import facts_in_words
from agent_mail.model.text import counted

_INDENT = "    "
_ITEM_TYPES = {
    "knock": "reminder",
    "broadcast": "to everyone",
    "cc": "copy",
    "interim": "interim note",
    "retraction": "retracted",
    "resolved": "resolved",
    "pause": "pause",
}
_KNOCKS = {"return": "reminder", "escalation": "escalated to you", "confirm": "waits for you to resolve it"}


def _fact(page: Page, label: str, value: str | None) -> None:
    if value:
        page.remark(f"{label}: {value}", "yellow", indent=len(_INDENT))


def _facts(page: Page, mail: r.Item | r.Message) -> None:
    for fact in facts_in_words(mail):
        page.remark(fact, "yellow", indent=len(_INDENT))
    _fact(page, "Written by the agent", mail.get("via"))
    _fact(page, "Meant for", mail.get("meant_for"))
    for caution in mail.get("caution", []):
        _fact(page, "Caution", caution)


def _terms(page: Page, terms: r.Item | r.Obligation) -> None:
    """What a question offers, and the commands that settle it."""
    for choice in words.numbered(terms.get("choices", [])):
        page.remark(choice, "yellow", indent=len(_INDENT))
    _fact(page, "If unanswered", terms.get("default_action"))
    if "to_answer" in terms:
        page.commands(f"{_INDENT}To answer: ", [terms["to_answer"]])
    if "if_answered" in terms:
        page.commands(f"{_INDENT}If that answers it: ", [terms["if_answered"]])


def _item_marks(item: r.Item) -> list[str]:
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


def _item(page: Page, item: r.Item) -> None:
    parties = f"{item['from']} -> {item['to']}" if "to" in item else item["from"]
    page.gap()
    page.say(f"{parties}  ({', '.join(_item_marks(item))})", "cyan")
    page.remark(item["subject"], "bold")
    if "continues_at" in item:
        _fact(page, "Continued", f"after character {item['continues_at']:,}")
    page.quote(item["body"])
    if "more" in item:
        page.commands(f"{_INDENT}The rest: ", [f"{item['more']} --text"])
    for ref in item.get("refs", []):
        _fact(page, "See", ref)
    _fact(page, "Picked option", str(item.get("choice", "")))
    _fact(page, "Time left", item.get("due"))
    _fact(page, "Replaces", item.get("replaces"))
    _fact(page, "Needed for your task", item.get("needed_for"))
    _facts(page, item)
    _terms(page, item)
    page.commands(f"{_INDENT}Next: ", item.get("next", []))


def _warn_if_unreachable(page: Page, result: r.Receipt | r.Delivery) -> None:
    has_notice = any(notice["code"] == "person_unreachable" for notice in result.get("notices", []))
    if "unreachable" in result and not has_notice:
        page.say(f"Nothing alerts {result['unreachable']}, who is the last to be asked.", "yellow")


def delivery(page: Page, result: r.Delivery, now: int) -> None:
    """What `receive` prints, and a command that waits after it has sent."""
    if "id" in result:
        page.say(f"Sent {result['id']} before." if result.get("duplicate") else f"Sent {result['id']}.", "green")
    if "state" in result:
        page.say(f"Task {words.short(result.get('task') or result['id'])} is {result['state']}.", "green")
    _warn_if_unreachable(page, result)
    for item in result["mail"]:
        _item(page, item)
    page.gap()
    if not result["mail"]:
        page.say("No mail.")
    if result["remaining"]:
        page.say(f"Still unread: {result['remaining']:,}.")
    if result.get("paused"):
        page.say("This agent is paused, so only a person's mail comes.", "yellow")
    if "held" in result:
        page.say(f"{counted(result['held'], 'reminder')} will come later.")


def _headline(receipt: r.Receipt) -> str:
    id = words.short(receipt["id"])
    recipients = [copy["recipient"] for copy in receipt.get("copies", [])] or [receipt["recipient"]]
    to = "everyone" if recipients == ["*"] else ", ".join(recipients)
    if receipt.get("duplicate"):
        return f"Sent {id} to {to} before, so nothing new was stored."
    if "task" in receipt and "state" in receipt:
        return f"Task {words.short(receipt['task'])} is {receipt['state']}. Sent {id} to {to}."
    if "state" in receipt:
        return f"Task {id} for {to} is {receipt['state']}."
    return f"Asked {to} in {id}." if "obligation" in receipt else f"Sent {id} to {to}."


def sent(page: Page, result: r.Receipt | r.Delivery, now: int) -> None:
    """What `send`, `reply`, `assign` and `report` print."""
    if "mail" in result:
        delivery(page, cast(r.Delivery, result), now)
        return
    page.say(_headline(result), "green")
    page.remark(result["subject"], "bold")
    if question := result.get("obligation"):
        ladder = " -> ".join(question.get("ladder", []))
        page.say(f"It comes back every {words.age(question['return_seconds'])} until it is resolved: {ladder}.")
    if "resolved" in result:
        page.say(f"Resolved {words.short(result['resolved'])}.", "green")
    _warn_if_unreachable(page, result)
    if "unread" in result:
        page.say(f"{result['sender']} has {counted(result['unread'], 'unread message')}.")
    if result.get("reachable") is False:
        page.say(f"Nothing wakes {result['sender']} now: its watch has ended.", "yellow")


def _message_marks(message: r.Message, before: r.Message | None, now: int) -> list[str]:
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


def _continues(message: r.Message, before: r.Message | None) -> bool:
    """Whether it is a reply under the subject that stands just above it."""
    if before is None or not message["reply_to"] or not message["body"]:
        return False
    return message["subject"] in (before["subject"], f"Re: {before['subject']}")


def _message(page: Page, message: r.Message, before: r.Message | None, now: int) -> None:
    to = "everyone" if message["recipient"] == "*" else message["recipient"]
    page.gap()
    page.say(f"{message['sender']} -> {to}  ({', '.join(_message_marks(message, before, now))})", "cyan")
    if not _continues(message, before):
        page.remark(message["subject"], "bold")
    page.quote(message["body"])
    for ref in refs_of(message):
        _fact(page, "See", ref)
    _facts(page, message)
    if "retracted" in message:
        _fact(page, "Retracted", message["retracted"] or "no reason given")
    if "obligation" in message:
        _fact(page, "Note", message["obligation"].get("note"))
        _terms(page, message["obligation"])
    page.commands(f"{_INDENT}Next: ", message.get("next", []))


def conversation(page: Page, messages: list[r.Message], now: int) -> None:
    before = None
    for message in messages:
        _message(page, message, before, now)
        before = message


def read(page: Page, result: list[r.Message] | r.ReadEnvelope, now: int) -> None:
    messages = result if isinstance(result, list) else result["messages"]
    conversation(page, messages, now)
    page.gap()
    if not messages:
        page.say("No mail.")
    if isinstance(result, dict) and result["remaining"]:
        page.say(f"Still unread: {result['remaining']:,}.")


def _sender(mail: r.Envelope) -> str:
    return words.author(mail["sender"], mail.get("via"))


def found(page: Page, result: list[r.Message], now: int) -> None:
    rows = []
    for message in result:
        cells = [words.short(message["id"]), words.ago(message["created"], now), _sender(message)]
        excerpt = " ".join(str(message["body"]).split())
        rows.append(Row([*cells, message["recipient"], message["subject"]], [Cell(excerpt, "dim")]))
    page.table(("id", "when", "from", "to", "subject"), rows)
    if not result:
        page.say("No mail matches.")


def watched(page: Page, result: r.Watched, now: int) -> None:
    if not result["count"]:
        page.say(f"No mail for {result['agent']}.")
        return
    page.say(f"{counted(result['count'], 'message')} for {result['agent']}.")
    rows = [
        Row([words.short(each["id"]), words.ago(each["created"], now), _sender(each), each["subject"]])
        for each in result["messages"]
    ]
    page.table(("id", "when", "from", "subject"), rows)


def acked(page: Page, result: r.Acked, now: int) -> None:
    if result["count"]:
        page.say(f"Acked {counted(result['count'], 'message')}: {words.ids(result['message_ids'])}.", "green")
    else:
        page.say("There was nothing to ack.")


def retracted(page: Page, result: r.Retracted, now: int) -> None:
    page.say(f"Retracted {words.short(result['id'])}.", "green")
    if result["withheld"]:
        page.say(f"It will never reach {', '.join(result['withheld'])}.")
    if result["told"]:
        page.say(f"Told those who had it: {', '.join(result['told'])}.")
