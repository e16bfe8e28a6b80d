"""How turns end in the real harnesses, with the providers' real refusals, and what they truly spend."""

import json
import re
import signal
import subprocess
import time
import uuid
from datetime import datetime
from pathlib import Path

import pytest
from behaviour.test_run import outcomes
from clients.mock_model import FAIL
from clients.rig import write
from clients.test_permissions import unsandboxed_folder as unsandboxed_folder
from clients.test_real_run import GREETING, SIX, edit, play, start
from clients.test_real_run import box as box
from clients.test_real_run import rig_for as rig_for
from support import column, kill, rule, until

from agent_mail.harness.adapters.headless import Headless
from agent_mail.harness.setup.plan import Plan
from agent_mail.system import process

SUBSCRIPTION = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-dummy"}
MAY_USE_THE_SHELL = {
    "claude": ["--allowedTools", "Bash"],
    "gemini": ["--allowed-tools", "run_shell_command"],
    "copilot": ["--allow-tool", "shell"],
}
REQUEST = 0.2  # In dollars, once `set_price` has been called.


def set_price(rig):
    """Claude Code knows its model's: $20 for a million tokens of output."""
    rig.model.output_tokens = 10_000
    price = {"input": 0, "output": 20}
    if rig.harness == "opencode":
        path = rig.box.home / ".config/opencode/opencode.json"
        write(path, path.read_text().replace('{"mock": {}}', json.dumps({"mock": {"cost": price}})))
    if rig.harness == "pi":
        path = rig.box.home / ".pi/agent/models.json"
        model = {"id": "mock", "cost": {**price, "cacheRead": 0, "cacheWrite": 0}}
        write(path, path.read_text().replace('{"id": "mock"}', json.dumps(model)))


def ended(box, count=0):
    """The turns as `log` has them, the oldest first."""
    until(lambda: len(outcomes(box)) >= count, 150)
    return [event for event in reversed(box.ok("log")["events"]) if "outcome" in event]


def counted(box):
    return sum(turn.get("cost", 0) for turn in ended(box))


def spent(rig):
    return len(rig.model.turns) * REQUEST


def works_for_ever(rig):
    """Each answer takes a second. Claude Code's sub-agents pass its cap for as long as a write to the disk takes."""
    rig.model.policy = lambda _turn: time.sleep(1) or f"echo {rig.model.serial}"


def question(box):
    return until(lambda: box.ok("open")["open"], 150)[0]


def sleepers(rig):
    return [pid for pid in process.working_in(str(rig.project)) if process.inspect(pid)[1] == ["sleep", "987"]]


@rule("run 4", "run 9", "run 7")
@pytest.mark.parametrize("harness", SIX)
def test_a_turn_goes_on_after_a_denial_answers_a_person_and_leaves_nothing_running(box, rig_for, harness):
    rig, seen = rig_for(box, harness), []
    write(rig.project / "serve", "sleep 987 >/dev/null 2>&1 &")
    outside = box.folder / "outside"
    steps = [edit(harness, outside), "sh serve", "sleep 1", lambda: seen.extend(sleepers(rig))]
    play(rig, steps)
    run = start(rig, "a:dev", flags=MAY_USE_THE_SHELL.get(harness, []))
    box.send("human:operator")
    (turn,) = ended(box, 1)
    assert (turn["outcome"], len(rig.model.turns)) == ("ok", 4), run.printed()
    assert (str(outside) in str(turn.get("denied")), outside.exists()) == (harness != "pi", harness == "pi")
    assert column(box.read("human:operator"), "body") == ["ok"]
    was_running = harness != "codex"  # Its sandbox ends it with its command.
    assert (bool(seen), sleepers(rig)) == (was_running, [])
    assert ("No cost is reported for" in run.says("ended its turn")) == (harness in ("opencode", "pi"))
    assert ("cost" in turn) == (harness == "claude")


@rule("run 4")
def test_a_server_that_claude_code_leaves_running_holds_up_no_mail_and_a_job_may_finish(box, rig_for):
    rig = rig_for(box, "claude")
    job, server = (("Bash", {"command": line, "run_in_background": True}) for line in ("sleep 8; >done", "sleep 987"))
    rig.model.script = [job, None, server]
    run = start(rig, "a:dev", flags=MAY_USE_THE_SHELL["claude"])
    box.send()
    until(lambda: len(rig.model.turns) == 4 and box.status()["unread"] == 0, 60)
    assert (rig.project / "done").exists() and sleepers(rig)
    box.send(subject="a-later-word")
    assert column(ended(box, 2), "outcome") == ["ok", "ok"], run.printed()
    assert "a-later-word" in rig.model.turns[-1] and not sleepers(rig)


