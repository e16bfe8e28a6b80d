"""`--worktrees`: a git worktree and a branch for an agent. None is ever deleted or reset."""

from __future__ import annotations

import os
import subprocess
from typing import NamedTuple

from agent_mail.base.errors import MailError
from agent_mail.base.text import one_line
from agent_mail.run.program import Role
from agent_mail.system import commands, worktree


class Worktree(NamedTuple):
    folder: str
    branch: str


def _git(folder: str, *words: str) -> str:
    try:
        done = subprocess.run(
            ["git", *words],
            cwd=folder,
            env=commands.environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except OSError as error:
        raise MailError("no_worktree", f"--worktrees needs git, which cannot be run ({error.strerror}).") from None
    if done.returncode:
        said = one_line(os.fsdecode(done.stderr), 600)
        raise MailError("no_worktree", f"--worktrees failed at `git {' '.join(words[:2])}`: {said}")
    return os.fsdecode(done.stdout).rstrip("\r\n")


def _existing(folder: str) -> list[Worktree]:
    found = []
    for entry in _git(folder, "worktree", "list", "--porcelain").split("\n\n"):
        facts = {name: value for name, _, value in (line.partition(" ") for line in entry.splitlines())}
        found.append(Worktree(os.path.realpath(facts["worktree"]), facts.get("branch", "").removeprefix("refs/heads/")))
    return found


def provide(folder: str, agent: str) -> Worktree:
    """For `web:api` in the repository `shop`: the folder `shop-web-api` beside it, on the branch `web-api`."""
    branch = agent.replace(":", "-")
    existing = _existing(folder)
    wanted = Worktree(f"{worktree.find(folder)[0]}-{branch}", branch)
    # The agent may have moved to another branch, or a person may have moved the folder.
    own = [each for each in existing if each.folder == wanted.folder]
    own += [each for each in existing if each.branch == branch]
    if own and not os.path.isdir(own[0].folder):
        message = f"The worktree {own[0].folder} of {agent} is gone. Bring it back, or run: git worktree prune"
        raise MailError("no_worktree", message)
    if own:
        return own[0]
    if _git(folder, "branch", "--list", branch):
        _git(folder, "worktree", "add", wanted.folder, branch)
    elif _git(folder, "rev-list", "--all", "--max-count=1"):
        _git(folder, "worktree", "add", "-b", branch, wanted.folder, "HEAD")
    else:
        raise MailError("no_worktree", "--worktrees needs a commit to branch from. Make the first one.")
    return wanted


def spread(roles: dict[str, Role]) -> dict[str, Role]:
    """The first agent stays where it is, and is told where the others work."""
    lead, *further = roles.values()
    places = {role.agent: provide(role.folder, role.agent) for role in further}
    if places:
        listed = "; ".join(f"{agent} in {place.folder} on the branch {place.branch}" for agent, place in places.items())
        message = f"These agents each have a git worktree of your repository: {listed}."
        lead = lead._replace(notices=[{"code": "worktrees", "message": message}])
    return {lead.agent: lead} | {role.agent: role._replace(folder=places[role.agent].folder) for role in further}
