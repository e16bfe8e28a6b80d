"""What a reader says of its mail: that a delivery arrived, that it did not, or that it has acted on it."""

from __future__ import annotations

from agent_mail.base import arguments, limits, times
from agent_mail.base.errors import MailError, Problems
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.mail import leases, messages, visibility
from agent_mail.mail.waiting import EVERYTHING, Mail
from agent_mail.team import conversations, states
from agent_mail.team.events import Act

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.connection import Connection
    from agent_mail.base.records import Acked
    from agent_mail.base.session import Session


@operation(arguments.AGENT, Arg("holder", limits.message_id), retry="safe", callers=("key",), pace="insistent")
def confirm(session: Session, *, agent: str, holder: str) -> None:
    """What a turn of `run` takes is read once the turn has ended well, like the mail that began it."""
    with session.writing() as now:
        held = leases.of(session.db, agent, holder)
        turn = conversations.turn_in(session.db, session.caller["conversations"])
        if turn and turn["agent"] == agent and not any(lease["ack"] for lease in held):
            leases.carry(session.db, held, turn["conversation"], "tool", now)
        else:
            leases.arrived(session, agent, held, now)
        Act(session, now, agent).show_life()


@operation(arguments.AGENT, Arg("holder", limits.message_id), retry="safe", callers=("key",))
def release(session: Session, *, agent: str, holder: str) -> None:
    with session.writing(patience=2):
        leases.give_back(session, agent, leases.of(session.db, agent, holder))


class Handed:
    """On the reader's side: the mail is read once the `with` block ends, and unread again if the block raises."""

    def __init__(self, box: Connection, agent: str, holder: str | None) -> None:
        self._box = box
        self._agent = agent
        self._holder = holder

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._holder is None:
            return
        if kind is not None:
            self._release(self._holder)
            return
        try:
            self._box.call(confirm, agent=self._agent, holder=self._holder)
        except MailError as error:
            self._release(self._holder)
            message = f"The mail was handed over but stays unread, so it will come again. {error.message}"
            raise MailError(error.code, message, **error.extra) from None

    def _release(self, holder: str) -> None:
        try:
            self._box.call(release, agent=self._agent, holder=holder)
        except MailError:
            pass  # The lease runs out by itself.


def _was_knocked(session: Session, agent: str, obligation_id: str, now: int) -> bool:
    from agent_mail.work.open_work import OpenWork

    today = OpenWork(session, now)
    climb = today.get(obligation_id)
    if climb is None:
        return False
    if climb.is_held_by(agent) or leases.knock_taken(session.db, agent, obligation_id):
        return True
    due, _, _ = today.knocks(agent)
    return any(knock.obligation.id == obligation_id for knock in due)


def _ack(session: Session, agent: str, message: messages.Header, now: int) -> str:
    """Returns the time of the first ack. A knock is acked apart from the recipient's own marks."""
    db = session.db
    if message["recipient"] == agent or (message["recipient"] == "*" and message["sender"] != agent):
        leases.acted_on(session, agent, message["id"], now)
        if message["id"] in leases.parts_begun(db, agent):
            leases.mark_read(session, agent, message, now)  # It has seen all that it wants of a long body.
        messages.mark(db, agent, message, "acked_at", times.iso(now))
        if acked_at := messages.marked_at(db, agent, message, "acked_at"):
            return acked_at
    if _was_knocked(session, agent, message["id"], now):
        return leases.acknowledge_knock(db, agent, message["id"], times.iso(now))
    whose = "your own broadcast" if message["recipient"] == "*" else f"addressed to {message['recipient']}"
    raise MailError("not_recipient", f"{message['id']} is {whose}. Only a recipient can ack, so nothing was acked.")


@operation(
    arguments.YOU,
    Arg("message_id", limits.ids, "one or more", "Ids or unique prefixes of them.", dest="ids"),
    Arg("--all", limits.switch, "all you have read"),
    retry="safe",
    callers=("key", "model"),
    exclusive=(("all", "ids"),),
    manual=Manual(
        "Record that you acted on mail.",
        "Only a recipient can. A batch is all or nothing, and a repeat keeps the first time.",
        "agent acked_at count message_ids",
        ("ack web:api ID", "ack web:api --all"),
        sometimes={"message_id": "When exactly one id was given.", "notices": "As for `receive`."},
        mutating=True,
    ),
)
def ack(session: Session, agent: str, *ids: str, all: bool = False) -> Acked:
    if not (ids or all):
        raise MailError("usage", "Missing MESSAGE_ID. Give one or more ids, or --all for all that you have read.")
    if notice := states.caution(session, agent):
        return {"agent": agent, "acked_at": times.iso(times.now()), "count": 0, "message_ids": [], "notices": [notice]}
    acked: dict[str, str] = {}
    problems = Problems()
    with session.writing() as now:
        unacked = Mail(session.db, agent, ()).choose("unacked", EVERYTHING) if all else []
        for given in ids or [envelope["id"] for envelope in messages.envelopes(session.db, unacked)]:
            with problems:
                message = visibility.find(session, given, now)
                acked[message["id"]] = _ack(session, agent, message, now)
        problems.raise_any()
        Act(session, now, agent).show_life()
    latest = max(acked.values(), key=lambda at: times.parse(at) or 0, default=times.iso(now))
    result: Acked = {"agent": agent, "acked_at": latest, "count": len(acked), "message_ids": list(acked)}
    return {"message_id": next(iter(acked)), **result} if len(ids) == 1 else result
