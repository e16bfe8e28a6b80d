"""One frame, as lines of styled spans: who is stuck, on whom, and for how long."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from agent_mail.base import times
from agent_mail.base.records import AgentRow, Message, QuestionRow, Snapshot, Task
from agent_mail.person import sheet
from agent_mail.person.records import Inbox, NeedRow
from agent_mail.team.states import STATES, WATCH_LOOKS, Look
from agent_mail.work.obligations import ASKER_LOOKS, TASK_LOOKS, facts_in_words, usage_in_words

_STYLES = {
    "bold": "1",
    "dim": "2",
    "reverse": "7",
    "red": "1;31",
    "green": "32",
    "yellow": "33",
    "cyan": "36",
    "alarm": "1;97;41",
    "warning": "30;43",
    "calm": "30;42",
}
_WITHOUT_COLOUR = {"red": "bold", "alarm": "reverse", "warning": "reverse", "calm": "reverse"}
_GLYPHS = {
    "cut": ("…", "~"),
    "rule": ("─", "-"),
    "arrow": ("→", ">"),
    "dot": ("·", "|"),
    "branch": ("└", "`"),
    "cursor": ("▸", ">"),
}
# Text, its width in cells (0: whatever is left; negative: aligned right), and a style.
Span = tuple[object, int, str]
NEEDS, QUESTIONS, TASKS, AGENTS, MAIL = range(5)
_SECTION_HEAD = (1, 2, 1, 2, 1)  # The lines above the rows of each.
_TURNS = (NEEDS, QUESTIONS, AGENTS, NEEDS, TASKS, MAIL, NEEDS, QUESTIONS, AGENTS, TASKS, QUESTIONS, AGENTS)


class Painter:
    def __init__(self, columns: int, ascii_only: bool, styled: bool, colour: bool) -> None:
        self.columns = columns
        self._ascii_only = ascii_only
        self._styled = styled
        self._colour = colour

    def glyph(self, name: str) -> str:
        fancy, plain = _GLYPHS[name]
        return plain if self._ascii_only else fancy

    def safe(self, value: object) -> str:
        return sheet.safe(value, self._ascii_only)

    def _style(self, piece: str, style: str) -> str:
        if not self._colour:
            style = _WITHOUT_COLOUR.get(style, style if style in ("bold", "dim", "reverse") else "")
        return f"\x1b[{_STYLES[style]}m{piece}\x1b[0m" if style and self._styled else piece

    def line(self, *cells: Span, style: str = "") -> str:
        """Spans a space apart, never wider than the screen. `style` overrides theirs."""
        pieces, left = [], self.columns
        for value, wanted, own in cells:
            room = min(abs(wanted) or left, left)
            if room <= 0:
                break
            shown = self.safe(value)
            shown = sheet.fit(shown.rjust(room) if wanted < 0 else shown, room, self.glyph("cut"))
            pieces.append(shown if style else self._style(shown, own))
            left -= room + 1
        return self._style(" ".join(pieces), style) if self._styled else " ".join(pieces).rstrip()

    def whole(self, value: object, style: str = "") -> str:
        return self.line((value, 0, style))

    def heading(self, title: str) -> str:
        label = self.safe(f"{self.glyph('rule')} {title} ")
        return self.whole(label + self.glyph("rule") * (self.columns - sheet.width(label)), "cyan")


def _colour(look: Look) -> str:
    return sheet.COLOURS[look.tone]


def _heads(*titles: str) -> list[tuple[str, str]]:
    return [(title, "") for title in titles]


def _in_columns(cells: Sequence[tuple[object, str]], widths: Sequence[int]) -> list[Span]:
    return [(value, width, style) for (value, style), width in zip(cells, widths, strict=True)]


def _choices(question: QuestionRow) -> str:
    return " ".join(f"({number}) {choice}" for number, choice in enumerate(question["choices"], 1))


def _share(wanted: list[int], rows: int) -> list[int]:
    """Deal the rows out in turns, so that each section gets some and the more pressing get more."""
    given = [0] * len(wanted)
    while rows > 0 and given != wanted:
        for section in _TURNS:
            if rows > 0 and given[section] < wanted[section]:
                given[section] += 1
                rows -= 1
    return given


class Frame:
    """`cursor` is (section, row), or None in a frame that nobody steers."""

    def __init__(self, paint: Painter, snapshot: Snapshot, inbox: Inbox | None, cursor: tuple[int, int] | None) -> None:
        self._paint = paint
        self._needs = inbox["needs"] if inbox else []
        self._needs_total = inbox["needs_total"] if inbox else 0
        self._troubles_total = inbox["troubles_total"] if inbox else 0
        self._pauses = inbox["pauses"] if inbox else []
        self._snapshot = snapshot
        self._cursor = cursor
        longest = max((len(str(row["agent"])) for row in snapshot["agents"]), default=0)
        self._name = max(min(longest, paint.columns // 5), 8)
        self._wide = paint.columns >= 120

    def _age(self, instant: int | None) -> str:
        return "" if instant is None else times.span(self._snapshot["now"] - instant)

    def _banner_without_questions(self) -> str:
        killed = [str(row["agent"]) for row in self._snapshot["agents"] if row["watch_state"] == "stale"]
        news = []
        if self._needs_total:
            news.append(f"{self._needs_total} for you.")
        if self._troubles_total:
            news.append(f"{self._troubles_total} in trouble.")
        if self._pauses:
            news.append("A pause holds.")
        if killed:
            news.append(f"Watch killed: {', '.join(killed)}")
        return self._paint.whole(" ".join([" No open questions.", *news]), "warning" if news else "calm")

    def _banner(self) -> str:
        if not self._snapshot["questions"]:
            return self._banner_without_questions()
        worst = self._snapshot["questions"][0]
        how = ASKER_LOOKS[worst["blocks"]].label.upper()
        line = f" {worst['sender']} {how} {self._age(worst['asked'])} on {worst['recipient']}"
        if worst["is_task"]:
            line = f" {worst['why']}"
        if worst["recipient_state"] == "stale":
            line += " (watch killed)"
        if "deadlock" in worst:
            line += " (deadlock)"
        if for_people := sum(question["at_person"] for question in self._snapshot["questions"]):
            line += f" {self._paint.glyph('dot')} {for_people} for a person"
        return self._paint.whole(line, "alarm" if worst["blocks"] == "halted" else "warning")

    def _subject(self, row: QuestionRow) -> str:
        marks = {
            "replied": row["replied"],
            "deadlock": "deadlock" in row,
            "asked back": "turn" in row,
            "task": row["is_task"],
        }
        subject = "".join(f"[{mark}] " for mark, applies in marks.items() if applies) + str(row["subject"])
        if "choices" in row:
            subject += f" {_choices(row)}"
        return subject + (f" (else: {row['default_action']})" if self._wide and row["default_action"] else "")

    def _need(self, row: NeedRow) -> list[Span]:
        longest = max(len(need["label"]) for need in self._needs)
        return [
            (self._age(row["since"]), -8, "dim"),
            (row["agent"], self._name, "bold"),
            (row["label"], min(longest, self._paint.columns // 4), sheet.COLOURS[row["tone"]]),
            (row["subject"], 0, ""),
        ]

    def _question_columns(self, cells: Sequence[tuple[object, str]]) -> list[Span]:
        laid_out = _in_columns(cells, (1, 8, self._name, 8, -6, self._name, self._name, 0))
        if not self._wide:
            return laid_out[:6] + laid_out[7:]
        return [*laid_out[:5], ("", 1, ""), *laid_out[5:]]  # The gap keeps the age apart from the next name.

    def _question(self, row: QuestionRow | None) -> list[Span]:
        if row is None:
            return self._question_columns(_heads("", "ID", "STUCK", "BLOCKS", "FOR", "ON", "NOW WITH", "QUESTION"))
        holder = row["holders"][-1] if len(row["holders"]) > 1 else ""
        mark, alarm = ("!", "red") if row["at_person"] else ("", "")
        cells = [
            (mark, "red"),
            (str(row["id"])[:8], "dim"),
            (row["sender"], "bold"),
            (row["blocks"], _colour(ASKER_LOOKS[row["blocks"]])),
            (self._age(row["asked"]), "bold"),
            (row["recipient"], "red" if row["recipient_state"] == "stale" else ""),
            (holder, alarm),
            (self._subject(row), ""),
        ]
        return self._question_columns(cells)

    def _task(self, row: Task) -> list[Span]:
        trouble = f"[{row['trouble']}] " if "trouble" in row else ""
        used = f" ({', '.join(usage_in_words(row))})" if "turns" in row else ""
        return [
            ("", 1, ""),
            (str(row["id"])[:8], 8, "dim"),
            (row["assignee"], self._name, ""),
            (row["state"], 8, _colour(TASK_LOOKS[row["state"]])),
            (trouble + str(row["subject"]) + used, 0, "red" if trouble else ""),
        ]

    def _remark(self, row: AgentRow) -> tuple[str, str]:
        if row["stuck"]:
            return " halted", "red"
        if "paused" in row:
            return " paused", "yellow"
        if "trouble" in row:
            return f" {row['trouble']}", "red"
        if doing := row.get("doing"):
            return f" {self._age(times.parse(doing['since']))} {doing.get('step', doing['cause'])}", "cyan"
        state = STATES[row["state"]]
        remark = f" {state.label}" if state.has_hooks else ""  # Of the others, the column of the watch says all.
        if self._wide and row["coordinator"] and not row["depth"]:
            remark += f" under {row['coordinator']}"
        return remark, _colour(state) or "dim"

    def _agent(self, row: AgentRow | None) -> list[Span]:
        widths = (1, min(self._name + 6, max(self._paint.columns - 58, 12)), 8, -6, -7, -5, -7, -7, 0)
        if row is None:
            return _in_columns(_heads("", "AGENT", "WATCH", "UNREAD", "OLDEST", "OWES", "AWAITS", "SEEN", ""), widths)
        depth = min(row["depth"], 3)
        indent = "  " * (depth - 1) + f"{self._paint.glyph('branch')} " if depth else ""
        state = row["watch_state"]
        cells = [
            ("", ""),
            (indent + str(row["agent"]), "red" if row["stuck"] else ""),
            (state, _colour(WATCH_LOOKS[state])),
            (row["unread"] or "", ""),
            (self._age(row["oldest"]), ""),
            (row["owes"] or "", "yellow"),
            (row["awaits"] or "", ""),
            ("" if state == "armed" else self._age(times.parse(row["last_seen"])), "dim"),
            self._remark(row),
        ]
        return _in_columns(cells, widths)

    def _mail(self, row: Message) -> list[Span]:
        return [
            (self._age(times.parse(row["created"])), -8, "dim"),
            (row["sender"], self._name, ""),
            (self._paint.glyph("arrow"), 1, "dim"),
            (row["recipient"], self._name, ""),
            (row["subject"], 0, ""),
        ]

    def _section(
        self, section: int, title: str, items: Sequence[Any], room: int, cells: Callable[[Any], list[Span]]
    ) -> list[str]:
        paint = self._paint
        chosen = self._cursor[1] if self._cursor and self._cursor[0] == section else -1
        first = min(max(chosen, 0) // room * room, len(items) - room)
        shown = items[first : first + room]
        if len(shown) < len(items) and section != MAIL:
            title += f" {paint.glyph('dot')} showing {first + 1}-{first + len(shown)}"
        lines = [paint.heading(title)]
        if _SECTION_HEAD[section] == 2:
            lines.append(paint.line(("", 1, ""), *cells(None), style="dim"))
        for place, item in enumerate(shown, first):
            pointer, style = (paint.glyph("cursor"), "reverse") if place == chosen else ("", "")
            lines.append(paint.line((pointer, 1, ""), *cells(item), style=style))
        return lines

    def lines(self, rows: int) -> list[str]:
        snapshot = self._snapshot
        states: Counter[str] = Counter(row["watch_state"] for row in snapshot["agents"])
        tally = ", ".join(f"{states[state]} {state}" for state in WATCH_LOOKS if states[state])
        with_tasks = ", and tasks for a person" if any(row["is_task"] for row in snapshot["questions"]) else ""
        sections: list[tuple[str, Sequence[Any], Callable[[Any], list[Span]]]] = [
            (f"Needs you: {self._needs_total}", self._needs, self._need),
            (f"Open questions{with_tasks}: {snapshot['questions_total']}", snapshot["questions"], self._question),
            (f"Tasks: {snapshot['tasks_total']}", snapshot["tasks"], self._task),
            (f"Agents: {tally}", snapshot["agents"], self._agent),
            ("Recent mail", snapshot["mail"], self._mail),
        ]
        sizes = [len(items) for _, items, _ in sections]
        lines = [self._banner(), *(self._paint.whole(f" {warning}", "red") for warning in snapshot["warnings"][:3])]
        if self._pauses:
            paused = "everyone" if "*" in self._pauses else ", ".join(self._pauses)
            lines.append(self._paint.whole(f" Paused: {paused}", "yellow"))
        heads = sum(head for head, size in zip(_SECTION_HEAD, sizes, strict=True) if size)
        rooms = _share(sizes, rows - len(lines) - heads)
        for section, (title, items, cells) in enumerate(sections):
            if rooms[section]:
                lines += self._section(section, title, items, rooms[section], cells)
        return lines[:rows]


def _facts(question: QuestionRow | None, task: Task | None) -> list[str]:
    """What stands above a thread."""
    if task:
        due = f", due {task['due'][:16].replace('T', ' ')}" if "due" in task else ""
        trouble = f" It {task['trouble']}." if "trouble" in task else ""
        return [f"Task of {task['assignee']}: {task['state']}{due}.{trouble}", *facts_in_words(task)]
    if not question:
        return []
    facts = [f"Open ({question['blocks']}), with {', '.join(question['holders'])}"]
    if "choices" in question:
        facts.append(f"Choices: {_choices(question)}")
    if question["default_action"]:
        facts.append(f"Without an answer: {question['default_action']}")
    return facts


def step_lines(paint: Painter, agent: AgentRow, now: int) -> list[str]:
    doing = agent.get("doing")
    if doing is None:
        return [paint.heading(f"{agent['agent']} is in no turn of `run`")]
    age = times.span(now - (times.parse(doing["since"]) or now))
    head = [paint.heading(f"{agent['agent']}, in a turn for {age}"), paint.whole(doing["cause"], "yellow")]
    return head + [paint.whole(f"  {step}", "") for step in doing.get("steps", [])]


def thread_lines(
    paint: Painter, mail: list[Message], question: QuestionRow | None, task: Task | None, now: int
) -> tuple[list[str], list[range]]:
    """With the lines that each message takes."""

    def wrapped(value: object, style: str = "", indent: str = "") -> list[str]:
        parts = sheet.wrap(paint.safe(value), max(paint.columns - len(indent), 2))
        return [paint.whole(indent + part, style) for part in parts]

    lines = [line for fact in _facts(question, task) for line in wrapped(fact, "yellow")]
    places = []
    for message in mail:
        start = len(lines)
        age = times.span(now - (times.parse(message["created"]) or now))
        lines.append(paint.heading(f"{message['sender']} {paint.glyph('arrow')} {message['recipient']}, {age} ago"))
        if "via" in message:
            lines += wrapped(f"Sent by {message['via']} under this name", "yellow")
        mark = "[retracted] " if "retracted" in message else ""
        lines += wrapped(f"{mark}{message['subject']}", "bold")
        for line in str(message["body"]).split("\n") if message["body"] else ():
            lines += wrapped(line.expandtabs(4), indent="  ")
        if message["refs"]:
            lines += wrapped(f"refs: {message['refs']}", "dim", "  ")
        places.append(range(start, len(lines)))
    return lines, places
