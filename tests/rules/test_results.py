"""What each adapter makes of a headless turn. `recorded` has the real harnesses' output, less the keys nobody reads."""

import json
import re
import time
from datetime import datetime, timezone
from pathlib import Path

import pytest
from support import rule

from agent_mail import harness
from agent_mail.harness.adapters.headless import Headless, Reading, kind_of_failure
from agent_mail.harness.setup.plan import Plan

SIX = ["claude", "codex", "gemini", "copilot", "opencode", "pi"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    return tmp_path


def recording(name, case):
    """Its lines, and the exit status."""
    text = (Path(__file__).parent / "recorded" / f"{name}.txt").read_text(encoding="utf-8")
    status, lines = re.search(rf"(?m)^# {case}: (\S+)\n((?:[^#].*\n)*)", text).groups()
    return lines.splitlines(), int(status)


def read(name, lines, status=None):
    adapter, reading = harness.load(name), Reading("asked-for")
    for line in lines:
        if isinstance(line, dict) or line.startswith("{"):
            adapter.read_event(line if isinstance(line, dict) else json.loads(line), reading)
        else:
            reading.last_words = line
    adapter.read_end(None, status, reading)
    return reading


def replay(name, case):
    return read(name, *recording(name, case))


def save(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


@rule("run 4", "run 7")
@pytest.mark.parametrize(
    ("name", "steps", "denied", "tokens"),
    [
        ("claude", ["Bash echo hi", "Write /outside", "Agent", "Bash echo sub"], {"Write /outside"}, 60_060),
        ("codex", ["shell echo hi", "shell echo x > /outside"], {"shell echo x > /outside"}, 33),
        ("gemini", ["bash echo hi", "write_file /outside"], {"bash echo hi", "write_file /outside"}, 0),
        ("copilot", ["bash echo hi", "create /outside"], {"create /outside"}, None),
        ("opencode", ["bash echo hi", "write /outside", "task"], {"write /outside"}, 4040),
        ("pi", ["bash echo hi", "write zz"], set(), 33),
    ],
)
def test_a_good_turn_has_its_steps_denials_tokens_and_last_text(name, steps, denied, tokens):
    reading = replay(name, "good")
    assert (reading.good_results, reading.error, reading.final_text) == (1, None, "ok")
    assert (list(reading.steps), set(reading.denied), reading.tokens_so_far or reading.tokens) == (
        steps,
        denied,
        tokens,
    )
    assert reading.conversation and not reading.is_notional


@rule("run 4")
@pytest.mark.parametrize("name", SIX)
def test_output_that_ends_early_is_no_result_whatever_the_status(name):
    lines, _ = recording(name, "good")
    assert [read(name, lines[:count], 0).good_results for count in range(len(lines))] == [0] * len(lines)


@rule("run 4")
@pytest.mark.parametrize("name", SIX)
def test_no_value_in_an_event_breaks_the_reading(name):
    def spoiled(value):
        yield from (None, "'", 7, float("inf"), [None], {})
        if isinstance(value, dict):
            yield from ({**value, key: other} for key in value for other in spoiled(value[key]))
        if isinstance(value, list) and value:
            yield from ([other] for other in spoiled(value[0]))

    lines = recording(name, "good")[0] + recording(name, "login" if name == "gemini" else "spending")[0]
    events = [event for line in lines for event in spoiled(json.loads(line)) if isinstance(event, dict)]
    assert (read(name, events, 0).cost or 0) < float("inf")


@rule("run 11")
@pytest.mark.parametrize(
    ("name", "case", "kind"),
    [
        *((name, "spending", "bill") for name in SIX if name != "gemini"),
        *((name, "usage", "limit") for name in ("claude", "codex", "gemini", "copilot")),
        *((name, "login", "login") for name in ("claude", "codex", "gemini")),
        ("claude", "credit", "bill"),
        ("codex", "rate", "limit"),
        ("codex", "history", "error"),
        ("codex", "overflow", "error"),
        ("opencode", "overflow", "error"),
        ("codex", "open elsewhere", "open_elsewhere"),
    ],
)
def test_a_failure_has_its_kind_and_shows_no_answer(name, case, kind):
    reading = replay(name, case)
    assert (reading.good_results, reading.failure, reading.has_answer) == (0, kind, False)
    assert reading.error not in (None, "None")
    assert (reading.resets_at is not None) == (case == "usage" and name in ("claude", "codex"))


@rule("run 11")
@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("429 Too Many Requests", "limit"),
        ("exceeded retry limit, last status: 429 Too Many Requests", "limit"),
        ("unexpected status 402 Payment Required", "bill"),
        ("Not logged in · Please run /login", "login"),
        ("400 messages.429.content.0: Invalid `data`", "error"),
        ("prompt is too long: 200000 tokens and 401 more", "error"),
        ("Disk quota exceeded", "error"),
    ],
)
def test_only_a_number_that_is_called_a_status_is_one(message, kind):
    assert kind_of_failure(message) == kind


@rule("run 11")
def test_a_limit_has_the_reset_that_the_harness_gives():
    assert replay("claude", "usage").resets_at == 1798602920
    today = time.localtime()[:3]
    for said, moment in (("3:55 AM", (*today, 3, 56)), ("Feb 3rd, 2027 12:01 PM", (2027, 2, 3, 12, 2))):
        failure = {"type": "turn.failed", "error": {"message": f"You’ve hit your usage limit. Try again at {said}."}}
        assert read("codex", [failure]).resets_at == datetime(*moment).timestamp()


