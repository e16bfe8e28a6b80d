"""Run by scripts/real_clients.py. A real harness holds a task and stops, in each way that agents do."""

import os
import re
import signal
import time

import pytest
from clients.rig import Rig
from support import column, rule, until

WOKEN = ["claude", "codex", "opencode", "pi"]
HALTED = 4
LONG_COMMAND = "python3 -c 'import time; time.sleep(300)'"
RESUME = {"claude": ["--continue"], "codex": ["resume", "--last"], "opencode": ["--continue"], "pi": ["--continue"]}
RETRY = "Your last turn failed"


class Worker:
    """a:dev in a real harness. It reports to a:lead, who reports to a person."""

    def __init__(self, box, rig):
        self.box, self.rig, self.model = box, rig, rig.model
        self.task = None
        box.join("a:lead", "human:owner")
        box.join("a:dev", "a:lead")
        rig.setup(rig.harness)

    def takes_a_task(self, *steps, degraded=600):
        """The steps follow in the same turn."""
        intervals = {"AGENT_MAIL_RETURN_SECONDS": f"{HALTED},{degraded},3600"}
        self.rig.env |= {**intervals, "AGENT_MAIL_ID": "a:dev"}
        self.rig.interactive()
        self.model.policy = self._gets_it(intervals, steps)
        self.rig.say("hello")
        until(lambda: self.task and self.row()["state"] == "working", 60)

    def _gets_it(self, intervals, steps):
        def policy(_turn):  # Assigned in the first turn, so that no wake races with the typing.
            self.model.policy = lambda turn: None
            self.model.script = list(steps)
            self.task = self.box.ok("assign", "--from", "a:lead", "--to", "a:dev", "--subject", "job", env=intervals)[
                "id"
            ]
            return self.report("working")

        return policy

    def report(self, state):
        return f"agent-mail report {self.task} --state {state}"

    def row(self):
        return next(row for row in self.box.ok("tasks")["tasks"] if row["id"] == self.task)

    def wait(self, condition, seconds=60):
        try:
            until(lambda: condition() or time.sleep(0.3), seconds)
        except AssertionError:
            facts = (self.rig.terminal.screen(), self.box.ok("tasks"), self.box.status(), self.box.ok("log"))
            raise AssertionError("\n".join(map(str, facts))) from None

    def has_trouble(self, cause):
        self.wait(lambda: cause in self.row().get("trouble", ""))

    def is_heard_of(self, agent, cause):
        """The agent is knocked for the task, and told why."""
        self.wait(lambda: any(cause in item["body"] for item in self.box.receive(agent)["mail"]))

    def answers(self, text, step):
        """The model takes this step when it next gets the text."""
        known = self.model.turns[-1].count(text)

        def policy(turn):
            if turn.count(text) <= known:
                return None
            self.model.policy = lambda turn: None
            return step

        self.model.policy = policy

    def finishes_at(self, text):
        self.answers(text, self.report("done"))

    def is_done(self):
        self.wait(lambda: self.row()["state"] == "done", 90)

    def is_killed(self):
        """With no chance to run a hook."""
        process = self.box.value("SELECT process FROM conversations WHERE holds AND agent = 'a:dev'")
        os.kill(int(process.split("/")[1]), signal.SIGKILL)
        self.rig.terminal.close()

    def meets_a_refusal(self, status):
        """In its next turn, after a tool call, so that no unread mail is left to wake it."""

        def refuse_the_next(_turn):
            self.model.policy = lambda turn: None
            self.model.status, self.model.is_down = status, True
            return "agent-mail tasks"

        self.model.policy = refuse_the_next


@pytest.fixture
def worker(box, harness, request):
    rig = Rig(box, harness, request.config.getoption("--clients"))
    yield Worker(box, rig)
    rig.close()


@rule("stalls 2", "stalls 4")
@pytest.mark.parametrize("harness", WOKEN)
def test_work_goes_on_after_a_turn_with_no_report_and_after_a_refused_request(box, worker, harness):
    worker.takes_a_task()
    worker.rig.receives("reminder 1 of 3")
    # OpenCode and Pi retry a 429 by themselves.
    status, cause = (429, "rate or usage limit") if harness in ("claude", "codex") else (400, "keep failing")
    worker.meets_a_refusal(status)
    worker.is_heard_of("a:lead", cause)
    worker.finishes_at(RETRY)
    worker.model.is_down = False
    worker.is_done()
    assert box.read("human:owner") == []


