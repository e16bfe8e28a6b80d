"""What `run` says to the person at the terminal. A reader that stalls or goes away holds up no work."""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from agent_mail.base import environment, names, output, times
from agent_mail.base.errors import MailError
from agent_mail.base.session import Step
from agent_mail.base.text import one_line, usage
from agent_mail.person.sheet import for_stream, safe, wrap
from agent_mail.run.records import Ending, ForPerson, MemberNews, Progress, RunNews
from agent_mail.team.events import how_it_ended
from agent_mail.team.states import STATES
from agent_mail.work.obligations import result_in_words

if TYPE_CHECKING:
    from agent_mail.team.events import EventRow

Tone = Literal["", "dim", "red", "green", "yellow"]
Commands = Sequence[tuple[str, str]]

_MOST_WAITING = 1000
_LAST_WORD_SECONDS = 5
_QUOTED = "    > "
_TONES: dict[str, Tone] = {"done": "green", "blocked": "yellow", "declined": "yellow"}
_TAKEN = "has left, or another conversation has taken its name. It gets no more turns here."
_STATES: dict[str, str] = {
    "left": _TAKEN,
    "taken_over": _TAKEN,
    **{name: STATES[name].reason for name in ("limited", "at_max_turns", "slowed")},
}


def _text(who: str, sentence: str, tone: Tone, quote: str = "", commands: Commands = ()) -> str:
    """One line, then a `quote` of what someone wrote, then `commands`, each with its label."""
    sheet = for_stream(1)
    sheet.message(f"{time.strftime('%H:%M:%S')} {who} ", sentence, tone)
    # Each piece is marked, so that nothing in it can pass for a command of ours.
    for written in quote.splitlines():
        for piece in wrap(safe(written.expandtabs(4)), sheet.columns - len(_QUOTED)) or [""]:
            sheet.message(_QUOTED, piece.rstrip(), "")
    for label, words in commands:
        sheet.message("    ", label + words, "")
    return sheet.text()


def command(step: Step) -> str:
    return step.line(environment.command())


def _span(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 10 else times.span(round(seconds * times.SECOND))


class Screen:
    """Any thread may say something. One thread of its own does the printing."""

    def __init__(self) -> None:
        self._waiting: queue.Queue[str | None] = queue.Queue()
        self._dropped = 0
        self._noted: set[tuple[str, str]] = set()
        self._members: dict[str, MemberNews] = {}
        self._shown: set[str] = set()
        self._printer = threading.Thread(target=self._print, daemon=True)
        self._printer.start()

    def _print(self) -> None:
        while text := self._waiting.get():
            with contextlib.suppress(MailError):
                output.write(text)

    def close(self) -> None:
        self._waiting.put(None)
        self._printer.join(_LAST_WORD_SECONDS)

    def say(self, who: str, sentence: str, tone: Tone = "", quote: str = "", commands: Commands = ()) -> None:
        if self._waiting.qsize() >= _MOST_WAITING:
            self._dropped += 1
            return
        dropped, self._dropped = self._dropped, 0
        if dropped:
            self._waiting.put(_text("run", f"has left out {dropped} lines that nobody read.", "yellow"))
        self._waiting.put(_text(who, sentence, tone, quote, commands))

    def note_once(self, agent: str, sentence: str) -> None:
        if sentence and (agent, sentence) not in self._noted:
            self._noted.add((agent, sentence))
            self.say(agent, f"has spending that no budget sees. {sentence}", "yellow")

    def turn_ended(self, agent: str, ending: Ending, progress: Progress, seconds: float, commands: Commands) -> None:
        figures = ", ".join([_span(seconds), *usage(progress.get("tokens"), progress.get("cost"))])
        note = ending.get("note", "")
        for denied in ending.get("denied", []):
            self.say(agent, f"was denied: {denied}", "yellow")
        if progress["good_results"]:
            sentence = f"ended its turn ({figures})"
            self.say(agent, f"{sentence}. {note}" if note else sentence, commands=commands)
            return
        how = how_it_ended(ending["outcome"], ending.get("status"), ending.get("failure"))
        tone: Tone = "yellow" if ending["outcome"] in ("stopped", "capped") else "red"
        self.say(agent, f"has a turn that {how} ({figures}). Its mail stays unread.", tone, note, commands)

    def _event(self, event: EventRow) -> None:
        agent, to, note = event["agent"], event["other"] or "", event["note"] or ""
        state, result = event["details"].get("state"), event["details"].get("result")
        about = f"{(event['about'] or '')[:8]} {one_line(event['subject'] or '')}"
        if event["kind"] == "refused":
            self.say(agent, f"has its claim refused: {about}", "yellow", note)
        elif state == "checking":
            self.say(agent, f"claims to be done, which is checked: {about}")
        elif state:
            facts = [("Result: ", result_in_words(result))] if result else []
            self.say(agent, f"reports {state} to {to}: {about}", _TONES.get(state, ""), note, facts)
        elif not names.is_person(to):  # A question for a person is shown whole.
            self.say(agent, f"asks {to}: {about}")

    def _to_person(self, item: ForPerson) -> None:
        person, short_id = item["person"], item["id"][:8]
        commands = [
            (f"{choice}: ", command(Step("reply", person, short_id, choice=str(number))))
            for number, choice in enumerate(item["choices"], 1)
        ]
        if item["is_runs_own"]:
            first, _, quote = item["body"].partition("\n")
            if not item["choices"]:  # These end in commands of ours. The others may end in a program's output.
                commands, quote = [("", line) for line in quote.splitlines()], ""
            self.say(person, f"is needed. {item['subject']} {first}", "red", quote, commands)
            return
        if not item["is_question"]:
            commands.append(("To read it: ", f"{command(Step('read', person, thread=short_id))} --text"))
        if item["is_done"] and item["merge"]:
            commands.append(("To merge it: ", item["merge"]))
        if item["is_done"]:
            commands.append(("To accept it: ", command(Step("resolve", person, short_id))))
        else:
            commands.append(("To answer: ", command(Step("reply", person, short_id, body="TEXT"))))
        self.say(person, f"is needed. {item['why']}: {one_line(item['subject'])}", "yellow", item["body"], commands)

    def _member(self, agent: str, member: MemberNews) -> None:
        sentence, until = _STATES.get(member["state"]), member["until"]
        if sentence and until:
            self.say(agent, f"{sentence}, and goes on in {_span(max(until - times.now(), 0) / times.SECOND)}", "yellow")
        elif sentence and member["state"] != "limited":
            self.say(agent, sentence, "yellow")

    def show(self, news: RunNews, but: str | None) -> None:
        """What is new since the last time. The task with the id `but` is left out."""
        for event in news["happened"]:
            self._event(event)
        for agent, member in news["members"].items():
            if member != self._members.get(agent):
                self._member(agent, member)
        for item in news["for_people"]:
            if item["id"] not in self._shown and item["id"] != but:
                self._to_person(item)
        self._members, self._shown = news["members"], {item["id"] for item in news["for_people"]}
