"""The manual's team file, with real Claude Code and a real Codex reviewer."""

import json
import re

import pytest
from behaviour.test_run import Running, outcomes
from clients.mock_model import FAIL
from clients.rig import git, write
from clients.test_permissions import unsandboxed_folder as unsandboxed_folder
from clients.test_real_run import GREETING, edit
from clients.test_real_run import box as box
from clients.test_real_run import rig_for as rig_for
from scratch_git import sh
from support import ROOT, rule, until

JOBS = ["alpha", "bravo", "charlie"]
INSTRUCTIONS = "have web:review read the result"


class Team:
    """Plays each model by what its conversation and the mailbox show. The first draft of bravo is sent back."""

    def __init__(self, box):
        self.box, self.steps = box, {}

    def __call__(self, turn):
        agent = re.search(r"you are (web:\w+)", turn)[1]
        if agent not in self.steps:
            self.steps[agent] = getattr(self, agent.removeprefix("web:"))()
        return next(self.steps[agent])

    def task(self, subject):
        return next(each for each in self.box.ok("tasks", "--all")["tasks"] if each["subject"] == subject)

    def done(self, subject, body):
        yield f"agent-mail report {self.task(subject)['id']} --state done --body {body}"
        yield None

    def lead(self):
        for job in JOBS:
            for order in (f"--to web:api --subject write-{job}", f"--to web:review --subject review-{job}"):
                yield f"agent-mail assign {order}"
                yield None
            if job == "bravo":
                yield f"agent-mail assign --reopen {self.task('write-bravo')['id']} --body It-needs-a-test"
                yield None
            yield from self.done(job, "Finished")

    def api(self):
        for job, name in [("alpha", "alpha"), ("bravo", "bravo"), ("bravo", "bravo-test"), ("charlie", "charlie")]:
            yield edit("claude", self.box.folder / "project-web-api" / name)
            yield from self.done(f"write-{job}", "Written")

    def review(self):
        for job in JOBS:
            yield f"ls -l {job}"
            yield from self.done(f"review-{job}", "It-needs-a-test" if job == "bravo" else "Good")


@rule("run 16", "run 17", "run 19", "run 3", "run 23")
@pytest.mark.slow
def test_the_manuals_team_finishes_three_queued_jobs_in_one_process(box, rig_for):
    claude, codex = rig_for(box, "claude"), rig_for(box, "codex")
    claude.model.policy = codex.model.policy = Team(box)
    claude.model.output_tokens = 1000
    write(claude.project / "Makefile", "test:\n\ttest -e Makefile\n")
    git(claude.project, "add", "Makefile")
    git(claude.project, "commit", "-m", "tests")
    write(box.folder / "team.ini", re.search(r"(?s)```ini\n(.*?)```", (ROOT / "docs/run.md").read_text("utf-8"))[1])
    for job in JOBS:
        box.ok("assign", "--from", "human:operator", "--to", "web:lead", "--subject", job)
    run = Running(box, "--team", box.folder / "team.ini", env=codex.env | claude.env, cwd=claude.project)
    until(lambda: run.printed().count("reports done to human:operator") == 3 or "Its mail stays" in run.printed(), 600)
    said = run.printed()
    assert "denied" not in said and "Its mail stays" not in said and "no cost reported for web:review" in said, said

    tasks = {each["subject"]: each for each in box.ok("tasks", "--all")["tasks"]}
    for job in JOBS:
        result, files = tasks[job]["result"], [job, "bravo-test"] if job == "bravo" else [job]
        assert (tasks[job]["state"], result["check"], result["files"]) == ("done", "passed", files)
        assert set(sh(claude.project, f"git ls-tree --name-only {result['branch']}").split()) == {"Makefile", *files}
        assert tasks[job]["cost"] > tasks[f"write-{job}"]["cost"] > 0 < tasks[f"review-{job}"]["tokens"]
    assert [tasks[job]["turns"] for job in JOBS] == [5, 7, 5]
    spent = box.ok("log", "--digest")["digest"]["spent"]["cost"]
    assert sum(tasks[job]["cost"] for job in JOBS) == pytest.approx(spent, abs=0.001)

    for turn in claude.model.turns + codex.model.turns:
        assert sum(job in turn for job in JOBS) == turn.count(GREETING) == 1
        assert (INSTRUCTIONS in turn) == ("Endpoints and paging)" in turn) == ("you are web:lead" in turn)
    assert any(
        "It-needs-a-test" in turn and "Written" in turn and "you are web:api" in turn for turn in claude.model.turns
    )
    requests = [json.loads(each) for each in claude.model.requests if "you are web:api" in each]
    assert all("sonnet" in each["model"] for each in requests if each.get("tools"))


@rule("run 17")
@pytest.mark.slow
@pytest.mark.parametrize("harness", ["claude", "codex", "opencode"])
def test_the_instructions_outlast_a_compaction_in_the_middle_of_a_turn(box, rig_for, harness):
    rig = rig_for(box, harness)
    rig.model.refusal = "overflow"
    rig.model.script = ["echo an-early-step", *["seq -s x 9000"] * 4, FAIL]
    flags = [word for word in rig.command[1:] if "bypass" not in word]
    if harness == "codex":  # It compacts only ahead of a limit.
        rig.model.script.remove(FAIL)
        flags += ["-c", "model_auto_compact_token_limit=5"]
    write(
        box.folder / "team.ini", f"[a:dev]\nharness = {harness}\nflags = {' '.join(flags)}\ninstructions = Mind-the-gap"
    )
    run = Running(box, "--team", box.folder / "team.ini", env=rig.env, cwd=rig.project)
    box.send()
    assert until(lambda: outcomes(box), 150) == ["ok"], run.printed()
    last = next(each for each in reversed(rig.model.requests) if json.loads(each).get("tools"))
    assert ("an-early-step" in last, "Mind-the-gap" in last) == (False, True)
