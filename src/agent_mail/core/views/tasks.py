"""Tasks as they are listed, and what their assignees must know."""

from __future__ import annotations

from agent_mail.core.state import visibility
from agent_mail.core.views import notices, questions
from agent_mail.model import times
from agent_mail.model.obligations import TASK_LOOKS, Task
from agent_mail.model.text import cut, one_line, size
from agent_mail.store import messages, tasks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from agent_mail.core.session import Session
    from agent_mail.core.state.obligations import Obligations
    from agent_mail.model import records
    from agent_mail.model.ladder import Standing

_PRESSING_FIRST = list(TASK_LOOKS)
_NAMED = 5
_SHORT_FACTS = 200  # In bytes.


def pressing_first(obligations: Obligations, found: Iterable[Task]) -> list[Task]:
    def rank(task: Task) -> tuple[bool, int, int]:
        is_calm = obligations.trouble(obligations.of(task)) is None
        return is_calm, _PRESSING_FIRST.index(task.state), task.asked

    return sorted(found, key=rank)


def row(obligations: Obligations, task: Task) -> records.Task:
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


def short_row(obligations: Obligations, task: Task) -> records.Task:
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
    from agent_mail.model.paths import first_overlap

    shared = {}
    for other_id, paths in tasks.paths_in(session.db, task.repository).items():
        if other_id != task.id and (path := first_overlap(task.paths, paths)):
            shared[other_id] = path
    if not shared:
        return []
    named = list(shared)[:_NAMED]
    others = [other for each in named if (other := tasks.get(session.db, each, now))]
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


def cautions(session: Session, obligations: Obligations, climb: Standing) -> list[str]:
    """What an assignee must know before it begins."""
    task = climb.obligation
    if not (isinstance(task, Task) and task.is_open and task.state == "offered"):
        return []
    found = []
    for needed in map(obligations.stalls.stored, task.prerequisites):
        if isinstance(needed, Task) and not needed.is_open and needed.state != "done":
            found.append(_never_done(task, needed))
    return found + [notice["message"] for notice in overlaps(session, task, climb.now)]
