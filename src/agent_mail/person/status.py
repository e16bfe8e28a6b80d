"""`status`: a row for each agent."""

from __future__ import annotations

from collections import Counter

from agent_mail.base import arguments, limits, times
from agent_mail.base.names import is_person
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.team import agents, conversations, states
from agent_mail.work.obligations import Question
from agent_mail.work.open_work import OpenWork

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Doing, Status
    from agent_mail.base.session import Session
    from agent_mail.base.watches import Watches
    from agent_mail.team.states import Verdict
    from agent_mail.work.ladder import Climb


_STATUS = "agent unread unacked watching last_seen watch_state released_at coordinator owes awaits activity state"


def _troubles(today: OpenWork, work: list[Climb]) -> dict[str, str]:
    """For each agent whose own work has stalled, the cause of the first, and how many more there are."""
    found: dict[str, list[str]] = {}
    for climb in work:
        obligation, trouble = climb.obligation, today.trouble(climb)
        if trouble and (agent := today.stalled_agent(climb)):
            found.setdefault(agent, []).append(f"The {obligation.noun} {obligation.id[:8]} {trouble.why}")
    return {agent: f"{first} (and {len(rest)} more)" if rest else first for agent, (first, *rest) in found.items()}


def _shown_state(verdict: Verdict, watches: Watches) -> str:
    """A verdict on a conversation spares the look at its watches, but only one that lives makes it listen."""
    if is_person(verdict.agent) and verdict.name != "left":
        return "person"
    if verdict.name == "idle" and not watches.living:
        return "killed" if watches.state == "stale" else "not_listening"
    return verdict.shown


def _doing(session: Session, agent: str, now: int) -> Doing | None:
    """Tool calls may hold secrets, so a limited key gets nothing."""
    turn = conversations.turn_of(session.db, agent)
    if session.allowed is not None or not (turn and turn["cause"] and states.has_turn(session, agent, now)):
        return None
    found: Doing = {"cause": turn["cause"], "since": times.iso(turn["began"], "seconds")}
    if steps := turn["steps"].splitlines():
        found["step"], found["steps"] = steps[-1], steps
    return found


def _row(session: Session, today: OpenWork, agent: str, owes: int, awaits: int) -> Status:
    unread, unacked = agents.counts(session.db, agent)
    facts, watches = agents.get(session.db, agent), session.watches(agent, today.now)
    verdict = states.verdict(session, agent, today.now, watches)
    row: Status = {
        "agent": agent,
        "unread": unread,
        "unacked": unacked,
        **watches.describe(),  # type: ignore[typeddict-item]
        "coordinator": today.coordinators.get(agent),
        "owes": owes,
        "awaits": awaits,
        "activity": verdict.activity,
        "state": _shown_state(verdict, watches),
    }
    if in_turn := _doing(session, agent, today.now):
        row["doing"] = in_turn
    if verdict.until:
        row["until"] = times.iso(verdict.until, "seconds")
    if note := facts.get("note"):
        row["note"] = note
    if left_at := facts.get("left_at"):
        row["left"] = left_at
    elif (paused_at := today.pauses.since(agent)) is not None:
        row["paused"] = times.iso(paused_at)
    return row


def rows(session: Session, today: OpenWork, work: list[Climb], only: str | None, project: str | None) -> list[Status]:
    """`work` is the open questions and tasks that the rows count."""
    asked = [climb for climb in work if isinstance(climb.obligation, Question)]
    owes = Counter(agent for climb in asked for agent in climb.holders)
    awaits = Counter(agent for climb in asked for agent in climb.askers())
    # A question can climb to a coordinator or a person who has never used the mailbox.
    names = sorted({*agents.listed(session.db, only), *owes, *awaits})
    if only:
        names = [agent for agent in names if agent == only]
    elif project:
        names = [agent for agent in names if agent.startswith(f"{project}:")]
    found = [_row(session, today, agent, owes[agent], awaits[agent]) for agent in names]
    troubles = _troubles(today, work)
    for row in found:
        if row["agent"] in troubles:
            row["trouble"] = troubles[row["agent"]]
    return found


@operation(
    Arg("--agent", limits.identity, "one agent", "Only this agent. An unknown one gives [].", is_filter=True),
    arguments.PROJECT,
    arguments.fields(f"{_STATUS} note left trouble paused until doing"),
    retry="safe",
    callers=("key", "model", "page"),
    manual=Manual(
        "Array of agents. Only watch_state armed can be woken.",
        "Every identity that has sent, been addressed, watched or joined, sorted by name.",
        _STATUS,
        ("status", "status --project web --fields agent,watch_state"),
        sometimes={
            "doing": "In a turn of `run`: cause, since and step (its last tool call); with --agent, 20 steps.",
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
    with session.reading() as now:
        today = OpenWork(session, now)
        found = rows(session, today, today.open("both", agent), agent, project)
    for row in found:
        if "doing" in row and not agent:
            row["doing"].pop("steps", None)
    return found
