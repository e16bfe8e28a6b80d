"""Random histories of a small team, for the property tests: every command, hook event and change of the roster."""

import contextlib
import os
import random

from library import Conversation, items

from agent_mail import MailError
from agent_mail.system import process

AGENTS = ["a:lead", "a:one", "a:two", "a:three"]
PEOPLE = ["human:owner", "human:operator"]
HOOK_EVENTS = ["start", "prompt", "tool", "batch", "spawn", "asking", "stop", "stop", "failure", "compact", "end"]
FAILURES = [{"failure": each} for each in ("interrupted", "paused", "rate_limited", "unauthorized")]
HOOK_FLAGS = [{}, {}, {}, {"background": True}, *FAILURES, {"subagent": True}]


class History:
    """A refused command is part of a history too. Subclasses watch what happens through the three `on_` methods."""

    WEIGHTS = (
        ("ask", 3), ("assign", 5), ("report", 10), ("reply", 3), ("resolve", 1), ("retract", 1), ("escalate", 1),
        ("reopen", 1), ("move", 1), ("receive", 3), ("hook", 6), ("join", 1), ("leave", 0.5), ("pause", 0.4),
        ("time", 2), ("cleanup", 0.2),
    )  # fmt: skip

    def __init__(self, mail, clock, seed, blocks=("halted", "degraded")):
        self.mail, self.clock, self.dice, self.blocks = mail, clock, random.Random(seed), blocks
        self.questions, self.tasks, self.ever_left = [], [], set()
        alive = process.name(os.getpid())
        # One has a process that lives, one is known only by its events, and the others have no hooks.
        self.hooks = [Conversation(mail, "c1", "a:one", process=alive), Conversation(mail, "c2", "a:two")]

    def run(self, steps):
        names, weights = zip(*self.WEIGHTS, strict=True)
        for name in self.dice.choices(names, weights, k=steps):
            with contextlib.suppress(MailError):
                getattr(self, name)()
        self.mail.pause(off=True)

    def on_asked(self, agent, question):
        pass

    def on_acted(self, agent, verb, about):
        pass

    def on_received(self, agent, item):
        pass

    def anyone(self):
        return self.dice.choice([*AGENTS, *AGENTS, "human:owner"])

    def some(self, ids):
        return self.dice.choice(ids[-8:]) if ids else "00000000"

    def party(self, about, key):
        """Mostly the one who may act, so that few commands are refused."""
        rows = self.mail.tasks(limit=99)["tasks"] + self.mail.open()["open"]
        named = [row.get(key) or row.get("sender") for row in rows if row["id"] == about]
        is_right = named and named[0] and not named[0].endswith("*") and self.dice.random() < 0.85
        return named[0] if is_right else self.anyone()

    def ask(self):
        agent, to = self.anyone(), self.dice.choice(AGENTS + PEOPLE)
        self.questions.append(
            self.mail.send(sender=agent, to=to, subject="q", blocks=self.dice.choice(self.blocks))["id"]
        )
        self.on_asked(agent, self.questions[-1])

    def order(self):
        kind = self.dice.choice(["", "", "", "after", "after_resolved"])
        return {kind: self.some(self.tasks)} if kind and self.tasks else {}

    def assign(self):
        to, due = self.dice.choice([*AGENTS, "a:*"]), self.dice.choice([None, None, None, "1h"])
        self.tasks.append(self.mail.assign(sender=self.anyone(), to=to, subject="t", due=due, **self.order())["id"])

    def report(self):
        task = self.some(self.tasks)
        state = self.dice.choice(["working", "working", "working", "blocked", "blocked", "done", "declined"])
        on = self.some(self.tasks + self.questions) if state == "blocked" and self.dice.random() < 0.7 else None
        agent = self.party(task, "assignee")
        if self.mail.report(agent, task, state=state, on=on)["state"] == state:
            self.on_acted(agent, state, task)

    def reply(self):
        about = self.some(self.dice.choice([self.questions, self.tasks]))
        self.mail.reply(self.party(about, "recipient"), about, interim=self.dice.random() < 0.2)

    def close(self, verb):
        about = self.some(self.dice.choice([self.questions, self.tasks]))
        agent = self.party(about, "assigner") if self.dice.random() < 0.7 else "human:owner"
        getattr(self.mail, verb)(agent, about, note=self.dice.choice([None, "note"]))
        self.on_acted(agent, verb, about)

    def resolve(self):
        self.close("resolve")

    def retract(self):
        self.close("retract")

    def escalate(self):
        about = self.some(self.questions + self.tasks)
        self.mail.escalate(self.party(about, "assigner"), about)

    def reopen(self):
        task = self.some(self.tasks)
        self.mail.assign(sender=self.party(task, "assigner"), reopen=task, **self.order())

    def move(self):
        task = self.some(self.tasks)
        self.mail.assign(sender=self.party(task, "assigner"), move=task, to=self.dice.choice([*AGENTS, "a:*"]))

    def receive(self):
        agent = self.anyone()
        for item in items(self.mail, agent):
            self.on_received(agent, item)

    def hook(self):
        hook, flag = self.dice.choice(self.hooks), self.dice.choice(HOOK_FLAGS)
        hook(self.dice.choice(HOOK_EVENTS), **flag)
        for item in hook.told.get("delivery", {"mail": []})["mail"]:
            self.on_received(hook.always["agent"], item)

    def join(self):
        self.mail.join(self.dice.choice(AGENTS), coordinator=self.dice.choice([*AGENTS, "human:owner", None]))

    def leave(self):
        agent = self.dice.choice(AGENTS)
        self.mail.leave(agent, successor=self.dice.choice([*AGENTS, None]))
        self.ever_left.add(agent)

    def pause(self):
        self.mail.pause(self.dice.choice([*AGENTS, "a:*", "*"]), off=self.dice.random() < 0.5)

    def time(self):
        self.clock.passes(self.dice.choice([30, 400, 4000]))

    def cleanup(self):
        self.mail.cleanup(older_than=1)
