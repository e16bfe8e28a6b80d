"""One agent of a `run`: starting its turns, saying how they went, and asking its person when it cannot go on."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Literal

from agent_mail import operations
from agent_mail.mailbox import Mailbox
from agent_mail.model import limits, times
from agent_mail.model.errors import MailError
from agent_mail.model.records import Delivery, Item, Notice
from agent_mail.model.runs import Seat
from agent_mail.model.steps import Step
from agent_mail.model.text import counted, one_line, usage
from agent_mail.runner.files import Files
from agent_mail.runner.limits import FailingMail, HourlyLimit
from agent_mail.runner.program import Program
from agent_mail.runner.screen import Screen, command
from agent_mail.runner.turn import Terms, Turn

Cause = Literal["mail", "turns", "budget"]


def _span(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 10 else times.span(round(seconds * times.SECOND))


def _about(delivery: Delivery) -> str:
    first, *others = delivery["mail"]
    more = f" (and {len(others)} more)" if others else ""
    if first.get("type") == "knock":
        return f"a knock{more}: {one_line(first['body'].splitlines()[0], 200)}"
    return f"mail from {first['from']}: {one_line(first['subject'], 80)}{more}"


class Member:
    def __init__(
        self, box: Mailbox, say: Screen, terms: Terms, seat: Seat, files: Files, program: Program, max_turns: int
    ) -> None:
        self._box = box
        self._say = say
        self._terms = terms
        self._person = seat["person"]
        self._program = program
        self._hourly = HourlyLimit(max_turns, [time.monotonic() - age for age in seat["turn_ages"]])
        self._asked_about_turns_at = float("-inf")
        self._asked_about_mail: str | None = None
        self._first_item: Item | None = None
        self._shown_way = program.way_to_open()
        self._has_heard_notices = False
        self.agent = terms.agent
        self.files = files
        self.failing = FailingMail()
        self.notices: list[Notice] = []  # What it must know of this `run`.
        self.held_until: float | None = None  # Work waits, and the hourly limit holds it back.
        self.turn: Turn | None = None

    @property
    def questions(self) -> dict[str, str]:
        return self.files.memory.setdefault("questions", {})

    def introduce(self) -> None:
        commands = [("Its turns' output: ", self.files.log)]
        if self._shown_way:
            commands.append(("To open its conversation: ", self._shown_way))
        self._say(self.agent, f"waits for mail in {self._terms.folder}", commands=commands)

    def ask(self, cause: Cause, subject: str, words: str, commands: Sequence[tuple[str, str]] = ()) -> None:
        """A question is what reaches a phone and the dashboards. This one blocks nothing, so reminders go on."""
        if cause not in self.questions:
            body = "\n".join([words, *(label + line for label, line in commands)])
            receipt = self._box.send(sender=self.agent, to=self._person, subject=subject, body=body, blocks="none")
            self.questions[cause] = receipt["id"]
            self.files.save()
            self._say(self._person, f"is needed. {subject} {words}", "red", commands=commands)

    def settle(self, cause: Cause, note: str) -> None:
        if cause not in self.questions:
            return
        try:
            self._box.resolve(self.agent, self.questions[cause], note=note)
        except MailError as error:
            if error.code not in ("not_found", "resolved", "not_allowed"):
                raise
        del self.questions[cause]
        self.files.save()

    def _hold(self, until: float, now: float) -> None:
        """The limit lifts for one turn at a time, so a person is asked only once in an hour."""
        self.held_until = until
        subject = f"{self.agent} has had {counted(self._hourly.most, 'turn')} in an hour, which is the limit."
        body = f"It goes on by itself in {_span(until - now)}. For more, start `run` again with a higher --max-turns."
        if now - self._asked_about_turns_at < times.HOUR / times.SECOND:
            self._say(self.agent, f"is at its limit of turns, and goes on in {_span(until - now)}", "yellow")
            return
        self.ask("turns", subject, body)
        self._asked_about_turns_at = now

    def lift_limit(self, now: float) -> None:
        if self._hourly.lifts_at(now) is None:
            self.held_until = None
            self.settle("turns", "The hourly limit has lifted.")

    def _forget(self, ids: list[str]) -> None:
        """This mail has been read or retracted. If other mail still fails, its next turn asks anew."""
        self.failing.forget(ids)
        if self._asked_about_mail not in self.failing.aside:
            self.settle("mail", "That mail no longer waits.")

    def begin(self, alone: str | None, now: float) -> None:
        """Start a turn, with one message `alone` or else with all that waits."""
        if (lifts_at := self._hourly.lifts_at(now)) is not None:
            self._hold(lifts_at, now)
            return
        aside, budget = self.failing.aside, self._program.budget
        begun = self._box.call(
            operations.RUN_BEGIN, event=self._terms.event, agent=self.agent, budget=budget, aside=aside, alone=alone
        )
        if gone := [each for each in aside if each not in begun.get("aside", aside)]:
            self._forget(gone)
        if "delivery" in begun:
            self._start(begun["delivery"], is_alone=alone is not None)
        elif alone in self.failing.aside:
            self.failing.put_off(now)  # The agent is paused.

    def _start(self, delivery: Delivery, is_alone: bool) -> None:
        if self.notices and (self._program.is_fresh() or not self._has_heard_notices):
            delivery["notices"] = self.notices
        self._first_item = delivery["mail"][0]
        launch = self._program.launch(self._box, delivery)
        turn = Turn(self._terms, self._program, self.files, is_alone)
        turn.start(launch)
        self.turn = turn
        self._say(self.agent, f"begins a turn with {_about(delivery)}", "dim")

    def _how_it_failed(self, turn: Turn) -> str:
        if turn.outcome == "timeout":
            return "was ended by --turn-timeout"
        if turn.outcome == "stopped":
            return "was stopped"
        if turn.status is not None and turn.status < 0:
            return f"was killed by signal {-turn.status}"
        return f"failed with status {turn.status}" if turn.status else "failed"

    def _show(self, turn: Turn) -> None:
        reading, commands = self._program.reading, []
        figures = [_span(turn.seconds), *usage(reading.tokens, reading.cost)]
        for denied in dict.fromkeys(reading.denied):
            self._say(self.agent, f"was denied: {one_line(denied, 300)}", "yellow")
        if (way := self._program.way_to_open()) and way != self._shown_way:
            commands.append(("To open its conversation: ", way))
            self._shown_way = way
        if turn.outcome == "ok":
            self._say(self.agent, f"ended its turn ({', '.join(figures)})", commands=commands)
            return
        sentence = f"has a turn that {self._how_it_failed(turn)} ({', '.join(figures)}). Its mail comes again."
        self._say(self.agent, sentence, "red", turn.last_words, commands)

    def _ask_about_mail(self, turn: Turn, now: float) -> None:
        """Only once it has failed for as long as a halted question waits, so that a short outage troubles nobody."""
        item, patience = self._first_item, limits.intervals(self._box.caller["intervals"])["halted"] / times.SECOND
        if not (item and turn.is_alone and any(now - self.failing.since[each] >= patience for each in turn.carried)):
            return
        if self._asked_about_mail not in self.failing.aside:
            self._asked_about_mail = turn.carried[0]
        # Never the turn's own words: they may hold a secret, and this question is pushed to a phone.
        words = (
            f"The last one {self._how_it_failed(turn)}. Other mail goes on, and this is tried again within 10 minutes."
        )
        commands = [
            ("The turns' output: ", self.files.log),
            ("To read the mail: ", f"{command(Step('read', self.agent, thread=item['id']))} --text"),
            ("To take it back: ", command(Step("retract", item["from"], item["id"]))),
        ]
        self.ask("mail", f"The turns of {self.agent} keep failing on mail {item['id']}.", words, commands)

    def after_turn(self) -> None:
        """Once the mailbox has recorded it, or it has been stopped."""
        if self.turn is None:
            return
        self.turn.join()
        turn, self.turn, now = self.turn, None, time.monotonic()
        self._hourly.count(now)
        if cost := self._program.reading.cost:
            self.files.memory["spent"] = self.files.memory.get("spent", 0) + cost
            self.files.save()
        self._show(turn)
        if turn.outcome == "ok":
            self._has_heard_notices = True
            self._forget(turn.carried)
        elif turn.outcome != "stopped":
            self.failing.failed(turn.carried, turn.is_alone, now)
            self._ask_about_mail(turn, now)
