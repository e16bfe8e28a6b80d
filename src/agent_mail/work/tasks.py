"""`tasks`: how a task is listed, and what its assignee must know.

`*` and `?` stay inside one folder, `**` spans folders, and a pattern also covers all that lies below it.
"""

from __future__ import annotations

import re
from functools import lru_cache

from agent_mail.base import arguments, limits, names, times
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.text import cut, one_line, size
from agent_mail.mail import messages, notices, visibility
from agent_mail.work import questions, store
from agent_mail.work.obligations import TASK_LOOKS, Task
from agent_mail.work.open_work import OpenWork

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from agent_mail.base import records
    from agent_mail.base.connection import Connection
    from agent_mail.base.records import Json, Tasks, TaskState
    from agent_mail.base.session import Session
    from agent_mail.work.ladder import Climb


_PRESSING_FIRST = list(TASK_LOOKS)
_NAMED = 5
_SHORT_FACTS = 200  # In bytes.


def _can_meet(ours: Sequence[str], theirs: Sequence[str], star: str, are_alike: Callable[[str, str], bool]) -> bool:
    """Whether something matches both: of two names by their characters, or of two paths by their names."""
    reachable, seen = [(0, 0)], set()
    while reachable:
        i, j = place = reachable.pop()
        if place == (len(ours), len(theirs)):
            return True
        if place in seen or i > len(ours) or j > len(theirs):
            continue
        seen.add(place)
        heads = [*ours[i : i + 1], *theirs[j : j + 1]]
        if star in heads:  # It ends here, or takes in one more of the other's.
            reachable += [(i + 1, j), (i, j + 1)]
        elif len(heads) == 2 and are_alike(*heads):
            reachable.append((i + 1, j + 1))
    return False


def _names_meet(ours: str, theirs: str) -> bool:
    return _can_meet(ours, theirs, "*", lambda one, other: one == other or "?" in (one, other))


@lru_cache(maxsize=1 << 14)
def _parse(pattern: str) -> tuple[list[str], str, str]:
    """Its names, and what comes before its first wildcard and after its last."""
    # A character class counts as any character: for advice, a false overlap is better than a missed one.
    parts = [re.sub(r"\[[^]]+\]", "?", part) for part in pattern.split("/") if part not in ("", ".")]
    start = re.split(r"[*?]", "/".join(parts))[0]
    if parts and re.search(r"\.\w+$", parts[-1][1:]):  # `*.py` names files, so nothing lies below it.
        return parts, start, re.split(r"[*?]", parts[-1])[-1]
    if parts[-1:] == ["**"]:
        parts[-1] = "*"  # `a/**` needs something inside `a`.
    return [*parts, "**"], start, ""


def overlap(one: str, other: str) -> bool:
    """Whether two patterns can name the same file. Most pairs differ at an end, and need no more work."""
    (ours, our_start, our_end), (theirs, their_start, their_end) = _parse(one), _parse(other)
    starts_alike = our_start.startswith(their_start) or their_start.startswith(our_start)
    ends_alike = our_end.endswith(their_end) or their_end.endswith(our_end)
    return starts_alike and ends_alike and _can_meet(ours, theirs, "**", _names_meet)


def pressing_first(today: OpenWork, found: Iterable[Task]) -> list[Task]:
    def rank(task: Task) -> tuple[bool, int, int]:
        is_calm = today.trouble(today.of(task)) is None
        return is_calm, _PRESSING_FIRST.index(task.state), task.asked

    return sorted(found, key=rank)


def row(today: OpenWork, task: Task) -> records.Task:
    climb = today.of(task)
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
    questions.add_marks(shown, today, climb)
    if task.shown_state == "resolved" and task.state != "done":
        shown["closed_as"] = task.state
    if task.author != task.sender:
        shown["author"] = task.author
    if task.after:
        shown["after"] = list(task.after)
    if task.after_resolved:
        shown["after_resolved"] = list(task.after_resolved)
    if task.blocked_on and task.state == "blocked":
        shown["on"] = task.blocked_on
    if task.shown_state == "offered" and today.stalls.queued_behind(task):
        shown["queued"] = True
    return {**shown, **task.facts()}


