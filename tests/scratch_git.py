"""A scratch repository, and the steps of a task's life in it."""

import itertools
import subprocess
from pathlib import Path

from agent_mail.run import git

API, DB, LEAD = "web:api", "web:db", "web:lead"


def sh(folder, line):
    done = subprocess.run(["sh", "-ec", line], cwd=folder, capture_output=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


class Shop:
    def __init__(self, folder):
        self.folder = folder
        self.claims = map(str, itertools.count())
        folder.mkdir()
        self.sh(
            "git init -qb main; seq 9 >a; echo b >b; printf '.env\\n*.o\\n' >.gitignore; git add .; git commit -qm 1"
        )

    def sh(self, line):
        return sh(self.folder, line)

    def open(self, folder=None, **options):
        self.repo = git.open_repository(str(folder or self.folder), **options)
        self.branch = git.open_job(self.repo, "job", "Add refunds").branch
        return self.repo

    def turn(self, agent, task, line=":", job="job"):
        """One that is killed, in that nothing is saved after it."""
        folder = Path(git.begin(self.repo, agent, job, task).folder)
        sh(folder, line)
        return folder

    def land(self, agent, task, job="job", **options):
        return git.land(self.repo, agent, job, task, next(self.claims), f"Do {task}", **options)

    def do(self, agent, task, line=":", job="job"):
        self.turn(agent, task, line, job)
        return self.land(agent, task, job)

    def landed(self, path):
        return self.sh(f"git show {self.branch}:{path}")

    def saved(self, path):
        """That file on each saved branch."""
        return [self.sh(f"git show {branch}:{path} || :") for branch in git.saved_branches(self.repo)]

    def checkout(self):
        """The person's files, index and HEAD."""
        paths = [path for path in self.folder.rglob("*") if ".git" not in path.parts and path.is_file()]
        paths += [self.folder / ".git" / name for name in ("index", "HEAD", "config")]
        return {path: path.read_bytes() for path in paths}, self.sh("git rev-parse HEAD")

    def add_submodule(self):
        sh(self.folder.parent, "git init -qb main lib; cd lib; echo lib >code; git add .; git commit -qm 1")
        self.sh("git -c protocol.file.allow=always submodule -q add ../lib vendor/lib; git commit -qm 2")
