"""What mail does to a question or task: asks it, answers it, or closes it."""

from __future__ import annotations

from agent_mail.base import names
from agent_mail.base.errors import MailError
from agent_mail.base.session import Step
from agent_mail.base.text import counted
from agent_mail.mail import channels, notices, visibility
from agent_mail.team import states
from agent_mail.team.events import Act, excerpt
from agent_mail.work import changes, questions, store, task_mail
from agent_mail.work.ladder import Climb, distinct
from agent_mail.work.obligations import Obligation, Question, Task
from agent_mail.work.open_work import OpenWork

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from typing_extensions import Unpack

    from agent_mail.base import records
    from agent_mail.mail.messages import Extras
    from agent_mail.mail.outgoing import Draft

_VERY_MANY = 100


def require(climb: Climb, agent: str, allowed: list[str], verb: str, hint: str = "") -> None:
    if not climb.is_among(agent, allowed):
        message = f"{agent} may not {verb} this {climb.obligation.noun}. Only {' or '.join(allowed)} may.{hint}"
        raise MailError("not_allowed", message, allowed=allowed)


def _people_in_charge(climb: Climb) -> list[str]:
    """The person at the top of a task's ladder counts even while it has not reached them.

    A reply, a move or a pause takes the task off their list, and must not take it out of their hands.
    """
    task = climb.obligation
    if not isinstance(task, Task):
        return []
    return [name for name in (*climb.askers(), climb.person) if names.is_person(name) and name != task.assignee]


def may_retract(climb: Climb) -> list[str]:
    """A person may call a task off, since resolving it would start the tasks after it."""
    return distinct(climb.asker, *_people_in_charge(climb))


def may_hand_on(climb: Climb) -> list[str]:
    """Who may send a task back, or give it to another."""
    task = climb.obligation
    if not isinstance(task, Task):
        return []
    above = [agent for agent in climb.holders if agent != task.assignee]
    return distinct(*climb.may_resolve(), *above, *_people_in_charge(climb))


def ask(draft: Draft, blocks: records.Blocks, terms: records.MailOptions) -> records.Obligation:
    """Store the question beside its message. Returns what the receipt says of it."""
    session, now = draft.session, draft.now
    question = changes.new(Question, draft, blocks)
    question.delegate = terms.get("delegate") or question.delegate
    question.default_action = terms.get("default_action")
    question.choices = terms.get("choices") or ()
    changes.begin(draft.act, question)
    rungs = OpenWork(session, now).ladder_of(question)
    session.wake(*rungs)  # Their watches have a new time to wake at.
    draft.notices += notices.about_name(session.db, terms.get("delegate"), draft.sender)
    if deaf := channels.about_person(session, rungs[-1], now):
        draft.unreachable = rungs[-1]
        # With no person set up this is true of every question, so then it costs one key and no notice.
        if rungs[-1] != names.OPERATOR or len(rungs) == 1 or deaf[0].get("needs_watch"):
            draft.notices += deaf
    if store.count_asked(session.db, draft.sender, _VERY_MANY) == _VERY_MANY:
        see = session.word(Step("open", draft.sender))
        message = f"You have {_VERY_MANY} or more open questions and tasks, and each keeps knocking. See them: {see}"
        draft.notices.append(notices.notice("many_questions", message))
    watch_state = session.watches(question.recipient, now).state
    return {**questions.terms(question), "watch_state": watch_state, "ladder": rungs}


def _note_answer(draft: Draft, question: Obligation, asker: str, more: Extras) -> None:
    """An answer counts as given, so all whose tasks are blocked on the question get it, if they may be shown it."""
    act = draft.act
    act.record("answered", question, question.sender, excerpt(draft.body), draft.stored[0]["id"])
    for task in store.blocked_on(act.db, question.id, act.now):
        has_it = task.assignee in (draft.sender, *(head["recipient"] for head in draft.stored))
        if not has_it and visibility.may_pass_on(task, [draft.sender, asker]):
            draft.post(task.assignee, **more)


def follow_reply(draft: Draft, **more: Unpack[Extras]) -> bool:
    """What a reply that has just been stored means for the open work above it. True if it answers a question."""
    act, message_id = draft.act, draft.stored[0]["id"]
    today = OpenWork(act.session, act.now)
    recipients = [head["recipient"] for head in draft.stored]
    answered = next((each for each in today.answered_by(message_id, draft.sender) if each.asker in recipients), None)
    if answered:
        _note_answer(draft, answered.obligation, answered.asker, more)
    for climb in today.open_above(message_id):
        task = climb.obligation
        if not isinstance(task, Task):
            # Their knocks have a new time. A bell only makes a watch look, so quiet mail still wakes nobody.
            act.session.wake(*climb.askers())
        elif task.state == "waiting" and draft.reply_to == task.id and not today.get(message_id):
            task_mail.hold_correction(draft, task)
        elif task.assignee in recipients and (act.agent in climb.askers() or climb.is_rung(act.agent)):
            changes.renew_reminders(act, task)
    return answered is not None


def chosen(act: Act, message_id: str, number: int) -> str:
    above = (questions.choices(each.obligation) for each in OpenWork(act.session, act.now).above(message_id))
    offered = next(filter(None, above), [])
    if number > len(offered):
        options = f"Give 1 to {len(offered)}." if offered else "Answer with --body."
        message = f"--choice {number} is too high: the question has {counted(len(offered), 'choice')}. {options}"
        raise MailError("invalid_value", message)
    return offered[number - 1]


def own_to_close(act: Act, message_id: str) -> Climb:
    """The acting agent's own question or task that this message answers."""
    for climb in OpenWork(act.session, act.now).above(message_id):
        if climb.is_among(act.agent, climb.may_resolve()):
            return climb
    message = f"{message_id} answers no question of yours, so --resolve has nothing to close. Nothing was sent."
    raise MailError("not_a_question", message)


def resolve(act: Act, climb: Climb, note: str | None, has_heard: Collection[str] = ()) -> Obligation:
    states.require_person_present(act.session, act.agent, "resolve in that name")
    work, answer = climb.obligation, None  # For an agent that tries to close what it owes.
    if isinstance(work, Task) and act.agent == work.assignee:
        answer = Step("report", act.agent, work.id, state="done")
    elif isinstance(work, Question) and climb.is_held_by(act.agent):
        answer = Step("reply", act.agent, work.id, body="TEXT")
    if act.agent != work.resolved_by:
        hint = f" To answer it: {act.session.word(answer)}" if answer else ""
        require(climb, act.agent, climb.may_resolve(), "resolve", hint)
    return changes.close(act, work, note, has_heard=has_heard) if work.is_open else work
