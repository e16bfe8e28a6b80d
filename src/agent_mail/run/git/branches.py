"""A job's branch: making it, moving it or its base under a person's checkout, and tidying it away."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from agent_mail.base.names import half_from
from agent_mail.base.text import one_line
from agent_mail.run.git import calls, files
from agent_mail.run.git.calls import Git
from agent_mail.run.git.repository import Repository, pointer, short
from agent_mail.system.command_lines import shell_line


class Ask(NamedTuple):
    """Why a branch was not moved, in words for the person."""

    reason: Literal["checked out", "unsaved", "unwanted", "behind"]
    text: str


_BEHIND = Ask("behind", "A branch has moved since the work was checked.")


@dataclass
class JobBranch:
    name: str  # For a person.
    branch: str
    base: str  # A full ref, or a commit.
    start: str
    earlier: dict[str, str]  # The results of the jobs that it comes after, by their ids.
    landed: str  # Where `run` last put the branch, in case it is deleted.
    result: str = ""  # The commit at which its own task last landed.
    before: str = ""  # What the base was then.
    base_at_start: str = ""

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    def store(self, repo: Repository, job: str) -> None:
        calls.write_record(repo.path("jobs", job), asdict(self))

    def tip(self, repo: Repository) -> str:
        return repo.home.commit_of(self.ref) or self.landed

    def has_dropped_commits(self, repo: Repository, base: str) -> bool:
        """Whether the base has been amended, rebased or reset since the job began."""
        git = repo.home
        began = git.commit_of(self.base_at_start or base) or base
        return not git.contains(base, began) and git.contains(self.tip(repo), began)


def known(repo: Repository, jobs: Iterable[str]) -> dict[str, JobBranch]:
    records = {job: calls.read_record(repo.path("jobs", job)) for job in jobs}
    return {job: JobBranch(**record) for job, record in records.items() if record}


def get(repo: Repository, job: str) -> JobBranch:
    if found := known(repo, [job]):
        return found[job]
    raise calls.refusal(f"The job {job[:8]} has no branch in {repo.root}. Start `run` in the repository that has it.")


def tip_of(repo: Repository, job: str) -> str:
    """A branch that has been deleted or tidied away comes back, since the job goes on."""
    record = get(repo, job)
    with repo.lock("repository", "branches"):
        if not (tip := repo.home.commit_of(record.ref)):
            tip = record.landed
            repo.set_own_ref(record.ref, tip, "")
    return tip


def _start(repo: Repository, base: str, earlier: list[str]) -> str:
    """A result that conflicts with the others is left for the job's own task to merge."""
    git = repo.home
    unmerged = [commit for commit in earlier if not git.contains(base, commit)]
    if not unmerged:
        return base
    start = unmerged[0]
    for other in unmerged[1:] + ([base] if len(unmerged) < len(earlier) else []):
        merged, conflicts = git.merge(start, other)
        if merged in (start, other):
            start = merged
        elif not conflicts:
            start = repo.commit("agent-mail", git.tree_of(merged), [start, other], "Merge earlier jobs")
    return start


def open_job(repo: Repository, job: str, title: str, after: Iterable[str] = ()) -> JobBranch:
    """Give the job its branch, unless it has one. `after` are the jobs whose results it starts from."""
    with repo.lock("repository", "jobs"):
        if not known(repo, [job]):
            earlier = {other: record.tip(repo) for other, record in known(repo, after).items()}
            base = repo.base_commit(repo.base)
            start = _start(repo, base, list(earlier.values()))
            words = half_from(title, "job")[:32].rstrip("-")
            branch = f"agent-mail/{words}-{hashlib.sha256(job.encode()).hexdigest()[:6]}"
            name = f"job {job[:8]} ({one_line(title, 80)})"
            JobBranch(name, branch, repo.base, start, earlier, landed=start, base_at_start=base).store(repo, job)
    tip_of(repo, job)
    return get(repo, job)


