"""Which name a git worktree gives to a conversation that starts in it.

A `join` at a terminal names the folder that it is run in. But a person also enrols a whole team from wherever they
stand. So until a conversation has used a folder's name, the shape of the team comes first: an agent goes to the
worktree that is called like it, and the team's lead to the main one.
"""

from __future__ import annotations

import zlib

from agent_mail.base import names, times
from agent_mail.team import agents, conversations
from agent_mail.team.agents import chain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.db import Database
    from agent_mail.base.session import Session

_MOST_ALIKE = 1000


def name_of(db: Database, worktree: str) -> str | None:
    name: str | None = db.value("SELECT agent FROM worktrees WHERE path = ?", (worktree,))
    return name


def set_name(db: Database, repository: str, worktree: str, agent: str) -> None:
    db.execute("INSERT OR REPLACE INTO worktrees VALUES (?, ?, ?)", (worktree, repository, agent))


def rename(db: Database, worktree: str, agent: str) -> None:
    repository = db.value("SELECT repository FROM worktrees WHERE path = ?", (worktree,))
    set_name(db, repository or worktree, worktree, agent)


def _forget(db: Database, agent: str, but: str = "") -> None:
    db.execute("DELETE FROM worktrees WHERE agent = ? AND path <> ?", (agent, but))


def _has_run_in(db: Database, agent: str) -> list[str | None]:
    """The worktrees of the conversations with this name. None stands for one that did not say."""
    return db.column("SELECT DISTINCT worktree FROM conversations WHERE agent = ?", (agent,))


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


def _project(repository: str, named: list[dict[str, str]]) -> str:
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
    if not facts.get("joined_at") or facts["left_at"] or facts["receives"]:
        return False
    return not _has_run_in(session.db, agent) and session.watches(agent, now).state == "never"


class Folder:
    def __init__(self, session: Session, repository: str, worktree: str, now: int) -> None:
        self._session, self._db, self._now = session, session.db, now
        self._repository, self._worktree = repository, worktree
        self._named = self._db.rows("SELECT path, repository, agent FROM worktrees")
        self._coordinators = agents.coordinators(self._db)
        self._team = {*self._coordinators, *self._coordinators.values()}
        self._last = name_of(self._db, worktree)
        self._project = _project(repository, self._named)
        self._own = "main" if worktree == repository else names.half_from(_parts(worktree)[-1], "agent")
        stem = f"{self._project}:{self._own}"
        self.made = [stem, *(f"{stem}-{number}" for number in range(2, _MOST_ALIKE))]

    def _is_awaited(self, agent: str) -> bool:
        return _is_awaited(self._session, agent, self._now)

    def _has_run_here(self, agent: str) -> bool:
        return self._worktree in _has_run_in(self._db, agent)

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
        if not (tried and tried["made"] and self._is_awaited(agent)):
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
            _forget(self._db, agent, but=self._worktree)
        is_settled = self._last in self._team and self._has_run_here(self._last)
        if self._last is None or (not is_settled and agent in self._of_the_team()):
            set_name(self._db, self._repository, self._worktree, agent)


def note_join(session: Session, repository: str, worktree: str, agent: str, names_coordinator: bool, now: int) -> None:
    """Name the folder in which a `join` was run at a terminal, unless that was only where the person stood."""
    db = session.db
    has_run_in = _has_run_in(db, agent)
    runs_elsewhere = bool(has_run_in) and worktree not in has_run_in
    if names_coordinator and runs_elsewhere:
        return
    last = name_of(db, worktree)
    if last is not None and worktree != repository:
        above = agents.coordinators(db)
        are_in_one_line = last in chain(agent, above)[1:] or agent in chain(last, above)[1:]
        if are_in_one_line and _is_awaited(session, last, now):  # The person is enrolling a whole team from here.
            _forget(db, last)
            return
    set_name(db, repository, worktree, agent)
