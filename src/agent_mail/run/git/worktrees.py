"""The worktrees of `run`: where each lies, whether it is ours, and mending it.

They are written as gitrepository-layout(5) describes. `git worktree add` can neither be repeated nor mend one.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from pathlib import Path

from agent_mail.run.git import calls, files
from agent_mail.run.git.calls import MARK, Git
from agent_mail.run.git.checks import Ran, run_command
from agent_mail.run.git.repository import Repository, key, pointer


@dataclass
class Worktree:
    """All but the first two fields are stored in its git folder."""

    repo: Repository
    gitdir: Path
    name: str  # The agent's, with `.check` added for the worktree in which its work is checked.
    folder: str
    start: str  # The commit that was put there.
    # The tree that is known to be kept elsewhere. It is "" while `run` is writing the files, which are then nobody's.
    kept: str = ""
    task: str | None = None  # Whose work the files are. While it is set, they may be ahead of that task's ref.
    is_in_turn: bool = False  # Whether a turn has begun since they were saved.
    prepared: str = ""  # A child of `start` with what was there beyond it before the first turn, if anything.
    prepared_modules: list[str] = field(default_factory=list)  # The trees of the submodules that had such files.
    secrets: list[str] = field(default_factory=list)  # The files that `.worktreeinclude` has brought.

    @property
    def git(self) -> Git:
        return self.repo.git(self.gitdir, Path(self.folder))

    def store(self) -> None:
        calls.write_record(self.gitdir / MARK, {each.name: getattr(self, each.name) for each in fields(self)[2:]})

    def place(self) -> str:
        """Where `run` was started. The commit may lack that folder."""
        root = Path(self.folder)
        if not files.is_within(root, self.repo.prefix):
            raise calls.refusal(f"{root / self.repo.prefix} has become a link. Start `run` in {self.repo.root}.")
        (root / self.repo.prefix).mkdir(parents=True, exist_ok=True)
        return str(root / self.repo.prefix)

    def show(self, commit: str) -> None:
        """Put the commit's files there, with its submodules and the person's included files."""
        git = self.git
        self.kept, self.task = "", None
        self.store()
        files.write(self.repo, git, commit, self.repo.root, self.secrets)
        included = files.included(self.repo)
        secrets = {*self.secrets, *included}
        if secrets:
            secrets -= set(git.paths("ls-files", "-z"))
        self.start, self.prepared, self.secrets = commit, "", sorted(secrets)
        self.store()
        files.copy_in(self.repo, git, [path for path in included if path in secrets])

    def modified(self) -> list[str]:
        """The tracked files that are not as the commit has them."""
        return self.git.paths("ls-files", "-z", "--modified")

    def prepare(self, may_fail: bool) -> Ran:
        """What it does to tracked files is undone, or the agent and the check would see a tree that never lands."""
        verdict = self.run(self.repo.prepare)
        if self.repo.prepare and (changed := self.modified()):
            self.git.run("checkout-index", "--force", "--index", "-z", "--stdin", stdin=calls.as_input(changed))
        if not (verdict.passed or may_fail):
            raise calls.refusal(f"--prepare failed in {self.place()}:\n{verdict.output}")
        return verdict

    def run(self, command: str | None) -> Ran:
        if not command:
            return Ran(True, "")
        imports = [str(Path(self.folder, name)) for name in self.repo.imports]
        return run_command(command, self.place(), self.repo.seconds, self.repo.stop, imports)


def all_ours(repo: Repository) -> list[Worktree]:
    records = {gitdir: calls.read_record(gitdir / MARK) for gitdir in repo.linked_gitdirs() if gitdir.is_dir()}
    return [Worktree(repo, gitdir, **record) for gitdir, record in records.items() if record]


def _usual_folder(repo: Repository, name: str) -> Path:
    """For `web:api` in the repository `shop`, `shop-web-api` beside it, or beside the outermost superproject."""
    anchor = repo.main or (repo.common.parent if repo.common.name.startswith(".") else repo.common)
    words = [anchor.name.removesuffix(".git"), name.replace(":", "-")]
    for above in anchor.parents:
        if (above / ".git").exists() and (above / ".gitmodules").exists():
            anchor = above
            words.insert(0, above.name)
    return anchor.parent / "-".join(words)


def _is_anothers(folder: Path, gitdir: Path) -> bool:
    """Whether something that is not our worktree has taken its place."""
    link = folder / ".git"
    if not files.is_within(folder, "") or folder.is_file() or (link.is_dir() and not link.is_symlink()):
        return True
    other = pointer(link)
    return other is not None and other != gitdir and pointer(other / "gitdir") == link


def _free_folder(repo: Repository, name: str, gitdir: Path) -> Path:
    """A folder whose `.git` still leads to our git folder is free too: only git has forgotten it."""
    usual = _usual_folder(repo, name)
    taken = {Path(each.folder) for each in all_ours(repo)}
    taken |= {link.parent for each in repo.linked_gitdirs() if (link := pointer(each / "gitdir")) and each != gitdir}
    numbered = (usual.with_name(f"{usual.name}-{number}") for number in itertools.count(2))
    for folder in itertools.chain([usual], numbered):
        if folder not in taken and (not os.path.lexists(folder) or pointer(folder / ".git") == gitdir):
            break
    return folder


def _made_by_0_8(repo: Repository, name: str) -> Worktree | None:
    """That release made a folder and a branch of the agent's name, and left no other mark."""
    branch = name.replace(":", "-")
    folder = Path(f"{repo.common.parent if repo.common.name == '.git' else repo.common}-{branch}")
    for gitdir in repo.linked_gitdirs():
        is_there = pointer(gitdir / "gitdir") == folder / ".git" and not _is_anothers(folder, gitdir)
        if not is_there or folder == repo.root or (gitdir / MARK).exists():
            continue
        if repo.home.commit_of(f"refs/heads/{branch}"):
            head = repo.home.commit_of(f"worktrees/{gitdir.name}/HEAD") or repo.base
            start = repo.home.ask("merge-base", head, repo.base) or repo.base_commit(repo.base)
            return Worktree(repo, gitdir, name, str(folder), start, kept=repo.home.tree_of(start))
    return None


