"""A turn in the mailbox: it takes its mail, tells how it goes, and ends. Each call may be repeated."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from agent_mail.base import times
from agent_mail.base.records import Delivery, Item
from agent_mail.base.session import Session, Step
from agent_mail.base.text import one_line
from agent_mail.harness import activity
from agent_mail.inbox import delivery
from agent_mail.mail import leases, messages
from agent_mail.mail.leases import give_back, lease
from agent_mail.mail.outgoing import Draft, titled
from agent_mail.mail.waiting import Mail
from agent_mail.run import ask_person, brakes, records, rows, schedule
from agent_mail.run.records import Body, Count, Ending, Handout, Id, Progress, RunTerms, run_operation
from agent_mail.run.rows import TurnRow
from agent_mail.team import conversations
from agent_mail.team.events import Act
from agent_mail.work import changes, store, task_mail
from agent_mail.work.store import behind

_AGENTS_STATE: dict[records.Failure | None, conversations.Failure] = {
    "limit": "rate_limited",
    "bill": "unauthorized",
    "login": "unauthorized",
}
# No limit lasts longer, so a later reset is a misreading.
_LATEST_RESET = 32 * times.DAY


def _open_turn(session: Session, terms: RunTerms, turn_id: str) -> TurnRow | None:
    turn = rows.turn(session.db, turn_id)
    return turn if turn and turn.run == records.run_id(session, terms) and turn.ended is None else None


def _carried(session: Session, turn: TurnRow) -> list[leases.Lease]:
    return leases.of(session.db, turn.agent, turn.conversation)


def _messages_in(carried: list[leases.Lease]) -> list[str]:
    return [each["item"] for each in carried if each["due"] is None]


def _choose_mail(session: Session, turn: TurnRow, size: int, now: int) -> tuple[Delivery | None, str | None]:
    """With the holder of its leases."""
    inbox = schedule.inbox_for_turn(session, turn.agent, now, with_knocks=turn.alone is None, turn=turn)
    if turn.alone is None:
        if not (inbox.loud(braked=True) or inbox.merged_knocks()):
            return None, None
        return delivery.deliver(inbox, size, unasked=True)
    one, rowid = delivery.Packer(inbox, size), messages.rowid_of(session.db, turn.alone)
    if rowid is None or inbox.is_paused or not inbox.mail.is_unread(turn.alone):
        return None, None
    one.add_mail([rowid])
    one.add_rests()
    return {"mail": one.items, "remaining": 0}, lease(inbox, list(one.claims.values()), [])


def _take_tasks(session: Session, turn: TurnRow, now: int) -> set[str]:
    """A turn takes the tasks that it carries. Returns the short ids of the messages that deliver them."""
    act, deliveries = Act(session, now, turn.agent), set()
    for each in _carried(session, turn):
        task_id, _, _ = behind(act.db, each["item"].removeprefix(leases.KNOCK))
        task = store.task(act.db, task_id, now) if task_id else None
        if task is None or not task.is_open:
            continue
        if task.assignee != turn.agent and not (task.is_pool and task.id == turn.task):
            continue
        if task.state == "offered":
            taken = task.copy()
            taken.assignee, taken.was_pool = turn.agent, task.was_pool or task.is_pool
            taken.enter("working", now)
            changes.commit(act, task, taken, "reported", has_heard=[task.sender])
            task_mail.withhold(act, taken, but=turn.agent)
        if task.state in ("offered", "working") and each["due"] is None:
            deliveries.add(messages.short_id(act.db, each["item"]))
    return deliveries


def _mark_as_taken(session: Session, turn: TurnRow, item: Item) -> None:
    """It was worded before the turn took it."""
    done = session.word(Step("report", turn.agent, item["task"], state="done", body="TEXT"))
    item.pop("state", None)
    item["offered"] = True
    if turn.harness:
        item.pop("next", None)
        item["when_done"] = done
    else:
        item["next"] = [done]


def _hand_out(session: Session, turn: TurnRow, delivery: Delivery, now: int) -> Handout:
    db = session.db
    history, taken = rows.history(db, turn.agent, turn.history, turn.place), _take_tasks(session, turn, now)
    tries = {messages.short_id(db, each.message): each for each in rows.tries(db, turn.agent).values()}
    known = []
    for item in delivery["mail"]:
        if item.get("type") == "knock":
            continue
        if item["id"] in taken:
            _mark_as_taken(session, turn, item)
        if earlier := tries.get(item["id"]):
            item["again"] = earlier.count
            if history and earlier.known_in == history["id"] and item.get("type") != "resolved":
                known.append(item["id"])
    if turn.alone:
        is_retry = rows.tries(db, turn.agent)[turn.alone].failures > conversations.FAILURES_TO_SET_ASIDE
    else:
        is_retry = rows.failing(db, turn.agent)[0] > 1
    return {"delivery": delivery, "history": history, "known": known, "is_retry": is_retry, "cap": turn.cap}


def what_began_it(delivery: Delivery) -> str:
    """It follows "a turn with"."""
    first, *others = delivery["mail"]
    more = f" (and {len(others)} more)" if others else ""
    if first.get("type") == "knock":
        return f"a knock{more}: {one_line(first['body'].splitlines()[0], 200)}"
    return f"mail from {first['from']}: {one_line(first['subject'], 80)}{more}"


def _history_for(session: Session, turn: TurnRow, place: str) -> str:
    """An agent's first task of a job begins a conversation. Mail of a job in which it has none continues its latest."""
    if turn.task or (turn.job and rows.history(session.db, turn.agent, turn.job, place)):
        return turn.job
    return rows.latest_history(session.db, turn.agent, place)


