"""`brief`, `join` and the caller's own name: where one agent stands, small enough to read after every restart."""

from __future__ import annotations

from agent_mail.base import arguments, limits, names, text, times
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.session import Session, Step
from agent_mail.mail import messages, notices
from agent_mail.mail.waiting import Inbox
from agent_mail.team import agents, conversations, states
from agent_mail.team.events import Act
from agent_mail.team.states import WATCH_LOOKS
from agent_mail.work import store
from agent_mail.work.tasks import pressing_first, short_row

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Row
    from typing import Any

    from agent_mail.base.connection import Connection
    from agent_mail.base.db import Database
    from agent_mail.base.records import Brief, BriefQuestion, DirectReport, Json, Notice
    from agent_mail.work.ladder import Climb


_USUAL_BYTES = 1990
_MOST_BYTES = 3990
_QUESTIONS = 3
_TASKS = 5
_REPORTS = 8
_WORST_FIRST = list(WATCH_LOOKS)
_BRIEF = "agent coordinator watch_state unread unacked owes owes_total awaits awaits_total reports next"
_BRIEF_SOMETIMES = {
    "ack_needed": "False if you use `receive` or hooks, so that `unacked` counts nothing that is left to do.",
    "reports_total": "When not all direct reports are listed; those not armed come first.",
    "note": "What `join --note` stored.",
    "tasks": "Your open tasks, given and taken.",
    "tasks_total": "With tasks.",
    "notices": "mailbox_path; from `join` also unknown_recipient, hooks_identity and name_held.",
    "paused": "Since when you have been paused.",
    "known": "False for an identity that the mailbox has never seen.",
    "did_you_mean": "With known: identities spelled almost alike.",
}


def _question(inbox: Inbox, climb: Climb, is_owed: bool) -> BriefQuestion:
    question = climb.obligation
    party: BriefQuestion = {"sender": question.sender} if is_owed else {"recipient": question.recipient}
    row: BriefQuestion = {
        "id": question.id,
        **party,
        "subject": text.cut(question.subject, 60),
        "blocks": question.blocks,
        "age_seconds": climb.age // times.SECOND,
    }
    if inbox.obligations.last_word(climb).answered_at:
        row["replied"] = True
    if question.via:
        row["via"] = question.via
    return row


def _direct_reports(inbox: Inbox) -> list[DirectReport]:
    session, coordinators = inbox.session, inbox.obligations.coordinators
    reports: list[DirectReport] = [
        {"agent": name, "watch_state": session.watches(name, inbox.now).state}
        for name in sorted(coordinators)
        if coordinators[name] == inbox.agent and not agents.get(session.db, name)["left_at"]
    ]
    return sorted(reports, key=lambda report: _WORST_FIRST.index(report["watch_state"]))


def _shrink(brief: Brief) -> None:
    """Drop the least pressing rows until it fits. Only the hard limit costs a list its first row."""
    lists: list[list[Any]] = [brief["reports"], brief["awaits"], brief["owes"], brief.get("tasks", [])]
    for budget, keep in ((_USUAL_BYTES, 1), (_MOST_BYTES, 0)):
        while text.size(brief, 2) > budget and (longer := [rows for rows in lists if len(rows) > keep]):
            max(longer, key=text.size).pop()


def _comes_as_mail(inbox: Inbox, obligation_id: str) -> bool:
    """A model is about to get it whole, and it has had no earlier delivery whose thread would tell more."""
    found = messages.deliveries(inbox.session.db, obligation_id, inbox.now)
    is_first = len({each["batch"] for each in found}) == 1
    return is_first and any(each["recipient"] == inbox.session.reader and each["is_unread"] for each in found)


def _threads_to_read(inbox: Inbox, brief: Brief) -> list[str]:
    """The most pressing question that it owes, answer that it has had, and task that it has been given."""
    owed = [row["id"] for row in brief["owes"]]
    answered = [row["id"] for row in brief["awaits"] if "replied" in row]
    given = [
        row["id"] for row in brief.get("tasks", ()) if row["assignee"] == inbox.agent and row["state"] != "waiting"
    ]
    firsts = dict.fromkeys(owed[:1] + answered[:1] + given[:1])
    return [each for each in firsts if messages.exists(inbox.session.db, each) and not _comes_as_mail(inbox, each)]


