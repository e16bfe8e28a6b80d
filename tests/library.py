"""Short forms of the library's calls, for the tests of the rules."""

import contextlib
import os
import sqlite3

import pytest
from support import column

from agent_mail import MailError
from agent_mail.harness.hook.answer import hook_carry, hook_event
from agent_mail.harness.hook.waiter import hook_watch
from agent_mail.inbox.brief import whoami
from agent_mail.system import process

HALTED = 300
DEGRADED = 900
HOUR = 3600


def send(mail, sender="a:lead", to="a:dev", subject="hi", **more):
    return mail.send(sender=sender, to=to, subject=subject, **more)


def ask(mail, sender="a:dev", to="a:lead", subject="gate?", blocks="halted", **more):
    return send(mail, sender, to, subject, blocks=blocks, **more)["id"]


def assign(mail, to="a:dev", subject="job", sender="a:lead", **more):
    return mail.assign(sender=sender, to=to, subject=subject, **more)["id"]


def receive(mail, agent="a:dev", **more):
    with mail.receive(agent, **more) as delivery:
        return delivery


def items(mail, agent="a:dev"):
    return receive(mail, agent)["mail"]


def read(mail, agent="a:dev", **more):
    with mail.read(agent, **more) as messages:
        return messages


def knocks(mail, agent):
    return [row for row in read(mail, agent, limit=999) if row["type"] not in ("direct", "broadcast")]


def wakes(mail, agent="a:dev"):
    return not mail.watch(agent, 0)["timeout"]


def codes(receipt):
    return [notice["code"] for notice in receipt.get("notices", [])]


def sql(mail, statement, *parameters):
    with contextlib.closing(sqlite3.connect(mail.link.path, isolation_level=None)) as db:
        return db.execute(statement, parameters).fetchall()


def dump(mail):
    with contextlib.closing(sqlite3.connect(mail.link.path)) as db:
        return list(db.iterdump())


@contextlib.contextmanager
def refused(mail, code, saying=""):
    """The call fails with this code, and changes nothing."""
    mail.status()
    before = dump(mail)
    with pytest.raises(MailError) as caught:
        yield caught
    assert (caught.value.code, saying in caught.value.message) == (code, True), caught.value.message
    assert dump(mail) == before


class Conversation:
    """A harness's conversation, as the events that its hooks send."""

    def __init__(self, mail, key="c1", agent="a:dev", **always):
        self.mail, self.always = mail, {"key": key, "agent": agent, "budget": 7800, **always}

    def __call__(self, kind, **more):
        """The subjects that the answer carries."""
        event = {**self.always, "kind": kind, **more}
        return self._hand_over(event, self.mail.call(hook_event, event=event))

    def wait(self, **more):
        """Its waiting hook, until that wakes it."""
        event = {**self.always, "kind": "stop", **more}
        return self._hand_over(event, self.mail.call(hook_watch, event=event, timeout=4))

    def _hand_over(self, event, told):
        self.told = told
        if "holder" in told:
            self.mail.call(hook_carry, agent=told["agent"], holder=told["holder"], event=event, via=told["via"])
        return column(told.get("delivery", {"mail": []})["mail"])

    def run(self, method, *words, **more):
        """A command in this conversation's shell."""
        self.mail.caller["conversations"] = [self.always["key"]]
        try:
            return method(*words, **more)
        finally:
            self.mail.caller["conversations"] = []

    @property
    def name(self):
        return self.run(self.mail.call, whoami)


def running(mail, agent):
    """A conversation whose process lives, in its first turn."""
    made = Conversation(mail, f"of-{agent}", agent, process=process.name(os.getpid()))
    made("start"), made("prompt")
    return made


def with_the_person(mail):
    """The ids of what a dashboard shows as needing a person."""
    return [row["id"] for row in mail.snapshot()["questions"] if row["at_person"]]


def task_row(mail, task):
    return next(row for row in mail.tasks(all=True, limit=999)["tasks"] if row["id"] == task)
