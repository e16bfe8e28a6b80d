"""`--worktrees` between the mailbox and git: a job's branch, the tree of a turn, and what is left over."""

from __future__ import annotations

import contextlib
import hashlib
import threading

from agent_mail.base import names
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.mail.send import send
from agent_mail.run import git, jobs
from agent_mail.run.records import Job, Order, Terms
from agent_mail.run.screen import Screen
from agent_mail.run.words import storable


class Workshop:
    def __init__(self, repo: git.Repository, terms: Terms, screen: Screen, lead: str, lands: bool) -> None:
        self.repo = repo
        self.lands = lands
        self._terms = terms
        self._screen = screen
        self._lead = lead
        self._told: set[str] = set()

    def _tell_person(self, box: Connection, about: str, subject: str, body: str) -> None:
        """Once, however often `run` is started."""
        if about in self._told:
            return
        key = "told-" + hashlib.sha256(about.encode()).hexdigest()[:32]
        try:
            receipt = box.call(send, sender=self._lead, to=[names.OPERATOR], subject=subject, body=body, key=key)
        except MailError as error:
            if error.code != "key_reused":
                raise
        else:
            if not receipt.get("duplicate"):
                self._screen.say("run", f"tells you: {subject}", "yellow", body)
        self._told.add(about)

    def open_job(self, box: Connection, agent: str, job: Job, stop: threading.Event) -> str:
        """Give the job its branch. Returns the output of the check at its start, if that failed."""
        repo = self.repo._replace(stop=stop)
        branch = git.open_job(repo, job["id"], job["title"], job["after"]).branch
        if job["has_branch"]:
            return job["failure"]
        verdict = git.check_base(repo, agent, job["id"])
        failure = storable(verdict.output) if verdict and not verdict.passed else ""
        if failure:
            self._tell_person(box, job["id"], f"The check fails already where job {job['id'][:8]} begins.", failure)
        box.call(jobs.run_branch, terms=self._terms, agent=agent, job_id=job["id"], name=branch, failure=failure)
        return failure

    def begin(self, box: Connection, order: Order, stop: threading.Event) -> tuple[git.Place, str]:
        """The turn's tree, and what `open_job` returns."""
        repo, job = self.repo._replace(stop=stop), order["job"]
        if job is None:
            return git.begin(repo, order["agent"]), ""
        failure = self.open_job(box, order["agent"], job, stop)
        return git.begin(repo, order["agent"], job["id"], order["task"] or None), failure

    def clear_up(self, box: Connection, tidies: bool = False) -> None:
        """Put work that will not go on where the person finds it. What fails now is done by a later call."""
        with contextlib.suppress(MailError, OSError):
            left = box.call(jobs.run_leftovers, terms=self._terms)
            git.shelve(self.repo, left["dropped"])
            if tidies:
                git.tidy(self.repo, left["finished"])
            for branch, what in git.saved_branches(self.repo).items():
                self._tell_person(
                    box, branch, f"Edits were saved on {branch}.", f"{what} are saved on the branch {branch}."
                )
