"""A task's unfinished work: into a worktree before a turn, and out of it afterwards.

It is a commit at refs/agent-mail/tasks/ID, whose history says what it has been merged with and never lands.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from agent_mail.run.git import calls, files, jobs, worktrees
from agent_mail.run.git.checks import Verdict
from agent_mail.run.git.repository import Repository, key
from agent_mail.run.git.worktrees import Worktree


class Place(NamedTuple):
    folder: str
    conflicts: list[str]
    unprepared: str  # The end of the output of `--prepare`, if the task's own work makes it fail.


@dataclass
class Notes:
    """What a ref cannot say of a task."""

    conflicts: list[str] = field(default_factory=list)  # The files that have conflicted since it last landed.
    untold: list[str] = field(default_factory=list)  # Those of them that its author has made no report after.
    unmarked: list[str] = field(default_factory=list)  # Those that cannot hold markers: binary, or deleted by a side.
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
    """Take back what `--prepare` wrote. Where the agent has changed the same lines, its version stands."""
    git, state = worktree.repo.home, worktree.state
    if not state.prepared:
        return tree
    undone = git.draft(git.tree_of(state.start), state.prepared, message="Without what was prepared")
    merged, conflicts = git.merge(git.draft(tree, state.prepared), undone)
    if not conflicts:
        return git.tree_of(merged)
    spare = files.with_spare_index(worktree.git)
    spare.run("read-tree", merged)
    spare.run("update-index", "--force-remove", "-z", "--stdin", stdin=calls.as_input(conflicts))
    entries = [line for line in git.paths("ls-tree", "-r", "-z", tree) if line.partition("\t")[2] in conflicts]
    spare.run("update-index", "--replace", "-z", "--index-info", stdin=calls.as_input(entries))
    return spare.run("write-tree")


def _commit_in(worktree: Worktree, name: str) -> str | None:
    """The commit that a file in the worktree's git folder names."""
    file = worktree.gitdir / name
    return worktree.git.commit_of(os.fsdecode(file.read_bytes()).partition("\n")[0]) if file.is_file() else None


def _parents(worktree: Worktree) -> list[str]:
    """What the files are based on. After a switch to an older branch, what that lacks is no deletion."""
    git, start = worktree.git, worktree.state.start
    heads = filter(None, [git.commit_of("HEAD"), _commit_in(worktree, "MERGE_HEAD")])
    return [head for head in heads if head == start or git.ask("merge-base", head, start)] or [start]


def _save_what_cannot_land(worktree: Worktree, modules: dict[str, str]) -> str:
    """Returns the words for the author, if there is any such thing."""
    repo, name = worktree.repo, worktree.state.name
    said = []
    for edit in files.module_edits(repo, worktree.git, modules):
        if not (edit.only_adds and edit.tree in worktree.state.prepared_modules):
            branch = files.save_module_edit(repo, edit, name)
            if not edit.only_adds:
                said.append(f"Edits inside the submodule {edit.module.folder} cannot land, and were moved to {branch}.")
    if before := _commit_in(worktree, "rebase-merge/orig-head") or _commit_in(worktree, "rebase-apply/orig-head"):
        why = f"The commits of a rebase that {name} left half done"
        branch = repo.save_on_branch(name, repo.home.tree_of(before), [before], why)
        said.append(f"A rebase was left half done, so your files may lack some of the work on the branch {branch}.")
    return " ".join(said)


def _note_unfit(repo: Repository, task: str, why: str) -> None:
    notes = Notes.of(repo, task)
    notes.unfit = why
    notes.store(repo, task)


def _save_commits_left_behind(worktree: Worktree, parents: list[str]) -> None:
    """A worktree's HEAD is detached, so what an agent commits before it checks out something else is on no branch."""
    repo, state = worktree.repo, worktree.state
    log = os.fsdecode(worktree.git.call("reflog", "show", "--format=%H %gs", "HEAD", "--").stdout)
    for later, earlier in itertools.pairwise(line.partition(" ") for line in log.splitlines()):
        if later[2] == "agent-mail run":
            return
        left, kept = earlier[0], ("--branches", state.start, *parents)
        if later[2].startswith("checkout:") and repo.home.run("rev-list", "-1", left, "--not", *kept):
            why = f"Commits that {state.name} made and then switched away from"
            branch = repo.save_on_branch(state.name, repo.home.tree_of(left), [left], why)
            if state.task:
                _note_unfit(repo, state.task, f"You switched away from commits of yours. They are on {branch}.")


def _save(worktree: Worktree) -> str:
    """Keep what the worktree holds, with its task or else on a branch. Returns what cannot land, in words."""
    repo, state = worktree.repo, worktree.state
    parents = _parents(worktree)
    tree, modules = files.read(repo, worktree.git, parents[0], state.secrets)
    if not state.kept:
        # `run` was killed while it wrote here, or the folder is new. The ref's log keeps whatever else this may be.
        repo.set_own_ref(f"refs/agent-mail/swept/{key(state.name)}", repo.home.draft(tree, *parents))
        if state.task and state.is_in_turn:
            _note_unfit(
                repo, state.task, "Your worktree was deleted or replaced, and a turn's edits did not come along."
            )
        state.task = None
        worktree.store()
        return ""
    _save_commits_left_behind(worktree, parents)
    unfit = _save_what_cannot_land(worktree, modules)
    tree = _without_prepared(worktree, tree)
    if state.task:
        is_untouched = len(parents) == 1 and tree == repo.home.tree_of(parents[0])
        repo.set_own_ref(ref_of(state.task), parents[0] if is_untouched else repo.home.draft(tree, *parents))
    elif tree != state.kept:
        repo.save_on_branch(state.name, tree, parents, f"Edits in the worktree of {state.name} that belong to no task")
    state.kept, state.is_in_turn = tree, False
    worktree.store()
    return unfit