def short_row(today: OpenWork, task: Task) -> records.Task:
    """For a brief, which must stay small. Facts that are long are left to `tasks`."""
    shown: records.Task = {
        "id": task.id,
        "subject": cut(task.subject, 60),
        "assignee": task.assignee,
        "state": task.state,
    }
    if trouble := today.trouble(today.of(task)):
        shown["trouble"] = trouble.why
    facts = task.facts()
    return {**shown, **facts} if size(facts) <= _SHORT_FACTS else shown


def overlaps(session: Session, task: Task, now: int) -> list[records.Notice]:
    if not task.paths:
        return []
    shared = {}
    for other_id, paths in store.paths_in(session.db, task.repository).items():
        found = (theirs for theirs in paths for ours in task.paths if overlap(ours, theirs))
        if other_id != task.id and (path := next(found, None)):
            shared[other_id] = path
    if not shared:
        return []
    named, said = list(shared)[:_NAMED], []
    for other in filter(None, (store.task(session.db, each, now) for each in named)):
        said.append(f"{messages.short_id(session.db, other.id)} ({other.assignee}, {other.state})")
        if session.is_party(other.sender, other.assignee):
            said[-1] += f" at {one_line(shared[other.id], 80)}"
    message = f"Its paths overlap those of the open task {notices.some(said, len(shared))}."
    return [{**notices.notice("path_overlap", message), "tasks": named}]


def _never_done(task: Task, needed: Task) -> str:
    said = f"It comes after {needed.id[:8]}, which {needed.resolved_by} resolved though nobody reported it done"
    if needed.note and visibility.may_pass_on(task, [needed.sender, needed.assignee]):
        return f"{said}: {one_line(needed.note, 300)}"
    return f"{said}."


def cautions(session: Session, today: OpenWork, climb: Climb) -> list[str]:
    """What an assignee must know before it begins."""
    task = climb.obligation
    if not (isinstance(task, Task) and task.is_open and task.state == "offered"):
        return []
    found = []
    for needed in map(today.stalls.stored, task.prerequisites):
        if isinstance(needed, Task) and not needed.is_open and needed.state != "done":
            found.append(_never_done(task, needed))
    return found + [notice["message"] for notice in overlaps(session, task, climb.now)]


def concerns(task: Task, agent: str | None, project: str | None) -> bool:
    if agent and agent != task.sender and not names.matches(agent, [task.assignee]):
        return False
    return project in (None, names.project_of(task.sender), names.project_of(task.assignee))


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
            "tasks": "When they apply also due, trouble (why it lies still), after, after_resolved, on, "
            "closed_as (its last state, if it was resolved without being done), "
            "author (who wrote it, if its assigner inherited it), via (the agent that assigned it under a person's "
            f"name), paused, queued (it waits its turn), {', '.join(arguments.TASK_FACTS)}. A part names its job. "
            "A result has branch, commit, files, added, removed and check. "
            "Turns, tokens and cost are what `run` has spent, with a job's parts."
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
        if not concerns(task, agent, project) or state not in (None, task.shown_state):
            return False
        if path is not None and not any(overlap(path, each) for each in task.paths):
            return False
        return session.allowed is None or visibility.sees_obligation(session, today.of(task))

    with session.reading() as now:
        today = OpenWork(session, now)
        open_tasks = today.stalls.remember(store.open_tasks(session.db, now))
        found = pressing_first(today, filter(is_wanted, open_tasks))
        if state in ("resolved", "retracted") or (all and not state):
            found += filter(is_wanted, store.closed_tasks(session.db, now, agent, project, state))
        return {"tasks": [row(today, task) for task in found[:limit]], "total": len(found)}
