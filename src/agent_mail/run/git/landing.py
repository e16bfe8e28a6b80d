"""From a claim to a fact: merge a task's work, check that very commit, and move the job's branch to it."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from agent_mail.base.text import cut, cut_bytes
from agent_mail.run.git import branches, calls, files, tasks, worktrees
from agent_mail.run.git.branches import Ask, JobBranch
from agent_mail.run.git.calls import Git
from agent_mail.run.git.checks import Ran
from agent_mail.run.git.repository import HOW_TO_RESOLVE, Repository, short
from agent_mail.run.git.tasks import Notes

PATCH_BYTES = 512 << 10
_MARKER = r"^(<{7,}|>{7,}|\|{7,}) "
# It also underlines a heading, so it counts only in a file that has conflicted.
_ANY_MARKER = f"{_MARKER}|^={{7}}\r?$"

Check = Literal["passed", "failed before", "none"]


class Landed(NamedTuple):
    branch: str
    commit: str
    files: list[str]
    added: int
    removed: int
    check: Check
    patch: str
    is_patch_cut: bool
    before: str  # The commit with which it was compared.
    caution: str = ""  # What the figures and the verdict do not tell.


class Refused(NamedTuple):
    reason: Literal["conflict", "markers", "check", "unfit"]
    files: list[str]
    text: str
    counts: bool  # Whether it is the author's fault.


class _Claim(NamedTuple):
    agent: str
    job: str
    task: str
    id: str
    message: str

    @property
    def is_whole_job(self) -> bool:
        return self.task == self.job


def _check(repo: Repository, agent: str, job: str, commit: str, is_base: bool = False) -> Ran:
    with worktrees.for_check(repo, agent, commit) as worktree:
        prepared = worktree.prepare(may_fail=not is_base)
        if not prepared.passed:
            return prepared
        before = files.untracked(worktree.git)
        verdict = worktree.run(repo.check)
        if written := files.untracked(worktree.git) - before:
            calls.write_record(repo.path("written", job), sorted(written | _written_by_checks(repo, job)))
        return verdict._replace(changed=worktree.modified())


def _written_by_checks(repo: Repository, job: str) -> set[str]:
    return set(calls.read_record(repo.path("written", job)) or ())


def _without_output(repo: Repository, claim: _Claim, work: str, tip: str) -> tuple[str, list[str]]:
    """An agent may run the check too. Leave out, and name, the new files that a check of this job was seen to write."""
    git, written = repo.home, _written_by_checks(repo, claim.job)
    if not written:
        return work, []
    # In a folder that only the check makes, such as `__pycache__`, further files of the same type are its too.
    folders = {"", *git.paths("ls-tree", "-r", "-d", "-z", "--name-only", tip)}
    kinds = {_folder_and_type(path) for path in written if posixpath.dirname(path) not in folders}
    base = repo.base_commit(branches.get(repo, claim.job).base)
    added = set(git.changed(tip, work, "--diff-filter=A")) & set(git.changed(base, work, "--diff-filter=A"))
    output = {path for path in added if path in written or _folder_and_type(path) in kinds}
    return git.draft(git.reverted(work, output, to=tip), work) if output else work, sorted(output)


def _folder_and_type(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), posixpath.splitext(path)[1] or path


def check_base(repo: Repository, agent: str, job: str) -> Ran | None:
    """Check the commit at which the job starts. None if there is no check."""
    return _check(repo, agent, job, branches.get(repo, job).start, is_base=True) if repo.check else None


def _readable(text: str) -> str:
    """A name or a line that is not UTF-8 can be neither stored nor printed as it is."""
    return os.fsencode(text).decode(errors="replace")


def _refused_for(reason: Literal["conflict", "markers"], paths: list[str], why: str) -> Refused:
    names = [_readable(path) for path in paths]
    text = f"{why}: {cut(', '.join(names), 2000)}. {HOW_TO_RESOLVE} Then report again."
    return Refused(reason, names, text, counts=reason == "markers")


def _count(git: Git, commit: str, path: str, pattern: str) -> int:
    content = git.call("cat-file", "blob", f"{commit}:{path}").stdout
    return len(re.findall(pattern.encode(), content, re.MULTILINE))


def _marked(git: Git, work: str, parents: list[str], conflicted: list[str]) -> list[str]:
    """The files that have gained markers. A file that had some before, such as a test's sample, keeps them."""
    suspects = git.changed(parents[0], work, "--text", "--find-renames", "--diff-filter=d", f"-G{_MARKER}")
    marked = []
    for path in sorted({*suspects, *conflicted}):
        pattern = _ANY_MARKER if path in conflicted else _MARKER
        if _count(git, work, path, pattern) > max(_count(git, parent, path, pattern) for parent in parents):
            marked.append(path)
    return marked