@run_operation
def run_take(session: Session, *, terms: RunTerms, turn_id: Id, size: Count, place: str) -> Handout | None:
    """Lease `size` bytes of mail to the turn. One that finds nothing to do any more is forgotten."""
    db = session.db
    with session.writing() as now:
        turn = _open_turn(session, terms, turn_id)
        if turn is None:
            return None
        agent, key = turn.agent, turn.conversation
        if _carried(session, turn):  # The answer to an earlier call was lost.
            activity.Activity(session, key, now).cut_short()
        session.wake(agent)
        ask_person.settle_worktree(session, agent, now)
        if turn.harness:
            session.reader = agent
        may_begin = conversations.get(db, key)["holds"] and not turn.stop
        delivery, holder = _choose_mail(session, turn, size, now) if may_begin else (None, None)
        if delivery is None or holder is None:
            rows.forget_turn(db, turn.id)
            return None
        activity.record_stalls(session, agent, now)
        activity.Activity(session, key, now).busy()
        if rows.failing(db, agent)[0] <= 1:  # One failure is no reason to alarm anyone while the next turn works.
            conversations.update(db, key, now, failing_since=None)
        leased = leases.of(db, agent, holder)
        leases.carry(db, leased, key, "tool", now)
        whole = _messages_in([each for each in leased if each["seen_to"] is None])
        if not turn.cause:
            store.add_usage(db, turn.task, turn.job, turns=1)
        turn = turn._replace(history=_history_for(session, turn, place), cause=what_began_it(delivery))
        turn = turn._replace(place=place, mail=" ".join(whole), after_message=rows.newest_message(db))
        rows.save(db, turn)
        return _hand_out(session, turn, delivery, now)


@run_operation
def run_drop(session: Session, *, terms: RunTerms, turn_id: Id, trouble: Body = "") -> None:
    """The turn's worktree did not get ready, so it is not counted. With `trouble`, a person is asked to mend that."""
    with session.writing() as now:
        if turn := _open_turn(session, terms, turn_id):
            rows.forget_turn(session.db, turn.id)
            session.wake(turn.agent)
            if trouble:
                act, subject = Act(session, now, turn.agent), f"The worktree of {turn.agent} cannot be made ready."
                ask_person.about_obstacle(act, "no_worktree", ask_person.WORKTREE, subject, trouble)


