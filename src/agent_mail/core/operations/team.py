"""Who is there: `join`, `leave`, `brief` and `status`."""

from __future__ import annotations

from agent_mail import arguments
from agent_mail.core.changes.record import Act
from agent_mail.core.state import liveness
from agent_mail.core.views import notices
from agent_mail.model import limits, names
from agent_mail.model.errors import MailError
from agent_mail.model.steps import Step
from agent_mail.operation import Arg, Manual, operation
from agent_mail.store import agents, conversations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.connection import Connection
    from agent_mail.core.session import Session
    from agent_mail.model.records import Brief, Json, Left, Notice, Status


def _refuse_cycle(session: Session, agent: str, coordinator: str) -> None:
    from agent_mail.model.ladder import chain

    above = chain(coordinator, agents.coordinators(session.db))
    if agent in above:
        loop = " -> ".join([agent, *above[: above.index(agent) + 1]])
        raise MailError("cycle", f"That would make a cycle of coordinators: {loop}. Nothing was changed.")


def _names_folder(session: Session, agent: str, keys: list[str]) -> bool:
    """A conversation's hooks note the folder themselves, once they know that no sub-agent ran this."""
    calling = [conversations.get(session.db, key) for key in keys]
    is_hooked = any(each["activity"] for each in calling)
    is_own = not calling or any(each["agent"] == agent for each in calling)
    return is_own and not is_hooked and not names.is_person(agent)


def _with_notices(brief: Brief, facts: list[Notice]) -> Brief:
    return {**brief, "notices": facts} if facts else brief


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
    from agent_mail.core.changes.conversations import bind
    from agent_mail.core.changes.folders import note_join
    from agent_mail.core.views.brief import compose

    given: agents.Facts = {}
    if coordinator or no_coordinator:
        given["coordinator"] = coordinator
    if note is not None:
        given["note"] = note or None
    with session.writing() as now:
        if coordinator:
            _refuse_cycle(session, agent, coordinator)
        act = Act(session, now, agent)
        act.join(**given)
        act.show_life()
        keys = liveness.own_conversations(session)
        facts = notices.about_name(session.db, coordinator, agent)
        facts += bind(session, keys, agent, "join", now, "coordinator" in given, take_over)
        if repository and worktree and _names_folder(session, agent, keys):
            note_join(session, repository, worktree, agent, "coordinator" in given, now)
        return _with_notices(compose(session, agent, now, False), facts + notices.about_path(session))


def _require_successor(session: Session, agent: str, successor: str) -> None:
    if successor == agent or agents.get(session.db, successor).get("left_at"):
        raise MailError("invalid_value", f"--successor must be another agent that has not left, not {successor}.")
    if alike := notices.meant(session.db, successor, agent, slips_only=True):
        fix = f"Did you mean {alike[0]}? If not: {session.word(Step('join', successor))}"
        raise MailError("invalid_value", f"{successor} has never acted. {fix}")


@operation(
    arguments.YOU,
    Arg("--successor", limits.identity, "AGENT", "Gets its unread mail, tasks, questions owed and reports."),
    retry="never",
    callers=("key",),
    manual=Manual(
        "Retire a name, and pass on its work.",
        "It drops out of 'project:*' and the dashboards. With no successor, those who wait on it are told, and "
        "questions climb past it. A `join` brings it back.",
        "agent successor moved told",
        ("leave web:api --successor web:lead",),
        mutating=True,
        terse=True,
    ),
)
def leave(session: Session, agent: str, *, successor: str | None = None) -> Left:
    from agent_mail.core.changes.succession import retire

    with session.writing() as now:
        if not agents.get(session.db, agent):
            see = session.word(Step("status"))
            raise MailError("not_found", f"The mailbox has never seen {agent}. See who is there: {see}")
        if successor:
            _require_successor(session, agent, successor)
        return retire(Act(session, now, agent), successor)


@operation(
    arguments.YOU,
    Arg("hook_watches", limits.switch),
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
def brief(session: Session, agent: str, *, hook_watches: bool = False) -> Brief:
    from agent_mail.core.views.brief import compose

    with session.reading() as now:
        return _with_notices(compose(session, agent, now, hook_watches), notices.about_path(session))


_STATUS = "agent unread unacked watching last_seen watch_state released_at coordinator owes awaits activity state"


@operation(
    Arg("--agent", limits.identity, "one agent", "Only this agent. An unknown one gives [].", is_filter=True),
    arguments.PROJECT,
    arguments.fields(f"{_STATUS} note left trouble paused until"),
    retry="safe",
    callers=("key", "model", "page"),
    manual=Manual(
        "Array of agents. Only watch_state armed can be woken.",
        "Every identity that has sent, been addressed, watched or joined, sorted by name.",
        _STATUS,
        ("status", "status --project web --fields agent,watch_state"),
        sometimes={
            "note": "What `join --note` stored.",
            "left": "When it left.",
            "until": "Under `run`: when the limit or the back-off that holds its work ends.",
            "trouble": "Why work that it holds lies still.",
            "paused": "Since when it has been paused.",
        },
        notes={
            "activity": "busy in a turn, idle, waiting_on_person or gone; null where no hook or watch can tell.",
            "state": "What it is doing, more exactly, such as prompt, rate_limited or failed.",
            "watching": "True while the newest heartbeat is at most 60 s old, armed or not.",
            "last_seen": "The newest heartbeat.",
            "watch_state": "armed: blocked in watch now. released: its watch returned. "
            "stale: its watch was killed. never: it has not watched.",
            "released_at": "Its last clean exit; null while armed.",
        },
    ),
)
def status(session: Session, *, agent: str | None = None, project: str | None = None) -> list[Status]:
    from agent_mail.core.state.obligations import Obligations
    from agent_mail.core.views import team

    with session.reading() as now:
        today = Obligations(session, now)
        return team.rows(session, today, today.open("both", agent), agent, project)


@operation(retry="safe", callers=("key",))
def whoami(session: Session) -> str | None:
    """The name of the conversation that the caller's shell runs under."""
    with session.reading():
        own = liveness.calling_conversation(session)
    if own is None:
        return None
    is_shut_out = own["activity"] and not own["holds"]
    agent = own["wanted"] or (None if is_shut_out else own["agent"])
    return agent if agent and session.may_be(agent) else None
