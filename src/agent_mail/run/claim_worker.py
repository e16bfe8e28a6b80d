"""From a claim to a fact: once its author's turn has ended, the work is checked and landed, or refused."""

from __future__ import annotations

from agent_mail.base.records import Result
from agent_mail.base.text import one_line
from agent_mail.run import git, jobs
from agent_mail.run.printed import storable
from agent_mail.run.records import Claim, ClaimResult, Obstacle
from agent_mail.run.team_file import Profile
from agent_mail.run.worker import Shared, Worker, in_words

_MOST_FILES = 50
_GO_ON, _LEAVE_IT = "1", "2"


def _verdict(landed: git.Landed, merged_into: str | None) -> ClaimResult:
    result: Result = {
        "branch": landed.branch,
        "commit": landed.commit,
        "files": [storable(one_line(path, 300)) for path in landed.files[:_MOST_FILES]],
        "added": landed.added,
        "removed": landed.removed,
        "check": landed.check,
    }
    if landed.caution:
        result["caution"] = storable(landed.caution)
    if merged_into and landed.files:
        result["merged"] = merged_into
    if len(landed.files) > _MOST_FILES:
        result["files_total"] = len(landed.files)
    return {"result": result, "patch": storable(landed.patch), "is_cut": landed.is_patch_cut}


def _waits_for(obstacle: Obstacle, why: str) -> ClaimResult:
    return {"obstacle": obstacle, "why": storable(why)}


class ClaimWorker(Worker):
    def __init__(self, shared: Shared, profile: Profile, claim: Claim) -> None:
        super().__init__(shared, profile, claim["attempt"])
        self._claim = claim
        self._is_whole_job = claim["task"] == claim["job"]["id"]

    def _confirm(self) -> None:
        """Just before a branch moves, so that work which has been cancelled in the meantime never lands."""
        if not self._insist(jobs.run_confirm, terms=self._terms, claim_id=self._claim["id"]):
            raise git.Stopped

    def _move_base(self, repo: git.Repository) -> git.Ask | None:
        answers, job = self._claim["answers"], self._claim["task"]
        if _LEAVE_IT in (answers.get("unwanted"), answers.get("base_unsaved")):
            return None
        left = self._insist(jobs.run_leftovers, terms=self._terms)
        unwanted = None if answers.get("unwanted") == _GO_ON else set(left["unwanted"]) - {job}
        self._confirm()
        return git.land_job(repo, job, unwanted)

    def _land(self, repo: git.Repository) -> ClaimResult:
        claim, agent = self._claim, self._profile.agent
        job, task, may_move = claim["job"]["id"], claim["task"], claim["answers"].get("checked_out") == _GO_ON
        self._shared.open_job(self._box, repo, agent, claim["job"])
        while True:
            answer = git.land(repo, agent, job, task, claim["id"], claim["message"], may_move, self._confirm)
            if isinstance(answer, git.Refused):
                return {"why": storable(answer.text), "counts": answer.counts}
            if isinstance(answer, git.Ask):
                return _waits_for("checked_out" if answer.reason == "checked out" else "unsaved", answer.text)
            ask = self._move_base(repo) if self._shared.options.land and self._is_whole_job else None
            if ask is None:
                return _verdict(answer, git.merged_into(repo, job) if self._is_whole_job else None)
            if ask.reason != "behind":
                return _waits_for("unwanted" if ask.reason == "unwanted" else "base_unsaved", ask.text)
            git.forget_answer(repo, task)  # The base has moved, so the job is merged and checked anew.

    def _check_in_place(self) -> ClaimResult:
        options = self._shared.options
        check = git.run_command(options.check or "", self._profile.folder, options.turn_seconds, self._stopped)
        if check.passed:
            return {"result": {"check": "passed"}}
        return {"why": storable(f"The check failed. Mend it, and report again.\n\n{check.output}"), "counts": True}

    def _work(self) -> None:
        try:
            verdict = self._land(self._repo) if self._repo else self._check_in_place()
        except git.Stopped:
            return
        except Exception as error:  # Whatever it is, a person must hear that the claim lies still.
            verdict = _waits_for("broken", in_words(error))
        self._insist(jobs.run_verdict, terms=self._terms, claim_id=self._claim["id"], verdict=verdict)
        self._shared.clear_up(self._box, tidies=self._is_whole_job)
