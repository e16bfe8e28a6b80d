"""`receive`: the most pressing mail that fits one tool output, in its lean form."""

from __future__ import annotations

from agent_mail.base import arguments, limits, text
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.session import Session, Step
from agent_mail.inbox.delivery import Packer, choose, deliver, fit, plain_item
from agent_mail.mail import leases, messages, visibility
from agent_mail.mail.waiting import Inbox
from agent_mail.team import agents, states

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Delivery, Handover, Json, Message, Notice, Receipt


def _long_message(session: Session, agent: str, given: str, start: int, now: int) -> Message:
    message = messages.by_id(session.db, agent, visibility.find(session, given, now)["id"])
    if message is None:
        raise messages.not_found(given)
    if "retracted" in message:
        raise MailError("resolved", f"{given} was retracted by {message['sender']}. Do not act on it.")
    if start >= (size := len(str(message["body"]))):
        length = text.counted(size, "character")
        raise MailError("invalid_value", f"{given} has only {length}. Run its `more` as printed.")
    return message


def _part(session: Session, agent: str, part: str, budget: int, caution: Notice | None) -> Handover:
    given, _, offset = part.partition("@")
    start, holder, marks = int(offset), None, not caution
    if caution:
        budget -= text.cost({"notices": [caution]})
    with session.writing() as now:
        message = _long_message(session, agent, given, start, now)
        if marks:
            leases.acted_on(session, agent, message["id"], now)  # It has this command from the part before.
        inbox = Inbox(session, agent, now, with_knocks=False)
        item, seen_to = fit(session, agent, plain_item(session, message), Packer(inbox, budget).room, start)
        if marks and start <= leases.parts_begun(session.db, agent).get(message["id"], -1):
            holder = leases.lease(inbox, [{"item": message["id"], "seen_to": seen_to}], [])
        delivery: Delivery = {"mail": [item], "remaining": Inbox(session, agent, now, with_knocks=False).unread()}
    if caution:
        delivery["notices"] = [caution]
    elif delivery["remaining"] and "more" not in item:
        delivery["next"] = [session.word(Step("receive", agent))]
    return {"result": delivery, "holder": holder}


def _wait(session: Session, agent: str, seconds: float, budget: int) -> Handover:
    from agent_mail.inbox.watch import Watch

    def settle(inbox: Inbox, found: bool) -> Handover:
        agents.update(session.db, agent, receives=1)
        if found:
            delivery, holder = deliver(inbox, budget, unasked=True)
            return {"result": delivery, "holder": holder}
        delivery = {"mail": [], "remaining": inbox.unread(), "next": [session.word(Step("receive", agent, wait=True))]}
        if inbox.is_paused:
            delivery["paused"] = True
        return {"result": delivery, "holder": None}

    return Watch(session, agent).run(lambda inbox: bool(inbox.loud() or inbox.merged_knocks()), seconds, settle)


def _look_on(session: Session, agent: str, notice: Notice, budget: int) -> Handover:
    """It never waits, since a watch under that name would pass for its reader's."""
    with session.reading() as now:
        delivery, _, _ = choose(Inbox(session, agent, now), budget - text.cost({"notices": [notice]}))
    delivery.pop("next", None)  # The same command would only show the same mail.
    for item in delivery["mail"]:  # These are the reader's to run.
        item.pop("to_answer", None)
        item.pop("if_answered", None)
    return {"result": {**delivery, "notices": [notice]}, "holder": None}


def _receive(session: Session, agent: str, timeout: float | None, part: str | None, budget: int) -> Handover:
    caution = states.caution(session, agent)
    if part:
        return _part(session, agent, part, budget, caution)
    if caution:
        return _look_on(session, agent, caution, budget)
    if timeout is not None:
        return _wait(session, agent, timeout, budget)
    with session.reading() as now:  # An empty inbox never waits for the write lock.
        has_mail = Inbox(session, agent, now, with_knocks=False).unread()  # Knocks cost more to find.
        is_empty = not (has_mail or Inbox(session, agent, now).knocks)
    if is_empty:
        leases.note_empty_look(session, agent, receives=True)
        return {"result": {"mail": [], "remaining": 0}, "holder": None}
    with session.writing() as now:
        delivery, holder = deliver(Inbox(session, agent, now), budget)
    return {"result": delivery, "holder": holder}


