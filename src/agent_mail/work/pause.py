"""`pause`: stopping agents at a safe point, and letting them go on. Their work neither stalls nor climbs meanwhile."""

from __future__ import annotations

from agent_mail.base import arguments, limits, names, times
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.records import Json, Paused
from agent_mail.base.session import Session, Step
from agent_mail.mail import leases, messages, notices
from agent_mail.mail.outgoing import Draft
from agent_mail.team import agents, conversations, states
from agent_mail.team.events import Act
from agent_mail.work import changes, store
from agent_mail.work.open_work import OpenWork

_STOP = "Stop at a safe point and end your turn. Your work stays yours, and you will be told when to go on."
_GO_ON = "The pause is over. Go on with any work that is still yours."


def _require_known(session: Session, target: str) -> None:
    """A pause that stops nobody would look like one that had worked."""
    if names.is_person(target):
        raise MailError("invalid_value", f"{target} is a person, and only agents can be paused.")
    if target != "*" and not agents.matching(session.db, target):
        alike = notices.meant(session.db, target)
        fix = f"Did you mean {alike[0]}?" if alike else f"See who is there: {session.word(Step('status'))}"
        raise MailError("not_found", f"The mailbox has never seen {target}. {fix}")


def _notice(act: Act, agent: str, subject: str, body: str, quiet: bool) -> str:
    draft = Draft(act, subject, body)
    draft.via = None  # The words are the mailbox's own, and only a person's mail reaches a paused agent.
    return draft.post(agent, role="pause", quiet=quiet)


def _tell_to_go_on(act: Act, agent: str) -> None:
    """An agent that never heard of the pause need not hear of its end."""
    notice = agents.get(act.db, agent)["pause_notice"]
    agents.update(act.db, agent, pause_notice=None)
    was_unread = notice is None or messages.withhold(act.db, notice, times.iso(act.now))
    if not was_unread or (notice and leases.holders_of(act.db, notice, act.now)):
        _notice(act, agent, "Resumed", _GO_ON, quiet=False)


def _end_turns(act: Act, target: str) -> list[str]:
    """Their notice counts as read, so that they are told to go on with the work that was cut short."""
    for agent in agents.matching(act.db, target):
        if states.has_turn(act.session, agent, act.now):
            conversations.stop_turn(act.db, agent, conversations.STOPPED_BY_PAUSE, act.now)
            if notice := messages.header(act.db, agents.get(act.db, agent)["pause_notice"] or ""):
                leases.mark_read(act.session, agent, notice, act.now)
            act.session.wake(agent)
    return conversations.turns_stopped_at(act.db, act.now)


def _resume(act: Act, target: str) -> None:
    before = OpenWork(act.session, act.now)
    paused = [climb for climb in before.open("both") if climb.is_paused and not climb.at_person]
    agents.resume(act.db, target)
    after = OpenWork(act.session, act.now)
    for climb in paused:
        since = before.paused_at(climb.obligation)
        if since is not None and after.paused_at(climb.obligation) is None:
            store.postpone(act.db, climb.obligation.id, max(act.now - since, 0), act.now)


def _name_the_person(box: Connection, given: Json) -> None:
    if names.is_person(box.caller["identity"] or ""):
        given.setdefault("person", box.caller["identity"])


@operation(
    Arg("target", limits.audience, "optional", "An agent, or 'project:*'. By default all agents."),
    Arg("--off", limits.switch, "resume", "Resumes them, and delivers the mail that waited."),
    Arg("--now", limits.switch, "end turns", "Also ends their running turns under `run`. The mail stays unread."),
    Arg("person", limits.person),
    retry="safe",
    callers=("page",),
    exclusive=(("off", "now"),),
    prepare=_name_the_person,
    manual=Manual(
        "For a person: stop agents at a safe point, or resume them.",
        "A paused agent is told once. After that only a person's mail wakes it, and other mail waits. "
        "Work among paused agents neither stalls nor climbs.",
        "paused exempt changed",
        ("pause 'web:*'", "pause --off"),
        notes={
            "paused": "All that is paused now: agents, projects as project:*, or * for everyone.",
            "exempt": "Those within them that have been resumed.",
            "changed": "The agents that this call paused or resumed.",
        },
        sometimes={
            "resumed": "With --off, while others stay paused: the agent or project that you named.",
            "ended_turns": arguments.ENDED_TURNS,
        },
        mutating=True,
        terse=True,
    ),
)
def pause(
    session: Session, target: str = "*", *, off: bool = False, now: bool = False, person: str = names.OPERATOR
) -> Paused:
    with session.writing() as at:
        _require_known(session, target)
        act, before = Act(session, at, person), agents.Pauses(session.db)
        if off:
            states.require_person_present(session, person, "end a pause")
            _resume(act, target)
        else:
            agents.pause(session.db, target, at)
            changes.call_off_alarms(act)
        after, active = agents.Pauses(session.db), agents.active(session.db)
        changed = [name for name in active if (before.since(name) is None) != (after.since(name) is None)]
        for agent in changed:
            if off:
                _tell_to_go_on(act, agent)
            else:  # Quietly: an agent in a turn gets it at its next tool call, and an idle one has stopped already.
                agents.update(act.db, agent, pause_notice=_notice(act, agent, "Paused", _STOP, quiet=True))
        if (before.targets(), before.exempt()) != (after.targets(), after.exempt()):
            act.change_roster("resumed" if off else "paused", target)
        result: Paused = {"paused": after.targets(), "exempt": after.exempt(), "changed": changed}
        if now and (ended := _end_turns(act, target)):
            result["ended_turns"] = ended
        if off and result["paused"]:
            result["resumed"] = target
        return result