def _pass_on_answer(session: Session, turn: TurnRow, text: str, now: int) -> None:
    """What a model says to a person's plain mail is meant for them, though it has sent nothing."""
    db = session.db
    if not text.strip() or rows.has_sent_since(db, turn.agent, turn.after_message):
        return
    given = [*turn.mail.split(), *_messages_in(_carried(session, turn))]  # What it has acked is no longer carried.
    carried = rows.mail(db, [messages.rowid_of(db, each) or 0 for each in given])
    plain = {each.sender: each.id for each in carried if each.is_from_person and not (each.is_question or each.is_work)}
    for person, message_id in plain.items():
        subject = titled("Re: ", messages.find(db, message_id)["subject"])
        Draft(Act(session, now, turn.agent), subject, text, reply_to=message_id).post(person)


def _settle(session: Session, turn: TurnRow, final_text: str, now: int) -> None:
    """A good result has come. Until its process ends, the agent may have a job running."""
    db = session.db
    _pass_on_answer(session, turn, final_text, now)
    carried = _messages_in(_carried(session, turn))
    activity.Activity(session, turn.conversation, now).idle(has_background_job=True)
    read = {each for each in rows.tries(db, turn.agent) if not Mail(db, turn.agent, ()).is_unread(each)}
    other_tasks = {task.id for task in store.in_working(db, now, turn.agent)} - {turn.task}
    rows.forget_tries(db, turn.agent, [*carried, *(read - other_tasks)])


def _note(session: Session, turn: TurnRow, progress: Progress, now: int) -> TurnRow:
    db = session.db
    if history := progress.get("history"):
        rows.save_history(db, turn.agent, turn.history, turn.place, history, now)
    account = rows.account(db, turn.run, turn.harness)
    if account and progress.get("has_answer") and turn.began >= account.since:
        rows.forget_account(db, turn.run, turn.harness)
        session.wake(turn.agent)
    _take_tasks(session, turn, now)  # A hook may have brought one.
    good_results = progress.get("good_results") or 0
    if good_results > turn.good_results:
        _settle(session, turn, progress.get("final_text") or "", now)
    noted = turn._replace(
        seen=now,
        process=progress.get("process"),
        prompted=progress.get("prompted"),
        good_results=good_results,
        tokens=progress.get("tokens"),
        cost=progress.get("cost"),
        is_notional=bool(progress.get("is_notional")),
    )
    rows.save(db, noted)
    tokens, cost = (noted.tokens or 0) - (turn.tokens or 0), (noted.cost or 0) - (turn.cost or 0)
    store.add_usage(db, turn.task, turn.job, tokens=tokens, cost=cost)
    return noted


@run_operation
def run_pulse(
    session: Session, *, terms: RunTerms, turn_id: Id, progress: Progress, steps: Sequence[str] = ()
) -> float | None:
    """The turn still runs, so it keeps its mail. Returns its cap, which grows while more of the budget is left."""
    db = session.db
    with session.writing() as now:
        turn = _open_turn(session, terms, turn_id)
        if turn is None:
            return None
        turn = _note(session, turn._replace(steps="\n".join(steps)), progress, now)
        leases.carry(db, _carried(session, turn), turn.conversation, "tool", now)
        if not turn.good_results:
            activity.Activity(session, turn.conversation, now).alive()
        member = rows.member(db, turn.agent)
        if member and member.own_cap is None and turn.cap is not None and (turn.cost or 0) >= turn.cap:
            more = brakes.Round(session, terms, rows.members(db, turn.run), now).share(member)
            turn = turn._replace(cap=None if more is None else (turn.cost or 0) + more)
            rows.save(db, turn)
        return turn.cap


def take_up_again(session: Session, agent: str, key: str, now: int) -> None:
    """Open work whose turn was cut short knocks at once, as after a failure."""
    if leases.has_work(session.db, agent) and conversations.get(session.db, key)["failing_since"] is None:
        conversations.update(session.db, key, now, failing_since=now, failure="failed")


def _count_tries(session: Session, turn: TurnRow, now: int) -> None:
    """A turn that fails with only knocks counts against its task, though that has been read."""
    db = session.db
    is_blamed = turn.outcome in ("failed", "timeout") and turn.failure not in records.BLAMELESS_FAILURES
    earlier = rows.tries(db, turn.agent)
    tried = _messages_in(_carried(session, turn))
    if is_blamed and turn.task and not tried:
        tried = [turn.task]
    for message_id in tried:
        tries = earlier.get(message_id) or rows.Tries(turn.agent, message_id)
        tries = tries._replace(count=tries.count + 1)
        if is_blamed:
            tries = tries._replace(failures=tries.failures + 1, since=tries.since or now, failed_at=now)
        if turn.prompted and message_id in turn.mail.split():
            tries = tries._replace(known_in=turn.prompted)
        rows.save(db, tries)