def unmerged_earlier(repo: Repository, record: JobBranch, base: str) -> list[str]:
    """The names of the jobs that come before this one, at any distance, and whose results the base lacks."""
    found: dict[str, JobBranch] = {}
    waiting = list(record.earlier.items())
    while waiting:
        job, commit = waiting.pop()
        if job not in found and not repo.home.contains(base, commit):
            found[job] = get(repo, job)
            waiting += found[job].earlier.items()
    return [each.name for each in found.values()]


def merged_into(repo: Repository, job: str) -> str | None:
    """The job's base, if that contains its result."""
    record = get(repo, job)
    base = repo.home.commit_of(record.base)
    return short(record.base) if base and record.result and repo.home.contains(base, record.result) else None


def _checkouts(repo: Repository, ref: str) -> list[Git]:
    """Those that have the branch checked out, or are rebasing it."""
    places = [(repo.common, repo.main)]
    places += [(gitdir, link.parent) for gitdir in repo.linked_gitdirs() if (link := pointer(gitdir / "gitdir"))]
    found = []
    for gitdir, folder in places:
        if folder and folder.is_dir():
            git = repo.git(gitdir, folder)
            head = os.fsdecode(git.call("symbolic-ref", "--quiet", "HEAD").stdout).strip()
            if ref in (head, _being_rebased(gitdir)):
                found.append(git)
    return found


def _being_rebased(gitdir: Path) -> str | None:
    for file in gitdir.glob("rebase-*/head-name"):
        return os.fsdecode(file.read_bytes()).strip()
    return None


def folders_on(repo: Repository, ref: str) -> list[Git]:
    """The person's checkouts of a branch."""
    return [git for git in _checkouts(repo, ref) if not git.is_ours]


def _in_the_way(git: Git, old: str, new: str) -> str | None:
    """What it is, and what to do. Git itself would overwrite an ignored file, and bring back one that was deleted."""
    is_busy = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "index.lock")
    if _being_rebased(git.gitdir) or any((git.gitdir / name).exists() for name in is_busy):
        return "Finish the merge or rebase there."
    unsaved = git.paths("ls-files", "-z", "--deleted")
    unsaved += git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    unsaved_names = {path.rstrip("/") for path in unsaved}
    holders = {parent.as_posix() for path in unsaved_names for parent in Path(path).parents}
    for path in git.changed(old, new):
        above = [parent.as_posix() for parent in Path(path).parents if parent.as_posix() in unsaved_names]
        is_taken = os.path.lexists(git.folder / path) or any(not (git.folder / each).is_dir() for each in above)
        if path in unsaved_names or path in holders or (above and is_taken):
            return f"Restore {path} if you have deleted it, or else move it away. It may be, or hold, an ignored file."
    trial = files.with_spare_index(git)
    trial.call("update-index", "-q", "--ignore-submodules", "--refresh")
    is_refused = trial.call("read-tree", "-m", "-u", "--dry-run", old, new).returncode != 0
    files.remove(git.gitdir / "agent-mail-index")
    return "Commit or stash it." if is_refused else None


def move(repo: Repository, ref: str, old: str, new: str) -> Ask | None:
    """Fast-forward a branch from `old`, with the files of whoever has it checked out."""
    with repo.lock("repository", "branches"):
        if repo.home.commit_of(ref) != old:
            return _BEHIND
        checkouts = _checkouts(repo, ref)
        for git in checkouts:
            if not git.is_ours and (fix := _in_the_way(git, old, new)):
                return Ask("unsaved", f"Moving {short(ref)} would touch unsaved work in {git.folder}. {fix}")
        # From here on nothing is stopped, so that no checkout is left between two commits.
        repo = repo._replace(stop=threading.Event())
        for git in (each._replace(stop=repo.stop) for each in checkouts):
            if git.is_ours:
                git.set_ref("HEAD", git.commit_of("HEAD") or old)  # Or its files would seem to undo what lands.
            else:
                git.call("update-index", "-q", "--ignore-submodules", "--refresh")
                git.run("read-tree", "-m", "-u", old, new)
        return _swap(repo, ref, old, new)


