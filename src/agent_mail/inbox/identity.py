"""Which name a conversation has: from its folder, or by its choice. One live conversation holds a name.

A `join` at a terminal names the folder that it is run in. But a person also enrols a whole team from wherever they
stand. So until a conversation has used a folder's name, the shape of the team comes first: an agent goes to the
worktree that is called like it, and the team's lead to the main one.
"""

from __future__ import annotations

import zlib

from agent_mail.base import names, times
from agent_mail.base.session import Step
from agent_mail.mail import leases
from agent_mail.mail.leases import give_back
from agent_mail.team import agents, conversations, states
from agent_mail.team.agents import chain
from agent_mail.team.events import Act

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import HookEvent, Notice
    from agent_mail.base.session import Session
    from agent_mail.team.conversations import Conversation


_MOST_ALIKE = 1000


def _parts(path: str) -> list[str]:
    return path.replace("\\", "/").rstrip("/").split("/")


def _machine(path: str) -> str:
    """What stands before the path of a caller on another machine. A drive letter is none."""
    host, _, _ = _parts(path)[0].partition(":")
    return host if len(host) > 1 else ""


def _tag(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='backslashreplace')):08x}"[:6]


def _projects(repository: str) -> list[str]:
    """The names that a repository's project may have, the plainest first."""
    *_, parent, folder = ["", *_parts(repository)]
    folder = folder.removesuffix(".git")
    plain = names.half_from(folder, f"project-{_tag(folder)}")
    if plain == "human":
        plain = "humans"  # That project is for people.
    return [plain, f"{names.half_from(parent, _tag(parent))}-{plain}", f"{plain}-{_tag(repository)}"]


def _project(repository: str, named: list[conversations.Worktree]) -> str:
    """Of two repositories with one name, the second gets a longer one. On two machines they count as clones."""
    possible = _projects(repository)
    own = {names.project_of(each["agent"]) for each in named if each["repository"] == repository}
    for project in possible:
        if project in own:
            return project
    # A mailbox of 0.7.0 has `project` where a folder's name has no Latin letter.
    if "project" in own and possible[0].startswith("project-"):
        return "project"
    others = {
        names.project_of(each["agent"])
        for each in named
        if _machine(each["repository"]) == _machine(repository) and _projects(each["repository"])[0] == possible[0]
    }
    return next((project for project in possible if project not in others), possible[-1])


def _is_awaited(session: Session, agent: str, now: int) -> bool:
    """It has joined, and nothing has begun to take its mail."""
    facts = agents.get(session.db, agent)
    if not facts.get("joined_at"):
        return False
    if facts["left_at"] or facts["receives"]:
        return False
    if conversations.worktrees_of(session.db, agent):
        return False
    return session.watches(agent, now).state == "never"


class Folder:
    def __init__(self, session: Session, repository: str, worktree: str, now: int) -> None:
        self._session, self._db, self._now = session, session.db, now
        self._repository, self._worktree = repository, worktree
        self._named = conversations.worktrees(self._db)
        self._coordinators = agents.coordinators(self._db)
        self._team = {*self._coordinators, *self._coordinators.values()}
        self._last = conversations.worktree_name(self._db, worktree)
        self._project = _project(repository, self._named)
        self._own = "main" if worktree == repository else names.half_from(_parts(worktree)[-1], "agent")
        stem = f"{self._project}:{self._own}"
        self.made = [stem, *(f"{stem}-{number}" for number in range(2, _MOST_ALIKE))]

    def _is_awaited(self, agent: str) -> bool:
        return _is_awaited(self._session, agent, self._now)

    def _has_run_here(self, agent: str) -> bool:
        return self._worktree in conversations.worktrees_of(self._db, agent)

    def is_used(self) -> bool:
        """Whether anyone has joined in this repository, or is expected in it."""
        if any(each["repository"] == self._repository for each in self._named):
            return True
        return any(map(self._is_awaited, agents.members(self._db, self._project)))

    def _called_like_it(self) -> list[str]:
        """The folders `api` and `web-api` are both called like `web:api`."""
        joined_here = [each["agent"] for each in self._named if each["repository"] == self._repository]
        projects = dict.fromkeys([self._project, *map(names.project_of, joined_here)])
        short = self._own.removeprefix(f"{self._project}-")
        return [f"{project}:{name}" for project in projects for name in (self._own, short)]

    def _leads(self) -> list[str]:
        """Whoever is at the top of the project's team, unless a linked worktree was given that name."""
        project, below = self._project, sorted(self._coordinators)
        if self._last in self._team:
            project, below = names.project_of(self._last), [self._last]
        linked = {each["agent"] for each in self._named if each["path"] != each["repository"]}
        tops = []
        for agent in below:
            line = [name for name in chain(agent, self._coordinators) if names.project_of(name) == project]
            if line and line[-1] not in (agent, *linked):
                tops.append(line[-1])
        return list(dict.fromkeys(tops))

    def _replaces_made_name(self, agent: str, last: str) -> bool:
        """Someone tried an agent here with no team, and has joined one since."""
        tried = conversations.holder(self._db, last)
        if tried is None or not tried["made"]:
            return False
        if not self._is_awaited(agent):
            return False
        joined_at = times.parse(agents.get(self._db, agent)["joined_at"]) or 0
        return joined_at > tried["started"]

    def _of_the_team(self) -> list[str]:
        """The names that come before the one last joined here."""
        expected = self._called_like_it()
        if self._worktree == self._repository:
            expected += self._leads()
        if self._last is None:
            return list(filter(self._is_awaited, expected))
        expected = [name for name in expected if name in self._team]
        if self._last not in self._team:
            return [name for name in expected if self._replaces_made_name(name, self._last)]
        if self._has_run_here(self._last):
            return [name for name in expected if self._has_run_here(name) and name not in self.made]
        return [name for name in expected if self._has_run_here(name) or self._is_awaited(name)]

    def candidates(self) -> list[str]:
        """The names that a conversation may take here if they are free, the best first."""
        elsewhere = {each["agent"] for each in self._named if each["path"] != self._worktree}
        last = [self._last] if self._last else []
        return [*self._of_the_team(), *last, *(name for name in self.made if name not in elsewhere)]

    def settle(self, agent: str) -> None:
        """Note that a conversation takes this name here. A second one in the folder does not rename it."""
        if self._is_awaited(agent):
            conversations.forget_worktrees(self._db, agent, but=self._worktree)
        if self._renames_folder(agent):
            conversations.name_worktree(self._db, self._repository, self._worktree, agent)

    def _renames_folder(self, agent: str) -> bool:
        if self._last is None:
            return True
        if self._last in self._team and self._has_run_here(self._last):
            return False
        return agent in self._of_the_team()


