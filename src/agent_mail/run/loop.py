"""The loop of `run`. The mailbox says which turns there are, and this makes the processes agree with that."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from typing import Any

from agent_mail import harness
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.run import lookout, members, stuck
from agent_mail.run.errand import RETRY_SECONDS, Errand, Stage
from agent_mail.run.lander import Lander
from agent_mail.run.player import Player
from agent_mail.run.program import Role
from agent_mail.run.records import Claim, Enrolment, News, Order
from agent_mail.run.team_file import Profile
from agent_mail.system import process

_LONGEST_WAIT = 300
# Longer than a killed `run` takes to end its turns.
_OLD_TURN_SECONDS = 10
_LAST_WORD_SECONDS = 5
# Every other error passes, or can be put right while `run` waits.
_FINAL_ERRORS = ("name_held", "not_allowed", "newer_mailbox", "usage", "invalid_value", "internal")


def _enrolment(role: Role, profile: Profile) -> Enrolment:
    adapter = harness.load(role.harness) if role.harness else None
    return {
        "agent": role.agent,
        "harness": role.harness,
        "reports_cost": adapter is not None and adapter.reports_cost,
        "own_cap": adapter.own_cap(role.words) if adapter else None,
        "log": role.files.log,
        "note": profile.note,
        "coordinator": profile.coordinator,
        "takes_pool": profile.takes_pool,
    }


def _await_old_turn(agent: str, old: str | None) -> None:
    """An agent has one turn at a time, also when `run` is killed and started again at once."""
    deadline = time.monotonic() + _OLD_TURN_SECONDS
    while old and process.lives(old):
        if time.monotonic() > deadline:
            message = f"A turn of {agent} from an earlier `run` is still at work, as process {process.id_of(old)}."
            raise MailError("name_held", f"{message} End it first.")
        time.sleep(0.05)


class Loop:
    def __init__(self, box: Connection, stage: Stage, roles: list[Role], profiles: list[Profile]) -> None:
        self._box = box
        self._stage = stage
        self._errands: dict[str, Errand] = {}
        self._since: int | None = None
        self._profiles = {profile.agent: profile for profile in profiles}
        self.is_stuck = False
        self.roles = {role.agent: role for role in roles}

    def take_names(self) -> None:
        team = [_enrolment(role, self._profiles[role.agent]) for role in self.roles.values()]
        for agent, old in self._box.call(members.run_start, terms=self._stage.terms, team=team).items():
            _await_old_turn(agent, old)
            _await_old_turn(agent, self.roles[agent].files.old_process())

    def _stop_turns(self) -> None:
        for errand in self._errands.values():
            errand.stop_for_good()
        for errand in self._errands.values():
            errand.join()

    def _keep_going(
        self, agent: str, key: str, make: Callable[[Stage, Role, Any, Errand | None], Errand], order: Order | Claim
    ) -> None:
        last = self._errands.get(agent)
        if last is None or last.key != key or not last.is_alive():
            self._errands[agent] = make(self._stage, self.roles[agent], order, last)
            self._errands[agent].start()
            if last:
                last.stop("the mailbox has no record of it")

    def _obey(self, news: News) -> None:
        for order in news["turns"]:
            self._keep_going(order["agent"], order["id"], Player, order)
            if order["stop"]:
                self._errands[order["agent"]].stop(order["stop"])
        for agent, claim in news["claims"].items():
            self._keep_going(agent, claim["attempt"], Lander, claim)
        ordered = {order["agent"] for order in news["turns"]} | news["claims"].keys()
        for agent in self._errands.keys() - ordered:
            self._errands[agent].stop("the mailbox has no record of it")
        staying = {agent for agent, member in news["members"].items() if member["state"] not in lookout.GONE}
        self.roles = {agent: role for agent, role in self.roles.items() if agent in staying | ordered}

    def _step(self) -> News | None:
        """Returns the news with which the work is over."""
        terms = self._stage.terms
        self._box.require_file()
        news = self._box.call(lookout.run_wait, terms=terms, timeout=_LONGEST_WAIT, since=self._since)
        if not news["members"]:  # Another file has taken the mailbox's place.
            self._stop_turns()
            self.take_names()
            return None
        self._since = news["since"]
        self._obey(news)
        self._stage.screen.show(news, but=terms["goal"] if news["goal"] else None)
        if news["turns"] or news["claims"]:
            return None
        if news["goal"] or not self.roles:
            return news
        if self._stage.exits_if_stuck and (waiting := self._box.call(stuck.run_stuck, terms=terms)) is not None:
            self._stage.screen.show({**news, "happened": [], "for_people": waiting}, but=None)
            self.is_stuck = True
            return news
        return None

    def work(self) -> News:
        """Until the task has ended and so have the turns, or is stuck, or no agent is left."""
        trouble = None
        while True:
            try:
                if last_news := self._step():
                    self._stop_turns()
                    return last_news
                trouble = None
            except MailError as error:
                if error.code in _FINAL_ERRORS:
                    raise
                if error.code != trouble:
                    self._stage.screen.say("run", f"keeps trying. {error.message}", "yellow")
                trouble = error.code
                time.sleep(RETRY_SECONDS)

    def give_names_up(self) -> None:
        self._stop_turns()
        self._box.link.patience = _LAST_WORD_SECONDS
        self._box.hurry(time.monotonic() + _LAST_WORD_SECONDS)
        with contextlib.suppress(MailError):  # The end of this process says the same.
            self._box.require_file()
            self._box.call(members.run_end, terms=self._stage.terms)