def _receives(inbox: Inbox, brief: Brief) -> bool:
    """A model that has used neither loop yet was taught `receive`. A program may expect what `read` prints."""
    session, facts = inbox.session, agents.get(inbox.session.db, inbox.agent)
    if facts.get("receives"):
        return True
    is_new = brief["watch_state"] == "never" and not inbox.mail.choose("unacked", 1)
    return is_new and bool(states.own_conversations(session))


def _steps(inbox: Inbox, brief: Brief, receives: bool, hook_watches: bool) -> list[Step]:
    agent = inbox.agent
    steps = []
    if not receives and inbox.mail.choose("unacked", 1):
        steps.append(Step("read", agent, unacked=True))  # Before the plain read, whose mail it would print again.
    if inbox.count():
        steps.append(Step("receive" if receives else "read", agent))
    steps += [Step("read", agent, thread=each) for each in _threads_to_read(inbox, brief)]
    if brief["owes_total"] + brief["awaits_total"] > 2:
        steps.append(Step("open", agent))
    if brief.get("tasks_total", 0) > 2:
        steps.append(Step("tasks", agent))
    if inbox.is_paused:
        steps.clear()
    if brief["watch_state"] != "armed" and not hook_watches:
        steps.append(Step("receive", agent, wait=True) if receives else Step("watch", agent))
    return steps


def _add_doubt_of_the_name(session: Session, brief: Brief) -> None:
    db, agent = session.db, brief["agent"]
    is_mentioned = brief["reports"] or brief["owes"] or brief["awaits"]
    if not (agents.get(db, agent).get("active") or agents.listed(db, agent) or is_mentioned):
        brief["known"] = False
    if alike := notices.meant(db, agent):
        brief["did_you_mean"] = alike
        if "known" in brief:
            brief["next"] = [session.word(Step("brief", alike[0]))]


def _is_for_turn(db: Database, turn: Row, obligation_id: str) -> bool:
    """A turn of `run` is told nothing of other jobs, nor of what `run` itself has asked a person."""
    found = messages.job_and_task(db, obligation_id)
    return (found is None or found[0] == turn["job"]) and not conversations.is_asked_by_run(db, obligation_id)


def compose(session: Session, agent: str, now: int, hook_watches: bool) -> Brief:
    db, inbox = session.db, Inbox(session, agent, now)
    turn = conversations.turn_in(db, session.caller["conversations"])
    owes, awaits = inbox.obligations.owed_and_awaited(agent)
    tasks = store.tasks_involving(db, now, agent)
    if turn and turn["agent"] == agent:
        owes = [climb for climb in owes if _is_for_turn(db, turn, climb.obligation.id)]
        awaits = [climb for climb in awaits if _is_for_turn(db, turn, climb.obligation.id)]
        tasks = [task for task in tasks if _is_for_turn(db, turn, task.id)]
    reports = _direct_reports(inbox)
    unread, unacked = agents.counts(db, agent)
    if turn:
        unread = unacked = inbox.unread()  # `run` settles the rest.
    brief: Brief = {
        "agent": agent,
        "coordinator": inbox.obligations.coordinators.get(agent),
        "watch_state": session.watches(agent, now).state,
        "unread": unread,
        "unacked": unacked,
        "owes": [_question(inbox, climb, True) for climb in owes[:_QUESTIONS]],
        "owes_total": len(owes),
        "awaits": [_question(inbox, climb, False) for climb in awaits[:_QUESTIONS]],
        "awaits_total": len(awaits),
        "reports": reports[:_REPORTS],
        "reports_total": len(reports),
        "next": [],
    }
    if note := agents.get(db, agent).get("note"):
        brief["note"] = note
    if (paused_at := inbox.obligations.pauses.since(agent)) is not None:
        brief["paused"] = times.iso(paused_at)
    if tasks:
        listed = pressing_first(inbox.obligations, tasks)[:_TASKS]
        brief["tasks"] = [short_row(inbox.obligations, task) for task in listed]
        brief["tasks_total"] = len(tasks)
    receives = _receives(inbox, brief)
    if receives and unacked > unread:
        brief["ack_needed"] = False
    steps = _steps(inbox, brief, receives, hook_watches or states.hook_watches(session, agent))
    brief["next"] = [session.word(step) for step in steps]
    _add_doubt_of_the_name(session, brief)
    _shrink(brief)
    if len(brief["reports"]) == len(reports):
        del brief["reports_total"]
    return brief


