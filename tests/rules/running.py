"""A `run` with no processes: the test says how each turn goes."""

import contextlib

from agent_mail.base import names
from agent_mail.base.connection import Connection
from agent_mail.run import jobs, members, records, turns, wait
from agent_mail.run.program import Program


class Run:
    def __init__(self, mail, *agents, harness="claude", own_cap=None, allowed=None, outside_pool=(), **limits):
        self.mail, self.box = mail, Connection(mail.link.path)
        self.box.link.allowed = allowed
        self.size = 30_000 if harness else Program.delivery_bytes
        self.terms = {"id": f"run:{names.new_id()[:8]}", "process": "elsewhere/1/1", "max_turns": 60, "max_parallel": 8}
        self.terms |= {"is_daily": False, "purse": "web", **limits}
        role = {"harness": harness, "reports_cost": True, "own_cap": own_cap, "log": "turns.log"}
        team = [{"agent": agent, "takes_pool": agent not in outside_pool, **role} for agent in agents]
        self.call(members.run_start, team=team)
        self.news, self.handouts = {"since": None}, {}

    def call(self, function, **arguments):
        return self.box.call(function, terms=self.terms, **arguments)

    def look(self):
        """Returns the agents that are in a turn."""
        self.news = self.call(wait.run_wait, timeout=0, since=self.news["since"])
        for order in self.news["turns"]:
            if order["id"] not in self.handouts:
                handout = self.call(turns.run_take, turn_id=order["id"], size=self.size, place="here")
                self.handouts[order["id"]] = handout
        self.open = {order["agent"]: order for order in self.news["turns"] if self.handouts[order["id"]]}
        return list(self.open)

    def state(self, agent):
        self.look()
        return self.news["members"][agent]["state"]

    def handout(self, agent):
        self.look()
        return self.handouts[self.open[agent]["id"]]

    def items(self, agent):
        return self.handout(agent)["delivery"]["mail"]

    def pulse(self, agent, steps=(), **progress):
        return self.call(turns.run_pulse, turn_id=self.open[agent]["id"], progress=progress, steps=steps)

    def finish(self, agent, outcome="ok", failure=None, resets_at=None, **progress):
        progress["good_results"] = int(outcome == "ok")
        ending = {"outcome": outcome, "failure": failure, "resets_at": resets_at}
        self.call(turns.run_finish, turn_id=self.open[agent]["id"], progress=progress, ending=ending)

    def play(self, agent, *ending, **progress):
        """One whole turn. Returns its mail."""
        items = self.items(agent)
        self.finish(agent, *ending, **progress)
        return items

    @contextlib.contextmanager
    def turn(self, agent):
        """Inside it the test's calls come from the agent's turn. Gives its mail."""
        items = self.items(agent)
        self.mail.link.caller["conversations"] = [records.conversation_key(self.terms["id"], agent)]
        yield items
        self.mail.link.caller["conversations"] = []
        self.finish(agent)

    def judge(self, agent, **verdict):
        self.look()
        self.call(jobs.run_verdict, claim_id=self.news["claims"][agent]["id"], verdict=verdict)

    def kill(self):
        wait._waits.pop(self.box.link).bell.close(released=False)
        self.box.close()

    def end(self):
        self.call(members.run_end)
        self.box.close()
