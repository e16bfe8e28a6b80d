"""What the threads of one `run` share, and the thread in which it does one thing for one agent."""

from __future__ import annotations

import contextlib
import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Concatenate, ParamSpec, TypeVar

from agent_mail.base import names
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.base.session import Session
from agent_mail.mail.send import send
from agent_mail.run import git, jobs
from agent_mail.run.printed import storable
from agent_mail.run.records import JobFacts, Leftovers, RunTerms
from agent_mail.run.screen import Screen
from agent_mail.run.team_file import Options, Profile

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

RETRY_SECONDS = 2


@dataclass
class Shared:
    terms: RunTerms
    options: Options
    screen: Screen
    mailbox: str | None  # The path of a local one.
    repo: git.Repository | None  # With `--worktrees`.
    _told: set[str] = field(default_factory=set)

    def _tell_person(self, box: Connection, about: str, subject: str, body: str) -> None:
        """Once, however often `run` is started."""
        if about in self._told:
            return
        key, lead = "told-" + hashlib.sha256(about.encode()).hexdigest()[:32], self.options.agents[0]
        signed = f"{body}\n\nThis is from `run`, which writes under the name of its lead."
        try:
            receipt = box.call(send, sender=lead, to=[names.OPERATOR], subject=subject, body=signed, key=key)
            if not receipt.get("duplicate"):
                self.screen.say("run", f"tells you: {subject}", "yellow", body)
        except MailError as error:
            if error.code != "key_reused":
                raise
        self._told.add(about)

    def open_job(self, box: Connection, repo: git.Repository, agent: str, job: JobFacts) -> str:
        """Give the job its branch. Returns the output of the check at its start, if that failed."""
        branch = git.open_job(repo, job["id"], job["title"], job["after"]).branch
        if job["has_branch"]:
            return job["failure"]
        check = git.check_base(repo, agent, job["id"])
        failure = storable(check.output) if check and not check.passed else ""
        if failure:
            self._tell_person(box, job["id"], f"The check fails already where job {job['id'][:8]} begins.", failure)
        box.call(jobs.run_branch, terms=self.terms, agent=agent, job_id=job["id"], name=branch, failure=failure)
        return failure

    def clear_up(self, box: Connection, tidies: bool) -> None:
        """Put work that will not go on where the person finds it. What fails now is done by a later call."""
        if self.repo is None:
            return
        with contextlib.suppress(MailError, OSError):
            left = box.call(jobs.run_leftovers, terms=self.terms)
            git.shelve(self.repo, left["dropped"])
            for branch, what in git.saved_branches(self.repo).items():
                body = f"{what} are saved on the branch {branch}."
                self._tell_person(box, branch, f"Edits were saved on {branch}.", body)
            for job in git.known(self.repo, left["dropped"]).values():
                if job.landed != job.start:
                    body = f"What had landed in {job.name} stays on the branch {job.branch}."
                    self._tell_person(box, job.branch, f"Work of an unfinished job is on {job.branch}.", body)
            if tidies:
                self._tidy(box, self.repo, left)

    def _tidy(self, box: Connection, repo: git.Repository, left: Leftovers) -> None:
        for job_id, job in git.known(repo, left["unmerged"]).items():
            if base := git.merged_into(repo, job_id):
                box.call(jobs.run_merged, terms=self.terms, job_id=job_id, commit=job.result, base=base)
        for branch in git.tidy(repo, left["finished"]):
            self.screen.say("run", f"has deleted the branch {branch}, since its base contains it.")


def in_words(error: Exception) -> str:
    return storable(str(error) or repr(error))


class Worker(threading.Thread):
    """For a turn or a claim. It has its own connection, so whatever is slow in it holds up no other agent."""

    def __init__(self, shared: Shared, profile: Profile, key: str) -> None:
        super().__init__(daemon=True)
        self.key = key
        self.previous: Worker | None = None  # The agent's last one, which must end first.
        self._shared = shared
        self._terms = shared.terms
        self._profile = profile
        self._why_stopped: str | None = None
        self._stopped = threading.Event()
        self._is_last = threading.Event()
        self._repo = shared.repo._replace(stop=self._stopped) if shared.repo else None

    def stop(self, why: str) -> None:
        self._why_stopped = self._why_stopped or why
        self._stopped.set()

    def stop_for_good(self) -> None:
        """`run` ends, and waits for no mailbox."""
        self.stop("`run` was ended")
        self._is_last.set()

    def _insist(
        self,
        function: Callable[Concatenate[Session, Arguments], Result],
        *words: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """A mailbox that cannot be reached now must still hear of it, or the work would be done twice."""
        trouble = None
        while True:
            is_last_try = self._is_last.is_set()
            try:
                self._box.require_file()
                return self._box.call(function, *words, **keywords)
            except MailError as error:
                if is_last_try:
                    raise
                if error.code != trouble:
                    self._shared.screen.say(self._profile.agent, f"has a turn that waits. {error.message}", "yellow")
                trouble = error.code
            self._is_last.wait(RETRY_SECONDS)

    def _work(self) -> None:
        raise NotImplementedError

    def run(self) -> None:
        if self.previous:
            self.previous.join()
            self.previous = None
        with contextlib.suppress(MailError), Connection(self._shared.mailbox) as self._box:
            self._box.link.patience = RETRY_SECONDS
            self._box.stay_small()
            self._work()
