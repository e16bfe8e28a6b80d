"""`tasks`: how a task is listed, and what its assignee must know.

`*` and `?` stay inside one folder, `**` spans folders, and a pattern also covers all that lies below it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from agent_mail.base import arguments, limits, names, times
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.text import cut, one_line, size
from agent_mail.mail import messages, notices, visibility
from agent_mail.work import questions, store
from agent_mail.work.obligations import TASK_LOOKS, Task
from agent_mail.work.open_work import OpenWork

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from agent_mail.base import records
    from agent_mail.base.connection import Connection
    from agent_mail.base.records import Json, Tasks, TaskState
    from agent_mail.base.session import Session
    from agent_mail.work.ladder import Climb


_PRESSING_FIRST = list(TASK_LOOKS)
_NAMED = 5
_SHORT_FACTS = 200  # In bytes.


def _steps(ours: str, theirs: str) -> list[tuple[int, int]]:
    """How far each of two names can move on from these characters. An empty one is a name's end."""
    if "*" in (ours, theirs):
        return [step for step, character in (((1, 0), ours), ((0, 1), theirs)) if character]
    if ours and theirs and (ours == theirs or "?" in (ours, theirs)):
        return [(1, 1)]
    return []


def _names_meet(one: str, other: str) -> bool:
    reachable, seen = [(0, 0)], set()
    while reachable:
        i, j = place = reachable.pop()
        if place == (len(one), len(other)):
            return True
        if place not in seen:
            seen.add(place)
            reachable += [(i + ours, j + theirs) for ours, theirs in _steps(one[i : i + 1], other[j : j + 1])]
    return False


class _Pattern:
    def __init__(self, text: str) -> None:
        # A character class counts as any character: for advice, a false overlap is better than a missed one.
        self.parts = [re.sub(r"\[[^]]+\]", "?", part) for part in text.split("/") if part not in ("", ".")]
        # `*.py` names files, so nothing lies below it.
        self.is_folder = not self.parts or not re.search(r"\.\w+$", self.parts[-1][1:])
        # What comes before its first wildcard and after its last. Most pairs differ there, and need no more work.
        self.start = re.split(r"[*?]", "/".join(self.parts))[0]
        self.end = "" if self.is_folder else re.split(r"[*?]", self.parts[-1])[-1]

    def may_meet(self, other: _Pattern) -> bool:
        starts_alike = self.start.startswith(other.start) or other.start.startswith(self.start)
        return starts_alike and (self.end.endswith(other.end) or other.end.endswith(self.end))


_parsed = lru_cache(maxsize=1 << 14)(_Pattern)


def _meet(ours: _Pattern, theirs: _Pattern) -> bool:
    @cache
    def meet_from(i: int, j: int) -> bool:
        is_our_end, is_their_end = i == len(ours.parts), j == len(theirs.parts)
        if is_our_end and is_their_end:
            return True
        if is_our_end or is_their_end:
            return ours.is_folder if is_our_end else theirs.is_folder
        one, other = ours.parts[i], theirs.parts[j]
        is_their_file = j == len(theirs.parts) - 1 and other != "**" and not theirs.is_folder
        if one == "**" and is_their_file:
            return i == len(ours.parts) - 1 or meet_from(i + 1, j)
        if "**" in (one, other):
            return meet_from(i + 1, j) or meet_from(i, j + 1)
        return _names_meet(one, other) and meet_from(i + 1, j + 1)

    return meet_from(0, 0)


def overlap(one: str, other: str) -> bool:
    return first_overlap([one], [other]) is not None


def first_overlap(ours: Sequence[str], theirs: Sequence[str]) -> str | None:
    """The first of their patterns that can name the same file as one of ours."""
    own = [_parsed(text) for text in ours]
    for text in theirs:
        other = _parsed(text)
        for one in own:
            if one.may_meet(other) and _meet(one, other):
                return text
    return None


def pressing_first(obligations: OpenWork, found: Iterable[Task]) -> list[Task]:
    def rank(task: Task) -> tuple[bool, int, int]:
        is_calm = obligations.trouble(obligations.of(task)) is None
        return is_calm, _PRESSING_FIRST.index(task.state), task.asked

    return sorted(found, key=rank)


def row(obligations: OpenWork, task: Task) -> records.Task:
    climb = obligations.of(task)
    shown: records.Task = {
        "id": task.id,
        "subject": cut(task.subject, 200),
        "assignee": task.assignee,
        "state": task.shown_state,
        "assigner": task.sender,
        "age_seconds": climb.age // times.SECOND,
    }
    if task.due:
        shown["due"] = times.iso(task.due)
    questions.add_marks(shown, obligations, climb)
    if task.author != task.sender:
        shown["author"] = task.author
    if task.after:
        shown["after"] = list(task.after)
    if task.after_resolved:
        shown["after_resolved"] = list(task.after_resolved)
    if task.blocked_on and task.state == "blocked":
        shown["on"] = task.blocked_on
    return {**shown, **task.facts()}


