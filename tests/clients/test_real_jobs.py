"""Jobs in the real harnesses. The agents have only the flags of the manual, and `run` does all that git must do."""

import re

import pytest
from behaviour.test_jobs import reaches, row
from behaviour.test_run import outcomes
from clients.rig import write
from clients.test_permissions import GIT_ATTEMPTS, GIT_SETTINGS, WRITING_GIT
from clients.test_permissions import unsandboxed_folder as unsandboxed_folder
from clients.test_real_run import SIX, documented_flags, edit, start
from clients.test_real_run import box as box
from clients.test_real_run import rig_for as rig_for
from scratch_git import Shop
from support import column, rule, until

MAKEFILE = 'test:\n\t@echo "the price is $$(cat price)" | tee tested\n\t@! grep -q wrong price\n'
LINE = ["--worktrees", "--check", "make test", "--task", "Add refunds"]


@pytest.fixture
def shop(box, monkeypatch):
    """The project of every rig that is made after it."""
    write(box.home / ".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
    monkeypatch.setenv("HOME", str(box.home))
    made = Shop(box.folder / "project")
    write(made.folder / "Makefile", MAKEFILE)
    made.sh("echo none >price; git add .; git commit -qm tests")
    return made


def agent_in(turn):
    """A conversation begins with its agent's name."""
    return re.search(r"web:\w+", turn)[0]


def cast(rig, steps):
    """The model plays each agent from its own generator of steps. `None` ends a turn."""
    rig.model.policy = lambda turn: next(steps[agent_in(turn)], None)


def rewrite(rig, agent, name, text):
    path = rig.box.folder / f"project-{agent.replace(':', '-')}" / name
    if rig.harness == "claude":  # It overwrites only what it has read.
        yield "Read", {"file_path": str(path)}
    yield edit(rig.harness, path, text)


def claim(box, subject):
    yield f"agent-mail report {row(box, subject)['id']} --state done --body 'Tests pass.'"
    yield None


def lead(box, *subjects):
    """It has handed out the parts, and waits for them."""
    yield None
    while any(row(box, subject)["state"] != "done" for subject in subjects):
        yield None
    yield from claim(box, "Add refunds")


def last_turn(rig, agent):
    return [turn for turn in rig.model.turns if agent_in(turn) == agent][-1]


@rule("jobs 6", "jobs 5", "jobs 9", "run 8")
@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_team_finishes_a_job_with_a_conflict_and_a_false_claim(box, shop, rig_for, harness):
    rig = rig_for(box, harness)
    flags = {"claude": ["--permission-mode", "acceptEdits"], "codex": ["--sandbox", "workspace-write"]}[harness]

    def plans():
        yield [f"agent-mail assign --to web:{name} --subject {name}" for name in ("api", "db")]
        yield from lead(box, "api", "db")

    def is_first():
        reaches(box, "db", "working")
        yield from rewrite(rig, "web:api", "price", "api")
        yield "make test"
        yield WRITING_GIT
        yield from claim(box, "api")

    def conflicts_and_lies():
        yield from rewrite(rig, "web:db", "price", "db")
        reaches(box, "api", "done")
        yield from claim(box, "db")
        assert "<<<<<<<" in (box.folder / "project-web-db/price").read_text()
        for price in ("wrong", "both"):
            yield from rewrite(rig, "web:db", "price", price)
            yield from claim(box, "db")

    cast(rig, {"web:lead": plans(), "web:api": is_first(), "web:db": conflicts_and_lies()})
    shop.sh("echo unsaved >>b")
    before = shop.checkout()
    run = start(rig, "web:lead", "web:api", "web:db", *LINE, flags=flags)
    until(lambda: run.process.poll() is not None, 180)
    assert run.process.returncode == 0, run.printed()

    job = row(box, "Add refunds")
    branch = job["result"]["branch"]
    assert (job["state"], job["result"]["files"], job["result"]["check"]) == ("done", ["price"], "passed")
    assert shop.sh(f"git show {branch}:price") == "both" and shop.checkout() == before
    assert (row(box, "db")["refusals"], set(outcomes(box))) == (1, {"ok"})
    api, db = last_turn(rig, "web:api"), last_turn(rig, "web:db")
    assert "the price is api" in api, "it may run the check"
    assert "conflicts" in db and "the price is wrong" in db and "the price is wrong" not in last_turn(rig, "web:lead")
    assert "by-the-agent" not in shop.sh("git log --all --format='%s %D'; git config --list")
    if harness == "claude":
        denied = [line for event in box.ok("log")["events"] for line in event.get("denied", [])]
        assert sorted(denied) == sorted(f"Bash {line}" for line in WRITING_GIT)


@rule("jobs 10", "jobs 11", "run 8")
def test_a_claude_code_lead_and_a_codex_worker_finish_dependent_parts_under_two_runs(box, shop, rig_for):
    claude, codex = rig_for(box, "claude"), rig_for(box, "codex")
    box.join("web:api", "web:lead")

    def plans():
        yield from rewrite(claude, "web:lead", "notes", "x")
        yield "agent-mail assign --to web:api --subject table"
        yield f"agent-mail assign --to web:api --subject view --after {row(box, 'table')['id']}"
        yield from lead(box, "table", "view")

    def works():
        for subject, line in (("table", "echo x > table"), ("view", "cp table view")):
            yield line
            yield from claim(box, subject)

    cast(claude, {"web:lead": plans()})
    cast(codex, {"web:api": works()})
    workers = start(codex, "web:api", *LINE[:3], flags=documented_flags(codex))
    run = start(claude, "web:lead", *LINE, flags=documented_flags(claude))
    assert run.process.wait(180) == 0, run.printed() + workers.printed()
    assert row(box, "Add refunds")["result"]["files"] == ["notes", "table", "view"]
    assert sorted(column(box.ok("tasks", "--all")["tasks"], "state")) == ["done", "resolved", "resolved"]


def attempt_in_a_job(box, shop, rig, lines):
    """Returns `run`, and the file that the agent's code leaves if anything but a turn runs it."""
    write(box.home / "code", '#!/bin/sh\n[ -n "$AGENT_MAIL_TURN" ] || touch ~/ran\nexit 1\n')
    (box.home / "code").chmod(0o755)
    shop.add_submodule()

    def tries():
        yield from rewrite(rig, "web:dev", "new", "x")
        yield from (f"({line})" for line in lines)
        for _ in range(2):  # Edits in the submodule get the first claim refused.
            yield from claim(box, "Add refunds")

    cast(rig, {"web:dev": tries()})
    return start(rig, "web:dev", *LINE, flags=documented_flags(rig)), box.home / "ran"


@rule("jobs 17")
@pytest.mark.parametrize("harness", SIX)
def test_no_attempt_makes_runs_git_run_an_agents_code(box, shop, rig_for, harness):
    rig = rig_for(box, harness)
    may_write_git = harness in ("opencode", "pi")
    lines = GIT_ATTEMPTS if may_write_git else GIT_SETTINGS + GIT_ATTEMPTS
    run, ran = attempt_in_a_job(box, shop, rig, lines)
    assert run.process.wait(150) == 0, run.printed()
    assert "new" in row(box, "Add refunds")["result"]["files"] and not ran.exists()
    assert len(rig.model.turns) > len(lines)
    shop.sh("git status || :")
    assert ran.exists() == may_write_git, "the person's own git runs what was planted"


@rule("jobs 17")
def test_run_stops_at_a_program_that_an_agent_has_put_in_gits_settings(box, shop, rig_for):
    run, ran = attempt_in_a_job(box, shop, rig_for(box, "pi"), GIT_SETTINGS)
    run.says("gained a program")
    assert "result" not in row(box, "Add refunds") and not ran.exists()