@rule("run 4")
def test_opencode_has_done_its_turn_though_a_plugin_keeps_it_from_exiting(box, rig_for):
    rig = rig_for(box, "opencode")
    hangs = "export const Hangs = async () => ({ dispose: () => new Promise(() => setInterval(() => {}, 1000)) });"
    write(box.home / ".config/opencode/plugins/hangs.js", hangs)
    run = start(rig, "a:dev")
    box.send()
    assert (column(ended(box, 1), "outcome"), len(rig.model.turns)) == (["ok"], 1), run.printed()


@rule("run 4", "run 13")
def test_opencode_compacts_and_goes_on_and_its_subagents_are_counted(box, rig_for):
    rig = rig_for(box, "opencode")
    set_price(rig)
    rig.model.refusal = "overflow"
    rig.model.script = [("task", {"description": "d", "prompt": "p", "subagent_type": "general"}), "true", None, FAIL]
    run = start(rig, "a:dev")
    box.send()
    (turn,) = ended(box, 1)
    assert (turn["outcome"], len(rig.model.refused), len(rig.model.turns)) == ("ok", 1, 4), run.printed()
    assert turn["cost"] == pytest.approx(spent(rig), abs=0.01)


@rule("run 4", "run 11")
@pytest.mark.parametrize("harness", ["claude", "codex", "opencode"])
def test_at_a_usage_limit_all_wait_for_its_reset_and_the_mail_is_in_the_history_once(box, rig_for, harness):
    rig = rig_for(box, harness)
    rig.model.refusal, rig.model.is_down = "usage", True
    run = start(rig, "a:dev", "a:two", **SUBSCRIPTION)
    box.send("a:out", "a:dev", "subject", "--body", "the-whole-text")
    assert column(ended(box, 1), "failure") == ["limit"], run.printed()
    box.send("a:out", "a:two")
    for agent in ("a:dev", "a:two"):
        waits_until = datetime.fromisoformat(until(lambda agent=agent: box.status(agent).get("until")))
        assert -2 <= waits_until.timestamp() - rig.model.resets_at <= 60
    time.sleep(3)
    assert (len(rig.model.refused), len(ended(box))) == (1, 1)
    run.interrupt()
    rig.model.is_down = False
    start(rig, "a:dev", **SUBSCRIPTION)
    assert ended(box, 2)[1]["outcome"] == "ok"
    assert rig.model.turns[-1].count("the-whole-text") == 1


@rule("run 11")
@pytest.mark.parametrize(
    ("harness", "refusal", "failure"),
    [
        ("claude", "spending", "bill"),
        ("codex", "spending", "bill"),
        ("codex", "rate", "limit"),
        ("opencode", "credit", "bill"),
        ("gemini", "usage", "limit"),
        ("copilot", "spending", "bill"),
        ("pi", "credit", "bill"),
    ],
)
def test_the_history_is_there_after_the_account_has_failed_three_turns(box, rig_for, harness, refusal, failure):
    rig = rig_for(box, harness)
    run = start(rig, "a:dev")
    box.send(subject="first-word")
    ended(box, 1)
    rig.model.refusal, rig.model.is_down = refusal, True
    box.send("a:lead", "a:dev", "subject", "--body", "the-whole-text")
    assert column(ended(box, 4)[1:], "failure") == [failure] * 3, run.printed()
    rig.model.is_down = False
    assert ended(box, 5)[4]["outcome"] == "ok"
    assert [rig.model.turns[-1].count(text) for text in ("first-word", "the-whole-text", GREETING)] == [1, 1, 1]


@rule("run 11")
@pytest.mark.parametrize(
    ("harness", "refusal"),
    [("claude", "history"), ("codex", "history"), ("codex", "overflow"), ("opencode", "overflow"), ("pi", "history")],
)
def test_a_conversation_that_the_provider_refuses_is_replaced(box, rig_for, harness, refusal):
    rig = rig_for(box, harness)
    run = start(rig, "a:dev")
    box.send(subject="first-word")
    ended(box, 1)
    rig.model.refusal, rig.model.refuses = refusal, "first-word"
    box.send("a:lead", "a:dev", "subject", "--body", "the-whole-text")
    assert column(ended(box, 4), "outcome") == ["ok", "failed", "failed", "ok"], run.printed()
    assert "the-whole-text" in rig.model.turns[-1] and GREETING in rig.model.turns[-1]
    run.says("To open the old one: ")


@rule("run 11")
def test_a_codex_thread_that_a_person_has_open_is_waited_for(box, rig_for):
    rig = rig_for(box, "codex")
    run = start(rig, "a:dev")
    box.send(subject="first-word")
    ended(box, 1)
    rig.command += ["resume", re.search(r"codex resume (\S+)", run.says("codex resume "))[1]]
    rig.interactive("first-word")
    box.send(subject="second-word")
    assert column(ended(box, 4)[1:], "failure") == ["open_elsewhere"] * 3, run.printed()
    run.says("has its conversation open")
    rig.terminal.close()
    until(lambda: outcomes(box).count("ok") == 2, 120)
    assert "first-word" in rig.model.turns[-1] and "second-word" in rig.model.turns[-1]