def _swap(repo: Repository, ref: str, old: str, new: str) -> Ask | None:
    if ref.startswith("refs/heads/agent-mail/"):
        calls.clear_stale_lock(repo.common / ref)
    done = repo.home.call("update-ref", "-m", "agent-mail run: fast-forward", ref, new, old)
    if done.returncode and repo.home.commit_of(ref) == old:
        raise repo.home.failure(done)
    return _BEHIND if done.returncode else None


def land_job(repo: Repository, job: str, unwanted: Iterable[str] | None = ()) -> Ask | None:
    """Fast-forward the base to the job's result.

    `unwanted` are the jobs that were cancelled or sent back, or None if the person wants whatever it brings.
    """
    git = repo.home
    with repo.lock("job", job):
        record = get(repo, job)
        if not record.base.startswith("refs/heads/"):
            raise calls.refusal(f"The job began at {short(record.base)}, which is no local branch. Merge it yourself.")
        base, tip = repo.base_commit(record.base), record.tip(repo)
        if git.contains(base, tip):
            return None
        if tip != record.result or not git.contains(tip, base):
            return _BEHIND
        if unwanted is not None and record.has_dropped_commits(repo, base):
            return Ask("unwanted", f"{record.branch} has commits that {short(record.base)} has dropped.")
        gained = set(git.run("rev-list", tip, f"^{base}").split())
        for other in known(repo, unwanted or ()).values():
            # Git prunes the commits of a deleted branch in time.
            theirs = git.run("rev-list", "--ignore-missing", other.tip(repo), other.landed, f"^{other.start}")
            if gained.intersection(theirs.split()):
                text = f"{record.branch} has commits of {other.branch}, whose job was cancelled or sent back."
                return Ask("unwanted", text)
        return move(repo, record.base, base, tip)


def tidy(repo: Repository, jobs: Iterable[str]) -> list[str]:
    """Delete the branches of those finished jobs that their base contains. Returns their names."""
    git, deleted = repo.home, []
    with repo.lock("repository", "branches"):
        for record in known(repo, jobs).values():
            tip, base = git.commit_of(record.ref), git.commit_of(record.base)
            if not (tip and base and git.contains(base, tip)) or _checkouts(repo, record.ref):
                continue
            # A task's ref that the base contains says nothing that a missing one does not.
            form = "--format=delete %(refname) %(objectname)"
            lines = git.run("for-each-ref", form, f"--merged={tip}", record.ref, "refs/agent-mail/tasks/")
            git.run("update-ref", "--stdin", stdin=os.fsencode(f"{lines}\n"))
            deleted.append(record.branch)
    return deleted


def commands(repo: Repository, job: str) -> dict[str, str]:
    """How the person sees and merges the job, each line with its label."""
    record = get(repo, job)
    base = short(record.base)
    if record.result and repo.home.contains(repo.base_commit(record.base), record.tip(repo)):
        show = shell_line(["git", "diff", record.before[:12], record.result[:12]])
        return {"To see it: ": show, "It is merged into ": base}
    lines, checked = {}, record.branch
    if record.result and repo.home.commit_of(record.ref) != record.result:
        lines["This is no longer the tip of "], checked = record.branch, record.result[:12]
    merge = shell_line(["git", "merge", checked])
    is_elsewhere = repo.home.ask("symbolic-ref", "--quiet", "HEAD") != record.base
    if is_elsewhere and record.base.startswith("refs/heads/"):
        there = folders_on(repo, record.base)
        go = ["cd", str(there[0].folder)] if there else ["git", "switch", base]
        merge = f"{shell_line(go)} && {merge}"
    return lines | {"To see it: ": shell_line(["git", "diff", f"{base}...{checked}"]), "To merge it: ": merge}
