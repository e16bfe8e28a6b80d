"""`tasks`."""

from __future__ import annotations

from agent_mail import arguments
from agent_mail.core.state import visibility
from agent_mail.core.state.obligations import Obligations
from agent_mail.core.views import tasks as shown
from agent_mail.model import limits, names
from agent_mail.operation import Arg, Manual, operation
from agent_mail.store import tasks as stored

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.connection import Connection
    from agent_mail.core.session import Session
    from agent_mail.model.obligations import Task
    from agent_mail.model.records import Json, Tasks, TaskState


def _touches(task: Task, path: str) -> bool:
    from agent_mail.model.paths import first_overlap

    return first_overlap([path], task.paths) is not None


def _locate_path(_box: Connection, given: Json) -> None:
    if "path" in given:
        from agent_mail.system import worktree

        given["path"] = worktree.from_root(given["path"])


@operation(
    Arg("agent", limits.identity, "optional", "Only those that this agent gave or was given."),
    arguments.PROJECT,
    Arg("--state", limits.one_of(*limits.TASK_STATES), "STATE", f"One of {', '.join(limits.TASK_STATES)}."),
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
        if agent and agent != task.sender and not names.matches(agent, [task.assignee]):
            return False
        if project and project not in (names.project_of(task.sender), names.project_of(task.assignee)):
            return False
        if (state and state != task.shown_state) or (path is not None and not _touches(task, path)):
            return False
        return session.allowed is None or visibility.sees_obligation(session, today.of(task))

    with session.reading() as now:
        today = Obligations(session, now)
        open_tasks = stored.open_now(session.db, now)
        today.stalls.remember(open_tasks)
        found = shown.pressing_first(today, filter(is_wanted, open_tasks))
        if state in ("resolved", "retracted") or (all and not state):
            found += filter(is_wanted, stored.closed(session.db, now, agent, project, state))
        return {"tasks": [shown.row(today, task) for task in found[:limit]], "total": len(found)}