def _facts(repo: Repository, record: JobBranch, before: str, commit: str, check: Check) -> Landed:
    compare = ("diff-tree", "-r", "--find-renames", "--ignore-submodules=none", before, commit)
    paths, added, removed = [], 0, 0
    fields = iter(repo.home.paths(*compare, "--numstat", "-z"))
    for entry in fields:
        plus, minus, path = entry.split("\t", 2)
        if not path:  # A rename, whose old and new names follow.
            _, path = next(fields), next(fields)
        paths.append(_readable(path))
        if plus != "-":  # A binary file has no lines.
            added, removed = added + int(plus), removed + int(minus)
    whole = _readable(repo.home.run(*compare, "--patch", "--no-ext-diff", "--no-textconv") + "\n") if paths else ""
    patch = cut_bytes(whole, PATCH_BYTES)
    is_cut = patch != whole
    if is_cut:
        patch = patch[: patch.rfind("\n") + 1]
    return Landed(record.branch, commit, paths, added, removed, check, patch, is_cut, before)


def _judge(repo: Repository, claim: _Claim, commit: str, tip: str) -> tuple[Check, Sequence[str]] | Refused:
    """The verdict, and the tracked files that the check has changed."""
    if not repo.check or (commit == tip and not claim.is_whole_job):
        return "none", ()
    verdict = _check(repo, claim.agent, claim.job, commit)
    if verdict.passed:
        return "passed", verdict.changed
    if not claim.is_whole_job and not _check(repo, claim.agent, claim.job, tip, is_base=True).passed:
        return "failed before", ()
    text = "The check failed on your work, merged with the job's branch. Mend it, and report again."
    return Refused("check", [], f"{text}\n\n{verdict.output}", counts=True)


def _caution(notes: Notes, brought: list[str], dropped: list[str], rewritten: Sequence[str], output: list[str]) -> str:
    facts = {
        "Merging it also brings the changes of earlier jobs, which these figures leave out": brought,
        "Merging it brings back commits that this branch has dropped": dropped,
        "The author committed straight onto these branches, past the check": notes.bypassed,
        "The check writes these new files too, so they were left out": output,
        "The check changed these files, and that has not landed": rewritten,
        "These files conflicted where no marker can show it, so one side's change may be missing": notes.unmarked,
    }
    return " ".join(f"{fact}: {cut(_readable(', '.join(paths)), 300)}." for fact, paths in facts.items() if paths)


def _decide(repo: Repository, claim: _Claim, record: JobBranch, tip: str, notes: Notes) -> tuple[str, Landed | Refused]:
    """The answer, and the commit that the task's work becomes. No ref moves."""
    git = repo.home
    work = git.commit_of(tasks.ref_of(claim.task)) or tip
    if notes.unfit:
        return work, Refused("unfit", [], f"{notes.unfit} Look at your files, and report again.", counts=True)
    work, output = _without_output(repo, claim, work, tip)
    parents, before, brought, dropped = [tip], tip, [], []
    if claim.is_whole_job:
        base = repo.base_commit(record.base)
        parents += [commit for commit in (*record.earlier.values(), base) if not git.contains(tip, commit)]
        before, brought = base, branches.unmerged_earlier(repo, record, base)
        dropped = [short(record.base)] if record.has_dropped_commits(repo, base) else []
        for earlier in record.earlier.values():
            before, _ = git.merge(before, earlier)
    if marked := _marked(git, work, parents, notes.conflicts):
        return work, _refused_for("markers", marked, "These files still have conflict markers")
    for parent in parents:
        work, conflicts = repo.merge_for_author(work, notes.to_merge(repo, tip) if parent == tip else parent)
        if conflicts:
            notes.add_conflicts(repo, work, conflicts)
            source = record.branch if parent == tip else f"{short(record.base)} or an earlier job"
            why = (
                f"Your work conflicts with what is new on {source}, in these files, which are marked where they can be"
            )
            return work, _refused_for("conflict", conflicts, why)
    tree = git.tree_of(work)
    has_news = len(parents) > 1 or tree != git.tree_of(tip)
    commit = repo.commit(claim.agent, tree, parents, claim.message) if has_news else tip
    judged = _judge(repo, claim, commit, tip)
    if isinstance(judged, Refused):
        return work, judged
    check, rewritten = judged
    caution = _caution(notes, brought, dropped, rewritten, output)
    return commit, _facts(repo, record, before, commit, check)._replace(caution=caution)


