"""Whose words are whose, and what a limited key can get at."""

import contextlib
import json
import random
import re

import pytest
from library import HALTED, ask, assign, items, knocks, read, refused, running, send, sql
from support import column, rule, seeds

from agent_mail import Mailbox, MailError
from agent_mail.base import operation
from agent_mail.mail import visibility
from agent_mail.remote import server

KEYS_NAMES = ["ci:a", "ci:b", "ci:c"]
OTHERS = ["web:lead", "web:api", "human:owner"]


def limited(mail):
    key = Mailbox(mail.link.path)
    key.link.allowed = ["ci:*"]
    return key


@rule("mail 10")
def test_mail_that_an_agent_signs_as_a_person_says_so_everywhere_and_does_not_go_first(web, clock):
    send(web, "web:lead", "web:api", "first")
    question = running(web, "web:db").run(ask, web, "human:owner", "web:api", "forged", "none")
    running(web, "web:db").run(send, web, "human:owner", "web:api", "plain")
    send(web, "human:owner", "web:api", "true")
    clock.passes(12 * HALTED)
    places = [
        web.search("forged")[0],
        web.thread("web:api", question)[0],
        web.watch("web:api", 0)["messages"][0],
        web.open()["open"][0],
        web.brief("web:api")["owes"][0],
        web.log(about=question)["events"][0],
    ]
    assert column(places, "via") == ["web:db"] * len(places)
    assert [(item["subject"], item.get("via")) for item in items(web, "web:api")] == [
        ("true", None),
        ("forged", "web:db"),
        ("first", None),
        ("plain", "web:db"),
    ]


@rule("mail 10")
def test_a_task_that_passes_through_two_successors_keeps_its_author(web, clock):
    key = limited(web)
    task = assign(key, "ci:b", sender="ci:a", body="run this")
    items(key, "ci:b"), send(web, "human:owner", "ci:b", "an order")
    key.leave("ci:a", successor="human:owner"), key.leave("ci:b", successor="web:api")
    assert [(item["subject"], item["from"], item["meant_for"]) for item in items(web, "web:api")] == [
        ("an order", "human:owner", "ci:b"),
        ("job", "ci:a", "ci:b"),
    ]
    clock.passes(3 * HALTED)
    assert [(knock["id"], knock["sender"]) for knock in knocks(web, "web:api")] == [(task, "ci:a")]


@rule("mail 10")
def test_a_task_that_another_hands_on_comes_from_its_author_with_the_remark_beside_it(web):
    task = assign(web, "web:api", sender="web:lead", body="the job")
    web.assign(sender="human:owner", move=task, to="web:db", body="be careful")
    remark, job = items(web, "web:db")
    assert (remark["from"], remark["body"], remark["task"]) == ("human:owner", "be careful", task[:8])
    assert (job["from"], job["meant_for"], "careful" in job["body"]) == ("web:lead", "web:api", False)


@rule("remote 5")
def test_a_key_does_not_see_what_others_say_under_a_question_that_it_holds(web):
    key, question = limited(web), ask(web, "web:lead", "ci:a")
    aside = send(web, "web:lead", "human:owner", "aside", reply_to=question)["id"]
    web.reply("human:owner", aside, body="secret")
    assert column(read(key, "ci:a", thread=question)) == ["gate?"]
    with refused(key, "not_found"):
        key.reply("ci:a", aside)


@rule("remote 5")
@pytest.mark.parametrize("link", ["after", "on", "the lead's"])
def test_the_report_on_a_task_that_was_moved_away_follows_no_link_that_the_key_made(web, link):
    key, moved = limited(web), assign(web, "ci:a", sender="web:lead")
    if link == "on":
        key.report("ci:b", assign(key, "ci:b", sender="ci:a"), state="blocked", on=moved)
    elif link == "after":
        assign(key, "ci:b", sender="ci:a", after=moved)
    else:
        assign(web, "ci:b", sender="web:lead", after=moved)
    web.assign(sender="web:lead", move=moved, to="web:api"), web.report("web:api", moved, state="done", body="secret")
    got = items(key, "ci:b")
    assert (bool(got), "secret" in str(got)) == (True, link == "the lead's")