def _what_was_sent(receipt: Receipt) -> Json:
    """The part of a receipt that a wait after it repeats. It takes half of the delivery at most."""
    kept = ("task", "state", "waits_for", "notices", "duplicate", "unreachable")
    sent: Json = {"id": receipt["id"][:8], **{key: value for key, value in receipt.items() if key in kept}}
    if "task" in sent:
        sent["task"] = sent["task"][:8]
    if "waits_for" in sent:
        sent["waits_for"] = [each[:8] for each in sent["waits_for"]]
    if any(notice.get("needs_watch") for notice in sent.get("notices", [])):  # This wait is that watch.
        del sent["unreachable"]
        if others := [notice for notice in sent.pop("notices") if not notice.get("needs_watch")]:
            sent["notices"] = others
    while sent.get("notices") and text.size(sent) > limits.DELIVERY_BYTES // 2:
        sent["notices"] = sent["notices"][:-1]
    return sent


@operation(
    arguments.YOU,
    Arg("--wait", limits.switch, "until mail comes"),
    arguments.timeout(own=False),
    Arg("--part", limits.part, "from `more`", "ID@OFFSET, as in an item's `more`: the next part of a long body."),
    Arg("after", limits.receipt),
    Arg("budget", limits.count),
    retry="leased",
    callers=("key", "model"),
    pace="timed",
    exclusive=(("part", "wait"), ("part", "timeout")),
    manual=Manual(
        "Get your mail, most pressing first. It needs no ack.",
        "At most 8,000 bytes; the rest stays unread. The order is a person's mail, answers and questions, knocks, "
        "direct mail, broadcasts. With --wait it is a watch, and a timeout is exit 0 with no mail.",
        "mail remaining",
        ("receive web:api --wait", "receive web:api"),
        sometimes={
            "next": "The command to run, when more waits or a wait has timed out.",
            "notices": "not_your_mail: under hooks or `run`, a look at a person's mail or another live agent's marks "
            "nothing, and does not wait.",
            "paused": "True while you are paused: only a person's mail comes.",
            "held": "Knocks that are due, and come merged once the shortest interval has passed.",
        },
        notes={
            "mail": "Other keys only when they say something: type (knock, broadcast, cc, interim, closed, notice, "
            "retraction, resolved, pause), to, reply_to, refs, blocks, default_action, choices, choice, to_answer, "
            "if_answered, when_done, task, "
            " offered (true on a task for you to take), state, due (from now), due_at, "
            f"{', '.join(arguments.TASK_FACTS)}, "
            "caution (know this before you begin), needed_for (your task "
            "that waited for this report), replaces, via (the agent that wrote under a person's name), meant_for "
            "(whose mail you inherited), age (if an hour or more), continues_at (where a later part starts), "
            "again (under `run`: how many earlier turns have had it), "
            "more, next, ids (what a knock is about, for a program under `run`)."
        },
        item_fields="id from subject body",
    ),
)
def receive(
    session: Session,
    agent: str,
    *,
    wait: bool = False,
    timeout: float | None = None,
    after: Receipt | None = None,
    part: str | None = None,
    budget: int = limits.DELIVERY_BYTES,
) -> Handover:
    """A `timeout` implies `wait`. With `after`, the result also says what that receipt said, as `--wait` does."""
    if wait and timeout is None:
        timeout = limits.WAIT_SECONDS
    sent = _what_was_sent(after) if after else {}
    if sent.get("state") == "checking":  # The check begins only when this turn has ended.
        timeout = None
    handed = _receive(session, agent, timeout, part, budget - text.size(sent))
    if after and "state" in sent:
        from agent_mail.mail.outgoing import state_now

        with session.reading() as now:
            sent["state"] = state_now(session, after, now) or sent["state"]
    result = {**sent, **handed["result"]}
    if notices := [*sent.get("notices", []), *handed["result"].get("notices", [])]:
        result["notices"] = notices
    return {"result": result, "holder": handed["holder"]}
