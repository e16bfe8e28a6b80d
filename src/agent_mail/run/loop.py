"""The loop of `run`. The mailbox says which turns there are, and this makes the processes agree with that."""

from __future__ import annotations

import contextlib
import time

from agent_mail import harness
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.run import goal_state, members, upgrade, wait
from agent_mail.run.claim_worker import ClaimWorker
from agent_mail.run.records import GONE, Enrolment, RunNews
from agent_mail.run.team_file import Profile
from agent_mail.run.turn_worker import TurnWorker
from agent_mail.run.worker import RETRY_SECONDS, Shared, Worker
from agent_mail.system import memory, process

_LONGEST_WAIT = 300
# Longer than a killed `run` takes to end its turns.
_OLD_TURN_SECONDS = 10
_LAST_WORD_SECONDS = 5
_UNKNOWN = "the mailbox has no record of it"
# Every other error passes, or can be put right while `run` waits.
_FINAL_ERRORS = ("name_held", "not_allowed", "newer_mailbox", "usage", "invalid_value", "internal")


def _enrolment(profile: Profile) -> Enrolment:
    return {
        "agent": profile.agent,
        "harness": profile.harness,
        "reports_cost": profile.reports_cost,
        "own_cap": harness.load(profile.harness).own_cap(profile.words) if profile.harness else None,
        "log": profile.log,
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
    def __init__(self, box: Connection, shared: Shared, profiles: list[Profile]) -> None:
        self._box = box
        box.stay_small()
        memory.keep_flat()
        self._shared = shared
        self._workers: dict[str, Worker] = {}
        self._since: int | None = None
        self.is_stuck = False
        self.team = {profile.agent: profile for profile in profiles}

    def take_names(self) -> None:
        team = [_enrolment(profile) for profile in self.team.values()]
        for agent, old in self._box.call(members.run_start, terms=self._shared.terms, team=team).items():
            _await_old_turn(agent, old)
            _await_old_turn(agent, upgrade.old_process(self.team[agent]))

    def _stop_turns(self) -> None:
        for worker in self._workers.values():
            worker.stop_for_good()
        for worker in self._workers.values():
            worker.join()

    def _keep_going(self, agent: str, wanted: Worker) -> None:
        """It is started unless one for the same turn or claim is at work."""
        last = self._workers.get(agent)
        if last and last.key == wanted.key and last.is_alive():
            return
        if last:
            last.stop(_UNKNOWN)
        self._workers[agent], wanted.previous = wanted, last
        wanted.start()

    def _obey(self, news: RunNews) -> None:
        for order in news["turns"]:
            agent = order["agent"]
            self._keep_going(agent, TurnWorker(self._shared, self.team[agent], order))
            if order["stop"]:
                self._workers[agent].stop(order["stop"])
        for agent, claim in news["claims"].items():
            self._keep_going(agent, ClaimWorker(self._shared, self.team[agent], claim))
        ordered = {order["agent"] for order in news["turns"]} | news["claims"].keys()
        for agent in self._workers.keys() - ordered:
            self._workers[agent].stop(_UNKNOWN)
        staying = {agent for agent, member in news["members"].items() if member["state"] not in GONE} | ordered
        self.team = {agent: profile for agent, profile in self.team.items() if agent in staying}

    def _step(self) -> RunNews | None:
        """Returns the news with which the work is over."""
        terms = self._shared.terms
        self._box.require_file()
        news = self._box.call(wait.run_wait, terms=terms, timeout=_LONGEST_WAIT, since=self._since)
        if not news["members"]:  # Another file has taken the mailbox's place.
            self._stop_turns()
            self.take_names()
            return None
        self._since = news["since"]
        self._obey(news)
        self._shared.screen.show(news, but=terms["goal"] if news["goal"] else None)
        if news["turns"] or news["claims"]:
            return None
        if news["goal"] or not self.team:
            return news
        waiting = self._box.call(goal_state.run_stuck, terms=terms) if self._shared.options.exit_if_stuck else None
        if waiting is not None:
            self._shared.screen.show({**news, "happened": [], "for_people": waiting}, but=None)
            self.is_stuck = True
            return news
        return None

    def work(self) -> RunNews:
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
                    self._shared.screen.say("run", f"keeps trying. {error.message}", "yellow")
                trouble = error.code
                time.sleep(RETRY_SECONDS)

    def give_names_up(self) -> None:
        self._stop_turns()
        self._box.link.patience = _LAST_WORD_SECONDS
        self._box.hurry(time.monotonic() + _LAST_WORD_SECONDS)
        with contextlib.suppress(MailError):  # The end of this process says the same.
            self._box.require_file()
            self._box.call(members.run_end, terms=self._shared.terms)
