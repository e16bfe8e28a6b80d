"""Teams under `run`, through failures, limits, kills and pauses. Everything is judged by what the turns did."""

import random

import pytest
from rules.running import Run
from support import rule, seeds

from agent_mail.base import times

TEAM = ["web:lead", "web:api", "web:db"]
MAX_PARALLEL, BUDGET, REQUEST = 2, 16, 0.5
# docs/tasks.md: 75 minutes, and an hour for each agent that the task climbs through.
BOUND = (75 + 2 * 60) * times.MINUTE


class World:
    """A harness that pays for one request at a time, and keeps to the cap that it is given."""

    def __init__(self, mail, clock, seed, max_turns):
        self.max_turns = max_turns
        self.mail, self.clock, self.random = mail, clock, random.Random(seed)
        self.began = {agent: [] for agent in TEAM}
        self.turns, self.paused, self.answered = {}, set(), set()
        self.spent, self.allowed, self.limited_until, self.holds = 0, BUDGET, 0, set()
        self.start()

    def start(self):
        team = self.random.sample(TEAM, self.random.choice([2, 3, 3, 3, 3]))
        self.run = Run(self.mail, *team, max_turns=self.max_turns, max_parallel=MAX_PARALLEL, budget=BUDGET)
        self.turns, self.limited_until = {}, 0

    def look(self):
        now = self.clock.now
        running = self.run.look()
        self.holds |= {member["state"] for member in self.run.news["members"].values()}
        assert len(running) <= MAX_PARALLEL, "too many at once"
        for agent in running:
            if agent not in self.turns:
                self.begins(agent, now)
            if self.run.open[agent]["stop"]:
                self.ends(agent, "stopped")
        assert not self.paused & self.turns.keys(), "a turn in a pause"

    def begins(self, agent, now):
        self.turns[agent] = {"cost": 0, "cap": self.run.handouts[self.run.open[agent]["id"]]["cap"]}
        self.began[agent].append(now)
        assert len([at for at in self.began[agent] if now - at < times.HOUR - 1000]) <= self.max_turns, "too many turns"
        promised = sum(max((turn["cap"] or 0) - turn["cost"], 0) for turn in self.turns.values())
        assert self.spent < self.allowed, "over the budget"
        assert self.turns[agent]["cap"] > 0 and self.spent + promised <= self.allowed + 2 * REQUEST, "promised twice"
        assert now >= self.limited_until, "before the reset"

    def ends(self, agent, *ending):
        self.run.finish(agent, *ending, cost=self.turns.pop(agent)["cost"])

    def works(self, agent):
        turn = self.turns[agent]
        for _ in range(self.random.randrange(1, 16)):
            turn["cost"] += REQUEST
            self.spent += REQUEST
            assert self.spent <= self.allowed + MAX_PARALLEL * REQUEST, "over the budget"
            if turn["cap"] is not None and turn["cost"] >= turn["cap"]:
                return self.ends(agent, "capped", "cap")
        return self.run.pulse(agent, cost=turn["cost"])

    def meets_limit(self, agent):
        self.limited_until = self.clock.now + self.random.randrange(1, 5) * times.MINUTE
        self.ends(agent, "failed", "limit", self.limited_until)

    def restart(self):
        self.random.choice([self.run.kill, self.run.end])()
        self.start()

    def pause(self):
        if self.paused:
            self.mail.pause(off=True)
            self.paused = set()
        else:
            self.paused = {self.random.choice(TEAM)}
            self.mail.pause(*self.paused, now=True)

    def grant(self):
        for question in self.mail.open()["open"]:
            is_ours = question["sender"] in self.run.news.get("members", ()) and question["id"] not in self.answered
            if "budget" in question["subject"] and is_ours:
                self.answered.add(question["id"])
                self.mail.reply(question["recipient"], question["id"], choice=1)
                self.allowed += BUDGET

    def step(self):
        chance, agent = self.random.random(), self.random.choice(TEAM)
        if chance < 0.04:
            self.restart()
        elif chance < (0.15 if self.paused else 0.07):
            self.pause()
        elif chance < 0.2:
            self.grant()
        elif chance < 0.25:
            self.clock.passes(self.random.choice([5, 300, 1800]))
        elif chance < 0.5 or not self.turns:
            self.mail.send(sender="ci:bot", to=self.random.choice([agent, TEAM]), subject="hi")
            self.clock.passes(20 if self.turns else 200)
        else:
            acts = [self.works] * 4 + [self.meets_limit]
            acts += [lambda agent, how=how: self.ends(agent, how) for how in ("ok",) * 6 + ("failed", "timeout")]
            self.random.choice(acts)(self.random.choice(sorted(self.turns)))
        self.look()


@rule("run 11", "run 13", "run 14", "run 9")
@pytest.mark.parametrize("seed", seeds(4))
@pytest.mark.parametrize(("max_turns", "hold"), [(4, "at_max_turns"), (60, "queued")])
def test_no_limit_is_exceeded_by_more_than_the_running_turns(web, clock, seed, max_turns, hold):
    world = World(web, clock, seed, max_turns)
    with web.batch():
        for _ in range(250):
            world.step()
    world.run.end()
    assert world.holds >= {"limited", "over_budget", hold}, "it has tried too little"


@rule("run 10")
@pytest.mark.parametrize("seed", seeds(2))
@pytest.mark.parametrize("how", ["fails", "reports working", "times out", "kills run", "any"])
def test_work_that_keeps_failing_reaches_a_person_in_the_stated_time(web, clock, how, seed):
    chance, run = random.Random(seed), Run(web, "web:api")
    task, began = web.assign(sender="web:lead", to="web:api", subject="job")["id"], clock.now

    def passes(minutes):
        clock.passes(60 * minutes)
        run.look()
        has_reached = task in [item["id"] for item in run.news["for_people"]]
        assert has_reached or clock.now - began < BOUND, "nobody was alerted"
        return has_reached

    with web.batch():
        while not passes(chance.uniform(1, 5)):
            way = chance.choice(["fails", "reports working", "times out", "kills run"]) if how == "any" else how
            if not run.open:
                continue
            if way == "reports working":
                web.report("web:api", task, state="working")
            for _ in range(12 if way == "times out" else 0):
                run.pulse("web:api", has_answer=True)
                if passes(5):
                    break
            if way == "kills run":
                run.kill()
                run = Run(web, "web:api")
            else:
                run.finish("web:api", "timeout" if way == "times out" else "failed")
    run.end()
    assert clock.now - began > 20 * times.MINUTE
