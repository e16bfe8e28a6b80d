"""Seeded random command sequences, through the real command, against small in-memory models."""

import json
import random

import pytest
from support import ago, column, rule, seeds

AGENTS = ["a:one", "a:two", "b:three"]
MAIL_ACTIONS = ["send", "send", "send", "old", "read", "read", "ack", "all", "watch", "join", "cleanup"]
QUESTION_ACTIONS = ["ask", "read", "ack", "reply", "escalate", "join", "cleanup", "time", "resolve", "resolve"]


class Model:
    def __init__(self):
        self.mail = []
        self.read, self.acked, self.set_aside, self.joined = set(), set(), set(), set()

    def join(self, agent):
        if agent not in self.joined:
            self.set_aside |= {(agent, m["id"]) for m in self.mail if m["old"] and m["to"] == "*"}
        self.joined.add(agent)

    def addressed(self, agent):
        return [m for m in self.mail if m["to"] in (agent, "*") and m["from"] != agent]

    def without(self, marks, agent):
        return [m for m in self.addressed(agent) if (agent, m["id"]) not in marks | self.set_aside]

    def ids_read(self, agent, limit, everything, sender):
        pool = self.addressed(agent) if everything else self.without(self.read, agent)
        pool = [m for m in pool if sender in (None, m["from"])]
        chosen = (pool if everything else sorted(pool, key=lambda m: m["to"] == "*"))[:limit]
        return [m["id"] for m in pool if m in chosen]


def mail_step(box, model, dice):
    agent, action = dice.choice(AGENTS), dice.choice(MAIL_ACTIONS)
    if action in ("send", "old"):
        to = dice.choice([*AGENTS, "*", "*"])
        sent = box.send(agent, to)["id"] if action == "send" else box.plant(1, agent, to, ago(days=3))[0]
        model.mail.append({"id": sent, "from": agent, "to": to, "old": action == "old"})
    elif action == "read":
        limit, mode = dice.choice([1, 2, 20]), dice.choice([[], [], ["--all"], ["--ack"], ["--no-mark-read"]])
        sender = dice.choice([None, None, None, *AGENTS])
        expected = model.ids_read(agent, limit, mode == ["--all"], sender)
        assert column(box.read(agent, "--limit", limit, "--from", sender or "", *mode), "id") == expected
        model.read |= {(agent, each) for each in expected if mode != ["--no-mark-read"]}
        model.acked |= {(agent, each) for each in expected if mode == ["--ack"]}
    elif action == "ack" and model.mail:
        message = dice.choice(model.mail)
        allowed = message in model.addressed(agent) or message["to"] == agent
        assert (box.run("ack", agent, message["id"]).returncode == 0) == allowed
        model.acked |= {(agent, message["id"])} if allowed else set()
    elif action == "all":
        expected = [m["id"] for m in model.without(model.acked, agent) if (agent, m["id"]) in model.read]
        assert box.ok("ack", agent, "--all")["message_ids"] == expected
        model.acked |= {(agent, each) for each in expected}
    elif action == "watch":
        assert box.ok("watch", agent, "--once")["count"] == len(model.without(model.read, agent))
    elif action == "join":
        box.join(agent)
        model.join(agent)
    elif action == "cleanup" and dice.random() < 0.4:
        old = [m for m in model.mail if m["old"]]
        unread = [m for m in old if m["to"] not in ("*", m["from"]) and (m["to"], m["id"]) not in model.read]
        cleaned = box.ok("cleanup", "--older-than", "2")
        assert (cleaned["deleted_count"], cleaned.get("kept_unread", 0)) == (len(old) - len(unread), len(unread))
        model.mail = [m for m in model.mail if not m["old"] or m in unread]


@rule("inbox 2")
@pytest.mark.parametrize("seed", seeds(4))
def test_random_commands_give_the_models_inboxes_and_counts(box, seed):
    dice, model = random.Random(seed), Model()
    for step in range(100):
        mail_step(box, model, dice)
        for row in box.ok("status") if step % 4 == 3 else ():
            expected = [len(model.without(marks, row["agent"])) for marks in (model.read, model.acked)]
            assert [row["unread"], row["unacked"]] == expected
    for agent in AGENTS:
        assert column(box.read(agent, "--limit", "999"), "id") == column(model.without(model.read, agent), "id")
    assert box.ok("describe")["storage"]["messages"] == len(model.mail)


@rule("questions 7")
@pytest.mark.parametrize("seed", seeds(3))
def test_only_a_permitted_resolve_shrinks_the_open_set(box, seed):
    dice, people = random.Random(seed), [*AGENTS, "human:operator"]
    expected, outcomes = {}, set()
    for _ in range(80):
        agent, other = dice.sample(people, 2)
        action = dice.choice(QUESTION_ACTIONS)
        if action == "ask" or not expected:
            receipt = box.ask(agent, other, blocks=dice.choice(["halted", "degraded", "none"]))
            expected[receipt["id"]] = {agent, receipt["obligation"]["delegate"]}
            assert other not in expected[receipt["id"]]
        elif action == "time":
            box.pass_time(dice.choice([400, 3 * 86400]))
        elif action == "resolve":
            question = dice.choice(list(expected))
            (holders,) = [row["holders"] for row in box.ok("open")["open"] if row["id"] == question]
            permitted = agent in expected[question] or (agent.startswith("human:") and agent in holders)
            assert (box.run("resolve", agent, question).returncode == 0) == permitted
            outcomes.add(permitted)
            if permitted:
                del expected[question]
        else:
            words = {"read": [agent, "--ack"], "join": [agent, "--coordinator", other], "cleanup": ["--older-than", 1]}
            done = box.run(action, *words.get(action, [agent, dice.choice(list(expected))]))
            refusals = ("not_recipient", "not_allowed", "at_last_rung", "cycle")
            assert done.returncode == 0 or json.loads(done.stderr)["code"] in refusals
        assert set(column(box.ok("open")["open"], "id")) == set(expected)
    assert outcomes == {True, False}
