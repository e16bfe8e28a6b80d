"""What each adapter makes of its harness's events and files. The samples are cut from those of the real clients."""

import json
import re
import time

import pytest
from support import rule

from agent_mail import harness
from agent_mail.base import environment
from agent_mail.harness.adapters.adapter import PROMPT_ANSWERED, Adapter
from agent_mail.harness.adapters.glue import Glue
from agent_mail.harness.hook.call import Call, event_of


def call_of(name, *flags, **payload):
    call = Call([name, *flags])
    call.payload = {"session_id": "c", **payload}
    call.name = call.text("hook_event_name")
    return call


def flags_in(event):
    return ["background"] if event.get("background") else list({event.get("failure")} - {None, "failed"})


def job(command, status="running"):
    return {"background_tasks": [{"type": "shell", "status": status, "command": command}]}


@rule("hooks 9")
@pytest.mark.parametrize(
    ("name", "event", "payload", "expected"),
    [
        ("claude", "StopFailure", {"error": "rate_limit"}, ["rate_limited"]),
        ("claude", "StopFailure", {"error": "authentication_failed"}, ["unauthorized"]),
        ("claude", "StopFailure", {"error": "server_error"}, []),
        ("claude", "Stop", job("make test"), ["background"]),
        ("claude", "Stop", job("make test", "completed"), []),
        ("claude", "Stop", job("agent-mail watch a:dev"), []),
        ("claude", "Stop", {"background_tasks": "odd"}, []),
        ("codex", "Interrupt", {}, ["paused"]),
        ("copilot", "errorOccurred", {"error": {"message": '{"type":"rate_limit_error"}'}}, ["rate_limited"]),
        ("copilot", "errorOccurred", {"error": {"message": "401 Unauthorized"}}, ["unauthorized"]),
        ("copilot", "errorOccurred", {"error": {"message": "400 too long"}}, []),
        ("cursor", "stop", {"status": "aborted"}, ["interrupted"]),
        ("cursor", "stop", {"status": "error"}, []),
        ("opencode", "failure", {"interrupted": True}, ["interrupted"]),
        ("pi", "failure", {"interrupted": False, "status": 429}, ["rate_limited"]),
        ("pi", "failure", {"interrupted": False, "status": None}, []),
    ],
)
def test_an_event_says_how_the_turn_ended_but_the_waiting_hook_keeps_none_of_it(mail, name, event, payload, expected):
    adapter = harness.load(name)
    for flag, flags in (("--watched", expected), ("--watch", [])):
        call = call_of(name, flag, hook_event_name=event, **payload)
        assert flags_in(event_of(adapter, call, adapter.kind(call), mail)) == flags


def claude_said(role, text, **more):
    return {"type": role, "message": {"content": [{"type": "text", "text": text}]}, **more}


def codex_mark(kind, **more):
    return {"type": "event_msg", "payload": {"type": kind, **more}}


TURN_END = {"type": "system", "subtype": "turn_duration"}
STATUS_429 = {"codex_error_info": {"response_too_many_failed_attempts": {"http_status_code": 429}}}


@pytest.fixture
def missed(tmp_path, monkeypatch):
    """Asks one waiting hook's adapter, given the transcript and Claude Code's session file."""
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("CLAUDE_PID", "7")
    (tmp_path / "sessions").mkdir()
    adapters = {name: type(harness.load(name))() for name in ("claude", "codex")}

    def ask(name, records, **session):
        (tmp_path / "transcript").write_text("".join(json.dumps(record) + "\n" for record in records))
        (tmp_path / "sessions/7.json").write_text(json.dumps({"sessionId": "c", "statusUpdatedAt": 1000, **session}))
        return adapters[name].missed_event(call_of(name, transcript_path=str(tmp_path / "transcript")))

    return ask


@rule("hooks 9")
@pytest.mark.parametrize(
    ("name", "records", "expected"),
    [
        ("claude", [claude_said("user", "[Request interrupted by user for tool use]"), TURN_END], ["interrupted"]),
        ("claude", [claude_said("assistant", "", isApiErrorMessage=True, error="rate_limit")], ["rate_limited"]),
        ("claude", [claude_said("assistant", "ok"), TURN_END], []),
        ("claude", [TURN_END, claude_said("user", "what is 'text': '[Request interrupted by user]'?")], None),
        ("codex", [codex_mark("turn_aborted", reason="interrupted")], ["interrupted"]),
        ("codex", [codex_mark("task_complete", error=STATUS_429)], ["rate_limited"]),
        ("codex", [codex_mark("task_complete", error={"codex_error_info": "unauthorized"})], ["unauthorized"]),
        ("codex", [codex_mark("task_complete", error={"codex_error_info": "other"})], []),
        ("codex", [codex_mark("turn_aborted", reason="interrupted"), codex_mark("task_started")], None),
    ],
)
def test_the_transcript_tells_an_interrupt_from_an_error_and_from_a_running_turn(missed, name, records, expected):
    event = missed(name, records)
    if expected is None:
        assert event is None
    else:
        assert (event["kind"], flags_in(event)) == ("failure", expected)


@rule("hooks 9")
def test_claudes_session_file_shows_an_early_interrupt_and_an_answered_prompt(missed):
    turn = [claude_said("user", "go")]
    assert missed("claude", turn, status="idle") == {"kind": "failure", "failure": "interrupted"}
    assert missed("claude", turn, status="idle", sessionId="another") is None
    assert missed("claude", turn, status="idle", statusUpdatedAt=int(time.time() + 3600) * 1000) is None
    assert missed("claude", [TURN_END], status="waiting", waitingFor="permission prompt") is None
    # Once only, or a turn that hangs would seem alive.
    assert [missed("claude", turn, status="busy") for _ in range(2)] == [PROMPT_ANSWERED, None]


@pytest.mark.parametrize("name", list(environment.HARNESSES))
def test_an_adapter_has_no_public_name_that_overrides_nothing(name):
    adapter = harness.load(name)
    assert {each for each in dir(adapter) if not each.startswith("_")} <= {*dir(Adapter), "script", "entries"}
    if isinstance(adapter, Glue):
        named = set(re.findall(r'event\("(\w+)"', adapter.script))
        assert named and named <= set(adapter.events)