def _let_go(worktree: Worktree) -> None:
    """Save the work, after which the task's ref is all there is of it, and further edits here are stray."""
    task = worktree.state.task
    unfit = _save(worktree)
    if not task:
        return
    if unfit:
        _note_unfit(worktree.repo, task, unfit)
    worktree.state.task = None
    worktree.store()


def take_back(repo: Repository, task: str, but: str | None = None) -> None:
    """Take a task's work out of the worktree that holds it."""
    for found in worktrees.all_ours(repo):
        if found.state.task == task and found.state.name != but:
            with worktrees.using(repo, found.state.name) as worktree:
                if worktree.state.task == task:
                    _let_go(worktree)


def _switch(worktree: Worktree, commit: str, task: str | None, is_fresh: bool = True) -> str:
    """Returns the output of a `--prepare` that has failed on unfinished work, which only the agent can mend."""
    repo, state = worktree.repo, worktree.state
    worktree.show(commit)
    verdict = worktree.prepare() if task else Verdict(True, "")
    if is_fresh and not verdict.passed:
        raise calls.refusal(f"--prepare failed in {worktree.place()}:\n{verdict.output}")
    tree, modules = files.read(repo, worktree.git, commit, state.secrets)
    state.prepared_modules = [edit.tree for edit in files.module_edits(repo, worktree.git, modules) if edit.only_adds]
    state.kept = repo.home.tree_of(commit)
    if tree != state.kept:
        state.prepared = repo.home.draft(tree, commit, message="What was prepared")
        repo.set_own_ref(f"refs/agent-mail/swept/{key(state.name)}", state.prepared)
    state.task, state.is_in_turn = task, True
    worktree.store()
    return "" if verdict.passed else verdict.output


def provide(repo: Repository, agent: str, task: str | None = None) -> str:
    """Make or mend the agent's worktree, and return the folder for its turns. One of 0.8.0 holds the `task`'s work."""
    is_new_to_us = all(each.state.name != agent for each in worktrees.all_ours(repo))
    with worktrees.using(repo, agent) as worktree:
        if task and is_new_to_us and worktree.state.kept:
            worktree.state.task = task
            _save(worktree)
        if not worktree.state.kept:
            _save(worktree)
            _switch(worktree, repo.base_commit(repo.base), None)
        return worktree.place()


def _begin_task(repo: Repository, agent: str, task: str, tip: str) -> Place:
    take_back(repo, task, but=agent)
    with worktrees.using(repo, agent) as worktree:
        state = worktree.state
        if state.task == task:
            state.is_in_turn = False  # If the folder is new, the agent will see what it has.
            _save(worktree)
            if state.kept and repo.home.contains(ref_of(task), tip) and files.mend_index(worktree.git):
                state.is_in_turn = True
                worktree.store()
                return Place(worktree.place(), Notes.of(repo, task).untold, "")
        _let_go(worktree)
        work, conflicts = repo.merge_for_author(repo.home.commit_of(ref_of(task)) or tip, tip)
        notes = Notes.of(repo, task)
        notes.add_conflicts(repo, work, conflicts)
        if not notes.is_concluded:
            notes.claim = ""  # Its answer is about older work than there will be now.
        notes.store(repo, task)
        repo.set_own_ref(ref_of(task), work)
        unprepared = _switch(worktree, work, task, is_fresh=not repo.home.changed(tip, work))
        return Place(worktree.place(), notes.untold, unprepared)


def begin(repo: Repository, agent: str, job: str | None = None, task: str | None = None) -> Place:
    """Make the worktree ready for a turn: the task's work so far, merged with all that has landed in the job."""
    tip = jobs.tip_of(repo, job) if job else repo.base_commit(repo.base)
    if task:
        if repo.check:
            worktrees.add_for_check(repo, agent, tip)
        with repo.lock("task", task):
            return _begin_task(repo, agent, task, tip)
    with worktrees.using(repo, agent) as worktree:
        _let_go(worktree)
        _switch(worktree, tip, None)
        return Place(worktree.place(), [], "")


def save(repo: Repository, agent: str) -> None:
    """After a turn, so that its work outlasts the folder."""
    with worktrees.using(repo, agent) as worktree:
        _save(worktree)


def shelve(repo: Repository, tasks: Iterable[str]) -> None:
    """Put the unfinished work of tasks that will not go on where the person can find it."""
    git = repo.home
    refs = set(git.run("for-each-ref", "--format=%(refname)", ref_of("")).split())
    for task in (each for each in tasks if ref_of(each) in refs):
        with repo.lock("task", task):
            take_back(repo, task)
            work = git.commit_of(ref_of(task))
            if work and git.run("rev-list", "-1", work, "--not", "--branches"):
                repo.save_on_branch(task[:8], git.tree_of(work), [work], f"The unfinished edits of task {task[:8]}")
            git.run("update-ref", "-d", ref_of(task))