@rule("stalls 1", "stalls 2")
@pytest.mark.parametrize("harness", WOKEN)
def test_a_killed_worker_goes_on_once_resumed_and_a_killed_leads_work_reaches_a_person(box, worker, harness):
    rig = worker.rig
    worker.takes_a_task()
    worker.wait(lambda: box.status()["activity"] == "idle")
    worker.is_killed()
    worker.is_heard_of("a:lead", "has lost its assignee")
    worker.finishes_at("This task is still yours")
    rig.command += RESUME[harness]
    rig.interactive(None if harness == "pi" else "hello")  # In Pi the greeting pushes that off the screen.
    if harness in ("codex", "opencode"):  # They run no hook before a prompt, so the alarm must stand.
        assert "has lost its assignee" in worker.row()["trouble"]
        rig.say("carry on")
    worker.is_done()

    quickly = {"AGENT_MAIL_RETURN_SECONDS": "1,1,1"}
    part = box.ok("assign", "--from", "a:dev", "--to", "a:helper", "--subject", "part", env=quickly)["id"]
    worker.is_killed()
    box.ok("report", "a:helper", part, "--state", "done")
    worker.wait(lambda: part in column(box.read("human:owner"), "id"))


@rule("stalls 2", "stalls 4")
@pytest.mark.parametrize("harness", ["gemini", "copilot"])
def test_the_assigner_hears_of_each_stop_of_a_worker_that_cannot_be_woken(worker):
    worker.takes_a_task()
    worker.is_heard_of("a:lead", "has ended its turn without a report")
    worker.meets_a_refusal(400)
    worker.rig.say("carry on")
    worker.is_heard_of("a:lead", "keep failing")
    worker.is_killed()
    worker.has_trouble("has lost its assignee")


def wait_for_the_command(turn):
    """Codex hands a command that is still running back to the model."""
    running = re.search(r"Process running with session ID (\d+)", turn)
    return running and ("write_stdin", {"session_id": int(running[1]), "yield_time_ms": 300_000})


def needing_approval(harness):
    if harness == "codex":
        return "exec_command", {"cmd": LONG_COMMAND, "sandbox_permissions": "require_escalated", "justification": "x"}
    return LONG_COMMAND


@rule("stalls 5", "hooks 9")
@pytest.mark.parametrize("harness", ["claude", "codex", "gemini", "copilot", "opencode"])
def test_a_prompt_goes_to_the_person_and_an_approved_command_that_runs_long_does_not(box, worker, harness):
    if harness == "opencode":
        worker.rig.env["OPENCODE_PERMISSION"] = '{"bash": {"python3 *": "ask"}}'
    worker.takes_a_task(needing_approval(harness))
    worker.model.policy = wait_for_the_command
    worker.is_heard_of("human:owner", "sits at a prompt")
    assert box.status()["activity"] == "waiting_on_person"
    worker.rig.terminal.press("Enter")
    worker.wait(lambda: box.status()["activity"] == "busy")
    time.sleep(HALTED + 1)
    assert (box.status()["activity"], worker.row().get("trouble")) == ("busy", None)


@rule("stalls 5")
@pytest.mark.parametrize("harness", WOKEN)
def test_an_interrupted_worker_is_never_woken_to_go_on_and_its_work_goes_to_the_person(box, worker, harness):
    worker.takes_a_task("agent-mail receive a:nobody --timeout 90", degraded=HALTED)
    until(lambda: box.sessions("a:nobody"))
    turns = len(worker.model.turns)
    for _ in range(2 if harness == "opencode" else 1):
        worker.rig.terminal.press("Escape")
        time.sleep(0.5)
    worker.is_heard_of("human:owner", "was interrupted by its user")
    assert len(worker.model.turns) == turns


@rule("stalls 3")
@pytest.mark.parametrize("harness", ["claude"])
def test_a_worker_is_reminded_only_once_its_own_background_job_has_ended(box, worker):
    gate = box.folder / "gate"
    job = {"command": f"until test -e {gate}; do sleep 1; done", "description": "Build", "run_in_background": True}
    worker.rig.command += ["--allowedTools", "Bash"]
    worker.takes_a_task(("Bash", job))
    turns = worker.rig.idle()
    time.sleep(3 * HALTED)
    assert (len(worker.model.turns), box.status()["activity"], worker.row().get("trouble")) == (turns, "idle", None)
    gate.touch()
    worker.rig.receives("reminder 1 of 3", turns)