@rule("run 4")
def test_opencode_has_done_well_after_a_compaction_but_not_by_its_summary():
    lines, status = recording("opencode", "compacted")
    assert (status, read("opencode", lines, status).good_results) == (1, 1)
    summary = lines[: next(n for n, line in enumerate(lines) if "step_finish" in line) + 1]
    assert read("opencode", summary, None).good_results == 0
    assert read("opencode", summary + recording("opencode", "spending")[0], 1).good_results == 0


@rule("run 4")
@pytest.mark.parametrize("name", ["opencode", "pi"])
def test_an_answer_that_is_cut_off_is_a_failure(name):
    reading = read(name, [line.replace('"stop"', '"length"') for line in recording(name, "good")[0]], 0)
    assert (reading.good_results, "cut off" in reading.error) == (0, True)


@rule("run 13")
def test_a_model_with_no_price_has_no_cost():
    unpriced, priced = replay("pi", "good"), replay("opencode", "good")
    assert (unpriced.cost, unpriced.cost_gap) == (None, "No cost is reported for mock.")
    assert (priced.cost, priced.cost_gap, replay("pi", "spending").cost_gap) == (4, "", "")


@rule("run 13")
def test_claude_codes_cap_fails_only_a_turn_with_work_left():
    capped, finished = replay("claude", "capped"), replay("claude", "capped at the last answer")
    assert (capped.good_results, capped.failure) == (0, "cap")
    assert (capped.cost, capped.cost_so_far) == pytest.approx((0.6, 2.6), abs=0.001)
    assert (finished.good_results, finished.final_text) == (1, "ok")
    assert replay("claude", "max turns").failure == "own_cap"


@rule("run 13")
def test_a_subscription_is_notional_until_it_is_overdrawn():
    lines, _ = recording("claude", "subscription")
    assert read("claude", lines).is_notional
    assert not read("claude", [line.replace('Overage":false', 'Overage":true') for line in lines]).is_notional


@rule("run 13")
def test_claude_codes_transcript_has_the_cost_of_a_killed_turn_and_of_no_earlier_one(home):
    def used(dollars, seconds):
        moment = datetime.fromtimestamp(time.time() + seconds, timezone.utc)
        return {"timestamp": moment.isoformat(), "attachment": {"type": "budget_usd", "used": dollars}}

    lines, _ = recording("claude", "killed")
    path = home / "projects" / "folder" / f"{json.loads(lines[0])['session_id']}.jsonl"
    save(path, used(5, -60))
    assert read("claude", lines).cost is None
    save(path, used(5, -60), used(0.2, 60), used(0.4, 61), {"type": "cost-state", "totalCostUSD": 5.6})
    killed = read("claude", lines)
    assert (killed.cost, killed.cost_so_far) == (0.4, 5.6)
    assert replay("claude", "capped").cost == pytest.approx(0.6, abs=0.001)


@rule("run 13")
@pytest.mark.parametrize(("counted", "cap"), [(5, "1.000000"), (None, "1.000000"), (4.5, "0.500000"), (1, "0.000001")])
def test_claude_codes_cap_comes_last_and_is_less_what_nobody_has_counted(home, counted, cap):
    save(home / "projects" / "folder" / "c.jsonl", {"type": "cost-state", "totalCostUSD": 5})
    plan = Plan("claude", str(home), str(home / "mail.db"))
    turn = Headless(plan, ["--max-budget-usd", "9"], "c", "new", str(home))
    turn.cap, turn.cost_so_far = 1, counted
    assert plan.adapter.headless(turn)[-1] == f"--max-budget-usd={cap}"
    caps = [plan.adapter.own_cap(words) for words in (turn.words, ["--max-budget-usd=.5"], ["--max-turns", "3"])]
    assert caps == [9, 0.5, None]


@rule("run 4")
def test_codexs_transcript_has_the_denials_that_its_output_leaves_out(home):
    def call(name, status):
        output = f"Process exited with code {status}\nOutput:\n/outside: Read-only file system\n"
        arguments = json.dumps({"cmd": name})
        yield {"payload": {"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": name}}
        yield {"payload": {"type": "function_call_output", "call_id": name, "output": output}}

    records = [*call("earlier", 1), {"payload": {"type": "task_started"}}, *call("cat log", 0), *call("write", 1)]
    save(home / "sessions/2026/12/30/rollout-2026-12-30T01-55-52-c.jsonl", *records)
    assert read("codex", [{"type": "thread.started", "thread_id": "c"}]).denied == ["shell write"]


@rule("run 8")
def test_opencode_keeps_the_settings_in_the_users_variable(home, monkeypatch):
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", '{"permission": {"bash": "ask"}, "plugin": ["own"]}')
    turn = Headless(Plan("opencode", str(home), str(home / "mail.db")), [], None, "new", str(home))
    turn.plan.adapter.headless(turn)
    settings = json.loads(turn.variables["OPENCODE_CONFIG_CONTENT"])
    assert (settings["permission"], settings["plugin"][0]) == ({"bash": "ask"}, "own")
