"""Taking mail back. What is unread is never delivered, whoever has read it is told, and the thread keeps it."""

from __future__ import annotations

from agent_mail.base import arguments, names, times
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Manual, operation
from agent_mail.base.session import Session, Step
from agent_mail.mail import leases, messages, visibility
from agent_mail.mail.outgoing import Draft, titled
from agent_mail.team import agents, conversations, states
from agent_mail.team.events import Act
from agent_mail.work import asking, changes, store, task_mail
from agent_mail.work.ladder import Climb
from agent_mail.work.open_work import OpenWork

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Retracted


def _stop_delivery(act: Act, copy: messages.Header, repliers: list[str]) -> list[str]:
    """Names those who have it. One that is being handed it, has seen a part, or has answered it unread, counts."""
    have_some = [*leases.holders_of(act.db, copy["id"], act.now), *leases.part_readers(act.db, copy["id"])]
    have_some += [name for name in repliers if copy["recipient"] in (name, "*") and name != copy["sender"]]
    if copy["recipient"] == "*":
        agents.drop_broadcast(act.db, copy["id"])
        return sorted({*messages.readers(act.db, copy["id"]), *have_some})
    was_unread = messages.withhold(act.db, copy["id"], times.iso(act.now))
    return sorted(set(have_some)) if was_unread else [copy["recipient"]]


def is_own_writing(facts: messages.Extras) -> bool:
    """A report or a notice tells of a change, which taking it back would not undo."""
    is_refusal = facts.get("about") and facts.get("via")
    return not (
        is_refusal or facts.get("role") in ("report", "retraction", "pause") or facts.get("detail") == messages.NOTICE
    )


def _require_owner(act: Act, message: messages.Header, climb: Climb | None) -> None:
    states.require_person_present(act.session, act.agent, "retract in that name")
    allowed = asking.may_retract(climb) if climb else [message["sender"]]
    is_allowed = climb.is_among(act.agent, allowed) if climb else act.agent in allowed
    if not is_allowed:
        owner, *people = allowed
        who = " or ".join([f"its sender, {owner},", *people])
        raise MailError("not_allowed", f"Only {who} may retract {message['id']}.", allowed=allowed)
    more = messages.extras(act.db, message["id"])
    if more.get("role") == "report":
        again = act.session.word(Step("report", act.agent, more["about"] or "", state="working"))
        raise MailError("not_allowed", f"A report has changed its task. Send another instead: {again}")
    if not is_own_writing(more):
        raise MailError("not_allowed", f"{message['id']} is the mailbox's notice of a change, and cannot be retracted.")


def _came_quietly(act: Act, copy: messages.Header, reader: str) -> bool:
    """An agent's broadcast starts no turn in another project, so taking it back must not either."""
    author = messages.extras(act.db, copy["id"]).get("via") or copy["sender"]
    if copy["recipient"] != "*" or names.is_person(author) or names.project_of(author) == names.project_of(reader):
        return False
    return conversations.holder(act.db, reader) is not None


def _take_back_copy(act: Act, copy_id: str, note: str | None, result: Retracted) -> None:
    copy, facts = messages.find(act.db, copy_id), messages.extras(act.db, copy_id)
    readers = _stop_delivery(act, copy, messages.repliers(act.db, copy_id, result["id"]))
    untold = [reader for reader in readers if reader not in result["told"]]
    if not facts.get("retracted_at"):
        messages.set_extras(act.db, copy_id, retracted_at=times.iso(act.now), note=note)
        draft = Draft(act, titled("Retracted: ", copy["subject"]), note or "", None, copy_id)
        if facts.get("about") not in (None, result["id"]):
            draft.subject = titled("Retracted: the remark on ", copy["subject"])
            draft.body = f"The task itself stands. {draft.body}".strip()
        for reader in untold:
            draft.post(reader, role="retraction", quiet=facts.get("quiet") or _came_quietly(act, copy, reader))
    result["told"] += untold
    if not readers:
        result["withheld"].append(copy["recipient"])


def _deliver_without_remark(act: Act, message_id: str) -> None:
    """The message carried a task too, which those who never saw it must still get."""
    task = store.task(act.db, messages.extras(act.db, message_id).get("about") or "", act.now)
    if task is None or not task.is_open or task.state not in ("offered", "waiting"):
        return
    deliveries = messages.deliveries(act.db, task.id, act.now)
    if deliveries[-1]["batch"] != message_id:
        return
    draft = task_mail.again(act, task, "It is yours to do.")
    for each in deliveries:
        if each["batch"] == message_id and not each["was_shown"]:
            draft.post(each["recipient"], about=task.id)
    if task.state == "waiting":
        task_mail.withhold(act, task)


def take_back(act: Act, given: str, note: str | None) -> Retracted:
    message = visibility.find(act.session, given, act.now)
    first = messages.extras(act.db, message["id"]).get("first") or message["id"]
    # Only its own id cancels a task. A message that sent it back or moved it is mail like any other.
    work = store.get(act.db, first, act.now)
    climb = OpenWork(act.session, act.now).of(work) if work else None
    _require_owner(act, message, climb)
    result: Retracted = {"id": first, "state": "retracted", "withheld": [], "told": []}
    for each in messages.copies(act.db, first):
        was_taken_back_alone = work and work.is_open and messages.extras(act.db, each).get("retracted_at")
        if not was_taken_back_alone:
            _take_back_copy(act, each, note, result)
    if not work:
        _deliver_without_remark(act, first)
    # A task may have been delivered to one agent several times.
    result["withheld"] = [name for name in dict.fromkeys(result["withheld"]) if name not in result["told"]]
    if climb and climb.obligation.is_open:
        changes.close(act, climb.obligation, note, retracted=True, has_heard=result["told"])
    return result


@operation(
    arguments.YOU,
    arguments.ID,
    arguments.NOTE,
    retry="safe",
    callers=("key", "model", "page"),
    manual=Manual(
        "Take back your message, question or task.",
        "Covers all copies. Unread mail is never delivered, and whoever has read it is told. The thread keeps it.",
        "id state withheld told",
        ("retract web:api ID",),
        notes={"withheld": "Recipients who will never get it.", "told": "Recipients who had it."},
        sometimes={"ended_turns": arguments.ENDED_TURNS},
        mutating=True,
        terse=True,
    ),
)
def retract(session: Session, agent: str, id: str, *, note: str | None = None) -> Retracted:
    with session.writing() as now:
        act = Act(session, now, agent)
        result = take_back(act, id, note)
        if ended := conversations.turns_stopped_at(act.db, now):
            result["ended_turns"] = ended
        act.show_life()
        return result
