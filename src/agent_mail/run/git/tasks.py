"""A task's unfinished work: into a worktree before a turn, and out of it afterwards.

It is a commit at refs/agent-mail/tasks/ID, whose history says what it has been merged with and never lands.
"""

from __future__ import annotations

import itertools
import os
import re
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from agent_mail.run.git import branches, calls, files, worktrees
from agent_mail.run.git.checks import Ran
from agent_mail.run.git.repository import Repository, key
from agent_mail.run.git.worktrees import Worktree


class TurnFolder(NamedTuple):
    folder: str
    conflicts: list[str]
    unprepared: str  # The end of the output of `--prepare`, if the task's own work makes it fail.


@dataclass
class Notes:
    """What a ref cannot say of a task."""

    conflicts: list[str] = field(default_factory=list)  # The files that have conflicted since it last landed.
    untold: list[str] = field(default_factory=list)  # Those of them that its author has made no report after.
    unmarked: list[str] = field(default_factory=list)  # Those that cannot hold markers: binary, or deleted by a side.
    bypassed: list[str] = field(default_factory=list)  # The branches that its author has committed on directly.
    tip: str = ""  # That of the job's branch, when the work last took it in.
    unfit: str = ""  # Why the work is not all that its author takes it for.
    # The latest claim, the commit that it led to, and the answer. They are stored before any ref moves.
    claim: str = ""
    commit: str = ""
    answer: dict[str, Any] = field(default_factory=dict)
    is_concluded: bool = True  # Whether the refs have followed.

    @staticmethod
    def of(repo: Repository, task: str) -> Notes:
        return Notes(**(calls.read_record(repo.path("tasks", task)) or {}))

    def store(self, repo: Repository, task: str) -> None:
        calls.write_record(repo.path("tasks", task), asdict(self))

    def to_merge(self, repo: Repository, tip: str) -> str:
        """The tip, made to descend from the last one, so that what a person has taken off the branch stays off."""
        git = repo.home
        last = git.commit_of(self.tip or tip) or tip
        return tip if git.contains(tip, last) else git.draft(git.tree_of(tip), tip, last)

    def add_conflicts(self, repo: Repository, merged: str, paths: list[str]) -> None:
        unmarked = [
            path for path in paths if b"<<<<<<<" not in repo.home.call("cat-file", "blob", f"{merged}:{path}").stdout
        ]
        self.unmarked = sorted({*self.unmarked, *unmarked})
        self.conflicts = sorted({*self.conflicts, *paths})
        self.untold = sorted({*self.untold, *paths})


def ref_of(task: str) -> str:
    return f"refs/agent-mail/tasks/{key(task)}"


def _without_prepared(worktree: Worktree, tree: str) -> str:
    """Take back what `--prepare` wrote. A file that the agent has changed since is its own."""
    git, prepared = worktree.repo.home, worktree.prepared
    if not prepared:
        return tree
    untouched = set(git.changed(worktree.start, prepared)) - set(git.changed(prepared, tree))
    return git.reverted(tree, untouched, to=worktree.start)


def _commit_in(worktree: Worktree, name: str) -> str | None:
    """The commit that a file in the worktree's git folder names."""
    file = worktree.gitdir / name
    return worktree.git.commit_of(os.fsdecode(file.read_bytes()).partition("\n")[0]) if file.is_file() else None


def _parents(worktree: Worktree) -> list[str]:
    """What the files are based on. After a switch to an older branch, what that lacks is no deletion."""
    git, start = worktree.git, worktree.start
    heads = filter(None, [git.commit_of("HEAD"), _commit_in(worktree, "MERGE_HEAD")])
    return [head for head in heads if head == start or git.ask("merge-base", head, start)] or [start]


def _save_what_cannot_land(worktree: Worktree, modules: dict[str, str]) -> str:
    """Returns the words for the author, if there is any such thing."""
    repo, name = worktree.repo, worktree.name
    said = []
    for edit in files.module_edits(repo, worktree.git, modules):
        if not (edit.only_adds and edit.tree in worktree.prepared_modules):
            branch = files.save_module_edit(repo, edit, name)
            if not edit.only_adds:
                said.append(f"Edits inside the submodule {edit.module.folder} cannot land, and were moved to {branch}.")
    if before := _commit_in(worktree, "rebase-merge/orig-head") or _commit_in(worktree, "rebase-apply/orig-head"):
        why = f"The commits of a rebase that {name} left half done"
        branch = repo.save_on_branch(name, repo.home.tree_of(before), [before], why)
        said.append(f"A rebase was left half done, so your files may lack some of the work on the branch {branch}.")
    return " ".join(said)