def _hold_account(session: Session, turn: TurnRow, resets_at: int | None, now: int) -> None:
    """Turns that were running already fail together, and count as one failure."""
    earlier = rows.account(session.db, turn.run, turn.harness)
    failures = earlier.failures if earlier else 0
    if resets_at and now < resets_at < now + _LATEST_RESET:
        rows.save(session.db, rows.Account(turn.run, turn.harness, now, resets_at, failures, has_reset=True))
    elif earlier is None or turn.began >= earlier.since:
        until = now + activity.backoff(failures)
        rows.save(session.db, rows.Account(turn.run, turn.harness, now, until, failures + 1, has_reset=False))


def _fail(session: Session, turn: TurnRow, resets_at: int | None, now: int) -> None:
    db, key = session.db, turn.conversation
    if turn.failure in records.ACCOUNT_FAILURES:
        _hold_account(session, turn, resets_at, now)
    if turn.alone and turn.failure not in records.BLAMELESS_FAILURES:
        activity.Activity(session, key, now).cut_short()  # The message backs off, and holds up no other.
    else:
        activity.Activity(session, key, now).failed(_AGENTS_STATE.get(turn.failure, "failed"))
        conversations.update(db, key, now, failing_since=rows.failing(db, turn.agent)[1] or now)
    if member := rows.member(db, turn.agent):
        ask_person.about_failure(session, member, turn, now)


def _record(session: Session, turn: TurnRow, ending: Ending, now: int) -> None:
    seconds = ((turn.seen if turn.outcome == "lost" else now) - turn.began) / times.SECOND
    details: dict[str, Any] = {"outcome": turn.outcome, "seconds": round(seconds, 3)}
    details.update(tokens=turn.tokens, cost=turn.cost, denied=ending.get("denied") or None)
    if turn.outcome != "ok":
        if turn.status is not None:
            details["signal" if turn.status < 0 else "status"] = abs(turn.status)
        member = rows.member(session.db, turn.agent)
        details.update(failure=turn.failure, log=member.log if member else None)
    known = {key: value for key, value in details.items() if value is not None}
    Act(session, now, turn.agent).record("turn", note=ending.get("note"), **known)


def close(session: Session, turn: TurnRow, ending: Ending, now: int) -> None:
    """A good result stands, whatever the process did next."""
    db, key = session.db, turn.conversation
    turn = turn._replace(
        ended=now, outcome=ending["outcome"], status=ending.get("status"), failure=ending.get("failure"), steps=""
    )
    if turn.good_results:
        turn = turn._replace(outcome="ok", failure=None)
    elif turn.failure == "cap" and turn.cap is not None:
        turn = turn._replace(cost=turn.cost or turn.cap)  # Or a turn with no figure could repeat for free.
    rows.save(db, turn)
    _count_tries(session, turn, now)
    if turn.outcome == "ok":
        give_back(session, turn.agent, _carried(session, turn))  # It came after the result.
        activity.Activity(session, key, now).idle()
        if turn.alone and leases.has_work(db, turn.agent):
            conversations.update(db, key, now, failing_since=rows.failing(db, turn.agent)[1])
    elif turn.outcome in ("stopped", "capped"):
        activity.Activity(session, key, now).alive()
        activity.Activity(session, key, now).cut_short()
    else:
        _fail(session, turn, ending.get("resets_at"), now)
    if turn.outcome == "capped":
        take_up_again(session, turn.agent, key, now)
    _record(session, turn, ending, now)
    session.wake(turn.agent)


@run_operation
def run_finish(session: Session, *, terms: RunTerms, turn_id: Id, progress: Progress, ending: Ending) -> None:
    with session.writing() as now:
        if turn := _open_turn(session, terms, turn_id):
            close(session, _note(session, turn, progress, now), ending, now)
