"""`log`: what happened, newest first."""

from __future__ import annotations

from agent_mail.base import arguments, limits, names, times
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.session import Step
from agent_mail.mail import visibility
from agent_mail.person.digest import compose, shown
from agent_mail.team import agents, events
from agent_mail.team.events import stall_event
from agent_mail.work.today import Obligations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Digest, Log
    from agent_mail.base.session import Session

_USUAL_LIMIT = 50
_DIGEST_ROWS = 5


def _parties(session: Session, agent: str | None, project: str | None) -> list[str] | None:
    """The names whose events are asked for, or None for all. A limited key gets only those of its own."""
    patterns = [agent] if agent else None
    if project and not agent:
        patterns = [f"{project}:*"]
    patterns = patterns or session.allowed
    if patterns is None:
        return None
    found = [name for pattern in patterns for name in (pattern, *agents.matching(session.db, pattern))]
    return [name for name in dict.fromkeys(found) if project in (None, names.project_of(name))]


def _unrecorded_stalls(today: Obligations) -> list[events.Event]:
    """Each has the time that it would be stored under, since paging goes by time."""
    found: dict[int, events.Event] = {}
    for climb in today.open("both"):
        if event := stall_event(today, climb):
            at = events.free_time(today.db, event["at"], found)
            found[at] = {**event, "at": at}
    return list(found.values())


class _Query:
    """The filters of one call."""

    def __init__(
        self, session: Session, now: int, agent: str | None, project: str | None, about: str | None, before: int
    ) -> None:
        self._session = session
        self.today = Obligations(session, now)
        self.parties = _parties(session, agent, project)
        self.about = about and self.today.require(visibility.find(session, about, now)["id"]).obligation.id
        self._before = before

    def concerns(self, about: str | None, *parties: str | None) -> bool:
        is_theirs = self.parties is None or any(party in self.parties for party in parties)
        return is_theirs and self.about in (None, about)

    def events(self, since: int, limit: int) -> list[events.Event]:
        """The newest, with the stalls that nobody has recorded yet."""
        found = {}
        for event in _unrecorded_stalls(self.today):
            if since <= event["at"] < self._before and self.concerns(event["about"], event["agent"], event["other"]):
                found[event["at"]] = event
        for party in [None] if self.parties is None else self.parties:
            for event in events.latest(self._session.db, since, self._before, limit, self.about, party):
                found[event["at"]] = event
            if len(found) >= limit:  # The other parties matter only if they have newer events.
                found = {at: found[at] for at in sorted(found)[-limit:]}
                since = min(found)
        return sorted(found.values(), key=lambda event: event["at"], reverse=True)


def _visible(session: Session, found: list[events.Event]) -> list[events.Event]:
    return [event for event in found if session.is_party(event["agent"], event["other"])]


def digest_of(
    session: Session,
    now: int,
    since: int,
    agent: str | None = None,
    project: str | None = None,
    about: str | None = None,
    limit: int = _DIGEST_ROWS,
) -> Digest:
    """A person as `agent` asks what needs them, of the whole team's doings. An agent narrows all of it."""
    from agent_mail.person import needs, timeline

    person = agent if agent and names.is_person(agent) else None
    query = _Query(session, now, None if person else agent, project, about, events.LATEST)
    work = [climb for climb in query.today.open("both") if visibility.sees_obligation(session, climb)]
    found = needs.without_repeats(needs.find(session, query.today, work, person, project))
    listed = [need for need in found if need.kind != "mail" or need.reached]  # Quiet mail is for the dashboards alone.
    if about or (agent and not person):
        listed = [need for need in listed if query.concerns(need.id, need.agent, *need.agents)]
    asked = [
        wait
        for wait in timeline.waits_after(session.db, since, now)
        if query.concerns(wait["id"], wait["agent"]) and session.is_party(wait["agent"])
    ]
    happened = _visible(session, query.events(since, events.LATEST))
    return compose(session, query.today, listed, happened, timeline.halted_seconds(asked, since, now), since, limit)


@operation(
    Arg("--since", limits.since, "date, or 12h", "Only events since a date, an ISO time, or an age such as 12h."),
    Arg(
        "--agent",
        limits.identity,
        "one agent",
        "Only what this agent did, or what was addressed to it.",
        is_filter=True,
    ),
    arguments.PROJECT,
    Arg("--about", limits.message_id, "ID", "Only the history of this question or task."),
    Arg("--limit", limits.count, "default 50", "At most this many; 50 by default.", read=arguments.whole_number),
    Arg(
        "--before",
        limits.instant,
        "from `more`",
        "Only events before this point. `more` gives it.",
        read=arguments.whole_number,
    ),
    Arg(
        "--digest",
        limits.switch,
        "one summary",
        "Sums up the last day, or the time from --since, with 5 rows in each list unless --limit is given.",
    ),
    retry="safe",
    callers=("key", "model", "page"),
    exclusive=(("digest", "before"),),
    manual=Manual(
        "What happened, newest first.",
        "Lists the events of questions, tasks, the team and its conversations. Changes nothing.",
        "events",
        ("log --since 12h", "log --about ID"),
        sometimes={
            "more": "The command that lists the older events.",
            "digest": "With --digest, in place of the events: since; needs_you (all that needs a person now, each with "
            "`next`), finished, decided, stalled and restarted, each with its _total; waited and waited_seconds "
            "(time spent halted on questions); and spent (by `run`, with last_failures and denied).",
        },
        notes={
            "events": "When they apply also to, about, subject, note, state and via. "
            f"A task's event has the facts that came with it: {', '.join(arguments.TASK_FACTS)}. "
            "A turn of `run` has outcome, "
            "seconds, tokens, cost and denied, and unless it is ok also status or signal, failure and log. "
            "In the digest, `over` says whether a stall has ended."
        },
        item_fields="at kind agent",
        terse=True,
    ),
)
def log(
    session: Session,
    *,
    since: str | None = None,
    agent: str | None = None,
    project: str | None = None,
    about: str | None = None,
    before: int | None = None,
    limit: int | None = None,
    digest: bool = False,
) -> Log:
    most = limit or _USUAL_LIMIT
    with session.reading() as now:
        start = times.since(since, now) if since else None
        if digest:
            start = now - times.DAY if start is None else start
            return {
                "events": [],
                "digest": digest_of(session, now, start, agent, project, about, limit or _DIGEST_ROWS),
            }
        query = _Query(session, now, agent, project, about, before or events.LATEST)
        found = query.events(start or 0, most + 1)
    page = found[:most]
    result: Log = {"events": [shown(event) for event in _visible(session, page)]}
    if len(found) > most:
        older = Step(
            "log",
            since=times.iso(start) if start else None,
            agent=agent,
            project=project,
            about=query.about,
            limit=str(limit) if limit else None,
            before=str(page[-1]["at"]),
        )
        result["more"] = session.word(older)
    return result