def _note_unfit(worktree: Worktree, why: str) -> None:
    if worktree.task and why:
        notes = Notes.of(worktree.repo, worktree.task)
        notes.unfit = why
        notes.store(worktree.repo, worktree.task)


def _note_bypass(worktree: Worktree, commit: str) -> None:
    """No commit of an agent's own lands, so one that is on a job's branch or the base has gone round the check."""
    repo, form = worktree.repo, "--format=%(refname:lstrip=2)"
    found = repo.home.run("for-each-ref", form, f"--contains={commit}", "refs/heads/agent-mail/*", repo.base).split()
    if worktree.task and found:
        notes = Notes.of(repo, worktree.task)
        notes.bypassed = sorted({*notes.bypassed, *found})
        notes.store(repo, worktree.task)


def _note_stash(worktree: Worktree) -> None:
    """All worktrees share one stash. It ends with a reset, so an entry on the commit of the last one is the agent's."""
    commit = _commit_in(worktree, "ORIG_HEAD")
    if commit is None:
        return
    listed = worktree.repo.home.call("rev-list", "--walk-reflogs", "--format=%P %s", "refs/stash", "--").stdout
    if re.search(rf"^{commit} .*\(no branch\)", os.fsdecode(listed), re.MULTILINE):
        _note_unfit(worktree, "Edits that you left in `git stash` do not land.")


def _follow_own_commits(worktree: Worktree, parents: list[str]) -> None:
    """A worktree's HEAD is detached, so what an agent commits before it checks out something else is on no branch."""
    repo = worktree.repo
    log = worktree.git.call("reflog", "show", "--no-show-signature", "--format=%H %gs", "HEAD", "--").stdout
    for later, earlier in itertools.pairwise(line.partition(" ") for line in os.fsdecode(log).splitlines()):
        if later[2] == "agent-mail run":
            return
        if later[2].startswith("commit"):
            _note_bypass(worktree, later[0])
        left, kept = earlier[0], ("--branches", worktree.start, *parents)
        if later[2].startswith("checkout:") and repo.home.run("rev-list", "-1", left, "--not", *kept):
            why = f"Commits that {worktree.name} made and then switched away from"
            branch = repo.save_on_branch(worktree.name, repo.home.tree_of(left), [left], why)
            _note_unfit(worktree, f"You switched away from commits of yours. They are on {branch}.")


def _save(worktree: Worktree) -> str:
    """Keep what the worktree holds, with its task or else on a branch. Returns what cannot land, in words."""
    repo = worktree.repo
    parents = _parents(worktree)
    tree, modules = files.read(repo, worktree.git, parents[0], worktree.secrets)
    if not worktree.kept:
        # `run` was killed while it wrote here, or the folder is new. The ref's log keeps whatever else this may be.
        repo.set_own_ref(f"refs/agent-mail/swept/{key(worktree.name)}", repo.home.draft(tree, *parents))
        if worktree.is_in_turn:
            _note_unfit(worktree, "Your worktree was deleted or replaced, and a turn's edits did not come along.")
        worktree.task = None
        worktree.store()
        return ""
    _follow_own_commits(worktree, parents)
    _note_stash(worktree)
    unfit = _save_what_cannot_land(worktree, modules)
    tree = _without_prepared(worktree, tree)
    if worktree.task:
        is_untouched = len(parents) == 1 and tree == repo.home.tree_of(parents[0])
        repo.set_own_ref(ref_of(worktree.task), parents[0] if is_untouched else repo.home.draft(tree, *parents))
    elif tree != worktree.kept:
        why = f"Edits in the worktree of {worktree.name} that belong to no task"
        repo.save_on_branch(worktree.name, tree, parents, why)
    worktree.kept, worktree.is_in_turn = tree, False
    worktree.store()
    return unfit


def _let_go(worktree: Worktree) -> None:
    """Save the work, after which the task's ref is all there is of it, and further edits here are stray."""
    _note_unfit(worktree, _save(worktree))
    if worktree.task:
        worktree.task = None
        worktree.store()


def take_back(repo: Repository, task: str, but: str | None = None) -> None:
    """Take a task's work out of the worktree that holds it."""
    for found in worktrees.all_ours(repo):
        if found.task == task and found.name != but:
            with worktrees.using(repo, found.name) as worktree:
                if worktree.task == task:
                    _let_go(worktree)