def refuse_cycle(session: Session, agent: str, coordinator: str) -> None:
    above = agents.chain(coordinator, agents.coordinators(session.db))
    if agent in above:
        loop = " -> ".join([agent, *above[: above.index(agent) + 1]])
        raise MailError("cycle", f"That would make a cycle of coordinators: {loop}. Nothing was changed.")


def _names_folder(session: Session, agent: str) -> bool:
    """A conversation's hooks note the folder themselves, once they know that no sub-agent ran this."""
    calling = states.own_conversations(session)
    is_hooked = any(each["activity"] for each in calling)
    is_own = not calling or any(each["agent"] == agent for each in calling)
    return is_own and not is_hooked and not names.is_person(agent)


def _with_notices(brief: Brief, facts: list[Notice]) -> Brief:
    return {**brief, "notices": facts} if facts else brief


def _locate(box: Connection, given: Json) -> None:
    if "worktree" not in given:
        given["repository"], given["worktree"] = box.place()


@operation(
    arguments.YOU,
    Arg("--coordinator", limits.identity, "your lead", "Whom the agent reports to. Cycles are refused."),
    Arg("--no-coordinator", limits.switch, "report to nobody"),
    Arg("--note", limits.line, "your role", "Your role and where you are. `brief` and `status` show it."),
    Arg("--take-over", limits.switch, "take a held name", "Takes the name from the live conversation that holds it."),
    Arg("repository", limits.string),
    Arg("worktree", limits.string),
    retry="safe",
    callers=("key", "model"),
    exclusive=(("coordinator", "no_coordinator"),),
    prepare=_locate,
    manual=Manual(
        "Optional: say whom you report to. Prints brief.",
        "Repeatable, and a lead may run it for a worker. The first join sets aside broadcasts more "
        "than a day old. Inside a harness it also tells the hooks who you are.",
        _BRIEF,
        ("join web:api --coordinator web:lead",),
        sometimes=_BRIEF_SOMETIMES,
        mutating=True,
    ),
)
def join(
    session: Session,
    agent: str,
    *,
    coordinator: str | None = None,
    no_coordinator: bool = False,
    note: str | None = None,
    take_over: bool = False,
    repository: str | None = None,
    worktree: str | None = None,
) -> Brief:
    from agent_mail.inbox.identity import bind
    from agent_mail.inbox.worktree_names import note_join

    given: agents.RosterRow = {}
    if coordinator or no_coordinator:
        given["coordinator"] = coordinator
    if note is not None:
        given["note"] = note or None
    with session.writing() as now:
        if coordinator:
            refuse_cycle(session, agent, coordinator)
        act = Act(session, now, agent)
        act.join(**given)
        act.show_life()
        facts = notices.about_name(session.db, coordinator, agent)
        facts += bind(session, agent, "join", now, "coordinator" in given, take_over)
        if repository and worktree and _names_folder(session, agent):
            note_join(session, repository, worktree, agent, "coordinator" in given, now)
        return _with_notices(compose(session, agent, now, False), facts + notices.about_path(session))


@operation(
    arguments.YOU,
    Arg("hook_watches", limits.switch),
    Arg("greets", limits.switch),
    retry="safe",
    callers=("key", "model", "page"),
    manual=Manual(
        "Where you stand. Run it after a restart or compaction.",
        "Changes nothing. Lists the most pressing few questions, with totals.",
        _BRIEF,
        ("brief web:lead",),
        sometimes=_BRIEF_SOMETIMES,
    ),
)
def brief(session: Session, agent: str, *, hook_watches: bool = False, greets: bool = False) -> Brief:
    if greets:
        session.reader = agent
    with session.reading() as now:
        return _with_notices(compose(session, agent, now, hook_watches), notices.about_path(session))


@operation(retry="safe", callers=("key",))
def whoami(session: Session) -> str | None:
    """The name of the conversation that the caller's shell runs under."""
    with session.reading():
        own = states.calling_conversation(session)
    if own is None:
        return None
    is_shut_out = own["activity"] and not own["holds"]
    agent = own["wanted"] or (None if is_shut_out else own["agent"])
    return agent if agent and session.may_be(agent) else None