def _conclude(repo: Repository, claim: _Claim, notes: Notes) -> Landed | Refused | None:
    """Bring the refs in line with the stored answer. None if the job's branch has yet to move."""
    git, ref = repo.home, tasks.ref_of(claim.task)
    record = branches.get(repo, claim.job)
    is_refusal = "reason" in notes.answer
    if not is_refusal and not git.contains(record.tip(repo), notes.commit):
        return None
    if not notes.is_concluded:
        repo.set_own_ref(ref, notes.commit)
        if not is_refusal:
            notes.conflicts, notes.unmarked, notes.bypassed, notes.tip = [], [], [], notes.commit
            record.landed = record.tip(repo)
            if claim.is_whole_job:
                record.result, record.before = notes.commit, notes.answer["before"]
            record.store(repo, claim.job)
        notes.is_concluded = True
        notes.store(repo, claim.task)
    return Refused(**notes.answer) if is_refusal else Landed(**notes.answer)


def _attempt(repo: Repository, claim: _Claim, notes: Notes, may_move: bool, confirm: Callable[[], None]) -> Ask | None:
    record, tip = branches.get(repo, claim.job), branches.tip_of(repo, claim.job)
    is_checked_already = notes.claim == claim.id and repo.home.commit_of(f"{notes.commit}^") == tip
    if not is_checked_already:
        notes.untold = []
        notes.commit, answer = _decide(repo, claim, record, tip, notes)
        notes.claim, notes.answer = claim.id, answer._asdict()
        notes.unfit, notes.is_concluded = "", False
        notes.store(repo, claim.task)
        if isinstance(answer, Refused) or notes.commit == tip:
            return None
    if not may_move and (theirs := branches.folders_on(repo, record.ref)):
        text = f"{record.branch} is checked out in {theirs[0].folder}. Landing would change files there."
        return Ask("checked out", text)
    confirm()
    return branches.move(repo, record.ref, tip, notes.commit)


def land(
    repo: Repository,
    agent: str,
    job: str,
    task: str,
    claim: str,
    message: str,
    may_move: bool = False,
    confirm: Callable[[], None] = lambda: None,
) -> Landed | Refused | Ask:
    """Land the task's work as one commit. The same `claim` gets the same `Landed` or `Refused` again.

    `may_move` says that the person lets the branch move although they have it checked out. `confirm` is called
    just before it moves, and may raise `Stopped`.
    """
    claimed = _Claim(agent, job, task, claim, message)
    with repo.lock("job", job), repo.lock("task", task):
        while True:  # It goes round again if a person has committed on the branch during the check.
            notes = Notes.of(repo, task)
            if notes.claim == claim and (answer := _conclude(repo, claimed, notes)):
                return answer
            tasks.take_back(repo, task)
            ask = _attempt(repo, claimed, Notes.of(repo, task), may_move, confirm)
            if ask and ask.reason != "behind":
                return ask


def forget_answer(repo: Repository, task: str) -> None:
    """So that `land` decides the same claim again."""
    with repo.lock("task", task):
        notes = Notes.of(repo, task)
        notes.claim = ""
        notes.store(repo, task)