def _switch(worktree: Worktree, commit: str, task: str | None, is_fresh: bool = True) -> str:
    """Returns the output of a `--prepare` that has failed on unfinished work, which only the agent can mend."""
    repo = worktree.repo
    worktree.show(commit)
    verdict = worktree.prepare(may_fail=not is_fresh) if task else Ran(True, "")
    tree, modules = files.read(repo, worktree.git, commit, worktree.secrets)
    edits = files.module_edits(repo, worktree.git, modules)
    worktree.prepared_modules = [edit.tree for edit in edits if edit.only_adds]
    worktree.kept = repo.home.tree_of(commit)
    if tree != worktree.kept:
        worktree.prepared = repo.home.draft(tree, commit, message="What was prepared")
        repo.set_own_ref(f"refs/agent-mail/swept/{key(worktree.name)}", worktree.prepared)
    worktree.task, worktree.is_in_turn = task, True
    worktree.store()
    return "" if verdict.passed else verdict.output


def provide(repo: Repository, agent: str, task: str | None = None) -> str:
    """Make or mend the agent's worktree, and return the folder for its turns. One of 0.8.0 holds the `task`'s work."""
    is_new_to_us = all(each.name != agent for each in worktrees.all_ours(repo))
    with worktrees.using(repo, agent) as worktree:
        if task and is_new_to_us and worktree.kept:
            worktree.task = task
            _save(worktree)
        if not worktree.kept:
            _save(worktree)
            _switch(worktree, repo.base_commit(repo.base), None)
        return worktree.place()


def _begin_task(repo: Repository, agent: str, task: str, tip: str) -> TurnFolder:
    take_back(repo, task, but=agent)
    with worktrees.using(repo, agent) as worktree:
        if worktree.task == task:
            worktree.is_in_turn = False  # If the folder is new, the agent will see what it has.
            _save(worktree)
            notes = Notes.of(repo, task)
            is_current = worktree.kept and notes.tip == tip and repo.home.contains(ref_of(task), tip)
            if is_current and files.mend_index(worktree.git):
                worktree.is_in_turn = True
                worktree.store()
                return TurnFolder(worktree.place(), notes.untold, "")
        _let_go(worktree)
        notes = Notes.of(repo, task)
        work, conflicts = repo.merge_for_author(repo.home.commit_of(ref_of(task)) or tip, notes.to_merge(repo, tip))
        notes.add_conflicts(repo, work, conflicts)
        if not notes.is_concluded:
            notes.claim = ""  # Its answer is about older work than there will be now.
        notes.store(repo, task)
        repo.set_own_ref(ref_of(task), work)
        notes.tip = tip  # Only now does it hold, also after a kill.
        notes.store(repo, task)
        unprepared = _switch(worktree, work, task, is_fresh=not repo.home.changed(tip, work))
        return TurnFolder(worktree.place(), notes.untold, unprepared)


def begin(repo: Repository, agent: str, job: str | None = None, task: str | None = None) -> TurnFolder:
    """Make the worktree ready for a turn: the task's work so far, merged with all that has landed in the job."""
    tip = branches.tip_of(repo, job) if job else repo.base_commit(repo.base)
    if task:
        if repo.check:
            worktrees.add_for_check(repo, agent, tip)
        with repo.lock("task", task):
            return _begin_task(repo, agent, task, tip)
    with worktrees.using(repo, agent) as worktree:
        _let_go(worktree)
        _switch(worktree, tip, None)
        return TurnFolder(worktree.place(), [], "")


def save(repo: Repository, agent: str) -> None:
    """After a turn, so that its work outlasts the folder."""
    with worktrees.using(repo, agent) as worktree:
        _save(worktree)


def shelve(repo: Repository, tasks: dict[str, str]) -> None:
    """Put the unfinished work of tasks that will not go on where the person can find it. Each comes with its job."""
    git = repo.home
    refs = set(git.run("for-each-ref", "--format=%(refname)", ref_of("")).split())
    for task in (each for each in tasks if ref_of(each) in refs):
        with repo.lock("task", task):
            take_back(repo, task)
            work = git.commit_of(ref_of(task))
            if work and git.run("rev-list", "-1", work, "--not", "--branches"):
                part = "" if task == tasks[task] else f"task {task[:8]} in "
                why = f"The unfinished edits of {part}{branches.get(repo, tasks[task]).name}"
                repo.save_on_branch(task[:8], git.tree_of(work), [work], why)
            git.run("update-ref", "-d", ref_of(task))