def _find_or_add(repo: Repository, name: str) -> Worktree:
    for worktree in all_ours(repo):
        if worktree.name == name:
            return worktree
    with repo.lock("repository", "folders"):
        if not (added := _made_by_0_8(repo, name)):
            gitdir = repo.common / "worktrees" / f"agent-mail-{key(name).replace('%2E', '-')}"
            start = repo.base_commit(repo.base)
            folder = _free_folder(repo, name, gitdir)
            added = Worktree(repo, gitdir, name, str(folder), start, kept=repo.home.tree_of(start))
        added.store()
    return added


def _settle_folder(worktree: Worktree) -> None:
    """Follow a `git worktree move`, and give way to whatever has taken the folder's place."""
    repo, gitdir, before = worktree.repo, worktree.gitdir, (worktree.folder, worktree.kept)
    link = pointer(gitdir / "gitdir")
    if link and pointer(link) == gitdir:
        worktree.folder = str(link.parent)
    with repo.lock("repository", "folders"):
        if _is_anothers(Path(worktree.folder), gitdir):
            worktree.folder = str(_free_folder(repo, worktree.name, gitdir))
        folder = Path(worktree.folder)
        if not folder.exists() or not os.listdir(folder):
            worktree.kept = ""  # Its files were not deleted as part of any task.
        if (worktree.folder, worktree.kept) != before:
            worktree.store()
        folder.mkdir(parents=True, exist_ok=True)


def _mend_links(worktree: Worktree) -> None:
    repo, gitdir, folder = worktree.repo, worktree.gitdir, Path(worktree.folder)
    files.point(gitdir / "commondir", repo.common)
    head = gitdir / "HEAD"
    if not head.is_file() or not re.match(rb"ref: refs/|[0-9a-f]{40}", head.read_bytes()):
        is_reftable = (repo.common / "reftable").is_dir()
        if is_reftable:
            (gitdir / "reftable").mkdir(exist_ok=True)
        files.remove(head)
        head.write_bytes(b"ref: refs/heads/.invalid\n" if is_reftable else f"{worktree.start}\n".encode())
    files.point(gitdir / "gitdir", folder / ".git")
    files.point(folder / ".git", gitdir, "gitdir: ")


@contextlib.contextmanager
def using(repo: Repository, name: str) -> Iterator[Worktree]:
    """The worktree of that name, made or mended, and locked."""
    with repo.lock("worktree", name):
        worktree = _find_or_add(repo, name)
        _settle_folder(worktree)
        _mend_links(worktree)
        yield worktree


@contextlib.contextmanager
def for_check(repo: Repository, agent: str, commit: str) -> Iterator[Worktree]:
    """The agent's second worktree, with that commit alone. No leftover file can help a check, and none can land."""
    with using(repo, f"{agent}.check") as worktree:
        files.wipe(worktree.git)
        worktree.show(commit)
        yield worktree


def add_for_check(repo: Repository, agent: str, commit: str) -> None:
    """Ahead of time, so that the first landing does not wait for a whole checkout."""
    if not any(each.name == f"{agent}.check" for each in all_ours(repo)):
        with for_check(repo, agent, commit):
            pass