def short_row(obligations: OpenWork, task: Task) -> records.Task:
    """For a brief, which must stay small. Facts that are long are left to `tasks`."""
    shown: records.Task = {
        "id": task.id,
        "subject": cut(task.subject, 60),
        "assignee": task.assignee,
        "state": task.state,
    }
    if trouble := obligations.trouble(obligations.of(task)):
        shown["trouble"] = trouble.why
    facts = task.facts()
    return {**shown, **facts} if size(facts) <= _SHORT_FACTS else shown


def overlaps(session: Session, task: Task, now: int) -> list[records.Notice]:
    if not task.paths:
        return []

    shared = {}
    for other_id, paths in store.paths_in(session.db, task.repository).items():
        if other_id != task.id and (path := first_overlap(task.paths, paths)):
            shared[other_id] = path
    if not shared:
        return []
    named = list(shared)[:_NAMED]
    others = [other for each in named if (other := store.task(session.db, each, now))]
    listed = notices.some([_sharing(session, other, shared[other.id]) for other in others], len(shared))
    return [{**notices.notice("path_overlap", f"Its paths overlap those of the open task {listed}."), "tasks": named}]


def _sharing(session: Session, other: Task, path: str) -> str:
    name = f"{messages.short_id(session.db, other.id)} ({other.assignee}, {other.state})"
    return f"{name} at {one_line(path, 80)}" if session.is_party(other.sender, other.assignee) else name


def _never_done(task: Task, needed: Task) -> str:
    said = f"It comes after {needed.id[:8]}, which {needed.resolved_by} resolved though nobody reported it done"
    if needed.note and visibility.may_pass_on(task, [needed.sender, needed.assignee]):
        return f"{said}: {one_line(needed.note, 300)}"
    return f"{said}."


def cautions(session: Session, obligations: OpenWork, climb: Climb) -> list[str]:
    """What an assignee must know before it begins."""
    task = climb.obligation
    if not (isinstance(task, Task) and task.is_open and task.state == "offered"):
        return []
    found = []
    for needed in map(obligations.stalls.stored, task.prerequisites):
        if isinstance(needed, Task) and not needed.is_open and needed.state != "done":
            found.append(_never_done(task, needed))
    return found + [notice["message"] for notice in overlaps(session, task, climb.now)]


def concerns(task: Task, agent: str | None, project: str | None) -> bool:
    if agent and agent != task.sender and not names.matches(agent, [task.assignee]):
        return False
    return project in (None, names.project_of(task.sender), names.project_of(task.assignee))


def _touches(task: Task, path: str) -> bool:
    return first_overlap([path], task.paths) is not None


def _locate_path(_box: Connection, given: Json) -> None:
    if "path" in given:
        from agent_mail.system import worktree

        given["path"] = worktree.from_root(given["path"])


@operation(
    Arg("agent", limits.identity, "optional", "Only those that this agent gave or was given."),
    arguments.PROJECT,
    Arg("--state", limits.one_of(*TASK_LOOKS), "STATE", f"One of {', '.join(TASK_LOOKS)}."),
    Arg("--path", limits.word, "FILE", "Only those that touch this file."),
    Arg("--all", limits.switch, "closed ones too"),
    arguments.limit(20),
    retry="safe",
    callers=("key", "model", "page"),
    prepare=_locate_path,
    manual=Manual(
        "Open tasks, most pressing first.",
        "Changes nothing.",
        "tasks total",
        ("tasks web:lead",),
        notes={
            "tasks": "When they apply also due, trouble (why it lies still), after, after_resolved, on, paths, "
            "job (that it is a part of), refusals, result (branch, commit, files, added, removed, check), "
            "turns, tokens and cost (what `run` has spent on it, and on a job's parts), "
            "author (who wrote it, if its assigner inherited it), "
            "via (the agent that assigned it under a person's name) and paused."
        },
        item_fields="id subject assignee state assigner age_seconds",
        terse=True,
    ),
)
def tasks(
    session: Session,
    agent: str | None = None,
    *,
    project: str | None = None,
    state: TaskState | None = None,
    path: str | None = None,
    all: bool = False,
    limit: int = 20,
) -> Tasks:
    def is_wanted(task: Task) -> bool:
        if not concerns(task, agent, project):
            return False
        if (state and state != task.shown_state) or (path is not None and not _touches(task, path)):
            return False
        return session.allowed is None or visibility.sees_obligation(session, today.of(task))

    with session.reading() as now:
        today = OpenWork(session, now)
        open_tasks = store.open_tasks(session.db, now)
        today.stalls.remember(open_tasks)
        found = pressing_first(today, filter(is_wanted, open_tasks))
        if state in ("resolved", "retracted") or (all and not state):
            found += filter(is_wanted, store.closed_tasks(session.db, now, agent, project, state))
        return {"tasks": [row(today, task) for task in found[:limit]], "total": len(found)}