def _are_in_one_line(one: str, other: str, coordinators: dict[str, str]) -> bool:
    """Whether either reports to the other, directly or not."""
    return one in chain(other, coordinators)[1:] or other in chain(one, coordinators)[1:]


def note_join(session: Session, repository: str, worktree: str, agent: str, names_coordinator: bool, now: int) -> None:
    """Name the folder in which a `join` was run at a terminal, unless that was only where the person stood."""
    db = session.db
    has_run_in = conversations.worktrees_of(db, agent)
    runs_elsewhere = bool(has_run_in) and worktree not in has_run_in
    if names_coordinator and runs_elsewhere:
        return
    last = conversations.worktree_name(db, worktree)
    if last is not None and worktree != repository:
        enrols_a_team = _are_in_one_line(last, agent, agents.coordinators(db)) and _is_awaited(session, last, now)
        if enrols_a_team:
            conversations.forget_worktrees(db, last)
            return
    conversations.name_worktree(db, repository, worktree, agent)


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
    give_back(session, agent, leases.of(session.db, agent, key))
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
    conversations.update(db, key, now, agent=agent, holds=1, wanted=None, told="")
    if own["watched_for"]:
        conversations.update(db, key, now, watched_for=agent)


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
        conversations.name_worktree(db, conversations.repository_of(db, worktree), worktree, agent)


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


def _callers(session: Session, keys: list[str], agent: str) -> list[Conversation]:
    """A nested harness inherits its parent's id, so a conversation with no name is the one that is calling."""
    found = [conversations.get(session.db, key) for key in keys]
    for name in (agent, None):
        if named := [each for each in found if each["agent"] == name]:
            return named
    return found if len(found) == 1 else []


def _give_name(session: Session, conversation: Conversation, agent: str, how: str, now: int) -> None:
    db, key = session.db, conversation["id"]
    if conversation["activity"] is None:  # It has no hooks.
        conversations.update(db, key, now, agent=agent)
    elif how == "join":
        # A sub-agent's shell has its parent's id. The event that ends this tool call shows who ran it.
        conversations.update(db, key, now, wanted=agent)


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
    session: Session,
    keys: list[str],
    agent: str,
    how: str,
    now: int,
    names_coordinator: bool = False,
    take_over: bool = False,
) -> list[Notice]:
    """Record what `how` (join or watch) tells about the calling conversation."""
    if take_over and not keys:
        let_go(session, conversations.holder(session.db, agent), now)
    if session.caller["identity"] not in (None, agent):
        return []
    facts: list[Notice] = []
    for conversation in _callers(session, keys, agent):
        if take_over:
            rename(session, conversation, agent, now, by_force=True)
        elif _takes_name(session, conversation, agent, how, names_coordinator):
            _give_name(session, conversation, agent, how, now)
        else:
            continue
        facts += _about_binding(session, conversation, agent, now)
    return facts


def _for_folder(session: Session, event: HookEvent, now: int) -> tuple[str | None, int]:
    """The folder's best name that is free, and whether that was made from the folder."""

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
    if conversations.worktree_name(db, event["worktree"]) is None:
        conversations.name_worktree(db, event["repository"], event["worktree"], agent)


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
