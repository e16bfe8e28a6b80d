"""The mail that carries a task: delivering it, holding it back, and passing on the reports that it waited for."""

from __future__ import annotations

from agent_mail.base import names, times
from agent_mail.base.session import Step
from agent_mail.mail import messages, notices, visibility
from agent_mail.mail.outgoing import Draft, titled
from agent_mail.team import agents, conversations
from agent_mail.work import jobs, store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.team.events import Act
    from agent_mail.work.obligations import Obligation, Task


def prerequisites(act: Act, task: Task) -> list[Task]:
    found = (store.task(act.db, each, act.now) for each in task.prerequisites)
    return [needed for needed in found if needed]


def unmet(act: Act, task: Task) -> list[Task]:
    return [needed for needed in prerequisites(act, task) if not task.is_free_of(needed)]


def settle_start(act: Act, task: Task) -> None:
    """Offer the task if it is free of all that it comes after. Else it waits, and notes what has fallen through."""
    waits_for = unmet(act, task)
    fallen = next((needed.id for needed in waits_for if needed.has_fallen_through), None)
    task.enter("waiting" if waits_for else "offered", act.now, fallen)


def _takers(act: Act, task: Task) -> list[str]:
    if not task.is_pool:
        return [task.assignee]
    return [name for name in agents.members(act.db, names.project_of(task.assignee)) if name != task.sender]


def who_has(act: Act, task: Task) -> list[str]:
    """Those who may be acting on it: its assignee once it has reported, and else whoever was shown the offer."""
    if task.state == "waiting":
        return []
    if task.state != "offered":
        return [task.assignee]
    shown = [each["recipient"] for each in messages.deliveries(act.db, task.id, act.now) if each["was_shown"]]
    return [name for name in dict.fromkeys(shown) if names.matches(name, [task.assignee])]


def withhold(act: Act, task: Task, but: str = "") -> None:
    """Keep its unread deliveries back from all but one agent."""
    for each in messages.deliveries(act.db, task.id, act.now):
        if each["is_unread"] and each["recipient"] != but:
            messages.withhold(act.db, each["id"], times.iso(act.now))


def again(act: Act, obligation: Obligation, remark: str) -> Draft:
    """A new message in the thread, which stands for the question or task as the first did.

    It comes from the author, so `remark` may hold the words of nobody else.
    """
    original = messages.by_id(act.db, "", obligation.id)
    if original:
        draft = Draft.repeating(act, original, obligation.id)
    else:
        draft = Draft(act, obligation.subject, reply_to=obligation.id)
        draft.sender, draft.via = obligation.author, obligation.via
    draft.body = "\n\n".join(filter(None, [remark, draft.body]))
    return draft


def its_thread(act: Act, obligation: Obligation, reader: str) -> str:
    step = Step("read", reader.replace("*", "NAME"), thread=messages.short_id(act.db, obligation.id))
    return f"Its thread: {act.session.word(step)}"


def _held_back(act: Act, task: Task) -> dict[str, str]:
    """The message that waits for each taker. Only the latest delivery counts: a move has replaced the earlier ones."""
    deliveries, takers = messages.deliveries(act.db, task.id, act.now), _takers(act, task)
    latest = [each for each in deliveries if each["batch"] == deliveries[-1]["batch"] and each["is_withheld"]]
    return {each["recipient"]: each["id"] for each in latest if each["recipient"] in takers}


def release(act: Act, task: Task) -> None:
    """Deliver a task that has waited."""
    held, draft = _held_back(act, task), again(act, task, "It can start now.")
    for taker in _takers(act, task):
        if taker in held:
            messages.let_through(act.db, held[taker])
            act.session.wake(taker)
        else:
            draft.post(taker, about=task.id)
    pass_on_context(act, task)


def return_to_pool(act: Act, task: Task) -> Task:
    """A turn takes a pool's task unasked, so a no leaves it to the members that have not had it, if there are any."""
    offered = task.copy()
    offered.give_to(f"{names.project_of(task.assignee)}:*")
    offered.enter("offered", act.now)
    held = _held_back(act, offered)
    held.pop(task.assignee, None)
    if not any(conversations.takes_pool(act.db, member) for member in held):
        return task
    store.update(act.db, task, offered)
    for message_id in held.values():
        messages.let_through(act.db, message_id)
    act.session.wake(*held)
    return offered


def post_report(draft: Draft, task: Task, state: str, quiet: bool = False, cc: str = "") -> str:
    draft.subject = titled(f"{state.capitalize()}: ", task.subject)
    return draft.post(task.sender, role="report", about=task.id, detail=state, quiet=quiet, cc=cc)


def pass_report(act: Act, finished: Task, task: Task, quiet: bool = False) -> bool:
    """Copy the report on `finished` to whoever has `task`. False if there is none that may be passed on."""
    report_id = messages.last_report(act.db, finished.id) if finished.state == "done" else None
    report = messages.by_id(act.db, "", report_id) if report_id else None
    if not (report and visibility.may_pass_on(task, [report["sender"], report["recipient"]])):
        return False
    draft = Draft.repeating(act, report, task.id)
    for taker in _takers(act, task):
        if taker not in (report["sender"], report["recipient"]):
            copy_id = draft.post(taker, role="report", about=finished.id, detail="done", quiet=quiet)
            if finished.result:
                jobs.store_result(act.db, copy_id, finished.result)
    return True


def hold_correction(draft: Draft, task: Task) -> None:
    """A reply to a task that still waits would mean nothing to those who have not had the task."""
    held = [head["id"] for head in draft.stored if head["recipient"] in _takers(draft.act, task)]
    for each in held:
        messages.withhold(draft.act.db, each, times.iso(draft.now))
    if held:
        draft.notices.append(notices.notice("with_task", "The task still waits. This is delivered with it."))


def pass_on_context(act: Act, task: Task) -> None:
    """The task has been delivered. With it go the replies that were held, and the reports that it waited for."""
    for taker in _takers(act, task):
        for each in messages.held_replies(act.db, task.id, taker):
            messages.let_through(act.db, each)
    for needed in prerequisites(act, task):
        pass_report(act, needed, task, quiet=True)
