"""Which name a conversation has: from its folder, or by its choice. One live conversation holds a name."""

from __future__ import annotations

from agent_mail.base.names import is_person
from agent_mail.base.session import Session, Step
from agent_mail.mail import leases
from agent_mail.team import agents, conversations, states
from agent_mail.team.agents import chain
from agent_mail.team.events import Act

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import HookEvent, Notice
    from agent_mail.team.conversations import Conversation


def rival(session: Session, key: str, agent: str, now: int) -> Conversation | None:
    """Another live conversation that holds the name."""
    holder = conversations.holder(session.db, agent)
    if holder is None or holder["id"] == key:
        return None
    return holder if states.is_live(session, holder, now) else None


def where(conversation: Conversation) -> str:
    if conversation["worktree"]:
        return f"{conversation['id']} in {conversation['worktree']}"
    return conversation["id"]


def let_go(session: Session, conversation: Conversation | None, now: int) -> None:
    """It no longer takes the mail of its name, and gives back what it carries."""
    if conversation is None or conversation["agent"] is None:
        return
    agent, key = conversation["agent"], conversation["id"]
    leases.give_back(session, agent, leases.of(session.db, agent, key))
    conversations.update(session.db, key, now, holds=0, waiter=None, told="")
    session.wake(agent)


def hold(session: Session, key: str, agent: str, now: int) -> None:
    db = session.db
    own, holder = conversations.get(db, key), conversations.holder(db, agent)
    if holder and holder["id"] == key:
        return
    let_go(session, holder, now)
    if own["agent"] != agent:
        let_go(session, own, now)
    watched_for = agent if own["watched_for"] else None
    conversations.update(db, key, now, agent=agent, holds=1, wanted=None, told="", watched_for=watched_for)


def rename(session: Session, conversation: Conversation, agent: str, now: int, by_force: bool = False) -> None:
    """Give the conversation the name that it has joined as. What was sent to its made name follows it."""
    db, key, before = session.db, conversation["id"], conversation["agent"]
    if by_force or not rival(session, key, agent, now):
        hold(session, key, agent, now)
    else:
        let_go(session, conversation, now)
    conversations.update(db, key, now, agent=agent, wanted=None, made=0)
    if conversation["made"] and before and before != agent:
        from agent_mail.work.leave import retire

        retire(Act(session, now, before), agent, is_renamed=True)
        agents.update(db, before, forgotten=1)
    if worktree := conversation["worktree"]:
        from agent_mail.inbox import worktree_names

        worktree_names.rename(db, worktree, agent)


def _takes_name(session: Session, conversation: Conversation, agent: str, how: str, names_coordinator: bool) -> bool:
    """A lead that runs `join` for a worker keeps its own name, or gets it back when it acts as itself."""
    current = conversation["agent"]
    if current is None or current == agent:
        return True
    coordinators = agents.coordinators(session.db)
    is_its_coordinator = agent in chain(current, coordinators)
    if how == "watch":
        return is_its_coordinator and conversation["activity"] is None
    if is_its_coordinator:
        return True
    if current in chain(agent, coordinators):
        return False
    enrols_another = names_coordinator and not conversation["made"]
    return not enrols_another


def _callers(found: list[Conversation], agent: str) -> list[Conversation]:
    """A nested harness inherits its parent's id, so a conversation with no name is the one that is calling."""
    for name in (agent, None):
        if named := [each for each in found if each["agent"] == name]:
            return named
    return found if len(found) == 1 else []


def _about_binding(session: Session, conversation: Conversation, agent: str, now: int) -> list[Notice]:
    before = conversation["agent"]
    if other := rival(session, conversation["id"], agent, now):
        fix = session.word(Step("join", agent, take_over=True))
        message = f"The hooks of {where(other)} take the mail of {agent}. To take it here: {fix}"
        return [{"code": "name_held", "message": message}]
    if before is None or before == agent or conversation["made"]:
        return []
    undo = session.word(Step("join", before))
    message = f"This conversation's hooks now serve {agent}, no longer {before}. To undo: {undo}"
    return [{"code": "hooks_identity", "message": message}]