class Neighbours:
    """A limited key calls every operation that it may, beside others who go about their own work.

    Each text has a mark. One that the others write becomes secret unless the key is a party to it then.
    """

    def __init__(self, mail, clock, seed):
        self.mail, self.key, self.clock, self.dice = mail, limited(mail), clock, random.Random(seed)
        self.ids, self.work, self.shared_tasks = [], [], []
        self.secrets, self.seen, self.called, self.count = set(), set(), set(), 0
        mail.join("web:api", coordinator="web:lead"), mail.join("web:lead", coordinator="human:owner")

    def mark(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}x"

    def some(self, ids):
        return self.dice.choice(ids[-6:] or ["00000000"])

    def keep(self, result, mark):
        if isinstance(result, dict) and "recipient" in result:
            self.ids.append(result["id"])
            if "obligation" in result or result.get("state") in ("offered", "waiting"):
                self.work.append(result["id"])
        if mark and "ci:" not in json.dumps([result.get("recipient"), result.get("copies")]):
            self.secrets.add(mark)

    def involves_key(self, about):
        rows = self.mail.tasks(all=True, limit=999)["tasks"] + self.mail.open(limit=999)["open"]
        return "ci:" in json.dumps([row for row in rows if row["id"] == about] or "ci:")

    def others_act(self):
        mail, dice, mark = self.mail, self.dice, self.mark("THEIRS")
        agent, to, about = dice.choice(OTHERS), dice.choice(OTHERS + KEYS_NAMES[:2]), self.some(self.work)
        act = dice.choice(["send", "send", "ask", "assign", "assign", "move", "report", "report", "resolve"])
        if act in ("send", "ask"):
            blocks, parent = "halted" if act == "ask" else None, self.some(self.work + self.ids[-2:])
            self.keep(mail.send(sender=agent, to=to, subject="s", body=mark, blocks=blocks, reply_to=parent), mark)
        elif act == "assign":
            self.keep(mail.assign(sender="web:lead", to=dice.choice(["web:api", "ci:a"]), subject="s", body=mark), mark)
        elif act == "move":
            mail.assign(sender="web:lead", move=about, to="web:api")
        elif act == "report":
            self.keep(mail.report("web:api", about, state="done", body=mark), mark)
        elif not self.involves_key(about):
            mail.resolve("web:lead", about, note=mark)
            self.secrets.add(mark)

    def value(self, name):
        dice, anyone = self.dice, self.dice.choice(KEYS_NAMES + OTHERS)
        if name in ("agent", "sender"):
            return dice.choice([*KEYS_NAMES, *KEYS_NAMES[:2], anyone])
        if name in ("id", "reply_to", "replaces", "thread", "reopen", "move", "on", "about", "holder"):
            return self.some(dice.choice([self.work, self.work, self.ids]))
        if name in ("ids", "after", "after_resolved"):
            return [self.some(self.work)]
        if name in ("body", "note", "default_action"):
            return self.mark("KEYS")
        event = {"kind": "prompt", "key": "k", "agent": dice.choice(KEYS_NAMES), "budget": 7000}
        known = {"to": [anyone], "subject": "s", "words": [], "event": event, "timeout": 0, "via": "turn", "limit": 99}
        known |= {"state": dice.choice(["working", "blocked", "done"]), "part": f"{self.some(self.ids)}@0"}
        known |= dict.fromkeys(("successor", "coordinator", "delegate", "recipient"), anyone)
        return known.get(name, {"blocks": "halted"}.get(name, dice.choice([True, None])))

    def key_acts(self, row):
        optional = [name for name in row.parameters if self.dice.random() < 0.2 or name in ("to", "subject", "body")]
        arguments = {name: self.value(name) for name in [*row.required, *optional, "timeout"] if name in row.parameters}
        try:
            server.require_allowed(self.key.link, row, arguments)
            result = row.run(self.key.link, arguments)
            self.called.add(row.name)
            self.keep(result, None)
        except MailError as error:
            assert error.code != "internal", error.message
            result = error.document()
        self.seen |= set(re.findall(r"THEIRS\d+x", json.dumps(result)))

    def run(self):
        rows = [row for row in operation.operations() if "key" in row.callers and row.pace != "endless"]
        often = [operation.find(name) for name in ("read", "assign", "send", "receive", "report")]
        for _ in range(60):
            with contextlib.suppress(MailError):
                self.others_act()
            for row in [*self.dice.sample(rows, 3), *self.dice.sample(often, 2)]:
                self.key_acts(row)
            self.clock.passes(self.dice.choice([1, 30, 400]))
        for about in self.work:
            with contextlib.suppress(MailError):
                self.seen |= set(re.findall(r"THEIRS\d+x", json.dumps(self.key.thread("ci:a", about))))
        forged = sql(self.mail, "SELECT sender, body FROM messages WHERE body LIKE '%KEYS%' AND sender NOT LIKE 'ci:%'")
        return self.seen & self.secrets, forged


@rule("remote 5")
@pytest.mark.parametrize("seed", seeds(8))
def test_a_key_sees_nothing_that_was_not_meant_for_it_and_writes_under_no_other_name(mail, clock, seed):
    history = Neighbours(mail, clock, seed)
    assert history.run() == (set(), [])
    assert history.seen and history.secrets and len(history.called) > 15


def test_that_check_fails_without_the_filter(mail, clock, monkeypatch):
    monkeypatch.setattr(visibility, "sees", lambda *_: True)
    leaked, _ = Neighbours(mail, clock, 0).run()
    assert leaked
