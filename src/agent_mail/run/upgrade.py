"""Taking over what 0.8.0 has left: the files in which it kept an agent's state, and its unfinished tasks."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.base.session import Session
from agent_mail.run import ask_person, records, rows
from agent_mail.run.records import History, Id, Name, RunTerms, is_id, new_history, run_operation
from agent_mail.team.events import Act
from agent_mail.work import store, task_mail
from agent_mail.work.obligations import Task

if TYPE_CHECKING:
    from agent_mail.run.team_file import Profile


class OldState(TypedDict):
    place: str
    history: History | None
    spent: float
    questions: list[Id]


def _adopted(act: Act, terms: RunTerms, task: Task, team: list[str]) -> Task:
    """What the team has assigned since its `--task` is a part of that, and if it is done it has yet to land."""
    job, adopted = store.task(act.db, terms["goal"] or "", act.now), task.copy()
    if job and job.state != "done" and task.sender in team and task.created > job.created:
        adopted.job = job.id
    if adopted.job and task.state == "done" and terms["checks"] == "tasks":
        adopted.enter("checking", act.now)
    if task.id == terms["goal"] and task.state == "offered" and task_mail.who_has(act, task):
        adopted.enter("working", act.now)  # A turn of that release did not take its task.
    return adopted


def _adopt_tasks(act: Act, terms: RunTerms) -> Task | None:
    """For a team that only 0.8.0 has run. The turns that the upgrade has taken over have no `run`."""
    team = [member.agent for member in rows.members(act.db, records.run_id(act.session, terms))]
    if any(act.db.has("SELECT 1 FROM turns WHERE agent = ? AND run <> ''", (each,)) for each in team):
        return None
    own = store.open_tasks(act.db, act.now, act.agent)
    for task in own:
        store.update(act.db, task, _adopted(act, terms, task, team))
    likeliest_first = ("working", "blocked", "checking", "done", "offered")
    likeliest = next((task.id for state in likeliest_first for task in own if task.state == state), "")
    return store.task(act.db, likeliest, act.now)


@run_operation
def run_adopt(session: Session, *, terms: RunTerms, agent: Name, old: OldState | None = None) -> str | None:
    """Returns the task whose work a worktree of that release would hold."""
    db = session.db
    with session.writing() as now:
        act = Act(session, now, agent)
        task = _adopt_tasks(act, terms)
        if old:
            job = task.job_id if task and task.state != "offered" else ""  # Work that has begun goes on in it.
            if old["history"] and not rows.history(db, agent, job, old["place"]):
                rows.save_history(db, agent, job, old["place"], old["history"], now)
            if old["spent"]:
                rows.grant(db, session.scope + terms["purse"], agent, now, -old["spent"])
            for question_id in old["questions"]:  # Each is asked anew if its cause lasts.
                ask_person.resolve(act, question_id, "`run` was started again.")
    return task.id if task else None


def _old_state(box: Connection, terms: RunTerms, profile: Profile, file: Path) -> OldState | None:
    try:
        old = dict(json.loads(file.read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError) as error:
        raise MailError("invalid_setting", f"`run` cannot read {file} ({error}). Delete it.") from None
    history = None
    if is_id(old.get("conversation")):
        history = new_history(old["conversation"])
        history.update({"is_greeted": bool(old.get("is_greeted")), "tokens": old.get("tokens_so_far", 0), "cost": None})
    harness, _, folder = old.get("place", "").partition(" ")
    is_same_budget = not terms["is_daily"] and old.get("spent_on") == (terms["goal"] or "")
    return {
        "place": profile._replace(harness=harness, folder=folder).place(box),
        "history": history,
        "spent": old.get("spent", 0) if is_same_budget else 0,
        "questions": list(old.get("questions", {}).values()),
    }


def take_over(box: Connection, terms: RunTerms, profile: Profile) -> str | None:
    """Returns what `run_adopt` does."""
    memory = Path(profile.own_folder, "memory.json")
    task = box.call(run_adopt, terms=terms, agent=profile.agent, old=_old_state(box, terms, profile, memory))
    memory.unlink(missing_ok=True)
    Path(profile.own_folder, "process").unlink(missing_ok=True)
    return task


def old_process(profile: Profile) -> str | None:
    """That of the agent's last turn."""
    file = Path(profile.own_folder, "process")
    return file.read_text("utf-8", "replace") if file.exists() else None
