"""The person's repository: finding it, refusing early what would fail later, and what `run` keeps in it."""

from __future__ import annotations

import hashlib
import os
import re
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from agent_mail.base.errors import MailError
from agent_mail.run import state_folder
from agent_mail.run.git import calls, checkout_paths
from agent_mail.run.git.calls import MARK, Git, Trust, refusal

# It brought `merge-tree --write-tree`.
OLDEST_GIT = (2, 38)
HOW_TO_RESOLVE = (
    "Edit the files. Each conflict is marked from `<<<<<<< agent-mail/yours` to `>>>>>>> agent-mail/landed`, "
    "unless a file is binary or one side deleted it. `git status` and `git diff` do not show them."
)
_SAVED = "refs/heads/agent-mail/saved/"


class Repository(NamedTuple):
    common: Path  # The git folder that all worktrees share.
    gitdir: Path  # That of the person's checkout.
    root: Path  # The person's checkout, or `common` if there is none.
    main: Path | None  # The main checkout, which a bare repository lacks.
    prefix: str  # Where `run` was started, from the root.
    base: str  # A full ref, or a commit.
    check: str | None
    prepare: str | None
    seconds: float
    trust: Trust
    stop: threading.Event
    imports: Sequence[str] = ()  # The folders that the check's Python would import from the person's checkout.

    def git(self, gitdir: Path, folder: Path) -> Git:
        return Git(gitdir, folder, self.trust, self.stop)

    @property
    def home(self) -> Git:
        """For refs and merges. A merge driver thus comes from the person's files, and never from an agent's."""
        return self.git(self.gitdir, self.root)

    def path(self, kind: str, name: str) -> Path:
        return self.common / "agent-mail" / kind / key(name)

    def lock(self, kind: str, name: str) -> AbstractContextManager[None]:
        """They are taken in this order: job, task, worktree, repository."""
        return calls.locked(self.path("locks", f"{kind}-{name}"), self.stop)

    def linked_gitdirs(self) -> list[Path]:
        return sorted(self.common.glob("worktrees/*"))

    def base_commit(self, base: str) -> str:
        if commit := self.home.commit_of(base):
            return commit
        raise refusal(f"The base {short(base)} is gone. Make that branch again.")

    def merge_for_author(self, work: str, landed: str) -> tuple[str, list[str]]:
        """Git labels conflict markers with the names that it is given, so a conflict is merged again by name."""
        merged, conflicts = self.home.merge(work, landed)
        if not conflicts:
            return merged, []
        labels = {"agent-mail/yours": work, "agent-mail/landed": landed}
        with self.lock("repository", "labels"):
            for label, commit in labels.items():
                self.set_own_ref(f"refs/{label}", commit)
            merged, conflicts = self.home.merge(*labels)
            for label in labels:
                self.home.run("update-ref", "-d", f"refs/{label}")
        return merged, conflicts

    def set_own_ref(self, ref: str, commit: str, *expected: str) -> None:
        calls.clear_stale_lock(self.common / ref)
        self.home.set_ref(ref, commit, *expected)

    def commit(self, agent: str, tree: str, parents: list[str], message: str) -> str:
        """A commit that may land: in the person's name if git knows it, and signed if they sign theirs."""
        git = self.home
        has_name = all(git.call("var", role).returncode == 0 for role in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"))
        signs = git.ask("config", "--type=bool", "commit.gpgSign") == "true"
        text = message.replace("\0", "").strip() + f"\n\nAgent: {agent}\n"
        words = ["commit-tree", tree, *calls.as_parents(parents), "--gpg-sign" if signs else "--no-gpg-sign"]
        return git.run(*words, stdin=text.encode(errors="replace"), variables={} if has_name else calls.identity(agent))

    def save_on_branch(self, name: str, tree: str, parents: list[str], why: str) -> str:
        """The same files get the same branch, so that a repeat adds none."""
        ref = f"{_SAVED}{key(name)}-{tree[:8]}"
        with self.lock("repository", "saved"):
            if not self.home.commit_of(ref):
                self.set_own_ref(ref, self.home.draft(tree, *parents, message=why), "")
        return short(ref)


def key(name: str) -> str:
    """A name or an id as it is spelled in a file's name and in a ref."""
    return quote(name.replace(":", "_"), safe="").replace(".", "%2E").replace("~", "%7E")


def short(ref: str) -> str:
    return re.sub(r"^refs/(heads|remotes|tags)/", "", ref)


def pointer(file: Path) -> Path | None:
    """Where one of git's one-line files leads, such as a worktree's `.git`."""
    try:
        line = os.fsdecode(file.read_bytes()).rstrip("\r\n").removeprefix("gitdir: ")
        return Path(os.path.realpath(file.parent / line))
    except (OSError, ValueError):
        return None


def saved_branches(repo: Repository) -> dict[str, str]:
    """The branches that hold work which belongs to no task, each with words for what that is."""
    listed = repo.home.run("for-each-ref", "--format=%(refname) %(subject)", _SAVED)
    lines = (line.partition(" ") for line in listed.split("\n") if line)
    return {short(ref): what for ref, _, what in lines}


def _refuse_old_git(git: Git) -> None:
    version = os.fsdecode(git.call("version").stdout).strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        raise refusal(f"--worktrees needs git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or later, and this is {version}.")


def _trust(git: Git, common: Path) -> Trust:
    """The record lies outside the repository, where an agent that may change git's settings cannot reach it."""
    name = hashlib.sha256(os.fsencode(common)).hexdigest()[:16]
    record = state_folder() / "git" / f"{name}.json"
    programs = git.programs()
    own = sorted(setting for setting, scope in programs.items() if scope in ("local", "worktree"))
    has_had_agents = any(common.glob(f"worktrees/*/{MARK}")) or (common / "agent-mail" / "tasks").exists()
    with calls.locked(record.with_suffix(".lock"), git.stop):
        if not (record.exists() and has_had_agents):
            calls.write_record(record, own)
    return Trust(frozenset(programs.keys() - own), record, git.folder)


def _main_checkout(git: Git, common: Path) -> Path | None:
    settings = ["config", f"--file={common / 'config'}"]
    if git.ask(*settings, "--type=bool", "core.bare") == "true":
        return None
    if folder := git.ask(*settings, "core.worktree"):  # As in a submodule.
        return (common / folder).resolve()
    return common.parent if common.name == ".git" else None


def _base(git: Git, wanted: str | None) -> str:
    commit = git.commit_of(wanted or "HEAD")
    if not commit and wanted:
        raise refusal(f"--base {wanted!r} is no branch or commit here. `git branch --all` lists the branches.")
    if not commit:
        raise refusal("--worktrees needs a commit to branch from. Make the first one.")
    if wanted and git.commit_of(f"refs/heads/{wanted}"):  # Git would prefer a tag of that name.
        return f"refs/heads/{wanted}"
    ref = git.run("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", wanted or "HEAD")
    return ref if ref.startswith("refs/") else commit


def _refuse_failing_commits(repo: Repository) -> None:
    tree = repo.home.tree_of(repo.base)
    repo.home.draft(tree)  # A failure of this one is not about signing.
    try:
        repo.commit("agent-mail", tree, [], "A test of signing")
    except MailError as error:
        fix = "Unlock your key or set user.signingKey, or else run: git config commit.gpgSign false"
        raise refusal(f"Commits must be signed here, and git cannot sign one. {fix} ({error.message})") from None


def open_repository(
    folder: str,
    base: str | None = None,
    check: str | None = None,
    prepare: str | None = None,
    seconds: float = 3600,
    lands: bool = False,
) -> Repository:
    """The repository that the folder is in. `seconds` limits each `check` and `prepare`."""
    stop = threading.Event()
    here = Git(calls.UNKNOWN, Path(folder).resolve(), Trust(frozenset(), Path(), Path()), stop)
    _refuse_old_git(here)
    gitdir = Path(here.run("rev-parse", "--absolute-git-dir")).resolve()
    common = pointer(gitdir / "commondir") or gitdir
    main = _main_checkout(here, common)
    root, prefix = common, ""
    if here.run("rev-parse", "--is-inside-work-tree") == "true":
        root = Path(here.run("rev-parse", "--show-toplevel")).resolve()
        prefix = here.run("rev-parse", "--show-prefix")
        main = root if gitdir == common else main
    if (gitdir / MARK).exists() or root == common:  # Started in an agent's worktree, or in none.
        gitdir, root = common, main or common
    home = here._replace(gitdir=gitdir, folder=root)
    trust = _trust(home, common)
    repo = Repository(common, gitdir, root, main, prefix, _base(home, base), check, prepare, seconds, trust, stop)
    if lands and not repo.base.startswith("refs/heads/"):
        raise refusal(f"--land needs a branch to move, and {short(repo.base)} is no local one. Give --base BRANCH.")
    if home.commit_of("refs/heads/agent-mail"):
        fix = "Rename it: git branch --move agent-mail try-agent-mail"
        raise refusal(f"Jobs get branches such as agent-mail/NAME, which the branch agent-mail rules out. {fix}")
    _refuse_failing_commits(repo)
    if check:
        checkout_paths.refuse_folders(home, check)
        return repo._replace(imports=checkout_paths.python_imports(home, check))
    return repo