def bind(
    session: Session, agent: str, how: str, now: int, names_coordinator: bool = False, take_over: bool = False
) -> list[Notice]:
    """Record what `how` (join or watch) tells about the calling conversation."""
    own = states.own_conversations(session)
    if take_over and not own:
        let_go(session, conversations.holder(session.db, agent), now)
    # With a person's name, an agent would take their mail, and write as them with no `via`.
    if is_person(agent) or session.caller["identity"] not in (None, agent):
        return []
    facts: list[Notice] = []
    for conversation in _callers(own, agent):
        if take_over:
            rename(session, conversation, agent, now, by_force=True)
        elif not _takes_name(session, conversation, agent, how, names_coordinator):
            continue
        elif conversation["activity"] is None:  # It has no hooks.
            conversations.update(session.db, conversation["id"], now, agent=agent)
        elif how == "join":
            # A sub-agent's shell has its parent's id. The event that ends this tool call shows who ran it.
            conversations.update(session.db, conversation["id"], now, wanted=agent)
        facts += _about_binding(session, conversation, agent, now)
    return facts


def _for_folder(session: Session, event: HookEvent, now: int) -> tuple[str | None, int]:
    """The folder's best name that is free, and whether that was made from the folder."""
    from agent_mail.inbox.worktree_names import Folder

    folder = Folder(session, event["repository"], event["worktree"], now)
    if event.get("only_if_used") and not folder.is_used():
        return None, False
    for name in folder.candidates():
        if not session.may_be(name) or agents.get(session.db, name).get("left_at"):
            continue
        if not rival(session, event["key"], name, now):
            folder.settle(name)
            Act(session, now, name).join()
            return name, name in folder.made
    return None, False


def _end_predecessor(session: Session, event: HookEvent, now: int) -> Conversation | None:
    """The conversation whose place in its process this one takes."""
    if not (event.get("continues") and "process" in event):
        return None
    before = conversations.last_in(session.db, event["process"], event["key"])
    if before is None or before["activity"] == "ended":
        return before
    conversations.update(session.db, before["id"], now, activity="ended", waiter=None)
    if before["agent"]:
        session.wake(before["agent"])
    return before


def _choose_name(session: Session, event: HookEvent, own: Conversation, now: int) -> tuple[str | None, int]:
    """The name, and whether it was made from a folder."""
    before = _end_predecessor(session, event, now)
    if agent := event.get("agent") or own["agent"]:
        return agent, own["made"]
    if before and before["agent"]:
        return before["agent"], before["made"]
    if event.get("may_name") and "worktree" in event:
        return _for_folder(session, event, now)
    return None, False


def _note_place(session: Session, event: HookEvent, own: Conversation, agent: str | None, now: int) -> None:
    db, key = session.db, event["key"]
    needs_process = event["kind"] == "start" or not own["process"]
    if needs_process and "process" in event:
        conversations.update(db, key, now, process=event["process"], started=now)
    if "worktree" not in event:
        return
    conversations.update(db, key, now, worktree=event["worktree"])
    if agent is None or event.get("agent"):
        return  # A name that the harness was started with says nothing about the folder.
    db.execute("INSERT OR IGNORE INTO worktrees VALUES (?, ?, ?)", (event["worktree"], event["repository"], agent))


def _confirm_join(session: Session, event: HookEvent, now: int) -> None:
    """Take the name that its shell has joined as, once an event shows that no sub-agent ran that `join`."""
    own = conversations.get(session.db, event["key"])
    if own["wanted"] is None or event.get("keeps_name"):
        return
    if event.get("agent"):
        conversations.update(session.db, own["id"], now, wanted=None)
    else:
        rename(session, own, own["wanted"], now)


def identify(session: Session, event: HookEvent, now: int) -> Conversation:
    """Give the event's conversation its name, and let it hold that name if no other live one does."""
    db, key = session.db, event["key"]
    _confirm_join(session, event, now)
    own = conversations.get(db, key)
    agent, made = _choose_name(session, event, own, now)
    if agent and not session.may_be(agent):
        agent = None
    may_join_later = event.get("may_name") and not event.get("only_if_used")
    if not any((agent, may_join_later, own["activity"])):
        return {**own, "agent": None}
    if agent and not rival(session, key, agent, now):
        hold(session, key, agent, now)
        if not agents.get(db, agent).get("joined_at"):
            Act(session, now, agent).join()
    elif own["agent"] != agent:
        let_go(session, own, now)
    conversations.update(db, key, now, agent=agent, made=made, wanted=own["wanted"])
    _note_place(session, event, own, agent, now)
    return conversations.get(db, key)