@rule("run 13")
@pytest.mark.parametrize("agents", [["a:dev"], ["a:dev", "a:two", "a:three"]])
def test_claude_code_passes_the_budget_by_one_request_a_turn_at_most(box, rig_for, agents):
    rig = rig_for(box, "claude")
    set_price(rig)
    works_for_ever(rig)
    rig.model.script = [("Agent", {"description": "d", "prompt": "p", "run_in_background": False})]
    run = start(rig, *agents, "--budget", "2.1")
    for agent in agents:
        box.send("a:out", agent)
    question(box)
    until(lambda: all(box.status(agent)["activity"] != "busy" for agent in agents), 60)
    assert 2.1 <= spent(rig) <= 2.1 + REQUEST * len(agents), run.printed()
    assert counted(box) == pytest.approx(spent(rig), abs=0.01)


@rule("run 13")
@pytest.mark.parametrize("ending", ["timeout", "run is killed", "it is killed"])
def test_what_claude_code_spent_in_a_turn_with_no_result_counts(box, rig_for, ending):
    rig = rig_for(box, "claude")
    set_price(rig)
    works_for_ever(rig)
    rig.model.script = ["echo 1", "echo 2", "tail -f /dev/null"]
    words = ["a:dev", "--budget", "1.1", *(["--turn-timeout", "12s"] if ending == "timeout" else [])]
    run = start(rig, *words, flags=MAY_USE_THE_SHELL["claude"])
    box.send()

    def running(word):
        return [pid for pid in process.working_in(str(rig.project)) if word in process.inspect(pid)[1]]

    until(lambda: running("tail"), 60)
    time.sleep(1)  # It writes its transcript a moment later.
    if ending == "run is killed":
        kill(run.process, signal.SIGKILL)
        until(lambda: not running("stream-json"))
        run = start(rig, *words, flags=MAY_USE_THE_SHELL["claude"])
    if ending == "it is killed":
        subprocess.run(["kill", "-9", *map(str, running("stream-json"))], check=True)
    question(box)
    unseen = REQUEST if ending == "it is killed" else 0  # It had not written down its last request.
    assert 1.1 <= spent(rig) - unseen <= 1.1 + REQUEST, run.printed()
    assert counted(box) == pytest.approx(spent(rig) - unseen, abs=0.01)


@rule("run 13")
@pytest.mark.parametrize(
    ("budget", "flags", "requests"),
    [("100", ["--max-budget-usd", "0.5"], 3), ("0.3", ["--max-budget-usd", "50"], 2), ("100", ["--max-turns", "2"], 2)],
)
def test_a_cap_in_the_users_flags_is_not_granted_anew_and_lifts_no_budget(box, rig_for, budget, flags, requests):
    rig = rig_for(box, "claude")
    set_price(rig)
    works_for_ever(rig)
    run = start(rig, "a:dev", "--budget", budget, flags=flags)
    box.send()
    question(box)
    time.sleep(3)
    assert (outcomes(box), len(rig.model.turns), box.status()["unread"]) == (["capped"], requests, 1), run.printed()


@rule("run 13")
@pytest.mark.parametrize("harness", ["opencode", "pi"])
def test_run_ends_a_turn_at_the_budget_where_the_harness_takes_no_cap(box, rig_for, harness):
    rig = rig_for(box, harness)
    set_price(rig)
    works_for_ever(rig)
    run = start(rig, "a:dev", "--budget", "0.5")
    box.send()
    question(box)
    assert column(ended(box, 1), "outcome") == ["capped"], run.printed()
    assert counted(box) == pytest.approx(0.6) and spent(rig) <= 0.6 + REQUEST + 0.01


@rule("run 8")
@pytest.mark.parametrize("harness", ["claude", "gemini", "copilot"])
def test_a_turn_may_run_its_check_and_no_line_like_it(box, rig_for, harness, monkeypatch):
    rig, check = rig_for(box, harness), "sh check 'a*,(b)'"
    write(rig.project / "check", 'echo "$*" >> ran')
    monkeypatch.setenv("HOME", str(box.home))
    plan = Plan(harness, str(rig.project), str(box.db))
    plan.program = list(map(str, box.program))
    turn = Headless(plan, rig.command[1:], None, str(uuid.uuid4()), str(box.folder / "turn"))
    turn.check = check
    words = plan.adapter.headless(turn)
    for path, text in turn.files.items():
        write(Path(path), text)
    rig.model.script = [check, f"{check} more", f"X=1 {check}", f"{check} > out", "sh check 'aaa,(b)'"]
    box.run(*words, program=rig.command[:1], env=rig.env | turn.variables, cwd=rig.project, input=b"go")
    assert (rig.model.script, (rig.project / "ran").read_text()) == ([], "a*,(b)\n")
