"""From a claim to a fact: once its author's turn has ended, the work is checked and landed, or refused."""

from __future__ import annotations

from agent_mail.base.errors import MailError
from agent_mail.base.records import Result
from agent_mail.base.text import one_line
from agent_mail.run import git, jobs
from agent_mail.run.errand import Errand, Stage
from agent_mail.run.program import Role
from agent_mail.run.records import Claim, Obstacle, Verdict
from agent_mail.run.words import storable
from agent_mail.run.workshop import Workshop

_MOST_FILES = 50
_GO_ON, _LEAVE_IT = "1", "2"


def _verdict(landed: git.Landed) -> Verdict:
    result: Result = {
        "branch": landed.branch,
        "commit": landed.commit,
        "files": [one_line(path, 300) for path in landed.files[:_MOST_FILES]],
        "added": landed.added,
        "removed": landed.removed,
        "check": landed.check,
    }
    if landed.caution:
        result["caution"] = storable(landed.caution)
    if len(landed.files) > _MOST_FILES:
        result["files_total"] = len(landed.files)
    return {"result": result, "patch": storable(landed.patch), "is_cut": landed.is_patch_cut}


def _waits_for(obstacle: Obstacle, why: str) -> Verdict:
    return {"obstacle": obstacle, "why": storable(why)}


class Lander(Errand):
    def __init__(self, stage: Stage, role: Role, claim: Claim, previous: Errand | None) -> None:
        super().__init__(stage, role, claim["attempt"], previous)
        self._claim = claim

    def _confirm(self) -> None:
        """Just before a branch moves, so that work which has been cancelled in the meantime never lands."""
        terms, claim_id = self._stage.terms, self._claim["id"]
        if not self._insist(lambda: self._box.call(jobs.run_confirm, terms=terms, claim_id=claim_id)):
            raise git.Stopped

    def _move_base(self, repo: git.Repository) -> git.Ask | None:
        answers = self._claim["answers"]
        if _LEAVE_IT in (answers.get("unwanted"), answers.get("base_unsaved")):
            return None
        left = self._insist(lambda: self._box.call(jobs.run_leftovers, terms=self._stage.terms))
        unwanted = [] if answers.get("unwanted") == _GO_ON else left["unwanted"]
        self._confirm()
        return git.land_job(repo, self._claim["task"], set(unwanted) - {self._claim["task"]})

    def _land(self, workshop: Workshop) -> Verdict:
        claim, agent, repo = self._claim, self._role.agent, workshop.repo._replace(stop=self._stopped)
        job, task, claim_id = claim["job"]["id"], claim["task"], claim["id"]
        may_move = claim["answers"].get("checked_out") == _GO_ON
        workshop.open_job(self._box, agent, claim["job"], self._stopped)
        while True:
            answer = git.land(repo, agent, job, task, claim_id, claim["message"], may_move, self._confirm)
            if isinstance(answer, git.Refused):
                return {"why": storable(answer.text), "counts": answer.counts}
            if isinstance(answer, git.Ask):
                return _waits_for("checked_out" if answer.reason == "checked out" else "unsaved", answer.text)
            ask = self._move_base(repo) if workshop.lands and task == job else None
            if ask is None:
                return _verdict(answer)
            if ask.reason != "behind":
                return _waits_for("unwanted" if ask.reason == "unwanted" else "base_unsaved", ask.text)
            git.forget_answer(repo, task)  # The base has moved, so the job is merged and checked anew.

    def _check_in_place(self, check: str) -> Verdict:
        verdict = git.run_command(check, self._role.folder, self._stage.timeout, self._stopped)
        if verdict.passed:
            return {"result": {"check": "passed"}}
        return {"why": storable(f"The check failed. Mend it, and report again.\n\n{verdict.output}"), "counts": True}

    def _work(self) -> None:
        stage, claim_id = self._stage, self._claim["id"]
        try:
            verdict = self._land(stage.workshop) if stage.workshop else self._check_in_place(stage.check or "")
        except git.Stopped:
            return
        except Exception as error:  # Whatever it is, a person must hear that the claim lies still.
            verdict = _waits_for("broken", error.message if isinstance(error, MailError) else str(error))
        self._insist(lambda: self._box.call(jobs.run_verdict, terms=stage.terms, claim_id=claim_id, verdict=verdict))
        if stage.workshop:
            stage.workshop.clear_up(self._box, tidies=self._claim["task"] == self._claim["job"]["id"])
